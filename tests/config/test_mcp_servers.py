"""An agent's own MCP servers."""

from pathlib import Path

from culture.config.problems import ConfigError
from tests.config.files import FilesCase


class McpServerTests(FilesCase):
    def servers(self, text):
        return self.agent(f"suffix: a\nmcp_servers: {text}").mcp_servers

    def test_the_json_of_a_programs_own_settings_can_be_pasted(self):
        servers = self.servers(
            '{"db": {"type": "stdio", "command": "npx", "args": ["-y", "db", 5432],'
            ' "env": {"A": "b"}}, "docs": {"url": "https://example.com/mcp"}}'
        )
        db = servers["db"]
        self.assertEqual(
            (db.command, db.args, dict(db.env)), ("npx", ("-y", "db", "5432"), {"A": "b"})
        )
        self.assertEqual(servers["docs"].url, "https://example.com/mcp")

    def test_what_cannot_work_is_named(self):
        for text, words in (
            ("{db: {args: [x]}}", "either a command or a url"),
            ("{db: {command: x, url: 'http://localhost'}}", "either a command or a url"),
            ("{culture: {command: x}}", "not culture"),
        ):
            self.assertIn(words, str(self.assertRaises(ConfigError, self.servers, text)))

    def test_a_tilde_is_the_home_as_in_a_shell(self):
        [server] = self.servers("{own: {command: ~/serve, args: [~/data, a~b]}}").values()
        home = Path.home()
        self.assertEqual(server.command_line, (f"{home}/serve", f"{home}/data", "a~b"))
