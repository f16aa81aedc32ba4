"""The server as a service: its ports, and what is behind them."""

import socket
from typing import Any

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.internet.error import CannotListenError
from twisted.internet.interfaces import IProtocolFactory
from twisted.logger import Logger
from twisted.protocols.tls import TLSMemoryBIOFactory

from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError, Problem
from culture.config.server import ServerConfig
from culture.console.renderer import Renderer
from culture.console.resources import Console
from culture.net.certificates import ServerCertificate
from culture.net.interfaces import IReactor
from culture.server.core.callers import IN_CLEAR
from culture.server.federation.mesh import Unlinkable
from culture.server.federation.settings import read_plan
from culture.server.listeners.callers import caller_of
from culture.server.listeners.eager import EagerPort
from culture.server.listeners.http import LimitedByAddress, WebSite
from culture.server.listeners.irc import AgentIRCFactory
from culture.services.chat.server import ChatServer
from culture.services.chat.wiring import make_server
from culture.services.server_reload import changed_keys, take_up, with_listener
from culture.services.signals import Reloaded
from culture.services.telemetry import plan_recorder
from culture.sqlite import StorageFault

_BACKLOG = 1024
_log = Logger()


class ServerService(Service):
    chat: ChatServer

    def __init__(self, reactor: IReactor, machine: MachineConfig, home: Home) -> None:
        """Raises `ConfigError`."""
        self._reactor = reactor
        self._machine = machine
        self._home = home
        self._recorder = plan_recorder(machine, "server", machine.server.name)
        read_plan(machine, home)  # Its faults are the config's, and are told before the fork.
        tls = machine.server.tls
        self._certificate = ServerCertificate(tls.certificate, tls.key) if tls.certificate else None
        self._ports: list[EagerPort] = []
        self.addresses: dict[str, Any] = {}

    def startService(self) -> None:
        """Raises `StorageFault` or `CannotListenError`."""
        self.chat = make_server(
            self._reactor, self._machine, self._home, make_recorder=self._recorder
        )
        self._renderer = Renderer(self._reactor)
        self.chat.start()
        try:
            self._listen_on_all()
        except CannotListenError:
            Deferred.fromCoroutine(self._stop())
            raise
        super().startService()
        _log.info("Listening: {addresses}", addresses=self.addresses)

    def stopService(self) -> Deferred[None] | None:
        if not self.running:
            return None
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    def reload(self, new: MachineConfig) -> Reloaded:
        """Raises `ConfigError`. If the fault is the config's, nothing has changed."""
        old = self._machine
        if new.server.name != old.server.name:
            # An emptied file has this sign too, and must not lift a password.
            cause = f"server.name is no longer {old.server.name}; a new name needs a restart"
            raise ConfigError([Problem(new.path or self._home.config, None, cause)])
        links, renewed = read_plan(take_up(old, new), self._home).links, False
        try:
            self.chat.links.check(links)
            if self._certificate is not None:
                renewed = self._certificate.reload()
            elif (tls := new.server.tls).certificate is not None:
                machine = with_listener(old, new)
                self._listen_with_tls(machine.server, ServerCertificate(tls.certificate, tls.key))
                self._machine = machine
            relinked = self.chat.links.take_up(links)
        except (Unlinkable, CannotListenError, StorageFault) as error:
            raise ConfigError([Problem(new.path or self._home.config, None, str(error))]) from None
        self._machine = take_up(self._machine, new)
        self._take_up_certificate()
        self.chat.reconfigure(self._machine)
        taken = [key for key in changed_keys(old, self._machine) if key != "links"]
        taken += [*(f"links.{name}" for name in relinked), *["its certificate"] * renewed]
        summary = f"it took up {', '.join(taken)}" if taken else "it had nothing to take up"
        return Reloaded(summary, changed_keys(self._machine, new))

    def _listen_on_all(self) -> None:
        config, reception = self._machine.server, self.chat.reception
        irc = AgentIRCFactory(reception)
        origins, root = self.chat.origins, self.chat.web_root
        is_lasting = self.chat.tokens.is_lasting
        Console(origins, is_lasting, self._renderer, self._refusal_of_secrets).mount(root)
        self._site = WebSite(reception, origins, root)
        site = LimitedByAddress(reception, self._site)
        self.addresses = {
            "host": config.host,
            "port": self._listen(config.host, config.port, irc),
            "http_port": self._listen(config.http_host or config.host, config.http_port, site),
            "tls_port": None,
            "https_port": None,
        }
        self.chat.web_addresses.serve(self.addresses["http_port"])
        if self._certificate is not None:
            self._listen_with_tls(config, self._certificate)
        self._take_up_certificate()

    def _refusal_of_secrets(self, request: Any) -> str | None:
        return None if caller_of(request, self.chat.proxies).may_send_secrets else IN_CLEAR

    def _listen_with_tls(self, config: ServerConfig, certificate: ServerCertificate) -> None:
        secure = TLSMemoryBIOFactory(certificate, False, AgentIRCFactory(self.chat.reception))
        host = config.tls.host or config.host
        self.addresses["tls_port"] = self._listen(host, config.tls.port, secure)
        self._certificate = certificate

    def _take_up_certificate(self) -> None:
        """Serve HTTPS under its names, which may be new."""
        config, web = self._machine.server, self.chat.web_addresses
        if (certificate := self._certificate) is not None:
            host = config.tls.host or config.host
            self.chat.origins.certify([host, *certificate.names])
            if port := self.addresses["https_port"] or self._listen_with_https(host, certificate):
                self.addresses["https_port"] = port
                web.serve_tls(port, host, certificate.names)
        self.addresses.update(local_url=web.local, public_url=web.public)

    def _listen_with_https(self, host: str, certificate: ServerCertificate) -> int | None:
        """A port that is taken must not stop the chat and the links. Each reload tries again."""
        if (port := self._machine.server.tls.http_port) is None:
            return None
        secure = TLSMemoryBIOFactory(certificate, False, self._site)
        try:
            return self._listen(host, port, LimitedByAddress(self.chat.reception, secure))
        except CannotListenError as error:
            _log.error("No HTTPS: {error} Choose another server.tls.http_port", error=error)
            return None

    def _listen(self, host: str, port: int, factory: IProtocolFactory) -> int:
        """Returns the port, which with 0 is the system's choice. IPv4 is preferred for a name."""
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise CannotListenError(host, port, error) from None
        interface = min(found, key=lambda address: address[0] != socket.AF_INET)[4][0]
        flush = self.chat.log.flush
        listening = EagerPort(self._reactor, str(interface), port, factory, _BACKLOG, flush)
        listening.startListening()
        self._ports.append(listening)
        return int(listening.getHost().port)

    async def _stop(self) -> None:
        closing = [port.stopListening() for port in self._ports]
        self._ports = []
        await self.chat.stop()
        await self._renderer.stop()
        for closed in filter(None, closing):
            await closed
