"""A line of text as a webhook body that Slack, Discord and their like show as plain text."""

from collections.abc import Mapping

_DISCORD_LIMIT = 2000
_SLACK_LIMIT = 4000  # It splits a longer message.
_DISCORD_NO_PREVIEWS = 1 << 2

_DISCORD_ESCAPES = {mark: f"\\{mark}" for mark in "\\*_~`|[]<>#"}
# Receivers that copy Slack's format ping on a bare @channel, so a zero-width space breaks it up.
_SLACK_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"}


def chat_body(text: str) -> dict[str, object]:
    """One body for all: each receiver takes the keys that it knows."""
    return {
        "content": fit(text, _DISCORD_LIMIT, _DISCORD_ESCAPES),
        "allowed_mentions": {"parse": []},
        "flags": _DISCORD_NO_PREVIEWS,
        "text": fit(text, _SLACK_LIMIT, _SLACK_ESCAPES),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def fit(text: str, limit: int, escapes: Mapping[str, str]) -> str:
    """Escape, and cut between escapes. UTF-16 units are the strictest count that receivers use."""
    pieces = [escapes.get(character, character) for character in text]
    sizes = [len(piece.encode("utf-16-le")) // 2 for piece in pieces]
    size = sum(sizes)
    if size <= limit:
        return "".join(pieces)
    while size >= limit:
        size -= sizes.pop()
    return "".join(pieces[: len(sizes)]) + "…"
