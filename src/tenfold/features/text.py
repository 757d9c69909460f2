"""Encoding of free text as sparse term counts or weights."""

import numpy as np
from scipy import sparse

from tenfold.arrays import Matrix
from tenfold.features.block import Block
from tenfold.features.outputs import Output
from tenfold.features.styles import Style

# At unit length a whole text would weigh no more than one standardized number.
TEXT_LENGTH = 3.0


class TextEncoder:
    def __init__(self, position: int, style: Style) -> None:
        self.position = position
        self.style = style

    def fit(self, block: Block) -> "TextEncoder":
        rows_with_term = block.counts[self.position].getnnz(axis=0)
        commonest = np.argsort(-rows_with_term, kind="stable")[: self.style.most_terms]
        self.kept_ = np.sort(commonest[rows_with_term[commonest] >= 2])
        self.rarity_ = 1 + np.log((1 + len(block)) / (1 + rows_with_term[self.kept_]))
        return self

    def transform(self, block: Block) -> Matrix:
        counts = block.counts[self.position][:, self.kept_]
        if not self.style.scaled:
            return counts
        counts.data = (1 + np.log(counts.data)) * self.rarity_[counts.indices]
        lengths = np.sqrt(np.asarray(counts.multiply(counts).sum(axis=1)).ravel())
        return sparse.diags(TEXT_LENGTH / np.where(lengths > 0, lengths, 1)) @ counts

    def outputs(self, block: Block) -> list[Output]:
        name, terms = block.columns[self.position].name, block.terms[self.position]
        return [Output(name, "text", (terms[index],), self.position) for index in self.kept_]
