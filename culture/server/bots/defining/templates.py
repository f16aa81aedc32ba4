"""A message with ``{dotted.paths}`` in it."""

import re
from collections.abc import Mapping
from typing import Any

from culture.server.bots.defining.defusing import Part
from culture.server.bots.defining.fields import MISSING, PATH, look_up, shown

# Doubled braces are how an event's data is written, and an easy slip here.
_PLACEHOLDER = re.compile(rf"\{{\{{ *{PATH} *\}}\}}|\{{ *{PATH} *\}}")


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
