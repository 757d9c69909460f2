"""On a cluster, boosting on all rows challenges the sample's winner.

Three parts of the table are kept out of its fit: to calibrate it, to choose, and to score the choice.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold.comparison.cluster_fit import Recipe, fit_on_cluster
from tenfold.comparison.delivery import assemble
from tenfold.comparison.held_out import HeldOut, cross_fit, cross_fit_rule
from tenfold.comparison.sample import LATEST_SHARE, Sample, usual_rows
from tenfold.comparison.setup import Setup
from tenfold.comparison.unsampled import described, taken_outside
from tenfold.comparison.verdict import AllRows, Unsampled, Verdict
from tenfold.data.parquet import ParquetFiles
from tenfold.data.source import copied, stacked
from tenfold.data.table import Table
from tenfold.errors import TenfoldError
from tenfold.evaluation.labels import read_truth
from tenfold.evaluation.predictions import Predictions, predict
from tenfold.inference.selection import signed_score
from tenfold.learners.boosting import Boosting
from tenfold.learners.candidate import Candidate
from tenfold.learners.catalog import LEARNERS
from tenfold.learners.learner import FitContext, FitSize
from tenfold.runtime.decisions import read_amounts
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import InputReader, with_matrices
from tenfold.scoring.metrics import Scorer
from tenfold.scoring.outcomes import Outcomes
from tenfold.training.fit import FittedEstimator, FittedPipeline, Split, prepare
from tenfold.training.model_spec import ModelSpec
from tenfold.training.operations import Member
from tenfold.validation.cluster import connected
from tenfold.validation.splits import SplitPlan, periods

NAME = "boosting(all rows)"
PART_SHARE = 0.1  # of the rows outside the sample, at most
FEWEST_ROWS = 100  # in a part

KeptRows = tuple[Table, dict[str, Any]]  # with their weights and groups


@dataclass(frozen=True, eq=False)
class Challenge:
    model: FittedModel
    held: HeldOut  # the rows that calibrated it
    outcomes: Outcomes  # on those, cross-fitted
    unsampled: Unsampled  # of the model that was chosen
    chosen: bool

    def amended(self, verdict: Verdict) -> Verdict:
        verdict = replace(verdict, unsampled=self.unsampled)
        if not self.chosen:
            return verdict
        return replace(
            verdict,
            delivered=NAME,
            estimates=self.unsampled.estimates,
            blend={},
            embeds_training_rows=False,
            final="all_rows",
        )


def challenge(setup: Setup, sample: Sample, winner: FittedModel, deadline: float) -> Challenge:
    """Raises a TenfoldError that says, as a clause, why it could not be done."""
    objective, design, files = setup.objective, sample.design, sample.source
    assert isinstance(files, ParquetFiles)
    if objective.target.any_of:
        raise TenfoldError("it needs one class a row")
    if setup.options.deploy == "sql":
        raise TenfoldError("it would be too long as SQL")
    candidate = _candidate(setup, sample.table_rows)
    prepared = prepare(candidate, setup.problem.rows)
    assert prepared.encoder is not None
    recipe = Recipe(
        design, _kept_out(sample), sample.source.options, setup.schema, prepared.encoder, objective.target
    )
    calibrating, choosing, scoring = _three_parts(sample, recipe)

    width, classes = prepared.matrix.shape[1], len(objective.target.classes)
    context = FitContext(
        FitSize(sample.table_rows, width, width, classes), setup.problem.seed, prepared.kinds
    )
    boosting = candidate.learner.build(candidate.settings, context)
    if not isinstance(boosting, Boosting):
        raise TenfoldError("LightGBM cannot load")
    frame = setup.task.frame
    weights = design.own_weights(replace(calibrating[0], frame=frame), np.arange(frame.height))
    with connected(setup.options.scheduler) as client:
        rows = fit_on_cluster(
            client, recipe, files.parts(), replace(prepared, weights=weights), boosting, deadline
        )
    pipeline = FittedPipeline(prepared.encoder, [FittedEstimator(boosting, np.arange(classes))])
    model, held, outcomes = _calibrated(setup, candidate, pipeline, calibrating)

    def predicted(by: FittedModel, part: KeptRows) -> Predictions:
        table, facts = part
        return replace(predict(by, objective, table, read_truth(table, objective.target)), **facts).labelled

    def merit(by: FittedModel) -> float:
        found = predicted(by, choosing)
        return float(
            signed_score(Scorer(found.outcomes, found.weights).value(objective.metric_name), objective.metric)
        )

    chosen = merit(model) > merit(winner)
    ours, theirs = (predicted(each, scoring) for each in ((model, winner) if chosen else (winner, model)))
    unsampled = replace(
        described(sample, len(ours), ours.estimates(setup.reported, setup.options.seed)),
        all_rows=AllRows(
            NAME, rows, chosen, winner.name, theirs.estimates(objective.headline_metrics, setup.options.seed)
        ),
    )
    return Challenge(model, held, outcomes, unsampled, chosen)


def _candidate(setup: Setup, rows: int) -> Candidate:
    """More rows bear larger trees, and more of them. These are rules of thumb."""
    larger = {"rounds": 300, "rate": 0.1, "leaves": min(max(rows // 100_000, 31), 255), "min_leaf": 100}
    settings = LEARNERS["boosting"].defaults | (larger if rows >= 500_000 else {})
    steps = next((each.steps for each in setup.lineup.candidates), setup.options.steps)
    return Candidate(NAME, "boosting", settings, steps=steps)


def _kept_out(sample: Sample) -> float:
    design, outside = sample.design, sample.table_rows - sample.unlabelled - len(sample.positions)
    if design.clock is not None:
        outside = round(LATEST_SHARE * sample.table_rows)
    # Late rows cannot be learned from, so unless their groups go with them, all can be kept.
    most = 1 if design.clock is not None and design.roles.group is None else 3 * PART_SHARE
    return min(3 * usual_rows(sample.size) / max(outside, 1), most)


def _three_parts(sample: Sample, recipe: Recipe) -> list[KeptRows]:
    """In time order, each is later than the last."""
    design, found, turns = sample.design, [], []
    for first, table in sample.source.batches():
        placed = design.place(first, table)
        turn = recipe.turns(placed)
        kept, facts = taken_outside(design, first, table, placed, placed.scorable & (turn < 1))
        found.append((copied(kept.frame), facts))
        turns.append(turn[placed.scorable & (turn < 1)])
    table = replace(table, frame=stacked(table.name, [frame for frame, _ in found]))
    facts = {name: np.concatenate([each[name] for _, each in found]) for name in found[0][1]}
    part_of = (3 * np.concatenate(turns)).astype(int)
    if design.clock and not design.roles.group and len(part_of):
        by_time = periods(design.times(table), 3)
        part_of = by_time if by_time.max() == 2 else part_of
    if np.bincount(part_of, minlength=3).min() < FEWEST_ROWS:
        raise TenfoldError("too few rows lie outside the sample to judge it")
    return [
        (replace(table, frame=table.frame.filter(rows)), {name: each[rows] for name, each in facts.items()})
        for rows in (part_of == part for part in range(3))
    ]


def _calibrated(
    setup: Setup, candidate: Candidate, pipeline: FittedPipeline, part: KeptRows
) -> tuple[FittedModel, HeldOut, Outcomes]:
    """The part stands for the held-out rows of a single split."""
    (table, facts), objective = part, setup.objective
    rows, truth, _ = read_truth(table, objective.target)
    rows, truth = (each[truth < len(objective.target.classes)] for each in (rows, truth))
    amounts = None
    if costs := objective.row_costs:
        amounts = read_amounts(costs, table)[rows]
        amounts = np.where(np.isnan(amounts), costs.means, amounts)
    weights = facts["weights"][rows]
    groups = np.unique(facts["groups"][rows], return_inverse=True)[1] if "groups" in facts else None
    task = replace(
        setup.task, truth=truth, weights=weights / weights.mean(), groups=groups, times=None, amounts=amounts
    )
    held = HeldOut(task, SplitPlan("holdout", (Split(np.arange(len(rows))),), np.zeros_like(rows)), 1)
    member = Member.of(candidate, [pipeline])
    raw = member.scores(with_matrices(InputReader(setup.schema).read(table)).take(rows), held.link)
    [probabilities], learned = cross_fit([raw], held, [setup.calibrates(candidate)], blend=False)
    decisions, rule = cross_fit_rule(probabilities, held, objective)
    spec, outcomes = (
        ModelSpec(NAME, rule, (candidate,), (*learned.calibrators,)),
        held.outcomes(objective, probabilities, decisions),
    )
    members = [replace(member, calibrator=learned.calibrators[0])]
    return (
        assemble(spec, members, held, objective, outcomes, setup.schema, setup.problem.rows.block),
        held,
        outcomes,
    )
