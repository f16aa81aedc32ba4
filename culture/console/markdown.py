"""
Markdown as a tree, never as HTML: a node is text, or ``[tag, attributes, *children]``.

The page makes elements from it one by one, so there is no markup that text could break out of.
"""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, escape
from markdown_it.tree import SyntaxTreeNode

from culture.console.highlighting import highlight, is_language

# Well short of the depth past which the parser drops text.
MAX_DEPTH = 40
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_ESCAPED_MARKUP = re.compile(r"\\[*_`~|<>#\[\]]")
_ENDS_IN_CODE = re.compile(r"[A-Za-z0-9/]")
_LANGUAGE = re.compile(r"[\w+#.-]{0,30}")


def _escape_only_markup(state: StateInline, silent: bool) -> bool:
    """Any other backslash is part of a path, a pattern or a command."""
    return bool(_ESCAPED_MARKUP.match(state.src, state.pos)) and escape(state, silent)


def _new_parser(*without: str) -> MarkdownIt:
    # These rules would swallow a link's definition, a line's indent, and "&lt;".
    parser = MarkdownIt("js-default").disable(["reference", "newline", "entity", *without])
    parser.inline.ruler.at("escape", _escape_only_markup)
    return parser


_parser, _parser_without_tables = _new_parser(), _new_parser("table")


class TooDeep(ValueError):
    pass


def render(text: str, *, colours: bool = True) -> list[Any]:
    """Raises `TooDeep`."""
    try:
        root = SyntaxTreeNode(_parser.parse(text))
        if _drops_a_cell(root, text):
            root = SyntaxTreeNode(_parser_without_tables.parse(text))
    except RecursionError:
        raise TooDeep from None
    return list(_children(root, 0, colours))


def _drops_a_cell(root: SyntaxTreeNode, text: str) -> bool:
    """A row is cut to its table's width, as when a command in it has a pipe."""

    def letters(text: str) -> int:
        return sum(map(str.isalnum, text))

    lines = re.split(r"\r\n?|\n", text)
    return any(
        letters(lines[row.map[0]]) > sum(letters(cell[0].content) for cell in row.children)
        for body in root.walk()
        if body.type == "tbody"
        for row in body.children
        if row.map
    )


def _children(parent: SyntaxTreeNode, depth: int, colours: bool) -> Iterator[Any]:
    if depth > MAX_DEPTH:
        raise TooDeep
    for node in parent.children:
        yield from _convert(node, list(_children(node, depth + 1, colours)), colours)


def _convert(node: SyntaxTreeNode, inside: list[Any], colours: bool) -> list[Any]:
    match node.type:
        case "text":
            return [node.content] if node.content else []
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            return [_code(node, colours)]
        case "link" | "image":
            link = _link(str(node.attrs.get("href") or node.attrs.get("src") or ""), inside)
            return [*link, f' "{node.attrs["title"]}"'] if "title" in node.attrs else link
        case "strong" if node.markup == "__":  # Among programmers, this is __init__.
            return ["__", *inside, "__"]
        case "em" | "strong" if _follows_code(node):  # 2*3*4, or src/*/a/*.py
            return [node.markup, *inside, node.markup]
    if node.type == "inline" or node.hidden:
        return inside
    return [[node.tag, _attributes(node), *inside]]


def _follows_code(node: SyntaxTreeNode) -> bool:
    before = node.previous_sibling
    return bool(before and before.type == "text" and _ENDS_IN_CODE.match(before.content[-1:]))


def _code(node: SyntaxTreeNode, colours: bool) -> list[Any]:
    caption, code = node.info.strip(), node.content
    language = caption.partition(" ")[0]
    if not (_LANGUAGE.fullmatch(caption) or is_language(language)):
        # Other chat programs let the code start right after the fence.
        caption, code = "", f"{node.info}\n{code}"
    code = code.removesuffix("\n") + "\n"
    return ["pre", {"language": caption}, *(highlight(code, language) if colours else [code])]


def _link(address: str, label: list[Any]) -> list[Any]:
    if _FOLLOWABLE.match(address):
        return [["a", {"href": address}, *(label or [address])]]
    return [*label, f" ({address})"] if address else label


def _attributes(node: SyntaxTreeNode) -> dict[str, object]:
    if "style" in node.attrs:
        return {"class": str(node.attrs["style"]).removeprefix("text-align:")}
    return {"start": node.attrs["start"]} if "start" in node.attrs else {}
