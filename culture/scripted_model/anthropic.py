"""Anthropic's Messages API."""

import json
from base64 import b64decode
from collections.abc import Iterator

from culture.scripted_model import wire
from culture.scripted_model.replies import Fail
from culture.scripted_model.request import (
    Json,
    Message,
    ModelRequest,
    Picture,
    parts_of,
    said,
    text_of,
)

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def parse(path: str, body: Json) -> ModelRequest:
    messages = said("system", text_of(body.get("system")))
    for message in body["messages"]:
        content = message["content"]
        for block in [{"text": content}] if isinstance(content, str) else content:
            if block.get("type") == "tool_result":
                messages.append(Message("tool", text_of(block.get("content"))))
            else:
                messages += said(message["role"], block.get("text", ""))
    tools = tuple(tool["name"] for tool in body.get("tools", ()))
    images = tuple(
        Picture(part["source"]["media_type"], b64decode(part["source"]["data"]))
        for part in parts_of(body["messages"])
        if part.get("type") == "image"
    )
    return ModelRequest("anthropic", body["model"], tuple(messages), tools, body, images=images)


def answer(request: ModelRequest, answer: wire.Answer) -> wire.Body:
    content: list[Json] = [{"type": "text", "text": answer.text}] if answer.text else []
    if answer.tool:
        call = {"id": wire.new_id("toolu"), "name": answer.tool, "input": answer.arguments}
        content.append({"type": "tool_use", **call})
    message = {
        "id": wire.new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": "tool_use" if answer.tool else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": wire.INPUT_TOKENS,
            "cache_read_input_tokens": wire.CACHED_TOKENS,
            "cache_creation_input_tokens": 0,
            "output_tokens": wire.OUTPUT_TOKENS,
        },
    }
    return wire.as_events(_events(message)) if request.body.get("stream") else wire.as_json(message)


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": wire.OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}


def error(failure: Fail) -> Json:
    kind = _ERROR_TYPES.get(failure.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message, **failure.details}}


def usage_limit(seconds: int, now: int) -> Fail:
    headers = {
        "retry-after": str(seconds),
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(now + seconds),
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
    }
    return Fail(429, "This request would exceed your account's rate limit.", headers)


def overflow() -> Fail:
    return Fail(400, "prompt is too long: 1200000 tokens > 1000000 maximum")
