"""A bot's task, which is added anew only when the last one is over."""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from culture.protocol.tasks import Cause, TaskState
from culture.server.bots.running.handlers import BotFault
from culture.server.store.bots import BotRecords

# It takes the owner, the agent, the text and a key, and gives the task's row. For a key that it
# has had, it adds nothing and gives the row of that task. It raises `BotFault` or `StorageFault`.
AddTask = Callable[[str, str, str, str], Awaitable[Mapping[str, Any]]]


class RecurringTask:
    """The key is stored before it is used, so neither a crash nor a lost answer adds a second."""

    def __init__(self, name: str, records: BotRecords, add_task: AddTask) -> None:
        self._name = name
        self._records = records
        self._add_task = add_task

    async def add(self, owner: str, to: str, text: str) -> bool:
        """False if the last one is still open. Raises `BotFault` or `StorageFault`."""
        record = self._records.get(self._name)
        row = await self._add_task(owner, to, text, record.task_key or self._new_key())
        if _is_over(row):
            row = await self._add_task(owner, to, text, self._new_key())
        elif row["state"] in (TaskState.FAILED, TaskState.BLOCKED):
            raise BotFault(
                f"it adds no task while its last, task {row['number']} on {row['server']}, "
                f"is {row['state']}; answer, retry or drop that"
            )
        name = f"{row['server']} {row['number']}"
        self._records.update(self._name, task=name)
        return name != record.task

    def _new_key(self) -> str:
        key = secrets.token_hex(16)
        self._records.update(self._name, task_key=key)
        return key


def _is_over(row: Mapping[str, Any]) -> bool:
    """One that changed nothing leaves nothing for a person to look at."""
    changed_nothing = row["state"] == TaskState.READY and row["cause"] == Cause.NO_CHANGE
    return changed_nothing or row["state"] in (TaskState.ACCEPTED, TaskState.DROPPED)
