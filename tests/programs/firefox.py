"""Debian's Firefox, driven by its Marionette protocol. Playwright drives only its own build."""

import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PATIENCE = 60
ENTER, TAB = "\ue007", "\ue004"

_FIND = """
    const [selector, text] = arguments;
    return [...document.querySelectorAll(selector)].find(
        (each) => each.checkVisibility() && each.textContent.includes(text));
"""


@contextmanager
def running(program):
    """A Firefox with a new profile. It looks up no name, and reaches only loopback."""
    with ExitStack() as stack:
        profile = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="firefox-")))
        # A proxy that refuses everything. Firefox never uses a proxy for loopback.
        dead_end = stack.enter_context(socket.socket())
        dead_end.bind(("127.0.0.1", 0))
        preferences = {
            "marionette.port": 0,
            "network.dns.disabled": True,
            "network.trr.mode": 5,
            "network.proxy.type": 1,
            "network.proxy.socks": "127.0.0.1",
            "network.proxy.socks_port": dead_end.getsockname()[1],
            "network.proxy.failover_direct": False,
            "network.proxy.allow_bypass": False,
        }
        lines = (f'user_pref("{name}", {json.dumps(to)});\n' for name, to in preferences.items())
        (profile / "user.js").write_text("".join(lines))
        process = stack.enter_context(
            subprocess.Popen(
                [program, "--headless", "--marionette", "--no-remote", "--profile", profile],
                env={"PATH": os.environ["PATH"], "HOME": str(profile)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        )
        stack.callback(process.terminate)
        announced = profile / "MarionetteActivePort"
        port = _eventually(lambda: announced.exists() and announced.read_text(), "Firefox's port")
        connection = socket.create_connection(("127.0.0.1", int(port)), PATIENCE)
        yield Firefox(stack.enter_context(stack.enter_context(connection).makefile("rwb")))


def _eventually(function, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := function()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Gave up waiting for {what}")
        time.sleep(0.05)
    return result


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()  # The greeting.
        self._ask("NewSession")
        self._ask("SetWindowRect", width=1280, height=800)

    def open(self, url):
        self._ask("Navigate", url=url)

    def find(self, selector, text=""):
        """Wait for a visible element that has this text in it, and give its id."""

        def look():
            return self._ask("ExecuteScript", script=_FIND, args=[selector, text])["value"]

        [element] = _eventually(look, f"{selector} with {text!r}").values()
        return element

    def click(self, selector, text=""):
        self._act("ElementClick", selector, text)

    def type(self, selector, keys):
        self._act("ElementSendKeys", selector, "", text=keys)

    def _act(self, command, selector, having, **parameters):
        def attempt():
            try:
                return self._ask(command, id=self.find(selector, having), **parameters)
            except _Redrawn:
                return None

        _eventually(attempt, f"{selector} to stay in place")

    def _ask(self, command, **parameters):
        request = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(request), request))
        self._stream.flush()
        _, _, error, result = self._read()
        if error:
            kind = _Redrawn if error["error"] == "stale element reference" else AssertionError
            raise kind(f"{command}: {error['message']}")
        return result

    def _read(self):
        digits = b""
        while (byte := self._stream.read(1)).isdigit():
            digits += byte
        if not byte:
            raise ConnectionError("Firefox has gone.")
        return json.loads(self._stream.read(int(digits)))


class _Redrawn(Exception):
    """The page replaced an element between finding it and using it."""
