"""What a backend may offer or use beyond `IBackend` and `IRunner`. Test with ``providedBy``."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from twisted.internet.defer import Deferred
from zope.interface import Interface

from culture.contracts.events import TurnEnd
from culture.contracts.settings import RunnerSettings


@dataclass(frozen=True)
class Choice:
    """One answer that the model suggests."""

    label: str
    description: str = ""


@dataclass(frozen=True)
class ModelQuestion:
    """A question that the model asks with its program's own tool."""

    text: str
    choices: tuple[Choice, ...] = ()
    several: bool = False  # More than one may be chosen.


class IQuestionHost(Interface):
    """A host that can put the model's questions to a person."""

    def ask(question: ModelQuestion) -> Deferred[tuple[str, ...]]:
        """
        The labels that were chosen, or the person's own words; nothing if nobody answered.

        May take minutes; cancel it if the answer is no longer needed.
        """


@dataclass(frozen=True)
class TerminalCommand:
    """How to run a program for a person, in the agent's directory."""

    arguments: tuple[str, ...]
    environment: Mapping[str, str] = field(repr=False)  # The whole of it.


class IAttachable(Interface):
    """A backend whose sessions a person can open in the program's own terminal interface."""

    def terminal_command(settings: RunnerSettings) -> TerminalCommand:
        """
        The command that resumes ``settings.resume``, or raise `BackendError`.

        No runner has the session meanwhile. The next one resumes it, with what was said.
        """


@dataclass(frozen=True)
class Image:
    """A picture that came with a request, saved on this machine."""

    path: Path
    type: str  # image/png, image/jpeg, image/gif or image/webp.


class IImageRunner(Interface):
    """A runner that can show pictures to its model."""

    def prompt_with_images(text: str, images: Sequence[Image]) -> Deferred[TurnEnd]:
        """
        Like `IRunner.prompt`, with the pictures beside the text.

        ``text`` names the path of each, so one that the program cannot take is just left out.
        """
