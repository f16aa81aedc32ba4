"""OpenAI's Responses API."""

import json
from collections.abc import Iterator

from culture.scripted_model import chat, wire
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

error = chat.error
overflow = chat.overflow


def parse(path: str, body: Json) -> ModelRequest:
    messages = said("system", text_of(body.get("instructions")))
    tools = list(body.get("tools") or ())
    items = body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        kind = item.get("type", "message")
        if kind == "message":
            messages += said(chat.ROLES[item["role"]], text_of(item["content"]))
        elif kind.endswith("_call_output"):
            messages.append(Message("tool", text_of(item["output"])))
        elif kind == "additional_tools":
            tools += item["tools"]
    images = tuple(
        Picture.from_url(part["image_url"])
        for part in parts_of(items)
        if part.get("type") == "input_image"
    )
    names = tuple(_names(tools))
    return ModelRequest("responses", body["model"], tuple(messages), names, body, images=images)


def _names(tools: list[Json]) -> Iterator[str]:
    for tool in tools:
        if tool["type"] == "namespace":
            yield from (f"{tool['name']}/{name}" for name in _names(tool["tools"]))
        else:
            yield tool.get("name") or tool["type"]


def answer(request: ModelRequest, answer: wire.Answer) -> wire.Body:
    response = {
        "id": wire.new_id("resp"),
        "object": "response",
        "created_at": 0,
        "model": request.model,
        "status": "completed",
        "output": list(_items(answer)),
        "usage": {
            "input_tokens": wire.INPUT_TOKENS + wire.CACHED_TOKENS,
            "input_tokens_details": {"cached_tokens": wire.CACHED_TOKENS},
            "output_tokens": wire.OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": wire.INPUT_TOKENS + wire.CACHED_TOKENS + wire.OUTPUT_TOKENS,
        },
    }
    if request.body.get("stream"):
        return wire.as_events(_events(response))
    return wire.as_json(response)


def _items(answer: wire.Answer) -> Iterator[Json]:
    if answer.text:
        yield {
            "type": "message",
            "id": wire.new_id("msg"),
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": answer.text, "annotations": []}],
        }
    if answer.tool:
        namespace, _, name = answer.tool.rpartition("/")
        call = {"type": "function_call", "arguments": json.dumps(answer.arguments)}
        yield {
            **({"type": "custom_tool_call", "input": answer.code} if answer.code else call),
            "id": wire.new_id("fc"),
            "call_id": wire.new_id("call"),
            "status": "completed",
            "name": name,
            **({"namespace": namespace} if namespace else {}),
        }


def _events(response: Json) -> Iterator[Json]:
    begun = {**response, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": begun}
    for index, item in enumerate(response["output"]):
        is_text = item["type"] == "message"
        empty = {**item, "content": []} if is_text else item
        yield {"type": "response.output_item.added", "output_index": index, "item": empty}
        if is_text:
            yield {
                "type": "response.output_text.delta",
                "item_id": item["id"],
                "output_index": index,
                "content_index": 0,
                "delta": item["content"][0]["text"],
            }
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": response}


def usage_limit(seconds: int, now: int) -> Fail:
    details = {"type": "usage_limit_reached", "resets_at": now + seconds}
    return Fail(429, "The usage limit has been reached", {"retry-after": str(seconds)}, details)
