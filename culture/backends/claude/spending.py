"""Turning the program's running totals into what was spent since the last report."""

from dataclasses import astuple

import claude_agent_sdk as sdk

from culture.contracts.events import Usage


class UsageMeter:
    """Counts each model call as it happens, and settles the rest, and the cost, at a turn's end."""

    def __init__(self) -> None:
        self._reported = Usage()
        self._last_call: dict[str | None, str | None] = {}

    def count(self, message: sdk.AssistantMessage) -> Usage:
        # Each block of one answer comes as a message, with the whole answer's usage.
        agent = message.parent_tool_use_id
        if not message.usage or self._last_call.get(agent) == message.message_id:
            return Usage()
        self._last_call[agent] = message.message_id
        tokens = {name: count or 0 for name, count in message.usage.items()}
        spent = Usage(
            tokens.get("input_tokens", 0) + tokens.get("cache_creation_input_tokens", 0),
            tokens.get("output_tokens", 0),
            tokens.get("cache_read_input_tokens", 0),
        )
        self._reported = Usage(*map(sum, _pairs(self._reported, spent)))
        return spent

    def settle(self, result: sdk.ResultMessage) -> Usage:
        models = (result.model_usage or {}).values()
        total = Usage(
            sum(model["inputTokens"] + model["cacheCreationInputTokens"] for model in models),
            sum(model["outputTokens"] for model in models),
            sum(model["cacheReadInputTokens"] for model in models),
            result.total_cost_usd or 0.0,
        )
        # The totals start again after a clear.
        spent = Usage(*(max(now - before, 0) for now, before in _pairs(total, self._reported)))
        self._reported = total
        self._last_call.clear()
        return spent


def _pairs(first: Usage, second: Usage) -> list[tuple[int, int]]:
    return list(zip(astuple(first), astuple(second), strict=True))
