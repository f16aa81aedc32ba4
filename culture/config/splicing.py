"""
Changing a YAML file's text in one place, so that its comments, order and layout stay.

Each result is parsed again and compared with what was meant; a layout that defeats this is refused.
"""

import re
from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from culture.config.document import Document
from culture.config.problems import ConfigError, Problem

Keys = tuple[str | int, ...]


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def node_of(value: object) -> Node:
    if isinstance(value, Node):
        return value
    if isinstance(value, dict):
        pairs = [(node_of(key), node_of(each)) for key, each in value.items()]
        return MappingNode("tag:yaml.org,2002:map", pairs)
    if isinstance(value, list):
        return SequenceNode("tag:yaml.org,2002:seq", [node_of(each) for each in value])
    return yaml.representer.SafeRepresenter().represent_data(value)


def render(value: object, *, flow: bool = False) -> str:
    node = node_of(value)
    if flow:  # All that is inside a flow list is written in flow style.
        wrapped = SequenceNode("tag:yaml.org,2002:seq", [node], flow_style=True)
        return render(wrapped).strip()[1:-1]
    text: str = yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=2**30)
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text


def put(document: Document, keys: Keys, value: object) -> Document:
    """Set a value, making the blocks above it. An index one past a list's end appends."""
    editor = _Editor(document)
    parent: Node = editor.root
    depth = 0
    for step in keys[:-1]:
        child = editor.child(parent, step)
        if not isinstance(child, MappingNode | SequenceNode) or not child.value:
            break
        parent, depth = child, depth + 1
    key, *below = keys[depth:]
    for inner in reversed(below):
        value = [value] if isinstance(inner, int) else {inner: value}

    def expect(data: Any) -> Any:
        holder = reduce(getitem, keys[:depth], data)
        plain = _plain(render([value]))[0]
        if isinstance(key, int):
            holder.append(plain)
        else:
            holder[key] = plain
        return data

    return editor.verified(editor.put(parent, key, value), expect)


def remove(document: Document, block: str, key: str) -> Document:
    """Take one key out of a top-level block."""
    editor = _Editor(document)

    def expect(data: Any) -> Any:
        data[block].pop(key, None)
        data[block] = data[block] or ""
        return data

    return editor.verified(editor.remove(editor.child(editor.root, block), key), expect)


def nest(document: Document, key: str) -> Document:
    """Make the whole file the first item of a list under ``key``."""
    editor = _Editor(document)
    text = editor.document.text
    start = editor.root.start_mark.index
    body = re.sub(r"(?<=\n)(?=[^\r\n])", "    ", text[start:])
    changed = f"{text[:start]}{key}:{editor.newline}  - {body}"
    return editor.verified(changed, lambda data: {key: [data]})


def _plain(text: str) -> Any:
    """The data, with every scalar as text and all that is empty alike."""

    def tidy(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: tidy(each) for key, each in value.items()} or ""
        if isinstance(value, list):
            return [tidy(each) for each in value] or ""
        return value

    return tidy(yaml.load(text, yaml.BaseLoader)) or {}


class _Editor:
    def __init__(self, document: Document) -> None:
        self.newline = "\r\n" if "\r\n" in document.text else "\n"
        if document.text.strip("\ufeff") and not document.text.endswith("\n"):
            document = Document(document.path, document.text + self.newline)
        self.document = document
        self.root = document.root
        self._text = document.text
        self._tokens = [
            token
            for token in yaml.scan(document.text)
            if token.end_mark.index > token.start_mark.index
        ]

    def child(self, parent: Node, key: str | int) -> Node | None:
        if isinstance(key, str):
            return self.document.child(parent, key)
        return parent.value[key] if key < len(parent.value) else None

    def verified(self, text: str, expect: Callable[[Any], Any]) -> Document:
        try:
            if _plain(text) == expect(_plain(self._text)):
                return Document(self.document.path, text)
        except (yaml.YAMLError, LookupError, TypeError, AttributeError):
            pass
        message = "is laid out in a way that cannot be edited safely; make the change by hand"
        raise ConfigError([Problem(self.document.path, None, message)])

    def put(self, parent: Any, key: str | int, value: object) -> str:
        if span := self._span(parent, key):
            return self._replace(parent, span[0], span[1], value)
        addition = [value] if isinstance(key, int) else {key: value}
        if parent.flow_style:
            end = self._content_end(parent.end_mark.index - 1)
            comma = "" if self._text[end - 1] in "[{," else ", "
            return self._splice(end, end, comma + render(addition, flow=True)[1:-1])
        if not parent.value:
            return self._text + self._lines(addition, 0)
        end = self._line_end(self._content_end(parent.end_mark.index))
        first = parent.value[0][0] if isinstance(parent, MappingNode) else parent
        return self._splice(end, end, self._lines(addition, first.start_mark.column))

    def remove(self, parent: Any, key: str) -> str:
        span = self._span(parent, key)
        if span is None:
            return self._text
        start, end = span[0].start_mark.index, span[1]
        if parent.flow_style:
            return self._splice(start, end, "")
        return self._splice(self._text.rfind("\n", 0, start) + 1, self._line_end(end), "")

    def _span(self, parent: Any, key: str | int) -> tuple[Node, int] | None:
        """A key's node, and where its entry ends."""
        if not isinstance(parent, MappingNode):
            return None
        names = [each for each, _ in parent.value]
        limits = [each.start_mark.index for each in names[1:]]
        limits.append(parent.end_mark.index - bool(parent.flow_style))
        for name, limit in zip(names, limits, strict=False):
            if name.value == key:
                return name, self._content_end(limit)
        return None

    def _replace(self, parent: Any, name: Node, end: int, value: object) -> str:
        # `? key` and `{key}` have no colon; what is made of those fails the comparison.
        colon = self._text.find(":", name.end_mark.index) + 1
        if parent.flow_style or isinstance(node_of(value), ScalarNode):
            comma = "," if parent.flow_style and self._text[end - 1] == "," else ""
            return self._splice(colon, end, f" {render(value, flow=True)}{comma}")
        # What follows the old value on its line is a comment, and stays with the key.
        line_end = self._line_end(end)
        rest = self._text[end:line_end] or self.newline
        return self._splice(colon, line_end, rest + self._lines(value, name.start_mark.column + 2))

    def _content_end(self, limit: int) -> int:
        """Where the last thing before ``limit`` that is not a comment ends."""
        ends = (token.end_mark.index for token in self._tokens)
        return max((end for end in ends if end <= limit), default=0)

    def _line_end(self, index: int) -> int:
        return self._text.index("\n", index - 1) + 1

    def _lines(self, value: object, column: int) -> str:
        lines = render(value).split("\n")[:-1]
        return "".join((" " * column + line if line else "") + self.newline for line in lines)

    def _splice(self, start: int, end: int, text: str) -> str:
        return self._text[:start] + text + self._text[end:]
