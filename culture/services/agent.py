"""``twistd culture-agent``."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from twisted.application.service import IService
from twisted.internet.interfaces import IReactorUNIX
from twisted.python import usage

from culture.config.home import Home
from culture.config.loading import load_agent, load_machine
from culture.config.problems import ConfigError, Problem
from culture.contracts.discovery import find_backend, installed_backends
from culture.contracts.interfaces import BackendError
from culture.services.credentials import agent_password
from culture.services.daemon import Daemon, exit_on_config_error, log_warning
from culture.services.logs import conceal, conceal_variables
from culture.services.telemetry import plan_recorder


class Options(usage.Options):
    synopsis = "[--config FILE] NICK"
    optParameters = (("config", None, None, "Use this instead of ~/.culture/server.yaml.", Path),)

    def parseArgs(self, nick: str) -> None:  # type: ignore[override]
        self["nick"] = nick


def makeService(options: Options) -> IService:
    # Importing the IRC client installs a reactor, and twistd must first get to choose one.
    from twisted.internet import reactor

    from culture.client.connection import Connection
    from culture.client.registration import Login
    from culture.harness.io.control import ControlSocket
    from culture.harness.io.daemon import Agent
    from culture.harness.io.launch import Launch
    from culture.net.endpoints import server_endpoint

    home = Home.locate()
    with exit_on_config_error():
        machine = load_machine(options["config"], log_warning)
        names = {name for each in installed_backends().values() for name in each.option_names}
        config = load_agent(machine, options["nick"], log_warning, names)
        state = home.agent_state(config.nick)
        environment = {**os.environ, "CULTURE_HOME": str(home.root)}
        try:
            launch = Launch.plan(config, machine.supervisor, state, environment, find_backend)
        except BackendError as error:
            raise ConfigError([Problem(config.directory, None, str(error))]) from None
        password = agent_password(home, config)
        endpoint = server_endpoint(reactor, machine)
        make_recorder = plan_recorder(machine, "agent", config.nick)
    conceal(password, machine.webhooks.url)
    conceal_variables(config.env)

    login = Login(config.nick, password, real_name=f"{config.backend} agent")
    daemon = Daemon(home, "agent", config.nick, keep_umask=True)
    Agent(
        reactor,
        machine,
        replace(config, model=launch.settings.model),
        launch,
        state,
        connection=partial(Connection, reactor, endpoint, login),
        control=partial(ControlSocket, IReactorUNIX(reactor), config.nick),
        make_recorder=make_recorder,
    ).setServiceParent(daemon)
    return daemon
