"""What a dataclass of settings says about the keys that a file may give."""

from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, fields, is_dataclass, replace
from difflib import get_close_matches
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints


@dataclass(frozen=True)
class Kind:
    """A type hint, taken apart."""

    base: Any
    optional: bool = False
    steps: tuple[Any, ...] = ()

    @classmethod
    def of(cls, hint: Any) -> "Kind":
        if get_origin(hint) is Annotated:
            inner, *steps = get_args(hint)
            kind = cls.of(inner)
            return replace(kind, steps=(*kind.steps, *steps))
        if get_origin(hint) in (Union, UnionType):
            (inner,) = (each for each in get_args(hint) if each is not NoneType)
            return replace(cls.of(inner), optional=True)
        return cls(hint)

    @property
    def is_block(self) -> bool:
        return is_dataclass(self.base)

    @property
    def has_keys(self) -> bool:
        return self.is_block or get_origin(self.base) is Mapping


@cache
def written_fields(schema: Any) -> Mapping[str, tuple[Field[Any], Kind]]:
    """The keys that a file may give for this dataclass."""
    hints = get_type_hints(schema, include_extras=True)
    return {
        field.name: (field, Kind.of(hints[field.name]))
        for field in fields(schema)
        if field.init and not field.metadata.get("derived")
    }


def nearest(key: str, known: Collection[str], cutoff: float) -> str | None:
    return next(iter(get_close_matches(key.lower(), known, n=1, cutoff=cutoff)), None)
