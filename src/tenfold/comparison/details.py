"""What the page shows of a run beyond its summary. Each part is computed when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtrit

from tenfold.comparison.run import Run
from tenfold.comparison.summary import LeaderboardRow
from tenfold.data.profile import ColumnProfile, column_profiles
from tenfold.data.table import cells_of
from tenfold.explain.performance import MOST_CLASSES_WITH_CURVES, at_level, slider, view
from tenfold.inference.bootstrap import Z
from tenfold.inference.intervals import Estimate, effective_rows, widened_interval
from tenfold.learners.catalog import BASELINE
from tenfold.scoring.metrics import METRICS, Scorer

# Rules of thumb that keep the page small and quick to make.
LEADERS = 3  # the models whose curves are drawn
MOST_MISTAKES = 10
MOST_SHOWN_COLUMNS = 12
MOST_PROFILES = 100
PROFILED_CELLS = 1_000_000
JACKKNIFE_CELLS = 1_000_000


@dataclass(frozen=True)
class Mistake:
    row: int  # in the source, from 1
    recorded: str
    predicted: str
    probability: float  # of the recorded answer
    cells: dict[str, str | None]


class RunDetails:
    """Without `show_rows`, no row's cells and no rare value's name are given."""

    def __init__(self, run: Run, show_rows: bool = False) -> None:
        self.run, self.show_rows = run, show_rows
        self.delivered = run.outcomes[run.summary.verdict.delivered]
        self.descriptions = run.summary.descriptions if show_rows else run.redacted_descriptions

    @property
    def repeats_rows(self) -> bool:
        return bool(np.bincount(self.run.held.rows).max() > 1)

    def slider(self) -> dict[str, Any] | None:
        return slider(self.delivered, self.run.held.weights, self.run.summary.decision.cutoff)

    def intervals(self, rows: list[LeaderboardRow]) -> dict[str, Estimate]:
        """Each model's own interval for the ranking metric, by a jackknife over blocks of rows or groups."""
        held, name = self.run.held, self.run.summary.metric
        blocks = min(max(JACKKNIFE_CELLS // len(held.rows), 10), 200, held.sample.size)
        if name not in METRICS or blocks < 2:
            return {}
        block_of = (np.random.default_rng(0).permutation(held.sample.size) % blocks)[held.sample.units]
        without = (block_of != np.arange(blocks)[:, None]) * (1.0 if held.weights is None else held.weights)
        effective = effective_rows(
            next(iter(self.run.outcomes.values())), held.rows, held.weights, held.groups
        )
        intervals = {}
        for row in rows:
            model, value = row.model, row.scores[name]
            if value is None:
                continue
            outcomes = self.run.outcomes[model]
            margin = stdtrit(blocks - 1, 0.975) * np.sqrt(
                (blocks - 1) * Scorer(outcomes, without).value(name).var()
            )
            # Normal quantiles stand in for draws.
            draws = np.clip(value + margin / Z * ndtri(np.arange(0.5, 1000) / 1000), *METRICS[name].bounds)
            intervals[model] = widened_interval(
                METRICS[name], value, draws, outcomes, held.weights, effective
            )
        return intervals

    @cached_property
    def views(self) -> list[dict[str, Any]]:
        """One view of the classes, or for a hierarchy one for each level, top first."""
        target, weights = self.run.objective.target, self.run.held.weights
        rivals = [name for name in self.run.outcomes if name != BASELINE]
        leaders = list(dict.fromkeys([self.run.summary.verdict.delivered, *rivals]))[:LEADERS]
        models = {name: self.run.outcomes[name] for name in leaders}
        if not target.paths:
            return [{"level": None} | view(models, weights, target.names)]
        most = min(2 * MOST_CLASSES_WITH_CURVES // len(target.columns), MOST_CLASSES_WITH_CURVES)
        views = []
        for depth, level in enumerate(target.columns[:-1], 1):
            nodes = {
                path: code for code, path in enumerate(dict.fromkeys(path[:depth] for path in target.paths))
            }
            names = [path[-1] or " > ".join(step or "-" for step in path) for path in nodes]
            codes = np.array([nodes[path[:depth]] for path in target.paths])
            if len(nodes) > 1:
                coarse = {name: at_level(outcomes, codes) for name, outcomes in models.items()}
                views.append({"level": level} | view(coarse, weights, names, most))
        return [*views, {"level": target.columns[-1]} | view(models, weights, target.names, most)]

    def _by_importance(self) -> list[str]:
        importance = self.run.summary.importance
        ranked = [column.name for column in importance.columns] if importance else []
        features = dict.fromkeys(column.name for column in self.run.held.task.columns)
        return [name for name in dict.fromkeys([*ranked, *features]) if name in features]

    def mistakes(self) -> list[Mistake]:
        """The mistakes in which the recorded answer was given the least probability, each row once."""
        held, names = self.run.held, self.run.objective.target.names
        outcomes = self.delivered
        truth, probabilities, decisions = outcomes.truth, outcomes.probabilities, outcomes.decisions
        assert probabilities is not None and decisions is not None
        if outcomes.any_of:
            wrong, labels = np.nonzero(truth != decisions)
            given = np.where(
                truth[wrong, labels], probabilities[wrong, labels], 1 - probabilities[wrong, labels]
            )
        else:
            wrong = np.flatnonzero(truth != decisions)
            given = probabilities[wrong, truth[wrong]]
        order = np.argsort(given, kind="stable")
        firsts = np.sort(np.unique(held.rows[wrong[order]], return_index=True)[1])
        shown = self._by_importance()[:MOST_SHOWN_COLUMNS] if self.show_rows else []
        found = []
        for pick in order[firsts[:MOST_MISTAKES]]:
            at = wrong[pick]
            row = int(held.rows[at])
            if outcomes.any_of:
                both = [f"not {names[labels[pick]]}", names[labels[pick]]]
                recorded, predicted = both[::-1] if truth[at, labels[pick]] else both
            else:
                recorded, predicted = names[truth[at]], names[decisions[at]]
            cells = {name: cells_of(held.task.frame, name).slice(row, 1).cast(pl.String)[0] for name in shown}
            found.append(
                Mistake(int(held.task.rows[row]) + 1, recorded, predicted, float(given[pick]), cells)
            )
        return found

    def columns(self) -> list[ColumnProfile]:
        """Every feature, most important first. Only the first have a distribution."""
        task = self.run.held.task
        by_name = {column.name: column for column in task.columns}
        columns = [by_name[name] for name in self._by_importance()]
        most = min(max(PROFILED_CELLS // len(task.rows), 12), MOST_PROFILES)
        gaps = task.frame.null_count().row(0, named=True)
        return column_profiles(task.frame, columns[:most], task.truth, len(task.target.classes)) + [
            ColumnProfile(column.name, column.kind, gaps[column.name]) for column in columns[most:]
        ]
