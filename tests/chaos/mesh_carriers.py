"""The two ways in which the three servers of a storm are linked, and how each can fail."""

import asyncio
from contextlib import suppress
from itertools import permutations

from culture.config.home import Home
from culture.config.saving import save
from culture.testing.requirements import require_extra, require_program
from tests.chaos.processes import Process
from tests.chaos.proxy import Proxy
from tests.net.ports import free_ports


class Carrier:
    def __init__(self, root):
        self.faults = [self._swallow, self._swallow]
        self._root = root
        self._proxies = []

    async def stop(self):
        for proxy in self._proxies:
            proxy.stop()

    async def _proxy_port(self, port):
        self._proxies.append(await Proxy(port).start())
        return self._proxies[-1].port

    async def _swallow(self, chance):
        """Nobody resets the connection: the servers must notice."""
        if connected := [proxy for proxy in self._proxies if proxy.connected]:
            directions = chance.choice(((True, True), (True, False), (False, True)))
            chance.choice(connected).swallow(*directions)
        return connected and "silent cut"


class DirectCarrier(Carrier):
    async def start(self, ports):
        """Returns each server's settings. Each dials both others."""
        settings = {name: {"links": {}} for name in ports}
        for name, other in permutations(ports, 2):
            port = await self._proxy_port(ports[other])
            settings[name]["links"][other] = {"host": "127.0.0.1", "port": port}
            home = Home(self._root / name)
            home.create(home.link_secret(other).parent)
            save(home.link_secret(other), f"the secret of {sorted((name, other))}")
        return settings


class NatsCarrier(Carrier):
    def __init__(self, root):
        super().__init__(root)
        require_extra("nats")
        self.faults.append(self._kill_leader)
        self._program = require_program("nats-server")
        self._nodes = {}

    async def start(self, ports):
        taken = free_ports(6)
        self._ports, routes = taken[:3], taken[3:]
        for number, (port, route) in enumerate(zip(self._ports, routes, strict=True)):
            name = f"nats{number}"
            self._nodes[name] = Process(
                [
                    *(self._program, "--name", name, "--addr", "127.0.0.1", "--port", port),
                    *("--jetstream", "--store_dir", self._root / name, "--cluster_name", "chaos"),
                    *("--cluster", f"nats://127.0.0.1:{route}"),
                    *("--routes", ",".join(f"nats://127.0.0.1:{each}" for each in routes)),
                ],
                self._root,
                name,
            )
        settings = {}
        for name in ports:
            urls = [f"nats://127.0.0.1:{await self._proxy_port(port)}" for port in self._ports]
            settings[name] = {"mesh": {"nats": {"servers": urls, "replicas": 3}}}
        return settings

    async def stop(self):
        await super().stop()
        for node in self._nodes.values():
            await node.stop()

    async def _kill_leader(self, chance):
        import nats

        async def ignore(error):
            pass

        with suppress(nats.errors.Error, OSError, TimeoutError):
            url = f"nats://127.0.0.1:{chance.choice(self._ports)}"
            connecting = nats.connect(url, allow_reconnect=False, error_cb=ignore)
            async with await asyncio.wait_for(connecting, 2) as client:
                stream = await client.jetstream(timeout=2).stream_info("culture")
            leader = self._nodes.get(stream.cluster.leader)
            return leader and leader.kill() and "stream leader killed"
        return None
