"""Shapley values of any model's log-odds: from all coalitions of a few columns, or else sampled orders."""

from dataclasses import dataclass
from math import comb
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.explain.hybrids import Hybrids
from tenfold.runtime.model import FittedModel

MOST_EXACT = 6  # columns
BATCH_CELLS = 2_000_000
ROUNDS = (1, 0, 2)  # a round takes every third of a column's sorted cells, from this one on
LEADING = 3  # columns, by which a row's estimates are judged
DOUBT = 0.3  # the standard error, as a share of the contributions, above which a row gets another round
OWN = -1  # the donor of a cell that is the explained row's


@dataclass(frozen=True, eq=False)
class _Coalitions:
    """The predictions to make for a row, and the steps between them, each of which adds one column."""

    used: Array  # the columns, by position
    background: pl.DataFrame
    donors: Array  # (coalitions, all columns): the background row that gives each cell, or OWN
    before: Array  # (starts, used columns, steps): the coalition that a step leaves
    after: Array  # and the one that it reaches
    weights: Array  # of the steps

    @classmethod
    def of(cls, used: Array, background: pl.DataFrame, starts: Array, seed: int = 0) -> "_Coalitions":
        """Each of `starts` is an empty coalition, given as the background rows that its cells come from."""
        columns, count = len(used), len(starts)
        if columns <= MOST_EXACT:
            subsets = (np.arange(2**columns)[:, None] >> np.arange(columns)) & 1 > 0
            before = np.nonzero(~subsets.T)[1].reshape(columns, -1)
            weights = [1 / (columns * comb(columns - 1, size)) for size in subsets[before[0]].sum(axis=1)]
            own, after = np.tile(subsets, (count, 1, 1)), before + 2 ** np.arange(columns)[:, None]
        else:
            # An order and its reverse are exact together, unless three columns or more interact.
            rng, weights = np.random.default_rng(seed), [0.5, 0.5]
            ranks = np.array([rng.permutation(columns).argsort() for _ in starts])
            ranks = np.stack([ranks, columns - 1 - ranks], axis=1)
            own = (ranks[:, :, None] < np.arange(columns + 1)[:, None]).reshape(count, -1, columns)
            before = ranks.swapaxes(1, 2) + np.array([0, columns + 1])
            after = before + 1
        donors = np.full((*own.shape[:2], starts.shape[1]), OWN, dtype=np.int16)
        donors[:, :, used] = np.where(own, OWN, starts[:, None, used].astype(np.int16))
        firsts = np.arange(count)[:, None, None] * own.shape[1]
        return cls(
            used, background, np.concatenate(donors), firsts + before, firsts + after, np.array(weights)
        )

    def estimates(self, model: FittedModel, frame: pl.DataFrame, classes: Array) -> Array:
        """(rows, classes, starts, used columns and then the base). `classes` has some for each row."""
        hybrids, count = Hybrids(model, pl.concat([self.background, frame])), len(self.donors)
        odds: Array = np.empty((frame.height * count, classes.shape[1]))
        for batch in np.array_split(np.arange(len(odds)), len(odds) * _cells(model) // BATCH_CELLS + 1):
            rows, each = np.divmod(batch, count)
            donors, own = self.donors[each], self.background.height + rows
            found = hybrids.probabilities(np.where(donors == OWN, own[:, None], donors), own)
            odds[batch] = np.take_along_axis(log_odds(found, model.target.any_of), classes[rows], axis=1)
        odds = odds.reshape(frame.height, count, -1).swapaxes(1, 2)
        steps = odds.take(self.after, axis=2) - odds.take(self.before, axis=2)
        bases = odds[:, :, :: count // len(self.before), None]
        return np.concatenate([(steps * self.weights).sum(axis=4), bases], axis=3)


def exhaustive(
    model: FittedModel, frame: pl.DataFrame, classes: Array, used: Array, background: pl.DataFrame
) -> Array:
    """For each row, the contributions of the used columns and then the base, from every background row."""
    starts = np.arange(background.height)[:, None].repeat(len(model.schema.columns), axis=1)
    coalitions, found = _Coalitions.of(used, background, starts), np.empty((frame.height, len(used) + 1))
    for rows in _batches(model, frame, coalitions):
        found[rows] = coalitions.estimates(model, frame[rows], classes[rows, None])[:, 0].mean(axis=1)
    return found


def sampled(
    model: FittedModel, frame: pl.DataFrame, classes: Array, used: Array, background: pl.DataFrame
) -> Array:
    """As `exhaustive`, for the model's own background, a part of it at a time until a row is not in doubt."""
    numbers = ROUNDS[: background.height // 2]  # a standard error takes two
    if len(used) <= MOST_EXACT or len(numbers) < 2:
        return exhaustive(model, frame, classes, used, background)
    known = _ROUNDS.setdefault(model, {})

    def round_of(number: int) -> tuple[_Coalitions, Array]:
        if number not in known:
            known[number] = _round(model, used, background, number, len(numbers))
        return known[number]

    found = np.empty((frame.height, len(used) + 1))
    for rows in _batches(model, frame, round_of(numbers[0])[0]):
        estimates = np.empty((len(rows), 0, len(used) + 1))
        for number in numbers:
            coalitions, errors = round_of(number)
            more = coalitions.estimates(model, frame[rows], classes[rows, None])[:, 0] - errors[classes[rows]]
            estimates = np.concatenate([estimates, more], axis=1)
            found[rows] = estimates.mean(axis=1)
            doubtful = _in_doubt(estimates[:, :, :-1])
            if not doubtful.any():
                break
            rows, estimates = rows[doubtful], estimates[doubtful]
    return found


def _round(
    model: FittedModel, used: Array, background: pl.DataFrame, number: int, rounds: int
) -> tuple[_Coalitions, Array]:
    """With the error that all rows' estimates share: (classes, starts, used columns and then the base).

    The exact values of the background's own rows average to zero, so the mean of their estimates is that
    error. Less that, a part of the background measures what a column does alone as well as the whole does.
    """
    cells = model.schema.arrays(background).values.argsort(axis=0, kind="stable")[number::rounds]
    rng = np.random.default_rng(number)
    coalitions = _Coalitions.of(used, background, rng.permuted(cells, axis=0), rounds + number)
    every = np.tile(np.arange(len(model.target.classes)), (background.height, 1))
    errors = coalitions.estimates(model, background, every).mean(axis=0)
    errors[:, :, -1] = -errors[:, :, :-1].sum(axis=2)  # so that all still adds up
    return coalitions, errors


# A round costs as much to set up as to run on every background row, so later batches and requests reuse it.
_ROUNDS: WeakKeyDictionary[FittedModel, dict[int, tuple[_Coalitions, Array]]] = WeakKeyDictionary()


def _in_doubt(estimates: Array) -> Array:
    errors = estimates.std(axis=1, ddof=1) / np.sqrt(estimates.shape[1])
    error, size = (np.sort(each)[:, -LEADING:].sum(axis=1) for each in (errors, abs(estimates.mean(axis=1))))
    return np.asarray(error > DOUBT * size)


def _cells(model: FittedModel) -> int:
    return max(len(model.schema.columns), len(model.target.classes))


def _batches(model: FittedModel, frame: pl.DataFrame, coalitions: _Coalitions) -> list[Array]:
    step = max(BATCH_CELLS // (len(coalitions.donors) * _cells(model)), 1)
    return [np.arange(start, min(start + step, frame.height)) for start in range(0, frame.height, step)]


def log_odds(probabilities: Array, any_of: bool) -> Array:
    rest = 1 - probabilities
    if not any_of:  # for the likeliest class, the sum of the others keeps the digits that this loses
        likeliest = np.arange(rest.shape[1]) == probabilities.argmax(axis=1)[:, None]
        rest[likeliest] = np.where(likeliest, 0, probabilities).sum(axis=1)
    return np.asarray(np.log(probabilities.clip(1e-300) / rest.clip(1e-300)))
