"""`check`: whether a fitted model is still right for new rows, which are read a batch at a time."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.table import Table, cells_of
from tenfold.data.target import MOST_CLASSES, Target, label_cells
from tenfold.errors import TenfoldError, counted, listing
from tenfold.evaluation.labels import Truth, new_class_findings, read_truth
from tenfold.evaluation.predictions import Predictions, predict, read_roles
from tenfold.evaluation.reservoir import Reservoir, predictions_kept
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import UNDEFINED, Estimate, difference
from tenfold.inference.paired import LEVEL, tester
from tenfold.inference.requirements import (
    BEATS_BASELINE,
    NO_DRIFT,
    Judgement,
    Requirement,
    judge,
    required_metrics,
)
from tenfold.inference.sample_size import ROWS_TO_JUDGE
from tenfold.inference.subgroups import Subgroup, periods_of, subgroups_of
from tenfold.monitoring.drift import ASKED, Drift, Shift, decision_shift, score_shift
from tenfold.monitoring.overlap import TrainingRows
from tenfold.runtime.decisions import Threshold
from tenfold.runtime.memory import decision_counts, leading_scores, score_counts
from tenfold.runtime.model import NO_MEMORY_REMEDY, FittedModel
from tenfold.runtime.schema import FeatureBlock, InputReader
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.decisions import Costs
from tenfold.scoring.metrics import METRICS, Scorer, find_metric
from tenfold.scoring.outcomes import required
from tenfold.training.objective import Objective

FORMAT = 1


@dataclass(frozen=True)
class _OfColumn:
    column: str


@dataclass(frozen=True)
class ColumnShift(Shift, _OfColumn):
    """The last base's fields come first, so `column` leads in the JSON."""


@dataclass(frozen=True)
class Change:
    """The observed value less the promised one."""

    difference: Estimate
    beyond_chance: str | None  # better or worse


@dataclass(frozen=True)
class Against:
    metric: str
    difference: Estimate
    p_value: float | None
    better: str | None  # model or other
    other: str
    test: str | None
    reason: str | None  # for no test
    observed: dict[str, Estimate] | None  # of the other
    agreement: float  # the share of the rows on which they decide alike


@dataclass(frozen=True)
class Part:
    """A subgroup or a period."""

    column: str
    value: str | None
    rows: int
    positive_rate: float | None
    expected_accuracy: float
    labelled: Subgroup | None


@dataclass(frozen=True)
class CheckSummary:
    """The fields are the keys of `check --json`."""

    format: int
    model: str
    data: str
    target: list[str]
    positive: str | None
    metric: str
    rows: int
    labelled: int
    drift: list[ColumnShift]
    score_drift: Shift | None
    decision_drift: Shift | None
    promised: dict[str, Estimate] | None
    expected: dict[str, Estimate]
    observed: dict[str, Estimate] | None
    changes: dict[str, Change]
    beats_baseline: bool | None
    against: Against | None
    by: list[Part]
    periods: list[Part]
    requirements: list[Judgement]
    findings: list[Finding]

    @property
    def drifted(self) -> bool | None:
        """None where it cannot be told."""
        shifts = [*self.drift, *filter(None, [self.score_drift, self.decision_drift])]
        return any(each.drifted for each in shifts) if self.drift and self.rows >= ROWS_TO_JUDGE else None


@dataclass(frozen=True, eq=False)
class Checked:
    summary: CheckSummary
    predictions: Predictions  # of the labelled rows
    columns: list[str]  # that the model reads, or that have a role
    model: FittedModel
    every: Predictions  # with or without a label
    sample: FeatureBlock  # of the rows, without their terms
    roles: dict[str, str]  # the columns of weights and of groups that the rows have
    knows_training: bool


@dataclass(frozen=True, eq=False)
class Request:
    model: FittedModel
    against: FittedModel | None = None
    by: Sequence[str] = ()
    time: str | None = None
    requirements: Sequence[Requirement] = ()
    training: TrainingRows | None = None  # where a run folder has them
    seed: int = 0
    roles: Mapping[str, str] = field(default_factory=dict)  # in place of the model's; "none" for no column
    threshold: Threshold | None = None  # the aim for a new rule, in place of the model's


