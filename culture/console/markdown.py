"""
Markdown as a tree, never as HTML: a node is text, or ``[tag, attributes, *children]``.

The page makes elements from it one by one, so there is no markup that text could break out of.
"""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from culture.console.highlighting import highlight

# Well short of the depth past which the parser drops text.
MAX_DEPTH = 40
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
# A link's definition would vanish from the message.
_parser = MarkdownIt("js-default").disable("reference")


class TooDeep(ValueError):
    pass


def render(text: str, *, colours: bool = True) -> list[Any]:
    """Raises `TooDeep`."""
    try:
        root = SyntaxTreeNode(_parser.parse(text))
    except RecursionError:
        raise TooDeep from None
    return list(_children(root, 0, colours))


def _children(parent: SyntaxTreeNode, depth: int, colours: bool) -> Iterator[Any]:
    if depth > MAX_DEPTH:
        raise TooDeep
    for node in parent.children:
        yield from _convert(node, list(_children(node, depth + 1, colours)), colours)


def _convert(node: SyntaxTreeNode, inside: list[Any], colours: bool) -> list[Any]:
    match node.type:
        case "text" | "text_special":
            return [node.content] if node.content else []
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            return [_code(node, colours)]
        case "link" | "image":
            return _link(str(node.attrs.get("href") or node.attrs.get("src") or ""), inside)
        case "strong" if node.markup == "__":  # Among programmers, this is __init__.
            return ["__", *inside, "__"]
    if node.type == "inline" or node.hidden:
        return inside
    return [[node.tag, _attributes(node), *inside]]


def _code(node: SyntaxTreeNode, colours: bool) -> list[Any]:
    language = "".join(node.info.split()[:1])[:30]
    code = node.content.removesuffix("\n") + "\n"
    return ["pre", {"language": language}, *(highlight(code, language) if colours else [code])]


def _link(address: str, label: list[Any]) -> list[Any]:
    if _FOLLOWABLE.match(address):
        return [["a", {"href": address}, *(label or [address])]]
    return [*label, f" ({address})"] if address else label


def _attributes(node: SyntaxTreeNode) -> dict[str, object]:
    if "style" in node.attrs:
        return {"class": str(node.attrs["style"]).removeprefix("text-align:")}
    return {"start": node.attrs["start"]} if "start" in node.attrs else {}
