"""The end of a long output, of which some programs tell only the start."""

import re
from dataclasses import replace

from culture.contracts.events import ToolResult

TAIL_LENGTH = 8000


def with_tail(result: ToolResult, tail: str) -> ToolResult:
    """``tail`` may begin within a word. That is dropped: half a secret could not be masked."""
    whole_words = re.sub(r"\A\S*\s*", "", tail)
    if not whole_words:
        return result
    return replace(result, output=f"{result.output}\n[The output ends:]\n{whole_words}")
