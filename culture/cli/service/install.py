"""``culture service``: handing the daemons to a process manager. It runs none of its commands."""

import os
import pwd
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from culture.cli.errors import CommandError
from culture.cli.server.ports import is_local
from culture.cli.service.units import (
    AGENT_UNIT,
    LAUNCHD_FILES,
    MARK,
    SERVER_UNIT,
    Installation,
    launchd_jobs,
    supervisord_sections,
    systemd_units,
)
from culture.cli.settings import absolute_path, add_config_option, machine_config
from culture.config.home import Home
from culture.config.loading import load_agents
from culture.config.problems import ConfigError
from culture.config.saving import save
from culture.services.pidfile import DaemonFiles

_SECTIONS = "supervisord.conf"


def configure_install(parser: ArgumentParser) -> None:
    parser.epilog = (
        "examples:\n  culture service install\n  culture service install --supervisord --print"
    )
    _add_options(parser, "print the files, and write nothing")
    add_config_option(parser)
    parser.set_defaults(run=_install)


def configure_uninstall(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture service uninstall"
    _add_options(parser, "name the files, and remove nothing")
    parser.set_defaults(run=_uninstall)


def native_manager(platform: str) -> str:
    return "launchd" if platform == "darwin" else "systemd"


def _add_options(parser: ArgumentParser, printing: str) -> None:
    parser.add_argument(
        "--supervisord",
        dest="manager",
        action="store_const",
        const="supervisord",
        default=native_manager(sys.platform),
        help="not systemd user units, or launchd jobs on macOS",
    )
    parser.add_argument("--print", action="store_true", help=printing)


def _install(arguments: Namespace) -> None:
    installation = _installation(arguments)
    outdated: list[Path] = []
    if arguments.manager == "supervisord":
        path = Home.locate().root / _SECTIONS
        files = {path: supervisord_sections(installation, _user())}
        steps = [
            f"# add {path} to `files` under [include] in supervisord's config",
            "supervisorctl update",
        ]
    elif arguments.manager == "launchd":
        files = {_job_folder() / name: text for name, text in launchd_jobs(installation).items()}
        # launchd loads every file in the folder at login, also that of an agent that is gone.
        outdated = [path for path in _installed_jobs() if path not in files]
        steps = [*map(_unloading, outdated), *map(_loading, files)]
    else:
        files = {_unit_folder() / name: text for name, text in systemd_units(installation).items()}
        steps = _systemd_steps(installation)
    if arguments.print:
        print("\n".join(f"# {path}\n{text}" for path, text in files.items()), end="")
        return
    for path in files:
        _refuse_anothers(path)
    Home.locate().create()
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        save(path, text, 0o644)
        print(f"Wrote {path}.")
    for path in outdated:
        path.unlink()
        print(f"Removed {path}.")
    if any(DaemonFiles.running(Home.locate(), role) for role in ("server", "agent")):
        steps.insert(0, "culture down    # if they were started by hand")
    when = "login" if arguments.manager == "launchd" else "boot"
    print(f"\nTo start Culture now, and at each {when}:", *steps, sep="\n  ")
    where = (
        "supervisord's environment" if arguments.manager == "supervisord" else installation.secrets
    )
    print(f"\nThe variables of this shell are not passed on. Put API keys in {where}.")


def _installation(arguments: Namespace) -> Installation:
    machine, home = machine_config(arguments), Home.locate()
    agents = load_agents(machine)
    if errors := [each for each in agents.values() if isinstance(each, ConfigError)]:
        raise ConfigError(problem for error in errors for problem in error.problems)
    # The other managers see to the last two themselves.
    count = 4 if arguments.manager == "supervisord" else 2
    names = ("PATH", "LANG", "HOME", "XDG_RUNTIME_DIR")[:count]
    inherited = {name: os.environ[name] for name in names if name in os.environ}
    return Installation(
        culture=[sys.executable, "-P", "-m", "culture"],
        options=[f"--config={arguments.config}"] if arguments.config else [],
        environment={"CULTURE_HOME": str(home.root), **inherited},
        secrets=home.environment,
        has_server=is_local(machine.server.host),
        nicks=[nick for nick, agent in agents.items() if not getattr(agent, "archived", False)],
    )


def _systemd_steps(installation: Installation) -> list[str]:
    units = ["culture-server"] if installation.has_server else []
    units += [f"culture@{nick}" for nick in installation.nicks]
    return [
        "systemctl --user daemon-reload",
        f"systemctl --user enable --now {' '.join(units or ['culture@NICK'])}",
        "loginctl enable-linger    # or they stop when you log out",
    ]


def _uninstall(arguments: Namespace) -> None:
    links: list[Path]
    if arguments.manager == "supervisord":
        files, links = [Home.locate().root / _SECTIONS], []
        steps = ["supervisorctl update"]
    elif arguments.manager == "launchd":
        files, links = _installed_jobs(), []
        steps = list(map(_unloading, files))
    else:
        files = [_unit_folder() / name for name in (SERVER_UNIT, AGENT_UNIT)]
        enabled = (_unit_folder() / "default.target.wants").glob("culture*")
        links = [link for link in enabled if link.resolve() in map(Path.resolve, files)]
        steps = [
            "systemctl --user stop 'culture@*' culture-server",
            "systemctl --user daemon-reload",
        ]
    files = [path for path in files if path.exists()]
    for path in files:
        _refuse_anothers(path)
    for path in (*links, *files):
        if not arguments.print:
            path.unlink()
        print(path if arguments.print else f"Removed {path}.")
    if not files:
        print("Nothing is installed.", file=sys.stderr)
    elif not arguments.print:
        print("\nTo stop what is still running:", *steps, sep="\n  ")


def _refuse_anothers(path: Path) -> None:
    if path.exists() and MARK not in path.read_text(errors="replace"):
        raise CommandError(f"{path} was not written by this command; move it away first")


def _unit_folder() -> Path:
    return absolute_path(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "systemd/user"


def _job_folder() -> Path:
    return absolute_path("~/Library/LaunchAgents")


def _installed_jobs() -> list[Path]:
    jobs = sorted(_job_folder().glob(LAUNCHD_FILES))
    return [path for path in jobs if path.is_file() and MARK in path.read_text(errors="replace")]


def _loading(job: Path) -> str:
    return shlex.join(["launchctl", "bootstrap", f"gui/{os.getuid()}", str(job)])


def _unloading(job: Path) -> str:
    return shlex.join(["launchctl", "bootout", f"gui/{os.getuid()}/{job.stem}"])


def _user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # A container's uid may have no name.
        return str(os.getuid())
