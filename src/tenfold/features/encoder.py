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
        self.parts_: list[QuantityEncoder | CategoryEncoder | TextEncoder] = [
            QuantityEncoder(block.positions(*ordered), self.style).fit(block),
            CategoryEncoder(block.positions(*unordered), self.style).fit(block),
            *(TextEncoder(position, self.style).fit(block) for position in block.positions("text")),
        ]
        pieces: list[Matrix] = [part.transform(block) for part in self.parts_]
        self.width_ = sum(piece.shape[1] for piece in pieces)
        stored = sum(piece.nnz if sparse.issparse(piece) else np.count_nonzero(piece) for piece in pieces)
        self.sparse_ = bool(
            self.style.sparse and self.width_ > WIDE and stored < MOSTLY_ZERO * self.width_ * len(block)
        )
        return self._joined(pieces)

    def transform(self, block: Block) -> Matrix:
        block = self._stepped(block)
        return self._joined([part.transform(block) for part in self.parts_])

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
        return np.ascontiguousarray(np.hstack(dense))
