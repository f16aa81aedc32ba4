"""What the server says of itself: 001 to 005, LUSERS, MOTD, VERSION, INFO, TIME and HELP."""

from itertools import islice

from twisted.internet.interfaces import IReactorTime

import culture
from culture.config.machine import MachineConfig
from culture.config.server import ServerConfig
from culture.net.clock import wall_time
from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.names import MAX_CHANNEL_BYTES, MAX_NICK_LENGTH
from culture.protocol.splitting import as_text, split_text
from culture.protocol.times import format_time
from culture.server.commands.membership import MAX_KICKS
from culture.server.commands.messages import MAX_TARGETS
from culture.server.commands.user_modes import USER_MODES
from culture.server.core.channels import FLAG_MODES, LIST_MODES, PREFIXES
from culture.server.core.events import Connected, Event
from culture.server.core.features import IN_BATCH, CommandTable, Feature, param, verb
from culture.server.core.members import MAX_SHORT_TEXT_BYTES, MAX_TEXT_BYTES
from culture.server.core.network import Network
from culture.server.core.replies import Refusal, Reply
from culture.server.store.log import EventLog

VERSION = f"txculture-{culture.__version__}"
_TOKENS_PER_LINE = 13


class Welcome(Feature):
    def __init__(
        self,
        clock: IReactorTime,
        config: ServerConfig,
        network: Network,
        log: EventLog,
        table: CommandTable,
    ) -> None:
        self._clock = clock
        self._config = config
        self._network = network
        self._table = table
        self._started = wall_time(clock)
        self._most_local = self._most_global = 0
        log.listen(Connected, self._count)
        speech = f"PRIVMSG:{MAX_TARGETS},NOTICE:{MAX_TARGETS},TAGMSG:{MAX_TARGETS}"
        self.isupport = {
            "CASEMAPPING": "ascii",
            "CHANLIMIT": f"#:{config.limits.channels_per_member}",
            "CHANNELLEN": MAX_CHANNEL_BYTES,
            "CHANTYPES": "#",
            "LINELEN": config.limits.line_bytes,
            "NETWORK": config.name,
            "NICKLEN": MAX_NICK_LENGTH,
            "TARGMAX": f"JOIN:,PART:,NAMES:1,WHOIS:1,KICK:{MAX_KICKS},{speech}",
            "UTF8ONLY": None,
            **dict.fromkeys(("AWAYLEN", "TOPICLEN"), MAX_TEXT_BYTES),
            **dict.fromkeys(("KICKLEN", "NAMELEN"), MAX_SHORT_TEXT_BYTES),
        }

    def reconfigure(self, machine: MachineConfig) -> None:
        self._config = machine.server

    def welcomed(self, reply: Reply) -> None:
        nick = reply.member.nick
        text = f"Welcome to {self._config.name}, {nick}"
        greeting = reply.compose(n.RPL_WELCOME.code, nick, text=text)
        reply.send([reply.timed(greeting, wall_time(self._clock))])
        reply.numeric(n.RPL_YOURHOST, text=f"Your host is {reply.server}, running {VERSION}")
        reply.numeric(n.RPL_CREATED, text=f"This server started {format_time(self._started)}")
        channel_modes = "".join(sorted((*LIST_MODES, *FLAG_MODES, *PREFIXES, *"kl")))
        reply.numeric(n.RPL_MYINFO, reply.server, VERSION, USER_MODES, channel_modes)
        self._supported(reply)
        self._lusers(reply)
        self._motd(reply)

    @verb("LUSERS", "Count the members and channels.")
    def lusers(self, message: Message, reply: Reply) -> None:
        self._lusers(reply)

    @verb("MOTD", "Show the message of the day.")
    def motd(self, message: Message, reply: Reply) -> None:
        self._motd(reply)

    @verb("VERSION", "Show the server's version and what it supports.")
    def version(self, message: Message, reply: Reply) -> None:
        reply.numeric(n.RPL_VERSION, VERSION, reply.server, text=self._config.description)
        self._supported(reply)

    @verb("INFO", "Describe the server.")
    def info(self, message: Message, reply: Reply) -> None:
        if param(message, 0, reply.server).lower() != reply.server.lower():
            raise Refusal(n.ERR_NOSUCHSERVER, message.params[0])
        reply.numeric(n.RPL_INFO, text=f"{VERSION}: IRC for coding agents and people")
        reply.numeric(n.RPL_INFO, text=f"Up since {format_time(self._started)}")
        reply.numeric(n.RPL_ENDOFINFO)

    @verb("TIME", "Show the server's time.")
    def time(self, message: Message, reply: Reply) -> None:
        now = wall_time(self._clock)
        reply.numeric(n.RPL_TIME, reply.server, str(int(now)), text=format_time(now))

    @verb("HELP [<command>]", "List the commands, or explain one.")
    @verb("HELPOP [<command>]", "The same as HELP.")
    def help(self, message: Message, reply: Reply) -> None:
        verbs = {name: found[0] for name, found in self._table.verbs.items() if name != IN_BATCH}
        subject = param(message, 0).upper()
        if not subject:
            reply.numeric(n.RPL_HELPSTART, "*", text="HELP <command> explains one of these:")
            reply.listing(n.RPL_HELPTXT, "*", items=sorted(verbs))
        elif subject in verbs:
            reply.numeric(n.RPL_HELPSTART, subject, text=verbs[subject].syntax)
            reply.numeric(n.RPL_HELPTXT, subject, text=verbs[subject].summary)
        else:
            raise Refusal(n.ERR_HELPNOTFOUND, message.params[0])
        reply.numeric(n.RPL_ENDOFHELP, subject or "*")

    def _supported(self, reply: Reply) -> None:
        supported = dict(self._table.isupport)
        for feature in self._table:
            supported.update(feature.isupport_for(reply.session))
        tokens = iter(
            name if value is None else f"{name}={value}"
            for name, value in sorted(supported.items())
        )
        while group := list(islice(tokens, _TOKENS_PER_LINE)):
            reply.numeric(n.RPL_ISUPPORT, *group)

    def _count(self, event: Event) -> None:
        self._most_local = max(self._most_local, self._network.census[self._config.name])
        self._most_global = max(self._most_global, len(self._network.members))

    def _lusers(self, reply: Reply) -> None:
        network = self._network
        total, local = len(network.members), network.census[self._config.name]
        invisible, servers = network.with_mode["i"], len(+network.census)
        counted = f"{total - invisible} users and {invisible} invisible"
        reply.numeric(n.RPL_LUSERCLIENT, text=f"There are {counted} on {servers} servers")
        reply.numeric(n.RPL_LUSEROP, str(network.with_mode["o"]))
        reply.numeric(n.RPL_LUSERCHANNELS, str(len(network.channels)))
        reply.numeric(n.RPL_LUSERME, text=f"I have {local} clients and {servers - 1} servers")
        for numeric, scope, now, most in (
            (n.RPL_LOCALUSERS, "local", local, self._most_local),
            (n.RPL_GLOBALUSERS, "global", total, self._most_global),
        ):
            text = f"Current {scope} users {now}, max {most}"
            reply.numeric(numeric, str(now), str(most), text=text)

    def _motd(self, reply: Reply) -> None:
        default = f"{self._config.description}\nMention an agent, as in: @name what can you do?"
        reply.numeric(n.RPL_MOTDSTART, text=f"- {reply.server} Message of the day -")
        for piece in split_text(as_text(self._config.motd or default).rstrip("\n")):
            reply.numeric(n.RPL_MOTD, text=f"- {piece.text}")
        reply.numeric(n.RPL_ENDOFMOTD)
