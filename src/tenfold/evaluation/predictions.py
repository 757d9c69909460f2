"""From a table to the truth and each model's predictions, on the rows that have them all."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.roles import read_codes, read_weights
from tenfold.data.table import Table
from tenfold.data.target import Label, Target
from tenfold.errors import TenfoldError, listing
from tenfold.evaluation import classes
from tenfold.evaluation.cells import check_probabilities, labels_of, numbers_of
from tenfold.evaluation.request import Request, Source
from tenfold.scoring.outcomes import Outcomes


@dataclass(frozen=True, eq=False)
class Predictions:
    target: Target
    truth: Array
    rows: Array  # positions in the table
    outcomes: dict[str, Outcomes]  # probabilities are not yet turned into decisions
    known: dict[str, list[int]]  # the classes that each model names
    unlabelled: int
    unpredicted: dict[str, int]  # labelled rows that each model has no prediction for
    weights: Array | None
    groups: Array | None


def read_predictions(table: Table, request: Request) -> Predictions:
    labels = labels_of(table, request.truth)
    labelled = np.flatnonzero(labels.is_not_null().to_numpy())
    if not len(labelled):
        raise TenfoldError(f'The --truth column "{request.truth}" is empty. Name the column of true classes.')
    part = replace(table, frame=table.frame[labelled]) if len(labelled) < len(labels) else table
    cells: dict[Source, pl.Series | Array] = {
        source: labels_of(part, source.columns[0])
        if source.option == "--predicted"
        else numbers_of(part, source)
        for source in request.sources
    }
    gaps = {source.name: _gaps(values) for source, values in cells.items()}
    complete = np.flatnonzero(~np.any(list(gaps.values()), axis=0))
    unpredicted = {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}
    if not len(complete):
        raise TenfoldError(
            f"No row has both a true class and every prediction: {listing(unpredicted)} "
            "is empty where needed. Fill it in, or leave it out."
        )
    rows = labelled[complete]
    cells = {source: values[complete] for source, values in cells.items()}

    target = true = classes.true_classes(labels[rows], request.truth)
    named = {source: _named_labels(source, values, true, rows) for source, values in cells.items()}
    for each in named.values():
        target = classes.extended(target, each)
    target = classes.settle_positive(target, labels[rows], request.positive, request.sources)
    known = {source.name: [target.code(label, source.option) for label in named[source]] for source in cells}
    truth = classes.codes_of(labels[rows], target)
    return Predictions(
        target,
        truth,
        rows,
        {
            source.name: _outcomes(values, known[source.name], truth, target)
            for source, values in cells.items()
        },
        known,
        len(labels) - len(labelled),
        unpredicted,
        read_weights(table, request.weight, rows) if request.weight else None,
        read_codes(table, request.group, rows, "--group") if request.group else None,
    )


def _gaps(values: pl.Series | Array) -> Array:
    if isinstance(values, pl.Series):
        return values.is_null().to_numpy()
    return np.isnan(values).sum(axis=1) > 0


def _named_labels(source: Source, values: pl.Series | Array, true: Target, rows: Array) -> list[Label]:
    if isinstance(values, pl.Series):
        return classes.predicted_labels(values, source, true)
    if source.option == "--score":
        return []
    labels = classes.column_labels(source, true)
    check_probabilities(values, source, rows)
    return [*labels]


def _outcomes(values: pl.Series | Array, known: list[int], truth: Array, target: Target) -> Outcomes:
    bare = Outcomes(truth, None, None, len(target.classes), target.positive)
    if isinstance(values, pl.Series):
        return replace(bare, decisions=classes.codes_of(values, target))
    probabilities = np.zeros((len(truth), bare.classes))
    if known:
        probabilities[:, known] = values
        return replace(bare, probabilities=probabilities)
    scores = values[:, 0]
    if scores.min() < 0 or scores.max() > 1:
        return replace(bare, ranking=scores)
    probabilities[:] = 1 - values
    probabilities[:, target.positive] = scores
    return replace(bare, probabilities=probabilities)
