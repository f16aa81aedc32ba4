"""Turning YAML nodes into dataclasses, as their type hints direct."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, replace
from datetime import time
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, get_args, get_origin

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from culture.config import values
from culture.config.document import Document, is_null
from culture.config.schema import Kind, nearest, written_fields
from culture.config.values import Mark

_PARSERS: Mapping[type, Callable[[str], object]] = {
    bool: values.boolean,
    int: values.integer,
    float: values.number,
    time: values.time_of_day,
}

# Stands for a value that was left empty, or that has an error on record.
_NOTHING: Any = object()


@dataclass(frozen=True)
class _Place:
    name: str
    secret: bool = False

    def inside(self, key: str, secret: bool = False) -> "_Place":
        return _Place(f"{self.name}.{key}" if self.name else key, self.secret or secret)


class Reader:
    """Errors go on the document's record, and reading goes on so as to find them all."""

    def __init__(self, document: Document) -> None:
        self._document = document

    def keys(
        self, schema: Any, node: MappingNode, skip: Collection[str] = (), name: str = ""
    ) -> dict[str, Any]:
        """The arguments for the dataclass ``schema`` that ``node`` gives."""
        known = written_fields(schema)
        entries = self._document.entries(node)
        arguments = {}
        for text, (key, child) in entries.items():
            if text in skip:
                continue
            if text not in known:
                self._unknown(schema, key, _Place(name).inside(text))
                continue
            field, kind = known[text]
            value = self._read(kind, child, _Place(name).inside(text, secret=not field.repr))
            if value is not _NOTHING:
                arguments[text] = value
        return arguments

    def value(self, hint: Any, node: Node | None, name: str) -> Any:
        """One value, or None if it is absent, empty or wrong."""
        value = _NOTHING if node is None else self._read(Kind.of(hint), node, _Place(name))
        return None if value is _NOTHING else value

    def _unknown(self, schema: Any, key: Node, place: _Place) -> None:
        known = written_fields(schema)
        nested = [
            f"{name}.{key.value}"
            for name, (_, kind) in known.items()
            if kind.is_block and key.value in written_fields(kind.base)
        ]
        guess = nested[0] if nested else nearest(key.value, known, 0.6)
        cure = f"did you mean {guess}?" if guess else f"the keys here are {', '.join(known)}"
        self._document.warn(key, f"unknown key {place.name} is ignored; {cure}")

    def _read(self, kind: Kind, node: Node, place: _Place) -> Any:
        if is_null(node):
            return self._empty(kind, node, place)
        if (
            Mark.MAY_BE_OFF in kind.steps
            and isinstance(node, ScalarNode)
            and values.is_off(node.value)
        ):
            return None
        try:
            value = self._convert(kind, node, place)
            for step in kind.steps:
                if callable(step) and value is not _NOTHING:
                    value = step(value)
        except ValueError as error:
            shown = isinstance(node, ScalarNode) and not place.secret
            typed = f" (it is {node.value[:60]!r})" if shown else ""
            self._document.error(node, f"{place.name} {error}{typed}")
            return _NOTHING
        return value

    def _empty(self, kind: Kind, node: Node, place: _Place) -> Any:
        if node.value:  # `null` or `~`, typed on purpose.
            return None if kind.optional else _NOTHING
        lost = self._document.lost_to_comment(node)
        if lost and not kind.has_keys:
            cure = "quote the value" if place.secret else f'quote it: "{lost}"'
            if "channel" in place.name:
                cure = f'quote the channel: "{lost}"'
            self._document.error(node, f"{place.name} is empty, since # starts a comment; {cure}")
        return _NOTHING

    def _convert(self, kind: Kind, node: Node, place: _Place) -> Any:
        if kind.base is object:
            return self._as_typed(node)
        if isinstance(node, SequenceNode) and not node.value and kind.has_keys:
            node = MappingNode("", [], node.start_mark, node.end_mark)  # `[]` is typed for `{}`.
        if kind.is_block:
            return self._block(kind.base, node, place)
        if get_origin(kind.base) is Mapping:
            return self._mapping(kind, node, place)
        if get_origin(kind.base) in (tuple, frozenset):
            return get_origin(kind.base)(self._items(kind, node, place))
        if not isinstance(node, ScalarNode):
            raise ValueError("must be a single value; if it is text, put it in quotes")
        return self._scalar(kind, node, place)

    def _scalar(self, kind: Kind, node: ScalarNode, place: _Place) -> Any:
        text: str = node.value
        if "\0" in text or re.search("[\ud800-\udfff]", text):
            raise ValueError("has an escape that is not a character")
        if Mark.PROSE in kind.steps:
            if lost := self._document.lost_to_comment(node):
                self._document.warn(
                    node, f"{place.name} ends before {lost}, which starts a comment; quote it"
                )
            return text
        if re.match("[\u2018\u201c\u201e]", text) and not node.style:
            raise ValueError('has curly quotes; type straight ones (")')
        if kind.base is str:
            return text
        if kind.base is Path:
            return self._path(text)
        if get_origin(kind.base) is Literal:
            return values.one_of(get_args(kind.base), text.strip())
        return _PARSERS[kind.base](text.strip())

    def _path(self, text: str) -> Path:
        if not text.strip() or text.startswith("$"):
            raise ValueError("must be a path; ~ is expanded, but variables are not")
        try:
            return self._document.path.parent / Path(text).expanduser()
        except RuntimeError:
            raise ValueError("names the home of a user who does not exist") from None

    def _block(self, schema: Any, node: Node, place: _Place) -> Any:
        known = written_fields(schema)
        if not isinstance(node, MappingNode):
            raise ValueError(f"must be a block of indented `key: value` lines: {', '.join(known)}")
        arguments = self.keys(schema, node, name=place.name)
        missing = [
            name
            for name, (field, _) in known.items()
            if field.default is field.default_factory is MISSING and name not in arguments
        ]
        # One that is there, but wrong, has its own error.
        absent = [
            name
            for name in missing
            if (child := self._document.child(node, name)) is None or is_null(child)
        ]
        if absent:
            raise ValueError(f"needs {' and '.join(absent)}")
        return _NOTHING if missing else schema(**arguments)

    def _mapping(self, kind: Kind, node: Node, place: _Place) -> Mapping[Any, Any]:
        if not isinstance(node, MappingNode):
            raise ValueError("must be a block of indented `name: value` lines")
        key_kind, value_kind = map(Kind.of, get_args(kind.base))
        result = {}
        for text, (key, child) in self._document.entries(node).items():
            # As text, even if it is spelled like null.
            key = ScalarNode("", text, key.start_mark, key.end_mark)
            name = self._read(key_kind, key, replace(place, name=f"a name in {place.name}"))
            value = self._read(value_kind, child, place.inside(text))
            if value is _NOTHING and is_null(child) and not value_kind.is_block:
                self._document.error(child, f"{place.inside(text).name} needs a value")
            if name is not _NOTHING and value is not _NOTHING:
                result[name] = value
        return MappingProxyType(result)

    def _items(self, kind: Kind, node: Node, place: _Place) -> list[Any]:
        item_kind = Kind.of(get_args(kind.base)[0])
        nodes = node.value if isinstance(node, SequenceNode) else [node]
        if Mark.WORDS in kind.steps:
            nodes = [word for each in nodes for word in _words(each)]
        items = (self._read(item_kind, each, place) for each in nodes)
        return [item for item in items if item is not _NOTHING]

    def _as_typed(self, node: Node) -> object:
        if isinstance(node, MappingNode):
            entries = self._document.entries(node)
            return {name: self._as_typed(child) for name, (_, child) in entries.items()}
        if isinstance(node, SequenceNode):
            return [self._as_typed(child) for child in node.value]
        return node.value


def _words(node: Node) -> list[Node]:
    if not isinstance(node, ScalarNode) or is_null(node):
        return [node]
    return [
        ScalarNode(node.tag, word, node.start_mark, node.end_mark, node.style)
        for word in node.value.replace(",", " ").split()
    ]
