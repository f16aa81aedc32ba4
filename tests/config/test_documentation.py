"""docs/configuration.md and docs/cli.md, against the code."""

import re
from collections.abc import Mapping
from dataclasses import MISSING, is_dataclass
from pathlib import Path
from typing import get_args, get_origin

from culture.config.agent import AgentConfig
from culture.config.daemon import Band, Bands
from culture.config.loading import load_agents
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.config.schema import written_fields
from culture.contracts.discovery import installed_backends
from tests.cli.test_main import every_command
from tests.config.files import FilesCase

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGE = (DOCS / "configuration.md").read_text()


def documented(heading):
    """Each key under a heading, with the next cell of its row."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return dict(re.findall(r"^\| `([^`]+)` \| (.*?) \|", section, re.MULTILINE))


def defaults(schema, prefix=""):
    for name, (field, kind) in written_fields(schema).items():
        inner = get_args(kind.base)[-1] if get_origin(kind.base) is Mapping else None
        if kind.base is Bands:
            yield from defaults(Band, f"{prefix}{name}.<band>.")
        elif is_dataclass(inner):
            yield from defaults(inner, f"{prefix}{name}.<name>.")
        elif is_dataclass(kind.base) and (schema, name) != (AgentConfig, "attention"):
            yield from defaults(kind.base, f"{prefix}{name}.")
        else:
            yield prefix + name, None if field.default is MISSING else field.default


def nested(key, value):
    *outer, last = key.replace("<name>", "x").split(".")
    return "".join(f"{name}: {{" for name in outer) + f"{last}: {value}" + "}" * len(outer)


def look_up(config, key):
    for name in key.split("."):
        config = config["x"] if name == "<name>" else getattr(config, name)
    return config


class DocumentationTests(FilesCase):
    def check(self, heading, schema, load):
        rows = documented(heading)
        expected = dict(defaults(schema))
        self.assertEqual(set(rows), set(expected))
        for key, default in expected.items():
            with self.subTest(key):
                literal = re.fullmatch(r"`([^`]+)`", rows[key])
                # An absent value is described in words; any other is given as one would write it.
                self.assertEqual(literal is None, default in (None, "", ()), key)
                if literal:
                    self.assertEqual(look_up(load(nested(key, literal[1])), key), default, key)
        self.assertEqual(self.warnings, [])

    def test_every_machine_key_is_listed_with_its_default(self):
        self.check("server.yaml", MachineConfig, self.machine)

    def test_every_agent_key_is_listed_with_its_default(self):
        self.check("culture.yaml", AgentConfig, lambda text: self.agent(f"suffix: a\n{text}"))

    def test_every_backend_key_is_listed(self):
        backends = installed_backends()
        ours = [backends[name] for name in ("acp", "claude", "codex", "copilot")]
        expected = {key: backend.name for backend in ours for key in backend.option_names}
        self.assertEqual(documented("Keys for one backend"), expected)

    def test_the_examples_load(self):
        machine, flat, listed, legacy = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
        self.write(self.root / "git/project/culture.yaml", flat)
        for text in (machine, legacy):
            (agent,) = load_agents(self.machine(text), self.warnings.append).values()
            self.assertNotIsInstance(agent, ConfigError)
        self.assertEqual(self.agent(listed, "tester").backend, "acp")
        self.assertEqual(self.warnings, [])

    def test_every_command_is_listed(self):
        page = (DOCS / "cli.md").read_text()
        groups = [words for words in every_command() if words[0] != "channel"]
        missing = [words for words in groups if f"`culture {' '.join(words)}" not in page]
        self.assertEqual(missing, [])
