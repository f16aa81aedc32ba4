"""The words around a prompt, which stand in for fields that ACP lacks."""

import re

from culture.backends.common.session_notes import SessionNotes

SUMMARISE = (
    "Summarise this conversation for yourself, so that you can go on from the summary alone: "
    "who asked for what, what is done, and what is still open. Use no tools."
)
DENIED = "Permission was denied for {}. Say what you did, and what you could not do."

_ROLE = "<instructions>\nThese replace any earlier instructions.\n\n{}\n</instructions>\n\n"
_SUMMARY = "<summary>\nThe conversation so far:\n\n{}\n</summary>\n\n"
_LOOKS_LIKE_A_COMMAND = re.compile(r"[\s\ufeff]*[/$!]")


class Preamble:
    """What one session's model has yet to be told: its role, and a summary of its predecessor."""

    def __init__(self, role: str, notes: SessionNotes) -> None:
        self._role = role
        self._notes = notes
        self._knows_role = False
        self._compacted = False
        self._context_used = 0

    def hand_over(self, summary: str) -> None:
        self._notes.set("summary", summary)

    def parts(self, text: str) -> list[str]:
        """A prompt in which ``text`` is plain text."""
        parts = []
        if self._role and not self._knows_role:
            parts.append(_ROLE.format(self._role))
        if summary := self._notes.get("summary", ""):
            parts.append(_SUMMARY.format(summary))
        self._compacted = False
        return [*parts, f"Message:\n{text}" if _LOOKS_LIKE_A_COMMAND.match(text) else text]

    def delivered(self) -> None:
        """The prompt was seen through. A program may drop one that was not from its history."""
        self._knows_role = not self._compacted
        if self._notes.get("summary", ""):
            self._notes.set("summary", "")

    def compacted(self) -> None:
        self._knows_role, self._compacted = False, True

    def note_context(self, used: int) -> None:
        if used < self._context_used:  # The program has compacted by itself.
            self.compacted()
        self._context_used = used
