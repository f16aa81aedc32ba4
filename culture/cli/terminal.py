"""Output for people: colour and motion on a terminal, and plain lines anywhere else."""

import sys
from collections import namedtuple
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

Styled = namedtuple("Styled", ["text", "style"])  # Not typing's: every tool call imports this.

_PICTURES = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}
_HARMLESS = _PICTURES | dict.fromkeys(range(0x7F, 0xA0), 0xFFFD)


def harmless(text: object) -> str:
    """What others wrote must not drive the reader's terminal."""
    return str(text).translate(_HARMLESS)


def warn(text: str) -> None:
    print(f"warning: {harmless(text)}", file=sys.stderr)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A column with nothing in it is left out. Only a terminal gets wrapped lines."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def text(cell: object) -> Text:
        content, style = cell if isinstance(cell, Styled) else (cell, "")
        return Text(harmless(content).strip(), style)

    cells = [list(map(text, row)) for row in rows]
    used = [index for index in range(len(headings)) if any(row[index] for row in cells)]
    table = Table(box=None, pad_edge=False)
    for index in used:
        table.add_column(headings[index], overflow="fold", no_wrap=index == 0)
    for row in cells:
        table.add_row(*(row[index] for index in used))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def print_styled(*pieces: str | Styled) -> None:
    from rich.console import Console
    from rich.text import Text

    Console(soft_wrap=True).print(Text.assemble(*pieces))


@contextmanager
def progress(doing: str, *, logged: bool = True) -> Iterator[None]:
    """A spinner on a terminal. Elsewhere, if ``logged``, one line on standard error."""
    if not (sys.stdout.isatty() and sys.stderr.isatty()):
        if logged:
            print(f"{doing}...", file=sys.stderr, flush=True)
        yield
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    with console.status(Text(f"{doing}..."), spinner="line"):
        console.show_cursor()  # A signal may end the command before it could be shown again.
        yield
