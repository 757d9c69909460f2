"""Draws a report as plain text in 80 columns. Users' text is never read as markup or as terminal codes."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from os.path import commonprefix

from rich.cells import cell_len, chop_cells

from tenfold.findings.finding import quoted
from tenfold.report.blocks import Block, Code, Command, Grid, InTerminal, Report, Text

WIDTH = 80
INDENT = "  "  # also the gap between a table's columns
NARROWEST_WORDS = 16  # a table is split before a column of words gets less room
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
WORD = re.compile(r"\S*`[^`]{1,60}`\S*|\S+")  # an option and its value stay on one line


def report_text(report: Report) -> str:
    """All but the findings, which go to standard error."""
    return paragraphs(
        *(
            lines
            for section in report.sections
            for lines in _paragraphs(
                section.blocks, section.title if section.titled else None, report.verbose
            )
        )
    )


def blocks_text(blocks: Iterable[Block]) -> str:
    return paragraphs(*_paragraphs(blocks))


def _paragraphs(blocks: Iterable[Block], title: str | None = None, verbose: bool = False) -> list[list[str]]:
    """A heading and what follows it are one paragraph. Before any heading, each block is its own.

    Either way, items stay together, and a blank line parts two tables.
    """
    shown = list(_terminal_blocks(blocks, verbose))
    if title and shown:
        shown.insert(0, Text(title, "heading"))
    parts: list[list[str]] = []
    indent, before = "", None
    for block in shown:
        style = block.style if isinstance(block, Text) else "grid" if isinstance(block, Grid) else None
        if style == "heading":
            parts.append(_lines(block, ""))
            indent = INDENT
        elif (indent and not style == before == "grid") or style == before == "item":
            parts[-1] += _lines(block, indent)
        else:
            parts.append(_lines(block, indent))
        before = style
    return parts


def _terminal_blocks(blocks: Iterable[Block], verbose: bool) -> Iterator[Text | Grid | Code | Command]:
    for block in blocks:
        if isinstance(block, InTerminal) and block.verbose in (None, verbose):
            yield from _terminal_blocks(block.blocks, verbose)
        elif isinstance(block, Text | Grid | Code | Command):
            yield block


def _lines(block: Text | Grid | Code | Command, indent: str) -> list[str]:
    match block:
        case Text():
            return wrapped(block.text, indent, indent + (INDENT if block.style == "item" else ""))
        case Grid():
            return _grid(block)
        case Command():
            return command(block.words)
        case Code():
            return [part for line in block.lines for part in _code_line(line)]


def _code_line(line: str) -> list[str]:
    """A long line of a rule or a tree continues under its own branch."""
    if cell_len(whole := INDENT + printable(line)) <= WIDTH:
        return [whole]
    text = line.lstrip(" |")
    branch = INDENT + line[: len(line) - len(text)][: WIDTH // 2]
    return wrapped(text, branch, branch + 2 * INDENT)


def _grid(grid: Grid) -> list[str]:
    """Words are wrapped or cut to fit. Numbers never are: columns that do not fit go in a table below."""
    rows = grid.rows[: grid.most]
    if not rows:
        return []
    cells = [[printable(cell) for cell in row.cells] for row in rows]
    header = [printable(cell) for cell in grid.header] or [""] * len(cells[0])
    marks = [row.mark for row in rows] if any(row.mark for row in rows) else []
    room = WIDTH - (len(INDENT) + max(map(len, marks)) if marks else 0)
    body = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    full = [max(width, cell_len(title), 1) for width, title in zip(body, header, strict=True)]
    least = [
        max(
            min(width, NARROWEST_WORDS) if at in grid.left else width,
            min(max(map(cell_len, title.split()), default=1), NARROWEST_WORDS),
        )
        for at, (width, title) in enumerate(zip(body, header, strict=True))
    ]
    tables = [[0]]
    for at in range(1, len(header)):
        if len(tables[-1]) > 1 and sum(len(INDENT) + least[each] for each in [*tables[-1], at]) > room:
            tables.append([0])
        tables[-1].append(at)
    lines: list[str] = []
    for columns in tables:
        widths = {at: least[at] for at in columns}
        spare = room - sum(len(INDENT) + width for width in widths.values())
        while spare > 0 and (short := [at for at in columns if widths[at] < full[at]]):
            widths[min(short, key=widths.__getitem__)] += 1  # the narrowest first
            spare -= 1
        lines += ([""] if lines else []) + _table(grid, header, cells, marks, widths)
    if rest := len(grid.rows) - len(rows):
        lines.append(f"{INDENT}{rest:,} more are in the summary (--json).")
    return lines


def _table(
    grid: Grid, header: list[str], cells: list[list[str]], marks: list[str], widths: dict[int, int]
) -> list[str]:
    from rich import console, table, text  # late, since help and errors need no table

    drawn = table.Table(box=None, padding=(0, 0, 0, len(INDENT)), show_header=bool(grid.header))
    if marks:
        drawn.add_column()
    for at, width in widths.items():
        side: console.JustifyMethod = "left" if at in grid.left else "right"
        drawn.add_column(text.Text(header[at]), justify=side, max_width=width, overflow="fold")
    cut = () if grid.cut is None else (0, grid.cut)
    names = (
        shortened([row[grid.left[0]] for row in cells], widths[grid.left[0]])
        if grid.left[0] in set(cut) & set(widths)
        else []
    )
    for number, row in enumerate(cells):
        if len(widths) < len(row) and not any(row[at] for at in widths if at):
            continue  # this part of a split table has nothing for the row
        fitted = [
            names[number] if names and at == grid.left[0] else _cut(row[at], width) if at in cut else row[at]
            for at, width in widths.items()
        ]
        drawn.add_row(*map(text.Text, [*marks[number : number + 1], *fitted]))
    # The widths are settled, so this console has room to spare, and only its text is taken.
    plain = console.Console(file=io.StringIO(), width=10 * WIDTH, height=1, legacy_windows=False)
    return ["".join(part.text for part in line).rstrip() for line in plain.render_lines(drawn, pad=False)]


def shortened(names: Sequence[str], width: int, mark: str = "...") -> list[str]:
    """Names cut to a width, each so that what is left of it fits none of the others."""
    distinct = list(dict.fromkeys(names))

    def ends(name: str, start: int, end: int) -> list[str]:
        return [
            chop_cells(name, start)[0] if start > 0 else "",
            chop_cells(name[::-1], end)[0][::-1] if end > 0 else "",
        ]

    def cut(name: str) -> str:
        room = width - len(mark)
        # Like names tend to differ at one end, and otherwise just after what they share.
        choices = [ends(name, room - end, end) for end in (width // 3, 2 * room // 3, room, 0)]
        shared = max((len(commonprefix([name, other])) for other in distinct if other != name), default=0)  # noqa: RUF071
        word = name.rfind(" ", max(shared - 8, 0), shared) + 1 or shared
        choices.append(["", ends(name[word:] + " ", room - len(mark), 0)[0].strip(), ""])
        for pieces in choices:
            pattern = re.compile(".*".join(map(re.escape, pieces)), re.DOTALL)
            if sum(map(bool, map(pattern.fullmatch, distinct))) == 1:
                return mark.join(pieces)
        number = f"({distinct.index(name) + 1})"
        return ends(name, room - len(number), 0)[0] + mark + number

    return [name if cell_len(name) <= width else cut(name) for name in names]


def _cut(cell: str, width: int) -> str:
    """A phrase loses whole words."""
    if cell_len(cell) <= width:
        return cell
    start = chop_cells(cell, width - 3)[0]
    return start[: start.rfind(" ") + 1 or None] + "..."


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


def command(words: Sequence[str]) -> list[str]:
    """A shell command, continued over lines where it is long."""
    lines = [" "]
    for word in map(printable, map(quoted, words)):
        if cell_len(f"{lines[-1]} {word} \\") > WIDTH and lines[-1].strip():
            lines[-1] += " \\"
            lines.append("   ")
        lines[-1] += f" {word}"
    return lines


def warning_lines(messages: Iterable[str]) -> list[str]:
    return [line for message in messages for line in wrapped(message, "Warning: ", "  ")]


def paragraphs(*parts: Sequence[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in parts if lines)
