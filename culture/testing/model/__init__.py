"""A scripted model on loopback, for driving real coding programs with no account."""

from culture.testing.model.endpoint import ScriptedModel
from culture.testing.model.replies import (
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
    steps,
)
from culture.testing.model.request import Message, ModelRequest, Picture

__all__ = [
    "CallTool",
    "Fail",
    "Hang",
    "Message",
    "ModelRequest",
    "Overflow",
    "Picture",
    "Reply",
    "Say",
    "Script",
    "ScriptedModel",
    "Shell",
    "UsageLimit",
    "WriteFile",
    "steps",
]
