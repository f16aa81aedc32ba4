"""Telling which variables hold secrets, and keeping their values out of text."""

import re
from collections.abc import Iterable, Mapping

SHORTEST_SECRET = 8  # Hiding every "1" or "true" would only garble the text.
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|HEADERS", re.IGNORECASE)


def is_secret_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    return [value for name, value in environment.items() if is_secret_name(name)]


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[secret]")
    return text
