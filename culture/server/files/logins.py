"""Who is behind a request for a file: by HTTP Basic, or by the console's token."""

from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from culture.server.core.callers import IN_CLEAR, Caller
from culture.server.core.identities import Account
from culture.server.store.accounts import Accounts
from culture.server.store.logins import LoginFailed, Logins, Throttled
from culture.server.store.tokens import Tokens

_CONSOLE_LOGIN = b"X-Culture-Login"


class Refused(Exception):
    """An HTTP status, and one sentence that says why."""

    def __init__(self, code: int, why: str) -> None:
        super().__init__(why)
        self.code = code


@dataclass
class _Claimant:
    host: str
    loopback: bool
    closed: bool = False


class WebLogins:
    def __init__(
        self, logins: Logins, accounts: Accounts, tokens: Tokens, caller_of: Callable[[Any], Caller]
    ) -> None:
        self._logins = logins
        self._accounts = accounts
        self._tokens = tokens
        self._caller_of = caller_of

    async def account(self, request: Any) -> Account:
        """Raises `Refused`. With no login at all, that asks for one."""
        caller = self._caller_of(request)
        if not caller.may_send_secrets:
            raise Refused(HTTPStatus.FORBIDDEN, f"{IN_CLEAR}.")
        if console := header(request, _CONSOLE_LOGIN):
            name, _, token = console.partition(" ")
            if self._tokens.is_lasting(name, token) and (account := self._accounts.find(name)):
                return account
            raise Refused(HTTPStatus.UNAUTHORIZED, "That login has expired. Log in again.")
        if (basic := _basic(request)) is None:
            raise _ask_again(request, "Log in with your account's name and password.")
        claimant = _Claimant(caller.host, caller.loopback)
        request.notifyFinish().addErrback(lambda _: setattr(claimant, "closed", True))
        try:
            return await self._logins.check(claimant, *basic)
        except Throttled as error:
            raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"{error}.") from None
        except LoginFailed as error:
            raise _ask_again(request, f"{error}.") from None


def header(request: Any, name: bytes) -> str:
    value: bytes = request.getHeader(name) or b""
    return value.decode(errors="replace")


def _basic(request: Any) -> tuple[str, str] | None:
    scheme, _, encoded = header(request, b"Authorization").partition(" ")
    try:
        name, colon, password = b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    return (name, password) if colon and scheme.lower() == "basic" else None


def _ask_again(request: Any, why: str) -> Refused:
    # A browser would open its dialog for a picture in a page too, or for a script's request.
    if header(request, b"Sec-Fetch-Mode") in ("", "navigate"):
        request.setHeader("WWW-Authenticate", 'Basic realm="Culture", charset="UTF-8"')
    return Refused(HTTPStatus.UNAUTHORIZED, why)