def check_tables(tables: Iterable[Table], source: Any, request: Request) -> Checked:
    model, memory, objective = request.model, request.model.memory, _objective(request.model)
    objective = replace(objective, threshold=request.threshold or objective.threshold)
    target, seed = model.target, request.seed
    metrics = list(dict.fromkeys([*objective.validation_metrics, *required_metrics(request.requirements)]))
    for name in metrics:
        find_metric(name, objective.empty())
    tally = _Tally(request, objective)
    for table in tables:
        tally.add(table, source)
    if not (rows := tally.ours.seen):
        raise TenfoldError(f"{tally.name} has no rows. Give the rows to check.")
    every, cells = Predictions(objective, **tally.ours.arrays), tally.cells_table()
    labelled = every.labelled
    findings = list(_findings(tally, labelled))
    if len(labelled):
        places = np.flatnonzero(required(every.has_label, "labels"))
        labelled = replace(labelled, **read_roles(cells, tally.roles, places))
    periods = periods_of(_texts(required(every.times, "times"))) if request.time else []
    promised = {name: Estimate(**each) for name, each in memory.promised.items()} if memory else None
    observed = labelled.estimates(metrics, seed) if len(labelled) else None
    positive = None if target.positive is None else target.names[target.positive]
    subject = "the highest probability" if positive is None else f'the probability of "{positive}"'
    summary = CheckSummary(
        format=FORMAT,
        model=model.name,
        data=tally.name,
        target=list(target.columns),
        positive=positive,
        metric=objective.metric_name,
        rows=rows,
        labelled=tally.labelled,
        drift=_by_urgency(
            tally.drift.shifts(ASKED, tally.reader.new_levels), memory.importance if memory else ()
        ),
        score_drift=score_shift(np.array(memory.scores), tally.scores, tally.score_total / rows, subject)
        if memory
        else None,
        decision_drift=decision_shift(
            np.array(memory.decisions), tally.decisions, target.names, target.positive
        )
        if memory and memory.decisions
        else None,
        promised=promised,
        expected=_expected(every, metrics, promised or {}, seed),
        observed=observed,
        changes=_changes(observed or {}, promised or {}) if _comparable(labelled) else {},
        beats_baseline=labelled.beats_guessing(seed) if len(labelled) else None,
        against=_against(request.against.name, every, labelled, tally.theirs.arrays, seed)
        if request.against
        else None,
        by=[
            part
            for name in request.by
            for part in _parts(name, subgroups_of(cells_of(cells.frame, name)), every, labelled, seed)
        ],
        periods=_parts(request.time, periods, every, labelled, seed) if request.time else [],
        requirements=[],
        findings=findings,
    )
    facts = {
        BEATS_BASELINE: summary.beats_baseline,
        NO_DRIFT: None if summary.drifted is None else not summary.drifted,
    }
    summary = replace(summary, requirements=judge(request.requirements, observed or {}, facts))
    columns = [*(each.name for each in model.read_columns), *tally.roles.values()]
    sample = replace(model.schema.blank(), values=tally.drift.values)
    roles = {role: name for role, name in tally.roles.items() if name in tally.cells.arrays}
    return Checked(summary, labelled, columns, model, every, sample, roles, request.training is not None)


def _objective(model: FittedModel) -> Objective:
    if memory := model.memory:
        return Objective(
            model.target, memory.metric, Costs.from_json(memory.costs), memory.threshold, memory.beta
        )
    rule = model.rule
    if rule.costs is None or rule.thresholds is not None:
        return Objective(model.target)
    return Objective(model.target, "cost", rule.row_costs or Costs(rule.costs[None]))


class _Tally:
    """All that is kept of the batches: counts over all rows for drift, and a sample for the estimates."""

    def __init__(self, request: Request, objective: Objective) -> None:
        model, other = request.model, request.against
        self.request, self.objective, self.name = request, objective, ""
        roles = {**(model.memory.roles if model.memory else {}), **request.roles}
        self.roles = {role: name for role, name in roles.items() if request.roles.get(role) != "none"}
        self.reader, self.drift = InputReader(model.schema, model.profile), Drift(model.profile)
        self.order = _class_order(model.target, other.target) if other else None
        size = predictions_kept(len(model.target.classes))
        self.ours, self.theirs, self.cells = Reservoir(size), Reservoir(size), Reservoir(size)
        self.labelled = self.in_training = 0
        self.new_classes = Counter[str]()
        self.score_total = 0.0
        self.scores: Any = 0
        self.decisions: Any = 0

    def add(self, table: Table, source: Any) -> None:
        request, model, target = self.request, self.request.model, self.objective.target
        self.name = table.name

        def texts(name: str) -> Array:
            return cells_of(table.frame, name).cast(pl.String).to_numpy()

        cells = {name: texts(table.find(name, "--by")) for name in request.by}
        for role, name in self.roles.items():
            if found := table.find(name, f"--{role}") if role in request.roles else table.match(name):
                cells[name] = texts(found)
        times = texts(table.find(request.time, "--time")) if request.time else None
        if cells:
            self.cells.add(cells)
        block, truth = model.read(table, source, self.reader), self._truth(table)
        ours = predict(model, self.objective, table, truth, block, self.reader)
        self.ours.add(replace(ours, times=times).arrays)
        if (other := request.against) and (order := self.order) is not None:
            scores = other.probabilities(other.read(table, source))
            decided = other.decide(scores, table)
            decided = decided[:, order] if target.any_of else np.argsort(order)[decided]
            self.theirs.add({"scores": scores[:, order], "decisions": decided})
        if request.training:
            self.in_training += int(request.training.contain(self.reader.parsed).sum())
        self.drift.add(block)
        self.score_total += float(leading_scores(ours.probabilities, target.positive).sum())
        self.scores += score_counts(ours.probabilities, target.positive)
        self.decisions += decision_counts(required(ours.decisions, "decisions"), len(target.classes))

    def cells_table(self) -> Table:
        """The sampled rows' subgroups, weights and groups."""
        return Table(
            self.name, pl.DataFrame({name: _texts(each) for name, each in self.cells.arrays.items()})
        )

    def _truth(self, table: Table) -> Truth | None:
        target = self.objective.target
        present = filter(None, map(table.match, target.columns))
        if not any(label_cells(table, name).is_not_null().any() for name in present):
            return None
        truth = read_truth(table, target)
        self.labelled += len(truth.rows)
        self.new_classes.update(each if len(self.new_classes) < MOST_CLASSES else "..." for each in truth.new)
        return truth


