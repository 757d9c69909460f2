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
from tenfold.inference.intervals import UNDEFINED, Estimate
from tenfold.inference.paired import tester
from tenfold.inference.requirements import NO_DRIFT, Judgement, Requirement, judge, required_metrics
from tenfold.inference.sample_size import ROWS_TO_CLEAR, ROWS_TO_JUDGE
from tenfold.inference.subgroups import Subgroup, periods_of, subgroups_of
from tenfold.monitoring.drift import ASKED, Alarm, Drift, Shift, any_drift, decision_shift, score_shift
from tenfold.monitoring.next_steps import Commands
from tenfold.monitoring.outcome import (
    Change,
    Contest,
    Outcome,
    Standing,
    Step,
    actions_of,
    can_be_judged,
    changes_of,
    contest_of,
    judging_metrics,
    standing_of,
)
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
CELLS_FOR_PERIODS = 4_000_000  # that are kept until the periods are known
TOO_FEW = "the rows are too few to tell"
UNJUDGED = {"no_labels": "no row has a label", "training_rows": "rows from training are no fair test"}


@dataclass(frozen=True)
class _OfColumn:
    column: str


@dataclass(frozen=True)
class ColumnShift(Shift, _OfColumn):
    """The last base's fields come first, so `column` leads in the JSON."""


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
    left_out: int  # labelled rows on which either was trained
    unverified: list[str]  # model or other, if it cannot be told whether it was trained on these rows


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
class Period(Part):
    period: str | None
    drifted: bool | None  # None if the rows are too few to tell
    distance: float | None  # of the column that moved most
    drift: list[ColumnShift]  # of the columns that drifted
    score_drift: Shift | None
    decision_drift: Shift | None
    observed: dict[str, Estimate] | None
    worse: list[str]  # the metrics of `judged_by` in which it fell short of the promise, beyond chance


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
    outcome: Outcome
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
    periods: list[Period]
    requirements: list[Judgement]
    findings: list[Finding]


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
    commands: Commands


@dataclass(frozen=True, eq=False)
class Request:
    model: FittedModel
    against: FittedModel | None = None
    by: Sequence[str] = ()
    time: str | None = None
    requirements: Sequence[Requirement] = ()
    training: TrainingRows | None = None  # where a run folder has them
    others_training: TrainingRows | None = None
    seed: int = 0
    roles: Mapping[str, str] = field(default_factory=dict)  # in place of the model's; "none" for no column
    threshold: Threshold | None = None  # the aim for a new rule, in place of the model's
    options: Mapping[str, Any] = field(default_factory=dict)  # as they were given, for the next commands

    @property
    def trainings(self) -> tuple[TrainingRows | None, TrainingRows | None]:
        return self.training, self.others_training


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
    left_out, unverified = 0, list[str]()
    if request.against and tally.labelled:
        every, left_out, unverified = _without_training_rows(every, tally)
    labelled = every.labelled
    if len(labelled):
        places = np.flatnonzero(required(every.has_label, "labels"))
        labelled = replace(labelled, **read_roles(cells, tally.roles, places))
    promised = {name: Estimate(**each) for name, each in memory.promised.items()} if memory else {}
    observed = labelled.estimates(metrics, seed) if len(labelled) else {}
    drift = _by_urgency(tally.drift.shifts(ASKED, tally.reader.new_levels), model)
    own = _own_shifts(model, tally.scores, tally.score_total / rows, tally.decisions, ASKED)
    periods = _periods(request.time, tally, every, labelled, promised) if request.time else []
    against, contest = None, None
    if request.against:
        against, contest = _against(request.against.name, every, labelled, tally.theirs.arrays, seed)
        against = replace(against, left_out=left_out, unverified=unverified)

    seen = request.training is not None and request.training.exceeds_chance(tally.in_training, rows)
    if seen and len(labelled) and not request.against:
        standing = Standing("training_rows", judging_metrics(objective.metric_name, promised))
    else:
        held_out, worse = sum(memory.scores[0]) if memory else math.inf, any(each.worse for each in periods)
        standing = standing_of(labelled, observed, promised, held_out, worse, seed)
    roles = {role: name for role, name in tally.roles.items() if name in tally.cells.arrays}
    commands = Commands(request.options, model, objective, tally.unread, roles)
    moved = any(each.drifted for each in drift) or any(each.drift for each in periods)
    outcome = Outcome(
        **vars(standing),
        drifted=any(each.drifted for each in periods) or _any_drift(drift, own),
        against=contest,
        next_steps=[
            Step(action, commands.words(action))
            for action in actions_of(standing.performance, moved, contest, not seen)
        ],
    )
    summary = CheckSummary(
        format=FORMAT,
        model=model.name,
        data=tally.name,
        target=list(target.columns),
        positive=None if target.positive is None else target.names[target.positive],
        metric=objective.metric_name,
        rows=rows,
        labelled=tally.labelled - left_out,
        outcome=outcome,
        drift=drift,
        score_drift=own[0],
        decision_drift=own[1],
        promised=promised if memory else None,
        expected=_expected(every, metrics, promised, seed),
        observed=observed or None,
        changes=changes_of(observed, promised) if outcome.guess else {},
        beats_baseline=outcome.guess.beaten if outcome.guess else None,
        against=against,
        by=[
            part
            for name in request.by
            for part in _parts(name, subgroups_of(cells_of(cells.frame, name)), every, labelled, seed)
        ],
        periods=periods,
        requirements=_judgements(request.requirements, outcome, observed),
        findings=list(_findings(tally, labelled, seen)),
    )
    columns = [*(each.name for each in model.read_columns), *tally.roles.values()]
    sample = replace(model.schema.blank(), values=tally.drift.values)
    return Checked(
        summary, labelled, columns, model, every, sample, roles, request.training is not None, commands
    )


