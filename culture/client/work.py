"""The server's tables of work: reporting to them, and reading them a page at a time."""

from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from culture.client.protocol import CultureClient
from culture.protocol.extensions import READER
from culture.protocol.message import Message
from culture.protocol.steps import unpacked
from culture.protocol.work import Report, StepReport, data_in, data_tag, fitted, read, type_name

Row = dict[str, Any]

MAX_PAGE = 500
_LAST_PAGE = "*"


class Diff(NamedTuple):
    patch: bytes
    masked: bool  # A secret was taken out, so it is not exactly what changed.


async def report(client: CultureClient, record: Report) -> None:
    await client.request(Message("REPORT", (type_name(record),), data_tag(fitted(record))))


async def page(client: CultureClient, verb: str, **filters: object) -> tuple[list[Row], str | None]:
    """The rows that ``REQUESTS``, ``APPROVALS`` or the like lists, and the next page's cursor."""
    reply = await client.request(_message(verb, **filters))
    rows = [data_in(line.tags) for line in reply if line.command == verb.removesuffix("S")]
    ends = [line.params[0] for line in reply if line.command == f"{verb}END" and line.params]
    return rows, ends[0] if ends and ends[0] != _LAST_PAGE else None


async def every(client: CultureClient, verb: str, **filters: object) -> AsyncIterator[Row]:
    """The rows of all the pages, one page in memory at a time."""
    cursor = None
    while True:
        rows, cursor = await page(client, verb, limit=MAX_PAGE, cursor=cursor, **filters)
        for row in rows:
            yield row
        if cursor is None:
            return


async def steps(client: CultureClient, **filters: object) -> AsyncIterator[StepReport]:
    """A request's steps, oldest first. It is named by ``agent``, and ``number`` or ``msgid``."""
    async for row in every(client, "STEPS", **filters):
        yield read(StepReport, row)


async def check_record(client: CultureClient, **request: object) -> None:
    """Raises `Refused` unless the request's steps and diff may be read."""
    await page(client, "STEPS", limit=1, **request)


async def diff(client: CultureClient, **request: object) -> Diff | None:
    """A request's diff, if it has one. Raises `ValueError` if that is damaged."""
    return joined([row async for row in every(client, "DIFFS", **request)])


def joined(rows: list[Row]) -> Diff | None:
    """The diff in the rows of ``DIFFS``. A newer version may have begun between two pages."""
    if not (parts := [row for row in rows if row["version"] == rows[-1]["version"]]):
        return None
    return Diff(unpacked(row["data"] for row in parts), any(row["masked"] for row in parts))


async def subscribe(client: CultureClient, subject: str, **request: object) -> None:
    """Have the observer receive each change to ``WORK``, or to one request's ``STEPS``."""
    await client.request(_message("SUBSCRIBE", subject, **request))


def _message(verb: str, /, *params: str, reader: object = None, **filters: object) -> Message:
    """With a ``reader``, a record is given only if that identity may read it too."""
    words = (f"{key}={value}" for key, value in filters.items() if value is not None)
    return Message(verb, (*params, *words), {} if reader is None else {READER: str(reader)})
