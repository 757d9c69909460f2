"""A scorecard for its users: as a table, by band of points, and with the lender's wording of its reasons."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array, to_json
from tenfold.data.privacy import FEWEST_ROWS
from tenfold.data.reading import read_table
from tenfold.data.table import Table
from tenfold.data.task import Task
from tenfold.errors import TenfoldError, suggestion
from tenfold.runtime.card import Band, Card
from tenfold.runtime.model import FittedModel
from tenfold.runtime.sums import Points

BAND_SHARE = 0.05  # of the rows, at least
COLUMNS = {
    "column": pl.String,
    "bin": pl.String,
    "rows": pl.Int64,
    "positives": pl.Int64,
    "woe": pl.Float64,
    "information_value": pl.Float64,
    "points": pl.Int64,
}


def card_table(model: FittedModel) -> pl.DataFrame:
    if model.card is None:
        raise TenfoldError(
            f"{model.name} is not a scorecard, so it has no card. Compare again with `--deliver scorecard`."
        )
    cells = {name: [getattr(each, name) for each in model.card.bins] for name in COLUMNS}
    return pl.DataFrame(cells, COLUMNS)


def card_json(model: FittedModel) -> dict[str, Any] | None:
    if (points := Points.of(model)) is None:
        return None
    scale = points.scale
    return {**to_json(points.card), "scale": scale and to_json(scale), "threshold": points.threshold}


def with_bands(card: Card, probabilities: Array, events: Array, rows: Array, weights: Array | None) -> Card:
    """Of held-out `rows`, each scored by its own split's card, which has the same scale.

    A band is `pdo` wide, or a multiple of that where it would hold too few rows.
    """
    logs = np.log(probabilities.clip(1e-15)) - np.log((1 - probabilities).clip(1e-15))
    width = math.ceil(card.scale.pdo)
    tops, places = np.unique(
        np.ceil(np.rint(card.scale.points_at(logs)) / width) * width, return_inverse=True
    )
    once = 1 / np.bincount(rows)[rows]  # a row's repeats count as one row
    weights = once * (1 if weights is None else weights)
    counts = np.column_stack([np.bincount(places, each) for each in (once, weights, weights * events)])
    least, left, starts = max(FEWEST_ROWS, BAND_SHARE * once.sum()), counts[::-1, 0].cumsum()[::-1], [0]
    for at in range(1, len(tops)):
        if min(left[starts[-1]] - left[at], left[at]) >= least - 1e-9:
            starts.append(at)
    highs = [int(tops[at - 1]) for at in starts[1:]]
    bands = zip(
        [None, *(each + 1 for each in highs)], [*highs, None], np.add.reduceat(counts, starts), strict=True
    )
    found = (
        Band(low, high, round(n), float(hits / weight)) for low, high, (n, weight, hits) in bands if weight
    )
    return replace(card, bands=tuple(found))


def read_reason_texts(source: Any, task: Task) -> dict[str, str]:
    """Of `--reason-text`: by feature, its code and its wording as one text."""
    if source is None:
        return {}
    if task.target.positive is None:
        raise TenfoldError(
            "--reason-text words the reasons for the positive class, so it needs two classes. Leave it out."
        )
    table = read_table(source)
    if table.frame.width != 3 or table.match("column") != table.frame.columns[0]:
        raise TenfoldError(
            f"Cannot read {table.name} as --reason-text. Give it the header `column,code,text`, "
            "and a line such as `income,R01,Income too low` for each column."
        )
    names = [*(column.name for column in task.columns), *task.excluded]
    known, texts = Table("The table", pl.DataFrame({name: [] for name in names})), {}
    for cells in table.frame.cast(pl.String).iter_rows():
        typed, code, text = ((cell or "").strip() for cell in cells)
        if (name := known.match(typed)) is None:
            raise TenfoldError(
                f'{table.name} names "{typed}", which is not a column. {suggestion(typed, names)}'
            )
        if name in texts or not (code or text):
            raise TenfoldError(f'{table.name} must give "{name}" one line, with its code and its wording.')
        texts[name] = ": ".join(filter(None, (code, text)))
    return {column.name: texts[column.name] for column in task.columns if column.name in texts}
