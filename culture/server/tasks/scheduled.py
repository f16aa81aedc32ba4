"""The tasks that bots add on a schedule."""

from dataclasses import dataclass

from culture.server.bots.running.handlers import BotFault
from culture.server.core.replies import Fail
from culture.server.core.tasks import TaskError
from culture.server.tasks.backlog import Backlog
from culture.server.tasks.rows import Row
from culture.server.tasks.verbs import Arguments, LinkedBacklogs, carry_out


@dataclass(frozen=True)
class ScheduledTasks:
    backlog: Backlog
    linked: LinkedBacklogs

    async def add(self, owner: str, to: str, text: str, key: str) -> Row:
        """It is a bot's `AddTask`. Whether ``owner`` is one is asked anew each time."""
        party, given = self.backlog.directory.find(owner), Arguments(text, to=to, key=key)
        try:
            if party is None:
                raise TaskError("There is no such account.")
            if server := self.linked.server_for(given):
                [row] = await self.linked.forward(server, "ADD", party.identity, given, None)
            else:
                [row] = carry_out(self.backlog, "ADD", party.identity, given)
        except (TaskError, Fail) as error:
            why = error.text if isinstance(error, Fail) else error
            raise BotFault(f"it cannot add a task as {owner}: {why}") from None
        return row
