"""The server's tables of work: reporting to them, and reading them a page at a time."""

from collections.abc import AsyncIterator
from typing import Any

from culture.client.protocol import CultureClient
from culture.protocol.message import Message
from culture.protocol.work import Report, data_in, data_tag, fitted, type_name

Row = dict[str, Any]

MAX_PAGE = 500
_LAST_PAGE = "*"


async def report(client: CultureClient, record: Report) -> None:
    await client.request(Message("REPORT", (type_name(record),), data_tag(fitted(record))))


async def page(client: CultureClient, verb: str, **filters: object) -> tuple[list[Row], str | None]:
    """The rows that ``REQUESTS``, ``APPROVALS`` or the like lists, and the next page's cursor."""
    words = tuple(f"{key}={value}" for key, value in filters.items() if value is not None)
    reply = await client.request(Message(verb, words))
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
