"""Codes and probabilities as columns in the user's own labels."""

import polars as pl

from tenfold.arrays import Array
from tenfold.data.target import Target


def label_column(name: str, target: Target, codes: Array) -> pl.Series:
    return pl.Series(name, target.classes).gather(codes)


def prediction_columns(target: Target, probabilities: Array, decisions: Array) -> list[pl.Series]:
    if target.any_of:
        pairs = [
            (pl.Series(name, decisions[:, at], pl.Int64), pl.Series(f"p_{name}", probabilities[:, at]))
            for at, name in enumerate(target.names)
        ]
        return [column for pair in pairs for column in pair]
    levels = zip(target.columns, zip(*target.paths, strict=True), strict=False)
    columns = [pl.Series(name, steps, pl.String).gather(decisions) for name, steps in levels]
    columns.append(label_column("prediction", target, decisions))
    return columns + [
        pl.Series(f"p_{name}", probabilities[:, code]) for code, name in enumerate(target.names)
    ]


def truth_columns(target: Target, truth: Array) -> list[pl.Series]:
    if target.any_of:
        return [pl.Series(f"truth_{name}", truth[:, at], pl.Int64) for at, name in enumerate(target.names)]
    return [label_column("truth", target, truth)]


def side_by_side(columns: list[pl.Series], suffix: str) -> pl.DataFrame:
    """Where names clash, the later column keeps its name and the earlier gets the suffix."""
    named: dict[str, pl.Series] = {}
    for column in reversed(columns):
        name = column.name
        while name in named:
            name += suffix
        named[name] = column
    return pl.DataFrame(dict(reversed(named.items())))
