"""A backend translates one coding program. Everything else is the harness's job."""

from collections.abc import Mapping
from dataclasses import dataclass

from twisted.internet.defer import Deferred
from zope.interface import Attribute, Interface

from culture.contracts.events import Decision, PermissionRequest, RunnerEvent, TurnEnd
from culture.contracts.settings import RunnerSettings, ToolReply
from culture.net.interfaces import IReactor


class BackendError(Exception):
    """The program cannot do what was asked. The message gives the cause and, if known, the cure."""


@dataclass(frozen=True)
class Readiness:
    """Whether a program can be used, and what to do if it cannot."""

    installed: bool
    logged_in: bool | None  # None when the program gives no way to tell.
    cure: str = ""
    credential: str = ""  # What it would log in with, such as a variable's name. Never the secret.


class IRunnerHost(Interface):
    """The harness, as a runner sees it. Call it only from the reactor's thread."""

    def report(event: RunnerEvent) -> None:
        """Take note of something that the program did."""

    def permit(request: PermissionRequest) -> Deferred[Decision]:
        """Decide on an action. May take minutes; cancel it if the answer is no longer needed."""

    def call_tool(name: str, arguments: Mapping[str, object]) -> Deferred[ToolReply]:
        """Run one of `RunnerSettings.tools`. May take minutes, and may be cancelled."""


class IRunner(Interface):
    """One run of a program, holding one session. The host starts one turn at a time."""

    def start() -> Deferred[None]:
        """Start the program and open the session, or fail with `BackendError`."""

    def prompt(text: str) -> Deferred[TurnEnd]:
        """
        Run a turn. ``text`` reaches the model as it is: no command is run, no file attached.

        Always fires with a `TurnEnd`. If the program dies, `Exited` is reported first.
        """

    def steer(text: str) -> Deferred[bool]:
        """Add to the running turn. False if the program cannot, or the turn is over."""

    def cancel() -> Deferred[None]:
        """End the running turn, if there is one, and its commands. The session stays usable."""

    def compact() -> Deferred[None]:
        """Between turns: summarise the session's context, or fail with `BackendError`."""

    def clear() -> Deferred[None]:
        """Between turns: forget the conversation, or fail with `BackendError`."""

    def stop() -> Deferred[None]:
        """
        End the program and all that it started, within seconds.

        Safe at any time and more than once. A running turn ends as cancelled.
        """


class IBackend(Interface):
    """A plugin's descriptor. Importing it must import neither the reactor nor an SDK."""

    name: str = Attribute("The value of `backend` in culture.yaml.")
    default_model: str | None = Attribute("None leaves the choice to the program.")
    supervisor_model: str | None = Attribute("The default for supervising; None is the agent's.")
    option_names: frozenset[str] = Attribute("The keys of culture.yaml that this backend reads.")

    def check(environment: Mapping[str, str], options: Mapping[str, object]) -> Readiness:
        """Say whether the program is installed and logged in. May block; calls no model."""

    def create_runner(reactor: IReactor, settings: RunnerSettings, host: IRunnerHost) -> IRunner:
        """Make a runner, or raise `BackendError`. Nothing runs until its ``start``."""
