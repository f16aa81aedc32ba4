"""Reading the user's own Codex configuration, and what it says about providers."""

import tomllib
from collections.abc import Mapping

from culture.backends.common.jsonrpc import Json
from culture.backends.common.private_paths import program_folder


def read_user_config(environment: Mapping[str, str]) -> Json:
    """For when no Codex is running to be asked. Codex itself reports a file that is broken."""
    path = program_folder(environment, "CODEX_HOME", ".codex") / "config.toml"
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}


def provider_credential(config: Json) -> str:
    """What a provider of the user's own is called with; nothing if Codex's login is used."""
    name = config.get("model_provider") or "openai"
    provider = table(table(config, "model_providers"), str(name))
    if name == "openai" or provider.get("requires_openai_auth"):
        return ""
    return str(provider.get("env_key") or f"the provider {name}")


def table(parent: Json, key: str) -> Json:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}
