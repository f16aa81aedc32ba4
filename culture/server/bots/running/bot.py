"""What a bot makes of a trigger. It needs no server, so ``culture bot test`` runs the same code."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from twisted.internet.interfaces import IReactorTime

from culture.protocol.names import fold
from culture.protocol.threads import in_thread, thread_of, unmarked
from culture.server.bots.defining import schedules
from culture.server.bots.defining.definition import FIELDS, Definition, event_data
from culture.server.bots.defining.defusing import Part, defuse
from culture.server.bots.defining.filters import Filter
from culture.server.bots.defining.templates import Template, shown
from culture.server.bots.running.handlers import BotFault, Handler, HandlerFile, call_handler


@dataclass(frozen=True)
class Draft:
    parts: list[Part]
    data: dict[str, Any]  # For the follow-on event.
    missing: list[str]  # The template's fields for want of which the text is JSON.

    def text(self, mention: str | None = None) -> str:
        """Empty if there is nothing to say."""
        text = defuse(self.parts)
        if mention is None or not text:
            return text
        return in_thread(thread_of(text), f"@{mention} {unmarked(text)}")


class Bot:
    def __init__(
        self, name: str, definition: Definition, handler: Handler | HandlerFile | None = None
    ) -> None:
        self.name = name
        self.about = definition.bot
        self.trigger = trigger = definition.trigger
        self.output = output = definition.output
        self._handler = handler
        self.has_handler = handler is not None
        self.handler_file = handler if isinstance(handler, HandlerFile) else None
        self._filter = Filter(trigger.filter) if trigger.filter else None
        self._template = Template(output.template) if output.template is not None else None
        follow_on = output.fires_event
        self._data = event_data(follow_on.data) if follow_on and follow_on.data else None

    def close(self) -> None:
        if self.handler_file is not None:
            self.handler_file.close()

    def wants(self, fields: Mapping[str, Any]) -> bool:
        return self._filter is None or self._filter.passes({**fields, **fields.get("event", {})})

    def next_due(self, now: float) -> float | None:
        if self.trigger.cron:
            return schedules.next_cron(self.trigger.cron, self.trigger.timezone, now)
        return schedules.next_interval(self.trigger.every, now) if self.trigger.every else None

    def targets(self, place: str | None) -> list[str]:
        """Where the text goes, for an event that happened in ``place``."""
        if self.output.answers_in_place:
            return [place] if place else []
        owner = [self.about.owner] if self.output.dm_owner and self.about.owner else []
        return [*{fold(name): name for name in self.output.channels}.values(), *owner]

    def task_text(self, fields: Mapping[str, Any]) -> str | None:
        """
        The text of the task that this run adds, if it adds one.

        It has an owner's authority, so it is made only of the bot's file and the time. A handler
        has no part in it, because a handler may pass on what it was sent.
        """
        # A run that an event began may still be waiting when the file is changed to a schedule.
        if self.output.task is None or self._template is None or fields.keys() != {"time"}:
            return None
        return "".join(part.text for part in self._template.render(fields)).strip()

    async def draft(self, clock: IReactorTime, fields: Mapping[str, Any]) -> Draft | None:
        """None if the handler chose to do nothing. Raises `BotFault`."""
        missing: list[str] = []
        if self._handler is not None:
            if isinstance(self._handler, HandlerFile):
                text = await self._handler.call(fields)
            else:
                text = await call_handler(clock, self._handler, fields)
            if text is None:
                return None
            parts = [Part(text)]
        elif self._template is not None and not (missing := self._template.missing(fields)):
            parts = self._template.render(fields)
        else:
            parts = [Part(shown(fields[FIELDS[self.trigger.type][0]]))]
        try:
            return Draft(parts, self._data(fields) if self._data else {}, missing)
        except Exception as error:  # A Jinja filter raises anything at a value of the wrong type.
            raise BotFault(f"output.fires_event.data could not be filled in: {error}") from None
