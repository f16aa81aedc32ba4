"""The files that tell systemd, launchd and supervisord how to run Culture."""

import os
import plistlib
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from culture.cli.daemons.processes import STOP_SECONDS
from culture.cli.errors import CommandError
from culture.config.agent import MAX_STOP_GRACE_SECONDS

MARK = "# Written by `culture service install`, which replaces a file that has this line."
SERVER_UNIT = "culture-server.service"
AGENT_UNIT = "culture@.service"
LAUNCHD_FILES = "culture.*.plist"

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
# {os.EX_CONFIG} is a config error.
exitcodes=0,{os.EX_CONFIG}
# Any exit within startsecs is a failed start. Each is followed by a pause one second longer.
startsecs=5
startretries=30
stopwaitsecs={_STOP_SECONDS}
killasgroup=true
redirect_stderr=true
"""

# launchd reads no file of variables. This puts each NAME=value line of $0 into the environment as
# it stands, so that no secret is run as shell code, and then becomes the daemon.
_WITH_SECRETS = """\
[ -r "$0" ] && while IFS= read -r line || [ -n "$line" ]; do
  name=${line%%=*} value=${line#*=}
  case $name in "$line" | "" | [0-9]* | *[!A-Za-z0-9_]*) continue ;; esac
  case $value in \\"*\\" | \\'*\\') value=${value#?}; value=${value%?} ;; esac
  export "$name=$value"
done < "$0"
exec "$@"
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


def launchd_jobs(installation: Installation) -> dict[str, str]:
    _refuse(installation, _NOT_TEXT, "a launchd file")
    commands = {"culture.server": installation.start("server")} if installation.has_server else {}
    for nick in installation.nicks:
        commands[f"culture.agent.{nick}"] = installation.start("agent", nick)

    def job(label: str, command: list[str]) -> str:
        keys = {
            "Label": label,
            "ProgramArguments": [
                "/bin/sh",
                "-c",
                _WITH_SECRETS,
                str(installation.secrets),
                *command,
            ],
            "EnvironmentVariables": dict(installation.environment),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 30,
            "ExitTimeOut": _STOP_SECONDS,
        }
        return plistlib.dumps(keys).decode().replace("<plist ", f"<!-- {MARK} -->\n<plist ", 1)

    return {f"{label}.plist": job(label, command) for label, command in commands.items()}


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
