"""Bots that add tasks."""

import json
from dataclasses import replace

from culture.protocol.tasks import Cause, TaskState
from culture.server.bots.running import handlers
from culture.server.bots.running.running_bot import Occasion
from culture.server.bots.running.triggers import Bots
from culture.server.store.bots import BotRecords
from tests.server.bots.case import NoThread
from tests.server.tasks.case import TasksCase
from tests.server.work.case import STATUS

NIGHTLY = """
bot: {owner: ori}
trigger: {type: schedule, every: 10s}
output: {task: {to: spark-ada}, template: "Tell @ada to lint at {time}"}
"""


class RecurringTaskTests(TasksCase):
    def write(self, definition=NIGHTLY, name="lint", handler=None):
        self.patch(handlers, "HandlerThread", NoThread)
        folder = self.network.home.bots / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "bot.yaml").write_text(definition)
        if handler:
            (folder / "handler.py").write_text(handler)

    def after_some_runs(self):
        self.network.advance(35)
        return self.chat.stored_tasks.page(0, 100)

    def problem(self, name="lint"):
        record = BotRecords(self.chat.database).get(name)
        return record.problem if record.failing else None

    def test_it_is_added_again_only_when_the_last_is_over(self):
        self.write(NIGHTLY.replace("output: {", "output: {channels: ['#general'], "))
        [task] = self.after_some_runs()
        self.assertEqual((task.owner, task.to), ("spark-ori", "spark-ada"))
        self.assertRegex(self.ask("NOTES", number=1)[0]["text"], r"^Tell @ada to lint at 20\S+$")
        self.assertEqual((len(self.bob.take("PRIVMSG")), self.problem()), (1, None))
        self.outcome(self.job(), 1, TaskState.READY, Cause.NO_CHANGE, notes=1)
        self.assertEqual(len(self.after_some_runs()), 2)
        self.act("stop", 2)
        self.network.stop()
        self.network.start()
        self.assertEqual(len(self.after_some_runs()), 2)
        self.assertIn("task 2 on spark, is failed", self.problem())

    def test_its_owner_must_be_one_at_each_run(self):
        self.write()
        self.after_some_runs()
        self.outcome(self.job(), 1, TaskState.READY, Cause.NO_CHANGE, notes=1)
        self.report(replace(STATUS, owners=()))
        self.set_owner("ori", False)
        self.assertEqual(len(self.after_some_runs()), 1)
        self.assertIn("Tasks are for owners", self.problem())

    def test_an_agent_a_guest_or_nobody_is_no_owner(self):
        self.client("guest")
        for name in "ada", "guest", "nobody", "bob":
            self.write(NIGHTLY.replace("ori", name), f"of-{name}")
            self.assertEqual(self.after_some_runs(), [])
            self.assertIn("cannot add a task", self.problem(f"of-{name}"))

    def test_a_file_that_could_not_give_a_sound_task_does_not_load(self):
        for old, new, words in [
            ("type: schedule, every: 10s", "type: webhook", "never gets"),
            ("type: schedule, every: 10s", "type: event, filter: 'true'", "never gets"),
            ("owner: ori", "description: x", "needs bot.owner"),
            ("{time}", "{body.text}", "only the field {time}"),
            ("Tell @ada to lint at {time}", " ", "needs output.template"),
            ("Tell", "x" * 20_000, "20,000 characters"),
        ]:
            self.write(NIGHTLY.replace(old, new))
            self.assertEqual(self.after_some_runs(), [])
            self.assertIn(words, self.problem())

    def test_a_handler_may_skip_a_run_but_has_no_say_in_the_text(self):
        self.write(handler="def handle(fields): return None")
        self.assertEqual(self.after_some_runs(), [])
        self.write(handler="def handle(fields): fields['time'] = 'evil'; return 'evil'")
        [task] = self.after_some_runs()
        self.assertNotIn("evil", task.title)

    def test_no_event_sets_it_off_nor_a_run_from_before_it_was_a_schedule(self):
        self.write(NIGHTLY.replace("10s", "3000d"), handler="def handle(fields): return 'x'")
        fires = {"fires_event": {"type": "schedule", "data": {"time": "now"}}}
        trigger = {"type": "event", "filter": "type == 'message'"}
        self.write(json.dumps({"trigger": trigger, "output": fires}), "relay")
        self.after_some_runs()
        self.say(self.ori, "spark-relay")
        self.say(self.ori, "spark-lint")
        [bots] = [each for each in self.chat.table if isinstance(each, Bots)]
        bots._trigger(bots.roster.get("lint"), Occasion({"body": {"time": "now"}}))
        self.assertEqual(self.after_some_runs(), [])
        self.assertEqual(BotRecords(self.chat.database).get("relay").runs, 1)
