"""Finding the Copilot program and giving it a home, without importing its SDK."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from culture.backends.common.commands import command_option, find_program
from culture.backends.copilot.isolated_home import isolated_home
from culture.backends.copilot.provider import provider_from
from culture.contracts.interfaces import BackendError, Readiness
from culture.contracts.settings import RunnerSettings

_TOKEN_VARIABLES = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
_INSTALLED_SKILL = ".copilot_skills/culture-irc/SKILL.md"
_YES_OR_NO = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_LOG_IN = (
    "set COPILOT_GITHUB_TOKEN, or COPILOT_PROVIDER_BASE_URL for a provider of your own; "
    "or run `copilot login` and set isolate_home: false"
)


@dataclass(frozen=True)
class CopilotSetup:
    """What the Copilot program is started with: its command, login and folders."""

    command: list[str]
    environment: dict[str, str] = field(repr=False)
    token: str | None = field(repr=False)
    provider: dict[str, Any] | None = field(repr=False)
    skill_directories: list[str]
    # Where sessions are kept. None is the user's own folder.
    base_directory: Path | None = None


def check(environment: Mapping[str, str], options: Mapping[str, object]) -> Readiness:
    try:
        _find_command(environment, options, Path.cwd())
    except BackendError as error:
        return Readiness(installed=False, logged_in=None, cure=str(error))
    try:
        is_isolated = _is_isolated(options)
        if provider_from(environment) or _token(environment):
            return Readiness(installed=True, logged_in=True)
    except BackendError as error:
        return Readiness(installed=True, logged_in=False, cure=str(error))
    return Readiness(installed=True, logged_in=False if is_isolated else None, cure=_LOG_IN)


@contextmanager
def prepared(settings: RunnerSettings) -> Iterator[CopilotSetup]:
    setup = CopilotSetup(
        _find_command(settings.environment, settings.options, settings.directory),
        dict(settings.environment),
        _token(settings.environment),
        provider_from(settings.environment),
        _skill_directories(settings),
    )
    if setup.provider is not None and settings.model:
        # With a provider but no model in its environment, the program may refuse to start.
        setup.environment["COPILOT_MODEL"] = settings.model
    if not _is_isolated(settings.options):
        yield setup
        return
    if not (setup.token or setup.provider):
        raise BackendError(f"Copilot is not logged in: {_LOG_IN}")
    prefix = "culture-copilot-sv-" if settings.bare else "culture-copilot-"
    with isolated_home(setup.environment, settings.state_directory, prefix) as environment:
        keeper = Path(environment["HOME"]) if settings.bare else settings.state_directory
        yield replace(setup, environment=environment, base_directory=keeper / ".copilot")


def _find_command(
    environment: Mapping[str, str], options: Mapping[str, object], directory: Path
) -> list[str]:
    if find_spec("copilot") is None:
        raise BackendError(
            "the Copilot SDK is not installed; run: pip install 'txculture[copilot]'"
        )
    default = environment.get("COPILOT_CLI_PATH") or "copilot"
    name, *arguments = command_option(options, "copilot_command", [default])
    path = find_program(name, environment, directory)
    if path is None:
        raise BackendError(f"{name} was not found; run: npm install -g @github/copilot")
    return [path, *arguments]


def _token(environment: Mapping[str, str]) -> str | None:
    return next(filter(None, map(environment.get, _TOKEN_VARIABLES)), None)


def _is_isolated(options: Mapping[str, object]) -> bool:
    written = str(options.get("isolate_home", True))
    if written.lower() not in _YES_OR_NO:
        raise BackendError(f"isolate_home must be true or false, not {written!r}")
    return _YES_OR_NO[written.lower()]


def _skill_directories(settings: RunnerSettings) -> list[str]:
    written = settings.options.get("skill_directories") or []
    names = [written] if isinstance(written, str) else written
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise BackendError("skill_directories must be a list of folders")
    home = Path(settings.environment.get("HOME") or settings.directory)
    folders = [home / n[2:] if n.startswith("~/") else settings.directory / n for n in names]
    for folder in folders:
        if not folder.is_dir():
            raise BackendError(f"skill_directories names {folder}, which is not a folder")
    if (skill := home / _INSTALLED_SKILL).is_file():
        folders.append(skill.parent.parent)
    return [str(folder) for folder in folders]
