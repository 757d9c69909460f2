"""Reads the true classes and each model's predictions from the columns that `evaluate` was given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix
from typing import Any, Literal

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of
from tenfold.data.target import MOST_CLASSES, Label, Target, label_cells, label_text
from tenfold.data.task import read_codes, read_weights
from tenfold.errors import TenfoldError, counted, listing
from tenfold.inference.requirements import Requirement
from tenfold.scoring.outcomes import Outcomes

OUR_PREFIX = "p_"  # of the probability columns that `tenfold predict` writes


@dataclass(frozen=True)
class Source:
    """The columns that hold one model's predictions."""

    name: str
    option: Literal["--score", "--predicted", "--probabilities"]
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Request:
    """What `evaluate` was asked, under the table's own spelling of each column."""

    truth: str
    sources: tuple[Source, ...]
    positive: object
    cost: Any
    threshold: Any
    beta: float
    weight: str | None
    group: str | None
    by: tuple[str, ...]
    seed: int
    labels: tuple[str, ...] = ()  # for any-of, the columns that `truth` lists
    requirements: Sequence[Requirement] = ()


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
    labels = label_cells(table, request.truth)
    labelled = np.flatnonzero(labels.is_not_null().to_numpy())
    if not len(labelled):
        raise TenfoldError(f'The --truth column "{request.truth}" is empty. Name the column of true classes.')
    part = replace(table, frame=table.frame[labelled]) if len(labelled) < len(labels) else table
    cells: dict[Source, pl.Series | Array] = {
        source: label_cells(part, source.columns[0])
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

    target = true = true_classes(labels[rows], request.truth)
    named = {source: _named_labels(source, values, true, rows) for source, values in cells.items()}
    for each in named.values():
        target = extended(target, each)
    target = settle_positive(target, labels[rows], request.positive, request.sources)
    known = {source.name: [target.code(label, source.option) for label in named[source]] for source in cells}
    truth = codes_of(labels[rows], target)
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
        return predicted_labels(values, source, true)
    if source.option == "--score":
        return []
    labels = column_labels(source, true)
    check_probabilities(values, source, rows)
    return [*labels]


def _outcomes(values: pl.Series | Array, known: list[int], truth: Array, target: Target) -> Outcomes:
    bare = Outcomes(truth, None, None, len(target.classes), target.positive)
    if isinstance(values, pl.Series):
        return replace(bare, decisions=codes_of(values, target))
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


def numbers_of(table: Table, source: Source) -> Array:
    """(rows, columns), with NaN where a cell is missing."""
    wanted = f"{source.option} needs finite numbers"
    remedy = "For a column of classes, use --predicted."
    try:
        typed = decide_columns(table, source.columns, dict.fromkeys(source.columns, "continuous"))
    except TenfoldError:
        raise TenfoldError(f'{wanted}, and "{source.name}" holds something else. {remedy}') from None
    for name, misfit in typed.misfits.items():
        raise TenfoldError(
            f'{wanted}, and "{name}" has {counted(misfit.count, "cell")} such as {listing(misfit.examples)}. '
            f"Mend them, or name them with --missing. {remedy}"
        )
    return np.column_stack([cells_of(typed.frame, name).to_numpy() for name in source.columns])


def check_probabilities(values: Array, source: Source, rows: Array) -> None:
    """`rows` are the positions of the values in the table."""
    for row, column in np.argwhere((values < 0) | (values > 1))[:1]:
        raise TenfoldError(
            f'"{source.columns[column]}" holds {values[row, column]:g} in data row {rows[row] + 1:,} '
            "(counting from 1), and "
            "--probabilities needs numbers from 0 to 1. For other scores of two classes, use --score."
        )
    sums = values.sum(axis=1)
    worst = int(np.abs(sums - 1).argmax())
    rounding = min(0.005 * len(source.columns), 0.05) + 0.001  # each may be written with two decimals
    if abs(sums[worst] - 1) > rounding:
        raise TenfoldError(
            f"{listing(source.columns)} sum to {sums[worst]:.4g} in data row {rows[worst] + 1:,} "
            "(counting from 1), not 1. "
            "Give --probabilities one model's column for every class."
        )


def true_classes(cells: pl.Series, column: str) -> Target:
    labels = cells.unique().head(MOST_CLASSES + 1).to_list()
    if len(labels) > MOST_CLASSES or (len(labels) > 20 and any(map(_is_fraction, labels))):
        raise TenfoldError(
            f'The --truth column "{column}" has {cells.n_unique():,} different values, so it does not look '
            f"like classes, of which the limit is {MOST_CLASSES:,}. Name the column of true classes."
        )
    return extended(Target("multiclass", (column,), ()), labels)


def extended(target: Target, labels: Iterable[Label]) -> Target:
    """With those labels added that are no spelling of a class."""
    classes = [*target.classes, *(label for label in dict.fromkeys(labels) if target.match(label) is None)]
    try:
        classes.sort(key=lambda label: (float(label), label_text(label)))
    except ValueError:
        classes.sort(key=label_text)
    return replace(target, kind="binary" if len(classes) == 2 else "multiclass", classes=tuple(classes))


def codes_of(cells: pl.Series, target: Target) -> Array:
    distinct = cells.unique()
    codes = [target.code(label, "A column") for label in distinct]
    return cells.replace_strict(distinct, codes, return_dtype=pl.Int64).to_numpy()


def predicted_labels(cells: pl.Series, source: Source, true: Target) -> list[Label]:
    labels = cells.unique(maintain_order=True).head(MOST_CLASSES + 1).to_list()
    new = [label for label in labels if true.match(label) is None]
    nothing_shared = len(new) == len(labels) and len(new) + len(true.classes) > 2
    if nothing_shared or len(labels) > MOST_CLASSES or sum(map(_is_fraction, new)) > 1:
        raise TenfoldError(
            f'The --predicted column "{source.name}" holds {listing(new[:3])}, but the true classes are '
            f"{listing(true.names)}. Spell the classes alike, or for a column of scores use --score."
        )
    return labels


def column_labels(source: Source, true: Target) -> list[str]:
    """The class of each probability column: its name, less any start and end that the names share."""
    readings: dict[tuple[int | None, ...], tuple[str, list[str]]] = {}
    for start, end in affixes(source.columns):
        labels = [name.removeprefix(start).removesuffix(end) for name in source.columns]
        readings.setdefault(tuple(map(true.match, labels)), (start + "*" + end, labels))
    most = max(map(_matched, readings))
    codes, *rivals = (codes for codes in readings if _matched(codes) == most)
    pattern, labels = readings[codes]
    ours = pattern == OUR_PREFIX + "*"
    if not most and all(name.startswith(OUR_PREFIX) for name in source.columns) and len(true.classes) == 1:
        return [name.removeprefix(OUR_PREFIX) for name in source.columns]
    repeats = most < len(codes) - codes.count(None)
    # A column with no class beside a class with no column is likelier a slip than two new classes.
    leftovers = None in codes and most < len(true.classes) and not ours
    if not most or rivals or repeats or leftovers:
        raise TenfoldError(
            f"Cannot tell which of the columns {listing(source.columns)} belongs to which of the classes "
            f"{listing(true.names)}. Name each column after its class, such as "
            f'"{OUR_PREFIX}{true.names[0]}"; their order is never used.'
        )
    return labels


def settle_positive(target: Target, truth: pl.Series, positive: object, sources: Sequence[Source]) -> Target:
    """The class asked for; else the one that the score columns are named after; else the rarer."""
    scores = [source for source in sources if source.option == "--score"]
    if len(target.classes) == 1:
        only = target.names[0]
        if positive is None and scores:
            raise TenfoldError(
                f'Every row is of the class "{only}". Say which class --score is for with --positive.'
            )
        positive = only if positive is None else positive
        target = extended(target, [label_text(positive) if target.match(positive) is None else f"not {only}"])
    if len(target.classes) > 2:
        if scores or positive is not None:
            option, remedy = "--positive", "Leave it out."
            if scores:
                option, remedy = "--score", "Give a column for each class with --probabilities."
            raise TenfoldError(
                f"{option} needs exactly two classes, and the truth and the predictions have "
                f"{len(target.classes):,}: {listing(target.names)}. {remedy}"
            )
        return target
    if positive is not None:
        return replace(target, positive=target.code(positive, "--positive"))
    named = {class_in_name(source.name, target) for source in scores} - {None}
    if len(named) == 1:
        return replace(target, positive=named.pop())
    counts = np.bincount(codes_of(truth, target), minlength=2)
    return replace(target, positive=int(counts[1] <= counts[0]))


def class_in_name(column: str, target: Target) -> int | None:
    code = target.match(column.removeprefix(OUR_PREFIX))
    return target.match(column) if code is None else code


def affixes(columns: Sequence[str]) -> list[tuple[str, str]]:
    start = commonprefix(columns)  # noqa: RUF071 (names, not paths)
    end = commonprefix([name[::-1] for name in columns])[::-1]  # noqa: RUF071
    shared = [(start[:cut], end[rest:]) for cut in range(len(start) + 1) for rest in range(len(end) + 1)]
    return [("", ""), (OUR_PREFIX, ""), *shared]


def _matched(codes: Sequence[int | None]) -> int:
    return len(set(codes) - {None})


def _is_fraction(label: Label) -> bool:
    try:
        return not float(label).is_integer()
    except ValueError:
        return False
