"""Signing on: capabilities, then SASL, then the nick. No I/O."""

from dataclasses import dataclass, field

from culture.client.errors import Refused, refusal_in
from culture.protocol.extensions import CHATHISTORY, IDENTITY, MULTILINE, REDACTION, WORK
from culture.protocol.message import Message
from culture.protocol.sasl import authenticate_lines
from culture.protocol.work import LastReport, data_in, read

_REQUIRED = ("message-tags", "server-time", "echo-message", "batch", "labeled-response")
_OPTIONAL = (MULTILINE, "account-tag", CHATHISTORY, IDENTITY, REDACTION, WORK)
_SASL_SUCCESS = "903"
_SASL_FAILURES = ("902", "904", "905", "906")
_END_OF_WELCOME = ("376", "422")


@dataclass(frozen=True)
class Login:
    """Who to be. The nick names the account too; with no password, a guest."""

    nick: str
    password: str | None = field(default=None, repr=False)
    real_name: str = ""
    # For an agent's daemon: a name for this process, by which the server tells it from a twin.
    instance: str = ""


class Registration:
    def __init__(self, login: Login) -> None:
        self._login = login
        self.offered: dict[str, str] = {}
        self.isupport: dict[str, str] = {}
        self.welcome: Message | None = None
        self.last_report = LastReport()
        self.done = False

    def start(self) -> list[Message]:
        return [Message("CAP", ("LS", "302"))]

    def answer(self, message: Message) -> list[Message]:
        """What to send in reply. Raises `Refused` if the server will not have us."""
        command, params = message.command, message.params
        if command == "CAP" and len(params) >= 3:
            return self._negotiate(params[1].upper(), params[-1], more=len(params) > 3)
        if command == "AUTHENTICATE":
            return self._credentials()
        if command in (_SASL_SUCCESS, "DAEMON"):
            return self._after_login(message)
        if command == "001" and params:
            self.welcome = message
        elif command == "005":
            self.isupport |= dict(token.partition("=")[::2] for token in params[1:-1])
        elif command in _END_OF_WELCOME:
            self.done = self.welcome is not None
        elif command in _SASL_FAILURES:
            said = params[-1] if params else command
            raise Refused(
                command,
                f"the server refused the password of {self._login.nick} ({said}): "
                "check that the account exists, and its password",
            )
        elif self.welcome is None and (refusal := refusal_in(message)):
            raise Refused(refusal.code, f"the server refused {self._login.nick}: {refusal}")
        return []

    def _negotiate(self, step: str, listed: str, more: bool) -> list[Message]:
        required = _REQUIRED if self._login.password is None else (*_REQUIRED, "sasl")
        if step == "LS":
            offers = dict(item.partition("=")[::2] for item in listed.split())
            self.offered |= {name: offers[name] for name in required + _OPTIONAL if name in offers}
            if more:
                return []
            if missing := [name for name in required if name not in self.offered]:
                raise Refused("CAP", f"the server lacks {', '.join(missing)}: is it Culture?")
            return [Message("CAP", ("REQ", " ".join(self.offered)))]
        if step == "NAK":
            raise Refused("CAP", f"the server refused the capabilities {listed}")
        if step != "ACK":
            return []
        if self._login.password is None:
            return self._introduction()
        return [Message("AUTHENTICATE", ("PLAIN",))]

    def _credentials(self) -> list[Message]:
        if self._login.password is None:
            return []
        return authenticate_lines(f"\0{self._login.nick}\0{self._login.password}")

    def _after_login(self, message: Message) -> list[Message]:
        if message.command == "DAEMON":
            try:
                self.last_report = read(LastReport, data_in(message.tags))
            except ValueError as error:
                raise Refused("DAEMON", f"the server's answer makes no sense: {error}") from None
        elif self._login.instance and WORK in self.offered:
            return [Message("DAEMON", (self._login.instance,))]
        return self._introduction()

    def _introduction(self) -> list[Message]:
        """Sent last, since an account's nick is refused to whoever has not logged in."""
        nick = self._login.nick
        return [
            Message("NICK", (nick,)),
            Message("USER", ("culture", "0", "*", self._login.real_name or nick)),
            Message("CAP", ("END",)),
        ]
