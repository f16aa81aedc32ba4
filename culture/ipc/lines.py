"""The control socket's format: one JSON object a line."""

from __future__ import annotations

import json

from culture.ipc import ControlError

TYPE_CHECKING = False  # Importing typing would slow every tool call.
if TYPE_CHECKING:
    from typing import Any

# JSON may need six bytes for each byte of a message.
MAX_LINE_BYTES = 8 * 1024 * 1024
TOO_LARGE = f"too large: the limit is {MAX_LINE_BYTES // 1024 // 1024} MiB of JSON"


def encode(value: object) -> bytes:
    line = json.dumps(value).encode() + b"\n"
    if len(line) > MAX_LINE_BYTES:
        raise ControlError(TOO_LARGE)
    return line


def decode(line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise ControlError("expected one JSON object a line")
    return value
