"""``twistd culture-server``."""

import gc
import os
import resource
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from os.path import abspath
from pathlib import Path
from typing import TYPE_CHECKING

from twisted.application.service import IService
from twisted.internet.error import CannotListenError
from twisted.python import usage

from culture.config import values
from culture.config.home import Home
from culture.config.loading import load_machine
from culture.config.machine import MachineConfig
from culture.config.mesh import LINKS_VARIABLE, link_flag
from culture.services.daemon import Daemon, exit_on_config_error, log_warning
from culture.services.logs import conceal
from culture.services.signals import Signals
from culture.sqlite import StorageFault

if TYPE_CHECKING:
    from culture.services.listening import ServerService


def _port(text: str) -> int:
    return int(values.Between(0, 65535)(values.integer(text)))


def _path(text: str) -> Path:
    return Path(abspath(Path(text).expanduser()))


_FLAGS: dict[str, tuple[str, Callable[[str], object]]] = {
    "name": ("The server's name, and the start of every nick.", values.server_name),
    "host": ("The address to listen on.", values.host),
    "port": ("The IRC port.", _port),
    "http-port": ("The port of the console and the WebSocket.", _port),
    "data-dir": ("Where the database is kept.", _path),
}


class Options(usage.Options):
    optParameters = (
        ("config", None, None, "Use this instead of ~/.culture/server.yaml.", _path),
        ("started-as", None, None, "Keep this name if the config has another by now."),
        *((flag, None, None, summary, kind) for flag, (summary, kind) in _FLAGS.items()),
    )

    def __init__(self) -> None:
        super().__init__()
        self["links"] = []
        for link in os.environ.pop(LINKS_VARIABLE, "").splitlines():
            self.opt_link(link)

    def opt_link(self, text: str) -> None:
        """Link to a server: name:host:port:password[:trust]. It may be repeated."""
        try:
            link_flag(text)
        except ValueError as error:
            raise usage.UsageError(str(error)) from None
        self["links"].append(text)


class CannotStart(SystemExit, Exception):
    """Exits with no traceback. A forked twistd waits for ever unless it is an Exception too."""


class _ServerDaemon(Daemon):
    def __init__(self, home: Home, name: str, server: "ServerService") -> None:
        super().__init__(home, "server", name)
        self._server = server
        server.setServiceParent(self)

    def startService(self) -> None:
        with suppress(ValueError, OSError):  # Each client takes a descriptor.
            _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        # A busy turn holds thousands of events, none of them in a cycle.
        gc.set_threshold(50_000)
        try:
            super().startService()
        except (StorageFault, CannotListenError) as error:
            raise CannotStart(error) from None

    def publish(self, **facts: object) -> None:
        super().publish(**self._server.addresses, data_dir=self._server.chat.data_dir, **facts)


def makeService(options: Options) -> IService:
    # Importing Twisted's IRC module installs a reactor, and twistd must first get to choose one.
    from culture.net.reactor import reactor
    from culture.services.listening import ServerService

    home = Home.locate()
    flags = {flag.replace("-", "_"): options[flag] for flag in _FLAGS if options[flag] is not None}

    def read(path: Path | None) -> MachineConfig:
        machine = load_machine(path, log_warning)
        flagged = (link_flag(text, machine.links) for text in options["links"])
        links = {**machine.links, **dict(flagged)}
        conceal(machine.server.password, *machine.server.opers.values(), machine.webhooks.url)
        return replace(machine, server=replace(machine.server, **flags), links=links)

    with exit_on_config_error():
        machine = read(options["config"])
        if options["started-as"] not in (None, machine.server.name):
            # A crash must not carry out a rename: the agents that are running have the old name.
            flags["name"] = options["started-as"]
            machine = read(options["config"])
        server = ServerService(reactor, machine, home)
    daemon = _ServerDaemon(home, machine.server.name, server)
    signals = Signals(reactor, daemon.publish, lambda: server.reload(read(machine.path)))
    signals.setServiceParent(daemon)
    return daemon
