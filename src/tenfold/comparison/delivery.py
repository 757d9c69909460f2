"""The delivered model: its final fits, and the fits that explain it, which run as one batch."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from tenfold.arrays import Array, to_json
from tenfold.comparison.budget import Budget
from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.leaderboard import Standings
from tenfold.comparison.run import Run
from tenfold.comparison.setup import Setup, make_schema
from tenfold.comparison.summary import Explanations
from tenfold.errors import TenfoldError, TenfoldWarning, listing
from tenfold.explain.description import describe_members, separation_findings
from tenfold.explain.equation import equation_json
from tenfold.explain.importance import ImportanceJobs, TableJobs
from tenfold.explain.learning_curves import LAST_DOUBLING, LearningCurveJobs
from tenfold.explain.reasons import make_background, used_columns
from tenfold.explain.scorecard import with_bands
from tenfold.findings.finding import Finding
from tenfold.learners.candidate import OWN, Candidate
from tenfold.monitoring.drift import profile_of
from tenfold.runtime.card import Card
from tenfold.runtime.frame_adapter import FrameAdapter
from tenfold.runtime.memory import Memory, decision_counts, score_counts, set_thresholds
from tenfold.runtime.model import FittedModel, Program
from tenfold.runtime.schema import FeatureBlock, InputSchema
from tenfold.runtime.scores import Link
from tenfold.runtime.unknowns import Unknowns
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.store.model_file import load_model
from tenfold.store.run_folder import MODEL, RunFolder
from tenfold.training.fit import Fit, Job, checked_rows, make_problem
from tenfold.training.model_spec import ModelSpec
from tenfold.training.objective import Objective, operating_points
from tenfold.training.operations import Member, state_model
from tenfold.validation.splits import SplitPlan
from tenfold.workers.executors import Executor, InProcess

# A slower model is not fitted again only so that it can be printed.
MOST_DESCRIBED_SECONDS = 5
DESCRIBED_ROWS = 2000  # on which terms are ranked
BACKGROUND_SOURCE_ROWS = 20_000
TOLERANCE = 1e-6


def deliver(
    setup: Setup, standings: Standings, spec: ModelSpec, executor: Executor, budget: Budget
) -> tuple[FittedModel, Explanations]:
    """Closes the executor, whose memory is then free for stating the model."""
    candidates = {each.name: each for each in setup.lineup.candidates if not each.pretrained}
    finished = [candidates[name] for name in standings.models if name in candidates]
    needed = final_jobs(spec, setup.plan)
    on_all_rows = {job.candidate: job for job in needed if job.split is None}
    described = {
        each.name: on_all_rows.get(each) or Job(each, None, keep=True)
        for each in _readable(setup, spec, finished)
    }
    importance, curves = ImportanceJobs(setup.problem, setup.plan, spec), None
    learns_here = not standings.models[spec.name].pretrained
    if setup.options.curves and learns_here:
        curves = LearningCurveJobs(setup.problem, setup.plan, spec, finished, setup.objective.rule)
    elif setup.sample and learns_here:
        curves = LearningCurveJobs(setup.problem, setup.plan, spec, [], setup.objective.rule, LAST_DOUBLING)
    tables = TableJobs(setup.problem, setup.plan, spec, setup.task.relations)
    extras = [
        *tables.jobs.values(),
        *importance.jobs,
        *(curves.jobs if curves else []),
        *(job for job in described.values() if job not in needed),
    ]
    needed.sort(key=lambda job: -setup.lineup.seconds[job.candidate.name])
    fits, stand_ins = budget.final_fits(needed, extras, standings.race.trials, executor)
    executor.close()

    members, scored = members_of(spec, {job: fits[job] for job in needed}), standings.models[spec.name]
    block = setup.problem.rows.block
    model = assemble(
        spec, members, scored.held, setup.objective, scored.outcomes, setup.schema, block, setup.frame_adapter
    )

    sample = _sample(block, DESCRIBED_ROWS)
    readable = [
        each
        for name, job in described.items()
        if fits[job].fitted
        for each in members_of(standings.models[name].spec, {job: fits[job]})
    ]
    if spec.split_shares and spec.blend is None:
        readable += members
    descriptions = describe_members(readable, setup.schema, setup.task.target, sample)
    findings = separation_findings(
        list({each.name: each for each in (*readable, *members)}.values()), setup.schema
    )
    if stand_ins:
        message = (
            f"There was no time to refit {listing(stand_ins, 4)} to all rows, so the model that one split "
        )
        findings = [
            *findings,
            Finding("time_limit", None, f"{message}fitted is saved. The estimates are of such models."),
        ]
    if spec.is_card and setup.options.final == "average":
        message = f"An average of cards is no card, so {spec.name} is refitted despite --final average."
        findings = [*findings, Finding("not_averaged", None, message)]
    return replace(model, reason_texts=setup.reason_texts), Explanations(
        importance.result(fits),
        tables.result(fits),
        curves.result(fits) if curves else None,
        descriptions,
        findings,
        stand_ins,
    )


def _sample(block: FeatureBlock, rows: int) -> FeatureBlock:
    return block.take(np.random.default_rng(0).permutation(len(block))[:rows])


def _readable(setup: Setup, spec: ModelSpec, finished: list[Candidate]) -> list[Candidate]:
    """The best of each learner that can be printed, and the delivered model if it can."""
    readable = [each for each in finished if each.learner.readable and not each.top_down]
    best = {each.kind: each for each in reversed(readable)}
    named = setup.options.models is not None
    return [
        each
        for at, each in enumerate(readable)
        if each.name == spec.name
        or (
            best[each.kind] is each
            and (named or not at or setup.lineup.seconds[each.name] < MOST_DESCRIBED_SECONDS)
        )
    ]


def averaged(spec: ModelSpec, outcomes: dict[str, Outcomes], held: HeldOut) -> ModelSpec:
    """Each split's model weighs as much as one less its held-out error, smoothed for splits of few rows."""
    weights = np.ones(len(held.rows)) if held.weights is None else held.weights
    shares = []
    for candidate in spec.candidates:
        own = outcomes[candidate.name]
        right = (required(own.decisions, "decisions") == own.truth).reshape(len(weights), -1).mean(axis=1)
        accuracy = (np.bincount(held.splits, right * weights) + 1) / (np.bincount(held.splits, weights) + 2)
        shares.append(tuple((accuracy / accuracy.sum()).tolist()))
    return replace(spec, split_shares=tuple(shares))