def _class_order(target: Target, other: Target) -> Array:
    """Where each class is among the other model's."""
    codes = [other.match(name) for name in target.names]
    if target.any_of != other.any_of or set(codes) != set(range(len(other.classes))):
        raise TenfoldError(
            f"--against needs a model of the same classes, but it has {listing(other.names)} and this one "
            f"{listing(target.names)}. Check each on its own."
        )
    return np.array(codes)


def _texts(cells: Array) -> pl.Series:
    return pl.Series(cells.tolist(), dtype=pl.String)


def _by_urgency(shifts: Mapping[str, Shift], importance: Iterable[str]) -> list[ColumnShift]:
    """Those that drifted first, and among them those that the model leans on most."""
    places = {name: at for at, name in enumerate(importance)}
    return sorted(
        (ColumnShift(name, **vars(shift)) for name, shift in shifts.items()),
        key=lambda each: (not each.drifted, places.get(each.column, math.inf), -(each.distance or 0)),
    )


def _comparable(labelled: Predictions) -> bool:
    """Whether the labels are enough, and mixed enough, to be held against the promised estimates."""
    return len(labelled) >= ROWS_TO_JUDGE and bool((labelled.truth != labelled.truth[0]).any())


def _changes(observed: Mapping[str, Estimate], promised: Mapping[str, Estimate]) -> dict[str, Change]:
    changes = {}
    for name in (name for name in observed if name in promised and METRICS[name].ranks):
        gap, side = difference(observed[name], promised[name]), None
        if gap.low is not None and gap.high is not None and not gap.low <= 0 <= gap.high:
            side = "better" if (gap.low > 0) == (METRICS[name].better == "higher") else "worse"
        changes[name] = Change(gap, side)
    return changes


