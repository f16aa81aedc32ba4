"""What the user's own Codex configuration says about providers and about files to hide."""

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
    provider = _table(_table(config, "model_providers"), str(name))
    if name == "openai" or provider.get("requires_openai_auth"):
        return ""
    return str(provider.get("env_key") or f"the provider {name}")


def denied_files(config: Json) -> Json:
    """The denials of the user's permission profile, and of those that it extends."""
    profiles = dict(_table(config, "permissions"))
    name = str(config.get("default_permissions"))
    denied: Json = {}
    while profile := _table(profiles, name):
        del profiles[name]  # So that a circle of profiles ends.
        _add_denials(denied, _table(profile, "filesystem"))
        name = str(profile.get("extends"))
    return denied


def _add_denials(denied: Json, rules: Json) -> None:
    for path, access in rules.items():
        if access in ("deny", "none"):
            denied[path] = "deny"
        elif path == "glob_scan_max_depth" and access:
            denied.setdefault(path, access)
        elif isinstance(access, dict) and denied.get(path) != "deny":
            below = denied.get(path, {})
            _add_denials(below, access)
            if below:
                denied[path] = below


def _table(parent: Json, key: str) -> Json:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}
