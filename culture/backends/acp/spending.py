"""Turning the several ways in which ACP programs count into what was spent since last time."""

from collections.abc import Callable

from culture.backends.common.jsonrpc import Json
from culture.backends.common.session_notes import SessionNotes
from culture.contracts.events import Usage


class UsageMeter:
    """Reports what a session spends. ``tokens`` is its total so far, if the program keeps one."""

    def __init__(
        self, report: Callable[[Usage], None], notes: SessionNotes, tokens: Usage | None
    ) -> None:
        self._report = report
        self._notes = notes
        self._tokens = tokens

    def note_total_cost(self, cost: object) -> None:
        match cost:
            # Earlier runs of the session are in it too.
            case {"amount": int(total) | float(total), "currency": "USD"}:
                if more := total - self._notes.get("cost", 0):
                    self._notes.set("cost", total)
                if more > 0:
                    self._report(Usage(cost=more))

    def note_total_tokens(self, total: Usage | None) -> None:
        if total and (before := self._tokens) and total.output_tokens > before.output_tokens:
            self._tokens = total
            self._report(
                Usage(
                    total.input_tokens - before.input_tokens,
                    total.output_tokens - before.output_tokens,
                    total.cached_tokens - before.cached_tokens,
                )
            )

    def note_turn(self, usage: Json) -> None:
        def count(name: str) -> int:
            return int(usage.get(f"{name}Tokens") or 0)

        if self._tokens is not None or not usage:
            return
        fresh, cached = count("input") + count("cachedWrite"), count("cachedRead")
        # Some programs count cached tokens among the input; the total gives them away.
        if 0 < count("total") < fresh + cached + count("output"):
            fresh = max(0, count("input") - cached)
        self._report(Usage(fresh, count("output") + count("thought"), cached))
