"""Keeping the user's most telling columns, judged on training rows alone."""

from dataclasses import replace

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, suggestion
from tenfold.features.block import Block
from tenfold.features.contingency import Classes
from tenfold.features.redundancy import diverse_columns
from tenfold.features.scores import feature_scores
from tenfold.features.views import views_of

METHODS = ("chi2", "mutual_info", "correlation")


class Selection:
    """Keeps `count` whole columns, in their own order. With `diverse`, near copies of a kept one lose."""

    def __init__(self, method: str, count: int, diverse: bool = False) -> None:
        if method not in METHODS:
            raise TenfoldError(f'--select has no method "{method}". {suggestion(str(method), METHODS)}')
        if count < 1:
            raise TenfoldError(f"--select must keep at least 1 column, but got {count}. Ask for more.")
        self.method = method
        self.count = count
        self.diverse = diverse

    def fit(self, block: Block, truth: Array, weights: Array | None) -> "Selection":
        if self.count >= len(block.columns):
            self.kept_ = np.arange(len(block.columns))
            return self
        classes = Classes.of(truth, weights)
        views = views_of(block, classes)
        score = feature_scores(views, classes)[self.method]
        if self.diverse:
            self.kept_ = np.sort(diverse_columns(score, views, classes.weights, self.count))
        else:
            self.kept_ = np.sort(np.argsort(-score.merit, kind="stable")[: self.count])
        return self

    def transform(self, block: Block) -> Block:
        kept = self.kept_.tolist()
        return replace(
            block,
            columns=tuple(block.columns[old] for old in kept),
            values=block.values[:, kept],
            counts={new: block.counts[old] for new, old in enumerate(kept) if old in block.counts},
            terms={new: block.terms[old] for new, old in enumerate(kept) if old in block.terms},
        )
