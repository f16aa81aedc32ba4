"""The public names of the scripted model, which drives real coding programs with no account."""

from culture.scripted_model.endpoint import ScriptedModel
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
    steps,
)
from culture.scripted_model.request import Message, ModelRequest, Picture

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
