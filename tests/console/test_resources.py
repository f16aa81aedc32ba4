"""The console's side of the HTTP listener, and the process that renders for it."""

import json
import posixpath
import re
import subprocess
import sys
from pathlib import Path

import psutil
import treq
from twisted.internet import reactor
from twisted.internet.task import Clock
from twisted.trial.unittest import TestCase

from culture.console import renderer
from culture.console.renderer import MAX_CHARACTERS, UNRENDERED, Renderer
from culture.console.resources import MAX_TEXTS, PAGE
from culture.testing.local_server import LocalServer
from culture.testing.waiting import wait_until


class ResourceTests(TestCase):
    def setUp(self):
        self.spark = LocalServer(reactor, Path(self.mktemp()))
        self.addCleanup(self.spark.stop)
        self.spark.add_account("ori")

    async def fetch(self, path, body=None, **headers):
        url = f"http://127.0.0.1:{self.spark.http_port}{path}"
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        method = "GET" if body is None else "POST"
        response = await treq.request(method, url, data=body, headers=named, persistent=False)
        return response, await response.content()

    async def code(self, path, body=None, **headers):
        return (await self.fetch(path, body, **headers))[0].code

    def login(self, once=False):
        server = self.spark.server
        return f"ori {server.tokens.issue(server.accounts.find('ori'), once=once)}"

    async def test_the_page_may_load_nothing_from_elsewhere(self):
        response, page = await self.fetch("/")
        [policy] = response.headers.getRawHeaders("content-security-policy")
        rules = dict(rule.split(" ", 1) for rule in policy.split("; "))
        self.assertIn(b"<title>Culture</title>", page)
        self.assertEqual((rules["default-src"], rules["frame-ancestors"]), ("'none'", "'none'"))
        self.assertEqual(rules.pop("img-src"), "'self' blob:")
        self.assertEqual(set(rules.values()), {"'none'", "'self'", "'script'"})

    async def test_every_file_that_is_named_is_served_and_no_other_is_shipped(self):
        waiting, served = ["/"], set()
        while waiting:
            path = waiting.pop()
            response, content = await self.fetch(path)
            self.assertEqual(response.code, 200, path)
            served.add(path)
            names = re.findall(r'(?:from |href=|src=)"([^"]+)"', content.decode("latin-1"))
            named = {posixpath.normpath(posixpath.join(posixpath.dirname(path), n)) for n in names}
            waiting += named - served - set(waiting)
        self.assertEqual(len(served), sum(path.is_file() for path in PAGE.rglob("*")))

    async def test_an_unchanged_file_is_not_sent_again(self):
        response, _ = await self.fetch("/_console/main.js")
        [etag] = response.headers.getRawHeaders("etag")
        self.assertEqual(await self.code("/_console/main.js", if_none_match=etag), 304)

    async def test_nothing_outside_the_page_is_served(self):
        for path in ("/_console/../resources.py", "/_console/irc", "/_console/none.js"):
            self.assertEqual(await self.code(path), 404, path)

    async def test_another_sites_name_or_page_is_refused(self):
        self.assertEqual(await self.code("/", host="elsewhere.test"), 403)
        headers = {"origin": "http://elsewhere.test", "x_culture_login": self.login()}
        self.assertEqual(await self.code("/_console/render", b"[]", **headers), 403)

    async def test_rendering_is_for_those_who_are_logged_in(self):
        for login in ("", "ori wrong", self.login(once=True)):
            self.assertEqual(await self.code("/_console/render", b"[]", x_culture_login=login), 403)
        texts = json.dumps(["*é*", "x" * (MAX_CHARACTERS + 1), "\ud800"]).encode()
        _, trees = await self.fetch("/_console/render", texts, x_culture_login=self.login())
        self.assertEqual(
            json.loads(trees), [[["p", {}, ["em", {}, "é"]]], None, [["p", {}, "\ud800"]]]
        )

    async def test_a_bad_body_is_refused(self):
        too_many = json.dumps([""] * (MAX_TEXTS + 1)).encode()
        for body in (b"\xff", b"{}", b"[1]", b"[" * 100_000, too_many):
            code = await self.code("/_console/render", body, x_culture_login=self.login())
            self.assertEqual(code, 400, body[:10])


class Spawner(Clock):
    def spawnProcess(self, *args, **kwargs):
        self.pid = reactor.spawnProcess(*args, **kwargs).pid


class RendererTests(TestCase):
    async def setUp(self):
        self.clock = Spawner()
        self.renderer = Renderer(self.clock)
        self.addCleanup(self.renderer.stop)
        await self.check_it_renders()

    async def check_it_renders(self):
        self.assertEqual(await self.renderer.render("x"), b'[["p",{},"x"]]')

    async def test_the_process_ends_when_idle_and_comes_back_when_needed(self):
        self.clock.advance(renderer.IDLE_SECONDS)
        await wait_until(reactor, lambda: not psutil.pid_exists(self.clock.pid), "it to end")
        await self.check_it_renders()

    async def test_one_that_hangs_is_replaced(self):
        psutil.Process(self.clock.pid).suspend()
        reactor.callLater(0, self.clock.advance, renderer.PATIENCE_SECONDS)
        self.assertEqual(await self.renderer.render("x"), UNRENDERED)
        await self.check_it_renders()


class ImportTests(TestCase):
    def test_the_server_itself_never_loads_the_renderers(self):
        probe = "import sys, culture.services.listening; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
        self.assertIn("culture.console.resources", loaded)
        self.assertEqual({"markdown_it", "pygments"} & set(loaded), set())
