"""A model on a dict or a short list of them, which need no frame library."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenfold.arrays import Array
from tenfold.data.cells import is_pandas
from tenfold.data.forks import polars_is_stuck
from tenfold.data.header import lacking_columns
from tenfold.data.records import Record, RecordParser
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.inference.sample_size import ROWS_TO_JUDGE
from tenfold.runtime.decisions import check_amounts
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import InputReader

MOST_RECORDS = 1000  # a longer list is quicker as a frame


def cost_amounts(model: FittedModel, records: Sequence[Record], reader: InputReader) -> Array | None:
    """Where costs differ by row. A gap is NaN."""
    if (costs := model.rule.row_costs) is None:
        return None
    amounts = np.array(model.cost_parser.parse(records, _keys(model.cost_parser, records)).rows, float)
    for column, gaps in zip(costs.columns, np.isnan(amounts).sum(axis=0).tolist(), strict=True):
        reader.count_costless(column.name, gaps)
    return amounts


def _keys(parser: RecordParser, records: Sequence[Record]) -> list[Any]:
    keys, absent = parser.keys(records)
    if absent:
        raise TenfoldError(lacking_columns("the table", absent))
    return keys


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
        return cls(model, records, _keys(model.schema.parser, records))

    def scored(self, decided: bool) -> tuple[Array, Array]:
        """The probabilities, and the decisions if they are wanted."""
        model, reader = self.model, InputReader(self.model.schema, self.model.profile)
        block = model.schema.block(reader.read_records(self.records, self.keys))
        probabilities, decisions, drifted = model.probabilities(block), np.empty(0), None
        if decided:
            amounts = cost_amounts(model, self.records, reader)
            if model.rule.row_costs and amounts is not None:
                check_amounts(model.rule.row_costs, amounts)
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
