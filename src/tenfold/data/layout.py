"""Finding the table in a grid of text cells: the header, and the rows and columns that hold nothing."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.spellings import MISSING_TOKENS, number_readings
from tenfold.data.table import ReadOptions, Sheet, Table, has_names, named_frame
from tenfold.errors import TenfoldError, counted, listing

SAMPLE_ROWS = 100  # the header and the separator are judged by this many rows
SAMPLE_COLUMNS = 200
MOST_HEADER_LINES = 4  # under the names
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_STARTS_AS_NUMBER = re.compile(
    r"\W*(\d[^/]*|inf|infinity)$", re.IGNORECASE
)  # as $12 does, and 1/min does not
_DIGITS = re.compile(r"\d+")
_ORANGE_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "text", "t", "time"}
_ORANGE_ROLES = {"class", "c", "meta", "m", "ignore", "i", "weight", "w"}
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_UNNAMED = re.compile(r"column \d+")
COMMENT_MARK = "(?:#|//|%)"
COMMENTS_NOTE = "Left out the comment lines among the rows."
REMARK = re.compile(rf"^ *{COMMENT_MARK}(?:{COMMENT_MARK}|[-=* ])")  # as "#12" and "#N/A" are not

Row = Sequence[str | None]


def header_position(rows: Sequence[Row], options: ReadOptions) -> int:
    """Which of a grid's first rows is the header, or with none, starts the data. Above it is a title."""
    filled = [[place for place, cell in enumerate(row) if cell and cell.strip()] for row in rows]
    used = [position for position, places in enumerate(filled) if places]
    if not used or not options.header:
        return next((position for position, row in enumerate(rows) if row), 0)
    for position in used:
        if is_expected_header(rows[position], options):
            return position
    if (named := _row_of_names(rows, filled, used)) is not None:
        return named
    width = sorted(len(filled[position]) for position in used)[len(used) * 3 // 4]
    left = min(filled[position][0] for position in used)
    for position in used:
        places = filled[position]
        beside_index = places[0] == left + 1 and len(places) == width - 1
        stands_apart = position + 1 < len(rows) and not filled[position + 1] and len(places) < width
        remark = (rows[position][places[0]] or "").startswith("# ") and len(places) < width
        if beside_index or not (len(places) <= width / 2 or stands_apart or remark):
            numbers = sum(is_number(rows[position][place]) for place in places)
            # A row of numbers is data, so what looked like a title was a header with gaps.
            return used[0] if numbers * 2 >= len(places) else position
    return used[0]


def knows_header(options: ReadOptions) -> bool:
    """A target's name alone is too weak a sign, as a cell may equal it."""
    return options.header and len(options.expected) > (0 if options.every_row else 1)


def is_expected_header(row: Row, options: ReadOptions) -> bool:
    if not knows_header(options) or len(row) + 1 < len(options.expected):
        return False
    names = [name for name in options.expected if not _UNNAMED.fullmatch(name)]
    return bool(names) and has_names(row, names)


def is_remark(text: str | None) -> bool:
    return bool(REMARK.match(text or ""))


def comments_among(
    marked: Mapping[int, list[str]], others: Mapping[int, list[str]], options: ReadOptions
) -> list[int]:
    """Which of the lines that start with a comment mark are neither a row nor the header.

    Lines are given by their position in the file. `others` are the first ones with no mark.
    """
    widths = Counter(map(len, (others or marked).values()))
    width = max(widths, key=lambda each: (widths[each], each), default=0)
    starts = [at for at, row in others.items() if len(row) == width]
    rows = [others[at] for at in starts[options.header :]]
    numeric = [place for place, _ in _numeric_columns(rows)]
    seen = {(place, cell.strip()) for row in rows for place, cell in enumerate(row) if cell.strip()}

    def is_comment(row: list[str]) -> bool:
        remark, numbers = is_remark(row[0]) or row[0].strip() == "#", any(map(is_number, row[1:]))
        if len(row) != width:
            return remark or not numbers
        words = [_is_value(row[place]) and not _STARTS_AS_NUMBER.match(row[place]) for place in numeric]
        if not is_remark(row[0]):
            return bool(words) and all(words) and (len(words) > 1 or " " in row[0].strip())
        known = any((place, cell.strip()) in seen for place, cell in enumerate(row) if place)
        return 0 in numeric or any(words) or not (numbers or known)

    comments = [at for at, row in marked.items() if is_comment(row)]
    header = next((at for at in comments[:SAMPLE_ROWS] if is_expected_header(marked[at], options)), None)
    first = min([*starts[:1], *marked.keys() - set(comments)], default=math.inf)
    below = others[starts[0]] if starts else []
    if is_expected_header(below, options):
        return sorted({*comments, *(at for at in marked if at < starts[0])})
    if header is None and options.header:
        # A header may start with a mark too, as NumPy writes it. Then the next line is a row of data.
        names = [at for at in comments if at < first and len(marked[at]) == width]
        if names and (first in marked or _is_data(below, rows, numeric)):
            header = names[-1]
    return [at for at in comments if at != header]


def _is_data(row: list[str], rows: list[list[str]], numeric: list[int]) -> bool:
    if numeric:
        return not any(_is_value(row[place]) and not is_number(row[place]) for place in numeric)
    return not rows or any(map(is_number, row)) or _looks_like_data(row, pl.DataFrame(rows, orient="row"))


def with_row_note(table: Table, note: str) -> Table:
    return replace(table, notes=(*table.notes, note), row_notes=(*table.row_notes, note))


def _row_of_names(rows: Sequence[Row], filled: list[list[int]], used: list[int]) -> int | None:
    """A row of words over every column of numbers, under lines that have not the table's shape."""
    lower = used[len(used) // 2 :]
    spanned = sorted({place for position in lower for place in filled[position]})
    numeric = [place for place, _ in _numeric_columns([rows[position] for position in lower])]
    for position in used[: len(used) // 2] if numeric and len(lower) > 1 else ():
        row, places = rows[position], filled[position]
        numbers = [place in places and is_number(row[place]) for place in numeric]
        if places == spanned:
            return None if any(numbers) or not all(_is_value(row[place]) for place in numeric) else position
        # With an unnamed index or an empty column, a header differs a little from the rows under it.
        nearly = set(places) >= set(spanned[1:]) and len(row) == len(rows[lower[0]])
        if (all(numbers) and len(places) * 2 > len(spanned) and len(row) == len(rows[lower[0]])) or nearly:
            break
    return None


def is_number(cell: str | None) -> bool:
    return bool(_NUMBER.fullmatch((cell or "").strip()))


def _is_value(cell: str | None) -> bool:
    return bool(cell and cell.strip()) and str(cell).strip().lower() not in MISSING_TOKENS


def _numeric_columns(rows: Sequence[Row]) -> list[tuple[int, tuple[str | None, ...]]]:
    columns = enumerate(islice(zip_longest(*rows), SAMPLE_COLUMNS))
    return [
        (place, cells)
        for place, cells in columns
        if (values := list(filter(_is_value, cells))) and all(map(is_number, values))
    ]


def _looks_like_data(titles: list[str], body: pl.DataFrame) -> bool:
    """Whether the header is mostly numbers, or is like the cells under it."""
    rows = body[:SAMPLE_ROWS, :SAMPLE_COLUMNS].rows()
    numeric = dict(_numeric_columns(rows))
    if sum(map(is_number, titles)) * 2 > len(titles):
        return True
    if any(_is_value(titles[place]) and not is_number(titles[place]) for place in numeric):
        return False
    alike = unlike = 0
    for place, (title, cells) in enumerate(zip(titles, zip(*rows, strict=True), strict=False)):
        forms = {_DIGITS.sub("0", cell) for cell in cells if cell}
        if (
            title in cells
            or (place in numeric and is_number(title))
            or (_DIGITS.search(title) and _DIGITS.sub("0", title) in forms)
        ):
            alike += 1
        elif _is_value(title) and len(set(cells)) * 2 <= len(cells):
            unlike += 1
    return alike > 2 * unlike and alike * 2 >= min(len(titles), SAMPLE_COLUMNS)


def _extra_header_lines(body: pl.DataFrame) -> tuple[int, int]:
    """How many first rows have no number where the others have only numbers, and how many words instead."""
    rows = body[:SAMPLE_ROWS, :SAMPLE_COLUMNS].rows()
    numeric = [place for place, _ in _numeric_columns(rows[MOST_HEADER_LINES:])]
    lines = words = 0
    for row in rows[:MOST_HEADER_LINES] if len(rows) > MOST_HEADER_LINES + 2 else ():
        if any(_STARTS_AS_NUMBER.match(row[place] or "") for place in numeric):
            break
        lines, words = lines + 1, words + sum(_is_value(row[place]) for place in numeric)
    return (lines, words) if words else (0, 0)


def _is_orange(name: str, body: pl.DataFrame) -> bool:
    """Orange writes a line of types and a line of roles under the names."""
    if body.height < 2 or ".tab" not in name.lower():
        return False
    types, roles = ([cell for cell in body.row(at) if cell] for at in (0, 1))
    typed = all(cell in _ORANGE_TYPES or " " in cell for cell in types) and _ORANGE_TYPES.intersection(types)
    return bool(typed) and all(
        word in _ORANGE_ROLES or "=" in word for cell in roles for word in cell.split()
    )


def table_under(
    name: str, top: Sequence[Row], body: pl.DataFrame, numbers: Array, options: ReadOptions, left: int = 0
) -> Table:
    """The body under its header's names, without empty rows, totals, empty unnamed columns or a row index.

    `top` holds the rows above the body, of which the last is the header. A spreadsheet shows the body's rows
    under these `numbers`, and with `left` empty columns before it.
    """
    *above, header = top
    lines = sum(any(cell and cell.strip() for cell in row) for row in above)
    notes = [f"Skipped {counted(lines, 'line')} above the header."] if lines else []
    titles, body = [column_name(title) for title in header], _trimmed(body)
    if options.header and options.skip is None and _is_orange(name, body):
        return _orange_table(name, top, body, numbers, options)
    row_notes = []
    if options.header and (repeats := _repeated_header(name, titles, body, options)):
        kept = ~np.isin(np.arange(body.height), repeats)
        body, numbers, row_notes = (
            body.filter(kept),
            numbers[kept],
            ["Left out the rows that repeat the header."],
        )
    doubts = _header_doubts(name, titles, body, options) if options.header else []
    if not options.every_row:
        kept, skipped = data_rows(body)
        if skipped:
            body, numbers, row_notes = body.filter(kept), numbers[kept], row_notes + skipped
    notes += row_notes + doubts
    titles += [""] * (body.width - len(titles))
    used = [
        (place, title, cells)
        for place, (title, cells) in enumerate(zip(titles, body.get_columns(), strict=True), start=1)
        if title or cells.null_count() < body.height or f"column {place}" in options.expected
    ]
    # pandas writes its index with no name, and reads it back as "Unnamed: 0".
    needed = {"column 1", "Unnamed: 0"}.intersection(options.expected)
    if len(used) > 1 and used[0][1] in ("", "Unnamed: 0") and not needed and _is_row_index(used[0][2]):
        notes.append("Left out the first column, which has no name and numbers the rows.")
        used = used[1:]
    names = [title or f"column {place}" for place, title, _ in used]
    if unnamed := [f"column {place}" for place, title, _ in used if not title]:
        notes.append(f"Columns with no name are called by their place: {listing(unnamed)}.")
    if len(set(names)) < len(names) and not _looks_like_data(titles, body):
        renamed = _told_apart(names)
        later = [
            (new, cells) for new, old, (_, _, cells) in zip(renamed, names, used, strict=True) if new != old
        ]
        note = f"Columns that repeat an earlier name are numbered: {listing(new for new, _ in later)}."
        names, notes = renamed, [*notes, note]
        if any(cells.count() and new not in options.expected for new, cells in later):
            doubts.append(note)  # the wrong one of the two may be taken
    frame = named_frame(
        name, names, [cells for _, _, cells in used], " If the first line is data, add `--no-header`."
    )
    target = None if options.header or not names else names[-1]
    table = Table(
        name, frame, options, tuple(notes), target, row_notes=tuple(row_notes), doubts=tuple(doubts)
    )
    places = {title: left + place for title, (place, _, _) in zip(names, used, strict=True)}
    return replace(table, numbers=numbers, from_zero=False, sheet=Sheet(None, places, 0))


def in_sheet(table: Table, header: int, last: int, name: str | None = None) -> Table:
    """With what only the reader of the whole grid knows."""
    assert table.sheet is not None
    return replace(
        table, sheet=Sheet(header if table.options.header else None, table.sheet.columns, last, name)
    )


def _told_apart(names: list[str]) -> list[str]:
    taken, uses, renamed = set(names), Counter[str](), []
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name} ({uses[name]})" in taken:
            uses[name] += 1
        renamed.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return renamed


def _repeated_header(name: str, titles: list[str], body: pl.DataFrame, options: ReadOptions) -> list[int]:
    """Where files were joined, each brought its header, and the lines under it that `--skip` counts."""
    folded = [title.lower() for title in titles]
    named = [place for place, title in enumerate(folded[: body.width]) if title]
    if all(map(is_number, filter(None, titles))):
        return []
    rows = pl.int_range(body.height, eager=True)
    for place in sorted(named, key=lambda place: is_number(titles[place]))[:SAMPLE_COLUMNS]:
        cells = body.to_series(place).gather(rows).str.to_lowercase().str.replace_all("\n", " ", literal=True)
        if (rows := rows.filter(cells.is_in(folded))).is_empty():
            return []
    found = {at: [column_name(cell).lower() for cell in body.row(at)] for at in rows}
    found = {
        at: row for at, row in found.items() if sorted(filter(None, row)) == sorted(filter(None, folded))
    }
    left_out = [at + below for at in found for below in range(1 + (options.skip or 0))]
    rest = body.filter(~pl.int_range(pl.len()).is_in(left_out))
    numeric = _numeric_columns(rest[:SAMPLE_ROWS, :SAMPLE_COLUMNS].rows())
    over_numbers = any(place in named and not is_number(titles[place]) for place, _ in numeric)
    # With no header, or with values that are named as the columns are, such rows are data.
    alike = len(found) > max(body.height / 3, 2) or (rest.height and _looks_like_data(titles, rest))
    if not found or ((alike or len(named) < 2) and not over_numbers):
        return []
    if any(row[place] != folded[place] for row in found.values() for place in named):
        raise TenfoldError(
            f"{name} has its header again among the rows, with the columns in another order. Give the "
            "parts one order before joining them."
        )
    return left_out


def _header_doubts(name: str, titles: list[str], body: pl.DataFrame, options: ReadOptions) -> list[str]:
    if body.height and _looks_like_data(titles + [""] * (body.width - len(titles)), body):
        return [
            f"The first row was taken as the header, though it looks like data ({listing(titles, 3)}). "
            "If it is data, add `--no-header`."
        ]
    lines, words = _extra_header_lines(body) if options.skip is None else (0, 0)
    if not lines:
        return []
    message = (
        f"{name} seems to have {counted(lines, 'more header line')} "
        f"({listing(filter(None, body.row(0)), 3)}), with words where the other rows have numbers. Add "
        f"`--skip {lines}` to leave out such lines, or `--skip 0` to read them as data. If the first line "
        "is a title, remove it."
    )
    if words > 1 and not options.every_row:  # a single word may be a typing error
        raise TenfoldError(message)
    return [message]


def _orange_table(
    name: str, top: Sequence[Row], body: pl.DataFrame, numbers: Array, options: ReadOptions
) -> Table:
    table = table_under(name, top, body.slice(2), numbers[2:], replace(options, skip=0))
    columns = list(zip(map(column_name, top[-1]), body.row(0), body.row(1), strict=False))

    def having(*roles: str) -> list[str]:
        return [title for title, _, cell in columns if title and set((cell or "").split()) & set(roles)]

    note = "Read the two lines under the header as Orange's types and roles."
    if others := having("meta", "m", "ignore", "i", "weight", "w"):
        note += f" They mark {listing(others)} as no feature. `--kind` makes a column one."
    return replace(
        table,
        notes=(*table.notes, note),
        default_target=next(iter(having("class", "c")), None),
        default_weight=next(iter(having("weight", "w")), None),
        default_drop=tuple(others),
        declared_categories=frozenset(
            title for title, kind, _ in columns if kind in ("d", "discrete") or " " in (kind or "")
        ),
    )


def numbered_header(width: int) -> list[str]:
    return [f"x{place}" for place in range(width)]


def column_name(title: str | None) -> str:
    return " ".join((title or "").strip().splitlines())


def _trimmed(grid: pl.DataFrame) -> pl.DataFrame:
    """Text cells without the spaces around them, and null where nothing is left."""
    cells = pl.col(pl.String).str.strip_chars()
    return grid.with_columns(pl.when(cells != "").then(cells).name.keep())


def data_rows(body: pl.DataFrame) -> tuple[Array, list[str]]:
    """A mask of the rows that are neither empty nor totals, and notes on the others."""
    kept, notes = np.ones(body.height, bool), []
    if all(body.null_count().row(0)):
        kept = body.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy(writable=True)
        if not kept.all():
            notes.append(f"Skipped {counted(int((~kept).sum()), 'empty row')}.")
            body = body.filter(kept)
    if _ends_in_totals(body):
        notes.append("Left out the last row, which holds totals.")
        kept[np.flatnonzero(kept)[-1]] = False
    return kept, notes


def _ends_in_totals(body: pl.DataFrame) -> bool:
    """Whether the last row is a word such as "Total" beside numbers, one of them the sum of its column."""
    cells = [(place, cell) for place, cell in enumerate(body.row(-1)) if cell] if body.height > 2 else []
    if (
        not cells
        or not _TOTAL.fullmatch(cells[0][1])
        or any(
            cell[0].isalpha() and cell != cells[0][1]
            for _, cell in cells  # a merged cell repeats the word
        )
    ):
        return False
    for place, _ in cells[1:]:
        for numbers in number_readings(body.to_series(place)).select("point", "comma"):
            if numbers[-1] and math.isclose(numbers.head(-1).sum(), numbers[-1], rel_tol=1e-6):
                return True
    return False


def _is_row_index(cells: pl.Series) -> bool:
    return bool(cells.cast(pl.Int64, strict=False).drop_nulls().n_unique() == len(cells))
