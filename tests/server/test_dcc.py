"""The notice that answers a DCC offer."""

from tests.server.case import ServerCase, texts

OFFER = "\x01DCC SEND shot.png 2130706433 5000 1234\x01"


class DccTests(ServerCase):
    def setUp(self):
        super().setUp()
        self.ori = self.client("ori", join="#g")

    def answer(self, target, text=OFFER):
        return texts(self.ori.ask(f"PRIVMSG {target} :{text}"))

    def test_an_offer_that_cannot_work_is_answered_with_what_does(self):
        self.network.add_account("claude", agent=True)
        self.client("claude", account=True)
        self.client("ci").send("MODE spark-ci +B")
        self.network.add_account("offline")
        self.client("web")
        self.network.server.network.member_named("spark-web").sessions[0].websocket = True
        for target in ("spark-claude", "spark-ci", "spark-offline", "spark-web", "#g"):
            [notice] = self.answer(target)
            self.assertTrue(notice.startswith(f"{target} cannot take a file by DCC."), notice)
            self.assertTrue(notice.endswith("http://localhost:7680/files`."), notice)

    def test_one_between_people_is_left_alone(self):
        eve = self.client("eve")
        self.assertEqual(self.answer("spark-eve"), [])
        self.assertEqual(texts(eve.take()), [OFFER])

    def test_other_text_gets_no_notice(self):
        for text in ("DCC SEND is old", "\x01ACTION waves\x01"):
            self.assertEqual(self.answer("#g", text), [])
