"""From the config files to an agent that is ready to start."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from culture.client.connection import Connection
from culture.client.registration import Login
from culture.config.home import Home
from culture.config.loading import load_agent, load_machine
from culture.config.problems import ConfigError, Problem
from culture.contracts.discovery import find_backend, option_names
from culture.contracts.interfaces import BackendError
from culture.harness.io.control import ControlSocket
from culture.harness.io.daemon import Agent
from culture.harness.io.launch import Launch
from culture.net.endpoints import server_address, server_endpoint
from culture.services.agent_reload import Plan
from culture.services.credentials import agent_password
from culture.services.daemon import log_warning
from culture.services.logs import conceal, conceal_variables
from culture.services.telemetry import plan_recorder


def plan_agent(reactor: Any, home: Home, path: Path | None, name: str) -> Plan:
    """Raises `ConfigError`."""
    machine = load_machine(path, log_warning)
    config = load_agent(machine, name, log_warning, option_names())
    state = home.agent_state(config.nick)
    environment = {**os.environ, "CULTURE_HOME": str(home.root)}
    try:
        launch = Launch.plan(config, machine.supervisor, state, environment, find_backend)
    except BackendError as error:
        raise ConfigError([Problem(config.directory, None, str(error))]) from None
    password = agent_password(home, config)
    endpoint = server_endpoint(reactor, machine)
    conceal(password, machine.webhooks.url)
    conceal_variables(config.env)

    login = Login(config.nick, password, real_name=f"{config.backend} agent")
    agent = Agent(
        reactor,
        machine,
        replace(config, model=launch.settings.model),
        launch,
        state,
        connection=partial(Connection, reactor, endpoint, login),
        control=partial(ControlSocket, reactor, config.nick),
        make_recorder=plan_recorder(machine, "agent", config.nick),
    )
    trusted = filter(None, [machine.connect.ca_file, machine.connect.pinned_certificate])
    route = server_address(machine), machine.server.nick_policy, [*map(Path.read_bytes, trusted)]
    not_its_own = dict.fromkeys(("server", "links", "mesh", "system_bots", "agents"))
    return Plan(agent, (config, password, route, vars(machine) | not_its_own))
