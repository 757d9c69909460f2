"""Each row's reasons: Shapley values of the log-odds, against a background of made-up rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS
from tenfold.data.privacy import RARE
from tenfold.data.table import cells_of
from tenfold.errors import TenfoldError
from tenfold.explain.hybrids import Hybrids, cell_texts
from tenfold.explain.shapley import exhaustive, log_odds, sampled
from tenfold.runtime.card import LONGEST_REASON
from tenfold.runtime.model import FittedModel
from tenfold.runtime.operations import Operation
from tenfold.runtime.schema import MICROSECONDS_A_DAY, FeatureBlock
from tenfold.runtime.sums import ROUNDING, ColumnSum, Points
from tenfold.runtime.unknowns import STAND_INS, typical_cells

# A row takes up to two predictions for each column and background row, so a wide table has fewer of those.
BACKGROUND_CELLS = 1024
FEWEST_BACKGROUND_ROWS = 4
MOMENT = pl.Datetime("us")
MOST_COLUMNS = 4000
MOST_WORDS = 200  # in a made-up text
SMALL_STEP = 1e-6  # of a score, over which its calibration is a straight line
SHOWN_DIGITS = 6


def make_background(block: FeatureBlock, used: int) -> dict[str, list[float | str | None]]:
    """Each column is sorted, cut into equal slices and shuffled on its own, so no row is anyone's.

    A number is its slice's mean, a level that of the slice's middle, and a text is terms drawn at random.
    """
    size = min(max(BACKGROUND_CELLS // used, FEWEST_BACKGROUND_ROWS), STAND_INS)
    rng, background = np.random.default_rng(0), {}
    for at, column in enumerate(block.columns):
        values, coded = block.values[:, at], column.kind in KINDS_WITH_LEVELS
        gaps = round(size * np.isnan(values).mean())
        known = typical_cells(values, coded, size - gaps, averaged=max(len(values) // size, 1))
        cells: list[float | str | None] = [
            None if np.isnan(cell) else (*column.levels, RARE)[int(cell)] if coded else cell
            for cell in [*known.tolist(), *[np.nan] * gaps]
        ]
        if column.kind == "text":
            counts = np.asarray(block.counts[at].sum(axis=0)).ravel()
            lengths = [min(round(float(cell or 0)), MOST_WORDS) if counts.any() else 0 for cell in cells]
            drawn = (
                rng.choice(len(counts), each, p=counts / counts.sum()) if each else () for each in lengths
            )
            cells = [" ".join(block.terms[at][code] for code in codes) or None for codes in drawn]
        background[column.name] = [cells[row] for row in rng.permutation(size)]
    return background


def used_columns(model: FittedModel) -> Array:
    """The positions of the columns that the model may read. Only feature selection leaves any out."""
    operations, every = model.program.operations, np.arange(len(model.schema.columns))

    def read_by(operation: Operation) -> Array:
        if any(operations[at].name == "columns" for at in operation.inputs):
            return operation.arrays["columns"] if operation.name == "take" else every
        return np.atleast_1d(operation.arrays.get("column", every[:0]))

    return every if model.frame_adapter else np.unique(np.concatenate(list(map(read_by, operations))))


@dataclass(frozen=True, eq=False)
class Reasons:
    """For each row, its base and contributions add up to the log-odds of its class."""

    values: pl.DataFrame  # the features' cells, as text
    contributions: Array
    base: Array

    def long(self, row_numbers: Array) -> pl.DataFrame:
        rows, columns = self.contributions.shape
        places = np.arange(rows * columns)
        return pl.DataFrame(
            {
                "row": row_numbers.repeat(columns),
                "column": pl.Series(self.values.columns).gather(places % columns),
                "value": self._cells(places // columns, places % columns),
                "contribution": self.contributions.ravel(),
                "base": self.base.repeat(columns),
            }
        )

    def strongest(self, count: int, texts: Mapping[str, str], worded: Array) -> list[pl.Series]:
        """A column that pushes the other way is no reason, so a row may have fewer.

        In the `worded` rows, a column that has one of the `texts` is given by it.
        """
        wording = pl.Series([texts.get(name) for name in self.values.columns], dtype=pl.String)
        ranked = np.argsort(-self.contributions, axis=1, kind="stable")
        rows, reasons, sizes = np.arange(len(ranked)), [], []
        for place in range(count):
            columns = ranked[:, min(place, ranked.shape[1] - 1)]
            pushes = pl.Series(self.contributions[rows, columns])
            blank = (pushes <= 0) | (place >= ranked.shape[1])
            cells = self._cells(rows, columns).fill_null("(missing)")
            cells = cells.str.replace(rf"(?s)^(.{{{LONGEST_REASON}}}).+", "${1}...")
            named = pl.Series(self.values.columns).gather(columns) + " = " + cells
            named = wording.gather(columns).set(pl.Series(~worded), None).fill_null(named)
            reasons.append(named.set(blank, None).alias(f"reason_{place + 1}"))
            sizes.append(pushes.set(blank, None).alias(f"contribution_{place + 1}"))
        return reasons + sizes

    def _cells(self, rows: Array, columns: Array) -> pl.Series:
        stacked = pl.concat([cells.alias("cells") for cells in self.values])
        return stacked.gather(columns * self.values.height + rows)


def card_reasons(points: Points, lines: Array, refused: Array) -> Reasons:
    """The points that each column lost on its best bin; in a row that is not refused, gained on its worst."""
    card = points.card
    labels = pl.Series([each.bin for each in card.bins])
    values = pl.DataFrame({name: labels.gather(own) for name, own in zip(card.columns, lines.T, strict=True)})
    return Reasons(values, card.margins[1 * refused[:, None], lines], np.zeros(len(lines)))


def decision_reasons(model: FittedModel, frame: pl.DataFrame, classes: Array) -> Reasons:
    """Costs or a threshold can give a class to a row that is less like it than usual in every column.

    Such a row is measured from the typical cells that speak most against that class.
    """
    reasons = find_reasons(model, frame, classes)
    lacking = reasons.contributions.max(axis=1, initial=0) <= 0
    for code in np.unique(classes[lacking]):
        rows = np.flatnonzero(lacking & (classes == code))
        again = find_reasons(model, frame[rows], classes[rows], _least_like(model, frame, code))
        reasons.contributions[rows], reasons.base[rows] = again.contributions, again.base
    return reasons


def _least_like(model: FittedModel, like: pl.DataFrame, code: int) -> pl.DataFrame:
    """From the background row that is least of the class, each column takes its own lowest cell."""
    background, columns = background_frame(model, like), model.schema.columns
    hybrids, every = Hybrids(model, background), np.arange(background.height)

    def lowest(donors: Array) -> int:
        probabilities = hybrids.probabilities(donors, every)
        return int(log_odds(probabilities, model.target.any_of)[:, code].argmin())

    chosen = np.full(len(columns), lowest(every[:, None].repeat(len(columns), axis=1)))
    for at in used_columns(model):
        chosen[at] = lowest(np.where(np.arange(len(columns)) == at, every[:, None], chosen))
    rows = {column.name: row for column, row in zip(columns, chosen, strict=True)}
    # Each copy takes the columns in another order.
    return pl.DataFrame(
        {cells.name: cells.gather([rows.get(cells.name, 0)] * FEWEST_BACKGROUND_ROWS) for cells in background}
    )


def find_reasons(
    model: FittedModel, frame: pl.DataFrame, classes: Array, background: pl.DataFrame | None = None
) -> Reasons:
    """`frame` is typed, and `classes` holds the class or label to explain for each of its rows.

    A `background` that is given is used whole, which costs less for a few rows than sampling the model's.
    """
    estimate, values = sampled if background is None else exhaustive, _shown(model, frame)
    background = background_frame(model, frame) if background is None else background
    if total := ColumnSum.of(model):
        contributions, typical = _of_a_sum(total, *map(model.schema.arrays, (frame, background)))
        signs = np.where(classes == model.target.positive, 1, -1)
        return Reasons(values, contributions * signs[:, None] + 0.0, typical * signs)
    used = used_columns(model)
    if len(used) > MOST_COLUMNS:
        raise TenfoldError(
            f"Reasons take at most {MOST_COLUMNS:,} columns, and {model.name} reads {len(used):,}. "
            "Compare again with fewer, as by `--select mutual_info:1000`."
        )
    found, contributions = estimate(model, frame, classes, used, background), np.zeros(values.shape)
    contributions[:, used] = np.where(np.abs(found[:, :-1]) > ROUNDING, found[:, :-1], 0)
    return Reasons(values, contributions, found[:, -1])


def _shown(model: FittedModel, frame: pl.DataFrame) -> pl.DataFrame:
    """The features' cells as text. Nobody wrote a derived number, so its last digits are left out."""
    derived = {each.name for each in model.relations.derived} if model.relations else set()
    texts = {}
    for column in model.schema.columns:
        cells = cells_of(frame, column.name)
        if column.name in derived and cells.dtype.is_float():
            cells = cells.round().zip_with(
                cells.abs() >= 10**SHOWN_DIGITS, cells.round_sig_figs(SHOWN_DIGITS)
            )
        texts[column.name] = cell_texts(cells)
    return pl.DataFrame(texts)


