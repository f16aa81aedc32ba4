from culture.protocol.extensions import CHAIN
from culture.server.bots.running import running_bot as running
from culture.server.bots.running.running_bot import MAX_HOPS
from tests.server.bots.case import BotCase, on_event, said
from tests.server.case import DAY

ANY_MESSAGE = "type == 'message'"


class EventTests(BotCase):
    def test_a_filter_chooses_the_events(self):
        filter = "type == 'user.join' and channel in ['#general', '#ops']"
        self.write_bot("door", on_event(filter, channels="builds", template="{event.nick} came"))
        self.client("bob", join="#dev,#ops").send("PART #ops")
        self.assertEqual(said(self.ori), [("#builds", "spark-bob came")])

    def test_with_no_outlet_it_answers_where_it_was_addressed(self):
        self.write_bot("echo", on_event(ANY_MESSAGE, template="{event.data.text}?"))
        self.ori.send("PRIVMSG #builds :one", "PRIVMSG echo :two", "NOTICE #builds :three")
        self.assertEqual(said(self.ori), [("#builds", "one?"), ("spark-ori", "two?")])

    def test_it_hears_no_private_talk_until_it_is_invited(self):
        self.write_bot(
            "spy", on_event(ANY_MESSAGE, channels="builds", template="{event.data.text}")
        )
        self.client("bob")
        self.ori.send("JOIN #hush", "MODE #hush +s", "PRIVMSG #hush :a", "PRIVMSG bob :b")
        self.assertEqual(said(self.ori), [])
        self.ori.send("INVITE spy #hush")
        self.ori.send("PRIVMSG #hush :c")
        self.assertEqual(said(self.ori), [("#builds", "c")])

    def test_what_follows_from_a_private_channel_stays_out_of_system(self):
        fires = {"type": "heard", "data": {"text": "{{ event.data.text }}"}}
        self.write_bot("spy", on_event(ANY_MESSAGE, fires_event=fires))
        self.ori.send("JOIN #hush", "MODE #hush +s", "INVITE spy #hush", "JOIN #system")
        self.ori.take()
        self.ori.send("PRIVMSG #hush :hidden")
        self.ori.send("PRIVMSG #builds :open")
        self.assertEqual(said(self.ori), [("#system", 'spark-spy fired heard: {"text": "open"}')])

    def test_what_follows_from_a_direct_message_stays_out_of_system(self):
        for name, cause, type in (
            ("ear", "data.kind == 'person' and data.text", "heard"),
            ("next", "type == 'heard'", "passed"),
        ):
            fires = {"type": type, "data": {"text": "{{ event.data.text }}"}}
            self.write_bot(name, on_event(cause, fires_event=fires))
        last = on_event("type == 'passed'", channels="builds", template="Done")
        self.write_bot("last", last)
        self.ori.ask("JOIN #system")
        self.ori.send("PRIVMSG ear :hidden")
        self.assertEqual(said(self.ori), [("#builds", "Done")])

    def test_waking_and_sleeping_trigger_bots(self):
        filter = "type in ['server.wake', 'server.sleep']"
        self.write_bot("bell", on_event(filter, channels="builds", template="{event.type}"))
        self.restart()
        history = self.client("bob", join="#builds").ask("HISTORY RECENT #builds 9")
        self.assertEqual(
            [line.params[-1] for line in history[:-1]], ["server.sleep", "server.wake"]
        )


class ShareTests(BotCase):
    def test_one_members_flood_leaves_runs_for_others(self):
        self.patch(running, "BURST_RUNS", 3)
        self.write_bot("echo", on_event(ANY_MESSAGE, channels="builds", template="{event.nick}"))
        self.client("bob").send(*["PRIVMSG echo :x"] * 9)
        self.ori.send("PRIVMSG echo :x")
        self.assertEqual([text for _, text in said(self.ori)], ["spark-bob"] * 3 + ["spark-ori"])


class LoopTests(BotCase):
    def test_two_bots_that_answer_each_other_stop(self):
        for name in ("ping", "pong"):
            self.write_bot(name, on_event(ANY_MESSAGE, template=name))
        self.ori.send("PRIVMSG #builds :go")
        self.assertEqual(len(said(self.ori)), 2 * MAX_HOPS)
        self.assertIn("a loop was stopped", self.record("pong").problem)

    def test_so_do_their_events(self):
        for name in ("ping", "pong"):
            filter = "type == 'beat' or nick == 'spark-ori'"
            self.write_bot(name, on_event(filter, fires_event={"type": "beat"}))
        self.ori.send("PRIVMSG #builds :go")
        self.assertEqual(self.record("ping").runs, MAX_HOPS)

    def test_a_loop_by_way_of_an_agent_stops(self):
        agent = self.agent("a", join="#builds")
        self.write_bot("nag", on_event(ANY_MESSAGE, template="again", mention="a"))
        self.ori.send("PRIVMSG #builds :go")
        for asked in range(20):
            mentions = [line for line in agent.take("PRIVMSG") if "@a" in line.params[1]]
            if not mentions:
                self.assertEqual(asked, MAX_HOPS)
                return
            agent.send(f"@{CHAIN}=1,,{mentions[0].tags['msgid']} PRIVMSG #builds :done")
        self.fail("the loop went on")

    def test_a_crowd_of_bots_is_bounded_too(self):
        self.patch(running, "BURST_RUNS", 20)
        for name in "abcde":
            self.write_bot(name, on_event(ANY_MESSAGE, template=name))
        self.ori.send("PRIVMSG #builds :go")
        self.assertEqual(len(said(self.ori)), 5 * 20 * running.SHARES)


class ScheduleTests(BotCase):
    def schedule(self, keys):
        output = "output: {channels: builds, template: '{time}'}"
        self.write_bot("tick", f"trigger: {{type: schedule, {keys}}}\n{output}")

    def times(self):
        return [text[11:19] for _, text in said(self.ori)]

    def test_an_interval_is_counted_on_the_clock(self):
        self.schedule("every: 1m")
        self.network.advance(125)
        self.assertEqual(self.times(), ["08:01:00", "08:02:00"])

    def test_cron_in_a_time_zone(self):
        self.schedule("cron: '2 9 * * *', timezone: Europe/Paris")
        self.network.advance(300)
        self.assertEqual(self.times(), ["08:02:00"])

    def test_runs_missed_while_the_machine_slept_become_one(self):
        self.schedule("every: 1h")
        self.clock.rightNow += DAY
        self.settle()
        self.assertEqual(self.record("tick").runs, 1)

    def step(self, seconds):
        wall = getattr(self.clock, "wall_seconds", self.clock.seconds)
        self.clock.wall_seconds = lambda: wall() + seconds

    def test_a_clock_that_is_set_back_repeats_no_run_even_after_a_restart(self):
        self.schedule("every: 1m")
        self.network.advance(125)
        self.step(-120)
        self.network.advance(60)
        self.restart()
        self.network.advance(125)
        self.assertEqual(self.record("tick").runs, 3)

    def test_a_clock_that_jumps_ahead_and_back_fires_once_and_is_followed(self):
        self.schedule("every: 1m")
        self.step(365 * DAY)
        self.settle()
        self.assertEqual(self.times(), ["08:01:00"])
        self.step(-365 * DAY)
        self.network.advance(125)
        self.assertEqual(self.times(), ["08:02:00"])
