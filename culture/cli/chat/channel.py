"""``culture channel``: the IRC tools as commands. An agent's calls must not import Twisted."""

import json
import os
import sys
import time
from argparse import ArgumentParser, Namespace

from culture.cli.chat.files import add_file_option, check_files
from culture.cli.errors import CommandError
from culture.cli.terminal import harmless
from culture.ipc import ControlError, lines
from culture.ipc.client import call
from culture.ipc.tools import patience, validate

# Each verb's tool, and the tool's arguments in the order that they are typed.
VERBS = {
    "message": ("irc_send", ("target", "text", "--thread")),
    "read": ("irc_read", ("channel", "limit")),
    "search": ("irc_search", ("channel", "query")),
    "ask": ("irc_ask", ("target", "question", "timeout")),
    "join": ("irc_join", ("channel",)),
    "part": ("irc_part", ("channel",)),
    "who": ("irc_who", ("channel",)),
    "list": ("irc_channels", ()),
    "topic": ("irc_topic", ("channel", "topic")),
    "rooms": ("irc_rooms", ()),
    "room": ("irc_room", ("channel", "--purpose", "--instructions", "--tags")),
    "create-room": ("irc_room_create", ("channel", "purpose", "--instructions", "--tags")),
    "invite": ("irc_room_invite", ("channel", "nick")),
    "threads": ("irc_threads", ("channel",)),
    "thread": ("irc_thread_read", ("channel", "thread", "limit")),
    "close-thread": ("irc_thread_close", ("channel", "thread", "summary")),
    "compact": ("compact_context", ()),
    "clear": ("clear_context", ()),
}
# Usage shows the quotes, since a shell takes a bare # for a comment.
_PLACES = {"channel": "'#CHANNEL'", "target": "'#CHANNEL'|NICK"}
_TEXTS = ("text", "query", "question", "topic", "purpose", "summary")
_OPTIONS = {
    "--thread": "post in this thread, starting it if it is new",
    "--purpose": "set what the room is for",
    "--instructions": "set what agents are told there; - for standard input",
    "--tags": "set its tags, with commas between",
}
_NUMBERS = {"limit": "the most messages (default: 50)", "timeout": "in seconds (default: 300)"}
_EXAMPLES = {
    "message": "'#general' 'The build is green.'",
    "read": "'#general' --limit 20 --follow",
    "search": "'#general' 'flaky test'",
    "ask": "'#general' '@ori which branch?' --timeout 60",
    "join": "'#reviews'",
    "part": "'#reviews'",
    "who": "'#general'",
    "topic": "'#general' 'Release on Friday'",
    "room": "'#reviews' --tags python,review",
    "create-room": "'#reviews' 'Code review' --tags review",
    "invite": "'#reviews' spark-reviewer",
    "threads": "'#general'",
    "thread": "'#general' login-bug",
    "close-thread": "'#general' login-bug 'Fixed by the retry.'",
}
_FOLLOW_SECONDS = 1


def configure(parser: ArgumentParser) -> None:
    verb = parser.get_default("verb")
    tool, names = VERBS[verb]
    parser.epilog = (
        "With CULTURE_NICK set this acts as that agent; without it, as you.\n\n"
        f"example:\n  {parser.prog} {_EXAMPLES.get(verb, '')}".rstrip()
    )
    parser.set_defaults(run=run, tool=tool, names=names, follow=False)
    if verb == "read":
        parser.add_argument("-f", "--follow", action="store_true", help="go on printing new ones")
    if verb == "message":
        add_file_option(parser)
    for name in names:
        if name in _NUMBERS:
            parser.add_argument(f"--{name}", type=int, metavar="N", help=_NUMBERS[name])
        elif name in _OPTIONS:
            parser.add_argument(name, metavar="TEXT", help=_OPTIONS[name])
        elif name in _TEXTS:
            add_text_argument(parser, name, required=name not in ("text", "topic", "summary"))
        else:
            parser.add_argument(name, metavar=_PLACES.get(name, name.upper()))
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument(
        "--config", metavar="FILE", help="use this instead of ~/.culture/server.yaml"
    )


def add_text_argument(parser: ArgumentParser, name: str, required: bool = True) -> None:
    nargs = "+" if required else "*"
    parser.add_argument(name, nargs=nargs, metavar=name.upper(), help="or - for standard input")


def run(arguments: Namespace) -> None:
    given = {name.lstrip("-"): getattr(arguments, name.lstrip("-")) for name in arguments.names}
    given |= {name: read_text(given[name]) for name in _TEXTS if name in arguments.names}
    if given.get("instructions") == "-":
        given["instructions"] = read_text(["-"])
    if "channel" in given and not given["channel"].startswith("#"):
        given["channel"] = "#" + given["channel"]
    if arguments.follow:
        _follow(arguments, given)
    elif arguments.tool == "irc_send":
        send(arguments, given)
    else:
        use_tool(arguments, arguments.tool, given)


def _follow(arguments: Namespace, given: dict[str, object]) -> None:
    from culture.ipc.results import message_line

    def show(row: dict[str, object]) -> None:
        line = json.dumps(row) if arguments.json else harmless(message_line(row))
        print(line, flush=True)

    nick = os.environ.get("CULTURE_NICK")
    try:
        given = validate("irc_read", given)
        while nick:
            result = call(nick, "tool", {"name": "irc_read", "arguments": given})
            for row in result["data"]["messages"]:
                show(row)
            time.sleep(0 if result["data"]["messages"] else _FOLLOW_SECONDS)
    except ControlError as error:
        raise CommandError(harmless(error)) from None
    from culture.cli.chat.as_user import follow_as_user

    follow_as_user(arguments.config, given, show)


def read_text(words: list[str]) -> str | None:
    if words != ["-"]:
        return " ".join(words) if words else None
    data = sys.stdin.buffer.read(lines.MAX_LINE_BYTES + 1)
    if len(data) > lines.MAX_LINE_BYTES:
        raise CommandError("standard input is too large for a message")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n")
    except UnicodeDecodeError as error:
        raise CommandError(f"standard input is not UTF-8 (at byte {error.start})") from None


def send(arguments: Namespace, given: dict[str, object]) -> None:
    """``irc_send``, with the files of ``--file``."""
    if not arguments.files:
        if given["text"] is None:
            raise CommandError("give the message's text, or - for standard input, or --file", 2)
        use_tool(arguments, "irc_send", given)
        return
    check_files(arguments.files)
    if os.environ.get("CULTURE_NICK"):
        # The daemon sends each, since it knows which files need an owner's approval.
        for path in arguments.files:
            use_tool(arguments, "irc_send_file", {**given, "path": str(path)})
            given = {**given, "text": None}
        return
    from culture.cli.chat.as_user import use_as_user

    known = {name: value or "" for name, value in given.items()}
    _print(arguments, use_as_user(arguments.config, "irc_send", known, arguments.files))


def use_tool(arguments: Namespace, tool: str, given: dict[str, object]) -> None:
    """Run a tool as the agent in CULTURE_NICK, or else as the person, and print its result."""
    try:
        given = validate(tool, given)
        if nick := os.environ.get("CULTURE_NICK"):
            result = call(nick, "tool", {"name": tool, "arguments": given}, patience(given))
        else:
            from culture.cli.chat.as_user import use_as_user

            result = use_as_user(arguments.config, tool, given)
    except ControlError as error:
        raise CommandError(harmless(error)) from None
    _print(arguments, result)


def _print(arguments: Namespace, result: dict[str, object]) -> None:
    print(json.dumps(result["data"]) if arguments.json else harmless(result["text"]))
