"""The Jinja values of a follow-on event. They choose and format fields, and can call nothing."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from jinja2 import ChainableUndefined, Template, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from culture.protocol.splitting import as_text
from culture.server.bots.defining.templates import MISSING, child, shown

MAX_VALUE_CHARACTERS = 1000
MAX_JSON_BYTES = 32 * 1024
MAX_FILTERED_CHARACTERS = 4 * 1024 * 1024
FILTERS = (
    *("default", "first", "int", "join", "last", "length", "lower", "replace", "string"),
    *("title", "tojson", "trim", "truncate", "upper"),
)
# Not `odd` and its like: with text in place of a number, their % would fill in a format.
TESTS = ("defined", "undefined", "none", "boolean", "number", "string", "mapping")
_SYNTAX = (
    *(nodes.Output, nodes.If, nodes.Literal, nodes.Name, nodes.Getattr, nodes.Getitem),
    *(nodes.Filter, nodes.Keyword, nodes.Test, nodes.CondExpr, nodes.Concat),
    *(nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
)


class _Fields(ImmutableSandboxedEnvironment):
    """``body.items`` is the key of that name, not the method."""

    def getitem(self, obj: Any, argument: Any) -> Any:
        value = child(obj, str(argument))
        return self.undefined(obj=obj, name=argument) if value is MISSING else value

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)


def _check_length(length: int) -> None:
    if length > MAX_FILTERED_CHARACTERS:
        raise ValueError(f"a filter would make over {MAX_FILTERED_CHARACTERS} characters")


def _replace(value: object, old: object, new: object, count: int = -1) -> str:
    value, old, new = str(value), str(old), str(new)
    _check_length(len(value) + value.count(old) * (len(new) - len(old)))
    return value.replace(old, new, count)


def _join(items: Iterable[object], separator: object = "") -> str:
    texts, separator = list(map(str, items)), str(separator)
    _check_length(sum(map(len, texts)) + len(texts) * len(separator))
    return separator.join(texts)


def _tojson(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    _check_length(len(text))
    return text


_jinja = _Fields(
    undefined=ChainableUndefined,
    finalize=lambda value: "" if isinstance(value, ChainableUndefined) else shown(value),
)
_jinja.globals.clear()
# Jinja's own could multiply a payload's size by itself.
_jinja.filters.update(replace=_replace, join=_join, tojson=_tojson)


class EventData:
    def __init__(self, data: Mapping[str, object]) -> None:
        """Raises `ValueError`."""
        self._templates = _compile(data)

    def render(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        data = dict(_render(self._templates, fields))
        if len(json.dumps(data)) > MAX_JSON_BYTES:
            raise ValueError(f"it is over {MAX_JSON_BYTES} bytes")
        return data


def _compile(value: object) -> Any:
    if isinstance(value, Mapping):
        return {key: _compile(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_compile(each) for each in value]
    try:
        tree = _jinja.parse(str(value))
        for node in tree.find_all(nodes.Node):
            if not isinstance(node, _SYNTAX):
                raise ValueError("may hold fields, filters and `if`, but no calls, sums or loops")
            if isinstance(node, nodes.Filter) and node.name not in FILTERS:
                raise ValueError(f"cannot use |{node.name}; the filters are {', '.join(FILTERS)}")
            if isinstance(node, nodes.Test) and node.name not in TESTS:
                raise ValueError(f"cannot use `is {node.name}`; the tests are {', '.join(TESTS)}")
        return _jinja.from_string(tree)
    except TemplateSyntaxError as error:
        raise ValueError(f"is not valid Jinja: {error.message}") from None
    except (RecursionError, SyntaxError):
        raise ValueError("is nested too deeply") from None


def _render(compiled: Any, fields: Mapping[str, Any]) -> Any:
    if isinstance(compiled, Template):
        return as_text(compiled.render(fields)[:MAX_VALUE_CHARACTERS])
    if isinstance(compiled, list):
        return [_render(each, fields) for each in compiled]
    return {key: _render(each, fields) for key, each in compiled.items()}
