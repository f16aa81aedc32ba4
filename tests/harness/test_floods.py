"""No one member can use up the queue or the outbox."""

from culture.client.outgoing import whole
from culture.harness.requests import shares
from tests.harness.case import AgentCase, Person


class FloodTests(AgentCase):
    def flood(self, person, count, text="job", target="spark-a"):
        for number in range(count):
            person.client.say(target, f"{text} {number}".strip(), whole())
            if number % 500 == 499:
                self.network.pump()
        self.network.pump()

    def test_a_flood_of_dms_takes_one_share_and_the_owner_is_served_soon(self):
        agent = self.start_agent()
        self.flood(self.eve, 500)
        self.ori.say("@a mine", wait=60)
        notices = self.eve.notices("spark-a")
        self.assertEqual(len(notices), 7, notices)
        self.assertIn("Request 51 is refused: you have 50 queued already.", notices)
        self.assertIn("449 more requests, up to 500, are refused too", notices[-1])
        self.assertOne(self.ori.notices(), "queued behind 5")
        for _ in range(5):
            agent.finish("ok")
        self.assertIn("@a mine", agent.prompts[-1])

    def test_a_deferred_request_is_not_overtaken_by_its_authors_later_ones(self):
        agent = self.start_agent()
        self.flood(self.eve, 7)
        for _ in range(5):
            agent.finish("ok")
        self.flood(self.eve, 1, "later")
        for _ in range(2):
            agent.finish("ok")
        self.assertEqual([each[-5:] for each in agent.prompts[5:]], ["job 5", "job 6", "ter 0"])

    def test_mentions_that_wait_for_a_returning_agent_do_not_flood_the_channel(self):
        agent = self.start_agent()
        agent.stop()
        self.flood(self.eve, 1200, "@a job", "#general")
        asked = self.ori.say("@a mine")
        agent.start()
        self.advance(60)
        said = [chat for chat in self.ori.stored() if chat.sender == "spark-a"]
        self.assertLess(len(said), 10)
        self.assertEqual(self.ori.states(asked), ["queued"])

    def test_many_guests_together_leave_the_owner_room(self):
        self.patch(shares, "MAX_OPEN_OF_ALL_OTHERS", 6)
        self.start_agent()
        for number in range(4):
            self.flood(Person(self, f"p{number}", account=False), 3)
        self.assertEqual(self.ori.states(self.ori.say("@a mine")), ["queued"])
        self.assertIn("13 from spark-ori", self.ori.command("!queue"))
        self.assertEqual(self.ori.command("!queue").count("\n"), 6)

    def test_a_flood_of_commands_gets_a_few_replies_and_one_notice(self):
        self.start_agent()
        self.flood(self.eve, 200, "!status")
        notices = self.eve.notices("spark-a")
        self.assertEqual(len(notices), shares.MAX_REPLIES_TO_ONE)
        self.assertIn("too many commands", notices[-1])
        self.assertIn("idle", self.ori.command("!status"))
        self.advance(shares.PERIOD_SECONDS)
        self.assertIn("idle", self.eve.command("!status"))
