"""Something that an agent's owner should know, and how each receiver is told."""

from collections.abc import Mapping
from dataclasses import dataclass

from culture.protocol.splitting import as_text
from culture.protocol.times import format_time

MAX_TEXT = 4000
_DISCORD_LIMIT = 2000
_SLACK_LIMIT = 4000  # It splits a longer message.
_DISCORD_NO_PREVIEWS = 1 << 2

_DISCORD_ESCAPES = {mark: f"\\{mark}" for mark in "\\*_~`|[]<>#"}
# Receivers that copy Slack's format ping on a bare @channel, so a zero-width space breaks it up.
_SLACK_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"}


@dataclass(frozen=True)
class Alert:
    id: str  # The same in every attempt, so that a receiver can drop repeats.
    event: str
    agent: str
    text: str
    time: float

    @property
    def line(self) -> str:
        return f"[{self.event}] {self.agent}: {self.text}"

    def webhook_body(self) -> dict[str, object]:
        """One body for all: each receiver takes the keys that it knows."""
        return {
            "content": _fit(self.line, _DISCORD_LIMIT, _DISCORD_ESCAPES),
            "allowed_mentions": {"parse": []},
            "flags": _DISCORD_NO_PREVIEWS,
            "text": _fit(self.line, _SLACK_LIMIT, _SLACK_ESCAPES),
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
            "alert_id": self.id,
            "event": self.event,
            "agent": self.agent,
            "message": self.text,
            "time": format_time(self.time),
        }


def shorten(text: str) -> str:
    """``text`` as an alert keeps it."""
    return _fit(as_text(text[: 2 * MAX_TEXT + 2]), MAX_TEXT, {})


def _fit(text: str, limit: int, escapes: Mapping[str, str]) -> str:
    """Escape, and cut between escapes. UTF-16 units are the strictest count that receivers use."""
    pieces = [escapes.get(character, character) for character in text]
    sizes = [len(piece.encode("utf-16-le")) // 2 for piece in pieces]
    size = sum(sizes)
    if size <= limit:
        return "".join(pieces)
    while size >= limit:
        size -= sizes.pop()
    return "".join(pieces[: len(sizes)]) + "…"
