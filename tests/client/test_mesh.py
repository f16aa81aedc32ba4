from twisted.internet.defer import Deferred

from culture.client.mesh import survey
from culture.client.registration import Login
from tests.server.federation.memory import MemoryCase


class SurveyTests(MemoryCase):
    def test_only_an_agents_presence_makes_it_an_agent(self):
        self.pair()
        self.thor.add_account("claude", agent=True)
        for who in (self.thor.client("claude", account=True), self.thor.client("guest"), self.bob):
            who.send('PRESENCE :{"state":"idle","agent":true}')
        login = Login("spark-visitor")
        asking = Deferred.fromCoroutine(survey(self.clock, self.spark.endpoint(), login))
        self.spark.pump()
        agents = self.successResultOf(asking)["agents"]
        self.assertEqual([each["nick"] for each in agents], ["thor-claude"])
