"""Weka's ARFF format, dense and sparse, with the label lists of MULAN and MEKA."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from tenfold.data.files import File
from tenfold.data.source import Source
from tenfold.data.spellings import CENTURY_READING
from tenfold.data.table import ReadOptions, Table, check_expanded, named_frame
from tenfold.errors import TenfoldError, counted, listing

_START = re.compile(r"(?:\s|%.*)*+@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"""(?:(?<![^\s,{{])(?:{_QUOTED})|[^%])*+""")
_VALUE = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,\t]*+)(?:\s*+(,)|\s++|$)""")
_SPARSE_VALUE = re.compile(rf"""\s*+([0-9]{{1,9}})\s++({_QUOTED}|(?!['"])[^,]++)\s*+(?:,|$)""")
_WORD = re.compile(rf"""{_QUOTED}|[^\s,'"][^\s,]*|['"]""")
_WEIGHT = re.compile(r",\s*\{\s*([0-9.eE+-]+)\s*\}$")
_WEIGHT_COLUMN = "instance weight"  # Weka's term
_NEEDS_TOKENS = re.compile(r"""['"\t]""")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_DATE_FIELD = re.compile(r"'[^']*'|([A-Za-z])\1*")
_DATE_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | {
    letter: f"%{code}" for letter, code in zip("yMdHhmsSaEZXzD", "YmdHIMSfpazzZj", strict=True)
}


class _BadLine(Exception):
    """What is wrong with a line, and the remedy. The caller adds the file and the line number."""


@dataclass(frozen=True)
class _Attribute:
    name: str
    levels: dict[str, str] | None = None  # each declared value, and the cell that stands for it
    numeric: bool = False
    date_format: str | None = None
    omitted: str | None = None  # the value that a sparse row leaves out


def source_for(data: Any, options: ReadOptions) -> Source | None:
    if isinstance(data, File) and (data.suffix == ".arff" or _START.match(data.text_start)):
        return data.held(_read)
    return None


def _read(file: File) -> Table:
    name = file.name
    relation, in_data, weights = "", False, {}
    attributes: list[_Attribute] = []
    columns: list[list[str | None]] = []
    lines = list(_content_lines(file.text()))
    row = 0
    for position, (number, line) in enumerate(lines):
        try:
            if in_data:
                if line.endswith("}") and (weight := _WEIGHT.search(line)):
                    line, weights[row] = line[: weight.start()].rstrip(), weight[1]
                for place, value in _row(line, len(attributes)):
                    columns[place][row] = _checked(attributes[place], value)
                row += 1
            elif line.lower().startswith("@relation"):
                relation = line
            elif line.lower() == "@data" and attributes:
                in_data, rows = True, len(lines) - position - 1
                check_expanded(name, rows, len(attributes))
                columns = [[attribute.omitted] * rows for attribute in attributes]
            else:
                attributes.append(_attribute(line))
        except _BadLine as problem:
            raise TenfoldError(f"{name}, line {number:,}: {problem}") from None
    if not in_data:
        raise TenfoldError(f"{name} has no @data line. Check that it is a whole ARFF file.")
    names = [attribute.name for attribute in attributes]
    notes = []
    if weights:
        attributes.append(_Attribute(_WEIGHT_COLUMN, numeric=True))
        columns.append([weights.get(at, "1") for at in range(row)])
        notes.append(f'Read the weights in braces as the column "{_WEIGHT_COLUMN}".')
    frame = named_frame(
        name, [each.name for each in attributes], [pl.Series(cells, dtype=pl.String) for cells in columns]
    )
    if short := [each.name for each in attributes if "%y" in (each.date_format or "")]:
        notes.append(f"Read {listing(short)} {CENTURY_READING}")
    return Table(
        name,
        frame,
        file.options,
        tuple(notes),
        default_target=names[-1],
        default_labels=_mulan_labels(file.path, names) or _meka_labels(relation, names),
        default_weight=_WEIGHT_COLUMN if weights else None,
        declared_categories=frozenset(each.name for each in attributes if each.levels is not None),
        numbers=np.array([number for number, _ in lines[len(lines) - row :]], np.int64),
        from_zero=False,
        point_columns=frozenset(each.name for each in attributes if each.numeric),
        marks_missing=True,
    )


def _content_lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if "%" in line and (content := _BEFORE_COMMENT.match(line)):
            line = content[0]
        if line := line.strip():
            yield number, line


def _attribute(line: str) -> _Attribute:
    declared = _ATTRIBUTE.fullmatch(line)
    if not declared:
        raise _BadLine("expected `@attribute NAME TYPE`. Declare every column before the @data line.")
    name, kind = _unquoted(declared[1]).strip(), declared[2]
    if kind.startswith("{") and kind.endswith("}"):
        levels = _levels(kind[1:-1].strip())
        return _Attribute(name, levels, omitted=next(iter(levels.values()), None))
    word, *rest = kind.split(maxsplit=1)
    if word.lower().startswith(("numeric", "real", "integer")):
        return _Attribute(name, numeric=True, omitted="0")
    if word.lower() == "string":
        return _Attribute(name)
    if word.lower() == "date":
        date_format = _JAVA_DATE_FIELD.sub(_date_field, _unquoted(rest[0])) if rest else ""
        return _Attribute(name, date_format=date_format, omitted="1970-01-01")
    raise _BadLine(
        f'"{name}" has the type "{word}". Use numeric, string, date or a list of values in braces.'
    )


def _levels(declared: str) -> dict[str, str]:
    """Cells are trimmed later, so a value that is blank, or differs only by spaces, keeps its quotes."""
    tokens = _tokens(declared) if "," in declared else None
    values = list(dict.fromkeys(_unquoted(token) for token in tokens or _words(declared)))
    if tokens:  # Weka also splits at spaces. Other writers mean them as part of a value.
        spaced = [token for token in tokens if not token.startswith(("'", '"')) and " " in token]
        values += [word for token in spaced for word in token.split() if word not in values]
    uses = Counter(value.strip() for value in values)
    return {
        value: value.strip()
        if value.strip() and (value == value.strip() or uses[value.strip()] == 1)
        else f"'{value}'"
        for value in values
    }


def _words(line: str) -> list[str]:
    """As Weka splits a line: at commas and at spaces."""
    words = _WORD.findall(line)
    if any(word in ("'", '"') for word in words):
        raise _BadLine("a quoted value does not end with its closing quote. Close the quote.")
    return words


def _date_field(field: re.Match[str]) -> str:
    if field[0].startswith("'"):
        return field[0].strip("'")
    if code := _DATE_FIELDS.get(field[0], _DATE_FIELDS.get(field[1])):
        return code
    raise _BadLine(f'the date pattern "{field[0]}" is not supported. Write dates as yyyy-MM-dd.')


def _tokens(line: str) -> list[str]:
    if not _NEEDS_TOKENS.search(line):
        return [token.strip() for token in line.split(",")]
    tokens, start = [], 0
    while value := _VALUE.match(line, start):
        tokens.append(value[1].strip())
        start = value.end()
        if start == len(line) and not value[2]:
            return tokens
    raise _BadLine("a quoted value does not end with its closing quote. Close the quote.")


def _row(line: str, width: int) -> list[tuple[int, str]]:
    if line.startswith("{"):
        return _sparse_row(line, width)
    tokens = _tokens(line)
    if len(tokens) == width + 1 and not tokens[-1]:
        tokens.pop()
    if len(tokens) < width and len(words := _words(line)) == width:
        tokens = words
    if len(tokens) != width:
        raise _BadLine(
            f"the row has {counted(len(tokens), 'value')}, but the header declares {width:,}. "
            "Write ? for a missing value, and quote values that hold a comma."
        )
    return list(enumerate(tokens))


def _sparse_row(line: str, width: int) -> list[tuple[int, str]]:
    inside, entries, start = line[1:-1].strip(), [], 0
    while (entry := _SPARSE_VALUE.match(inside, start)) and int(entry[1]) < width:
        entries.append((int(entry[1]), entry[2].strip()))
        start = entry.end()
    if start < len(inside) or not line.endswith("}"):
        raise _BadLine(
            f"the sparse row is malformed. Write {{INDEX VALUE, ...}} with indices 0 to {width - 1}."
        )
    return entries


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    return _ESCAPE.sub(lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _checked(attribute: _Attribute, token: str) -> str | None:
    value = _unquoted(token)
    if token in ("?", ""):
        return None
    if attribute.levels is not None and value in attribute.levels:
        return attribute.levels[value]
    if not (value := value.strip()):
        return None
    if attribute.levels is not None and value not in attribute.levels.values():
        raise _BadLine(
            f'"{value}" is not a declared value of "{attribute.name}" ({listing(sorted(attribute.levels))}). '
            "Correct it, or add it to the header."
        )
    if not attribute.date_format:
        return value
    try:
        return datetime.strptime(value, attribute.date_format).isoformat(" ").removesuffix(" 00:00:00")
    except (ValueError, re.error):
        raise _BadLine(
            f'"{value}" does not fit the date format of "{attribute.name}". Correct one.'
        ) from None


def _mulan_labels(path: Path, names: list[str]) -> tuple[str, ...]:
    stem = re.sub(r"(?i)(\.arff)?(\.gz)?$", "", path.name)
    # MULAN's training and test files share one XML file.
    beside = [path.with_name(f"{each}.xml") for each in (stem, re.sub(r"[-_](train|test)$", "", stem))]
    listed = next((each for each in beside if each.is_file()), None)
    if listed is None:
        return ()
    try:
        elements = ElementTree.parse(listed).iter()
    except (ElementTree.ParseError, OSError, LookupError, ValueError) as error:
        raise TenfoldError(
            f"{listed.name} cannot be read as a list of labels ({error}). Mend or move it."
        ) from error
    labels = {element.get("name") for element in elements if element.tag.rpartition("}")[2] == "label"}
    if absent := sorted(str(label) for label in labels.difference(names)):
        raise TenfoldError(
            f"{listed.name} lists labels that {path.name} lacks: {listing(absent)}. Mend or move it."
        )
    return tuple(name for name in names if name in labels)


def _meka_labels(relation: str, names: list[str]) -> tuple[str, ...]:
    """MEKA writes "name: -C 6" for the first six columns, and a negative count for the last ones."""
    stated = re.search(r":\s*(?:[^:]*\s)?-C\s+(-?\d{1,9})\b", relation)
    # Weka appends the options of its filters to the relation's name, and they have a -C of their own.
    count = int(stated[1]) if stated and "weka.filters" not in relation[: stated.end()] else 0
    return tuple(names[:count] if count >= 0 else names[count:]) if abs(count) < len(names) else ()
