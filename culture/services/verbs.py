"""The standard IRC verbs and their IRCv3 extensions, wired together."""

from typing import TYPE_CHECKING

from twisted.internet.interfaces import IReactorTime

from culture.config.home import Home
from culture.server.commands.arrivals import Arrivals
from culture.server.commands.channels import Channels
from culture.server.commands.membership import Membership
from culture.server.commands.messages import Messages
from culture.server.commands.modes import Modes
from culture.server.commands.multiline import Multiline
from culture.server.commands.negotiation import Negotiation
from culture.server.commands.operators import Operators
from culture.server.commands.profile import Profile
from culture.server.commands.registration import Registration
from culture.server.commands.revocation import Revocation
from culture.server.commands.sasl import Sasl
from culture.server.commands.signup import Signup
from culture.server.commands.tokens import TokenCommands
from culture.server.commands.welcome import Welcome
from culture.server.commands.who import Who
from culture.server.commands.whois import Whois
from culture.server.features.access import Access
from culture.server.features.chathistory import ChatHistory
from culture.server.features.dcc import DccOffers
from culture.server.features.history import PlainHistory
from culture.server.features.metadata import Metadata
from culture.server.features.monitor import Monitor
from culture.server.features.presence import Presence
from culture.server.features.read_markers import ReadMarkers
from culture.server.features.redaction import Redaction
from culture.server.features.replay import Replay
from culture.server.features.unread import Unread
from culture.server.store.logins import Logins, Throttle
from culture.server.store.upkeep import Upkeep
from culture.server.store.workers import Workers

if TYPE_CHECKING:
    from culture.services.chat import ChatServer


def add_logging_on(chat: "ChatServer", clock: IReactorTime, home: Home, workers: Workers) -> Logins:
    config, network, log = chat.config, chat.network, chat.log
    logins = Logins(chat.accounts, chat.naming, home, workers, Throttle(clock))
    arrivals = Arrivals(network, log, chat.table, chat.admission)
    registration = Registration(config, network, log, logins, arrivals)
    chat.table.add(
        Sasl(logins, chat.tokens, arrivals),
        TokenCommands(chat.tokens),
        Welcome(clock, config, network, log, chat.table),
        Negotiation(chat.table, registration),
        Operators(config.opers, chat.directory, log, logins),
        Revocation(clock, chat.name, chat.database, chat.accounts, network, log),
        chat.pings,
        registration,
        arrivals,
    )
    if config.registration.enabled:
        chat.table.add(Signup(config, network, logins, arrivals))
    return logins


def add_commands(chat: "ChatServer", clock: IReactorTime) -> None:
    config, network, log = chat.config, chat.network, chat.log
    chat.table.add(
        Messages(chat.speech, log, config.limits.line_bytes),
        Multiline(clock, chat.speech, log, config.limits),
        Membership(network, chat.directory, log, chat.admission),
        Channels(network, log),
        Modes(network, chat.directory, log),
        Profile(network, log),
        Who(clock, config.name, network, chat.directory),
        Whois(clock, config, network, chat.directory, log, chat.table),
    )


def add_features(chat: "ChatServer", clock: IReactorTime) -> None:
    database, network, log = chat.database, chat.network, chat.log
    kept = chat.config.history
    chat.table.add(
        Upkeep(
            clock,
            database,
            log,
            kept.retention_days,
            lambda: chat.work.prune() or chat.stored_tasks.prune() or chat.files.prune(),
        ),
        Access(),
        ChatHistory(chat.history, chat.directory),
        PlainHistory(chat.history, chat.directory),
        Replay(clock, database, log, chat.history, chat.pings, kept.replay_messages),
        Redaction(database, chat.directory, log),
        ReadMarkers(clock, database),
        Unread(clock, database, network, chat.directory, chat.history),
        Metadata(chat.name, database, network, chat.directory, log),
        Monitor(chat.name, network, log),
        Presence(network, log),
        DccOffers(chat.name, network, log, chat.web_addresses),
    )
