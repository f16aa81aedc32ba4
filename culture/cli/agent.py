"""``culture agent start``, ``stop`` and ``logs``."""

from argparse import ArgumentParser, Namespace

from culture.cli import processes
from culture.cli.agent_start import become_agent, start_agents
from culture.cli.choosing import agent_files, running_agents
from culture.cli.errors import CommandError
from culture.cli.logs import add_log_options, show_log
from culture.cli.settings import add_config_option, machine_config, registered_suffix
from culture.config.home import Home
from culture.services.strays import end_strays


def configure_start(parser: ArgumentParser) -> None:
    parser.epilog = "examples:\n  culture agent start reviewer\n  culture start --all"
    _add_choice(parser, "every registered agent that is not archived")
    parser.add_argument("--foreground", action="store_true", help="stay here, and print the log")
    parser.set_defaults(run=_start)


def configure_stop(parser: ArgumentParser) -> None:
    parser.epilog = "examples:\n  culture agent stop reviewer\n  culture stop --all"
    _add_choice(parser, "every running agent")
    add_now_option(parser)
    parser.set_defaults(run=_stop)


def configure_logs(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture agent logs reviewer --follow"
    parser.add_argument("agent", metavar="AGENT", help="a suffix or a nick")
    add_config_option(parser)
    add_log_options(parser)
    parser.set_defaults(run=lambda given: show_log(agent_files(given, given.agent), given))


def add_now_option(parser: ArgumentParser) -> None:
    parser.add_argument("--now", action="store_true", help="do not let a running turn finish")


def _add_choice(parser: ArgumentParser, everything: str) -> None:
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="a suffix or a nick")
    parser.add_argument("--all", action="store_true", help=everything)
    add_config_option(parser)


def _check_choice(arguments: Namespace, available: list[str]) -> None:
    if arguments.agents and arguments.all:
        raise CommandError("give either names or --all", 2)
    if not arguments.agents and not arguments.all and len(available) > 1:
        raise CommandError(f"say which agent ({', '.join(available)}), or use --all", 2)


def _start(arguments: Namespace) -> int:
    machine = machine_config(arguments)
    _check_choice(arguments, list(machine.agents))
    if not arguments.agents and not machine.agents:
        raise CommandError("no agent is registered; make one with `culture agent create`")
    if arguments.foreground:
        name, *others = arguments.agents or machine.agents
        if others:
            raise CommandError("--foreground runs one agent; name it", 2)
        become_agent(machine, name)
    named = list(dict.fromkeys(registered_suffix(machine, name) for name in arguments.agents))
    return start_agents(machine, named or machine.agents, skip_archived=not named)


def _stop(arguments: Namespace) -> None:
    running = running_agents(arguments)
    _check_choice(arguments, [files.name for files in running])
    chosen = [agent_files(arguments, name) for name in arguments.agents] or running
    if not chosen:
        print("No agent is running.")
    for files in chosen:
        if not files.is_wanted():
            print(f"{files.name} is not running.")
    processes.stop(chosen, now=arguments.now)
    if not arguments.agents:
        end_strays(Home.locate())
