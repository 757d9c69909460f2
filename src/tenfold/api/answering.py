"""What `predict` says of each of some dicts, as a dict: the answers of `serve`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.api.predicting import Scored, check_wanted, prediction_table
from tenfold.api.rows import cost_amounts
from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.data.header import Header
from tenfold.data.reading import read_table
from tenfold.data.table import Table
from tenfold.errors import TenfoldError, counted, listing
from tenfold.options import PredictedColumns
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import InputReader
from tenfold.runtime.sums import Points

Row = dict[str, Any]


class BadRow(TenfoldError):
    def __init__(self, message: str, row: int, column: str | None = None) -> None:
        super().__init__(message)
        self.row, self.column = row, column


def needed_columns(model: FittedModel) -> dict[str, Column]:
    """Those that it reads, derived ones too, and those that set its costs."""
    costs = model.rule.row_costs
    columns = {each.name: each for each in model.read_columns}
    return columns | {
        each.name: each for each in (costs.columns if costs else ()) if each.name not in columns
    }


def named_as_trained(model: FittedModel, rows: Sequence[Row]) -> list[Row]:
    """Each row must have every column itself, since a misspelt key would otherwise pass for a gap."""
    needed, named = needed_columns(model), []
    for at, row in enumerate(rows):
        if not needed.keys() <= row.keys():
            header = Header(row)
            names = {key: name for name in needed if (key := header.match(name)) and key not in needed}
            row = {names.get(key, key): cell for key, cell in row.items()}
        if absent := [name for name in needed if name not in row]:
            derived = model.relations and {each.name for each in model.relations.derived} & set(absent)
            raise BadRow(
                f"Row {at} lacks {counted(len(absent), 'column')} that the model needs: {listing(absent)}. "
                + (
                    "`Model.features` derives them from the related tables."
                    if derived
                    else "Give null where a value is unknown."
                ),
                at,
                absent[0],
            )
        named.append(row)
    return named


def answers(model: FittedModel, rows: Sequence[Row], wanted: PredictedColumns) -> list[Row]:
    """Of rows that are `named_as_trained`. A row's warnings are those that it would get alone."""
    check_wanted(model, wanted)
    if not rows:
        return []
    target = model.target
    readers = [InputReader(model.schema, model.profile) for _ in rows]
    keys, parsed, amounts = list(model.schema.named), [], []
    for at, (row, reader) in enumerate(zip(rows, readers, strict=True)):
        parsed += reader.read_records([row], keys)
        if (own := cost_amounts(model, [row], reader)) is not None:
            _check_costs(model, own[0], at)
            amounts.append(own)
    block = model.schema.block(parsed)
    if model.frame_adapter:
        block = replace(block, frame=model.frame_adapter.frame(None, _table(model, rows)))
    try:
        probabilities = model.probabilities(block)
    except ValueError as error:  # as an estimator of the user's own refuses a gap or a new level
        cause = str(error).partition("\n")[0].rstrip(".")
        raise TenfoldError(f"{model.name} cannot score these rows: {cause}.") from error
    decisions = model.rule.decide(probabilities, np.vstack(amounts) if amounts else None)

    def labels(chosen: Any) -> list[Any]:
        return [target.classes[code] for code in np.flatnonzero(chosen)]

    found: list[Row] = [
        {
            "prediction": labels(decision) if target.any_of else target.classes[decision],
            "probabilities": dict(zip(target.names, own, strict=True)),
            "reasons": [],
            "warnings": reader.messages(),
        }
        for decision, own, reader in zip(decisions.tolist(), probabilities.tolist(), readers, strict=True)
    ]
    more: dict[str, list[Any]] = {}
    if target.paths:
        more["levels"] = [dict(zip(target.columns, target.paths[code], strict=True)) for code in decisions]
    if points := Points.of(model):
        more["points"] = points.of_lines(points.lines(block)).sum(axis=1).astype(int).tolist()
    if model.memory and wanted.coverage is not None:
        more["set"] = list(map(labels, model.memory.in_set(probabilities, wanted.coverage)))
    if count := wanted.reasons:
        explained = prediction_table(
            model, Scored(_table(model, rows), block, probabilities), decisions, wanted
        )
        more["reasons"] = [
            [
                {"reason": text, "contribution": size}
                for text, size in zip(row[-2 * count : -count], row[-count:], strict=True)
                if text is not None
            ]
            for row in explained.iter_rows()
        ]
        if target.any_of:
            more["reasons_for"] = explained["reasons_for"].to_list()
    for name, values in more.items():
        for answer, value in zip(found, values, strict=True):
            answer[name] = value
    return found


def _check_costs(model: FittedModel, amounts: Array, row: int) -> None:
    costs = model.rule.row_costs
    assert costs is not None
    for column, mean, amount in zip(costs.columns, costs.means, amounts, strict=True):
        if np.isnan(mean) and np.isnan(amount):
            message = f'Row {row} has no number in "{column.name}", which sets the costs. Give one.'
            raise BadRow(message, row, column.name)


def _table(model: FittedModel, rows: Sequence[Row]) -> Table:
    return read_table([{each.name: row[each.name] for each in model.read_columns} for row in rows])
