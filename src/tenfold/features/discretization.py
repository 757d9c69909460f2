"""Continuous columns as named intervals, learned from training rows alone."""

from dataclasses import replace

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, suggestion
from tenfold.features.block import Block
from tenfold.features.chimerge import chimerge_cuts
from tenfold.features.contingency import Classes
from tenfold.features.cuts import frequency_cuts, interval_codes, interval_names, width_cuts
from tenfold.features.mdl import mdl_cuts

METHODS = ("width", "frequency", "mdl", "chimerge")
SUPERVISED = ("mdl", "chimerge")
BINS = 10


class Discretization:
    """`bins` is the most intervals a column gets. It is 10 unless given, but MDL needs no limit."""

    def __init__(self, method: str, bins: int | None = None) -> None:
        if method not in METHODS:
            raise TenfoldError(
                f'--discretize has no method "{method}". {suggestion(str(method), METHODS, "--discretize")}'
            )
        if bins is not None and bins < 2:
            raise TenfoldError(f"--discretize needs at least 2 intervals, but got {bins}. Ask for more.")
        self.method = method
        self.bins = bins

    def fit(self, block: Block, truth: Array, weights: Array | None) -> "Discretization":
        self.positions_ = block.positions("continuous")
        self.cuts_ = self._cuts(block.values[:, self.positions_], Classes.of(truth, weights))
        self.levels_ = [interval_names(cuts) for cuts in self.cuts_]
        return self

    def transform(self, block: Block) -> Block:
        columns, values = list(block.columns), block.values.copy()
        for position, cuts, levels in zip(self.positions_, self.cuts_, self.levels_, strict=True):
            columns[position] = replace(columns[position], kind="categorical", levels=levels)
            values[:, position] = interval_codes(values[:, position], cuts)
        return replace(block, columns=tuple(columns), values=values)

    def _cuts(self, values: Array, classes: Classes) -> list[Array]:
        if self.method == "mdl":
            return [mdl_cuts(column, classes, self.bins) for column in values.T]
        bins = self.bins or BINS
        if self.method == "chimerge":
            return chimerge_cuts(values, classes, bins)
        counted = classes.weights > 0
        if self.method == "width":
            return [width_cuts(column, bins) for column in values[counted].T]
        return [frequency_cuts(column, classes.weights[counted], bins) for column in values[counted].T]
