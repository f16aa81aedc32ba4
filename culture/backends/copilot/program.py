"""Finding the Copilot program and giving it a home, without importing its SDK."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from culture.backends.common.commands import command_option, find_program
from culture.backends.copilot.denied_urls import denied_urls
from culture.backends.copilot.isolated_home import (
    copy_git_identity,
    isolated_home,
    remove_isolated_home,
)
from culture.backends.copilot.provider import provider_from
from culture.backends.copilot.user_settings import project_folders
from culture.config.installation import extra_command
from culture.contracts.interfaces import BackendError, Readiness
from culture.contracts.optional import TerminalCommand
from culture.contracts.settings import RunnerSettings

_TOKEN_VARIABLES = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
# In the order in which the program prefers them.
_KEY_VARIABLES = (
    "COPILOT_PROVIDER_BEARER_TOKEN",
    "COPILOT_PROVIDER_API_KEY_COMMAND",
    "COPILOT_PROVIDER_API_KEY",
)
_CLASSIC_TOKEN_PREFIX = "ghp_"
_PROJECT_SKILLS = (".github/skills", ".agents/skills", ".claude/skills")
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
    credential: str
    model: str | None
    skill_directories: list[str]
    denied_urls: list[str]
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
            return Readiness(installed=True, logged_in=True, credential=_credential(environment))
    except BackendError as error:
        return Readiness(installed=True, logged_in=False, cure=str(error))
    if is_isolated:
        return Readiness(installed=True, logged_in=False, cure=_login_cure(environment))
    return Readiness(True, None, _login_cure(environment), _credential(environment))


@contextmanager
def prepared(settings: RunnerSettings) -> Iterator[CopilotSetup]:
    setup = CopilotSetup(
        _find_command(settings.environment, settings.options, settings.directory),
        dict(settings.environment),
        _token(settings.environment),
        provider_from(settings.environment),
        _credential(settings.environment),
        _model(settings),
        _skill_directories(settings),
        [] if settings.bare else denied_urls(settings),
    )
    if setup.provider is not None and setup.model:
        # With a provider but no model in its environment, the program may refuse to start.
        setup.environment["COPILOT_MODEL"] = setup.model
    if not _is_isolated(settings.options):
        yield setup
        return
    if not (setup.token or setup.provider):
        raise BackendError(f"Copilot is not logged in: {_login_cure(settings.environment)}")
    prefix = _home_prefix(settings)
    with isolated_home(setup.environment, settings.state_directory, prefix) as environment:
        home = Path(environment["HOME"])
        if not settings.bare:
            copy_git_identity(settings.environment, settings.directory, home)
        keeper = home if settings.bare else settings.state_directory
        yield replace(setup, environment=environment, base_directory=keeper / ".copilot")


def remove_home(settings: RunnerSettings) -> None:
    """Remove the HOME that `prepared` made, if its process was ended before it could."""
    remove_isolated_home(settings.state_directory, _home_prefix(settings))


def _home_prefix(settings: RunnerSettings) -> str:
    return "culture-copilot-sv-" if settings.bare else "culture-copilot-"


def terminal_command(settings: RunnerSettings) -> TerminalCommand:
    """A person keeps their own HOME. Only the program's folder is the session's."""
    command = _find_command(settings.environment, settings.options, settings.directory)
    command.append(f"--resume={settings.resume}")
    environment = dict(settings.environment)
    if provider_from(environment):
        if model := _model(settings):
            environment["COPILOT_MODEL"] = model
    elif token := _token(environment):
        environment["COPILOT_GITHUB_TOKEN"] = token  # It may come after a classic one.
    if _is_isolated(settings.options):
        environment["COPILOT_HOME"] = str(settings.state_directory / ".copilot")
        command += [f"--deny-url={pattern}" for pattern in denied_urls(settings)]
    return TerminalCommand(tuple(command), environment)


def _find_command(
    environment: Mapping[str, str], options: Mapping[str, object], directory: Path
) -> list[str]:
    if find_spec("copilot") is None:
        raise BackendError(f"the Copilot SDK is not installed; run: {extra_command('copilot')}")
    default = environment.get("COPILOT_CLI_PATH") or "copilot"
    name, *arguments = command_option(options, "copilot_command", [default])
    path = find_program(name, environment, directory)
    if path is None:
        raise BackendError(f"{name} was not found; run: npm install -g @github/copilot")
    return [path, *arguments]


def _model(settings: RunnerSettings) -> str | None:
    # Nothing lists a provider's models, but the program's own variable names one that it has.
    if settings.model_is_default and provider_from(settings.environment):
        return settings.environment.get("COPILOT_MODEL") or settings.model
    return settings.model


def _token_variable(environment: Mapping[str, str]) -> str | None:
    """The first that holds a token which Copilot takes. A classic one may be there for `gh`."""
    for name in _TOKEN_VARIABLES:
        if environment.get(name) and not environment[name].startswith(_CLASSIC_TOKEN_PREFIX):
            return name
    return None


def _token(environment: Mapping[str, str]) -> str | None:
    name = _token_variable(environment)
    return environment[name] if name else None


def _credential(environment: Mapping[str, str]) -> str:
    if provider_from(environment):
        return next(filter(environment.get, _KEY_VARIABLES), "COPILOT_PROVIDER_BASE_URL")
    return _token_variable(environment) or "the login that Copilot has stored"


def _login_cure(environment: Mapping[str, str]) -> str:
    if classic := next(filter(environment.get, _TOKEN_VARIABLES), None):
        return (
            f"{classic} holds a classic token, which Copilot does not take; set "
            'COPILOT_GITHUB_TOKEN to a fine-grained one with the "Copilot Requests" permission'
        )
    return _LOG_IN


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
    # The program finds these itself only with the discovery that starts a project's servers too.
    for project in project_folders(settings.directory):
        folders += [project / name for name in _PROJECT_SKILLS if (project / name).is_dir()]
    if (skill := home / _INSTALLED_SKILL).is_file():
        folders.append(skill.parent.parent)
    return [str(folder) for folder in folders]
