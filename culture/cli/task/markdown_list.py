"""The tasks in a Markdown list, as people type one."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

_MARKER = re.compile(r"[ \t]*(?:[-*+]|[0-9]{1,9}[.)])(?:[ \t]+|$)")
_BOX = re.compile(r"\[\s*([xX✓✔]?)\s*\](?![(\[])\s*")
_STRUCK_OUT = re.compile(r"~~[^~]+~~")
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---$", re.DOTALL | re.MULTILINE)
# What word processors and notes put in place of a marker, or of the space after one.
_OTHER_MARKERS = (
    (re.compile(r"^([ \t]*)[•◦▪●\u2013\u2014]\s+"), r"\1- "),
    (re.compile(r"^([ \t]*(?:[-*+]|[0-9]{1,9}[.)]))[\xa0\u202f\u3000]+"), r"\1 "),
    (re.compile(r"^-?(\[[ xX]?\]\s)"), r"- \1"),
)
_NO_SPACE = re.compile(r"(?:[-+]|\*(?!.*\*)|[0-9]{1,9}[.)])[^\W\d]")


class BadList(Exception):
    """The list cannot be read without a guess."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Item(NamedTuple):
    """One top-level item, with all that is nested in it."""

    line: int
    text: str
    is_done: bool


@dataclass
class MarkdownList:
    """The items of a file, and the first line of each other block, but for headings."""

    items: list[Item] = field(default_factory=list)
    other_lines: list[int] = field(default_factory=list)


def read_list(source: str) -> MarkdownList:
    """Raises `BadList`."""
    source = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
    source = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), source)
    lines = _with_plain_markers(source.split("\n"))
    found = MarkdownList(other_lines=_uncover_lists(lines))
    spans: list[range] = []
    is_in_list = False
    for token, span in _blocks(lines):
        is_nested = is_in_list and _indent(lines[span.start]) >= _indent(lines[spans[-1].start]) + 2
        if is_nested or (is_in_list and token.type in ("fence", "code_block")):
            # People indent less than Markdown asks for, and often do not indent code at all.
            spans[-1] = range(spans[-1].start, span.stop)
        elif is_in_list := token.type == "list_item_open":
            spans.append(span)
        elif token.type not in ("heading_open", "hr"):
            found.other_lines.append(span.start + 1)
    items = (_item(span.start + 1, lines[span.start : span.stop]) for span in spans)
    found.items = [item for item in items if item.text]
    found.other_lines.sort()
    return found


def _parse(lines: list[str]) -> list[tuple[Token, range]]:
    tokens = MarkdownIt("commonmark").disable("inline").parse("\n".join(lines) + "\n")
    return [(token, range(*token.map)) for token in tokens if token.map]


def _blocks(lines: list[str]) -> list[tuple[Token, range]]:
    """The top-level blocks, with each list's items in its place."""
    return [
        (token, span)
        for token, span in _parse(lines)
        if token.level == (token.type == "list_item_open") and not token.type.endswith("list_open")
    ]


def _with_plain_markers(lines: list[str]) -> list[str]:
    fences = [(token, span) for token, span in _parse(lines) if token.type == "fence"]
    for fence, span in fences:
        _check_closed(fence, span)
    code = {index for _, span in fences for index in span}
    for index in sorted(set(range(len(lines))) - code):
        for pattern, replacement in _OTHER_MARKERS:
            lines[index] = pattern.sub(replacement, lines[index])
        if _NO_SPACE.match(lines[index]):
            raise BadList(
                index + 1,
                "has no space after its list marker; add one, or indent the line if it goes on "
                "from the one above",
            )
    return lines


def _uncover_lists(lines: list[str]) -> list[int]:
    """
    Mend the lists that Markdown takes for code or for prose, since they are indented, or begin
    under a sentence. Gives the first line of each such sentence, which is taken out.
    """
    taken_out, is_in_list = [], False
    for token, span in _blocks(lines):
        first = next((index for index in span if _MARKER.match(lines[index])), None)
        is_prose = token.type == "paragraph_open" and first is not None
        is_code = token.type == "code_block" and first == span.start
        if first is not None and (is_prose or is_code):
            if is_in_list and _indent(lines[span.start]):
                continue
            margin = lines[first].removesuffix(lines[first].lstrip())
            for index in span:
                lines[index] = lines[index].removeprefix(margin) if index >= first else ""
            taken_out += [span.start + 1] * is_prose
        is_in_list = token.type == "list_item_open"
    return taken_out


def _check_closed(fence: Token, span: range) -> None:
    if len(span) < fence.content.count("\n") + 2:
        raise BadList(span.start + 1, f"opens a code block that never ends; add a {fence.markup}")


def _indent(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip(" "))


def _item(line: int, lines: list[str]) -> Item:
    first = _MARKER.sub("", lines[0], count=1).strip()
    if box := _BOX.match(first):
        first = first[box.end() :]
    is_done = bool((box and box[1]) or _STRUCK_OUT.fullmatch(first))
    # Only the item's own margin is taken off, since the shape of code matters.
    margins = (each.removesuffix(each.lstrip()) for each in lines[1:] if each.strip())
    is_fenced_at_edge = any(each.startswith(("```", "~~~")) for each in lines[1:])
    margin = "" if is_fenced_at_edge else min(filter(None, margins), key=_indent, default="")
    rest = (each.removeprefix(margin) for each in lines[1:])
    return Item(line, "\n".join([first, *rest]).strip(), is_done)
