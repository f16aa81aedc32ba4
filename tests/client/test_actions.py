from twisted.internet.defer import Deferred

from culture.client import actions
from culture.client.errors import Refused
from tests.client.wire import SignedOnCase


class ActionTests(SignedOnCase):
    def do(self, action, *arguments):
        return Deferred.fromCoroutine(action(self.client, *arguments))

    def test_an_argument_cannot_alter_the_line(self):
        for channel in ["0", "#a,#b", "#a key", "#a\r\nQUIT", "", ":#a", "*", "#\ud800"]:
            for action, *rest in [
                (actions.join,),
                (actions.part,),
                (actions.who,),
                (actions.topic, "text"),
                (actions.search, "text"),
                (actions.recent, 5),
            ]:
                self.failureResultOf(self.do(action, channel, *rest), Refused)
        for text in ["a\r\nQUIT", "x" * 600]:
            for action in (actions.topic, actions.search):
                failure = self.failureResultOf(self.do(action, "#a", text), Refused)
                self.assertIn("one line", failure.getErrorMessage())
        self.assertEqual(self.wire.taken(), [])

    def test_who_reads_the_flags(self):
        asking = self.do(actions.who, "#c")
        self.wire.reply(
            "352 me #c u h s ori G@ :0 O", "352 me #c u h s a HB :0 A", "315 me #c :End"
        )
        self.assertEqual(
            self.successResultOf(asking),
            [
                {"nick": "ori", "away": True, "bot": False, "operator": True},
                {"nick": "a", "away": False, "bot": True, "operator": False},
            ],
        )

    def test_who_of_no_channel_fails(self):
        asking = self.do(actions.who, "#c")
        self.wire.reply("315 me #c :End")
        self.assertIn("does not exist", self.failureResultOf(asking, Refused).getErrorMessage())
