"""``twistd culture-agent``."""

import os
from pathlib import Path

from twisted.application.service import IService
from twisted.python import usage

from culture.config.home import Home
from culture.config.problems import ConfigError, Problem
from culture.services.agent_reload import Plan, ReloadingAgent
from culture.services.daemon import Daemon, exit_on_config_error
from culture.services.signals import Signals


class Options(usage.Options):
    synopsis = "[--config FILE] NICK"
    optParameters = (("config", None, None, "Use this instead of ~/.culture/server.yaml.", Path),)

    def parseArgs(self, nick: str) -> None:  # type: ignore[override]
        self["nick"] = nick


def makeService(options: Options) -> IService:
    # Importing the IRC client installs a reactor, and twistd must first get to choose one.
    from twisted.internet import reactor

    from culture.services.agent_plan import plan_agent

    home = Home.locate()
    with exit_on_config_error():
        first = plan_agent(reactor, home, options["config"], options["nick"])
    path, config = first.agent.machine.path, first.agent.config
    nick, suffix = config.nick, config.suffix

    def plan_again() -> Plan:
        plan = plan_agent(reactor, home, path, suffix)
        if (new := plan.agent.config.nick) != nick:
            cause = f"it would make {nick} into {new}; run `culture down`, then `culture up`"
            raise ConfigError([Problem(path or home.config, None, cause)])
        return plan

    daemon = Daemon(home, "agent", nick, keep_umask=True)
    # A process with no agent in it is of no use, and a process manager can start another.
    agent = ReloadingAgent(first, plan_again, give_up=lambda: os._exit(os.EX_SOFTWARE))
    agent.setServiceParent(daemon)
    Signals(reactor, daemon.publish, agent.reload, agent.hurry).setServiceParent(daemon)
    return daemon
