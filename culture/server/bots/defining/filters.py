"""The filter language: comparisons of fields, with no calls."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from culture.server.bots.defining.templates import MISSING, PATH, look_up, shown

MAX_LENGTH = 10_000
MAX_DEPTH = 32

_Expression = Callable[[Mapping[str, Any]], Any]

_TOKEN = re.compile(
    rf"""(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
       | (?P<number>-?(?:0|[1-9][0-9]{{0,17}})(?:\.[0-9]{{1,17}})?(?!\w))
       | (?P<sign>[=!]=|[()\[\],]|(?i:and|or|not\s+in|not|in)(?![\w.-]))
       | (?P<constant>(?i:true|false|null)(?![\w.-]))
       | (?P<field>{PATH})
       | (?P<stray>\S)""",
    re.VERBOSE | re.DOTALL,
)
_CURES = {
    "=": "compare with ==",
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`",
    "#": "put a channel in quotes",
    "(": "a filter has no calls",
    **dict.fromkeys("'\"", "close the quote"),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "type straight quotes"),
    **dict.fromkeys("<>", "the comparisons are ==, !=, in and not in"),
}


class _Token(NamedTuple):
    kind: str
    text: str
    offset: int


class Filter:
    def __init__(self, source: str) -> None:
        """Raises `ValueError`, saying where and how to mend it."""
        if len(source) > MAX_LENGTH:
            raise ValueError(f"must be {MAX_LENGTH} characters at most")
        parser = _Parser(source)
        self._expression = parser.whole()
        self.paths = parser.paths

    def passes(self, fields: Mapping[str, Any]) -> bool:
        return _is_true(self._expression(fields))


def _is_true(value: object) -> bool:
    return value is not MISSING and bool(value)


def _equal(one: object, other: object) -> bool:
    """A number or a truth value equals its own text, as an event's data is all text."""
    if isinstance(one, list | dict) or isinstance(other, list | dict):
        return one == other
    return one == other or shown(one) == shown(other)


def _within(item: object, whole: object) -> bool:
    if isinstance(whole, str):
        return shown(item) in whole
    return isinstance(whole, list | dict) and any(_equal(item, each) for each in whole)


_COMPARISONS: Mapping[str, Callable[[object, object], bool]] = {
    "==": _equal,
    "!=": lambda one, other: not _equal(one, other),
    "in": _within,
    "not in": lambda item, whole: not _within(item, whole),
}


def _tokens(source: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(source):
        kind = str(match.lastgroup)
        text = " ".join(match[0].lower().split()) if kind in ("sign", "constant") else match[0]
        yield _Token(kind, text, match.start())
    yield _Token("end", "", len(source))


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens = _tokens(source)
        self._next = next(self._tokens)
        self.paths: list[str] = []

    def whole(self) -> _Expression:
        expression = self._any(0)
        if self._next.kind != "end":
            raise self._unexpected("`and`, `or` or a comparison")
        return expression

    def _any(self, depth: int) -> _Expression:
        parts = self._series("or", self._all, depth)
        return parts[0] if len(parts) == 1 else lambda f: any(_is_true(part(f)) for part in parts)

    def _all(self, depth: int) -> _Expression:
        parts = self._series("and", self._negation, depth)
        return parts[0] if len(parts) == 1 else lambda f: all(_is_true(part(f)) for part in parts)

    def _negation(self, depth: int) -> _Expression:
        if depth > MAX_DEPTH:
            raise ValueError(f"is nested more than {MAX_DEPTH} deep")
        if not self._skip("not"):
            return self._comparison(depth)
        negated = self._negation(depth + 1)
        return lambda fields: not _is_true(negated(fields))

    def _comparison(self, depth: int) -> _Expression:
        left = self._operand(depth)
        if self._next.text not in _COMPARISONS:
            return left
        compare = _COMPARISONS[self._take().text]
        right = self._operand(depth)

        def comparison(fields: Mapping[str, Any]) -> bool:
            one, other = left(fields), right(fields)
            return one is not MISSING and other is not MISSING and compare(one, other)

        return comparison

    def _operand(self, depth: int) -> _Expression:
        if self._skip("("):
            inner = self._any(depth + 1)
            self._expect(")")
            return inner
        if self._skip("["):
            items = [] if self._next.text == "]" else self._series(",", self._any, depth + 1)
            self._expect("]")
            return lambda f: [value for item in items if (value := item(f)) is not MISSING]
        if self._next.kind not in ("field", "text", "number", "constant"):
            raise self._unexpected("a field or a value")
        kind, text, _ = self._take()
        if kind == "field":
            self.paths.append(text)
            return lambda fields: look_up(fields, text)
        value = re.sub(r"""\\(['"\\])""", r"\1", text[1:-1]) if kind == "text" else json.loads(text)
        return lambda fields: value

    def _series(
        self, separator: str, item: Callable[[int], _Expression], depth: int
    ) -> list[_Expression]:
        items = [item(depth)]
        while self._skip(separator):
            items.append(item(depth))
        return items

    def _take(self) -> _Token:
        taken, self._next = self._next, next(self._tokens)
        return taken

    def _skip(self, sign: str) -> bool:
        return self._next.text == sign and bool(self._take())

    def _expect(self, sign: str) -> None:
        if not self._skip(sign):
            raise self._unexpected(sign)

    def _unexpected(self, wanted: str) -> ValueError:
        kind, text, offset = self._next
        if kind == "end":
            return ValueError(f"ends where it needs {wanted}")
        cure = _CURES.get(text, f"it needs {wanted} there")
        return ValueError(f"has {text[:20]} at character {offset + 1}; {cure}")
