"""``culture bot create``."""

import secrets
from argparse import ArgumentParser, Namespace
from typing import Any

import yaml

from culture.cli.account.taken_names import refuse_taken_name
from culture.cli.bot.installed import InstalledBots
from culture.cli.bot.manage import add_bot_arguments
from culture.cli.errors import CommandError
from culture.cli.settings import checked, print_warning
from culture.config import values
from culture.config.document import Document
from culture.config.home import Home
from culture.config.loading import find_suffix
from culture.config.problems import ConfigError
from culture.config.saving import editing, save
from culture.server.bots.defining.catalogue import DEFINITION
from culture.server.bots.defining.definition import FIELDS, read_definition


def configure(parser: ArgumentParser) -> None:
    example = "create ci --channel '#builds' --template '{body.repo}: {body.status}'"
    add_bot_arguments(parser, example, named=False)
    add = parser.add_argument
    add("bot", metavar="NAME", type=checked(values.suffix))
    add("--owner", metavar="NICK", help="who is told of its problems")
    add("--description", metavar="TEXT")
    add("--trigger", choices=FIELDS, help="default: schedule with --cron or --every, else webhook")
    add("--filter", metavar="EXPRESSION", help="run only when this is true")
    add("--cron", metavar="FIELDS", help="when to run, as in '0 9 * * mon-fri'")
    add("--every", metavar="INTERVAL", help="how often to run, as in 15m")
    add("--no-secret", action="store_true", help="take webhooks from this machine's programs only")
    add("--channel", action="append", dest="channels", help="where to post; may be repeated")
    add("--template", metavar="TEXT", help="what to post (default: the JSON)")
    add("--mention", metavar="AGENT", help="put this agent to work")
    add("--dm-owner", action="store_true", help="send the text to the owner too")
    add(
        "--task-to",
        metavar="AGENT",
        help="on a schedule, add the template as a task for this agent, as the owner",
    )
    parser.set_defaults(run=_create)


def _create(arguments: Namespace) -> None:
    bots, name = InstalledBots.chosen(arguments), arguments.bot
    path = bots.catalogue.root / name / DEFINITION
    blocks = _blocks(arguments)
    text = yaml.safe_dump(blocks, sort_keys=False, allow_unicode=True, width=1000)
    try:
        read_definition(Document(path, text, print_warning), name)
    except ConfigError as error:
        raise CommandError("; ".join(each.message for each in error.problems), status=2) from None
    with editing():
        _check_free(bots, name)
        Home.locate().create(bots.catalogue.root, path.parent)
        save(path, text)
    print(f"Made the bot {bots.naming.full(name)}, in {path}.")
    if blocks["trigger"]["type"] == "webhook":
        print(f"URL:    {bots.url(name)}")
    if secret := blocks["trigger"].get("secret"):
        print(f"Secret: {secret}")


def _blocks(arguments: Namespace) -> dict[str, dict[str, Any]]:
    def given(*keys: str) -> dict[str, Any]:
        return {key: value for key in keys if (value := getattr(arguments, key))}

    kind = arguments.trigger or ("schedule" if arguments.cron or arguments.every else "webhook")
    trigger = {"type": kind, **given("filter", "cron", "every")}
    if kind == "webhook" and not arguments.no_secret:
        trigger["secret"] = secrets.token_hex(24)
    output = given("channels", "template", "mention", "dm_owner")
    if arguments.task_to:
        output["task"] = {"to": arguments.task_to}
    return {
        "bot": {"name": arguments.bot, **given("owner", "description")},
        "trigger": trigger,
        "output": output,
    }


def _check_free(bots: InstalledBots, name: str) -> None:
    nick = bots.naming.full(name)
    if not bots.naming.allows(name):
        raise CommandError(f"{nick} cannot be a nick; choose another name")
    if find_suffix(bots.machine, name) is not None:
        raise CommandError(f"{nick} is an agent; choose another name")
    refuse_taken_name(bots.naming.server, name)
