"""A server in memory, and plain HTTP to its file host."""

import json
from base64 import b64encode

from twisted.internet.protocol import Protocol

from culture.protocol.files import FileInfo, files_in
from culture.testing.lines import PASSWORD
from tests.server.case import HISTORY, ServerCase

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
CAPS = (*HISTORY, "draft/message-redaction")


def basic(name, password=PASSWORD):
    return {"Authorization": "Basic " + b64encode(f"{name}:{password}".encode()).decode()}


def link(info):
    return f"http://localhost:7680{info.path}"


class Exchange(Protocol):
    """One request, and what has come in answer."""

    def __init__(self, network, method, path, headers, address="127.0.0.1"):
        self.received, self.closed, self._pump = b"", False, network.pump
        self.wire = network.connect_web(self, address)
        fields = {"Host": "localhost:7680", "Connection": "close", **headers}
        lines = [f"{method} {path} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items()), "", ""]
        self.send("\r\n".join(lines).encode(errors="surrogateescape"))

    def send(self, data):
        self.transport.write(data)
        self._pump()
        return self

    def dataReceived(self, data):
        self.received += data

    def connectionLost(self, reason):
        self.closed = True

    @property
    def code(self):
        return int(self.received.split()[1]) if self.received else None

    @property
    def headers(self):
        lines = self.received.partition(b"\r\n\r\n")[0].decode().split("\r\n")[1:]
        return dict(line.split(": ", 1) for line in lines)

    @property
    def body(self):
        return self.received.partition(b"\r\n\r\n")[2]


def upload(network, content=PNG, name="shot.png", login="ann"):
    headers = {"Content-Length": len(content), "Content-Disposition": f'inline; filename="{name}"'}
    answer = Exchange(network, "POST", "/files", basic(login) | headers).send(content)
    assert answer.code == 201, answer.body
    return FileInfo.from_json(json.loads(answer.body))


class FilesCase(ServerCase):
    def serve(self, **settings):
        super().serve(**settings)
        self.ann, self.bob, self.eve = map(self.person, ("ann", "bob", "eve"))

    def person(self, name):
        return self.client(name, account=True, caps=CAPS, join="#open")

    def begin(self, headers, login="ann", **options):
        headers = {**(basic(login) if login else {}), **headers}
        return Exchange(self.network, "POST", "/files", headers, **options)

    def post(self, content=PNG, headers=(), login="ann", **options):
        headers = {"Content-Length": len(content), **dict(headers)}
        return self.begin(headers, login, **options).send(content)

    def upload(self, content=PNG, name="shot.png", login="ann"):
        return upload(self.network, content, name, login)

    def get(self, info, login=None, headers=(), method="GET", **options):
        headers = {**(basic(login) if login else {}), **dict(headers)}
        return Exchange(self.network, method, info.path, headers, **options)

    def say(self, client, target, info):
        """The message, as it is echoed."""
        [echo] = client.ask(f"PRIVMSG {target} :see {link(info)}")
        return echo

    def carried(self, client, target, info):
        return files_in(self.say(client, target, info).tags)

    def readers(self, info):
        return [each for each in (None, "ann", "bob", "eve") if self.get(info, each).code == 200]

    def on_disk(self):
        return sorted(path.name for path in self.network.server.data_dir.glob("files/*"))
