"""A line of text as a webhook body that Slack, Discord and their like show as plain text."""

import re
from collections.abc import Mapping, Sequence

_DISCORD_LIMIT = 2000
_SLACK_LIMIT = 4000  # It splits a longer message.
_DISCORD_NO_PREVIEWS = 1 << 2

_DISCORD_ESCAPES = {mark: f"\\{mark}" for mark in "\\*_~`|[]<>#"}
# Receivers that copy Slack's format ping on a bare @channel, so a zero-width space breaks it up.
_SLACK_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"}

# Receivers read no markup within a link, so an escape there would become part of its address.
_LINK = re.compile(r"(?<![^\s(])(https?://[a-zA-Z0-9][-a-zA-Z0-9._~:/?#@!$&+,;=%]*[a-zA-Z0-9/=])")
_SLACK_LINK_ESCAPES = {"&": "&amp;"}
_PING = re.compile(r"@(?=(all|channel|everyone|here)(?![a-z0-9]))", re.IGNORECASE)


def chat_body(text: str, link: str | None = None) -> dict[str, object]:
    """One body for all: each receiver takes the keys that it knows. A long text keeps its link."""

    def shown(escapes: Mapping[str, str], in_links: Mapping[str, str], limit: int) -> str:
        ending = fit(_escaped(f"\n{link}", escapes, in_links), limit // 2) if link else ""
        return fit(_escaped(text, escapes, in_links), limit - len(ending)) + ending

    return {
        "content": shown(_DISCORD_ESCAPES, {}, _DISCORD_LIMIT),
        "allowed_mentions": {"parse": []},
        "flags": _DISCORD_NO_PREVIEWS,
        "text": shown(_SLACK_ESCAPES, _SLACK_LINK_ESCAPES, _SLACK_LIMIT),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _escaped(text: str, escapes: Mapping[str, str], in_links: Mapping[str, str]) -> list[str]:
    """One piece for each character."""
    pieces = []
    for number, part in enumerate(_LINK.split(text)):
        if number % 2:
            pieces += [in_links.get(character, character) for character in _PING.sub("%40", part)]
        else:
            pieces += [escapes.get(character, character) for character in part]
    return pieces


def fit(pieces: Sequence[str], limit: int) -> str:
    """Join, and cut between pieces. UTF-16 units are the strictest count that receivers use."""
    sizes = [len(piece.encode("utf-16-le")) // 2 for piece in pieces]
    size = sum(sizes)
    if size <= limit:
        return "".join(pieces)
    while size >= limit:
        size -= sizes.pop()
    return "".join(pieces[: len(sizes)]) + "…"
