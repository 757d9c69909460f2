"""Which way a column pushes: the model's partial dependence, as a curve or by level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS, Column
from tenfold.data.privacy import fewest_rows, quantiles
from tenfold.data.table import cells_of
from tenfold.explain.hybrids import Hybrids, cell_texts, typed_rows
from tenfold.runtime.model import FittedModel

MOST_LEVELS = 12
BATCH_CELLS = 500_000
QUANTILES = np.array([0.025, *np.arange(1, 10) / 10, 0.975])


@dataclass(frozen=True, eq=False)
class Effect:
    column: Column
    values: pl.Series  # typed
    probabilities: Array  # (values, classes)


def spread_rows(rows: Array, scores: Array, weights: Array | None, count: int = 100) -> Array:
    """Rows at even steps through the order of their scores, by weight, so their mean is near that of all."""
    order = np.argsort(scores, kind="stable")
    if weights is None and len(rows) <= count:
        return np.asarray(rows[order])
    reached = np.cumsum(np.ones(len(rows)) if weights is None else weights[order])
    return np.asarray(rows[order][np.searchsorted(reached, reached[-1] * np.arange(0.5, count) / count)])


def find_effects(
    model: FittedModel, frame: pl.DataFrame, rows: Array, positions: Sequence[int]
) -> list[Effect]:
    """The mean probabilities of these rows of the typed frame, with each column set to each of its values."""
    columns = model.schema.columns
    grids = {
        at: grid for at in positions if len(grid := _grid(cells_of(frame, columns[at].name), columns[at])) > 1
    }
    if not grids:
        return []
    # Below the rows come all the grids, side by side, so that a wide table is encoded only once.
    below = np.arange(max(map(len, grids.values())))
    cells = typed_rows(model, frame, np.append(rows, rows[0] + 0 * below)).to_dict()
    for at, grid in grids.items():
        name = columns[at].name
        cells[name] = pl.concat(
            [cells[name].alias("cells")[: len(rows)], grid.alias("cells").gather(below % len(grid))]
        )
    hybrids, step = Hybrids(model, pl.DataFrame(cells)), max(BATCH_CELLS // (len(rows) * len(columns)), 1)

    def means(position: int, values: Array) -> Array:
        own = np.arange(len(rows)).repeat(len(values))  # like rows side by side run faster
        donors = np.repeat(own[:, None], len(columns), axis=1)
        donors[:, position] = len(rows) + np.tile(values, len(rows))
        return hybrids.probabilities(donors, own).reshape(len(rows), len(values), -1).mean(axis=0)

    return [
        Effect(
            columns[at],
            grid,
            np.vstack(
                [means(at, below[: len(grid)][start : start + step]) for start in range(0, len(grid), step)]
            ),
        )
        for at, grid in grids.items()
    ]


def effect_table(effects: Sequence[Effect], classes: Sequence[str]) -> pl.DataFrame:
    rows = [
        (effect.column.name, value, name, probability)
        for effect in effects
        for value, probabilities in zip(cell_texts(effect.values), effect.probabilities.tolist(), strict=True)
        for name, probability in zip(classes, probabilities, strict=True)
    ]
    schema = {"column": pl.String, "value": pl.String, "class": pl.String, "probability": pl.Float64}
    return pl.DataFrame(rows, schema=pl.Schema(schema), orient="row")


def _grid(cells: pl.Series, column: Column) -> pl.Series:
    """The common levels, or quantiles. Free text has none."""
    known = cells.drop_nulls()
    if column.kind == "text" or known.is_empty():
        return known.clear()
    if column.kind in KINDS_WITH_LEVELS:
        counts = known.value_counts().sort("count", "cells", descending=True).head(MOST_LEVELS)
        common = set(counts.filter(pl.col("count") >= fewest_rows(len(cells)))["cells"])
        return pl.Series([level for level in column.levels if level in common], dtype=pl.String)
    numbers = cells.to_physical().cast(pl.Float64).to_numpy()
    values = np.unique(quantiles(numbers[:, None], QUANTILES))
    if len(values) <= len(QUANTILES) / 2:  # one value is most rows'
        others = np.where(numbers == np.nanmedian(numbers), np.nan, numbers)
        values = np.union1d(values, quantiles(others[:, None], QUANTILES))
    grid = pl.Series("cells", values[~np.isnan(values)])
    return grid.cast(pl.Int64).cast(cells.dtype).dt.round("1s") if column.kind == "date" else grid
