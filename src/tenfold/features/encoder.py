"""One matrix from all the columns, in the style that a learner wants, learned from training rows alone."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from tenfold.arrays import Array, Matrix
from tenfold.features.block import Block
from tenfold.features.categories import CategoryEncoder
from tenfold.features.discretization import Discretization
from tenfold.features.outputs import Output
from tenfold.features.quantities import QuantityEncoder
from tenfold.features.selection import Selection
from tenfold.features.styles import Style
from tenfold.features.text import TextEncoder

WIDE = 300
MOSTLY_ZERO = 0.1
LEARNED_ROWS = 200_000  # enough to learn medians, scales and common levels from
BATCH_ROWS = 50_000
HUGE_CELLS = 20_000_000


class Encoder:
    def __init__(self, style: Style, steps: Sequence[Selection | Discretization] = ()) -> None:
        self.style = style
        self.steps = list(steps)

    def fit_transform(self, block: Block, truth: Array, weights: Array | None = None) -> Matrix:
        for step in self.steps:
            block = step.fit(block, truth, weights).transform(block)
        ordered = ["continuous", "ordinal", "date", "text"]
        unordered = ["categorical"]
        (ordered if self.style.filled else unordered).append("binary")
        sample = block if len(block) <= LEARNED_ROWS else block.take(_spread(len(block), LEARNED_ROWS))
        self.parts_: list[QuantityEncoder | CategoryEncoder | TextEncoder] = [
            QuantityEncoder(block.positions(*ordered), self.style).fit(sample),
            CategoryEncoder(block.positions(*unordered), self.style).fit(sample),
            *(TextEncoder(position, self.style).fit(sample) for position in block.positions("text")),
        ]
        sample = block if len(block) <= BATCH_ROWS else block.take(_spread(len(block), BATCH_ROWS))
        pieces: list[Matrix] = [part.transform(sample) for part in self.parts_]
        self.width_ = sum(piece.shape[1] for piece in pieces)
        stored = sum(piece.nnz if sparse.issparse(piece) else np.count_nonzero(piece) for piece in pieces)
        self.sparse_ = bool(
            self.style.sparse and self.width_ > WIDE and stored < MOSTLY_ZERO * self.width_ * len(sample)
        )
        self.single_precision_ = self.style.filled and self.width_ * len(block) > HUGE_CELLS
        return self._joined(pieces) if sample is block else self._encoded(block)

    def transform(self, block: Block) -> Matrix:
        return self._encoded(self._stepped(block))

    def _encoded(self, block: Block) -> Matrix:
        """A batch at a time, so that the working copies stay small."""
        if self.sparse_ or len(block) <= BATCH_ROWS:
            return self._joined([part.transform(block) for part in self.parts_])
        matrix = np.empty(
            (len(block), max(self.width_, 1)), np.float32 if self.single_precision_ else np.float64
        )
        for rows in np.array_split(np.arange(len(block)), len(block) // BATCH_ROWS + 1):
            matrix[rows] = self._encoded(block.take(rows))
        return matrix

    def outputs(self, block: Block) -> list[Output]:
        """What each column of the matrix means. The block gives only the names."""
        block = self._stepped(block.take(np.arange(0)))
        return [output for part in self.parts_ for output in part.outputs(block)] or [Output("nothing")]

    def selected(self) -> list[int] | None:
        """The positions of the columns that selection kept."""
        return next(
            ([int(at) for at in step.kept_] for step in self.steps if isinstance(step, Selection)), None
        )

    def _stepped(self, block: Block) -> Block:
        for step in self.steps:
            block = step.transform(block)
        return block

    def _joined(self, pieces: list[Matrix]) -> Matrix:
        if self.width_ == 0:  # nothing varies among these training rows, and learners refuse an empty matrix
            return np.zeros((pieces[0].shape[0], 1))
        if self.sparse_:
            matrix = sparse.hstack([sparse.csr_matrix(piece) for piece in pieces], format="csr")
            matrix.sort_indices()
            return matrix
        dense = [piece.toarray() if sparse.issparse(piece) else piece for piece in pieces]
        return np.ascontiguousarray(np.hstack(dense), np.float32 if self.single_precision_ else np.float64)


def _spread(rows: int, wanted: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(rows, wanted, replace=False))
