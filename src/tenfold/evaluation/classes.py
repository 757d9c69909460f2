"""One list of classes, from the truth and from what the models name. Nothing is matched by position."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os.path import commonprefix

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.labels import MOST_CLASSES
from tenfold.data.target import Label, Target, label_text
from tenfold.errors import TenfoldError, listing
from tenfold.evaluation.request import Source

OUR_PREFIX = "p_"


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
    for start, end in _affixes(source.columns):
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


def _affixes(columns: Sequence[str]) -> list[tuple[str, str]]:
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
