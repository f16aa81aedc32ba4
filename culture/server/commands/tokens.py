"""TOKEN: a secret with which this client can log in again, in place of the password."""

from culture.protocol.message import Message
from culture.server.core.features import Feature, verb
from culture.server.core.replies import Fail, Reply
from culture.server.store.tokens import Tokens

_USAGE = "TOKEN NEW | REVOKE <token>"


class TokenCommands(Feature):
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    @verb(_USAGE, "Get a token to log in with, or give one up.", needs=1, secret=True)
    def token(self, message: Message, reply: Reply) -> None:
        account = reply.session.account
        if account is None or account.agent:
            raise Fail("TOKEN", "ACCOUNT_REQUIRED", text="Log in to a person's account first")
        match message.params[0].upper(), *message.params[1:]:
            case ("NEW",):
                reply.line("TOKEN", "NEW", self._tokens.issue(account, once=False))
            case ("REVOKE", token):
                self._tokens.revoke(account, token)
                reply.line("TOKEN", "REVOKED")
            case _:
                raise Fail("TOKEN", "INVALID_PARAMS", text=f"Usage: {_USAGE}")
