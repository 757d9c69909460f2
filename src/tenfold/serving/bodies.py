"""From a request's body and query to rows and options, or to a refusal that names the row and the column."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tenfold.api.answering import BadRow
from tenfold.errors import TenfoldError, suggestion
from tenfold.options import PredictedColumns

MOST_BYTES = 10_000_000
MOST_ROWS = 10_000
MOST_ROWS_WITH_REASONS = 1000
LARGEST_INTEGER = 2**63 - 1
PARAMETERS = {"reasons": int, "coverage": float}
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")


class TooLarge(TenfoldError):
    """The request is past a limit."""


def read_query(items: Sequence[tuple[str, str]]) -> PredictedColumns:
    values: dict[str, Any] = {}
    for name, text in items:
        if name not in PARAMETERS:
            raise TenfoldError(f'There is no parameter "{name}". {suggestion(name, PARAMETERS)}')
        if name in values:
            raise TenfoldError(f'The parameter "{name}" is given twice. Give it once.')
        try:
            values[name] = PARAMETERS[name](text)
        except ValueError:
            values[name] = text  # for the option's own check to refuse
    return PredictedColumns(**values)


def read_rows(body: bytes, wanted: PredictedColumns) -> list[dict[str, Any]]:
    try:  # an object becomes a tuple of pairs, in which a repeated key shows
        document = json.loads(body, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        place = f" ({error})" if isinstance(error, json.JSONDecodeError) else ""
        raise TenfoldError(
            f"The body cannot be read as JSON{place}. Send one object, or a list of them."
        ) from None
    objects = document if isinstance(document, list) else [document]
    most = MOST_ROWS_WITH_REASONS if wanted.reasons else MOST_ROWS
    if len(objects) > most:
        raise TooLarge(
            f"There are {len(objects):,} rows, and the limit is {most:,}"
            f"{' with reasons' * bool(wanted.reasons)}. Send them in parts."
        )
    return [_row(at, pairs) for at, pairs in enumerate(objects)]


def _row(at: int, pairs: Any) -> dict[str, Any]:
    if not isinstance(pairs, tuple):
        raise BadRow(f'Row {at} is not an object. Send each row as in {{"age": 31}}.', at)
    for name, cell in pairs:
        if not name or _HALF_A_PAIR.search(name):
            raise BadRow(f"Row {at} has a key that is empty, or is not Unicode text. Rename it.", at)
        if fault := _fault(cell):
            raise BadRow(f'In row {at}, "{name}" {fault}.', at, name)
    row = dict(pairs)
    if len(row) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise BadRow(f'Row {at} has "{name}" more than once. Give each key once.', at, name)
    return row


def _fault(cell: Any) -> str | None:
    if isinstance(cell, str):
        return "is not Unicode text. Send it in UTF-8" if _HALF_A_PAIR.search(cell) else None
    if isinstance(cell, float):
        return None if math.isfinite(cell) else "is not a finite number. Send null for a missing value"
    if isinstance(cell, int):
        return None if abs(cell) <= LARGEST_INTEGER else "is an integer of over 64 bits. Send it as text"
    return None if cell is None else "holds a list or an object. Send a number, text, true, false or null"
