"""The steps of a request: what is written down, and who is shown it in chat."""

import random

from twisted.trial.unittest import SynchronousTestCase

from culture.client import work
from culture.config.daemon import Supervisor
from culture.contracts.events import Plan, PlanItem, Progress, Text, ToolCall, ToolResult, Usage
from culture.harness.work import record
from culture.protocol.steps import beginning, packed, unpacked
from tests.harness.case import PrivateCase

KEY = "sk-plum-0123456789"


class RecordCase(PrivateCase):
    def steps(self, number=1):
        async def read():
            rows = work.every(self.ori.client, "STEPS", agent="spark-a", number=number)
            return [row async for row in rows]

        self.network.pump()
        return self.result(read())

    def outline(self, *keys):
        return [tuple(step[key] for key in keys) for step in self.steps()]


class StepTests(RecordCase):
    def test_all_that_a_turn_does_is_in_its_record_in_order(self):
        agent = self.start_agent(permissions="ask")
        self.ori.say("@a tidy up")
        report = agent.runner.host.report
        report(Text("I will look first."))
        report(Plan((PlanItem("look", Progress.IN_PROGRESS), PlanItem("tidy"))))
        report(ToolCall("1", "shell", "rm old.txt"))
        agent.runner.wants("rm old.txt")
        self.advance(4)
        self.ori.say("@a !approve", wait=1)
        report(ToolResult("1", "no such file", failed=True))
        self.ori.say("@a !steer Leave the tests.", wait=0)
        report(Usage(10, 5, cost=0.25))
        agent.finish("Done.")
        self.assertEqual(
            [each for each in self.outline("kind", "state", "text", "by") if each[0] != "changes"],
            [
                ("remark", "done", "I will look first.", ""),
                ("plan", "done", "", ""),
                ("tool", "failed", "rm old.txt", ""),
                ("approval", "done", "rm old.txt", "spark-ori"),
                ("steering", "done", "Leave the tests.", "spark-ori"),
                ("spending", "done", "", ""),
            ],
        )
        _, plan, tool, _, _, spending = self.steps()[:6]
        self.assertEqual([item["progress"] for item in plan["plan"]], ["in_progress", "pending"])
        self.assertEqual((tool["seconds"], tool["output"]), (5, "no such file"))
        self.assertEqual(spending["spent"]["cost"], 0.25)
        self.assertNotIn("no such file", str(self.eve.chats))

    def test_a_denial_and_a_standing_approval_say_who_gave_them(self):
        agent = self.start_agent(permissions="ask")
        self.ori.say("@a go")
        for command, answer in (("make", "!always"), ("make", ""), ("rm -r .", "!deny not that")):
            agent.runner.wants(command)
            self.advance(1)
            if answer:
                self.ori.say(f"@a {answer}")
        self.assertEqual(
            self.outline("text", "state", "by"),
            [("make", "done", "spark-ori")] * 2 + [("rm -r .", "denied", "spark-ori")],
        )

    def test_a_whisper_is_a_step(self):
        agent = self.start_agent(machine={"supervisor": Supervisor(backend="judge")})
        self.ori.say("@a go")
        for _ in range(6):
            agent.runner.run("make", "error", failed=True)
        self.advance(1)
        whispers = [step["text"] for step in self.steps() if step["kind"] == "whisper"]
        self.assertTrue(whispers)
        self.assertEqual(whispers, agent.backend.steered)

    def test_a_step_outlives_its_daemon_and_is_not_left_running(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        agent.runner.host.report(ToolCall("1", "shell", "sleep 99"))
        self.network.pump()
        agent.kill()
        self.assertEqual(self.outline("text"), [("sleep 99",)])
        agent.start()
        self.advance(1)
        self.assertEqual(self.outline("text", "state")[0], ("sleep 99", "cut_off"))

    def test_a_retry_adds_to_the_record(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        agent.runner.run("first")
        self.ori.say("@a !stop")
        self.ori.say("@a !retry")
        agent.runner.run("second")
        tools = [each for each in self.outline("attempt", "kind", "text") if each[1] == "tool"]
        self.assertEqual(tools, [(1, "tool", "first"), (2, "tool", "second")])

    def test_any_output_keeps_its_head_and_tail_and_no_part_of_a_secret(self):
        agent = self.start_agent(env={"MY_API_KEY": KEY})
        self.ori.say("@a go")
        chance, outputs = random.Random(17), []
        for _ in range(60):
            words = chance.choices([KEY, " ", "\n", "é;", "😀", '"\\'], k=chance.randrange(3000))
            outputs.append(f"head{''.join(words)}tail")
            agent.runner.run(outputs[-1][: chance.randrange(2) * 10**6] + KEY, outputs[-1])
        for step, output in zip(self.steps(), outputs, strict=True):
            self.assertRegex(step["output"], "(?s)^head.*tail$")
            self.assertEqual(step["characters"], len(output))
            self.assertNotRegex(step["text"] + step["output"], "sk-p|6789")

    def test_steps_past_the_limit_are_counted_and_the_spending_is_kept(self):
        self.patch(record, "_LAST_ORDINARY_STEP", 3)
        agent = self.start_agent()
        self.ori.say("@a go")
        for number in range(8):
            agent.runner.run(f"echo {number}")
        agent.runner.host.report(Usage(1, 1))
        agent.finish("Done.")
        self.assertEqual(
            self.outline("kind", "text")[2:5],
            [("tool", "echo 2"), ("omitted", "5 more steps are not kept."), ("spending", "")],
        )


class ShowingTests(RecordCase):
    def begin(self, person, target="#general"):
        agent = self.start_in_vault()
        person.say("@a go", target)
        agent.runner.run("cat notes", "quince")
        agent.runner.host.report(ToolCall("1", "shell", "make plum"))
        self.advance(12)
        return agent

    def test_status_names_the_step_and_gives_its_text_only_to_those_who_may_read_it(self):
        self.begin(self.bob)
        for person in (self.bob, self.ori):
            self.assertIn("For 12 s: shell: make plum", person.command("!status"))
        for told in (self.eve.command("!status"), self.ori.command("@a !status", "#general")):
            self.assertIn("For 12 s: shell\n", told)

    def test_status_says_how_long_the_model_has_thought(self):
        agent = self.begin(self.bob)
        agent.runner.host.report(ToolResult("1", ""))
        self.advance(3)
        self.assertIn("For 3 s: thinking", self.eve.command("!status"))

    def test_status_hides_even_the_tool_of_anothers_dm(self):
        self.begin(self.bob, "spark-a")
        self.assertIn("For 12 s: a tool", self.ori.command("!status"))

    def test_show_in_a_channel_answers_by_dm(self):
        self.begin(self.bob)
        told = self.bob.command("@a !show", "#general")
        self.assertIn("1. shell: cat notes (done)\n2. shell: make plum (running)", told)
        self.assertIn("sent you that in a DM", self.eve.notices()[-1])
        self.assertNotIn("plum", str(self.eve.chats) + str(self.ori.chats))

    def test_an_owner_sees_an_open_request_and_a_bystander_does_not(self):
        self.begin(self.bob)
        self.assertIn("make plum", self.ori.command("!show 1"))
        for command in ("!show", "!show 1", "!diff 1"):
            self.assertRegex(self.eve.command(command), r"^spark-eve: (?!.*plum)")

    def test_an_owner_does_not_see_anothers_dm(self):
        self.begin(self.bob, "spark-a")
        self.assertIn("make plum", self.bob.command("!show"))
        for command in ("!show", "!show 1"):
            self.assertRegex(self.ori.command(command), r"^spark-ori: (?!.*plum)")

    def test_a_number_that_names_nothing_is_refused(self):
        self.start_agent()
        self.assertIn("there is no request '7'", self.ori.command("!show 7"))
        self.assertIn("no request that you may see has changed files", self.ori.command("!diff"))


class PackingTests(SynchronousTestCase):
    def test_any_patch_comes_back_whole_and_its_first_part_gives_its_start(self):
        chance = random.Random(17)
        for size in (1, 3000, 50_000):
            patch = chance.randbytes(size)
            parts = packed(patch)
            self.assertEqual(unpacked(parts), patch)
            self.assertEqual(beginning(parts[:1], 100), patch[:100])
        self.assertRaises(ValueError, unpacked, parts[:-1])
