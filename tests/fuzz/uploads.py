"""Files: requests to the file host, and the pictures that go to a model."""

from twisted.internet.protocol import Protocol
from twisted.trial.unittest import SynchronousTestCase

from culture.backends.common.image_formats import size_of
from culture.protocol.files import MAX_NAME_BYTES, safe_name
from culture.server.files.sniffing import sniff
from tests.backends.common.test_images import THREE_BY_TWO
from tests.fuzz.target import Target, text_of
from tests.server.files.case import PNG, FilesCase, basic

_LOGIN = f"Host: localhost:7680\nAuthorization: {basic('ann')['Authorization']}\n"


class Uploads(Target, FilesCase):
    """Any HTTP logs no fault, puts no file under another name, and leaves the others served."""

    lifetime = 100

    def setUp(self):
        super().setUp()
        self.known = self.upload()
        self.say(self.ann, "#open", self.known)

    def seeds(self):
        post, get = f"POST /files HTTP/1.1\n{_LOGIN}", "GET /files/$id/a.png HTTP/1.1\n"
        return [
            f'{post}Content-Disposition: inline; filename="a b.txt"\nContent-Length: 2\n\nhi',
            f"{post}Content-Disposition: x; filename*=UTF-8''%C3%A9\nContent-Length: 0\n\n",
            f"{post}Transfer-Encoding: chunked\nExpect: 100-continue\n\n2\nhi\n0\n\n{get}\n",
            f"{post}Origin: http://localhost:7680\nContent-Type: text/html\nContent-Length: 9\n\n<",
            f'{get}{_LOGIN}Range: bytes=1-5\nIf-Range: "x"\nIf-None-Match: *\n\n',
            f"HEAD /files/{'0' * 32} HTTP/1.1\n{_LOGIN}Range: bytes=-1\n\n",
            "OPTIONS /files HTTP/1.0\n\n",
        ]

    def feed(self, data):
        client = Protocol()
        wire = self.network.connect_web(client)
        client.transport.write(data.replace(b"\n", b"\r\n").replace(b"$id", self.known.id.encode()))
        self.network.pump()
        wire.cut()
        self.network.pump()
        for name in self.on_disk():
            self.assertRegex(name, r"\A[0-9a-f]{32}\Z")
        self.assertEqual(self.get(self.known).body, PNG)


class Pictures(Target, SynchronousTestCase):
    """Any bytes are a picture with a size or are none, and make a name that is no path."""

    def seeds(self):
        # As Latin-1, because seeds are text.
        return ["../a\\.b c.png", *(data.decode("latin-1") for data in THREE_BY_TWO.values())]

    def feed(self, data):
        picture = text_of(data).encode("latin-1", errors="ignore")
        if size := size_of(picture, sniff(picture)):
            self.assertGreater(min(size), 0)
        name = safe_name(text_of(data))
        self.assertRegex(name, r"\A[^./\\\0\n-][^/\\\0\n]*\Z")
        self.assertLessEqual(len(name.encode()), MAX_NAME_BYTES)
