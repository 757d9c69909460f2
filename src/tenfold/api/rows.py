"""A model on rows that come as dicts, as they do to a server. They need no frame library."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tenfold.arrays import Array
from tenfold.data.cells import is_pandas
from tenfold.data.forks import polars_is_stuck
from tenfold.data.header import lacking_columns
from tenfold.data.records import Record, RecordParser
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.inference.sample_size import ROWS_TO_JUDGE
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import FeatureBlock, InputReader

MOST_RECORDS = 1000  # a longer list is quicker as a frame


class RowError(TenfoldError):
    """`row` counts from 0. `column` is None if the whole row is at fault."""

    def __init__(self, message: str, row: int = 0, column: str | None = None) -> None:
        super().__init__(message)
        self.row, self.column = row, column


class Reason(NamedTuple):
    text: str
    contribution: float


@dataclass(frozen=True)
class Answer:
    prediction: Any  # a class, or for any-of a list of the labels that hold
    probabilities: dict[str, float]  # by the name of the class or label
    reasons: list[Reason] | None  # if they were asked for
    warnings: list[str]


def answers(model: FittedModel, rows: Sequence[Any], reasons: int | None = None) -> list[Answer]:
    """Each row gets what `predict` gives to that row alone. It holds any derived columns itself."""
    parsed, amounts, readers = [], [], []
    for at, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise RowError(f"Row {at} is not an object. Give each cell under its column's name.", at)
        reader, subject = InputReader(model.schema, model.profile), f"Row {at}"
        parsed += reader.read_records([row], _keys(model.schema.parser, [row], subject, at))
        if model.rule.row_costs:
            amounts.append(_amounts(model, [row], reader, subject, at))
        readers.append(reader)
    if not rows:
        return []
    block, target = _with_frame(model, model.schema.block(parsed), rows), model.target
    probabilities = model.probabilities(block)
    decisions = model.rule.decide(probabilities, np.vstack(amounts) if amounts else None)
    if target.any_of:
        predictions = [
            [name for name, held in zip(target.names, row, strict=True) if held] for row in decisions
        ]
    else:
        predictions = [target.classes[code] for code in decisions.tolist()]
    classes = probabilities.argmax(axis=1) if target.any_of else decisions
    why = _reasons(model, rows, classes, reasons) if reasons else [None] * len(rows)
    names = target.names
    return [
        Answer(prediction, dict(zip(names, shares, strict=True)), own, reader.messages())
        for prediction, shares, own, reader in zip(
            predictions, probabilities.tolist(), why, readers, strict=True
        )
    ]


def _keys(parser: RecordParser, records: Sequence[Record], subject: str, first: int = 0) -> list[Any]:
    keys, absent = parser.keys(records)
    if absent:
        raise RowError(lacking_columns(subject, absent), first, absent[0])
    return keys


def _amounts(
    model: FittedModel, records: Sequence[Record], reader: InputReader, subject: str, first: int = 0
) -> Array:
    parser, costs = model.cost_parser, model.rule.row_costs
    assert costs is not None
    amounts = np.array(parser.parse(records, _keys(parser, records, subject, first)).rows, float)
    for column, mean, gaps in zip(costs.columns, costs.means, np.isnan(amounts).T, strict=True):
        if math.isnan(mean) and gaps.any():
            row = first + int(gaps.argmax())
            message = f'The --cost column "{column.name}" has no number in row {row}. Fill in that cell.'
            raise RowError(message, row, column.name)
        reader.count_costless(column.name, int(gaps.sum()))
    return amounts


def _table(model: FittedModel, rows: Sequence[Record]) -> Any:
    """The columns that the model reads, under its own names."""
    from tenfold.data.reading import read_table

    parser = RecordParser(model.read_columns)
    names, keys = (
        [each.name for each in parser.columns],
        [_keys(parser, [row], f"Row {at}", at) for at, row in enumerate(rows)],
    )
    return read_table(
        [dict(zip(names, map(row.get, own), strict=True)) for row, own in zip(rows, keys, strict=True)]
    )


def _with_frame(model: FittedModel, block: FeatureBlock, rows: Sequence[Record]) -> FeatureBlock:
    """A user's own pipeline takes a frame."""
    adapter = model.frame_adapter
    return replace(block, frame=adapter.frame(None, _table(model, rows))) if adapter else block


def _reasons(model: FittedModel, rows: Sequence[Record], classes: Array, count: int) -> list[Any]:
    from tenfold.data.parser import parse_columns
    from tenfold.explain.reasons import card_reasons, decision_reasons
    from tenfold.runtime.sums import Points

    model.remembered("Reasons")
    table, refused = _table(model, rows), classes == model.target.positive
    if points := Points.of(model):
        found = card_reasons(points, points.lines(model.read(table)), refused)
    else:
        found = decision_reasons(model, parse_columns(table, model.read_columns).frame, classes)
    count = min(count, len(model.read_columns))
    cells = zip(
        *(each.to_list() for each in found.strongest(count, model.reason_texts, refused)), strict=True
    )
    return [
        [Reason(*pair) for pair in zip(row[:count], row[count:], strict=True) if pair[0]] for row in cells
    ]


def is_row(data: Any) -> bool:
    """A dict of columns holds nothing but sequences. A row may have one among its other keys."""
    return isinstance(data, Mapping) and any(
        isinstance(cell, str | bytes) or not isinstance(cell, Iterable) for cell in data.values()
    )


class Records(NamedTuple):
    """Rows that are one table: their warnings are summed up, as a frame's are."""

    model: FittedModel
    records: Sequence[Record]
    keys: list[Any]

    @classmethod
    def of(cls, model: FittedModel, data: Any) -> "Records | None":
        """None where DATA has to be read as a frame."""
        records = [data] if is_row(data) else _records(data)
        if not records or model.frame_adapter:
            return None
        if model.relations and model.schema.parser.keys(records)[1]:  # its other columns are to be derived
            return None
        return cls(model, records, _keys(model.schema.parser, records, "the table"))

    def scored(self, decided: bool) -> tuple[Array, Array]:
        """The probabilities, and the decisions if they are wanted."""
        model, reader = self.model, InputReader(self.model.schema, self.model.profile)
        block = model.schema.block(reader.read_records(self.records, self.keys))
        probabilities, decisions, drifted = model.probabilities(block), np.empty(0), None
        if decided:
            amounts = _amounts(model, self.records, reader, "the table") if model.rule.row_costs else None
            decisions = model.rule.decide(probabilities, amounts)
        if len(block) >= ROWS_TO_JUDGE:
            from tenfold.monitoring.drift import Drift

            (drift := Drift(model.profile)).add(block)
            drifted = drift.warning(reader.new_levels)
        for message in (*reader.messages(), *(drifted[1:] if drifted else ())):
            warnings.warn(message, TenfoldWarning, stacklevel=4)
        return probabilities, decisions


def _records(data: Any) -> Sequence[Record] | None:
    """Of a short list of dicts. Where polars would hang, of any table in memory."""
    stuck = polars_is_stuck()
    if isinstance(data, list | tuple) and (stuck or len(data) <= MOST_RECORDS):
        return data if all(isinstance(row, Mapping) for row in data) else None
    if not stuck:
        return None
    if is_pandas(data, "DataFrame"):
        return list(data.to_dict("records"))
    if hasattr(data, "to_dicts"):
        return list(data.to_dicts())
    if isinstance(data, Mapping) and len({len(cells) for cells in data.values()}) == 1:
        return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return [{f"x{place}": cell for place, cell in enumerate(row)} for row in data.tolist()]
    return None
