"""A backend whose turns the test plays."""

from twisted.internet.defer import Deferred, fail, succeed
from zope.interface import implementer

from culture.contracts.events import (
    Exited,
    Outcome,
    PermissionRequest,
    SessionStarted,
    ToolCall,
    ToolResult,
    TurnEnd,
)
from culture.contracts.interfaces import BackendError, IRunner
from culture.contracts.optional import IAttachable, TerminalCommand


@implementer(IAttachable)
class FakeBackend:
    """`script` turns a prompt into the answer, a `TurnEnd`, or None for a turn that runs on."""

    name = "fake"
    default_model = "large"
    supervisor_model = "small"

    def __init__(self, script=lambda prompt: None):
        self.script = script
        self.runners, self.prompts, self.steered, self.chores = [], [], [], []
        self.heard = {}  # The prompts of each session.
        self.start_error = self.compact_error = None
        self.started = self.compacted = None  # Deferreds, for when these take time.
        self.models = ("large", "small")
        self.checks_model, self.lost = False, set()
        self.can_steer = self.can_cancel = True

    def terminal_command(self, settings):
        return TerminalCommand(("fake", "--resume", settings.resume), settings.environment)

    def create_runner(self, reactor, settings, host):
        self.runners.append(FakeRunner(self, settings, host))
        return self.runners[-1]


@implementer(IRunner)
class FakeRunner:
    def __init__(self, backend, settings, host):
        self.backend, self.settings, self.host = backend, settings, host
        known = None if settings.resume in backend.lost else settings.resume
        self.session = known or f"session {len(backend.runners)}"
        self.running = False
        self.turn = None

    def start(self):
        if self.backend.start_error:
            return fail(BackendError(self.backend.start_error))
        if self.backend.checks_model and self.settings.model not in self.backend.models:
            return fail(BackendError(f"no such model; use {', '.join(self.backend.models)}"))
        self.running = True
        resumed = self.session == self.settings.resume
        model, offered = self.settings.model, self.backend.models
        self.host.report(SessionStarted(self.session, resumed, model, offered, "FAKE_KEY"))
        return self.backend.started or succeed(None)

    def prompt(self, text):
        assert self.running and self.turn is None
        self.backend.prompts.append(text)
        self.backend.heard.setdefault(self.session, []).append(text)
        turn = self.turn = Deferred()
        if self.settings.model not in self.backend.models:
            self.end(TurnEnd(Outcome.FAILED, error="no such model"))
        elif (end := self.backend.script(text)) is not None:
            self.end(end)
        return turn

    def steer(self, text):
        if self.backend.can_steer:
            self.backend.steered.append(text)
        return succeed(self.backend.can_steer)

    def cancel(self):
        if self.turn and self.backend.can_cancel:
            self.end(TurnEnd(Outcome.CANCELLED))
        return succeed(None)

    def compact(self):
        self.backend.chores.append("compact")
        error = self.backend.compact_error
        return fail(BackendError(error)) if error else self.backend.compacted or succeed(None)

    def clear(self):
        self.backend.chores.append("clear")
        self.session += ", cleared"
        self.host.report(SessionStarted(self.session))
        return succeed(None)

    def stop(self):
        alive, self.running = self.running, False
        if alive and self.turn:
            self.end(TurnEnd(Outcome.CANCELLED))
        return succeed(None)

    def end(self, end):
        turn, self.turn = self.turn, None
        turn.callback(TurnEnd(Outcome.COMPLETED, end) if isinstance(end, str) else end)

    def die(self, reason="killed by signal 9"):
        self.running = False
        self.host.report(Exited(reason))
        if self.turn:
            self.end(TurnEnd(Outcome.CRASHED, error=reason))

    def run(self, command, output="", failed=False):
        self.host.report(ToolCall("call", "shell", command))
        self.host.report(ToolResult("call", output, failed))

    def wants(self, command, change=""):
        return self.host.permit(PermissionRequest("shell", command, change))
