"""One model's predictions for rows that it had no part in, and how good they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.table import Table, cells_of
from tenfold.data.task import read_weights
from tenfold.evaluation.labels import Truth
from tenfold.inference.bootstrap import Bootstrap
from tenfold.inference.intervals import Estimate, fixed_estimates
from tenfold.inference.paired import beats_guessing
from tenfold.inference.subgroups import Subgroup, score_subgroups
from tenfold.runtime.decisions import read_amounts
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import FeatureBlock, InputReader
from tenfold.scoring import curves
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.training.objective import Objective


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each array has an entry for every row. Only the rows of `labelled` can be scored."""

    objective: Objective
    truth: Array
    scores: Array | None  # (rows, classes) probabilities, or (rows,) scores that only rank the positive class
    decisions: Array | None
    weights: Array | None = None
    groups: Array | None = None
    times: Array | None = None
    amounts: Array | None = None  # (rows, columns) on which the costs depend
    row_costs: Array | None = None  # (rows, classes), which a run folder stores in place of the amounts
    has_label: Array | None = None  # None if every row has one

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def arrays(self) -> dict[str, Array]:
        """`Predictions(objective, **arrays)` gives these predictions back."""
        return {
            each.name: rows for each in fields(self)[1:] if (rows := getattr(self, each.name)) is not None
        }

    def take(self, index: Array) -> "Predictions":
        return replace(self, **{name: rows[index] for name, rows in self.arrays.items()})  # type: ignore[arg-type]

    @cached_property
    def labelled(self) -> "Predictions":
        return self if self.has_label is None else replace(self, has_label=None).take(self.has_label)

    @cached_property
    def outcomes(self) -> Outcomes:
        """A new class has probability 0, a branch of its own, and the cost of the costliest mistake."""
        assert self.has_label is None
        truth, ranks = self.truth, self.scores is not None and self.scores.ndim == 1
        by_row = self.objective.by_row(truth, self.amounts) if self.row_costs is None else self.row_costs
        known = replace(
            self.objective.empty(),
            truth=truth,
            probabilities=None if ranks else self.scores,
            ranking=self.scores if ranks else None,
            decisions=self.decisions,
            row_costs=by_row,
        )
        classes, costs, paths = known.classes, known.costs, known.paths
        if known.any_of or truth.max(initial=0) < classes:
            return known
        if by_row is not None:
            dearest = required(costs, "costs").max()
            by_row = np.pad(
                np.where(truth[:, None] < classes, by_row[:, :classes], dearest), ((0, 0), (0, 1))
            )
        return replace(
            known,
            classes=classes + 1,
            row_costs=by_row,
            probabilities=np.pad(self.probabilities, ((0, 0), (0, 1))),
            costs=None if costs is None else np.pad(costs, (0, 1), constant_values=costs.max()),
            paths=None if paths is None else np.vstack([paths, paths.max() + 1 + np.arange(paths.shape[1])]),
        )

    @property
    def probabilities(self) -> Array:
        return required(self.scores, "probabilities")

    @property
    def class_names(self) -> tuple[str, ...]:
        return (*self.objective.target.names, "(a new class)")[: self.outcomes.classes]

    @cached_property
    def sample(self) -> Bootstrap:
        return Bootstrap.of(np.arange(len(self)) if self.groups is None else self.groups, self.weights)

    def estimates(self, metrics: Sequence[str], seed: int, **options: Any) -> dict[str, Estimate]:
        """`options` are those of `fixed_estimates`."""
        rows = np.arange(len(self))
        return fixed_estimates(self.outcomes, metrics, rows, self.weights, self.groups, seed, **options)

    def subgroups(
        self, columns: Mapping[str, pl.Series], metrics: Sequence[str], seed: int
    ) -> list[Subgroup]:
        rows = np.arange(len(self))
        return score_subgroups(self.outcomes, columns, metrics, rows, self.weights, self.groups, seed)

    def beats_guessing(self, seed: int) -> bool | None:
        return beats_guessing(self.outcomes, self.sample, seed)

    def curves(self) -> curves.Tables:
        return curves.tables(self.outcomes, self.weights, self.objective.target.names, self.sample.units)


def predict(
    model: FittedModel,
    objective: Objective,
    table: Table,
    truth: Truth | None,
    block: FeatureBlock | None = None,
    reader: InputReader | None = None,
) -> Predictions:
    """For every row of the table. `block` is the table as the model reads it, if that is at hand."""
    probabilities = model.probabilities(model.read(table) if block is None else block)
    decisions = model.decide(probabilities, table, reader)
    has_label, codes = np.zeros(len(decisions), dtype=bool), np.zeros_like(decisions)
    if truth is not None:
        has_label[truth.rows], codes[truth.rows] = True, truth.codes
    amounts = read_amounts(objective.row_costs, table) if objective.row_costs else None
    return Predictions(objective, codes, probabilities, decisions, amounts=amounts, has_label=has_label)


def read_roles(table: Table, roles: Mapping[str, str], rows: Array) -> dict[str, Any]:
    """The `weights` and `groups` of some rows, where the table has the columns that had those roles."""
    found = {}
    if "weight" in roles and (name := table.match(roles["weight"])):
        found["weights"] = read_weights(table, name, rows)
    if "group" in roles and (name := table.match(roles["group"])):
        cells = cells_of(table.frame, name).gather(rows).cast(pl.String).fill_null("")
        found["groups"] = cells.rank("dense").to_numpy().astype(np.int64) - 1
    return found
