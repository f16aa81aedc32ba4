"""REGISTER: making one's own account, where the config allows it."""

from culture.config.server import ServerConfig
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.server.commands.arrivals import Arrivals
from culture.server.commands.sasl import tell_logged_in
from culture.server.core.features import Feature, verb
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Reply
from culture.server.store.accounts import AccountError
from culture.server.store.logins import LoginFailed, Logins
from culture.server.store.passwords import UnusablePassword

MIN_PASSWORD_LENGTH = 8


class Signup(Feature):
    def __init__(
        self, config: ServerConfig, network: Network, logins: Logins, arrivals: Arrivals
    ) -> None:
        self._early = config.registration.before_connect
        self._naming = Naming(config.name, config.nick_policy)
        self._network = network
        self._logins = logins
        self._arrivals = arrivals
        self.capabilities = {"draft/account-registration": "before-connect" if self._early else ""}

    @verb(
        "REGISTER * * <password>",
        "Make an account for your nick.",
        needs=3,
        early=True,
        secret=True,
    )
    async def register(self, message: Message, reply: Reply) -> None:
        session = reply.session
        name = session.nick if message.params[0] == "*" else message.params[0]
        password = message.params[2]

        def fail(code: str, why: object) -> Fail:
            return Fail("REGISTER", code, name, text=str(why))

        if session.account is not None:
            raise fail("ALREADY_AUTHENTICATED", "You are logged in already")
        if session.member is None and not self._early:
            raise fail("COMPLETE_CONNECTION_REQUIRED", "Finish connecting first")
        if session.wanted_nick is None:
            code = "ACCOUNT_EXISTS" if session.nick_refused else "NEED_NICK"
            raise fail(code, "Choose a nick that is free first")
        if fold(self._naming.full(name)) != fold(session.nick):
            raise fail("ACCOUNT_NAME_MUST_BE_NICK", "An account is named after your nick")
        # An agent's owners may be listed without our prefix: `thor-bob` would fit `spark-thor-bob`.
        lookalike = self._network.has_a_peers_prefix(self._naming.short(session.nick))
        holder = self._network.member_named(session.nick)
        if lookalike or self._logins.is_reserved(name) or holder not in (None, session.member):
            raise fail("ACCOUNT_EXISTS", "That name is taken")
        if len(password) < MIN_PASSWORD_LENGTH:
            raise fail("WEAK_PASSWORD", f"Use at least {MIN_PASSWORD_LENGTH} characters")
        try:
            account = await self._logins.sign_up(session, session.nick, password)
        except UnusablePassword as error:
            raise fail("UNACCEPTABLE_PASSWORD", error) from None
        except AccountError as error:
            raise fail("ACCOUNT_EXISTS", error) from None
        except LoginFailed as error:
            raise fail("TEMPORARILY_UNAVAILABLE", error) from None
        if not session.closed:
            reply.line("REGISTER", "SUCCESS", account.name, text="Your account is ready")
            self._arrivals.log_in(reply, account)
            tell_logged_in(reply, account)
