"""
A message with ``{dotted.paths}`` in it, and those paths, which filters use too.

A path reaches keys and list items of JSON, and never a Python attribute.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from culture.server.bots.defining.defusing import Part
from culture.server.core.features import whole_number

PATH = r"[A-Za-z_][\w-]*(?:\.[\w-]+)*"
MISSING: Any = object()
# Doubled braces are how an event's data is written, and an easy slip here.
_PLACEHOLDER = re.compile(rf"\{{\{{ *{PATH} *\}}\}}|\{{ *{PATH} *\}}")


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


class Template:
    def __init__(self, source: str) -> None:
        self._literals = _PLACEHOLDER.split(source)
        self.paths = [found.strip("{ }") for found in _PLACEHOLDER.findall(source)]

    def missing(self, fields: Mapping[str, Any]) -> list[str]:
        return [path for path in self.paths if look_up(fields, path) is MISSING]

    def render(self, fields: Mapping[str, Any]) -> list[Part]:
        """No field may be `missing`."""
        parts = [Part(self._literals[0], trusted=True)]
        for path, literal in zip(self.paths, self._literals[1:], strict=True):
            parts += Part(shown(look_up(fields, path))), Part(literal, trusted=True)
        return parts
