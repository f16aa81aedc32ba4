"""A wall clock for real processes that can be set while they run, by libfaketime."""

from culture.testing.requirements import require_libfaketime


class WallClock:
    def __init__(self, path):
        self._path = path
        self.variables = {
            "LD_PRELOAD": str(require_libfaketime()),
            "FAKETIME_TIMESTAMP_FILE": str(path),
            "FAKETIME_NO_CACHE": "1",
            "DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
        }
        self.set(0)

    def set(self, error):
        """Make it so many seconds ahead of the true time."""
        self.error = error
        draft = self._path.with_suffix(".new")
        draft.write_text(f"{error:+d}\n")
        draft.replace(self._path)
