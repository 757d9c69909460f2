"""Encoding of the columns that have an order: numbers, ranks, two-valued columns and dates."""

from dataclasses import replace

import numpy as np

from tenfold.arrays import Array
from tenfold.features.block import Block
from tenfold.features.dates import date_outputs, date_parts
from tenfold.features.outputs import Output
from tenfold.features.styles import Style
from tenfold.features.taming import Tamer


class QuantityEncoder:
    def __init__(self, positions: list[int], style: Style) -> None:
        self.positions = positions
        self.style = style

    def fit(self, block: Block) -> "QuantityEncoder":
        kinds = np.array([block.columns[position].kind for position in self.positions], dtype=str)
        positions = np.array(self.positions, dtype=int)
        self.plain_, self.dates_ = positions[kinds != "date"], positions[kinds == "date"]
        self.coded_ = np.isin(kinds[kinds != "date"], ("binary", "ordinal"))
        values = self._gather(block)
        self.varying_ = np.flatnonzero(np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0))
        # A date's parts are missing together, so gaps are flagged on the user's own columns.
        gaps = np.isnan(block.values[:, positions])
        flagged = gaps.any(axis=0) & ~gaps.all(axis=0)
        self.flagged_ = positions[flagged & (self.style.filled | self._is_flat(block, positions))]
        values = values[:, self.varying_]
        self.medians_ = _medians(values) if self.style.filled else None
        self.tamer_ = None
        if self.style.scaled:
            two_valued = np.isin(self.varying_, np.flatnonzero(kinds[kinds != "date"] == "binary"))
            self.tamer_ = Tamer().fit(self._filled(values), untouched=two_valued)
        return self

    def transform(self, block: Block) -> Array:
        values = self._filled(self._gather(block)[:, self.varying_])
        if self.tamer_ is not None:
            values = self.tamer_.transform(values)
        return np.hstack([values, np.isnan(block.values[:, self.flagged_])])

    def outputs(self, block: Block) -> list[Output]:
        every = [self._output(block, int(position)) for position in self.plain_]
        for position in self.dates_:
            every += date_outputs(block.columns[position].name, int(position), self.style.scaled)
        outputs = [every[index] for index in self.varying_]
        if self.tamer_ is not None:
            outputs = [
                replace(output, name=self.tamer_.formula(index, output.name), scale=self.tamer_.scale_[index])
                for index, output in enumerate(outputs)
            ]
        flags = [Output(block.columns[at].name, "flag", ("(missing)",), int(at)) for at in self.flagged_]
        return outputs + flags

    def _gather(self, block: Block) -> Array:
        plain = block.values[:, self.plain_]
        plain[(plain < 0) & self.coded_] = np.nan  # a new level has no place in the order
        dates = [date_parts(block.values[:, position], self.style.scaled) for position in self.dates_]
        return np.hstack([plain, *dates])

    def _filled(self, values: Array) -> Array:
        return values if self.medians_ is None else np.where(np.isnan(values), self.medians_, values)

    @staticmethod
    def _is_flat(block: Block, positions: Array) -> Array:
        """Columns that say nothing except by being filled or not."""
        values = block.values[:, positions]
        return np.fmax.reduce(values, axis=0) == np.fmin.reduce(values, axis=0)

    @staticmethod
    def _output(block: Block, position: int) -> Output:
        column = block.columns[position]
        if column.kind == "text":
            return Output(f"{column.name} (length)", source=position)
        return Output(column.name, "ordinal" if column.levels else "continuous", column.levels, position)


def _medians(values: Array) -> Array:
    ordered = np.sort(values, axis=0)  # gaps sort last; much faster than nanmedian on wide tables
    return ordered[(np.count_nonzero(~np.isnan(values), axis=0) - 1) // 2, np.arange(values.shape[1])]
