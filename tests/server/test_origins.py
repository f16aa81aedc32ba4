from twisted.trial.unittest import SynchronousTestCase

from culture.config.server import ServerConfig
from culture.server.core.origins import Origins


class OriginTests(SynchronousTestCase):
    origins = Origins(ServerConfig(hostname="irc.example"))

    def test_the_servers_own_page_may_connect_under_any_of_its_names(self):
        for host in ("localhost:7680", "127.0.0.1:7680", "[::1]:7680", "IRC.example"):
            self.assertTrue(self.origins.allow(f"http://{host}", host), host)

    def test_a_site_that_points_its_own_name_at_the_server_may_not(self):
        for host in ("rebound.example:7680", "localhost.rebound.example", "[", ""):
            self.assertFalse(self.origins.allow(f"http://{host}", host), host)
