"""The tags by which rooms and agents find each other, and the sizes of a room's text."""

import re
from collections.abc import Iterable

from culture.protocol.names import fold

# With commas between them, so that they are one word of a reply.
MAX_TAGS_BYTES = 140
MAX_ICON_BYTES = 32
# A purpose, and one line of instructions.
MAX_VALUE_BYTES = 350
MAX_INSTRUCTIONS_BYTES = 4000

_WITHIN_TAG = re.compile(r"[\x00-\x20\x7f;:]+")


def tags_in(text: str) -> list[str]:
    """The tags of a list with commas, each once. What would break a reply becomes a hyphen."""
    tags = (_WITHIN_TAG.sub("-", tag.strip()) for tag in text.split(","))
    return list({fold(tag): tag for tag in tags if tag}.values())


def share_a_tag(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    return not set(map(fold, ours)).isdisjoint(map(fold, theirs))