def _of_a_sum(total: ColumnSum, rows: FeatureBlock, background: FeatureBlock) -> tuple[Array, float]:
    """The score's exact Shapley values, scaled to add up to the calibrated log-odds; and the base.

    One factor scales a whole row, so its columns rank as they do in SQL.
    """
    typical, scores = total.terms(background), total.scores(background)
    gaps = total.terms(rows) - typical.mean(axis=0)
    gaps[np.abs(gaps) <= ROUNDING] = 0
    nearest = np.abs(scores).argmin()  # a far score is cut off
    centre, steps = scores[nearest] + (typical.mean(axis=0) - typical[nearest]).sum(), gaps.sum(axis=1)
    small = np.abs(steps) < SMALL_STEP
    odds = total.log_odds(np.append(centre, np.where(small, centre + SMALL_STEP, total.scores(rows))))
    return gaps * ((odds[1:] - odds[0]) / np.where(small, SMALL_STEP, steps))[:, None], float(odds[0])


def background_block(model: FittedModel) -> FeatureBlock:
    types: dict[str, pl.DataType] = {"continuous": pl.Float64(), "date": MOMENT}
    like = pl.DataFrame(
        schema={each.name: types.get(each.kind, pl.String()) for each in model.schema.columns}
    )
    return model.schema.encode(background_frame(model, like))


def background_frame(model: FittedModel, like: pl.DataFrame) -> pl.DataFrame:
    background = model.remembered("Reasons").background
    size, columns = len(next(iter(background.values()))), {}
    for name, dtype in like.schema.items():
        cells = pl.Series(background.get(name, [None] * size), dtype=pl.Float64 if dtype == MOMENT else dtype)
        columns[name] = (cells * MICROSECONDS_A_DAY).cast(pl.Int64).cast(MOMENT) if dtype == MOMENT else cells
    return pl.DataFrame(columns)
