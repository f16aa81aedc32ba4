"""``culture agent message``."""

from argparse import ArgumentParser, Namespace

from culture.cli.chat.channel import add_text_argument, read_text, send
from culture.cli.chat.files import add_file_option
from culture.cli.settings import add_config_option
from culture.config.loading import find_suffix, load_machine
from culture.protocol.names import full_nick


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture agent message reviewer 'What is left to do?'"
    parser.add_argument("nick", metavar="AGENT", help="a nick, or the suffix of a local agent")
    add_text_argument(parser, "text", required=False)
    add_file_option(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_config_option(parser)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    machine = load_machine(arguments.config)
    nick = arguments.nick
    if find_suffix(machine, nick) is not None:
        nick = full_nick(machine.server.name, nick)
    # From an agent's shell this speaks as that agent, never with its owner's authority.
    send(arguments, {"target": nick, "text": read_text(arguments.text)})
