"""Brings commands in from chat and from the control socket, and works out who gives each."""

from typing import Any

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from culture.harness.chat.outbox import Outbox
from culture.harness.control.authority import OUTSIDER, TERMINAL, Authority, Caller
from culture.harness.control.commands import Commands, Invocation, Listing
from culture.harness.control.tool_rights import FROM_TERMINAL, ToolContext
from culture.harness.control.tools import Tools
from culture.harness.places import OPEN, SHARED, Place, ReplyTo
from culture.harness.sessions.pool import SessionPool
from culture.ipc import ControlError, results
from culture.protocol.addressing import Command
from culture.protocol.chat import Chat


class CommandRouter:
    """Hands each command to `Commands` or `Tools`, and takes its reply back."""

    _log = Logger()

    def __init__(
        self,
        authority: Authority,
        sessions: SessionPool,
        commands: Commands,
        tools: Tools,
        outbox: Outbox,
    ) -> None:
        self._authority = authority
        self._sessions = sessions
        self._commands = commands
        self._tools = tools
        self._outbox = outbox

    def from_chat(self, command: Command, chat: Chat) -> None:
        owner, channel = self._authority.is_owner(chat), "" if chat.direct else chat.target
        caller = Caller(
            chat.sender,
            owner,
            chat.identity,
            Place.of(chat),
            channel,
            is_guest=not chat.account,
            is_on_own_server=self._authority.is_on_own_server(chat),
        )
        reply_to = ReplyTo.of(chat)
        try:
            if not self._authority.may_ask(chat):
                raise ControlError("you are not in this agent's allow_from")
            reply = self._commands.run(command.word, Invocation(caller, command.argument, reply_to))
        except ControlError as error:
            self._refuse(reply_to, caller, error)
            return
        if isinstance(reply, Listing):
            self._outbox.reply(reply_to, reply.text, tags=reply.tags)
        elif not isinstance(reply, str):
            Deferred.fromCoroutine(self._reply_later(reply, reply_to, caller)).addErrback(
                lambda failure: self._log.failure("Answering a command", failure)
            )
        elif reply:  # A chore that is done at once gives its own reply.
            self._outbox.reply(reply_to, reply)

    async def from_socket(self, command: str, arguments: dict[str, Any]) -> object:
        context, caller = self._identify(arguments.get("session"))
        if command == "tool":
            return await self._tools.call(
                context, arguments.get("name"), arguments.get("arguments")
            )
        if command == "status":
            return self._commands.status(caller)
        argument = str(arguments.get("argument") or "").strip()
        if command == "attach":
            return await self._commands.attach(caller, argument)
        reply = self._commands.run(command, Invocation(caller, argument))
        if isinstance(reply, Listing):
            return results.result(reply.text)
        text = reply if isinstance(reply, str) else await reply
        if command == "undo" and not text:
            text = await self._commands.undo.when_done()
        if command == "queue":
            return results.result(text, requests=self._commands.queue(caller))
        return results.result(text)

    async def _reply_later(self, reply: Deferred[str], reply_to: ReplyTo, caller: Caller) -> None:
        try:
            self._outbox.reply(reply_to, await reply)
        except ControlError as error:
            self._refuse(reply_to, caller, error)

    def _refuse(self, reply_to: ReplyTo, caller: Caller, error: ControlError) -> None:
        self._outbox.reply(reply_to, f"{caller.name}: {error}.", refused=True)

    def _identify(self, token: object) -> tuple[ToolContext, Caller]:
        if token is None:
            return FROM_TERMINAL, TERMINAL
        session = self._sessions.with_token(token)
        if session is None:
            return ToolContext(OPEN), OUTSIDER
        if session.turn is None:
            place = OPEN if session.place == SHARED or session.is_for_task else session.place
            return session.tool_context, Caller("the model", False, place=place, is_model=True)
        request = session.turn.request
        owner = self._authority.owns(request.chain.account)
        caller = Caller(
            request.author, owner, request.identity, request.place, request.target, is_model=True
        )
        return session.tool_context, caller
