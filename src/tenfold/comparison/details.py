"""What the page shows of a run beyond its summary. Each part is computed when it is first asked for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtrit

from tenfold.arrays import Array
from tenfold.comparison.run import Run
from tenfold.comparison.summary import LeaderboardRow, Summary
from tenfold.data.profile import ColumnProfile, column_profiles
from tenfold.data.table import cells_of, code_text
from tenfold.data.target import path_names
from tenfold.explain.coefficients import fitted_curves
from tenfold.explain.curves import Curve
from tenfold.explain.effects import Effect, find_effects, spread_rows
from tenfold.explain.hybrids import Hybrids, typed_rows
from tenfold.explain.performance import MOST_CLASSES_WITH_CURVES, at_level, slider, view
from tenfold.explain.reasons import background_frame, find_reasons, used_columns
from tenfold.inference.intervals import Estimate, effective_rows, widened_interval
from tenfold.inference.subgroups import Subgroup
from tenfold.labelling.doubt import answer_column, find_doubts
from tenfold.learners.catalog import BASELINE
from tenfold.runtime.memory import leading_scores
from tenfold.runtime.model import FittedModel, label_column
from tenfold.runtime.sums import Points
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.metrics import METRICS, Scorer
from tenfold.scoring.outcomes import required

MOST_EXPLAINED = 200  # columns, beyond which the reasons of a row take too long
PAGE_CELLS = 1_000_000  # that the leaderboard's intervals or the histograms may read, to keep the page quick
MOST_DOUBTS = 100  # that a page lists
OLD_RANGE = r"[-+\d.e: ]+ to [-+\d.e: ]+"


@dataclass(frozen=True)
class DoubtfulLabel:
    row: int
    recorded: str
    suggested: str
    cells: dict[str, str | None]


@dataclass(frozen=True)
class Example:
    row: int | None  # None for a made-up row
    of: str  # the class that is explained
    probability: float
    reasons: list[tuple[str, float]]  # with their contributions, the strongest first


class RunDetails:
    """Without `show_rows`, no row's cells and no rare value's name are given."""

    def __init__(self, run: Run, load: Callable[[], FittedModel | None], show_rows: bool = False) -> None:
        self.run, self._load, self.show_rows = run, load, show_rows
        self.delivered = run.outcomes[run.spec.name]
        hides = run.holds_rare_values and not show_rows
        self.summary = _without_old_ranges(run.summary) if hides else run.summary
        self.descriptions = {} if hides else run.summary.descriptions

    @cached_property
    def model(self) -> FittedModel | None:
        """None if a stored one cannot be opened."""
        return self._load()

    @cached_property
    def points(self) -> Points | None:
        """Where the model is a scorecard."""
        return Points.of(self.model) if self.run.spec.is_card and self.model else None

    @property
    def repeats_rows(self) -> bool:
        return bool(np.bincount(self.run.held.rows).max() > 1)

    def slider(self) -> dict[str, Any] | None:
        return slider(self.delivered, self.run.held.weights, self.run.summary.decision.cutoff)

    def intervals(self, rows: list[LeaderboardRow]) -> dict[str, Estimate]:
        """Each model's own interval for the ranking metric, by a jackknife over blocks of rows or groups."""
        held, name = self.run.held, self.run.summary.metric
        blocks = min(max(PAGE_CELLS // len(held.rows), 10), 200, held.sample.size)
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
        target, weights, units = self.run.objective.target, self.run.held.weights, self.run.held.sample.units
        rivals = [name for name in self.run.outcomes if name != BASELINE]
        leaders = list(dict.fromkeys([self.run.spec.name, *rivals]))[:3]
        models = {name: self.run.outcomes[name] for name in leaders}
        if not target.paths:
            return [{"level": None} | view(models, weights, target.names, units=units)]
        most = min(2 * MOST_CLASSES_WITH_CURVES // len(target.columns), MOST_CLASSES_WITH_CURVES)
        views = []
        for depth, level in enumerate(target.columns[:-1], 1):
            nodes = {
                path: code for code, path in enumerate(dict.fromkeys(path[:depth] for path in target.paths))
            }
            names = path_names(list(nodes))
            codes = np.array([nodes[path[:depth]] for path in target.paths])
            if len(nodes) > 1:
                coarse = {name: at_level(outcomes, codes) for name, outcomes in models.items()}
                views.append({"level": level} | view(coarse, weights, names, most))
        return [*views, {"level": target.columns[-1]} | view(models, weights, target.names, most)]

    @cached_property
    def test_view(self) -> dict[str, Any] | None:
        if (test := self.run.test) is None:
            return None
        names = test.class_names
        return {"level": None} | view(
            {self.run.summary.verdict.delivered: test.outcomes}, test.weights, names, units=test.groups
        )

    def _by_importance(self) -> list[str]:
        importance = self.run.summary.importance
        ranked = [column.name for column in importance.columns] if importance else []
        features = dict.fromkeys(column.name for column in self.run.held.task.columns)
        return [name for name in dict.fromkeys([*ranked, *features]) if name in features]

    def doubts(self) -> tuple[list[DoubtfulLabel], int, int]:
        """The most doubtful labels, as `fill` finds them. Also how many are doubtful, and were judged."""
        task, probabilities = self.run.held.task, self.run.row_probabilities()
        judged = np.flatnonzero(~np.isnan(probabilities[:, 0]))
        found = find_doubts(probabilities[judged], task.truth[judged])
        rows = judged[found.rows[:MOST_DOUBTS]]
        shown = [*filter(None, [task.identifier]), *self._by_importance()[:12]] if self.show_rows else []
        texts = {name: code_text(cells_of(task.frame, name).gather(rows)) for name in shown}
        recorded, suggested = (
            answer_column(task.target, each) for each in (task.truth[rows], found.suggested[:MOST_DOUBTS])
        )
        listed = [
            DoubtfulLabel(
                row, str(recorded[at]), str(suggested[at]), {name: texts[name][at] for name in shown}
            )
            for at, row in enumerate(task.row_numbers[rows].tolist())
        ]
        return listed, len(found.rows), len(judged)

    def effects(self) -> list[Effect]:
        """Of the most important columns, down to the last that clearly matters."""
        importance = self.run.summary.importance
        columns = importance.columns if importance else []
        last = max((at for at, each in enumerate(columns, 1) if each.low > 0), default=0)
        clear = [each.name for each in columns[:last]]
        return [] if self.model is None else effects_of(self.run, self.model, clear[:6])

    def curves(self) -> dict[str, dict[str, list[Curve]]]:
        """Of a model of splines: by class, then by column, the most important first."""
        places = {name: at for at, name in enumerate(self._by_importance())}
        found: dict[str, dict[str, list[Curve]]] = {}
        for of, curve in sorted(
            fitted_curves(self.model) if self.model else (), key=lambda each: places[each[1].column]
        ):
            found.setdefault(of, {}).setdefault(curve.column, []).append(curve)
        return found

    def examples(self) -> list[Example]:
        """The reasons of a row with a high score, of one in doubt, and of one with a low score.

        Without `show_rows` they are made up, since a real row's cells could be worked out from its reasons.
        """
        held, target, model = self.run.held, self.run.objective.target, self.model
        if (
            model is None
            or model.memory is None
            or not self.run.spec.candidates
            or (model.holds_rare_values and not self.show_rows)
            or len(used_columns(model)) > MOST_EXPLAINED
        ):
            return []
        if self.show_rows:
            scores = leading_scores(required(self.delivered.probabilities, "probabilities"), target.positive)
            rows = held.rows[_high_middle_low(scores)]
            frame, numbers = typed_rows(model, held.task.frame, rows), held.task.row_numbers[rows].tolist()
        else:
            frame = background_frame(model, typed_rows(model, held.task.frame, np.arange(0)))
            rows = _high_middle_low(
                leading_scores(Hybrids(model, frame).own_probabilities(), target.positive)
            )
            frame, numbers = frame[rows], [None] * len(rows)
        probabilities = Hybrids(model, frame).own_probabilities()
        classes = (
            probabilities.argmax(axis=1) if target.positive is None else np.full(len(rows), target.positive)
        )
        reasons, examples = find_reasons(model, frame, classes, background_frame(model, frame)), []
        for at, (row, code) in enumerate(zip(numbers, classes, strict=True)):
            cells = [
                f"{float(f'{cell:.4g}'):.15g}" if row is None and isinstance(cell, float) else text
                for cell, text in zip(
                    (frame[name][at] for name in reasons.values.columns), reasons.values.row(at), strict=True
                )
            ]
            strongest = np.argsort(-np.abs(reasons.contributions[at]), kind="stable")[:5]
            pushes = [
                (f"{reasons.values.columns[place]} = {cells[place] or '(missing)'}", size)
                for place in strongest
                if (size := float(reasons.contributions[at, place]))
            ]
            examples.append(Example(row, target.names[code], probabilities[at, code], pushes))
        return examples

    def columns(self) -> list[ColumnProfile]:
        """Every feature, most important first. Only the first have a distribution."""
        task = self.run.held.task
        by_name = {column.name: column for column in task.columns}
        columns = [by_name[name] for name in self._by_importance()]
        most = min(max(PAGE_CELLS // len(task.rows), 12), 100)
        gaps = task.frame.null_count().row(0, named=True)
        return column_profiles(task.frame, columns[:most], task.truth, len(task.target.classes)) + [
            ColumnProfile(column.name, column.kind, gaps[column.name]) for column in columns[most:]
        ]


def _high_middle_low(scores: Array) -> Array:
    high, low = np.quantile(scores, [0.98, 0.02])
    return np.array(list(dict.fromkeys(np.abs(scores - at).argmin() for at in (high, (high + low) / 2, low))))


def _without_old_ranges(summary: Summary) -> Summary:
    """Earlier releases named a subgroup of numbers by its least and its greatest cell."""

    def numbered(groups: list[Subgroup]) -> list[Subgroup]:
        return [
            replace(each, value=f"(range {at})") if re.fullmatch(OLD_RANGE, each.value or "") else each
            for at, each in enumerate(groups, 1)
        ]

    test = summary.verdict.test and replace(summary.verdict.test, by=numbered(summary.verdict.test.by))
    return replace(
        summary, by=summary.by and numbered(summary.by), verdict=replace(summary.verdict, test=test)
    )


def wrong_rows(run: Run) -> pl.DataFrame:
    """The delivered model's held-out mistakes, each row once, with the least probable truth first.

    `row` is a position in the task.
    """
    outcomes, target = run.outcomes[run.spec.name], run.objective.target
    truth, probabilities, decisions = outcomes.truth, outcomes.probabilities, outcomes.decisions
    assert probabilities is not None and decisions is not None
    if target.any_of:
        wrong, labels = np.nonzero(truth != decisions)
        has = truth[wrong, labels]
        given = np.where(has, probabilities[wrong, labels], 1 - probabilities[wrong, labels])
        answers = pl.Series([answer for name in target.names for answer in (f"not {name}", name)])
        recorded, predicted = answers.gather(2 * labels + has), answers.gather(2 * labels + ~has)
    else:
        wrong = np.flatnonzero(truth != decisions)
        given = probabilities[wrong, truth[wrong]]
        recorded, predicted = (label_column("", target, each[wrong]) for each in (truth, decisions))
    table = pl.DataFrame(
        {"row": run.held.rows[wrong], "truth": recorded, "prediction": predicted, "probability": given}
    )
    return table.sort("probability", maintain_order=True).unique("row", keep="first", maintain_order=True)


def effects_of(run: Run, model: FittedModel, names: Sequence[str]) -> list[Effect]:
    held, places = run.held, {column.name: at for at, column in enumerate(model.schema.columns)}
    probabilities = required(run.outcomes[run.spec.name].probabilities, "probabilities")
    scores = leading_scores(probabilities, model.target.positive)
    if model.target.positive is None:
        scores = scores + probabilities.argmax(axis=1)  # so that each class gets its share of the rows
    rows = spread_rows(held.rows, scores, held.weights)
    return find_effects(model, held.task.frame, rows, [places[name] for name in names])
