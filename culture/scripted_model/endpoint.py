"""The HTTP server that plays a script."""

import json
from collections import deque
from dataclasses import replace
from typing import cast

from twisted.internet.address import IPv4Address
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.interfaces import IListeningPort
from twisted.internet.protocol import ServerFactory
from twisted.internet.task import deferLater
from twisted.logger import Logger
from twisted.protocols.policies import WrappingFactory
from twisted.web.resource import Resource
from twisted.web.server import NOT_DONE_YET, Request, Site

from culture.net.interfaces import IReactor
from culture.scripted_model import anthropic, chat, gemini, responses, wire
from culture.scripted_model.replies import (
    CallTool,
    Fail,
    Hang,
    Overflow,
    Reply,
    Say,
    Script,
    Shell,
    UsageLimit,
    WriteFile,
)
from culture.scripted_model.request import ModelRequest

# By how the path ends.
_FORMATS: dict[str, wire.Format] = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}

# Each program's shell tool, and the argument that holds the command.
_SHELL_TOOLS = {
    "Bash": "command",
    "bash": "command",
    "exec_command": "cmd",
    "run_shell_command": "command",
}
# Each program's tool for a new file, and the arguments that hold the path and the content.
_WRITE_TOOLS = {
    "Write": ("file_path", "content"),
    "create": ("path", "file_text"),
    "write": ("filePath", "content"),
    "write_file": ("file_path", "content"),
}
# Codex's newer models call their tools from JavaScript, through this one.
_CODE_TOOL = "functions/exec"


class ScriptedModel:
    """
    Answers as ``script`` says, which may be replaced at any time.

    The last ``remember`` requests are in ``requests``.
    """

    _log = Logger()

    def __init__(self, reactor: IReactor, script: Script, remember: int = 10_000) -> None:
        self.script = script
        self.requests: deque[ModelRequest] = deque(maxlen=remember)
        self.url = ""  # With no path, once started.
        self._reactor = reactor
        self._port: IListeningPort | None = None
        self._connections = WrappingFactory(_QuietSite(_Root(self), timeout=None, reactor=reactor))

    def start(self) -> None:
        port = self._reactor.listenTCP(
            0, cast(ServerFactory, self._connections), interface="127.0.0.1"
        )
        self.url = f"http://127.0.0.1:{cast(IPv4Address, port.getHost()).port}"
        self._port = port

    async def stop(self) -> None:
        port, self._port = self._port, None
        if port is not None:
            await maybeDeferred(port.stopListening)
        for connection in list(self._connections.protocols):
            connection.transport.abortConnection()
        await deferLater(self._reactor, 0)  # An abort takes effect on the reactor's next turn.

    async def _serve(self, http: Request, api: wire.Format) -> None:
        lost: list[object] = []
        http.notifyFinish().addErrback(lost.append)
        try:
            request = _read(http, api)
            self.requests.append(request)
            reply = self.script(request)
            while isinstance(reply, Hang):
                reply = await reply.when_released()
            outcome = self._render(api, request, reply)
        except Exception as error:
            self._log.failure("The scripted model could not answer")
            outcome = Fail(400, f"the scripted model could not answer: {error!r}")
        if not lost:
            _write(http, api, outcome)

    def _render(self, api: wire.Format, request: ModelRequest, reply: Reply) -> wire.Body | Fail:
        match reply:
            case Say(text):
                return api.answer(request, wire.Answer(text))
            case Shell() | CallTool():
                return api.answer(request, _call(request, reply))
            case WriteFile():
                return api.answer(request, _call(request, _writing(request, reply)))
            case UsageLimit(seconds):
                return api.usage_limit(seconds, int(self._reactor.seconds()))
            case Overflow():
                return api.overflow()
            case Fail():
                return reply
        raise TypeError(f"a script must return a reply, not {reply!r}")


def _call(request: ModelRequest, reply: Shell | CallTool) -> wire.Answer:
    if _CODE_TOOL in request.tools:
        return wire.Answer(reply.text, _CODE_TOOL, code=_as_code(reply))
    if isinstance(reply, CallTool):
        if tool := request.offered(reply.name):
            return wire.Answer(reply.text, tool, dict(reply.arguments))
    else:
        for tool in request.tools:
            if key := _SHELL_TOOLS.get(tool.rpartition("/")[2]):
                described = {"description": "Run a command"} if key == "command" else {}
                return wire.Answer(reply.text, tool, {key: reply.command, **described})
    # Not an error: programs also ask for titles and summaries, with no tools.
    return wire.Answer(f"No tool was offered for {reply}.")


def _writing(request: ModelRequest, reply: WriteFile) -> Shell | CallTool:
    for tool, (path, content) in _WRITE_TOOLS.items():
        if tool in request.tools:
            return CallTool(tool, {path: reply.path, content: reply.content})
    # Codex takes this command for an edit, and runs no shell.
    lines = "".join(f"+{line}\n" for line in reply.content.removesuffix("\n").split("\n"))
    patch = f"*** Begin Patch\n*** Add File: {reply.path}\n{lines}*** End Patch"
    return Shell(f"apply_patch <<'END'\n{patch}\nEND")


def _as_code(reply: Shell | CallTool) -> str:
    if isinstance(reply, Shell):
        reply = CallTool("exec_command", {"cmd": reply.command})
    return f"text(await tools.{reply.name}({json.dumps(dict(reply.arguments))}))"


def _read(http: Request, api: wire.Format) -> ModelRequest:
    assert http.content is not None
    headers = {name.decode(): value.decode() for name, value in http.getAllHeaders().items()}
    return replace(api.parse(http.path.decode(), json.load(http.content)), headers=headers)


def _write(http: Request, api: wire.Format, outcome: wire.Body | Fail) -> None:
    if isinstance(outcome, Fail):
        http.setResponseCode(outcome.status)
        for name, value in outcome.headers.items():
            http.setHeader(name, value)
        outcome = wire.as_json(api.error(outcome))
    http.setHeader("content-type", outcome.content_type)
    http.setHeader("content-length", str(len(outcome.data)))
    http.write(outcome.data)
    http.finish()


class _Root(Resource):
    isLeaf = True

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__()
        self._model = model

    def render(self, request: Request) -> bytes | int:
        for ending, api in _FORMATS.items():
            if request.method == b"POST" and request.path.endswith(ending.encode()):
                Deferred.fromCoroutine(self._model._serve(request, api))
                return NOT_DONE_YET
        request.setResponseCode(404)
        return b"{}"


class _QuietSite(Site):
    def log(self, request: object) -> None:
        """Keep no access log."""
