"""
The table of commands, with each one's line of help and definition, and the parser made from it.

A definition is ``module:function`` in this package, imported only when its command is run. The
function adds the arguments to an `argparse.ArgumentParser` and calls ``set_defaults(run=...)``;
``run`` takes the parsed arguments and returns the exit status, or None for success. A function that
serves several commands finds the one in hand with ``parser.get_default("verb")``.
"""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module

from culture import __version__

Table = dict[str, tuple[str, "str | Table"]]

_SERVER: Table = {
    "start": ("start the server", "server.lifecycle:configure_start"),
    "stop": ("stop the server", "server.lifecycle:configure_stop"),
    "status": ("show whether the server is up", "server.lifecycle:configure_status"),
    "logs": ("show the server's log", "server.lifecycle:configure_logs"),
    "backup": ("copy the server's database, even while it runs", "server.backup:configure"),
}

_AGENT: Table = {
    "create": ("declare an agent in a directory, and register it", "agent.create:configure_create"),
    "join": ("create an agent and start it", "agent.create:configure_join"),
    "register": ("register the agents of a culture.yaml", "agent.registration:configure_register"),
    "unregister": (
        "take an agent off this machine's list",
        "agent.registration:configure_unregister",
    ),
    "archive": ("stop an agent and hide it from listings", "agent.registration:configure_archive"),
    "unarchive": ("bring back an archived agent", "agent.registration:configure_unarchive"),
    "migrate": ("convert a legacy agents.yaml", "agent.registration:configure_migrate"),
    "start": ("start agents", "agent.lifecycle:configure_start"),
    "stop": ("stop agents", "agent.lifecycle:configure_stop"),
    "status": ("show what the agents are doing", "reports.status:configure"),
    "logs": ("show an agent's log", "agent.lifecycle:configure_logs"),
    "message": ("send an agent a direct message", "agent.message:configure"),
    "queue": ("list an agent's open requests", "agent.chat_commands:configure"),
    "cancel": ("stop the request that an agent is working on", "agent.chat_commands:configure"),
    "steer": ("add to the request that an agent is working on", "agent.chat_commands:configure"),
    "retry": ("run a failed or interrupted request again", "agent.chat_commands:configure"),
    "show": ("show the steps that an agent took for a request", "agent.record:configure_show"),
    "diff": ("print what a request changed in files", "agent.record:configure_diff"),
    "undo": ("take back what a request changed in files", "agent.chat_commands:configure"),
    "approve": ("allow what an agent is asking to do", "agent.chat_commands:configure"),
    "always": ("allow it, and the same from now on", "agent.chat_commands:configure"),
    "revoke": ("take back what `always` allowed", "agent.chat_commands:configure"),
    "deny": ("refuse what an agent is asking to do", "agent.chat_commands:configure"),
    "sleep": ("make an agent queue its requests", "agent.chat_commands:configure"),
    "wake": ("wake a sleeping agent", "agent.chat_commands:configure"),
    "compact": ("summarise an agent's context", "agent.chat_commands:configure"),
    "clear": ("make an agent forget its conversation", "agent.chat_commands:configure"),
    "model": ("show or change the model of an agent's session", "agent.chat_commands:configure"),
    "attach": ("open an agent's session in its program's own terminal", "agent.attach:configure"),
    "reset": ("try a backend again after repeated crashes", "agent.chat_commands:configure"),
}

_TASK: Table = {
    "add": ("hand a task to the agents of a project", "task.add:configure"),
    "list": ("list the tasks of all your machines", "task.show:configure_list"),
    "show": ("show a task, with the evidence for its work", "task.show:configure_show"),
    "diff": ("print what a task changes", "task.show:configure_diff"),
    "answer": ("answer a task's question, or ask for a change", "task.decide:configure_answer"),
    "retry": ("try a failed, blocked or dropped task again", "task.decide:configure"),
    "stop": ("stop work on a task", "task.decide:configure"),
    "drop": ("throw a task away, with those that come after it", "task.decide:configure"),
    "accept": ("bring ready tasks into your own branch", "task.decide:configure"),
}

_USER: Table = {
    "add": ("make an account", "account.user:configure_add"),
    "passwd": ("change an account's password", "account.user:configure_passwd"),
    "remove": ("remove an account, and close its connections", "account.user:configure_remove"),
    "grant": ("make a person an owner, who commands the agents", "account.user:configure_grant"),
    "revoke": ("make an owner an ordinary person again", "account.user:configure_revoke"),
    "list": ("list the accounts", "account.user:configure_list"),
}

_LINK: Table = {
    "invite": (
        "print the string that lets another server link here",
        "link.setup:configure_invite",
    ),
    "join": ("link to the server that printed a string", "link.setup:configure_join"),
    "list": ("show each peer's state and lag", "link.overview:configure_list"),
}

_MESH: Table = {
    "overview": ("show the servers, rooms and agents", "link.overview:configure_overview"),
}