def final_jobs(spec: ModelSpec, plan: SplitPlan) -> list[Job]:
    splits = plan.splits[: len(spec.split_shares[0])] if spec.split_shares else [None]
    return [Job(candidate, split, keep=True) for split in splits for candidate in spec.candidates]


def members_of(spec: ModelSpec, fits: dict[Job, Fit]) -> list[Member]:
    """`fits` are those of `final_jobs`, with each candidate's splits in order."""
    members = []
    for at, (candidate, calibrator) in enumerate(zip(spec.candidates, spec.calibrators, strict=True)):
        own = [fit for job, fit in fits.items() if job.candidate is candidate]
        if failure := next((fit.failure for fit in own if fit.failure), None):
            raise TenfoldError(
                f"{candidate.name} failed in its final fit ({failure}). "
                "Leave it out of --models, or choose another model with --deliver."
            )
        shares = spec.split_shares[at] if spec.split_shares else (1.0,)
        pipelines = [fit.fitted for fit in own if fit.fitted]
        members.append(Member.of(candidate, pipelines, shares, calibrator))
    return members


def assemble(
    spec: ModelSpec,
    members: list[Member],
    held: HeldOut,
    objective: Objective,
    outcomes: Outcomes,
    schema: InputSchema,
    training: FeatureBlock,
    frame_adapter: FrameAdapter | None = None,
) -> FittedModel:
    program = state_model(members, spec.blend, held.link, held.task.class_shares, schema)
    if members and not program.estimators:
        _check_operations(program, spec, members, held.link, training)
    learners = [candidate.learner for candidate in spec.candidates]
    sample = _sample(training, DESCRIBED_ROWS)
    takes_frame = any(learner.style is None for learner in learners)
    return FittedModel(
        spec.name,
        objective.target,
        schema,
        program,
        spec.rule,
        partial(dict, describe_members(members, schema, objective.target, sample)),
        embeds_rows=any(learner.embeds_rows for learner in learners),
        frame_adapter=frame_adapter if takes_frame else None,
        operating_points=_operating_points(held, objective, outcomes),
        profile=profile_of(training),
        relations=held.task.relations,
        equation=partial(bytes, equation_json(members, spec.blend, schema, objective.target, sample)),
        unknowns=None if takes_frame or all(each.linear for each in members) else Unknowns.of(training),
        card=_card(members[0], held, outcomes) if spec.is_card else None,
    )


def _card(member: Member, held: HeldOut, outcomes: Outcomes) -> Card | None:
    """None if its training rows had one class."""
    estimator, positive = member.pipelines[0].heads[0].estimator, held.task.target.positive
    probabilities = required(outcomes.probabilities, "probabilities")[:, positive]
    events = held.truth == positive
    return estimator and with_bands(estimator.card(), probabilities, events, held.rows, held.weights)


