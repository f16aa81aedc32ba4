"""``culture bot test``: what a bot would do, with nothing posted."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from culture.cli.bot.installed import InstalledBots
from culture.cli.bot.manage import add_bot_arguments
from culture.cli.connection.reactor import run_reactor
from culture.cli.errors import CommandError
from culture.cli.settings import print_warning
from culture.cli.terminal import harmless
from culture.protocol.times import format_time
from culture.server.bots.running.bot import Bot, Draft
from culture.server.bots.running.handlers import BotFault
from culture.server.bots.system.events import SystemEvent, place_of
from culture.server.bots.webhooks.payloads import BadPayload, read_json, webhook_fields


def configure(parser: ArgumentParser) -> None:
    add_bot_arguments(parser, """test ci --data '{"repo": "api", "status": "failed"}'""")
    sample = parser.add_mutually_exclusive_group()
    sample.add_argument("--data", metavar="JSON", help="a webhook's body, or an event")
    sample.add_argument("--file", type=Path, help="read that from a file, or with -, from stdin")
    parser.add_argument("--header", action="append", default=[], metavar="'NAME: VALUE'")
    parser.set_defaults(run=_test)


def _test(arguments: Namespace) -> None:
    from culture.net.reactor import reactor

    bots = InstalledBots.chosen(arguments)
    bot = bots.catalogue.load(bots.existing(arguments.bot), print_warning)
    if (due := bot.next_due(time.time())) is not None:
        print(f"Its next run is at {format_time(due)}.")
    try:
        fields = _fields(bot, arguments, due)
        task = bot.task_text(fields)
        if not bot.wants(fields):
            print("The filter is false, so it would do nothing.")
        elif draft := run_reactor(reactor, bot.draft(reactor, fields)):
            _show(bot, draft, place_of(fields.get("event", {})))
            if bot.output.task and task:
                print(harmless(f"It would add a task for {bot.output.task.to}: {task}"))
        else:
            print("The handler returned None, so it would do nothing.")
    except (BadPayload, BotFault) as error:
        raise CommandError(harmless(error)) from None


def _fields(bot: Bot, arguments: Namespace, due: float | None) -> dict[str, Any]:
    if due is not None:
        return {"time": format_time(due)}
    if arguments.file is not None:
        sample = (
            sys.stdin.buffer.read() if str(arguments.file) == "-" else arguments.file.read_bytes()
        )
    elif arguments.data is not None:
        sample = arguments.data.encode(errors="surrogateescape")
    else:
        raise CommandError(f"give a sample {bot.trigger.type}, with --data or --file", status=2)
    if bot.trigger.type == "webhook":
        pairs = (header.partition(":") for header in arguments.header)
        return webhook_fields(
            sample, {name.strip().lower(): text.strip() for name, _, text in pairs}
        )
    event = read_json(sample)
    if not (isinstance(event, dict) and "type" in event):
        raise BadPayload('an event looks like {"type": "user.join", "channel": "#c", "nick": "x"}')
    return {"event": SystemEvent("", time.time(), "someone").fields() | event}


def _show(bot: Bot, draft: Draft, place: str | None) -> None:
    output = bot.output
    if draft.missing:
        print(f"The sample has no {', '.join(draft.missing)}, so the text is its JSON.")
    targets = bot.targets(place) if draft.text() else []
    mention = output.mention
    for target in targets:
        in_channel = target.startswith("#")
        print(harmless(f"{target}: {draft.text(mention if in_channel else None)}"))
        mention = None if in_channel else mention
    if not targets:
        print("It would post nothing on IRC.")
    if output.fires_event is not None:
        print(f"It would fire {output.fires_event.type}: {json.dumps(draft.data)}")
    if output.webhook is not None and draft.text():
        print(harmless(f"It would post to its webhook: {draft.text()}"))
