"""A program's error, as it is told in chat. The whole of it belongs in the log."""

import errno
import os
import re

# The first line of a traceback may have been cut off, so it is known by its frames.
_FRAME = re.compile(r'File "[^"\n]+", line \d+.*')
_HEADING = "Traceback (most recent call last)"
# What a child process met is known only from its words.
_NO_DESCRIPTORS = re.compile(rf"{os.strerror(errno.EMFILE)}(?! in system)|\bEMFILE\b")
_RAISE_THE_LIMIT = (
    "it ran out of file descriptors, so raise the limit "
    "(`ulimit -n`, or `LimitNOFILE` under systemd) and restart Culture"
)


def without_traceback(error: str) -> str:
    """Of an error that quotes a Python traceback: what failed, and the exception's own line."""
    frames = list(_FRAME.finditer(error))
    if not frames:
        return error
    after = error[frames[-1].end() :].splitlines()
    exception = next((line for line in after if line[:1].strip()), "")
    subject = error[: frames[0].start()].partition(_HEADING)[0].partition("\n")[0]
    return ": ".join(filter(None, [subject.partition(": ")[0].strip(), exception])) or "it failed"


def cause_of_crash(error: str) -> str:
    """Why a program did not start or has ended, with the cure if that is known."""
    error = without_traceback(error)
    return _RAISE_THE_LIMIT if _NO_DESCRIPTORS.search(error) else error
