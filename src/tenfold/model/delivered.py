"""The delivered model: all that it takes to go from a raw table to decisions."""

from dataclasses import dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from tenfold.arrays import Array
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.features.codebook import Codebook
from tenfold.model.handover import Handover
from tenfold.model.inputs import read_inputs
from tenfold.model.predictor import Predictor
from tenfold.scoring.decisions import Rule


@dataclass(frozen=True, eq=False)
class Delivered:
    name: str
    target: Target
    codebook: Codebook
    predictor: Predictor
    rule: Rule
    embeds_rows: bool = False
    handover: Handover | None = None

    def probabilities(self, table: Table, source: Any = None) -> tuple[Array, list[str]]:
        """With warnings about the table's cells."""
        inputs = read_inputs(table, self.codebook)
        block = inputs.block
        if self.handover is not None:
            block = replace(block, frame=self.handover.frame(source, table))
        # With more threads, the order of sums and of tied neighbours depends on the size of the batch.
        with threadpool_limits(1):
            return self.predictor.probabilities(block), inputs.warnings
