"""Brings commands in from chat and from the control socket, and takes their replies back."""

from typing import Any

from twisted.logger import Logger

from culture.harness.core.callers import TERMINAL, Caller
from culture.harness.core.mentions import Command
from culture.harness.core.permissions import Authority
from culture.harness.io.commands import Commands, Order
from culture.harness.io.outbox import Outbox
from culture.harness.io.reports import Reports
from culture.harness.io.timers import Pulse
from culture.harness.io.tools import Tools
from culture.ipc import ControlError, results
from culture.protocol.chat import Chat
from culture.protocol.extensions import REPLY
from culture.protocol.threads import THREAD, in_thread


class Switchboard:
    _log = Logger()

    def __init__(
        self,
        authority: Authority,
        commands: Commands,
        reports: Reports,
        tools: Tools,
        outbox: Outbox,
        changed: Pulse,
    ) -> None:
        self._authority = authority
        self._commands = commands
        self._reports = reports
        self._tools = tools
        self._outbox = outbox
        self._changed = changed

    def from_chat(self, command: Command, chat: Chat) -> None:
        place = (chat.account or chat.sender) if chat.direct else chat.target
        caller = Caller(chat.sender, chat.account, self._authority.is_owner(chat), place)

        def reply(text: str) -> None:
            text = in_thread(chat.tags.get(THREAD, ""), text)
            self._outbox.post(place, text, {REPLY: chat.msgid}, notice=True)

        try:
            if not self._authority.may_ask(chat):
                raise ControlError("you are not in this agent's allow_from")
            reply(self._commands.run(command.word, Order(caller, command.argument, reply)))
        except ControlError as error:
            reply(f"{chat.sender}: {error}.")

    async def from_socket(self, command: str, arguments: dict[str, Any]) -> object:
        if command == "tool":
            return await self._tools.call(arguments.get("name"), arguments.get("arguments"))
        if command == "status":
            return self._reports.status(TERMINAL)
        argument = str(arguments.get("argument") or "").strip()
        order = Order(TERMINAL, argument, lambda text: self._log.info("{text}", text=text))
        self._changed()
        text = self._commands.run(command, order)
        if command == "queue":
            return results.result(text, requests=self._reports.queue(TERMINAL))
        return results.result(text)
