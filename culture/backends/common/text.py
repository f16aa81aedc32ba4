"""Text that can be encoded, whatever JSON it came from or goes into."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

D = TypeVar("D", bound="DataclassInstance")


def whole_characters(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which JSON allows and UTF-8 does not."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def with_whole_characters(record: D) -> D:
    texts = {name: value for name, value in vars(record).items() if type(value) is str}
    return replace(record, **{name: whole_characters(text) for name, text in texts.items()})


def as_json(value: object) -> str:
    return whole_characters(json.dumps(value, ensure_ascii=False))
