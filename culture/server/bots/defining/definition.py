"""``bot.yaml``."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from yaml import Node

from culture.config.document import Document
from culture.config.reader import Reader
from culture.config.values import Channels, HttpUrl, Prose, Suffix, matching
from culture.protocol.names import fold, is_nick
from culture.protocol.tasks import MAX_TEXT_CHARACTERS
from culture.server.bots.defining import schedules
from culture.server.bots.defining.filters import Filter
from culture.server.bots.defining.templates import Template
from culture.server.bots.system.events import BUILT_IN_TYPES

T = TypeVar("T")

# What a template may start from, for each kind of trigger.
FIELDS = {"webhook": ("body", "headers"), "event": ("event",), "schedule": ("time",)}
EVENT_FIELDS = ("type", "channel", "nick", "timestamp", "data")
_ONLY_FOR = {"secret": "webhook", "cron": "schedule", "every": "schedule", "timezone": "schedule"}


def _accepted_by(parse: Callable[[Any], object]) -> Callable[[T], T]:
    def check(value: T) -> T:
        parse(value)
        return value

    return check


def _nick(text: str) -> str:
    nick = text.strip().removeprefix("@")
    if not is_nick(nick):
        raise ValueError("must be one nick, such as spark-ori")
    return nick


def _own_type(name: str) -> str:
    if name in BUILT_IN_TYPES:
        raise ValueError("is one of the server's own types; choose another, such as ci.done")
    return name


def event_data(data: Mapping[str, object]) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    # Few servers need Jinja, and it costs memory.
    from culture.server.bots.defining.event_data import EventData

    return EventData(data).render


_Nick = Annotated[str, _nick]
_Secret = Annotated[str, matching(r"\S(.*\S)?", "one line, and not an empty one")]
_Type = Annotated[str, matching(r"[A-Za-z0-9_.-]{1,64}", "a name such as ci.done"), _own_type]


@dataclass(frozen=True)
class About:
    name: Suffix | None = None
    owner: _Nick | None = None
    description: Prose = ""


@dataclass(frozen=True)
class Trigger:
    type: Literal["webhook", "event", "schedule"] = "webhook"
    filter: Annotated[Prose, _accepted_by(Filter)] | None = None
    secret: _Secret | None = field(default=None, repr=False)
    cron: Annotated[str, _accepted_by(schedules.next_cron)] | None = None
    every: Annotated[str, _accepted_by(schedules.interval)] | None = None
    timezone: Annotated[str, _accepted_by(schedules.zone)] | None = None


@dataclass(frozen=True)
class FollowOn:
    type: _Type
    data: Annotated[Mapping[str, object], _accepted_by(event_data)] = field(default_factory=dict)


@dataclass(frozen=True)
class NewTask:
    to: _Nick


@dataclass(frozen=True)
class Output:
    channels: Channels = ()
    template: Prose | None = None
    mention: _Nick | None = None
    dm_owner: bool = False
    fires_event: FollowOn | None = None
    webhook: HttpUrl | None = field(default=None, repr=False)
    task: NewTask | None = None

    @property
    def answers_in_place(self) -> bool:
        """Whether, having no other outlet, the text goes to where the event happened."""
        return not (self.channels or self.dm_owner or self.fires_event or self.webhook or self.task)


@dataclass(frozen=True)
class Definition:
    bot: About = About()
    trigger: Trigger = Trigger()
    output: Output = Output()


def read_definition(document: Document, name: str) -> Definition:
    """Raises `ConfigError`."""
    definition = Definition(**Reader(document).keys(Definition, document.root))
    document.check()
    for where, fault in _faults(definition, name).items():
        document.error(_node(document, where), fault)
    secret = document.child(_node(document, "trigger"), "secret")
    if secret is not None and not secret.value:
        document.error(secret, "trigger.secret is empty; give one, or remove the key")
    document.check()
    _warn_of_unknown_fields(document, definition)
    return definition


def _faults(definition: Definition, name: str) -> dict[str, str]:
    """Keys that are each right, but wrong together."""
    about, trigger, output = definition.bot, definition.trigger, definition.output
    faults = {
        f"trigger.{key}": f"trigger.{key} needs `type: {kind}`"
        for key, kind in _ONLY_FOR.items()
        if getattr(trigger, key) and trigger.type != kind
    }
    if about.name and fold(about.name) != fold(name):
        faults["bot.name"] = f"bot.name is {about.name}, but its folder is {name}; make them agree"
    if trigger.type == "schedule" and bool(trigger.cron) == bool(trigger.every):
        faults["trigger.type"] = 'a schedule needs either `cron: "0 9 * * *"` or `every: 15m`'
    elif trigger.every and trigger.timezone:
        faults["trigger.timezone"] = "trigger.timezone goes with cron, not with every"
    if trigger.type == "event" and not trigger.filter:
        faults["trigger.type"] = "an event trigger needs a filter, such as \"type == 'user.join'\""
    if output.dm_owner and not about.owner:
        faults["output.dm_owner"] = "output.dm_owner needs bot.owner"
    if output.answers_in_place and trigger.type != "event":
        faults["output"] = "output needs channels, dm_owner, fires_event, webhook or task"
    elif output.mention and not (output.channels or output.answers_in_place):
        faults["output.mention"] = "output.mention needs output.channels, for the agent's answer"
    if output.task and (fault := _task_fault(definition)):
        faults["output.task"] = fault
    return faults


def _task_fault(definition: Definition) -> str | None:
    text = definition.output.template or ""
    if definition.trigger.type != "schedule":
        return (
            "output.task needs `type: schedule`: a task is done with an owner's authority, "
            "which a webhook or an event never gets; use output.mention to ask an agent"
        )
    if not definition.bot.owner:
        return "output.task needs bot.owner, with whose authority the task is done"
    if not text.strip():
        return "output.task needs output.template, which is the task's text"
    if len(text) > MAX_TEXT_CHARACTERS:
        return f"a task's text has {MAX_TEXT_CHARACTERS:,} characters at most"
    if unknown := [path for path in Template(text).paths if path != "time"]:
        return f"a task's text has only the field {{time}}; write {unknown[0]} without the braces"
    return None


def _warn_of_unknown_fields(document: Document, definition: Definition) -> None:
    trigger, output = definition.trigger, definition.output
    known = FIELDS[trigger.type]
    uses = {
        "trigger.filter": (
            Filter(trigger.filter).paths if trigger.filter else [],
            EVENT_FIELDS + known if trigger.type == "event" else known,
        ),
        "output.template": (Template(output.template or "").paths, known),
    }
    for where, (paths, roots) in uses.items():
        for path in dict.fromkeys(paths):
            if path.partition(".")[0] not in roots:
                cure = "text needs quotes, and " if where == "trigger.filter" else ""
                document.warn(
                    _node(document, where),
                    f"{where} has the field {path}, which is always missing; "
                    f"{cure}a field starts with {' or '.join(roots)}",
                )


def _node(document: Document, where: str) -> Node:
    """The value of a dotted key, or else the nearest block around it."""
    node: Node = document.root
    for key in where.split("."):
        node = document.child(node, key) or node
    return node
