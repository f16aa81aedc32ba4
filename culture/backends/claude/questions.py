"""The model's own questions, which the program sends as a request to use a tool."""

from typing import Any

import claude_agent_sdk as sdk

from culture.backends.common.sdk_session import AsyncioHost
from culture.contracts.optional import Choice, ModelQuestion

QUESTION_TOOL = "AskUserQuestion"
NO_ANSWER = "Nobody answered."


async def answer_questions(host: AsyncioHost, arguments: dict[str, Any]) -> sdk.PermissionResult:
    """Ask one at a time, until one goes unanswered. The program has checked the arguments."""
    answers = {}
    for asked in arguments["questions"]:
        options = asked.get("options", ())
        choices = tuple(Choice(each["label"], each.get("description", "")) for each in options)
        question = ModelQuestion(asked["question"], choices, bool(asked.get("multiSelect")))
        if not (answer := await host.ask(question)):
            break
        answers[question.text] = ", ".join(answer)
    if not answers:
        return sdk.PermissionResultDeny(message=NO_ANSWER)
    return sdk.PermissionResultAllow(updated_input={**arguments, "answers": answers})