def _judgements(
    requirements: Sequence[Requirement], outcome: Outcome, observed: Mapping[str, Estimate]
) -> list[Judgement]:
    """What the outcome leaves untold meets nothing, and says why."""
    found = judge(requirements, observed if outcome.guess else {}, outcome.facts)
    for at, each in enumerate(requirements):
        if found[at].value is None and (each.name in outcome.facts or not outcome.guess):
            reason = TOO_FEW if each.name == NO_DRIFT else UNJUDGED.get(outcome.performance, TOO_FEW)
            found[at] = replace(found[at], reason=reason)
    return found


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
        self.others_reader = InputReader(other.schema) if other else None
        self.rows = Reservoir(size)  # each one's position, and whether the two models were trained on it
        self.labelled_by_training = np.zeros((2, 2), dtype=int)  # [in the model's, in the other's]
        # No larger than the others, so that it keeps only rows which they keep too.
        self.values = Reservoir(min(size, CELLS_FOR_PERIODS // (len(model.schema.columns) + 1)))
        self.unread: list[str] = []
        self.labelled = self.in_training = self.in_others_training = 0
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
        if request.time:
            cells[request.time] = texts(table.find(request.time, "--time"))
        used = {table.match(each) for each in (*(each.name for each in model.read_columns), *target.columns)}
        self.unread = [name for name in table.frame.columns if name not in used]
        if cells:
            self.cells.add(cells)
        block, truth = model.read(table, source, self.reader), self._truth(table)
        ours = predict(model, self.objective, table, truth, block, self.reader)
        positions = self.ours.seen + np.arange(len(block))
        if request.time:
            self.values.add({"values": block.values, "positions": positions})
        self.ours.add(ours.arrays)
        if (other := request.against) and (order := self.order) is not None:
            scores = other.probabilities(other.read(table, source, self.others_reader))
            decided = other.decide(scores, table)
            decided = decided[:, order] if target.any_of else np.argsort(order)[decided]
            self.theirs.add({"scores": scores[:, order], "decisions": decided})
        trained = [
            known.contain(reader.parsed) if known and reader else np.zeros(len(block), dtype=bool)
            for known, reader in zip(request.trainings, (self.reader, self.others_reader), strict=True)
        ]
        self.in_training += int(trained[0].sum())
        self.in_others_training += int(trained[1].sum())
        np.add.at(self.labelled_by_training, tuple(each[ours.has_label] * 1 for each in trained), 1)
        self.rows.add({"positions": positions, "trained": np.column_stack(trained)})
        self.drift.add(block)
        self.score_total += float(leading_scores(ours.probabilities, target.positive).sum())
        self.scores += score_counts(ours.probabilities, target.positive)
        self.decisions += decision_counts(required(ours.decisions, "decisions"), len(target.classes))

    def cells_table(self) -> Table:
        """The sampled rows' subgroups, times, weights and groups."""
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


def _by_urgency(shifts: Mapping[str, Shift], model: FittedModel) -> list[ColumnShift]:
    """Those that drifted first, and among them those that the model leans on most."""
    places = {name: at for at, name in enumerate(model.memory.importance if model.memory else ())}
    return sorted(
        (ColumnShift(name, **vars(shift)) for name, shift in shifts.items()),
        key=lambda each: (not each.drifted, places.get(each.column, math.inf), -(each.distance or 0)),
    )


def _own_shifts(
    model: FittedModel, scores: Array, mean: float, decisions: Array, alarm: Alarm
) -> tuple[Shift | None, Shift | None]:
    """Of the scores and the decisions, from their counts and the mean score."""
    memory, names, positive = model.memory, model.target.names, model.target.positive
    if memory is None:
        return None, None
    subject = "the highest probability" if positive is None else f'the probability of "{names[positive]}"'
    return score_shift(np.array(memory.scores), scores, mean, subject, alarm), (
        decision_shift(np.array(memory.decisions[0]), decisions, names, positive, alarm)
        if memory.decisions
        else None
    )


def _any_drift(columns: Sequence[Shift], own: Iterable[Shift | None]) -> bool | None:
    """A model that holds no distributions of its columns cannot clear them."""
    drifted = any_drift([*columns, *filter(None, own)])
    return drifted if drifted or columns else None


def _periods(
    column: str, tally: _Tally, every: Predictions, labelled: Predictions, promised: Mapping[str, Estimate]
) -> list[Period]:
    """All periods together raise half as many false alarms as the whole does."""
    model, target, kept = tally.request.model, every.objective.target, tally.values.arrays
    members, periods = periods_of(_texts(tally.cells.arrays[column])), []
    tests, metrics = 2 * len(members), judging_metrics(every.objective.metric_name, promised)
    parts, alarm = _parts(column, members, every, labelled, tally.request.seed), ASKED.shared(tests)
    for part, (_, index) in zip(parts, members, strict=True):
        rows, drift = every.take(index), Drift(model.profile)
        if (inside := np.isin(kept["positions"], tally.rows.arrays["positions"][index])).any():
            drift.add(replace(model.schema.blank(), values=kept["values"][inside]))
        columns = _by_urgency(drift.shifts(alarm, {}), model)
        own = _own_shifts(
            model,
            score_counts(rows.probabilities, target.positive),
            float(leading_scores(rows.probabilities, target.positive).mean()),
            decision_counts(required(rows.decisions, "decisions"), len(target.classes)),
            alarm,
        )
        observed = part.labelled.estimates if part.labelled and can_be_judged(rows.labelled) else {}
        changes = changes_of(observed, promised, tests)
        periods.append(
            Period(
                **vars(part),
                period=part.value,
                drifted=_any_drift(columns, own),
                distance=max((each.distance or 0 for each in columns), default=None),
                drift=[each for each in columns if each.drifted],
                score_drift=own[0],
                decision_drift=own[1],
                observed=observed or None,
                worse=[
                    name for name in metrics if name in changes and changes[name].beyond_chance == "worse"
                ],
            )
        )
    return periods


def _without_training_rows(every: Predictions, tally: _Tally) -> tuple[Predictions, int, list[str]]:
    """With no label for a row on which either model was trained.

    Also gives the number of those, and the models whose training rows cannot be told from new ones.
    """
    found = (tally.in_training, tally.in_others_training)
    told = [
        known is not None and known.are_copies(count, tally.ours.seen)
        for known, count in zip(tally.request.trainings, found, strict=True)
    ]
    trained = (tally.rows.arrays["trained"] & told).any(axis=1)
    every = replace(every, has_label=required(every.has_label, "labels") & ~trained)
    left = int(tally.labelled_by_training[: 2 - told[0], : 2 - told[1]].sum())
    if left < tally.labelled and not can_be_judged(every.labelled):
        raise TenfoldError(
            f"Of the {counted(tally.labelled, 'labelled row')} of {tally.name}, {tally.labelled - left:,} "
            f"trained one model or the other, which leaves too few to compare them on. Give rows "
            f"that neither has seen: {ROWS_TO_CLEAR} or more, with {ROWS_TO_JUDGE} of each class."
        )
    pairs = zip(("model", "other"), tally.request.trainings, told, strict=True)
    unverified = [name for name, known, copies in pairs if not (known and known.complete and copies)]
    return every, tally.labelled - left, unverified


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
) -> tuple[Against, Contest]:
    """`other` has the other model's scores and decisions, for the rows of `every`."""
    metric, alike = every.objective.metric, every.decisions == other["decisions"]
    agreement = float(np.reshape(alike, (len(every), -1)).all(axis=1).mean())
    untested = Against(metric.name, UNDEFINED, None, None, name, None, TOO_FEW, None, agreement, 0, [])
    if not len(labelled):
        return replace(untested, reason=UNJUDGED["no_labels"]), "too_few_rows"
    known = every.has_label
    theirs = replace(labelled, scores=other["scores"][known], decisions=other["decisions"][known])
    observed = theirs.estimates(every.objective.headline_metrics, seed)
    if not can_be_judged(labelled):
        return replace(untested, observed=observed), "too_few_rows"
    models = {"model": labelled.outcomes, "other": theirs.outcomes}
    test = tester(models, metric.name, labelled.sample, seed)(*models)
    contest = contest_of(test, labelled, observed[metric.name])
    return replace(
        untested,
        difference=test.difference,
        p_value=test.p_value,
        better={"better": "model", "worse": "other"}.get(contest),
        test=test.test,
        reason=test.reason,
        observed=observed,
    ), contest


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


def _findings(tally: _Tally, labelled: Predictions, seen: bool) -> Iterator[Finding]:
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
    elif (fewest := min(rows, sum(model.profile[0].counts))) < ROWS_TO_CLEAR:
        few, remedy = ("row", "Give") if fewest == rows else ("training row", "Train on")
        message = f"Only a gross drift would show in {counted(fewest, few)}."
        yield Finding("drift_unknown", None, f"{message} {remedy} {ROWS_TO_CLEAR} or more to rule one out.")
    if 0 < tally.labelled < rows:
        message = (
            f"{rows - tally.labelled:,} of the {rows:,} rows have no label yet, and serve only for drift."
        )
        yield Finding(
            "missing_labels",
            model.target.columns[0],
            f"{message} If labels come sooner for some outcomes, the observed scores are skewed.",
        )
    if tally.labelled and not can_be_judged(labelled):
        cause = (
            f"Only {counted(tally.labelled, 'row')} had a label"
            if tally.labelled < 2 * ROWS_TO_JUDGE
            else f"Under {ROWS_TO_JUDGE} of the labelled rows differ from the rest in their class"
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
    if seen and not tally.request.against:
        message = f"{tally.in_training:,} of the {rows:,} rows were in training, so the observed scores are"
        yield Finding("test_overlap", None, f"{message} too good. Check on rows that the model has not seen.")
    if rows > tally.ours.size:
        message = (
            f"Drift is counted over all {rows:,} rows. The estimates, subgroups and periods rest on a "
            f"random {tally.ours.size:,} of them."
        )
        yield Finding("sampled", None, message)
    if tally.values.size < min(tally.values.seen, tally.ours.size):
        message = f"The columns' drift by period rests on a random {tally.values.size:,} of the rows."
        yield Finding("sampled", None, message)