def _expected(
    every: Predictions, metrics: Sequence[str], promised: Mapping[str, Estimate], seed: int
) -> dict[str, Estimate]:
    """The mean over labels drawn from the model's own probabilities.

    The interval adds the chance in those labels to that in the promised estimate.
    """
    rng, names = np.random.default_rng(seed), [name for name in metrics if METRICS[name].coefficient is None]
    chosen = replace(every, has_label=None).take(rng.permutation(len(every))[:20_000])
    probabilities = chosen.probabilities
    reached, draws = probabilities.cumsum(axis=1)[:, :-1], []
    for _ in range(np.clip(2_000_000 // probabilities.size, 20, 200)):
        if every.objective.target.any_of:
            truth = rng.random(probabilities.shape) < probabilities
        else:
            truth = (rng.random((len(chosen), 1)) >= reached).sum(axis=1)
        scorer = Scorer(replace(chosen, truth=truth).outcomes)
        draws.append([scorer.value(name) for name in names])
    expected = dict.fromkeys(names, UNDEFINED)
    for name, values in zip(names, np.array(draws).T, strict=True):
        if len(values := values[~np.isnan(values)]) > len(draws) / 2:
            centre, low, high = astuple(promised.get(name, UNDEFINED))
            below, above = (0, 0) if low is None else (centre - low, high - centre)
            value, reach = float(values.mean()), Z * values.std()
            least, most = METRICS[name].range_on(scorer.outcomes)
            expected[name] = Estimate(
                value,
                max(value - math.hypot(reach, below), least),
                min(value + math.hypot(reach, above), most),
            )
    return expected


def _against(
    name: str, every: Predictions, labelled: Predictions, other: Mapping[str, Array], seed: int
) -> Against:
    """`other` has the other model's scores and decisions, for the rows of `every`."""
    metric, alike = every.objective.metric, every.decisions == other["decisions"]
    agreement = float(np.reshape(alike, (len(every), -1)).all(axis=1).mean())
    if not len(labelled):
        return Against(metric.name, UNDEFINED, None, None, name, None, "no row has a label", None, agreement)
    known = every.has_label
    theirs = replace(labelled, scores=other["scores"][known], decisions=other["decisions"][known])
    models = {"model": labelled.outcomes, "other": theirs.outcomes}
    test, better = tester(models, metric.name, labelled.sample, seed)(*models), None
    if test.p_value is not None and test.p_value < LEVEL:
        better = "model" if ((test.difference.value or 0) > 0) == (metric.better == "higher") else "other"
    observed = theirs.estimates(every.objective.headline_metrics, seed)
    return Against(
        metric.name, test.difference, test.p_value, better, name, test.test, test.reason, observed, agreement
    )


def _parts(
    column: str, members: list[tuple[str | None, Array]], every: Predictions, labelled: Predictions, seed: int
) -> list[Part]:
    objective, probabilities = every.objective, every.probabilities
    decisions = required(every.decisions, "decisions")
    positive, scored = objective.target.positive, {}
    if len(labelled):
        names = np.full(len(every), None)
        for value, index in members:
            names[index] = value
        order = pl.Enum(dict.fromkeys(value for value, _ in members if value is not None).keys())
        cells = _texts(names[every.has_label]).cast(order)
        scored = {
            each.value: each for each in labelled.subgroups({column: cells}, objective.headline_metrics, seed)
        }
    if objective.target.any_of:
        right = np.where(decisions, probabilities, 1 - probabilities).prod(axis=1)
    else:
        right = probabilities[np.arange(len(decisions)), decisions]
    return [
        Part(
            column,
            value,
            len(index),
            None if positive is None else float((decisions[index] == positive).mean()),
            float(right[index].mean()),
            scored.get(value),
        )
        for value, index in members
    ]


def _findings(tally: _Tally, labelled: Predictions) -> Iterator[Finding]:
    model, rows = tally.request.model, tally.ours.seen
    yield from (Finding("new_cells", None, message) for message in tally.reader.messages())
    if model.memory is None:
        lacks = "no estimates to compare with, and no distribution of its scores"
        yield Finding(
            "format_1", None, f"This model file is of format 1, which holds {lacks}. {NO_MEMORY_REMEDY}"
        )
    if not model.profile:
        yield Finding(
            "drift_unknown",
            None,
            "Drift cannot be told: the model holds no distributions of its columns. It needs 20 training "
            "rows for those.",
        )
    elif rows < ROWS_TO_JUDGE:
        yield Finding(
            "drift_unknown",
            None,
            f"Drift cannot be told from {counted(rows, 'row')}. Give {ROWS_TO_JUDGE} or more.",
        )
    if 0 < tally.labelled < rows:
        message = (
            f"{rows - tally.labelled:,} of the {rows:,} rows have no label yet, and serve only for drift."
        )
        yield Finding(
            "missing_labels",
            model.target.columns[0],
            f"{message} If labels come sooner for some outcomes, the observed scores are skewed.",
        )
    if tally.labelled and not _comparable(labelled):
        cause = (
            f"Only {counted(tally.labelled, 'row')} had a label"
            if tally.labelled < ROWS_TO_JUDGE
            else "All labelled rows are of one class"
        )
        yield Finding(
            "few_labels",
            model.target.columns[0],
            f"{cause}, so the observed scores are not judged against the promised. Wait for more.",
        )
    if tally.labelled and (weight := tally.roles.get("weight")) and weight not in tally.cells.arrays:
        message = (
            f'{tally.name} lacks "{weight}", so its rows count alike, where the promised scores are weighted.'
        )
        yield Finding("not_applied", weight, f"{message} Add that column.")
    yield from new_class_findings(tally.new_classes, tally.labelled, model.target, tally.name, "row")
    if (known := tally.request.training) and tally.in_training:
        # Beyond what rows that merely have the same values would give.
        by_chance = max(known.repeated_share, 1 / len(known.hashes))
        noise = 2 * Z * math.sqrt(by_chance * (1 - by_chance) * (1 / rows + 2 / len(known.hashes)))
        if tally.in_training / rows > by_chance + noise:
            message = (
                f"{tally.in_training:,} of the {rows:,} rows were in training, so the observed scores are "
                "too good."
            )
            yield Finding("test_overlap", None, f"{message} Check on rows that the model has not seen.")
    if rows > tally.ours.size:
        message = (
            f"Drift is counted over all {rows:,} rows. The estimates, subgroups and periods rest on a "
            f"random {tally.ours.size:,} of them."
        )
        yield Finding("sampled", None, message)
