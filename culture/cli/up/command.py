"""The commands ``culture up`` and ``culture down``, and the welcome that ``up`` prints."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from os.path import lexists
from pathlib import Path
from typing import Any

from culture.cli.account.console import LINK_TERMS, login_link
from culture.cli.account.login import ensure_account
from culture.cli.agent.lifecycle import ReportingErrors, add_now_option, start_agents
from culture.cli.agent.open_requests import refuse_renamed_server
from culture.cli.daemons import processes
from culture.cli.daemons.selection import running_agents, running_servers
from culture.cli.errors import CommandError
from culture.cli.hints import runnable
from culture.cli.reports.agent_state import agent_row
from culture.cli.server.lifecycle import (
    add_address_options,
    given_flags,
    start_server,
)
from culture.cli.server.ports import is_local, reachable
from culture.cli.settings import add_config_option, config_path, print_warning
from culture.cli.up import first_agent
from culture.config.home import Home
from culture.config.loading import load_agents, load_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.config.registry import Manifest
from culture.config.saving import editing
from culture.protocol.names import full_nick
from culture.protocol.work import Activity
from culture.services.pidfile import DaemonFiles
from culture.services.strays import end_strays

_CLIENTS = """
You are {account}. Open the console in a browser:

  {link}

The link {terms}; `culture console` prints another.
Or connect with WeeChat:

  /server add {network} {host}/{port} -notls -nicks={account} -autojoin={channel} \
-sasl_mechanism=plain -sasl_username={account} -sasl_password={password}
  /connect {network}

or with irssi:

  /network add -sasl_mechanism PLAIN -sasl_username {account} -sasl_password {password} {network}
  /server add -network {network} {host} {port}
  /channel add -auto {channel} {network}
  /connect {network}

In any other client, use {host}:{port} with that name and password for SASL."""


def configure_up(parser: ArgumentParser) -> None:
    parser.epilog = (
        "--name and the ports are saved in the config.\n\n"
        "example:\n  culture up --name spark --port 6668"
    )
    add_config_option(parser)
    add_address_options(parser)
    parser.set_defaults(run=_up)


def configure_down(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture down"
    add_config_option(parser)
    add_now_option(parser)
    parser.set_defaults(run=_down)


def _up(arguments: Namespace) -> int:
    failures: list[int] = []
    with ReportingErrors(failures):
        return _start_everything(arguments)
    return failures[0]


def _start_everything(arguments: Namespace) -> int:
    path = config_path(arguments)
    _write_config(path, given_flags(arguments))
    machine = load_machine(path, print_warning)
    if not is_local(machine.server.host):
        print(f"The server is on {machine.server.host}, so only the agents start here.")
        return start_agents(machine, machine.agents, skip_archived=True)
    server = start_server(machine, {})
    advice = first_agent.ensure_agent(machine)
    machine = load_machine(path)
    login = ensure_account(machine, Path(server["data_dir"]))
    exit_status = start_agents(machine, machine.agents, skip_archived=True)
    closing = "`culture status` shows what is going on.\n`culture down` stops it all."
    paragraphs = filter(None, [_welcome(machine, server, login), advice, closing])
    print(runnable("\n\n".join(paragraphs), path))
    return exit_status


def _write_config(path: Path, flags: dict[str, Any]) -> None:
    with editing():
        is_new = not lexists(path)
        if not is_new and not flags:
            return
        manifest = Manifest.open(path)
        before = manifest.machine.server
        if is_new:
            manifest.put(("sleep_start",), "off")
        for key, value in flags.items():
            manifest.put(("server", key), value)
        if (
            manifest.machine.server != before
            and DaemonFiles(Home.locate(), "server", before.name).pid()
        ):
            raise CommandError("the server is running; run `culture down` before you change it")
        refuse_renamed_server(replace(manifest.machine, path=path))
        manifest.save()
    print(f"Wrote {path}.", flush=True)


def _welcome(machine: MachineConfig, server: dict[str, Any], login: dict[str, str]) -> str:
    agents = [
        agent
        for agent in load_agents(machine).values()
        if not isinstance(agent, ConfigError) and not agent.archived and agent.channels
    ]
    channel = agents[0].channels[0] if agents else "#general"
    clients = _CLIENTS.format(
        link=login_link(machine.server, server, login["account"], local=True),
        terms=LINK_TERMS,
        network=machine.server.name,
        host=reachable(server["host"]),
        port=server["port"],
        channel=channel,
        account=full_nick(machine.server.name, login["account"]),
        password=login["password"],
    )
    if not agents:
        return clients
    nick = agents[0].nick
    greeting = f"{clients}\nThen say in {channel}:\n\n  @{nick} hello"
    if agent_row(nick, None)["state"] == Activity.SLEEPING:
        return f"{greeting}\n\n{nick} is asleep, and answers after `culture agent wake {nick}`."
    return greeting


def _down(arguments: Namespace) -> None:
    agents = running_agents(arguments)
    servers = running_servers(arguments)
    if not agents and not servers:
        print("Nothing is running.")
    # The agents go first, so that their last words reach the server.
    processes.stop(agents, now=arguments.now)
    processes.stop(servers)
    end_strays(Home.locate())
