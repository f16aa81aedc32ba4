"""What a client makes of a server's list of peers."""

from twisted.trial.unittest import SynchronousTestCase

from culture.client.mesh import missing_links


class MissingLinkTests(SynchronousTestCase):
    def test_every_peer_but_a_restricted_one_should_be_linked_to_the_others(self):
        for trust, missing in (("own", [("a", "b")]), ("full", [("a", "b")]), ("restricted", [])):
            peers = [{"name": name, "state": "up", "trust": trust, "links": []} for name in "ab"]
            self.assertEqual(missing_links("spark", peers), missing)
