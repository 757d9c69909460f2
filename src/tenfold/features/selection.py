"""Feature selection, by relevance or by relevance less redundancy (mRMR), on training rows alone."""

from dataclasses import replace

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, suggestion
from tenfold.features.association import (
    ClassCodes,
    ColumnScores,
    DerivedColumns,
    associations,
    bits,
    feature_scores,
    views_of,
)
from tenfold.features.discretization import is_count
from tenfold.runtime.schema import FeatureBlock
from tenfold.scoring.arithmetic import ratio

METHODS = ("chi2", "mutual_info", "correlation")

# These bound the time to measure the redundancy between columns.
MOST_ROWS = 2000
MOST_LEVELS = 32  # rarer levels are pooled


class Selection:
    """Keeps `count` whole columns, in their own order. With `diverse`, redundant ones are penalized."""

    def __init__(self, method: str, count: int, diverse: bool = False) -> None:
        self.method = method
        self.count = count
        self.diverse = diverse

    def fit(self, block: FeatureBlock, truth: Array, weights: Array | None) -> "Selection":
        if self.count >= len(block.columns):
            self.kept_ = np.arange(len(block.columns))
            return self
        classes = ClassCodes.of(truth, weights)
        views = views_of(block, classes)
        score = feature_scores(views, classes)[self.method]
        if self.diverse:
            self.kept_ = np.sort(_diverse_columns(score, views, classes.weights, self.count))
        else:
            self.kept_ = np.sort(np.argsort(-score.adjusted, kind="stable")[: self.count])
        return self

    def transform(self, block: FeatureBlock) -> FeatureBlock:
        kept = self.kept_.tolist()
        return replace(
            block,
            columns=tuple(block.columns[old] for old in kept),
            values=block.values[:, kept],
            counts={new: block.counts[old] for new, old in enumerate(kept) if old in block.counts},
            terms={new: block.terms[old] for new, old in enumerate(kept) if old in block.terms},
            vectors={new: block.vectors[old] for new, old in enumerate(kept) if old in block.vectors},
        )


def read_selection(text: str) -> Selection:
    """Read and check `--select`."""
    method, *rest = (part.strip() for part in str(text).lower().split(":"))
    if method not in METHODS:
        raise TenfoldError(f'--select has no method "{method}". {suggestion(method, METHODS)}')
    if not rest or not is_count(rest[0], 1, 10**9) or rest[1:] not in ([], ["diverse"]):
        raise TenfoldError(
            f'Cannot read --select "{text}". Say how many columns to keep, as in `--select {method}:10`, '
            f"or `--select {method}:10:diverse` to avoid columns that repeat each other."
        )
    return Selection(method, int(rest[0]), diverse=len(rest) == 2)


def _diverse_columns(score: ColumnScores, views: DerivedColumns, weights: Array, count: int) -> Array:
    """Greedily pick the column with the highest score times the share of it that no earlier pick explains.

    The usual mRMR subtracts mutual informations, which would suit only one of the three scores.
    """
    rows = np.flatnonzero(weights > 0)
    if len(rows) > MOST_ROWS:
        rows = np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)
    ranking = np.argsort(-score.adjusted, kind="stable")  # so that a tie goes to the better column
    cells = np.ix_(rows, score.view[ranking])
    redundancy = _Redundancy(views.levels[cells], views.numbers[cells], weights[rows] / weights[rows].mean())
    relevance, repeated = score.adjusted[ranking].clip(min=0), np.zeros(len(ranking))
    picked = [0]
    while len(picked) < count:
        repeated = np.maximum(repeated, redundancy.shared_with(picked[-1]))
        worth = relevance * (1 - repeated) - 1e-12 * repeated
        worth[picked] = -np.inf
        picked.append(int(worth.argmax()))
    return ranking[picked]


class _Redundancy:
    def __init__(self, levels: Array, numbers: Array, weights: Array) -> None:
        for column in np.flatnonzero(levels.max(axis=0) >= MOST_LEVELS):
            ranks = np.argsort(np.argsort(-np.bincount(levels[:, column]), kind="stable"))
            levels[:, column] = ranks[levels[:, column]].clip(max=MOST_LEVELS - 1)
        self.levels, self.weights = levels, weights
        counts = ClassCodes.of(np.zeros(len(levels)), weights).tables(levels, levels.max() + 1)
        self.entropy = bits(counts[:, :, 0, 0]) / len(levels)
        weighted = numbers * np.sqrt(weights)[:, None]
        self.directions = ratio(weighted, np.linalg.norm(weighted, axis=0), 0.0)

    def shared_with(self, column: int) -> Array:
        """The share of each column's entropy, or of its variance if that is more, that `column` explains."""
        other = ClassCodes.of(self.levels[:, column], self.weights)
        _, information, levels, present = associations(self.levels, other)[:, :, 0]
        chance = (levels - 1) * (present - 1) / (2 * len(self.levels) * np.log(2))
        of_entropy = ratio(information - chance, (self.entropy - chance).clip(min=0), 0.0)
        of_variance = (self.directions[:, column] @ self.directions) ** 2
        return np.maximum(of_entropy, of_variance).clip(0, 1)
