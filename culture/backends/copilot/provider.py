"""Bringing your own key. The program reads these variables for its own sessions, not an SDK's."""

import re
from collections.abc import Mapping
from typing import Any

from culture.contracts.interfaces import BackendError

_PREFIX = "COPILOT_PROVIDER_"
_TEXTS = ("base_url", "api_key", "api_key_command", "bearer_token", "model_id", "wire_model")
_COUNTS = ("max_prompt_tokens", "max_output_tokens")
_CHOICES = {
    "type": ("openai", "azure", "anthropic"),
    "wire_api": ("completions", "responses"),
    "transport": ("http", "websockets"),
}


def provider_from(environment: Mapping[str, str]) -> dict[str, Any] | None:
    """The SDK's ``provider``, or None for GitHub's own service."""
    given = {
        name.removeprefix(_PREFIX).lower(): value.strip()
        for name, value in environment.items()
        if name.startswith(_PREFIX) and value.strip()
    }
    if "base_url" not in given:
        return None
    provider: dict[str, Any] = {"type": "openai"}
    for key, value in given.items():
        if key in _TEXTS:
            provider[key] = value
        elif key in _COUNTS:
            _require(value.isdecimal(), key, "a whole number")
            provider[key] = int(value)
        elif key in _CHOICES:
            _require(value.lower() in _CHOICES[key], key, "one of " + ", ".join(_CHOICES[key]))
            provider[key] = value.lower()
        elif key == "azure_api_version":
            provider["azure"] = {"api_version": value}
        elif key == "headers":
            lines = [line.partition(":") for line in re.split(r"\n|\\n", value) if line.strip()]
            _require(all(colon for _, colon, _ in lines), key, "lines of the form Name: Value")
            provider[key] = {name.strip(): text.strip() for name, _, text in lines}
    return provider


def _require(holds: bool, key: str, form: str) -> None:
    if not holds:
        raise BackendError(f"{_PREFIX}{key.upper()} must be {form}")
