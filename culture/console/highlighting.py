"""Code as coloured spans. Joined, their text is exactly the code."""

from functools import lru_cache
from itertools import groupby
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String
from pygments.util import ClassNotFound

# The first that fits is used. Each has a colour in styles/rich.css.
_CLASSES = (
    (Comment, "comment"),
    (String, "string"),
    (Number, "constant"),
    (Keyword.Constant, "constant"),
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (Name.Function, "name"),
    (Name.Class, "name"),
    (Name.Decorator, "name"),
    (Name.Tag, "name"),
    (Name.Builtin, "constant"),
    (Name.Attribute, "constant"),
    (Generic.Inserted, "inserted"),
    (Generic.Deleted, "deleted"),
    (Generic.Heading, "name"),
    (Generic.Subheading, "name"),
    (Generic.Prompt, "comment"),
)


def highlight(code: str, language: str) -> list[Any]:
    lexer = _lexer(language)
    tokens = list(lexer.get_tokens(code)) if lexer else []
    if "".join(text for _, text in tokens) != code:
        return [code]
    nodes: list[Any] = []
    for name, run in groupby(tokens, lambda token: _class(token[0])):
        text = "".join(text for _, text in run)
        nodes.append(["span", {"class": name}, text] if name else text)
    return nodes


def is_language(name: str) -> bool:
    return _lexer(name) is not None


@lru_cache(256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


@lru_cache(256)
def _class(kind: Any) -> str | None:
    return next((name for family, name in _CLASSES if kind in family), None)
