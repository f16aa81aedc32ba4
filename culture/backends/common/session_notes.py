"""The little that a runner must remember about a session from one run to the next."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

VERSION = 1


class SessionNotes:
    """Named values of the latest session, kept in a file, or with no directory in memory."""

    def __init__(self, state_directory: Path | None, session_id: str) -> None:
        self._path = state_directory and state_directory / "session.json"
        self._header = {"version": VERSION, "session": session_id}
        self._notes: dict[str, Any] = {}
        if self._path is None:
            return
        with suppress(FileNotFoundError, ValueError):
            stored = json.loads(self._path.read_bytes())
            if isinstance(stored, dict) and self._header.items() <= stored.items():
                self._notes = stored

    def get(self, name: str, default: Any) -> Any:
        return self._notes.get(name, default)

    def set(self, name: str, value: object) -> None:
        self._notes[name] = value
        if self._path is None:
            return
        draft = self._path.with_suffix(".new")
        draft.touch(0o600)
        draft.write_text(json.dumps({**self._notes, **self._header}))
        draft.replace(self._path)
