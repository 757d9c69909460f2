"""JSON Lines: one object a line. A JSON array of objects is read too."""

import json
from typing import Any

from tenfold.data.frames import frame_of_records
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError

_REMEDY = 'Write one object a line, as in {"age": 31, "status": "good"}.'


def read_json_lines(name: str, text: str, options: ReadOptions) -> Table:
    if text.lstrip().startswith("["):
        records = [_record(name, 1, value) for value in _parsed(name, 1, text)]
    else:
        lines = enumerate(text.split("\n"), start=1)
        records = [
            _record(name, number, _parsed(name, number, line)) for number, line in lines if line.strip()
        ]
    return Table(name, frame_of_records(name, records), options)


def _parsed(name: str, line: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise TenfoldError(f"{name}, line {line:,}: not valid JSON. {_REMEDY}") from error


def _record(name: str, line: int, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TenfoldError(f"{name}, line {line:,}: not a JSON object. {_REMEDY}")
    return value
