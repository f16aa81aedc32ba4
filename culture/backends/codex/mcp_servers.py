"""The agent's ``mcp_servers``, in the program's own form."""

import shlex
from collections.abc import Mapping

from culture.backends.common.jsonrpc import Json
from culture.contracts.settings import McpServer


def mcp_entries(servers: Mapping[str, McpServer]) -> Json:
    """One override for each. One for the whole table would drop those of ``codex_command``."""
    return {f"mcp_servers.{name}": _entry(server) for name, server in servers.items()}


def _entry(server: McpServer) -> Json:
    # Otherwise a tool that calls itself read-only is used without asking.
    asking = {"default_tools_approval_mode": "prompt"}
    if server.url:
        return {"url": server.url, "http_headers": dict(server.headers), **asking}
    program, *arguments = server.command
    return {"command": program, "args": arguments, "env": dict(server.environment), **asking}


def entries_without_keys(servers: Mapping[str, McpServer]) -> tuple[Json, dict[str, str]]:
    """For a command line, which every user can read: entries, and the variables that they name."""
    variables: dict[str, str] = {}

    def hide(values: Mapping[str, str]) -> dict[str, str]:
        names = {key: f"CULTURE_MCP_{number}" for number, key in enumerate(values, len(variables))}
        variables.update({names[key]: value for key, value in values.items()})
        return names

    entries = mcp_entries(servers)
    for server, entry in zip(servers.values(), entries.values(), strict=True):
        if headers := entry.pop("http_headers", None):
            entry["env_http_headers"] = hide(headers)
        elif environment := entry.pop("env", None):
            # Codex passes a variable on only under its own name, which two servers may share.
            names = hide(environment)
            exports = " ".join(f'{shlex.quote(key)}="${each}"' for key, each in names.items())
            arguments = ["-c", f'export {exports}; exec "$@"', "sh", *server.command]
            entry |= {"command": "/bin/sh", "args": arguments, "env_vars": list(names.values())}
    return entries, variables
