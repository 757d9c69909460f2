"""Reads the true classes and each model's predictions from the columns that `evaluate` was given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix
from typing import Any, Literal

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of
from tenfold.data.target import MOST_CLASSES, Label, Target, label_answers, label_cells, label_text
from tenfold.errors import TenfoldError, counted, listing
from tenfold.evaluation.labels import class_codes
from tenfold.findings.finding import Finding
from tenfold.inference.requirements import Requirement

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
class Read:
    """The rows that have a label and every model's prediction."""

    target: Target
    rows: Array  # positions in the table
    truth: Array
    models: Mapping[str, tuple[Array | None, Array | None]]  # each one's scores, or else its decisions
    findings: list[Finding]


def read_columns(table: Table, request: Request) -> Read:
    return _any_of(table, request) if request.labels else _one_of(table, request)


def _one_of(table: Table, request: Request) -> Read:
    labels = label_cells(table, request.truth)
    labelled = np.flatnonzero(labels.is_not_null().to_numpy())
    if not len(labelled):
        raise TenfoldError(f'The --truth column "{request.truth}" is empty. Name the column of true classes.')
    part = table.take(labelled) if len(labelled) < len(labels) else table
    cells: dict[Source, pl.Series | Array] = {
        source: label_cells(part, source.columns[0])
        if source.option == "--predicted"
        else _numbers(part, source)
        for source in request.sources
    }
    complete, findings = _complete(cells, len(labels) - len(labelled), request.truth)
    rows = labelled[complete]
    labels, cells = labels[rows], {source: values[complete] for source, values in cells.items()}

    true = _true_classes(labels, request.truth)
    named = {source: _named_labels(table, source, values, true, rows) for source, values in cells.items()}
    # Columns of probabilities name all of a model's classes, so other spellings of one are no new class.
    stated = {
        true.match(each) for source in named if source.option == "--probabilities" for each in named[source]
    }
    target = replace(true, classes=tuple(each for code, each in enumerate(true.classes) if code in stated))
    for each in (true.classes, *named.values()):
        target = _extended(target, each)
    target = _with_positive(target, labels, request.positive, request.sources)
    truth, models = class_codes(labels, target), dict[str, tuple[Array | None, Array | None]]()
    for source, values in cells.items():
        known = [target.code(label, source.option) for label in named[source]]
        if isinstance(values, pl.Series):
            models[source.name] = None, class_codes(values, target)
        else:
            models[source.name] = _scores(values, known, target), None
        if known and (unknown := ~np.isin(truth, known)).any():
            classes = listing(target.names[code] for code in np.unique(truth[unknown]))
            lack = "never predicts" if source.option == "--predicted" else "has no probability for"
            count = counted(int(unknown.sum()), "row")
            message = f'"{source.name}" {lack} {classes}, which makes a mistake of {count}.'
            findings.append(Finding("new_class", source.name, message))
    return Read(target, rows, truth, models, findings)


def _any_of(table: Table, request: Request) -> Read:
    """Each model has a column for each label, matched by name."""
    if request.positive is not None:
        raise TenfoldError(
            "--positive needs one class a row, and these rows have any of several labels. Leave it out."
        )
    labelled, answers = label_answers(table, request.labels)
    matched = [_in_label_order(source, request.labels) for source in request.sources]
    cells = {source: _label_cells(table, source)[labelled] for _, source in matched}
    complete, findings = _complete(cells, table.frame.height - len(labelled), request.truth)
    models = {
        source.name: (None, values[complete] == 1)
        if source.option == "--predicted"
        else (values[complete], None)
        for source, values in cells.items()
    }
    target = Target("any_of", request.labels, tuple(matched[0][0]))
    return Read(target, labelled[complete], answers[complete], models, findings)


def _complete(
    cells: Mapping[Source, pl.Series | Array], unlabelled: int, truth: str
) -> tuple[Array, list[Finding]]:
    """Which of the labelled rows have every prediction, and the warnings about the rows left out."""
    gaps = {
        source.name: each.is_null().to_numpy() if isinstance(each, pl.Series) else np.isnan(each).any(axis=1)
        for source, each in cells.items()
    }
    lacking = {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}
    complete = np.flatnonzero(~np.any(list(gaps.values()), axis=0))
    if not len(complete):
        raise TenfoldError(
            f"No row has both a true class and every prediction: {listing(lacking or [truth])} "
            "is empty where needed. Fill it in, or leave it out."
        )
    findings = []
    if unlabelled:
        message = f'Left out {counted(unlabelled, "row")} with no label in "{truth}".'
        findings.append(Finding("missing_labels", truth, message))
    for name, count in lacking.items():
        message = (
            f'"{name}" has no prediction for {counted(count, "row")}, which no model is scored on. '
            "If such rows are the hard ones, the results are optimistic."
        )
        findings.append(Finding("missing_predictions", name, message))
    return complete, findings


def _named_labels(
    table: Table, source: Source, values: pl.Series | Array, true: Target, rows: Array
) -> list[Label]:
    if isinstance(values, pl.Series):
        return _predicted_labels(values, source, true)
    if source.option == "--score":
        return []
    labels = _column_labels(source, true)
    _check_probabilities(table, values, source, rows)
    return [*labels]


def _scores(values: Array, known: list[int], target: Target) -> Array:
    """A single score counts as a probability if it lies within 0 to 1."""
    probabilities = np.zeros((len(values), len(target.classes)))
    if known:
        probabilities[:, known] = values
    elif values.min() < 0 or values.max() > 1:
        return values[:, 0]
    else:
        probabilities[:] = 1 - values
        probabilities[:, target.positive] = values[:, 0]
    return probabilities


