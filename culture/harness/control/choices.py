"""A question with choices, as it is asked in chat and as people answer it."""

import re

from culture.contracts.optional import ModelQuestion
from culture.protocol.extensions import CHOICES
from culture.protocol.work import Choice, Choices, chat_tag

_ADDRESS = re.compile(r"\A\s*(?:@[\w-]+[:,]?|\w+-[\w-]+[:,])\s+")
_NUMBERS = re.compile(r"#?\d{1,3}(?:(?:[ ,;+&]|and)+#?\d{1,3})*[.)]?", re.IGNORECASE)


def question_text(question: ModelQuestion) -> str:
    lines = [question.text]
    for number, choice in enumerate(question.choices, 1):
        lines.append(": ".join(filter(None, (f"{number}. {choice.label}", choice.description))))
    if question.choices:
        numbers = "one or more numbers" if question.several else "a number"
        lines.append(f"Answer with {numbers}, or in your own words.")
    return "\n".join(lines)


def question_tags(question: ModelQuestion) -> dict[str, str]:
    """The choices as data. Without it, a client still has them in the text."""
    choices = tuple(Choice(each.label, each.description) for each in question.choices)
    return chat_tag(CHOICES, Choices(question.text, choices, question.several)) if choices else {}


def is_only_numbers(reply: str) -> bool:
    return bool(_NUMBERS.fullmatch(_ADDRESS.sub("", reply).strip()))


def chosen(question: ModelQuestion, reply: str) -> tuple[str, ...]:
    """The labels that ``reply`` names, or else the reply itself."""
    reply, labels = _ADDRESS.sub("", reply).strip(), [each.label for each in question.choices]
    for label in labels:
        if label.casefold() == reply.casefold():
            return (label,)
    if _NUMBERS.fullmatch(reply):
        numbers = list(dict.fromkeys(map(int, re.findall(r"\d+", reply))))
        if all(1 <= n <= len(labels) for n in numbers) and (question.several or not numbers[1:]):
            return tuple(labels[number - 1] for number in numbers)
    return (reply,)
