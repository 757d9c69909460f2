"""`check`: whether a fitted model is still right for new rows, which are read a batch at a time."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.table import Table, cells_of
from tenfold.data.target import MOST_CLASSES, Target, label_cells
from tenfold.data.task import read_weights
from tenfold.errors import TenfoldError, counted, listing
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import UNDEFINED, Estimate, difference
from tenfold.inference.pairs import LEVEL, beats_guessing, tester
from tenfold.inference.requirements import (
    BEATS_BASELINE,
    NO_DRIFT,
    Judgement,
    Requirement,
    judge,
    required_metrics,
)
from tenfold.inference.subgroups import Subgroup, periods_of, subgroups_of
from tenfold.monitoring.drift import ASKED, FEWEST_ROWS, Drift, Reservoir, Shift, decision_shift, score_shift
from tenfold.monitoring.test_set import (
    Predicted,
    TrainingRows,
    new_class_findings,
    new_outcomes,
    read_truth,
    repeated_share,
)
from tenfold.runtime.decisions import read_amounts
from tenfold.runtime.memory import decision_counts, leading_scores, score_counts
from tenfold.runtime.model import FORMAT_1_REMEDY, FittedModel
from tenfold.runtime.schema import InputReader
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.decisions import Costs
from tenfold.scoring.metrics import METRICS, Scorer, find_metric
from tenfold.training.objective import Objective

FORMAT = 1
# Drift is counted over all rows. Estimates rest on a sample, which bounds the memory.
MOST_ROWS, MOST_CELLS = 200_000, 4_000_000
SIMULATED_ROWS, SIMULATED_CELLS, SIMULATIONS = 20_000, 2_000_000, range(20, 201)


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
        return any(each.drifted for each in shifts) if self.drift and self.rows >= FEWEST_ROWS else None


@dataclass(frozen=True, eq=False)
class Checked:
    summary: CheckSummary
    target: Target
    predicted: Predicted | None  # of the labelled rows
    columns: list[str]  # that the model reads, or that have a role


@dataclass(frozen=True, eq=False)
class Request:
    model: FittedModel
    against: FittedModel | None = None
    by: Sequence[str] = ()
    time: str | None = None
    requirements: Sequence[Requirement] = ()
    training: TrainingRows | None = None  # where a run folder has them
    seed: int = 0


@dataclass(eq=False)
class _Tally:
    """All that is kept of the batches."""

    reader: InputReader
    drift: Drift
    sample: Reservoir
    name: str = ""
    labelled: int = 0
    in_training: int = 0
    score_total: float = 0.0
    scores: Any = 0
    decisions: Any = 0
    new_classes: Counter[str] = field(default_factory=Counter)


def check_tables(tables: Iterable[Table], source: Any, request: Request) -> Checked:
    model, memory, objective = request.model, request.model.memory, _objective(request.model)
    target, seed = model.target, request.seed
    metrics = list(dict.fromkeys([*objective.validation_metrics, *required_metrics(request.requirements)]))
    for name in metrics:
        find_metric(name, objective.empty())
    tally = _read(tables, source, request, objective)
    rows = tally.sample.arrays
    predicted = _predicted(rows, objective, "probabilities", "decisions", tally.name, model)
    promised = {name: Estimate(**each) for name, each in memory.promised.items()} if memory else None
    observed = predicted.estimates(metrics, seed) if predicted else None
    changes = _changes(observed or {}, promised or {}) if _comparable(rows) else {}
    shifts = tally.drift.shifts(ASKED, tally.reader.new_levels)
    leaning = {name: at for at, name in enumerate(memory.importance if memory else ())}
    order = sorted(
        shifts,
        key=lambda name: (
            not shifts[name].drifted,
            leaning.get(name, math.inf),
            -(shifts[name].distance or 0),
        ),
    )
    subject = (
        "the highest probability"
        if target.positive is None
        else f'the probability of "{target.names[target.positive]}"'
    )
    summary = CheckSummary(
        format=FORMAT,
        model=model.name,
        data=tally.name,
        target=list(target.columns),
        positive=None if target.positive is None else target.names[target.positive],
        metric=objective.metric_name,
        rows=tally.sample.seen,
        labelled=tally.labelled,
        drift=[ColumnShift(name, **vars(shifts[name])) for name in order],
        score_drift=score_shift(
            np.array(memory.scores), tally.scores, tally.score_total / tally.sample.seen, subject
        )
        if memory
        else None,
        decision_drift=decision_shift(
            np.array(memory.decisions), tally.decisions, target.names, target.positive
        )
        if memory and memory.decisions
        else None,
        promised=promised,
        expected=_expected(rows, objective, metrics, promised or {}, seed),
        observed=observed,
        changes=changes,
        beats_baseline=beats_guessing(predicted.outcomes, predicted.sample, seed) if predicted else None,
        against=_against(request.against, rows, predicted, objective, tally.name, request)
        if request.against
        else None,
        by=[
            part
            for name in request.by
            for part in _parts(name, subgroups_of, rows, predicted, objective, seed)
        ],
        periods=_parts(request.time, periods_of, rows, predicted, objective, seed) if request.time else [],
        requirements=[],
        findings=list(_findings(tally, request)),
    )
    facts = {
        BEATS_BASELINE: summary.beats_baseline,
        NO_DRIFT: None if summary.drifted is None else not summary.drifted,
    }
    columns = [*(each.name for each in model.read_columns), *(memory.roles.values() if memory else ())]
    summary = replace(summary, requirements=judge(request.requirements, observed or {}, facts))
    return Checked(summary, target, predicted, columns)


def _objective(model: FittedModel) -> Objective:
    if memory := model.memory:
        return Objective(model.target, memory.metric, Costs.from_json(memory.costs), beta=memory.beta)
    rule = model.rule
    if rule.costs is None or rule.thresholds is not None:
        return Objective(model.target)
    return Objective(model.target, "cost", rule.row_costs or Costs(rule.costs[None]))


def _read(tables: Iterable[Table], source: Any, request: Request, objective: Objective) -> _Tally:
    model, other, target = request.model, request.against, request.model.target
    order = _class_order(target, other.target) if other else None
    size = min(MOST_ROWS, MOST_CELLS // len(target.classes))
    tally = _Tally(InputReader(model.schema), Drift(model.profile), Reservoir(size))
    for table in tables:
        tally.name = table.name
        named = {name: table.find(name, "--by") for name in request.by}
        named |= {request.time: table.find(request.time, "--time")} if request.time else {}
        roles = model.memory.roles.values() if model.memory else ()
        named |= {name: found for name in roles if (found := table.match(name))}
        rows = {
            f"cells of {name}": cells_of(table.frame, found).cast(pl.String).to_numpy()
            for name, found in named.items()
        }
        block = model.read(table, source, tally.reader)
        probabilities = model.probabilities(block)
        decisions = model.decide(probabilities, table, tally.reader)
        rows |= {"probabilities": probabilities, "decisions": decisions, **_labels(table, target, tally)}
        if objective.row_costs:
            rows["amounts"] = read_amounts(objective.row_costs, table)
        if other is not None and order is not None:
            theirs = other.probabilities(other.read(table, source))
            decided = other.decide(theirs, table)
            rows["other probabilities"] = theirs[:, order]
            rows["other decisions"] = decided[:, order] if target.any_of else np.argsort(order)[decided]
        if known := request.training:
            tally.in_training += int(np.isin(known.keys_of(table), known.keys).sum())
        tally.drift.add(block)
        tally.sample.add(rows)
        tally.score_total += float(leading_scores(probabilities, target.positive).sum())
        tally.scores += score_counts(probabilities, target.positive)
        tally.decisions += decision_counts(decisions, len(target.classes))
    if not tally.sample.seen:
        raise TenfoldError(f"{tally.name} has no rows. Give the rows to check.")
    if tally.labelled and tally.new_classes.total() == tally.labelled:
        raise TenfoldError(
            f"No label in {tally.name} is a class of the model: it has {listing(tally.new_classes, 4)}, "
            f"and the classes are {listing(target.names)}. Spell them alike, or leave the column out."
        )
    return tally


def _labels(table: Table, target: Target, tally: _Tally) -> dict[str, Array]:
    height = table.frame.height
    labelled = np.zeros(height, dtype=bool)
    truth = (
        np.zeros((height, len(target.classes)), dtype=bool) if target.any_of else np.zeros(height, dtype=int)
    )
    present = [name for name in map(table.match, target.columns) if name is not None]
    if any(label_cells(table, name).is_not_null().any() for name in present):
        rows, codes, new = read_truth(table, target)
        labelled[rows], truth[rows] = True, codes
        tally.labelled += len(rows)
        tally.new_classes.update(label if len(tally.new_classes) < MOST_CLASSES else "..." for label in new)
    return {"labelled": labelled, "truth": truth}


def _class_order(target: Target, other: Target) -> Array:
    """Where each class is among the other model's."""
    codes = [other.match(name) for name in target.names]
    if target.any_of != other.any_of or set(codes) != set(range(len(other.classes))):
        raise TenfoldError(
            f"--against needs a model of the same classes, but it has {listing(other.names)} and this one "
            f"{listing(target.names)}. Check each on its own."
        )
    return np.array(codes)


