"""A fitted model: all that it takes to go from a raw table to probabilities and predictions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tenfold._lazy import pl
from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.data.records import RecordParser
from tenfold.data.relations import Relations
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.runtime.card import Card
from tenfold.runtime.decisions import GOAL_METRICS, Threshold, fixed_rule, read_amounts, read_costs, rule_at
from tenfold.runtime.frame_adapter import FrameAdapter
from tenfold.runtime.memory import Histogram, Memory
from tenfold.runtime.operations import Operation
from tenfold.runtime.recalibration import Recalibration
from tenfold.runtime.schema import FeatureBlock, InputReader, InputSchema
from tenfold.runtime.scores import Link, margins_of
from tenfold.runtime.unknowns import Unknowns
from tenfold.scoring.decisions import Costs, DecisionRule

if TYPE_CHECKING:
    from tenfold.runtime.graph import Session

NO_MEMORY_REMEDY = "Give its run folder instead, or run `tenfold compare` again."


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
    def _sessions(self) -> tuple[list[tuple[Operation, Session | None]], Session]:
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
    memory: Memory | None = None
    equation: Callable[[], bytes] = bytes  # as JSON, if the whole model can be read
    unknowns: Unknowns | None = None  # a linear model has none: each of its terms says what it reads instead
    holds_rare_values: bool = False
    relations: Relations | None = None  # by which some of its columns are derived
    recalibration: Recalibration | None = None
    card: Card | None = None  # if it is a scorecard
    reason_texts: dict[str, str] = field(default_factory=dict)  # by column, for the positive class

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "descriptions": partial(dict, self.descriptions()),
            "equation": partial(bytes, self.equation()),
        }

    @property
    def link(self) -> Link:
        return Link(len(self.target.classes), self.target.any_of)

    @property
    def read_columns(self) -> tuple[Column, ...]:
        """The features, and for a user's own pipeline the other columns that it is given."""
        return (self.frame_adapter or self.schema).columns

    def remembered(self, subject: str) -> Memory:
        if self.memory is None:
            raise _lacking(subject)
        return self.memory

    def deciding_by(self, cost: Any, threshold: object) -> FittedModel:
        """The same model under another rule, for which what was promised of its decisions no longer holds."""
        if cost is not None and threshold is not None:
            raise TenfoldError("--cost and --threshold each replace the saved rule. Give only one.")
        costs, wanted = read_costs(cost, self.target), Threshold.read(threshold, self.target)
        if costs is None and wanted is None:
            return self
        costs = costs and self._with_known_columns(costs)
        rule = self._reaching(wanted) if wanted and wanted.goal else fixed_rule(costs, wanted, self.target)
        if (memory := self.memory) is not None:
            from tenfold.scoring.metrics import METRICS

            kept = {
                name: each for name, each in memory.promised.items() if METRICS[name].needs != "decisions"
            }
            priced = costs.to_json() if costs else memory.costs
            memory = replace(memory, promised=kept, decisions=[], costs=priced, threshold=wanted)
        return replace(self, rule=rule, memory=memory)

    def _reaching(self, wanted: Threshold) -> DecisionRule:
        if GOAL_METRICS[wanted.goal or ""] not in self.operating_points[0]:
            raise _lacking(f"Thresholds for a {wanted.goal}")
        if fault := wanted.shortfall(self.operating_points):
            raise TenfoldError(f"{fault} Ask for a lower one.")
        return rule_at([wanted.reached(points) for points in self.operating_points], self.target)

    def _with_known_columns(self, costs: Costs) -> Costs:
        """A column that training saw is read as it was then, and its mean stands in for a gap."""
        known = {}
        for each in self.schema.columns:
            if self.memory and each.kind == "continuous":
                cells = [float(cell) for cell in self.memory.background[each.name] if cell is not None]
                known[each.name.casefold()] = each, sum(cells) / len(cells) if cells else np.nan
        if saved := self.rule.row_costs:
            known |= {
                each.name.casefold(): (each, mean)
                for each, mean in zip(saved.columns, saved.means, strict=True)
            }
        pairs = [known.get(each.name.casefold(), (each, np.nan)) for each in costs.columns]
        return replace(
            costs, columns=tuple(each for each, _ in pairs), means=tuple(mean for _, mean in pairs)
        )

    def decide(self, probabilities: Array, table: Table, reader: InputReader | None = None) -> Array:
        """The table gives the amounts, where costs differ by row."""
        costs = self.rule.row_costs
        amounts = None if costs is None else read_amounts(costs, table)
        if reader and costs and amounts is not None:
            for column, gaps in zip(costs.columns, np.isnan(amounts).sum(axis=0).tolist(), strict=True):
                reader.count_costless(column.name, gaps)
        return self.rule.decide(probabilities, amounts)

    def read(self, table: Table, source: Any = None, reader: InputReader | None = None) -> FeatureBlock:
        """`source` is what the table was read from, which a user's own pipeline is given as it is."""
        block = (reader or InputReader(self.schema)).read(table)
        if self.frame_adapter is None:
            return block
        return replace(block, frame=self.frame_adapter.frame(source, table))

    @cached_property
    def cost_parser(self) -> RecordParser:
        return RecordParser(self.rule.row_costs.columns if self.rule.row_costs else ())

    def probabilities(self, block: FeatureBlock) -> Array:
        if not len(block):
            return np.empty((0, len(self.target.classes)))
        run = self.program.run
        found = (
            self.unknowns.probabilities(block, run, len(self.target.classes)) if self.unknowns else run(block)
        )
        return self.recalibration.apply(found, self.link) if self.recalibration else found

    @property
    def disclosure(self) -> str | None:
        """What the model, saved or exported, tells of single rows. By default there is nothing."""
        if self.program.estimators:
            return f"{self.name} holds an estimator of your own, which may contain training rows."
        if self.embeds_rows:
            return f"{self.name} contains training rows, so share it as you would the data."
        if self.holds_rare_values:
            return (
                f"{self.name} was fitted by an earlier tenfold, so it may hold rare values of its training "
                "rows. Share it as you would the data, or compare again."
            )
        return None


def _lacking(subject: str) -> TenfoldError:
    return TenfoldError(f"{subject} need what this model file does not hold. {NO_MEMORY_REMEDY}")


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
