"""Which Codex to run, and what to do if it will not."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress

from culture.backends.common.commands import command_option
from culture.config.installation import extra_command

# For backends in other packages that follow the example in docs/backends/writing.md.
INSTALL_CURE = "install Culture with its codex extra"

_ACCOUNTS = {
    "apiKey": "Codex's stored API key",
    "chatgpt": "Codex's ChatGPT login",
    "amazonBedrock": "Amazon Bedrock",
    "gcp": "Google Cloud",
}


def install_cure() -> str:
    return f"run: {extra_command('codex')}"


def codex_command(options: Mapping[str, object]) -> list[str]:
    """The configured one, or else the one from the codex extra, or else the one on the PATH."""
    default = "codex"
    with suppress(ImportError, FileNotFoundError):
        from codex_cli_bin import bundled_codex_path  # type: ignore[import-untyped]

        default = str(bundled_codex_path())
    return command_option(options, "codex_command", [default])


def credential_name(account_type: str) -> str:
    return _ACCOUNTS.get(account_type, "Codex's login")


def login_cure(command: Sequence[str]) -> str:
    return f"run: {shlex.join(command)} login"