def _predicted(
    rows: Mapping[str, Array],
    objective: Objective,
    probabilities: str,
    decisions: str,
    name: str,
    model: FittedModel,
) -> Predicted | None:
    """`probabilities` and `decisions` are keys of the rows."""
    kept = {key: each[rows["labelled"]] for key, each in rows.items()}
    if not len(kept["truth"]):
        return None
    outcomes = new_outcomes(
        objective, kept["truth"], kept[probabilities], kept[decisions], kept.get("amounts")
    )
    roles, weights, groups = model.memory.roles if model.memory else {}, None, None
    if (key := f"cells of {roles.get('weight')}") in rows and "weight" in roles:
        table = Table(name, pl.DataFrame({roles["weight"]: _series(rows[key])}))
        weights = read_weights(table, roles["weight"], np.flatnonzero(rows["labelled"]))
    if (key := f"cells of {roles.get('group')}") in rows and "group" in roles:
        groups = np.unique(kept[key].astype(str), return_inverse=True)[1]
    return Predicted(outcomes, weights, groups)


def _series(cells: Array) -> pl.Series:
    return pl.Series(cells.tolist(), dtype=pl.String)


def _comparable(rows: Mapping[str, Array]) -> bool:
    """Whether the labels are enough, and mixed enough, to be held against the promised estimates."""
    truth = rows["truth"][rows["labelled"]]
    return len(truth) >= FEWEST_ROWS and bool((truth != truth[0]).any())


