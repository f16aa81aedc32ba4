"""From the config files to an agent that is ready to start."""

import os
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.threads import blockingCallFromThread, deferToThreadPool

from culture.client.connection import Connection
from culture.client.registration import Login
from culture.config.agent import AgentConfig
from culture.config.declarations import AGENT_FILE
from culture.config.home import Home
from culture.config.loading import load_agent, load_machine
from culture.config.problems import ConfigError, Problem
from culture.contracts.discovery import find_backend, option_names
from culture.contracts.interfaces import BackendError
from culture.harness.agent import Agent
from culture.harness.control.socket import ControlSocket
from culture.harness.sessions.settings import ProgramSettings
from culture.net.endpoints import server_address, server_endpoint
from culture.net.interfaces import IReactor
from culture.services.agent_reload import Plan
from culture.services.credentials import agent_password
from culture.services.daemon import exit_for_good, log_warning
from culture.services.logs import conceal, conceal_variables
from culture.services.telemetry import plan_recorder

# One for the whole process, so that an agent with a new config is no twin of the old.
_INSTANCE = token_hex(8)
# Each job can hold a thread for as long as a check takes. Threads are made only as needed.
_MAX_THREADS = 32


def _in_thread(reactor: IReactor, work: Callable[[], Any]) -> Deferred[Any]:
    reactor.suggestThreadPoolSize(_MAX_THREADS)
    return deferToThreadPool(reactor, reactor.getThreadPool(), work)


def plan_agent(reactor: IReactor, home: Home, path: Path | None, name: str) -> Plan:
    """Raises `ConfigError`."""
    machine = load_machine(path, log_warning)
    config = load_agent(machine, name, log_warning, option_names())
    state = home.agent_state(config.nick)
    environment = {**os.environ, "CULTURE_HOME": str(home.root)}
    private = (*home.private_paths, *filter(None, [machine.server.data_dir]))
    try:
        settings = ProgramSettings.plan(
            config, machine.supervisor, state, environment, find_backend, private
        )
    except BackendError as error:
        raise ConfigError([Problem(config.directory, None, str(error))]) from None
    password = agent_password(home, config)
    endpoint = server_endpoint(reactor, machine)
    conceal(password, machine.webhooks.url)
    conceal_variables(config.env)
    settings = replace(settings, other_secrets=(password, machine.webhooks.url or ""))

    login = Login(config.nick, password, real_name=f"{config.backend} agent", instance=_INSTANCE)
    agent = Agent(
        reactor,
        home,
        machine,
        replace(config, model=settings.runner.model),
        settings,
        connection=partial(Connection, reactor, endpoint, login),
        control=partial(ControlSocket, reactor, config.nick),
        stand_down=partial(exit_for_good, reactor),
        in_thread=partial(_in_thread, reactor),
        from_thread=partial(blockingCallFromThread, reactor),
        make_recorder=plan_recorder(machine, "agent", config.nick),
    )
    trusted = machine.connect.tls and (
        machine.connect.pinned_certificate or machine.connect.ca_file
    )
    route = server_address(machine), machine.server.nick_policy, trusted and trusted.read_bytes()
    not_its_own = dict.fromkeys(("server", "links", "mesh", "system_bots", "agents"))
    return Plan(agent, (config, password, route, vars(machine) | not_its_own))


def plan_successor(reactor: IReactor, home: Home, path: Path | None, first: AgentConfig) -> Plan:
    """The plan for an agent that is running already. Raises `ConfigError` if it could not go on."""
    plan = plan_agent(reactor, home, path, first.suffix)
    new, settings = plan.agent.config, plan.agent.settings
    if new.nick != first.nick:
        cause = f"it would make {first.nick} into {new.nick}; run `culture down`, then `culture up`"
        raise ConfigError([Problem(path or home.config, None, cause)])
    # The check may block for a moment, so it is made only for another program.
    if (new.backend, new.options) != (first.backend, first.options):
        with chdir(new.directory):
            readiness = settings.backend.check(settings.runner.environment, new.options)
        if not readiness.installed:
            raise ConfigError([Problem(new.directory / AGENT_FILE, None, readiness.cure)])
    return plan
