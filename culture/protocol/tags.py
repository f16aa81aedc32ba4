"""The IRCv3 message-tags encoding."""

import re
from collections.abc import Mapping

_UNESCAPES = {":": ";", "s": " ", "r": "\r", "n": "\n"}
_ESCAPED = re.compile(r"\\(.?)", re.DOTALL)
_KEY = re.compile(r"\+?(?:[A-Za-z0-9.-]+/)?[A-Za-z0-9_.-]+")


def parse_tags(block: str) -> dict[str, str]:
    """Read a tag block, without its ``@``. A tag with a malformed key is left out."""
    tags = {}
    for item in block.split(";"):
        key, _, value = item.partition("=")
        if _KEY.fullmatch(key):
            tags[key] = _ESCAPED.sub(lambda match: _UNESCAPES.get(match[1], match[1]), value)
    return tags


def format_tags(tags: Mapping[str, str]) -> str:
    """Write a tag block, without its ``@``."""
    return ";".join([f"{key}={_escape(value)}" if value else key for key, value in tags.items()])


def _escape(value: str) -> str:
    return (
        value.replace("\\", r"\\")
        .replace(";", r"\:")
        .replace(" ", r"\s")
        .replace("\r", r"\r")
        .replace("\n", r"\n")
    )
