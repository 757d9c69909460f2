"""The summary of a comparison, from which its JSON and every form of report are made.

The fields of these classes are the keys of that JSON, in order, and stored runs are read back through them.
The manual shows the comment beside a field.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from tenfold.arrays import Array, to_json
from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.leaderboard import ScoredModel, Standings
from tenfold.comparison.setup import Setup, fewer_folds_for_size
from tenfold.comparison.trial import Trial
from tenfold.comparison.verdict import Verdict, is_tied
from tenfold.data.table import cells_of
from tenfold.data.task import Task
from tenfold.explain.importance import Importance
from tenfold.explain.learning_curves import LearningCurves
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import Estimate
from tenfold.inference.requirements import BEATS_BASELINE, NO_DRIFT, Judgement, judge
from tenfold.inference.subgroups import Subgroup, score_subgroups
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.runtime.decisions import Threshold
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import METRICS, Scorer, applicable
from tenfold.store.files import library_versions
from tenfold.training.model_spec import ModelSpec
from tenfold.validation.splits import unit_count

SUMMARY_FORMAT = 1


@dataclass(frozen=True)
class TaskSummary:
    data: str
    kind: str
    target: list[str]
    rows: int
    classes: dict[str, int]  # each one's rows
    positive: str | None
    features: dict[str, str]  # each one's kind
    excluded: dict[str, str]  # and why
    misfits: dict[str, int]
    missing_tokens: dict[str, dict[str, int]]
    notes: list[str]


@dataclass(frozen=True)
class ValidationSummary:
    scheme: str
    splits: int  # that were run
    folds: int
    repeats: int
    groups: int | None
    held_out_share: float
    fewer_folds: bool  # than usual, because the table is large
    gap: str | None = None  # as `--gap` was given


@dataclass(frozen=True)
class DecisionSummary:
    costs: dict[str, dict[str, float]] | None  # by true and then predicted class; by row, their mean
    cutoff: float | None  # the threshold, with two classes
    cutoffs: dict[str, float | None] | None  # each label's threshold, for any-of
    goal: Threshold | None
    learned: bool
    beta: float
    fixed_costs: dict[str, dict[str, float]] | None = None  # where costs differ by row
    cost_factors: dict[str, dict[str, dict[str, float]]] | None = None  # likewise, by column


@dataclass(frozen=True)
class LeaderboardRow:
    model: str
    learner: str
    settings: dict[str, Any]
    status: str  # ok, dropped, failed or skipped
    reason: str | None
    scores: dict[str, float | None]  # a dropped model's cover only the splits that it ran
    train_error: float | None
    p_value: float | None  # against the best
    tied: bool | None  # with the best
    splits: int
    seconds: int | float  # of fitting; the baseline has a whole 0
    gap: Estimate | None = None  # its metric minus the best's, as `p_value` tests it


@dataclass(frozen=True)
class FitCounts:
    run: int
    reused: int


@dataclass(frozen=True)
class RunFiles:
    run: str
    model: str | None
    report: str
    trust: list[str]  # the user's own types in the model file
    earlier: str | None = None  # the folder that keeps the model, summary and report which this run replaced


@dataclass(frozen=True)
class Summary:
    format: int
    task: TaskSummary
    validation: ValidationSummary
    metric: str  # that models are ranked by
    decision: DecisionSummary
    leaderboard: list[LeaderboardRow]  # best first, but the blend wins a narrow contest
    verdict: Verdict
    by: list[Subgroup] | None  # the subgroups
    selection: dict[str, float] | None  # the share of the splits that selected each column
    importance: Importance | None
    curves: LearningCurves | None  # learning curves
    fits: FitCounts
    findings: list[Finding]
    files: RunFiles | None
    seed: int
    versions: dict[str, str]
    arguments: dict[str, Any]  # with the seed and versions, what it takes to repeat the run
    descriptions: dict[str, list[str]]  # the rules and weights of readable models
    requirements: list[Judgement] = field(default_factory=list)
    tables: Importance | None = None  # what each related table adds

    @property
    def finished(self) -> list[LeaderboardRow]:
        return [row for row in self.leaderboard if row.status == "ok"]

    def scores_of(self, model: str) -> dict[str, float | None]:
        return next(row.scores for row in self.leaderboard if row.model == model)

    def to_json(self) -> dict[str, Any]:
        return to_json(self)


@dataclass(frozen=True)
class Explanations:
    """The parts of a summary that need fits of their own."""

    importance: Importance | None
    tables: Importance | None
    curves: LearningCurves | None
    descriptions: dict[str, list[str]]
    findings: list[Finding]
    stand_ins: list[str]  # members that there was no time to refit


def make_summary(
    setup: Setup,
    standings: Standings,
    verdict: Verdict,
    spec: ModelSpec,
    rule: DecisionRule,
    explanations: Explanations,
    findings: list[Finding],
    arguments: dict[str, Any],
) -> Summary:
    """`spec` is the leaderboard's choice, and `rule` the delivered model's."""
    delivered, race = standings.models[spec.name], standings.race
    return Summary(
        format=SUMMARY_FORMAT,
        task=_task(setup.task),
        validation=_validation(setup, delivered.held),
        metric=setup.ranking or setup.objective.metric_name,
        decision=_decision(setup, rule),
        leaderboard=_leaderboard(setup, standings),
        verdict=verdict,
        by=_subgroups(setup, delivered),
        selection=_selection(setup, race.trials),
        importance=explanations.importance,
        tables=explanations.tables,
        curves=explanations.curves if setup.options.curves else None,
        fits=FitCounts(race.fits_run, race.fits_reused),
        findings=findings,
        files=None,
        seed=int(setup.options.seed),
        versions=library_versions(),
        arguments=arguments,
        descriptions=explanations.descriptions,
        requirements=_requirements(setup, verdict),
    )


def _requirements(setup: Setup, verdict: Verdict) -> list[Judgement]:
    """Of the delivered model, on the test rows if there are any."""
    beats = (
        verdict.test.beats_baseline
        if verdict.test
        else verdict.beats_baseline and verdict.delivered != BASELINE
    )
    facts = {BEATS_BASELINE: beats, NO_DRIFT: setup.test.steady if setup.test else None}
    return judge(setup.requirements, (verdict.test or verdict).estimates, facts)


def number(value: Any) -> float | None:
    """JSON has no word for an undefined number but null."""
    return float(value) if value is not None and math.isfinite(value) else None


def _task(task: Task) -> TaskSummary:
    target = task.target
    return TaskSummary(
        data=task.name,
        kind=target.kind,
        target=list(target.columns),
        rows=len(task.truth),
        classes=dict(zip(target.names, task.class_counts.tolist(), strict=True)),
        positive=None if target.positive is None else target.names[target.positive],
        features={column.name: column.kind for column in task.columns},
        excluded=task.excluded,
        misfits={name: misfit.count for name, misfit in task.reading.misfits.items()},
        missing_tokens=task.reading.missing_tokens,
        notes=list(task.reading.notes),
    )


def _validation(setup: Setup, held: HeldOut) -> ValidationSummary:
    plan, task = held.plan, held.task
    return ValidationSummary(
        scheme=plan.scheme,
        splits=held.done,
        folds=plan.folds,
        repeats=plan.repeats,
        groups=None if task.groups is None else unit_count(task),
        held_out_share=len(held.rows) / held.done / len(task.truth),
        fewer_folds=fewer_folds_for_size(task, setup.options, plan),
        gap=task.gap.written if task.gap else None,
    )


def _decision(setup: Setup, rule: DecisionRule) -> DecisionSummary:
    objective, names = setup.objective, setup.task.target.names
    by_row = objective.row_costs

    def named(costs: Array) -> dict[str, dict[str, float]]:
        return {
            true: dict(zip(names, row, strict=True)) for true, row in zip(names, costs.tolist(), strict=True)
        }

    return DecisionSummary(
        costs=None if objective.costs is None else named(objective.costs),
        fixed_costs=named(by_row.matrices[0]) if by_row else None,
        cost_factors={each.name: named(by_row.matrices[at]) for at, each in enumerate(by_row.columns, 1)}
        if by_row
        else None,
        cutoff=rule.threshold,
        cutoffs=dict(zip(names, rule.to_json()["cutoffs"], strict=True))
        if rule.any_of and rule.thresholds is not None
        else None,
        goal=objective.threshold if objective.tunes else None,
        learned=objective.tunes,
        beta=objective.beta,
    )


def _leaderboard(setup: Setup, standings: Standings) -> list[LeaderboardRow]:
    best, scored = standings.best, standings.models | standings.dropped
    metrics = list(dict.fromkeys([setup.objective.metric_name, *applicable(best.outcomes)]))
    candidates = {candidate.name: candidate for candidate in setup.lineup.candidates}
    # Scores of different fits cannot be ranked together: holding a row out shifts its own fit against it.
    unranked = {name for name in metrics if METRICS[name].needs == "ranking" and setup.plan.scheme == "loo"}

    def row(name: str, status: str = "ok", reason: str | None = None, seconds: float = 0.0) -> LeaderboardRow:
        scores: dict[str, Any] = dict.fromkeys([*metrics, *best.bootstrap_errors])
        if model := scored.get(name):
            scorer = Scorer(model.outcomes, model.held.weights)
            scores |= {each: number(scorer.value(each)) for each in metrics if each not in unranked}
            scores |= model.bootstrap_errors
        return LeaderboardRow(
            model=name,
            learner=candidates[name].kind if name in candidates else name.partition("(")[0],
            settings=dict(candidates[name].settings) if name in candidates else {},
            status=status,
            reason=reason,
            scores=scores,
            train_error=number(model.train_error) if model and not model.pretrained else None,
            p_value=standings.p_values.get(name),
            tied=is_tied(standings.p_values.get(name)),
            splits=model.held.done if model else 0,
            seconds=round(model.seconds if model else seconds, 3),
            gap=gap.estimate() if (gap := standings.gaps.get(name)) else None,
        )

    rows = [row(name) for name in standings.models]
    others = sorted(
        (trial for trial in standings.race.trials if trial.status != "ok"), key=lambda trial: trial.status
    )
    rows += [row(trial.candidate.name, trial.status, trial.reason, trial.seconds) for trial in others]
    rows += [row(name, "skipped", reason) for name, reason in setup.lineup.skipped.items()]
    if setup.lineup.blend and BLEND not in scored:
        rows.append(row(BLEND, "skipped", "fewer than two models were left to blend"))
    return rows


def _subgroups(setup: Setup, delivered: ScoredModel) -> list[Subgroup] | None:
    if not setup.by:
        return None
    held = delivered.held
    columns = {name: cells_of(setup.task.frame, name).gather(held.rows) for name in setup.by}
    for column in setup.task.columns:
        if column.name in columns and column.levels:
            columns[column.name] = columns[column.name].cast(pl.Enum(column.levels))
    metrics = setup.objective.headline_metrics
    return score_subgroups(
        delivered.outcomes, columns, metrics, held.rows, held.weights, held.groups, setup.options.seed
    )


def _selection(setup: Setup, trials: list[Trial]) -> dict[str, float] | None:
    """In what share of the splits each column was selected. All candidates share one selection."""
    task, splits = setup.task, set(setup.plan.splits)
    fits = (item for trial in trials for item in trial.fits.items() if item[0] in splits)
    by_split = {at: fit.extras["selected"] for at, fit in fits if "selected" in fit.extras}
    counts = Counter(sorted(position for kept in by_split.values() for position in kept))
    return {task.columns[at].name: count / len(by_split) for at, count in counts.most_common()} or None
