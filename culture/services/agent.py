"""``twistd culture-agent``."""

import os
import resource
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from twisted.application.service import IService
from twisted.python import usage

from culture.config.home import Home
from culture.net.late_tls import tls_on_first_use
from culture.services.agent_reload import ReloadingAgent
from culture.services.daemon import Daemon, exit_on_config_error
from culture.services.signals import Signals
from culture.services.strays import end_strays

# Programs inherit the limit, and one that uses select() cannot handle a higher descriptor.
WANTED_DESCRIPTORS = 1024


class Options(usage.Options):
    synopsis = "[--config FILE] NICK"
    optParameters = (("config", None, None, "Use this instead of ~/.culture/server.yaml.", Path),)

    def parseArgs(self, nick: str) -> None:  # type: ignore[override]
        self["nick"] = nick


def makeService(options: Options) -> IService:
    # Importing the IRC client installs a reactor, and twistd must first get to choose one.
    with tls_on_first_use():
        import_module("twisted.internet.endpoints")
        from culture.net.reactor import reactor
    from culture.services.agent_plan import plan_agent, plan_successor

    _raise_descriptor_limit()
    home = Home.locate()
    with exit_on_config_error():
        first = plan_agent(reactor, home, options["config"], options["nick"])
    config = first.agent.config
    # A session may not be started again for days, so its leftovers cannot wait for that.
    end_strays(home, config.nick)
    _note_registration(home, config.nick, first.agent.machine.path or home.config)
    plan_again = partial(plan_successor, reactor, home, first.agent.machine.path, config)
    daemon = Daemon(home, "agent", config.nick, keep_umask=True)
    # A process with no agent in it is of no use, and a process manager can start another.
    agent = ReloadingAgent(first, plan_again, give_up=lambda: os._exit(os.EX_SOFTWARE))
    agent.setServiceParent(daemon)
    Signals(reactor, daemon.publish, agent.reload, agent.hurry).setServiceParent(daemon)
    return daemon


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < WANTED_DESCRIPTORS:  # No limit at all may be -1.
        wanted = hard if 0 <= hard < WANTED_DESCRIPTORS else WANTED_DESCRIPTORS
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _note_registration(home: Home, nick: str, config: Path) -> None:
    """By this, commands notice an agent that was renamed or removed while it had requests."""
    link = home.registration(nick)
    with suppress(OSError):  # A full disk is for the ledger to report.
        if os.path.realpath(link) != os.path.realpath(config):
            home.create(link.parent.parent, link.parent)
            link.unlink(missing_ok=True)
            link.symlink_to(config.absolute())
