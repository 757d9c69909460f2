"""Findings about the classes: rare, uneven, or spelt in several ways."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tenfold.data.task import Task
from tenfold.errors import counted, listing
from tenfold.findings.finding import Finding

IMBALANCED = 0.8
GAP_WORDS = frozenset({"na", "n/a", "nan", "null", "?", "#n/a"})


def class_findings(task: Task, folds: int = 10) -> Iterator[Finding]:
    yield from _rare(task, folds)
    yield from _confined_to_a_group(task)
    if not task.target.any_of:
        yield from _imbalance(task)
        yield from _spellings(task)


def _rare(task: Task, folds: int) -> Iterator[Finding]:
    counts, names = task.class_counts, task.target.names
    rare = [code for code in np.argsort(counts, kind="stable") if counts[code] < folds]
    if not rare:
        return
    shown = ", ".join(f'"{names[code]}" ({counted(int(counts[code]), "row")})' for code in rare[:5])
    more = f" and {len(rare) - 5} more" if len(rare) > 5 else ""
    alone = " A class with a single row cannot be both learned and tested." if counts.min() == 1 else ""
    yield Finding(
        "rare_class",
        task.target.columns[0],
        f"Fewer than {folds} rows for {shown}{more}. Every class is kept and its rows go to different folds, "
        f"so some folds test none of it, and its scores are unsure.{alone} Add rows, or merge classes.",
    )


def _confined_to_a_group(task: Task) -> Iterator[Finding]:
    if task.groups is None or task.target.any_of:
        return
    names = [
        name
        for code, name in enumerate(task.target.names)
        if len(np.unique(task.groups[task.truth == code])) == 1
    ]
    if names:
        yield Finding(
            "rare_class",
            task.target.columns[0],
            f"All rows of {listing(names, 5)} lie in one group, so the fold that tests the class has "
            "never seen it, and every such row counts as a mistake. Add groups, or merge classes.",
        )


def _imbalance(task: Task) -> Iterator[Finding]:
    shares = task.class_shares
    if shares.max() > IMBALANCED:
        name = task.target.names[int(shares.argmax())]
        yield Finding(
            "imbalance",
            task.target.columns[0],
            f'Always answering "{name}" is {shares.max():.1%} accurate and finds no other class, so accuracy '
            "says little here. Read the balanced accuracy, or rank by it with `--metric balanced_accuracy`.",
        )


def _spellings(task: Task) -> Iterator[Finding]:
    column = task.target.columns[0]
    alike = defaultdict(list)
    for name in task.target.names:
        alike[" ".join(name.casefold().split()).rstrip(".")].append(name)
    if sets := [names for names in alike.values() if len(names) > 1]:
        shown = "; ".join(listing(names, 4) for names in sets[:3])
        message = f"These classes are spelt almost alike, and were kept apart: {shown}."
        yield Finding("similar_classes", column, f"{message} If they are the same, mend the file.")
    for name in task.target.names:
        if name.casefold() in GAP_WORDS:
            message = f'"{name}" counts as a class. If it marks a missing label, add `--missing "{name}"`.'
            yield Finding("gap_as_class", column, message)