def _numbers(table: Table, source: Source) -> Array:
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


def _check_probabilities(table: Table, values: Array, source: Source, rows: Array) -> None:
    """`rows` are the positions of the values in the table."""
    for row, column in np.argwhere((values < 0) | (values > 1))[:1]:
        raise TenfoldError(
            f'"{source.columns[column]}" holds {values[row, column]:g} in {table.row_name(rows[row])}, and '
            "--probabilities needs numbers from 0 to 1. For other scores of two classes, use --score."
        )
    sums = values.sum(axis=1)
    worst = int(np.abs(sums - 1).argmax())
    rounding = min(0.005 * len(source.columns), 0.05) + 0.001  # each may be written with two decimals
    if abs(sums[worst] - 1) > rounding:
        raise TenfoldError(
            f"{listing(source.columns)} sum to {sums[worst]:.4g} in {table.row_name(rows[worst])}, not 1. "
            "Give --probabilities one model's column for every class."
        )


def _true_classes(cells: pl.Series, column: str) -> Target:
    labels = cells.unique().head(MOST_CLASSES + 1).to_list()
    if len(labels) > MOST_CLASSES or (len(labels) > 20 and any(map(_is_fraction, labels))):
        raise TenfoldError(
            f'The --truth column "{column}" has {cells.n_unique():,} different values, so it does not look '
            f"like classes, of which the limit is {MOST_CLASSES:,}. Name the column of true classes."
        )
    return _extended(Target("multiclass", (column,), ()), labels)


def _extended(target: Target, labels: Iterable[Label]) -> Target:
    """With those labels added that are no spelling of a class."""
    classes = [*target.classes, *(label for label in dict.fromkeys(labels) if target.match(label) is None)]
    try:
        classes.sort(key=lambda label: (float(label), label_text(label)))
    except ValueError:
        classes.sort(key=label_text)
    return replace(target, kind="binary" if len(classes) == 2 else "multiclass", classes=tuple(classes))


def _predicted_labels(cells: pl.Series, source: Source, true: Target) -> list[Label]:
    labels = cells.unique(maintain_order=True).head(MOST_CLASSES + 1).to_list()
    new = [label for label in labels if true.match(label) is None]
    nothing_shared = len(new) == len(labels) and len(new) + len(true.classes) > 2
    if nothing_shared or len(labels) > MOST_CLASSES or sum(map(_is_fraction, new)) > 1:
        raise TenfoldError(
            f'The --predicted column "{source.name}" holds {listing(new[:3])}, but the true classes are '
            f"{listing(true.names)}. Spell the classes alike, or for a column of scores use --score."
        )
    return labels


def _column_labels(source: Source, true: Target) -> list[str]:
    """The class of each probability column: its name, less any start and end that the names share."""
    readings: dict[tuple[int | None, ...], tuple[str, list[str]]] = {}
    for start, end in _affixes(source.columns):
        labels = [name.removeprefix(start).removesuffix(end) for name in source.columns]
        readings.setdefault(tuple(map(true.match, labels)), (start + "*" + end, labels))
    matched = {codes: len(set(codes) - {None}) for codes in readings}
    most = max(matched.values())
    codes, *rivals = (codes for codes in readings if matched[codes] == most)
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


def _with_positive(target: Target, truth: pl.Series, positive: object, sources: Sequence[Source]) -> Target:
    """The class asked for; else the one that the score columns are named after; else the rarer."""
    scores = [source for source in sources if source.option == "--score"]
    if len(target.classes) == 1:
        only = target.names[0]
        if positive is None and scores:
            raise TenfoldError(
                f'Every row is of the class "{only}". Say which class --score is for with --positive.'
            )
        positive = only if positive is None else positive
        target = _extended(
            target, [label_text(positive) if target.match(positive) is None else f"not {only}"]
        )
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
    counts = np.bincount(class_codes(truth, target), minlength=2)
    return replace(target, positive=int(counts[1] <= counts[0]))


def class_in_name(column: str, target: Target) -> int | None:
    code = target.match(column.removeprefix(OUR_PREFIX))
    return target.match(column) if code is None else code


def _in_label_order(source: Source, labels: Sequence[str]) -> tuple[list[str], Source]:
    """The labels' names, less any shared start or end, and the source with its columns in their order."""

    def readings(columns: Sequence[str]) -> list[list[str]]:
        return [
            [name.removeprefix(start).removesuffix(end) for name in columns]
            for start, end in _affixes(columns)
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


def _label_cells(table: Table, source: Source) -> Array:
    """(rows, labels), with NaN where a row has no prediction."""
    if source.option == "--predicted":
        values = np.full((table.frame.height, len(source.columns)), np.nan)
        rows, answers = label_answers(table, source.columns)
        values[rows] = answers
        return values
    values = _numbers(table, source)
    if ((values < 0) | (values > 1)).any():
        raise TenfoldError(f"{listing(source.columns)} must hold probabilities, from 0 to 1. Rescale them.")
    return values


def _affixes(columns: Sequence[str]) -> list[tuple[str, str]]:
    start = commonprefix(columns)  # noqa: RUF071 (names, not paths)
    end = commonprefix([name[::-1] for name in columns])[::-1]  # noqa: RUF071
    shared = [(start[:cut], end[rest:]) for cut in range(len(start) + 1) for rest in range(len(end) + 1)]
    return [("", ""), (OUR_PREFIX, ""), *shared]


def _is_fraction(label: Label) -> bool:
    try:
        return not float(label).is_integer()
    except ValueError:
        return False
