"""Dotted paths into JSON. They reach keys and list items, and never a Python attribute."""

import json
from collections.abc import Mapping
from typing import Any

from culture.server.core.features import whole_number

PATH = r"[A-Za-z_][\w-]*(?:\.[\w-]+)*"
MISSING: Any = object()


def child(value: object, key: str) -> Any:
    if isinstance(value, Mapping):
        return value.get(key, MISSING)
    index = whole_number(key)
    if isinstance(value, list) and index is not None and index < len(value):
        return value[index]
    return MISSING


def look_up(value: object, path: str) -> Any:
    for key in path.split("."):
        value = child(value, key)
    return value


def shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
