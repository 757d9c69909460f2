"""CSV, TSV and their dialects."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, count, islice, pairwise, takewhile
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data import files, layout
from tenfold.data.files import File
from tenfold.data.source import Held, Size, Source
from tenfold.data.table import MOST_CELL_CHARACTERS, ReadOptions, Table, check_columns
from tenfold.errors import TenfoldError, counted

# The comma is last: where two split a file equally well, the commas are decimal marks or prose.
_SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma"}
_SPELT_SEPARATORS = {"\\t": "\t", "space": " ", "pipe": "|"} | {
    word: mark for mark, word in _SEPARATOR_NAMES.items()
}
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_ENDED_LINE = re.compile(r"(?!\Z)([^\r\n]*)(\r\n?|\n|\Z)")
_QUOTED = re.compile(r' *"((?:[^"]|"")*+)" *')
_ODD_QUOTES = re.compile(r'(?m)^[^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+"[^"\n]*+$')
_COMMENT_LINE = re.compile(rf"(?m)^ *{layout.COMMENT_MARK}.*\n?")

Record = tuple[int, list[str]]  # the line on which a row starts, and its cells
Numbered = tuple[int, list[str], int]  # and its number in a spreadsheet, where a cell's lines are one row


class LongCell(TenfoldError):
    pass


def source_for(data: Any, options: ReadOptions) -> Source | None:
    if not isinstance(data, File):
        return None
    return LargeDelimited(data) if data.is_large else Held(read_delimited(data.name, data.text(), options)[0])


class LargeDelimited(Source):
    def __init__(self, file: File) -> None:
        super().__init__(file.name, file.options)
        self.file = file

    def size(self) -> Size:
        return self.file.size()

    def tables(self, only: Sequence[str] | None = None) -> Iterator[Table]:
        """Each part is read as a file of its own, under the first part's title and header."""
        texts = self.file.texts()
        text = next(texts, "")
        first, heading = read_delimited(self.name, text, self.options)
        yield first
        names, lines = tuple(first.frame.columns), text.count("\n") - heading.count("\n")
        options = replace(
            self.options, separator=first.separator, skip=self.options.skip or 0, expected=names
        )
        table = first
        for text in texts:
            assert table.sheet is not None
            yield (table := read_delimited(self.name, heading + text, options, lines, table.sheet.last)[0])
            lines += text.count("\n")

    def whole(self) -> Table:
        """In one piece, since a row index, an empty column or a row of totals shows only over all rows."""
        return Held(read_delimited(self.name, "".join(self._screened()), self.options)[0]).whole()

    def _screened(self) -> Iterator[str]:
        """The text. An overlong cell is refused before all of it is held."""
        tried = False
        for text in self.file.texts():
            if len(text) > files.BATCH_CHARACTERS + MOST_CELL_CHARACTERS and not tried:
                tried = True
                try:
                    deque(self.tables(), 0)
                except TenfoldError as error:  # any other fault may come of where a part was cut
                    if isinstance(error, LongCell):
                        raise
            yield text


