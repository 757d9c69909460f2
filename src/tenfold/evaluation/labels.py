"""Matches the labels of new rows to a model's classes."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.spellings import MISSING_TOKENS
from tenfold.data.table import Table
from tenfold.data.target import Target, label_answers, label_cells, label_text, read_paths
from tenfold.errors import TenfoldError, counted, listing
from tenfold.findings.finding import Finding


class Truth(NamedTuple):
    rows: Array  # those with a label
    codes: Array  # a label that is no class has the code after the last
    new: list[str]  # those labels, one a row


def read_truth(table: Table, target: Target) -> Truth:
    if absent := [name for name in target.columns if table.match(name) is None]:
        raise TenfoldError(f"{table.name} lacks {listing(absent)}. Add the true classes, to score against.")
    names = [table.find(name, "") for name in target.columns]
    if target.any_of:
        return Truth(*label_answers(table, names), [])
    new = len(target.classes)
    if target.paths:
        rows, paths = read_paths(table, names)
        known = {path: code for code, path in enumerate(target.paths)}
        unknown = [" > ".join(filter(None, path)) for path in paths if path not in known]
        return Truth(rows, np.array([known.get(path, new) for path in paths], dtype=int), unknown)
    cells = label_cells(table, names[0], target.names)
    if cells.dtype == pl.String:  # a label that has not come yet may be marked as other gaps are
        marks = [each for each in cells.drop_nulls().unique() if each.strip().lower() in MISSING_TOKENS]
        gaps = cells.is_in([each for each in marks if target.match(each) is None])
        cells = cells.set(gaps.fill_null(False), None)
    rows, cells = np.flatnonzero(cells.is_not_null().to_numpy()), cells.drop_nulls()
    codes = class_codes(cells, target)
    return Truth(rows, codes, list(map(label_text, cells.filter(codes == new))))


def class_codes(cells: pl.Series, target: Target) -> Array:
    """Each label's class, in any spelling that fits just one. Other labels get the code after the last."""
    distinct = cells.unique()
    codes = [len(target.classes) if code is None else code for code in map(target.match, distinct)]
    return cells.replace_strict(distinct, codes, return_dtype=pl.Int64).to_numpy(writable=True)


def new_class_findings(
    new: Counter[str], labelled: int, target: Target, name: str, noun: str
) -> list[Finding]:
    """`new` counts the labels that are no class, among the `labelled` rows of the table `name`."""
    if not new:
        return []
    if new.total() == labelled:
        raise TenfoldError(
            f"No label in {name} is a class of the model: it has {listing(new, 4)}, and the classes are "
            f"{listing(target.names, 4)}. Spell them alike."
        )
    message = (
        f"Training never saw {listing(new, 4)} ({counted(new.total(), noun)}). Each counts as a mistake. "
        f"Its classes are {listing(target.names, 4)}."
    )
    return [Finding("new_class", target.columns[0], message)]