def _changes(observed: Mapping[str, Estimate], promised: Mapping[str, Estimate]) -> dict[str, Change]:
    changes = {}
    for name in (name for name in observed if name in promised and METRICS[name].ranks):
        gap, side = difference(observed[name], promised[name]), None
        if gap.low is not None and gap.high is not None and not gap.low <= 0 <= gap.high:
            side = "better" if (gap.low > 0) == (METRICS[name].better == "higher") else "worse"
        changes[name] = Change(gap, side)
    return changes


def _expected(
    rows: Mapping[str, Array],
    objective: Objective,
    metrics: Sequence[str],
    promised: Mapping[str, Estimate],
    seed: int,
) -> dict[str, Estimate]:
    """The mean over labels drawn from the model's own probabilities.

    The interval adds the chance in those labels to that in the promised estimate.
    """
    rng, names = np.random.default_rng(seed), [name for name in metrics if METRICS[name].coefficient is None]
    chosen = rng.permutation(len(rows["labelled"]))[:SIMULATED_ROWS]
    probabilities, decisions = rows["probabilities"][chosen], rows["decisions"][chosen]
    amounts = rows["amounts"][chosen] if "amounts" in rows else None
    reached, draws = probabilities.cumsum(axis=1)[:, :-1], []
    for _ in range(min(max(SIMULATED_CELLS // probabilities.size, SIMULATIONS[0]), SIMULATIONS[-1])):
        if objective.target.any_of:
            truth = rng.random(probabilities.shape) < probabilities
        else:
            truth = (rng.random((len(chosen), 1)) >= reached).sum(axis=1)
        scorer = Scorer(objective.outcomes(truth, probabilities, decisions, None, amounts))
        draws.append([scorer.value(name) for name in names])
    expected = dict.fromkeys(names, UNDEFINED)
    for name, values in zip(names, np.array(draws).T, strict=True):
        if len(values := values[~np.isnan(values)]) > len(draws) / 2:
            centre, low, high = astuple(promised.get(name, UNDEFINED))
            below, above = (0, 0) if low is None else (centre - low, high - centre)
            value, reach, (least, most) = (
                float(values.mean()),
                Z * values.std(),
                METRICS[name].range_on(scorer.outcomes),
            )
            expected[name] = Estimate(
                value,
                max(value - math.hypot(reach, below), least),
                min(value + math.hypot(reach, above), most),
            )
    return expected


def _against(
    other: FittedModel,
    rows: Mapping[str, Array],
    ours: Predicted | None,
    objective: Objective,
    name: str,
    request: Request,
) -> Against:
    metric, alike = objective.metric, rows["decisions"] == rows["other decisions"]
    agreement = float(alike.reshape(len(alike), -1).all(axis=1).mean())
    theirs = _predicted(rows, objective, "other probabilities", "other decisions", name, request.model)
    if ours is None or theirs is None:
        return Against(
            metric.name, UNDEFINED, None, None, other.name, None, "no row has a label", None, agreement
        )
    models = {"model": ours.outcomes, "other": theirs.outcomes}
    test, better = tester(models, metric.name, ours.sample, request.seed)(*models), None
    if test.p_value is not None and test.p_value < LEVEL:
        better = "model" if ((test.difference.value or 0) > 0) == (metric.better == "higher") else "other"
    observed = theirs.estimates(objective.headline_metrics, request.seed)
    return Against(
        metric.name,
        test.difference,
        test.p_value,
        better,
        other.name,
        test.test,
        test.reason,
        observed,
        agreement,
    )


def _parts(
    column: str,
    split: Callable[[pl.Series], list[tuple[str | None, Array]]],
    rows: Mapping[str, Array],
    predicted: Predicted | None,
    objective: Objective,
    seed: int,
) -> list[Part]:
    members, positive = split(_series(rows[f"cells of {column}"])), objective.target.positive
    probabilities, decisions, scored = rows["probabilities"], rows["decisions"], {}
    if predicted is not None:
        names = np.full(len(decisions), None)
        for value, index in members:
            names[index] = value
        order = pl.Enum(dict.fromkeys(value for value, _ in members if value is not None).keys())
        cells = _series(names[rows["labelled"]]).cast(order)
        scored = {
            each.value: each
            for each in predicted.subgroups({column: cells}, objective.headline_metrics, seed)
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


def _findings(tally: _Tally, request: Request) -> Iterator[Finding]:
    model, rows = request.model, tally.sample.seen
    yield from (Finding("new_cells", None, message) for message in tally.reader.messages())
    if model.memory is None:
        lacks = "no estimates to compare with, and no distribution of its scores"
        yield Finding(
            "format_1", None, f"This model file is of format 1, which holds {lacks}. {FORMAT_1_REMEDY}"
        )
    if not model.profile:
        yield Finding(
            "drift_unknown",
            None,
            "Drift cannot be told: the model holds no distributions of its columns. It needs 20 training "
            "rows for those.",
        )
    elif rows < FEWEST_ROWS:
        yield Finding(
            "drift_unknown",
            None,
            f"Drift cannot be told from {counted(rows, 'row')}. Give {FEWEST_ROWS} or more.",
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
    if tally.labelled and not _comparable(tally.sample.arrays):
        cause = (
            f"Only {counted(tally.labelled, 'row')} had a label"
            if tally.labelled < FEWEST_ROWS
            else "All labelled rows are of one class"
        )
        yield Finding(
            "few_labels",
            model.target.columns[0],
            f"{cause}, so the observed scores are not judged against the promised. Wait for more.",
        )
    weight = model.memory and model.memory.roles.get("weight")
    if tally.labelled and weight and f"cells of {weight}" not in tally.sample.arrays:
        message = (
            f'{tally.name} lacks "{weight}", so its rows count alike, where the promised scores are weighted.'
        )
        yield Finding("not_applied", weight, f"{message} Add that column.")
    yield from new_class_findings(tally.new_classes, model.target, "row")
    if (known := request.training) and tally.in_training:
        # Beyond what rows that merely have the same values would give.
        by_chance = max(repeated_share(known.keys), 1 / len(known.keys))
        noise = 2 * Z * math.sqrt(by_chance * (1 - by_chance) * (1 / rows + 2 / len(known.keys)))
        if tally.in_training / rows > by_chance + noise:
            message = (
                f"{tally.in_training:,} of the {rows:,} rows were in training, so the observed scores are "
                "too good."
            )
            yield Finding("test_overlap", None, f"{message} Check on rows that the model has not seen.")
    if rows > tally.sample.size:
        message = (
            f"Drift is counted over all {rows:,} rows. The estimates, subgroups and periods rest on a "
            f"random {tally.sample.size:,} of them."
        )
        yield Finding("sampled", None, message)