def read_delimited(
    name: str, text: str, options: ReadOptions, lines_before: int = 0, last_row: int = 0
) -> tuple[Table, str]:
    """Also gives the text above the first row of data.

    In a later part, `lines_before` numbers the lines, and the rows of data follow `last_row`.
    """
    whole = text
    if stated := _SEPARATOR_LINE.match(text):
        text = "\n" + text[stated.end() :]  # a blank line in its place keeps the line numbers
    text, length = text.rstrip("\n"), len(text)
    blank_end = max(length - len(text) - 1, 0)
    if "\ufeff" in text:  # joined files each bring a byte order mark
        text = text.replace("\n\ufeff", "\n")
    with _long_cells_allowed():
        separator = _given_separator(options.separator) or (
            stated[1] if stated else _detect_separator(text, options)
        )
        check_columns(name, text.partition("\n")[0].count(separator) + 1)
        text, comments = _without_comments(text, separator, options)
        stray = _stray_quote(text, separator)
        counter = count(0 if stated else 1)  # a spreadsheet does not show the line that states the separator
        records = (
            (line, cells, number)
            for (line, cells), number in zip(
                _records(name, text, separator, lines_before), counter, strict=False
            )
            if line - lines_before not in comments
        )
        first = list(islice(records, layout.SAMPLE_ROWS + (options.skip or 0)))
        if not any(cell.strip() for _, cells, _ in first for cell in cells):
            raise TenfoldError(f"{name} is empty. Give a file with a header row and rows of data.")
        top, start = _top([cells for _, cells, _ in first], separator, options)
        check_columns(name, len(top[-1]))
        plain = len(top) == 1 and not stray and not comments
        body = _fast_body(text, separator, len(top[-1]), start) if plain else None
        heading_rows = first[min(start, len(first)) - 1][2] if start else 0
        if body is None:
            body, numbers = _checked_body(name, top[-1], chain(first[start:], records), options)
            # A last line that was a comment is empty now, and so is no record.
            last = next(counter) - 1 + text.endswith("\n")
        else:
            numbers, last = heading_rows + 1 + np.arange(body.height), heading_rows + body.height
    shift = last_row - heading_rows if last_row else 0
    header_line = first[len(top) - 1][0] - lines_before
    above = [["#"] for line in comments if line < header_line]
    table = layout.table_under(name, [*above, *top], body, numbers + shift, options)
    table = layout.in_sheet(table, first[len(top) - 1][2], last + blank_end + shift)
    if len(comments) > len(above):
        table = layout.with_row_note(table, layout.COMMENTS_NOTE)
    notes, doubts = table.notes, table.doubts
    if separator != "," and not options.separator:
        named = "space" if separator == " " else _SEPARATOR_NAMES.get(separator, separator)
        notes = (f"The separator is {named}.", *notes)
    if stray and separator != "\t":
        doubt = (
            f"{name}, line {lines_before + stray:,}: a quote makes one cell of several lines that each look "
            'like a row. If it is plain text, write it twice inside quotes (""), or remove it.'
        )
        notes, doubts = (*notes, doubt), (*doubts, doubt)
    heading_lines = first[min(start, len(first)) - 1][0] - lines_before if start else 0
    heading_lines += sum(cell.count("\n") for _, cells, _ in first[:start][-1:] for cell in cells)
    heading = "".join(islice(_lines(whole), heading_lines))
    return replace(table, notes=notes, doubts=doubts, separator=separator), heading


def written_rows(text: str, table: Table) -> list[tuple[list[str], str]]:
    """Each row of the table's text: its cells as they are written, with any quotes and spaces, and its end.

    A row is at its number. At 0 is the line that states the separator, or nothing. A comment is one cell.
    """
    assert table.separator is not None
    lines, separator = _ENDED_LINE.findall(text), table.separator
    plain = "\n".join(line for line, _ in lines).replace("\n\ufeff", "\n")
    if stated := _SEPARATOR_LINE.match(plain):
        plain = "\n" + plain[stated.end() :]
    with _long_cells_allowed():
        plain, comments = _without_comments(plain + "\n", separator, table.options)
        starts = [line - 1 for line, _ in _records(table.name, plain, separator)]
    mark = re.escape(separator)
    cell = re.compile(rf'(?:^|(?<={mark}))(?: *"(?:[^"]|"")*+" *(?={mark}|\Z)|[^{mark}]*)')
    rows: list[tuple[list[str], str]] = [] if stated else [([], "")]
    for start, stop in pairwise([*starts, len(lines)]):
        row = "".join(chain(*lines[start : stop - 1])) + lines[stop - 1][0]
        cells = [row] if start + 1 in comments else cell.findall(row) if '"' in row else row.split(separator)
        rows.append((cells, lines[stop - 1][1]))
    return rows


