"""Google's Gemini API."""

from base64 import b64decode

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

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
}


def parse(path: str, body: Json) -> ModelRequest:
    model, _, method = path.rpartition("/")[2].partition(":")
    messages = said("system", text_of(body.get("systemInstruction", {}).get("parts")))
    for content in body["contents"]:
        for part in content["parts"]:
            if "functionResponse" in part:
                response = part["functionResponse"]["response"]
                messages.append(Message("tool", text_of(response.get("output", response))))
            else:
                is_model = content.get("role") == "model"
                messages += said("assistant" if is_model else "user", part.get("text", ""))
    tools = tuple(
        function["name"]
        for tool in body.get("tools", ())
        for function in tool.get("functionDeclarations", ())
    )
    body = {**body, "stream": method == "streamGenerateContent"}
    images = tuple(
        Picture(part["mimeType"], b64decode(part["data"]))
        for part in parts_of(body["contents"])
        if "data" in part and part.get("mimeType", "").startswith("image/")
    )
    return ModelRequest("gemini", model, tuple(messages), tools, body, images=images)


def answer(request: ModelRequest, answer: wire.Answer) -> wire.Body:
    parts: list[Json] = [{"text": answer.text}] if answer.text or not answer.tool else []
    if answer.tool:
        parts.append({"functionCall": {"name": answer.tool, "args": answer.arguments}})
    response = {
        "candidates": [
            {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        ],
        "modelVersion": request.model,
        "responseId": wire.new_id("response"),
        "usageMetadata": {
            "promptTokenCount": wire.INPUT_TOKENS + wire.CACHED_TOKENS,
            "cachedContentTokenCount": wire.CACHED_TOKENS,
            "candidatesTokenCount": wire.OUTPUT_TOKENS,
            "totalTokenCount": wire.INPUT_TOKENS + wire.CACHED_TOKENS + wire.OUTPUT_TOKENS,
        },
    }
    return wire.as_events([response]) if request.body["stream"] else wire.as_json(response)


def error(failure: Fail) -> Json:
    status = _STATUSES.get(failure.status, "INTERNAL")
    fields = {"code": failure.status, "message": failure.message, "status": status}
    return {"error": {**fields, **failure.details}}


def usage_limit(seconds: int, now: int) -> Fail:
    details = [
        {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
        },
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"},
    ]
    return Fail(429, "You exceeded your current quota.", details={"details": details})


def overflow() -> Fail:
    return Fail(
        400,
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
    )
