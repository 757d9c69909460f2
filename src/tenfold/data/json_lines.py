"""JSON Lines, and a JSON list of objects."""

import json
import re
from typing import Any

from tenfold.data.files import File
from tenfold.data.frames import frame_of_records
from tenfold.data.source import Source
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError

_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_REMEDY = 'Write one object a line, as in {"age": 31, "status": "good"}.'


def source_for(data: Any, options: ReadOptions) -> Source | None:
    if isinstance(data, File) and (
        data.suffix in (".jsonl", ".ndjson", ".json") or _START.match(data.text_start)
    ):
        return data.held(_read)
    return None


def _read(file: File) -> Table:
    name, text = file.name, file.text()
    if text.lstrip().startswith("["):
        records = [_record(name, 1, value) for value in _parse_json(name, 1, text)]
        return Table(name, frame_of_records(name, records), file.options)
    lines = {number: line for number, line in enumerate(text.split("\n"), start=1) if line.strip()}
    records = [_record(name, number, _parse_json(name, number, line)) for number, line in lines.items()]
    return Table(name, frame_of_records(name, records), file.options).numbered(lines)


def _parse_json(name: str, line: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise TenfoldError(f"{name}, line {line:,}: not valid JSON. {_REMEDY}") from error


def _record(name: str, line: int, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TenfoldError(f"{name}, line {line:,}: not a JSON object. {_REMEDY}")
    return value