def unquoted(cell: str) -> str:
    found = _QUOTED.fullmatch(cell)
    return found[1].replace('""', '"') if found else cell


def _without_comments(text: str, separator: str, options: ReadOptions) -> tuple[str, set[int]]:
    """The text with its comment lines emptied, which keeps the line numbers, and their numbers."""
    # A search that starts with a line break is many times faster than one that starts with "^".
    if not (_COMMENT_LINE.match(text) or re.search(rf"\n *{layout.COMMENT_MARK}", text)):
        return text, set()
    # Quoted cells are passed over, since a line inside one is no comment.
    mark = re.escape(separator)
    pattern = re.compile(
        rf'(?m)^ *(?={layout.COMMENT_MARK})(.)|(?:^|{mark}) *"(?:[^"]|"")*+"(?= *(?:{mark}|$))'
    )
    marked, position = {}, 0
    while found := pattern.search(text, position):
        position = found.end()
        line = _COMMENT_LINE.match(text, found.start()) if found[1] else None
        if line and (layout.is_remark(line[0]) or line[0].count('"') % 2 == 0):
            marked[line.start()] = line[0].removesuffix("\n")
            position = line.end()
    others = (line for line in _LINE.finditer(text) if line.start() not in marked and line[0].strip())
    rows = {line.start(): _cells_of_line(line[0], separator) for line in islice(others, layout.SAMPLE_ROWS)}
    starts = layout.comments_among(
        {at: _cells_of_line(line, separator) for at, line in marked.items()}, rows, options
    )
    parts, numbers, position, number = [], set(), 0, 1
    for start in starts:
        parts.append(text[position:start])
        number += parts[-1].count("\n")
        numbers.add(number)
        position = start + len(marked[start])
    return "".join([*parts, text[position:]]), numbers


def _cells_of_line(line: str, separator: str) -> list[str]:
    """Quotes that do not enclose whole cells are plain text."""
    line = _single_spaced(line) if separator == " " else line
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return line.removesuffix("\n").split(separator)


