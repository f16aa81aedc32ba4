"""OpenAI's Chat Completions API."""

import json

from culture.scripted_model import wire
from culture.scripted_model.replies import Fail
from culture.scripted_model.request import (
    Json,
    Message,
    ModelRequest,
    Picture,
    Role,
    parts_of,
    said,
    text_of,
)

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}

_USAGE = {
    "prompt_tokens": wire.INPUT_TOKENS + wire.CACHED_TOKENS,
    "prompt_tokens_details": {"cached_tokens": wire.CACHED_TOKENS},
    "completion_tokens": wire.OUTPUT_TOKENS,
    "total_tokens": wire.INPUT_TOKENS + wire.CACHED_TOKENS + wire.OUTPUT_TOKENS,
}


def parse(path: str, body: Json) -> ModelRequest:
    messages: list[Message] = []
    for message in body["messages"]:
        text = text_of(message.get("content"))
        if message["role"] == "tool":
            messages.append(Message("tool", text))
        else:
            messages += said(ROLES[message["role"]], text)
    tools = tuple(tool[tool["type"]]["name"] for tool in body.get("tools") or ())
    images = tuple(
        Picture.from_url(part["image_url"]["url"])
        for part in parts_of(body["messages"])
        if part.get("type") == "image_url"
    )
    return ModelRequest("chat", body["model"], tuple(messages), tools, body, images=images)


def answer(request: ModelRequest, answer: wire.Answer) -> wire.Body:
    message: Json = {"role": "assistant", "content": answer.text}
    if answer.tool:
        function = {"name": answer.tool, "arguments": json.dumps(answer.arguments)}
        call = {"index": 0, "id": wire.new_id("call"), "type": "function", "function": function}
        message["tool_calls"] = [call]
    ending = {"index": 0, "finish_reason": "tool_calls" if answer.tool else "stop"}
    head = {"id": wire.new_id("chatcmpl"), "created": 0, "model": request.model}
    if not request.body.get("stream"):
        choices = [{**ending, "message": message}]
        return wire.as_json(
            {**head, "object": "chat.completion", "choices": choices, "usage": _USAGE}
        )
    head["object"] = "chat.completion.chunk"
    chunks = [
        {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**head, "choices": [{**ending, "delta": {}}], "usage": _USAGE},
    ]
    return wire.as_events(chunks, end="data: [DONE]\n\n")


def error(failure: Fail) -> Json:
    kind = "invalid_request_error" if failure.status < 500 else "server_error"
    return {"error": {"message": failure.message, "type": kind, "code": None, **failure.details}}


def usage_limit(seconds: int, now: int) -> Fail:
    return Fail(
        429,
        f"Rate limit reached for requests. Please try again in {seconds}s.",
        {"retry-after": str(seconds)},
        {"type": "requests", "code": "rate_limit_exceeded"},
    )


def overflow() -> Fail:
    return Fail(
        400,
        "This model's maximum context length is 128000 tokens. "
        "However, your messages resulted in 150000 tokens.",
        details={"code": "context_length_exceeded"},
    )
