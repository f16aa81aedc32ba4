"""The files that tell systemd and supervisord how to run Culture."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from culture.cli.errors import CommandError
from culture.cli.processes import STOP_SECONDS
from culture.config.agent import MAX_STOP_GRACE_SECONDS

MARK = "# Written by `culture service install`, which replaces a file that has this line."
SERVER_UNIT = "culture-server.service"
AGENT_UNIT = "culture@.service"

_STOP_SECONDS = MAX_STOP_GRACE_SECONDS + STOP_SECONDS
_NOT_TEXT = r"[\x00-\x1f\ud800-\udfff]"  # Control characters, and bytes that are not UTF-8.

_UNIT = f"""\
{MARK}
[Unit]
Description={{description}}
{{order}}StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={{command}}
ExecReload=kill -HUP $MAINPID
{{environment}}
EnvironmentFile=-{{secrets}}
Restart=on-failure
RestartSec=5
# Another try cannot mend a config error.
RestartPreventExitStatus={os.EX_CONFIG}
# SIGTERM is for the daemon alone, so that a turn and its commands can finish.
KillMode=mixed
TimeoutStopSec={_STOP_SECONDS}
# A command that runs out of memory must not take its agent with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""

_SECTION = f"""
[program:{{name}}]
command={{command}}
environment={{environment}}
user={{user}}
priority={{priority}}
autorestart=unexpected
# {os.EX_CONFIG} is a config error. Within startsecs, supervisord would retry even that.
exitcodes=0,{os.EX_CONFIG}
startsecs=0
stopwaitsecs={_STOP_SECONDS}
killasgroup=true
redirect_stderr=true
"""


@dataclass(frozen=True)
class Installation:
    culture: Sequence[str]  # The command.
    options: Sequence[str]
    environment: Mapping[str, str]
    secrets: Path
    has_server: bool
    nicks: Sequence[str]

    def start(self, noun: str, *names: str) -> list[str]:
        return [*self.culture, noun, "start", "--foreground", *self.options, *names]


def systemd_units(installation: Installation) -> dict[str, str]:
    _refuse(installation, _NOT_TEXT, "a systemd unit")

    def unit(description: str, order: str, noun: str, instance: str = "") -> str:
        program, *arguments = map(_systemd_word, installation.start(noun))
        words = [program, *(each.replace("$", "$$") for each in arguments), instance]
        return _UNIT.format(
            description=description,
            order=order,
            command=" ".join(words).rstrip(),
            environment="\n".join(
                f"Environment={_systemd_word(f'{name}={value}')}"
                for name, value in installation.environment.items()
            ),
            secrets=str(installation.secrets).replace("%", "%%"),
        )

    # So the agents also stop first, while their last words can reach the server.
    order = f"After={SERVER_UNIT}\n" if installation.has_server else ""
    units = {AGENT_UNIT: unit("Culture agent %i", order, "agent", "%i")}
    if installation.has_server:
        units[SERVER_UNIT] = unit("Culture server", "", "server")
    return units


def supervisord_sections(installation: Installation, user: str) -> str:
    environment = ",".join(f'{name}="{value}"' for name, value in installation.environment.items())
    _refuse(installation, rf'{_NOT_TEXT}|"|\s[;#]', "a supervisord file")

    def section(name: str, command: list[str], priority: int) -> str:
        return _SECTION.format(
            name=name,
            command=shlex.join(command).replace("%", "%%"),
            environment=environment.replace("%", "%%"),
            user=user,
            priority=priority,
        )

    server = [section("culture-server", installation.start("server"), 100)]
    agents = [
        section(f"culture-{nick}", installation.start("agent", nick), 200)
        for nick in installation.nicks
    ]
    return "".join([f"{MARK}\n", *(server if installation.has_server else ()), *agents])


def _refuse(installation: Installation, pattern: str, file: str) -> None:
    for value in (*installation.start("agent"), *installation.environment.values()):
        if re.search(pattern, value):
            raise CommandError(f"{file} cannot hold {value!r}")


def _systemd_word(word: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    return escaped if re.fullmatch(r"[\w/.:=-]+", word) else f'"{escaped}"'