def _top(rows: list[list[str]], separator: str, options: ReadOptions) -> tuple[list[list[str]], int]:
    """The rows down to the header, and the position of the first row of data."""
    position = layout.header_position(rows, options)
    start = position + options.header + (options.skip or 0)
    if not options.header:
        return [layout.numbered_header(len(next(filter(None, rows[start:]), [""])))], start
    unnamed = [""] if _lacks_index_name(rows[position], rows[start:], separator) else []
    return [*rows[:position], unnamed + rows[position]], start


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    before = csv.field_size_limit(MOST_CELL_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _given_separator(typed: str | None) -> str | None:
    separator = _SPELT_SEPARATORS.get(typed.lower(), typed) if typed else None
    if separator and (len(separator) != 1 or separator in '"\r\n'):
        raise TenfoldError(
            f'"{typed}" cannot separate cells. Give one character, as in `--separator ";"`, or "tab".'
        )
    return separator


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _detect_separator(text: str, options: ReadOptions) -> str:
    """The separator that gives the expected header, or else splits the most rows into equally many cells."""
    sample = text[:2_000_000]
    for separator in (*_SEPARATOR_NAMES, " ") if layout.knows_header(options) else ():
        for line in islice(_lines(sample), layout.SAMPLE_ROWS):
            if layout.is_expected_header(cells := _cells_of_line(line, separator), options):
                if len(cells) > 1:
                    return separator
                break
    if layout.is_expected_header(_cells_of_line(sample.partition("\n")[0], ","), options):
        return ","  # of a single column
    if (uncommented := _COMMENT_LINE.sub("", sample)).strip().count("\n"):
        sample = uncommented

    def even_rows(separator: str) -> float:
        widths: list[int] = []
        with suppress(csv.Error):
            rows = csv.reader(_lines(sample), delimiter=separator, skipinitialspace=True)
            widths.extend(len(cells) for cells in islice(rows, layout.SAMPLE_ROWS) if cells)
        split = Counter(width for width in widths if width > 1)
        under_title = split.total() > 1 and min(widths[-split.total() :]) > 1
        return max(split.values()) / len(widths) if under_title or split.total() * 2 > len(widths) else 0

    shares = {separator: even_rows(separator) for separator in _SEPARATOR_NAMES}
    best = max(shares, key=shares.__getitem__) if any(shares.values()) else ","
    return " " if (shares[best] < 1 or best == "\t") and _splits_at_spaces(sample, best) else best


def _splits_at_spaces(sample: str, rival: str) -> bool:
    """Names and sentences hold spaces too, so every row has to split alike, and into more than by `rival`."""
    lines = [line for line in islice(_lines(sample), layout.SAMPLE_ROWS) if line.strip() and line[0] != "#"]
    try:
        rows = list(csv.reader(_lines(_single_spaced("".join(lines))), delimiter=" ", skipinitialspace=True))
        others = list(csv.reader(lines, delimiter=rival, skipinitialspace=True))
    except csv.Error:
        return False
    if len(rows) < 2 or (width := len(rows[-1])) <= len(others[-1]):
        return False
    even = list(takewhile(lambda row: len(row) == width, reversed(rows)))[::-1]
    above = rows[: -len(even)]
    numeric = [place for place in range(width) if any(layout.is_number(row[place]) for row in even[1:])]
    if (
        len(others[0]) > 1 and len({len(row) for row in others}) == 1
    ):  # only if its cells hold several numbers
        return not above and len(numeric) > len(others[0])
    if not above:
        return bool(numeric) or (width > 2 and len(even) > 5)
    under_names = numeric and not any(layout.is_number(even[0][place]) for place in numeric)
    by_r = len(above) == 1 and _lacks_index_name(above[0], even, " ")
    return len(others[-1]) == 1 and (by_r or (bool(under_names) and len(even) > len(above) + 2))


def _single_spaced(text: str) -> str:
    """Where spaces separate cells, so do tabs, and those at a line's end separate nothing."""
    return re.sub(r"(?m)(?<! ) ++$", "", text.replace("\t", " "))


def _stray_quote(text: str, separator: str) -> int | None:
    """The line of the first cell that spans lines, if each line of each such cell looks like a row."""
    if '"' not in text or separator == " " or not _ODD_QUOTES.search(text):
        return None
    lines = text.split("\n")
    rows, start, stray = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0, None
    with suppress(csv.Error):
        for cells in rows:
            if len(spanned := lines[start : rows.line_num]) > 1:
                counts = {line.count(separator) for line in spanned}
                if len(counts) > 1 or min(counts) < max(len(cells) - 1, 1):
                    return None
                stray = stray or start + 1
            start = rows.line_num
    return stray


def _records(name: str, text: str, separator: str, lines_before: int = 0) -> Iterator[Record]:
    # Strict parsing catches a quote left open, but would also refuse spaces after a closing quote.
    if separator == " ":
        text = _single_spaced(text)
    elif '" ' in text:
        mark = re.escape(separator)
        text = re.sub(rf'(?m)((?:^|{mark}) *"(?:[^"]|"")*+") +(?={mark}|$)', r"\1", text)
    # Tab-separated files are commonly written with no quoting, so a quote there may be plain text.
    if separator == "\t" and (not _quotes_are_sound(text, separator) or _stray_quote(text, separator)):
        # Each line is judged alone, so that one stray quote changes no other row.
        yield from enumerate((_cells_of_line(line, separator) for line in _lines(text)), lines_before + 1)
        return
    rows = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = lines_before + 1
    try:
        for cells in rows:
            yield line, cells
            line = lines_before + rows.line_num + 1
    except csv.Error as error:
        # The csv module has one error for both faults, so the length of the failed row tells them apart.
        failed_row = islice(_lines(text), line - lines_before - 1, rows.line_num)
        if sum(map(len, failed_row)) > MOST_CELL_CHARACTERS:
            raise LongCell(
                f"{name}, line {line:,}: a cell is longer than the limit of {MOST_CELL_CHARACTERS:,} "
                "characters. Shorten it, or close a quote that was left open."
            ) from error
        raise TenfoldError(
            f"{name}, line {line:,}: a quoted cell does not end with its closing quote. "
            'Close the quote, and write a quote inside a cell twice ("").'
        ) from error


def _quotes_are_sound(text: str, separator: str) -> bool:
    if '"' in text:
        try:
            for _ in csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True):
                pass
        except csv.Error:
            return False
    return True


