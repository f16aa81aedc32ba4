"""
W3C trace context in a message's tags.

A *trace* here is one string: the traceparent, then a space and the tracestate if there is one.
"""

import re
from collections.abc import Mapping

from culture.protocol.extensions import TRACEPARENT, TRACESTATE

_PARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_MEMBER = re.compile(r"[a-z0-9][a-z0-9_*/@-]{0,255}=[ -+\--<>-~]{1,256}")
_MAX_STATE_BYTES = 512
_MAX_STATE_MEMBERS = 32


def trace_in(tags: Mapping[str, str]) -> str:
    """What is well formed of the context that a message came with. It may be empty."""
    parent, state = tags.get(TRACEPARENT, ""), tags.get(TRACESTATE, "")
    if not _PARENT.fullmatch(parent):
        return ""
    return f"{parent} {state}" if _is_state(state) else parent


def tags_for(trace: str) -> dict[str, str]:
    parts = zip((TRACEPARENT, TRACESTATE), trace.split(" ", 1), strict=False)
    return {name: value for name, value in parts if value}


def _is_state(state: str) -> bool:
    members = state.split(",")
    small = len(state) <= _MAX_STATE_BYTES and len(members) <= _MAX_STATE_MEMBERS
    return small and all(_MEMBER.fullmatch(member.strip(" ")) for member in members)
