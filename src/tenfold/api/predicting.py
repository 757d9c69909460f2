"""A model on a table, a batch at a time: the table that `predict` writes, and the reasons for its rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from tenfold._lazy import pl
from tenfold.api.arguments import model_batches, own_columns, with_derived
from tenfold.api.rows import Records, is_row
from tenfold.arrays import Array
from tenfold.data.parser import parse_columns
from tenfold.data.reading import open_source
from tenfold.data.source import Source
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.monitoring.drift import Drift
from tenfold.options import Joining, PredictedColumns
from tenfold.runtime.model import FittedModel, prediction_columns, side_by_side
from tenfold.runtime.schema import FeatureBlock, InputReader
from tenfold.runtime.sums import Points


def rows_to_predict(model: FittedModel, data: Any, reading: dict[str, Any]) -> Source:
    options = Joining(**reading)
    data = [data] if is_row(data) else data
    source = open_source(data, options.build(ReadOptions, every_row=True, expected=own_columns(model)))
    return with_derived(source, model.relations, options.join, options.as_of)


class Scored(NamedTuple):
    table: Table
    block: FeatureBlock
    probabilities: Array

    @classmethod
    def of(cls, model: FittedModel, table: Table, source: Any, reader: InputReader) -> Scored:
        block = model.read(table, source, reader)
        return cls(table, block, model.probabilities(block))


def scored_batches(
    model: FittedModel, data: Any, reading: dict[str, Any]
) -> Iterator[tuple[Scored, InputReader]]:
    """The warnings come at the end."""
    reader, drift = InputReader(model.schema, model.profile), Drift(model.profile)
    for table in model_batches(rows_to_predict(model, data, reading), model, data):
        scored = Scored.of(model, table, None if table.relations else data, reader)
        drift.add(scored.block)
        yield scored, reader
    drifted = drift.warning(reader.new_levels)
    for message in (*reader.messages(), *(drifted[1:] if drifted else ())):
        warnings.warn(message, TenfoldWarning, stacklevel=4)


def probabilities_for(model: FittedModel, data: Any, reading: dict[str, Any]) -> Array:
    if not reading and (rows := Records.of(model, data)):
        return rows.scored(decided=False)[0]
    return np.concatenate([each.probabilities for each, _ in scored_batches(model, data, reading)])


def decisions_for(model: FittedModel, data: Any, reading: dict[str, Any]) -> Array:
    if not reading and (rows := Records.of(model, data)):
        return rows.scored(decided=True)[1]
    batches = scored_batches(model, data, reading)
    return np.concatenate([model.decide(each.probabilities, each.table, reader) for each, reader in batches])


def prediction_batches(
    model: FittedModel, data: Any, wanted: PredictedColumns, reading: dict[str, Any]
) -> Iterator[pl.DataFrame]:
    check_wanted(model, wanted)
    leaders, scores = None, np.empty(0)
    for scored, reader in scored_batches(model, data, reading):
        table, _, probabilities = scored
        decisions = model.decide(probabilities, table, reader)
        if wanted.top is None:
            yield prediction_table(model, scored, decisions, wanted)
            continue
        # The leaders so far come first, so that of equal rows the earlier is kept.
        known, scores = len(scores), np.append(scores, probabilities[:, model.target.positive])
        order = np.argsort(-scores, kind="stable")[: wanted.top]
        rows = order[order >= known] - known
        entering = prediction_table(model, scored, decisions, wanted, rows)
        if not wanted.copy:  # nothing else would say which rows they are
            entering = entering.insert_column(0, pl.Series("row", table.row_numbers[rows]))
        places = np.where(order < known, order, known + (order >= known).cumsum() - 1)
        leaders = (entering if leaders is None else pl.concat([leaders, entering]))[places]
        scores = scores[order]
    if leaders is not None:
        yield leaders


def stamped(batches: Iterable[pl.DataFrame], model_id: str) -> Iterator[pl.DataFrame]:
    """For a table that outlasts one model and one day. All rows get the same moment."""
    now = datetime.now(UTC)
    for batch in batches:
        stamps = [pl.Series("model_id", [model_id]), pl.Series("predicted_at", [now])]
        yield side_by_side([*batch, *(each.new_from_index(0, batch.height) for each in stamps)], "_input")


def check_wanted(model: FittedModel, wanted: PredictedColumns) -> None:
    if wanted.top is not None and model.target.positive is None:
        raise TenfoldError(
            "--top ranks by the positive class, so it needs two classes. Sort by a p_ column instead."
        )
    if wanted.coverage is not None and model.target.any_of:
        raise TenfoldError(
            "--coverage needs one class a row, and these rows have any of several labels. Leave it out."
        )
    if wanted.coverage is not None and not (memory := model.remembered("Sets of classes")).covers_each_class:
        if not memory.class_thresholds:
            raise TenfoldError("The model file holds nothing for sets of classes. Copy it again.")
        warnings.warn(
            "This model is from an earlier tenfold, so its sets reach that coverage only over all rows, and "
            "a rare class may get far less. Compare again to cover each class.",
            TenfoldWarning,
            stacklevel=4,
        )
    if wanted.reasons is not None:
        model.remembered("Reasons")


def prediction_table(
    model: FittedModel,
    scored: Scored,
    decisions: Array,
    wanted: PredictedColumns,
    rows: Array | slice = slice(None),
) -> pl.DataFrame:
    target, table = model.target, scored.table
    probabilities, decisions = scored.probabilities[rows], decisions[rows]
    columns = [table.frame[name][rows] for name in copied_columns(table, wanted.copy)]
    columns += prediction_columns(target, probabilities, decisions)
    if points := Points.of(model):
        lines = points.lines(scored.block)[rows]
        columns.append(pl.Series("points", points.of_lines(lines).sum(axis=1), pl.Int64))
    if model.memory and wanted.coverage is not None:
        members = model.memory.in_set(probabilities, wanted.coverage).T
        columns += [
            pl.Series(f"in_{name}", each, pl.Int64) for name, each in zip(target.names, members, strict=True)
        ]
    if wanted.reasons is not None:
        classes = probabilities.argmax(axis=1) if target.any_of else decisions
        if target.any_of:  # no prediction column says which label they are for
            columns.append(pl.Series("reasons_for", target.names).gather(classes))
        from tenfold.explain.reasons import card_reasons, decision_reasons  # which loads SciPy

        refused = classes == target.positive
        if points:
            reasons = card_reasons(points, lines, refused)
        else:
            reasons = decision_reasons(model, _typed(model, table)[rows], classes)
        columns += reasons.strongest(wanted.reasons, model.reason_texts, refused)
    return side_by_side(columns, "_input")


def copied_columns(table: Table, asked: Iterable[str]) -> list[str]:
    """`all` is every column of DATA, unless one has that name."""
    derived = {each.name for each in table.relations.derived} if table.relations else set()
    names = []
    for name in asked:
        if name == "all" and name not in table.frame.columns:
            names += [each for each in table.frame.columns if each not in derived]
        else:
            names.append(table.find(name, "--copy"))
    return list(dict.fromkeys(names))


def explanation_batches(
    model: FittedModel, data: Any, of: object, reading: dict[str, Any]
) -> Iterator[pl.DataFrame]:
    from tenfold.explain.reasons import find_reasons  # which loads SciPy

    model.remembered("Reasons")
    code = model.target.positive if of is None else model.target.code(of, "of=")
    for (table, _, probabilities), reader in scored_batches(model, data, reading):
        if code is not None:
            classes = np.full(len(probabilities), code)
        else:
            classes = (
                probabilities.argmax(axis=1)
                if model.target.any_of
                else model.decide(probabilities, table, reader)
            )
        yield find_reasons(model, _typed(model, table), classes).long(table.row_numbers)


def _typed(model: FittedModel, table: Table) -> pl.DataFrame:
    return parse_columns(table, model.read_columns).frame
