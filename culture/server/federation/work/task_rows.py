"""Rows of tasks as they cross a link. They go only between servers that share their tasks."""

from collections.abc import Iterable
from typing import Any, Protocol

from culture.protocol.names import fold
from culture.protocol.tags import format_tags
from culture.protocol.tasks import TaskState
from culture.protocol.work import data_tag
from culture.server.federation.owners import MAX_OWNERS
from culture.server.federation.wire import checks as c
from culture.server.federation.wire import shapes
from culture.server.store.task_copies import TaskCopy

# IRC allows a server 8,191 bytes of tags, and a label or a batch needs some of them.
_MAX_ROW_BYTES = 8000
_ROW = c.fields(
    {
        "server": shapes.server,
        "number": c.whole(),
        "state": c.satisfying(lambda value: value in list(TaskState), "a task's state"),
        "changed_at": shapes.seconds,
    }
)
_COPY = c.fields(
    {"row": c.any_object(4 * _MAX_ROW_BYTES), "steered_by": c.listed(shapes.nick, MAX_OWNERS)}
)


class TaskSharing(Protocol):
    """The backlog's side of a link. Its methods may raise `StorageFault`."""

    def is_in_use(self) -> bool:
        """Whether this server has ever had a task."""

    def offer(self, peer: str, numbers: Iterable[int] | None) -> Iterable[TaskCopy]:
        """Those rows. With None, all that are open, and then the latest that have ended."""

    def open_channel(self, peer: str) -> None:
        """Make this server's copy of the peer's tasks channel, unless it has one."""

    def take(self, peer: str, copies: list[TaskCopy], *, whole: bool) -> None:
        """Keep the peer's rows. A ``whole`` list replaces all before it."""


def unpack_copy(peer: str, packed: Any) -> TaskCopy:
    """Raises `Malformed`."""
    copy = TaskCopy(**_COPY(packed))
    c.require(fold(_ROW(copy.row)["server"]) == fold(peer), "a task is another server's")
    c.require(c.is_text(format_tags(data_tag(copy.row)), _MAX_ROW_BYTES), "a row is too long")
    return copy
