"""Putting the model's own questions to a person."""

from collections.abc import Awaitable, Callable

from twisted.internet.defer import Deferred, DeferredLock

from culture.backends.common.jsonrpc import Json
from culture.contracts.optional import Choice, ModelQuestion


class Questions:
    """
    Asks one question at a time.

    The model waits for the answers to one kind. It works on after the other kind, whose answers
    are added to its turn, or kept if that has ended.
    """

    def __init__(
        self,
        ask: Callable[[ModelQuestion], Awaitable[tuple[str, ...]]],
        steer: Callable[[str], Awaitable[bool]],
    ) -> None:
        self._ask = ask
        self._steer = steer
        self._asking = DeferredLock()
        self._kept: list[str] = []

    @property
    def are_open(self) -> bool:
        return self._asking.locked or bool(self._kept)

    async def answer_request(self, params: Json) -> Json:
        answers = {}
        async with self._asking:
            for question in params["questions"]:
                if question.get("isSecret"):
                    continue  # Chat is stored, and others may read it.
                options = question.get("options") or ()
                choices = tuple(Choice(each["label"], each["description"]) for each in options)
                if answer := await self._ask(ModelQuestion(question["question"], choices)):
                    answers[question["id"]] = {"answers": list(answer)}
        return {"answers": answers}

    def ask_meanwhile(self, questions: list[Json]) -> None:
        for question in questions:
            choices = tuple(map(Choice, question.get("options") or ()))
            Deferred.fromCoroutine(self._pass_on(ModelQuestion(question["title"], choices)))

    async def late_answers(self) -> str:
        """Wait for the open questions, and take the answers that the model has not heard."""
        async with self._asking:
            kept, self._kept = self._kept, []
        return "\n\n".join(kept)

    def forget(self) -> None:
        self._kept.clear()

    async def _pass_on(self, question: ModelQuestion) -> None:
        async with self._asking:
            if answer := await self._ask(question):
                text = f"You asked: {question.text}\nThe answer: {', '.join(answer)}"
                if not await self._steer(text):
                    self._kept.append(text)
