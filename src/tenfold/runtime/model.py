"""A fitted model: all that it takes to go from a raw table to probabilities and predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.runtime.decisions import Threshold, fixed_rule, read_costs, rule_at
from tenfold.runtime.frame_adapter import FrameAdapter
from tenfold.runtime.operations import Operation
from tenfold.runtime.schema import FeatureBlock, InputReader, InputSchema
from tenfold.runtime.scores import margins_of
from tenfold.scoring.decisions import DecisionRule

if TYPE_CHECKING:
    from tenfold.runtime.graph import Session


@dataclass(frozen=True, eq=False)
class Program:
    """A model's operations, the last of which gives the probabilities, and the means to run them."""

    operations: tuple[Operation, ...]
    members: dict[str, int]  # where each member's own scores are among the operations
    estimators: tuple[Any, ...] = ()  # the user's own, which `estimator` operations call

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.operations, self.members, self.estimators)  # a session cannot be pickled

    def run(self, block: FeatureBlock) -> Array:
        calls, last = self._sessions
        given = {}
        for operation, encoder in calls:
            rows = block.frame if encoder is None else encoder.run(block, {})
            given[f"estimator{operation.arrays['index']}"] = self._call(operation, rows)
        probabilities = last.run(block, given)
        if probabilities.shape[0] != len(block) or not np.isfinite(probabilities).all():
            raise TenfoldError(
                "The model gave scores that are not numbers. Copy its file again, or refit it."
            )
        return probabilities

    def _call(self, operation: Operation, rows: Any) -> Array:
        from threadpoolctl import threadpool_limits

        # With more threads, the order of sums depends on the size of the batch.
        with threadpool_limits(1):
            return margins_of(self.estimators[operation.arrays["index"]], rows, operation.arrays["classes"])

    @cached_property
    def _sessions(self) -> "tuple[list[tuple[Operation, Session | None]], Session]":
        from tenfold.runtime.graph import Session  # only what predicts loads ONNX Runtime

        every = self.operations
        encoders = {
            at: Session(every, at)
            for at in {at for each in every if each.name == "estimator" for at in each.inputs}
        }
        calls = [
            (each, encoders[each.inputs[0]] if each.inputs else None)
            for each in every
            if each.name == "estimator"
        ]
        return calls, Session(every, len(every) - 1)


@dataclass(frozen=True)
class Histogram:
    """Training rows by bin: between `cuts`, or the common `levels` and the rest. Gaps come last."""

    position: int
    cuts: list[float]
    levels: list[int]
    counts: list[int]

    def count(self, values: Array) -> Array:
        known = values[~np.isnan(values)]
        if self.levels:
            common = [np.count_nonzero(known == level) for level in self.levels]
            counts = np.array([*common, len(known) - sum(common)])
        else:
            counts = np.bincount(np.searchsorted(self.cuts, known), minlength=len(self.cuts) + 1)
        return np.append(counts, len(values) - len(known))


@dataclass(frozen=True, eq=False)
class FittedModel:
    name: str
    target: Target
    schema: InputSchema
    program: Program
    rule: DecisionRule
    descriptions: Callable[[], dict[str, list[str]]] = dict  # of the members that can be read
    embeds_rows: bool = False
    frame_adapter: FrameAdapter | None = None
    operating_points: tuple[dict[str, list[float]], ...] = ()  # held-out, of the positive class or each label
    profile: tuple[Histogram, ...] = ()  # one column at a time, so that no row can be put together from it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"descriptions": partial(dict, self.descriptions())}

    def deciding_by(self, cost: Any, threshold: object) -> "FittedModel":
        """The same model under another rule."""
        if cost is not None and threshold is not None:
            raise TenfoldError("--cost and --threshold each replace the saved rule. Give only one.")
        costs, wanted = read_costs(cost, self.target), Threshold.read(threshold, self.target)
        if wanted is not None and wanted.goal is not None:
            thresholds = [wanted.reached(points) for points in self.operating_points]
            return replace(self, rule=rule_at(thresholds, self.target))
        if costs is None and wanted is None:
            return self
        return replace(self, rule=fixed_rule(costs, wanted, self.target))

    def read(self, table: Table, source: Any = None, reader: InputReader | None = None) -> FeatureBlock:
        """`source` is what the table was read from, which a user's own pipeline is given as it is."""
        block = (reader or InputReader(self.schema)).read(table)
        if self.frame_adapter is None:
            return block
        return replace(block, frame=self.frame_adapter.frame(source, table))

    def read_row(self, cells: Mapping[Any, Any]) -> FeatureBlock | None:
        """None where the row has to be read as a table."""
        return None if self.frame_adapter else self.schema.row(cells)

    def probabilities(self, block: FeatureBlock) -> Array:
        return self.program.run(block) if len(block) else np.empty((0, len(self.target.classes)))


def label_column(name: str, target: Target, codes: Array) -> pl.Series:
    return pl.Series(name, target.classes).gather(codes)


def prediction_columns(target: Target, probabilities: Array, decisions: Array) -> list[pl.Series]:
    if target.any_of:
        pairs = [
            (pl.Series(name, decisions[:, at], pl.Int64), pl.Series(f"p_{name}", probabilities[:, at]))
            for at, name in enumerate(target.names)
        ]
        return [column for pair in pairs for column in pair]
    levels = zip(target.columns, zip(*target.paths, strict=True), strict=False)
    columns = [pl.Series(name, steps, pl.String).gather(decisions) for name, steps in levels]
    columns.append(label_column("prediction", target, decisions))
    return columns + [
        pl.Series(f"p_{name}", probabilities[:, code]) for code, name in enumerate(target.names)
    ]


def truth_columns(target: Target, truth: Array) -> list[pl.Series]:
    if target.any_of:
        return [pl.Series(f"truth_{name}", truth[:, at], pl.Int64) for at, name in enumerate(target.names)]
    return [label_column("truth", target, truth)]


def side_by_side(columns: list[pl.Series], suffix: str) -> pl.DataFrame:
    """Where names clash, the later column keeps its name and the earlier gets the suffix."""
    named: dict[str, pl.Series] = {}
    for column in reversed(columns):
        name = column.name
        while name in named:
            name += suffix
        named[name] = column
    return pl.DataFrame(dict(reversed(named.items())))
