"""The server's backlog of tasks: adding to it, and acting on what is in it.

Each call raises `Refused` with a sentence for people. ``server`` names the backlog of a server
on an ``own`` link, and None is the local one. An agent gives ``on_behalf``: the msgid of an
owner's message, or of a request that it is working on. The rows themselves are listed with
`culture.client.work.page` and the verb ``TASKS``.
"""

import secrets
from collections.abc import Iterable

from culture.client.protocol import CultureClient
from culture.client.work import Row
from culture.protocol.message import Message
from culture.protocol.splitting import as_text
from culture.protocol.work import data_in, data_tag, fits

# One line holds only so much, so a long text goes ahead in parts. A character can take 7 bytes.
_PART_CHARACTERS = 500


async def add(
    client: CultureClient,
    text: str,
    *,
    to: str | None = None,
    repository: str | None = None,
    after: Iterable[int] = (),
    on_behalf: str | None = None,
    key: str | None = None,
    server: str | None = None,
) -> int:
    """Add a task and return its number. A second call with the same ``key`` adds nothing."""
    [row] = await _ask(
        client,
        "ADD",
        text,
        to=to,
        repository=repository,
        after=list(after),
        on_behalf=on_behalf,
        key=key,
        server=server,
    )
    return int(row["number"])


async def act(
    client: CultureClient,
    action: str,
    numbers: Iterable[int],
    *,
    repository: str | None = None,
    on_behalf: str | None = None,
    server: str | None = None,
) -> list[Row]:
    """Ask to ``retry``, ``stop``, ``drop`` or ``accept``, and return the rows of all it concerns.

    It returns when the wish is stored. With no numbers, ``accept`` takes every task that is
    ready, or those of one ``repository``.
    """
    return await _ask(
        client,
        "ACT",
        action=action,
        numbers=list(numbers),
        repository=repository,
        on_behalf=on_behalf,
        server=server,
    )


async def answer(
    client: CultureClient, number: int, text: str, *, server: str | None = None
) -> None:
    """Add a note to a task. It is said in the task's thread."""
    await _ask(client, "ANSWER", text, number=number, server=server)


async def notes(client: CultureClient, number: int, *, server: str | None = None) -> list[Row]:
    """A task's notes, each with its ``index``, ``by`` and ``text``. The first is its own text."""
    whole: dict[int, Row] = {}
    for part in await _ask(client, "NOTES", number=number, server=server):
        whole.setdefault(part["index"], {**part, "text": ""})["text"] += part["text"]
    return list(whole.values())


async def _ask(client: CultureClient, operation: str, text: str = "", **given: object) -> list[Row]:
    fields = {name: value for name, value in given.items() if value is not None}
    text = as_text(text)
    if fits({**fields, "text": text}):
        fields["text"] = text
    else:
        name = fields["earlier_text"] = secrets.token_hex(8)
        for start in range(0, len(text), _PART_CHARACTERS):
            part = {"earlier_text": name, "text": text[start : start + _PART_CHARACTERS]}
            await client.request(Message("BACKLOG", ("TEXT",), data_tag(part)))
    reply = await client.request(Message("BACKLOG", (operation,), data_tag(fields)))
    return [data_in(line.tags) for line in reply if line.command == "BACKLOG"]
