"""Codes and probabilities as columns in the user's own labels."""

import polars as pl

from tenfold.arrays import Array
from tenfold.data.target import Target


def label_column(name: str, target: Target, codes: Array) -> pl.Series:
    return pl.Series(name, target.classes).gather(codes)


def prediction_columns(target: Target, probabilities: Array, decisions: Array) -> list[pl.Series]:
    columns = [label_column("prediction", target, decisions)]
    return columns + [
        pl.Series(f"p_{name}", probabilities[:, code]) for code, name in enumerate(target.names)
    ]


def truth_columns(target: Target, truth: Array) -> list[pl.Series]:
    return [label_column("truth", target, truth)]


def side_by_side(extra: list[pl.Series], main: list[pl.Series], suffix: str) -> pl.DataFrame:
    """The extra columns first, renamed where a main one has their name."""
    taken = {column.name for column in main}
    renamed = []
    for column in extra:
        name = column.name
        while name in taken:
            name += suffix
        taken.add(name)
        renamed.append(column.alias(name))
    return pl.DataFrame([*renamed, *main])
