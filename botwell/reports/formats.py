"""Documents as Markdown, plain text and CSV. What users and models wrote stays text in each."""

import csv
import io
import re
import textwrap
from collections.abc import Iterable

from tabulate import tabulate

from botwell.datasets.tables import escape
from botwell.reports.document import (
    NOT_PLANNED,
    Block,
    Bullets,
    Cell,
    Command,
    Field,
    Heading,
    Link,
    Marked,
    Number,
    Table,
    Verbatim,
)
from botwell.wording import printable

_WIDTH = 100
# An underscore inside a word is not markup, and ids are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|^[#>]|&(?=#?\w+;)")
# A text is fenced if it has HTML, an image, a link other than to the web, or a fence that could swallow what follows.
_ACTIVE = re.compile(r"<[A-Za-z/!?]|!\[|\]\((?!https?://)|\]:|```|~~~")


def one_line(text: object) -> str:
    return " ".join(printable(str(text)).split())


def markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_markdown_block, blocks))) + "\n"


def _markdown_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_escaped(text)}"
        case Bullets(items):
            return "\n".join(f"- {_escaped(item)}" for item in items)
        case Field(name, value):
            return f"**{name}:** {_escaped(value)}"
        case Command(name, line):
            return f"**{name}:**\n\n{_fenced(line)}"
        case Table(headers, rows):
            rule = ["---:" if block.is_numeric(column) else "---" for column in range(len(headers))]
            lines = [map(_escaped, headers), rule, *(map(_escaped, row) for row in rows)]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""
        case Verbatim() if _ACTIVE.search(block):
            return _fenced(block)
        case Verbatim():
            return block
        case _:
            return _escaped(block)


def _fenced(text: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}text\n{text}\n{fence}"


def _escaped(cell: Cell) -> str:
    text = _MARKUP.sub(r"\\\g<0>", one_line(cell)).replace("<", "&lt;")
    if isinstance(cell, Link) and not cell.address.startswith("#"):
        return f"[{text}]({cell.address})"
    return f"**{text}**" if isinstance(cell, Marked) else text


def plain_text(blocks: Iterable[Block], *, ruled: bool = False) -> str:
    """Renders blocks for a terminal or a text file. `ruled` puts a bar between a table's columns."""
    texts = (_text_block(block, "presto" if ruled else "plain") for block in blocks)
    return "\n\n".join(filter(None, texts)) + "\n"


def _text_block(block: Block, style: str) -> str:
    match block:
        case Heading(text, _):
            return f"=== {one_line(text)} ==="
        case Bullets(items):
            return "\n".join(_wrap(f"- {item}", indent="  ") for item in items)
        case Field(name, value):
            return f"{name}: {one_line(value)}"
        case Command(name, line):
            return f"{name}:\n  {printable(line)}"
        case Table(headers, rows) if rows:
            sides = ["right" if block.is_numeric(column) else "left" for column in range(len(headers))]
            # The headings go in as a row, since tabulate pads real ones until a leaderboard overflows a terminal.
            cells = [list(map(one_line, row)) for row in (headers, *rows)]
            top, *lines = tabulate(cells, (), style, disable_numparse=True, colalign=sides).split("\n")
            return "\n".join([top, "-" * max(map(len, [top, *lines])), *lines])
        case Table():
            return ""
        case _:
            return _wrap(block)


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        one_line(text), _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def csv_text(table: Table) -> str:
    output = io.StringIO()
    csv.writer(output).writerows([map(_csv_cell, row) for row in (table.headers, *table.rows)])
    text = output.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # Excel reads UTF-8 only after a byte order mark.


def _csv_cell(cell: Cell) -> str:
    if isinstance(cell, Number):
        return "" if cell.value is None else f"{cell.value:z.10g}"
    if isinstance(cell, Marked):
        return escape(f"{cell}*")
    return NOT_PLANNED if cell == NOT_PLANNED else escape(str(cell))
