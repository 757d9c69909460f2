"""Laying out plain text in 80 columns. Users' text is never read as markup or as terminal codes."""

import re
import shlex
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size

WIDTH = 80
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
WORD = re.compile(r"\S*`[^`]{1,60}`\S*|\S+")  # an option and its value stay on one line


def printable(text: str) -> str:
    return CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def wrapped(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Lines that begin with `first`, and after that with `rest` (by default, as many spaces)."""
    rest = " " * len(first) if rest is None else rest
    lines, line, empty = [], first, True
    for word in WORD.findall(printable(text)):
        # A path is never cut, since it is there to be copied.
        for piece in [word] if "/" in word else chop_cells(word, WIDTH - max(len(first), len(rest))):
            if not empty and cell_len(line) + 1 + cell_len(piece) > WIDTH:
                lines.append(line)
                line, empty = rest, True
            line, empty = line + ("" if empty else " ") + piece, False
    return [*lines, line]


def table(rows: Sequence[Sequence[str]], left: Iterable[int] = (0,), shrink: int = 0) -> list[str]:
    """Columns are right-aligned but for `left`. Column `shrink` is cut short if the table is too wide."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    spare = WIDTH - 2 - sum(widths) - 2 * (len(widths) - 1)
    widths[shrink] = max(widths[shrink] + min(spare, 0), min(widths[shrink], 8))

    def padded(cell: str, position: int) -> str:
        width = widths[position]
        if cell_len(cell) > width:
            return set_cell_size(cell, width - 3) + "..."
        gap = " " * (width - cell_len(cell))
        return cell + gap if position in left else gap + cell

    return [("  " + "  ".join(padded(cell, at) for at, cell in enumerate(row))).rstrip() for row in cells]


def command(words: Sequence[str]) -> list[str]:
    """A shell command, continued over lines where it is long."""
    lines = [" "]
    for word in map(printable, map(shlex.quote, words)):
        if cell_len(f"{lines[-1]} {word} \\") > WIDTH and lines[-1].strip():
            lines[-1] += " \\"
            lines.append("   ")
        lines[-1] += f" {word}"
    return lines


def warning_lines(messages: Iterable[str]) -> list[str]:
    return [line for message in messages for line in wrapped(message, "Warning: ", "  ")]


def paragraphs(*parts: Sequence[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in parts if lines)
