"""Reads any-of truth and predictions for `evaluate`: a column for each label, matched by name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tenfold.arrays import Array
from tenfold.data.table import Table
from tenfold.data.target import Target, label_answers
from tenfold.data.task import read_codes, read_weights
from tenfold.errors import TenfoldError, listing
from tenfold.evaluation.predictions import Predictions, Request, Source, affixes, numbers_of
from tenfold.scoring.outcomes import Outcomes


def read_label_predictions(table: Table, request: Request) -> Predictions:
    if request.positive is not None:
        raise TenfoldError(
            "--positive needs one class a row, and these rows have any of several labels. Leave it out."
        )
    labelled, answers = label_answers(table, request.labels)
    matched = {source.name: _matched(source, request.labels) for source in request.sources}
    names = next(iter(matched.values()))[0]
    cells = {source.name: _cells(table, matched[source.name][1])[labelled] for source in request.sources}
    gaps = {name: np.isnan(values).any(axis=1) for name, values in cells.items()}
    complete = ~np.any(list(gaps.values()), axis=0)
    if not complete.any():
        raise TenfoldError(
            f"No row of {table.name} has all of its labels and every prediction. Fill in the cells."
        )
    rows, truth, outcomes = labelled[complete], answers[complete], {}
    for source in request.sources:
        values, bare = cells[source.name][complete], Outcomes(truth, None, None, len(names))
        decided = source.option == "--predicted"
        outcomes[source.name] = (
            replace(bare, decisions=values == 1) if decided else replace(bare, probabilities=values)
        )
    return Predictions(
        Target("any_of", request.labels, tuple(names)),
        truth,
        rows,
        outcomes,
        {},
        table.frame.height - len(labelled),
        {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()},
        read_weights(table, request.weight, rows) if request.weight else None,
        read_codes(table, request.group, rows, "--group") if request.group else None,
    )


def _matched(source: Source, labels: Sequence[str]) -> tuple[list[str], Source]:
    """The labels' names, less any shared start or end, and the source with its columns in their order."""

    def readings(columns: Sequence[str]) -> list[list[str]]:
        return [
            [name.removeprefix(start).removesuffix(end) for name in columns]
            for start, end in affixes(columns)
        ]

    by_names = {
        frozenset(each): each
        for each in readings(source.columns)
        if len(set(each)) == len(labels) == len(each)
    }
    for names in sorted(readings(labels), key=lambda names: -len(names[0])):
        if theirs := by_names.get(frozenset(names)):
            return names, replace(source, columns=tuple(source.columns[theirs.index(name)] for name in names))
    raise TenfoldError(
        f"Cannot tell which of the columns {listing(source.columns)} belongs to which of the labels "
        f'{listing(labels)}. Give one for each label, named after it, such as "p_{labels[0]}".'
    )


def _cells(table: Table, source: Source) -> Array:
    """(rows, labels), with NaN where a row has no prediction."""
    if source.option == "--predicted":
        values = np.full((table.frame.height, len(source.columns)), np.nan)
        rows, answers = label_answers(table, source.columns)
        values[rows] = answers
        return values
    values = numbers_of(table, source)
    if ((values < 0) | (values > 1)).any():
        raise TenfoldError(f"{listing(source.columns)} must hold probabilities, from 0 to 1. Rescale them.")
    return values
