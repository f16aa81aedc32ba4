"""Runs Culture for irctest, as a user would: a config file, twistd and ``culture user add``."""

import os
import subprocess
import sys

import yaml
from irctest.basecontrollers import BaseServerController, DirectoryBasedController
from irctest.runner import NotImplementedByController
from irctest.specifications import Capabilities, OptionalBehaviors

UNSUPPORTED = {
    OptionalBehaviors.ELIST_C,
    OptionalBehaviors.ELIST_T,
    OptionalBehaviors.METADATA_BEFORE_CONNECT,
    OptionalBehaviors.MULTI_NAMES_COMMAND,
    OptionalBehaviors.NO_CTCP,
    OptionalBehaviors.NON_UTF8_MESSAGE,
    OptionalBehaviors.SASL_REAUTHENTICATION,
}


class CultureController(BaseServerController, DirectoryBasedController):
    software_name = "Culture"
    supported_sasl_mechanisms = {"PLAIN", "SCRAM-SHA-256"}
    supports_sts = False
    capabilities = frozenset(Capabilities) - {Capabilities.STS}
    optional_behaviors = frozenset(OptionalBehaviors) - UNSUPPORTED

    def run(self, hostname, port, *, password, ssl, websocket_port=None, **ignored):
        if self.test_config.account_registration_requires_email:
            raise NotImplementedByController("an email address for REGISTER")
        self.create_config()
        self.port = port
        server = {
            "hostname": "My.Little.Server",
            "description": "test server",
            "host": "127.0.0.1",
            "port": port,
            "http_port": websocket_port or 0,
            "nick_policy": "open",
            "opers": {"operuser": "operpassword"},
            "registration": {
                "enabled": True,
                "before_connect": self.test_config.account_registration_before_connect,
            },
            **({"password": password} if password else {}),
        }
        config = {"server": server, "system_bots": {"welcome": {"enabled": False}}}
        (self.directory / "server.yaml").write_text(yaml.safe_dump(config))
        self.proc = self.execute(
            [sys.executable, "-m", "twisted", "culture-server"], env=self._environment()
        )

    def wait_for_services(self):
        """Accounts are built in."""

    def registerUser(self, case, username, password=None):
        subprocess.run(
            [sys.executable, "-m", "culture", "user", "add", username, "--password-stdin"],
            input=password.encode(),
            env=self._environment(),
            check=True,
        )

    def _environment(self):
        return {**os.environ, "CULTURE_HOME": str(self.directory)}


def get_irctest_controller_class():
    return CultureController
