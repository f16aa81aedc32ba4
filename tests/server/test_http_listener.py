"""The limit that the HTTP listener puts on a request's body."""

from twisted.web.resource import Resource

from culture.server.listeners.http import MAX_BODY_BYTES
from tests.server.bots.case import Caller
from tests.server.case import ServerCase


class Sink(Resource):
    def __init__(self):
        super().__init__()
        self.sizes = []

    def render_POST(self, request):
        self.sizes.append(len(request.content.read()))
        return b""


class BodyLimitTests(ServerCase):
    def setUp(self):
        super().setUp()
        self.sink = Sink()
        self.network.server.web_root.putChild(b"sink", self.sink)

    def post(self, header, body=b""):
        caller = Caller()
        self.network.connect_web(caller)
        caller.transport.write(f"POST /sink HTTP/1.1\r\n{header}\r\n\r\n".encode() + body)
        self.network.pump()
        return caller.answer.status

    def post_in_chunks(self, *sizes):
        body = b"".join(b"%x\r\n%s\r\n" % (size, b"x" * size) for size in (*sizes, 0))
        return self.post("Transfer-Encoding: chunked", body)

    def test_a_body_at_the_limit_arrives_whole(self):
        self.assertEqual(self.post_in_chunks(MAX_BODY_BYTES - 1, 1), 200)
        self.assertEqual(self.sink.sizes, [MAX_BODY_BYTES])

    def test_a_length_over_the_limit_is_refused_before_the_body_comes(self):
        self.assertEqual(self.post(f"Content-Length: {MAX_BODY_BYTES + 1}"), 413)

    def test_chunks_over_the_limit_are_refused_and_no_resource_sees_their_start(self):
        self.assertEqual(self.post_in_chunks(MAX_BODY_BYTES, 1), 413)
        self.assertEqual(self.sink.sizes, [])