def _lacks_index_name(header: list[str], rows: list[list[str]], separator: str) -> bool:
    """R's write.table numbers or names the rows, and writes no header cell above that column."""
    named = separator == " " and len({row[0] for row in rows if row}) == len(rows) > 2
    numbered = enumerate(filter(None, rows), start=1)
    return min(len(header), len(rows)) > 1 and all(
        len(row) == len(header) + 1 and (named or row[0] == str(n)) for n, row in numbered
    )


def _fast_body(text: str, separator: str, width: int, start: int) -> pl.DataFrame | None:
    """The rows as polars reads them, which is many times faster; None unless that is certain to be right."""
    if not separator.isascii() or separator == " " or (width == 1 and "\n\n" in text):
        return None
    try:
        grid = pl.read_csv(text.encode(), has_header=False, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    quoted_separators = 0
    if '"' in text:
        if any(grid.select(pl.all().str.contains('"', literal=True).any()).row(0)):
            return None
        quoted_separators = sum(grid.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
    # polars silently pads a short row, so the separators are counted to detect one.
    if grid.width != width or text.count(separator) - quoted_separators != grid.height * (width - 1):
        return None
    longest = max(length or 0 for length in grid.select(pl.all().str.len_bytes().max()).row(0))
    return grid.slice(start) if longest <= MOST_CELL_CHARACTERS else None


def _is_blank(cells: list[str], width: int) -> bool:
    """A line of nothing, or of spaces. With separators or quotes, it is a row of empty cells."""
    return not cells or (len(cells) == 1 < width and not cells[0].strip())


def _checked_body(
    name: str, header: list[str], records: Iterator[Numbered], options: ReadOptions
) -> tuple[pl.DataFrame, Array]:
    """The rows as the csv module reads them, and their numbers. A row of the wrong width is refused."""
    width = len(header)
    named = max(place for place, title in enumerate(header, start=1) if title.strip())
    schema = {str(place): pl.String for place in range(width)}

    def to_width(line: int, cells: list[str]) -> list[str]:
        if len(cells) == width:
            return cells
        if "".join(cells[width:] if len(cells) >= named else cells).strip():
            remedy = (
                "Put quotes around cells that hold the separator" if len(cells) > width else "Complete it"
            )
            near_header = line <= 3 and not options.skip
            skip = " For lines under the header that are no data, add `--skip N`." if near_header else ""
            raise TenfoldError(
                f"{name}, line {line:,}: the row has {counted(len(cells), 'cell')}, but the header has "
                f"{width:,}. {remedy}, remove the row, or name another separator with `--separator`.{skip}"
            )
        return (cells + [""] * width)[:width]

    rows = (record for record in records if not (options.every_row and _is_blank(record[1], width)))
    batches, numbers = [pl.DataFrame(schema=schema)], list[int]()
    while batch := list(islice(rows, max(100, 500_000 // width))):
        batches.append(pl.DataFrame([to_width(*record[:2]) for record in batch], schema=schema, orient="row"))
        numbers += (record[2] for record in batch)
    return pl.concat(batches, rechunk=True), np.array(numbers, np.int64)
