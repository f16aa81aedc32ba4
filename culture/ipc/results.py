"""What the tools return: ``text`` for a model or a terminal, and ``data`` for a program."""

from collections.abc import Mapping, Sequence
from typing import Any

Result = dict[str, Any]
Row = Mapping[str, Any]


def result(text: str, /, **data: object) -> Result:
    return {"text": text, "data": data}


def sent(target: str, msgid: str) -> Result:
    return result(f"Sent to {target}.", target=target, msgid=msgid)


def with_files(sent: Result, links: Sequence[str]) -> Result:
    return result("\n".join([sent["text"], *links]), **sent["data"], links=list(links))


def messages(channel: str, rows: Sequence[Row], none: str = "No messages.") -> Result:
    text = "\n".join(map(message_line, rows))
    return result(text or none, channel=channel, messages=list(rows))


def message_line(row: Row) -> str:
    return f"{row['time'][:19]}Z {_said(row)}"


def answer(row: Row) -> Result:
    return result(_said(row), **row)


def joined(channel: str) -> Result:
    return result(f"Joined {channel}.", channel=channel)


def parted(channel: str) -> Result:
    return result(f"Left {channel}.", channel=channel)


def members(channel: str, rows: Sequence[Row]) -> Result:
    def describe(row: Row) -> str:
        marks = ", ".join(mark for mark in ("operator", "bot", "away") if row[mark])
        return f"{row['nick']} ({marks})" if marks else str(row["nick"])

    return result("\n".join(map(describe, rows)), channel=channel, members=list(rows))


def channels(rows: Sequence[Row]) -> Result:
    def describe(row: Row) -> str:
        facts = f"{row['members']} here, joined" if row["joined"] else f"{row['members']} here"
        return f"{row['channel']} ({facts}) {row['topic']}".rstrip()

    return result("\n".join(map(describe, rows)) or "No channels.", channels=list(rows))


def topic(channel: str, text: str) -> Result:
    return result(text or f"{channel} has no topic.", channel=channel, topic=text)


def rooms(rows: Sequence[Row]) -> Result:
    lines = (f"{row['room']} [{','.join(row['tags'])}] {row['purpose']}".rstrip() for row in rows)
    return result("\n".join(lines) or "No rooms.", rooms=list(rows))


def room(channel: str, settings: Mapping[str, str]) -> Result:
    lines = (f"{key}: {value}".replace("\n", "\n    ") for key, value in settings.items() if value)
    return result("\n".join(lines), channel=channel, **settings)


def threads(channel: str, rows: Sequence[Row]) -> Result:
    lines = (f"{row['thread']} ({row['messages']} messages, by {row['creator']})" for row in rows)
    return result("\n".join(lines) or "No open threads.", channel=channel, threads=list(rows))


def _said(row: Row) -> str:
    # Indented, so that no later line of a message can pass for someone else's message.
    return f"<{row['nick']}> " + str(row["text"]).replace("\n", "\n    ")