def remembering(
    model: FittedModel, run: Run, training: FeatureBlock, typical: Array | None = None
) -> FittedModel:
    """With what reasons, sets of classes and `check` need to know of the run.

    Where the rows are not in the table's proportions, `typical` marks those that new rows should resemble.
    """
    held, objective, summary = run.held, run.objective, run.summary
    target, probabilities = (
        objective.target,
        required(run.outcomes[model.name].probabilities, "probabilities"),
    )
    rows = len(held.distinct_rows)
    once = rows / len(held.rows)  # repeats add no evidence
    thresholds = []
    for code in () if target.any_of else range(len(target.classes)):
        own = held.truth == code
        weights = None if held.weights is None else held.weights[own]
        distinct = int(np.count_nonzero(np.bincount(held.rows[own])))
        thresholds.append(set_thresholds(probabilities[own, code], weights, distinct))
    decisions = model.rule.decide(probabilities, held.amounts)
    if typical is not None:
        probabilities, decisions = probabilities[typical[held.rows]], decisions[typical[held.rows]]
    memory = Memory(
        background=make_background(_sample(training, BACKGROUND_SOURCE_ROWS), len(used_columns(model))),
        class_thresholds=thresholds,
        metric=objective.metric_name,
        beta=objective.beta,
        threshold=objective.threshold,
        costs=objective.pricing.to_json() if objective.pricing else None,
        promised={name: to_json(each) for name, each in summary.verdict.estimates.items()},
        scores=[(score_counts(probabilities, target.positive) * once).tolist()],
        decisions=[(decision_counts(decisions, len(target.classes)) * once).tolist()],
        importance=[each.name for each in summary.importance.columns] if summary.importance else [],
        roles={role: name for name, role in held.task.excluded.items() if role in ("weight", "group")},
    )
    return replace(model, memory=memory)


def with_training_scores(model: FittedModel, training: FeatureBlock, amounts: Array | None) -> FittedModel:
    """The refitted model is surer than the splits' models were, which `check` must not take for drift."""
    memory, target = model.remembered("Scores"), model.target
    rows = np.random.default_rng(0).permutation(len(training))[:DESCRIBED_ROWS]
    probabilities = model.probabilities(training.take(rows))
    decisions = model.rule.decide(probabilities, None if amounts is None else amounts[rows])
    memory = replace(
        memory,
        scores=[*memory.scores, (score_counts(probabilities, target.positive) * 1.0).tolist()],
        decisions=[*memory.decisions, (decision_counts(decisions, len(target.classes)) * 1.0).tolist()],
    )
    return replace(model, memory=memory)


def upgraded(model: FittedModel, run: Run) -> FittedModel:
    """A model whose file holds no memory gets one from its run."""
    if model.memory is not None:
        return model
    training = model.schema.encode(run.held.task.frame)
    points = _operating_points(run.held, run.objective, run.outcomes[model.name])
    return remembering(replace(model, profile=profile_of(training), operating_points=points), run, training)


def _operating_points(
    held: HeldOut, objective: Objective, outcomes: Outcomes
) -> tuple[dict[str, list[float]], ...]:
    if not held.link.odds:
        return ()
    probabilities = required(outcomes.probabilities, "scores")
    return tuple(map(operating_points, objective.curves(held.truth, probabilities, held.weights)))


def _check_operations(
    program: Program, spec: ModelSpec, members: list[Member], link: Link, block: FeatureBlock
) -> None:
    """The verdict describes the estimators, so the operations that are delivered must agree with them."""
    raw = [member.mean_scores([each.checked for each in member.pipelines], link) for member in members]
    gap = np.abs(program.run(checked_rows(block)) - spec.probabilities(raw, link)).max()
    if not gap <= TOLERANCE:
        raise TenfoldError(
            f"The saved form of {spec.name} differs from the fitted model by {gap:.2g} in probability, "
            "which is a fault in tenfold. Choose another model with --deliver."
        )


def model_of_run(folder: RunFolder, run: Run, trusted: Iterable[str | type]) -> FittedModel:
    try:
        return upgraded(load_model(folder.path / MODEL, trusted, folder.origin()), run)
    except TenfoldError as error:
        if (other := run.summary.verdict.unsampled) and other.all_rows and other.all_rows.chosen:
            raise  # it was fitted to more rows than the folder holds
        if {"embed", "reason_text"} & run.summary.arguments.keys() or any(
            each.kind == OWN for each in run.spec.candidates
        ):
            raise  # the folder holds no encoder, wording or estimator
        cause = str(error).split(". ")[0]
        message = f"{cause}. Refitting {run.spec.name} from the data in the run folder."
        warnings.warn(message, TenfoldWarning, stacklevel=4)
    task = run.held.task
    schema = make_schema(task, run.summary.arguments.get("deploy"))
    schema, block = schema.without_rare_values(schema.encode(task.frame))
    problem = make_problem(task, block, run.summary.seed, run.held.plan.training_share)
    fits = dict(InProcess(problem).run(final_jobs(run.spec, run.held.plan)))
    model = assemble(
        run.spec,
        members_of(run.spec, fits),
        run.held,
        run.objective,
        run.outcomes[run.spec.name],
        schema,
        block,
    )
    return with_training_scores(remembering(model, run, block), block, task.amounts)
