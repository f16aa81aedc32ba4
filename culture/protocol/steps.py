"""The record of a request: the steps that were taken for it, and what they changed in files."""

import base64
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

# For each request. Steps after these are counted, and not kept.
MAX_STEPS = 10_000
# A part fits in one report.
PART_CHARACTERS = 3200
MAX_PARTS = 2000
MAX_PATCH_BYTES = 32 * 1024 * 1024


class StepKind(StrEnum):
    """What a step is."""

    REMARK = "remark"  # The model's own words.
    PLAN = "plan"
    TOOL = "tool"
    APPROVAL = "approval"
    WHISPER = "whisper"
    STEERING = "steering"
    SPENDING = "spending"
    CHANGES = "changes"  # What a turn did to files, or why that is not known.
    UNDO = "undo"
    OMITTED = "omitted"  # The steps that were past the limit.


class StepState(StrEnum):
    """How far a step has come."""

    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    CUT_OFF = "cut_off"  # Its turn ended first.


class Progress(StrEnum):
    """How far the model says that an item of its plan has come."""

    PENDING = "pending"
    IN_PROGRESS = "in_progress"
    COMPLETED = "completed"


@dataclass(frozen=True)
class PlanItem:
    """One line of the model's plan."""

    text: str
    progress: Progress = Progress.PENDING


@dataclass(frozen=True)
class Changes:
    """What a request did to the files of its directory, by the daemon's own snapshots."""

    files: int = 0
    added: int = 0
    removed: int = 0
    commits: int = 0
    undone: bool = False

    def __bool__(self) -> bool:
        return bool(self.files or self.commits)

    def __str__(self) -> str:
        parts = [
            f"{_count(self.files, 'file')}, +{self.added} -{self.removed}" if self.files else "",
            _count(self.commits, "commit") if self.commits else "",
            "undone" if self.undone else "",
        ]
        return ", ".join(filter(None, parts)) or "no change"


@dataclass(frozen=True)
class DiffReport:
    """One part of a request's patch. A later version replaces all the parts of an earlier one."""

    request: str  # The request's msgid.
    version: int
    part: int  # From 1.
    parts: int
    data: str  # A slice of `packed`'s result.
    masked: bool = False  # A secret was taken out, so it is not exactly what changed.


def packed(patch: bytes) -> list[str]:
    """A patch as the data of its parts. Raises `ValueError` if it is past the limits."""
    if len(patch) <= MAX_PATCH_BYTES:
        text = base64.b64encode(zlib.compress(patch)).decode()
        if len(text) <= MAX_PARTS * PART_CHARACTERS:
            return [text[at : at + PART_CHARACTERS] for at in range(0, len(text), PART_CHARACTERS)]
    raise ValueError("the diff is too large to send")


def unpacked(parts: Iterable[str]) -> bytes:
    """Raises `ValueError` unless the parts make one whole patch within the limit."""
    inflater = zlib.decompressobj()
    try:
        patch = inflater.decompress(base64.b64decode("".join(parts)), MAX_PATCH_BYTES + 1)
    except zlib.error as error:
        raise ValueError(f"the diff is damaged: {error}") from None
    if not inflater.eof or len(patch) > MAX_PATCH_BYTES:
        raise ValueError("the diff is incomplete, or too large")
    return patch


def beginning(parts: Iterable[str], length: int) -> bytes:
    """The first ``length`` bytes of a patch, or as many as its first parts hold."""
    return zlib.decompressobj().decompress(base64.b64decode("".join(parts)), length)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