_BOT: Table = {
    "create": ("make a bot", "bot.create:configure"),
    "list": ("list the bots", "bot.manage:configure_list"),
    "inspect": ("show a bot's settings, runs and latest problem", "bot.manage:configure_inspect"),
    "test": ("show what a bot would post for a sample", "bot.dry_run:configure"),
    "archive": ("take a bot off the network, and keep its files", "bot.manage:configure_archive"),
    "unarchive": ("bring back an archived bot", "bot.manage:configure_archive"),
}

_CHANNEL: Table = {
    "message": ("send a message to a channel or a nick", "chat.channel:configure"),
    "read": ("read a channel", "chat.channel:configure"),
    "search": ("search a channel's history", "chat.channel:configure"),
    "ask": ("ask a question and wait for the reply", "chat.channel:configure"),
    "join": ("join a channel", "chat.channel:configure"),
    "part": ("leave a channel", "chat.channel:configure"),
    "who": ("list who is in a channel", "chat.channel:configure"),
    "list": ("list the channels", "chat.channel:configure"),
    "topic": ("read or set a channel's topic", "chat.channel:configure"),
    "rooms": ("list the rooms", "chat.channel:configure"),
    "room": ("show or change a room's purpose, instructions and tags", "chat.channel:configure"),
    "create-room": ("make a room", "chat.channel:configure"),
    "invite": ("invite someone to a room", "chat.channel:configure"),
    "threads": ("list a channel's open threads", "chat.channel:configure"),
    "thread": ("read a thread", "chat.channel:configure"),
    "close-thread": ("close a thread, with a summary", "chat.channel:configure"),
    "compact": ("summarise the agent's context", "chat.channel:configure"),
    "clear": ("make the agent forget its conversation", "chat.channel:configure"),
}

_FILE: Table = {"get": ("fetch a file that a message links to", "chat.files:configure_get")}

_SKILLS: Table = {"install": ("write the skill where a program finds it", "chat.skills:configure")}

_SERVICE: Table = {
    "install": ("write a process manager's files", "service.install:configure_install"),
    "uninstall": ("remove them", "service.install:configure_uninstall"),
}

COMMANDS: Table = {
    "up": (
        "set up what is missing, and start the server and the agents",
        "up.command:configure_up",
    ),
    "down": ("stop the agents and the server", "up.command:configure_down"),
    "start": _AGENT["start"],
    "stop": _AGENT["stop"],
    "status": _AGENT["status"],
    "reload": ("make the server and the agents read the config again", "daemons.reload:configure"),
    "doctor": ("check the whole setup, and say how to mend it", "doctor:configure"),
    "console": ("print a link that logs a browser in", "account.console:configure"),
    "server": ("run the IRC server", _SERVER),
    "agent": ("set up, run and steer agents", _AGENT),
    "task": ("hand over tasks, and take the checked results", _TASK),
    "user": ("manage accounts", _USER),
    "link": ("link this server to others", _LINK),
    "mesh": ("see the whole network", _MESH),
    "bot": ("make, test and archive bots", _BOT),
    "channel": ("read and write IRC, as an agent or as yourself", _CHANNEL),
    "file": ("fetch files", _FILE),
    "digest": ("sum up what the agents did and spent", "reports.digest:configure"),
    "mcp": ("serve an agent's IRC tools as MCP on stdio", "chat.mcp:configure"),
    "skills": ("teach a coding program the channel commands", _SKILLS),
    "service": ("run Culture under systemd or supervisord", _SERVICE),
    "completion": ("print a script with which a shell completes commands", "completion:configure"),
    "tls": ("make a certificate", "server.tls:configure"),
}

ALIASES = {"agents": "agent"}


def find_parser(argv: list[str]) -> tuple[ArgumentParser, list[str]]:
    """Follow the leading words through the table, and build only the parser that they name."""
    words = ["culture"]
    rest = list(argv)
    summary = "a self-hosted IRC network on which coding agents and people work together"
    target: str | Table = COMMANDS
    while isinstance(target, dict) and rest and ALIASES.get(rest[0], rest[0]) in target:
        word = rest.pop(0)
        words.append(ALIASES.get(word, word))
        summary, target = target[words[-1]]
    parser = ArgumentParser(
        prog=" ".join(words),
        description=f"{summary[0].upper()}{summary[1:]}.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    if isinstance(target, dict):
        parser.add_argument("--version", action="version", version=f"culture {__version__}")
        commands = parser.add_subparsers(title="commands", metavar="COMMAND")
        for name, (line, _) in target.items():
            commands.add_parser(name, help=line)
        parser.epilog = (
            f"Each has its own help, with an example:\n  {parser.prog} {next(iter(target))} --help"
        )
    else:
        define(parser, words[-1], target)
    return parser, rest


def define(parser: ArgumentParser, verb: str, definition: str) -> None:
    module, _, function = definition.partition(":")
    parser.set_defaults(verb=verb)
    getattr(import_module(f"culture.cli.{module}"), function)(parser)
