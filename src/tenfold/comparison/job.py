"""The main job, from a setup to a run and its model."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tenfold.comparison.budget import Budget
from tenfold.comparison.delivery import averaged, deliver, remembering, with_training_scores
from tenfold.comparison.findings import after_fitting, before_fitting
from tenfold.comparison.leaderboard import Standings, rank_models
from tenfold.comparison.progress import Found, Listener, Working
from tenfold.comparison.race import Race
from tenfold.comparison.run import Run, holds_in_source_order, store_inputs, store_results
from tenfold.comparison.sample import Sample
from tenfold.comparison.setup import Setup
from tenfold.comparison.summary import Explanations, RunFiles, make_summary
from tenfold.comparison.test_set import predict_test_set, score_test_set
from tenfold.comparison.unsampled import score_unsampled
from tenfold.comparison.verdict import Verdict, give_verdict
from tenfold.data.parquet import ParquetFiles
from tenfold.errors import TenfoldError
from tenfold.findings.finding import Finding
from tenfold.monitoring.drift import profile_of
from tenfold.options import WITHOUT_EFFECT
from tenfold.runtime.model import FittedModel
from tenfold.store.model_file import Unsavable, model_bytes
from tenfold.store.run_folder import MODEL, REPORT, RunFolder, origin_of
from tenfold.training.model_spec import ModelSpec
from tenfold.workers.executors import Executor, make_executor, release_memory


def run_comparison(
    setup: Setup,
    emit: Listener,
    arguments: dict[str, Any],
    page: Callable[[Run, FittedModel, bool], bytes],
) -> tuple[Run, FittedModel]:
    """`arguments` are the caller's own, kept so that the run can be repeated."""
    home, options, objective = setup.folder, setup.options, setup.objective
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))  # sums in another order would give other last digits
        executor = stack.enter_context(closing(_executor(setup)))
        replaces = options.overwrite or bool(
            home and holds_in_source_order(home, setup.task, setup.plan, options.seed)
        )
        folder = home and stack.enter_context(home.claimed(setup.fingerprint, arguments, replaces))
        if folder is not None:
            setup = replace(setup, options=options.writing_to(folder.path))
            store_inputs(folder, setup.task, setup.plan)
        findings = list(before_fitting(setup))
        emit(Found(findings))
        if setup.sample and options.scheduler is not None and setup.deliver == "best":
            setup = _with_all_rows(setup, setup.sample, emit, findings)
        budget = Budget(setup, executor.workers)
        standings = compare_candidates(setup, executor, emit, budget)
        verdict, spec, model, explanations = _judge_and_deliver(setup, standings, executor, emit, budget)
        findings = [*findings, *after_fitting(standings, verdict, objective), *explanations.findings]
        if setup.sample is not None:
            unsampled, more = score_unsampled(setup, setup.sample, standings, model, emit, budget)
            if curve := explanations.curves and explanations.curves.rows:
                unsampled = replace(unsampled, more_data=curve.more_data)
            verdict, findings = replace(verdict, unsampled=unsampled), [*findings, *more]
        tested = predict_test_set(setup.test, model, objective) if setup.test else None
        if setup.test and tested:
            verdict = replace(verdict, test=score_test_set(setup.test, tested, setup.reported, options.seed))
        summary = make_summary(setup, standings, verdict, spec, model.rule, explanations, findings, arguments)
        run = Run(standings.best.held, objective, standings.outcomes, spec, summary, tested)
        model = _remembering(model, run, setup)
        if home and folder:
            emit(Working("Saving"))
            run = _store(folder, home.path, run, model, options.overwrite)
            folder.write(REPORT, page(run, model, options.show_rows), private=options.show_rows)
    return run, model


def compare_candidates(setup: Setup, executor: Executor, emit: Listener, budget: Budget) -> Standings:
    race = Race(setup, executor, emit, budget)
    race.run()
    emit(Working("Weighing the evidence"))
    standings = rank_models(setup, race)
    release_memory()
    return standings


def _judge_and_deliver(
    setup: Setup, standings: Standings, executor: Executor, emit: Listener, budget: Budget
) -> tuple[Verdict, ModelSpec, FittedModel, Explanations]:
    """The verdict is worked out while the workers make the final fits, unless it has to name their model."""
    thread = ThreadPoolExecutor(1)
    verdict = thread.submit(give_verdict, setup, standings)
    thread.shutdown(wait=False)
    name = standings.best.name if setup.deliver == "best" else setup.deliver
    if name == "simplest" or executor.workers == 1:
        name = verdict.result().delivered
    spec = standings.models[name].spec
    final = "refit" if spec.is_card else setup.options.final  # a mean of cards is no card
    if final == "average":
        spec = averaged(spec, standings.outcomes, standings.best.held)
    emit(Working("Fitting the final model"))
    model, explanations = deliver(setup, standings, spec, executor, budget)
    final = "split" if explanations.stand_ins else final
    if standings.models[name].pretrained and not spec.blend:
        final = "all_rows"
    return replace(verdict.result(), final=final), spec, model, explanations


def _with_all_rows(setup: Setup, sample: Sample, emit: Listener, findings: list[Finding]) -> Setup:
    """Boosting on all rows joins the line-up, if it can be fitted in the first half of any time limit."""
    from tenfold.comparison.all_rows import with_all_rows

    if not isinstance(sample.source, ParquetFiles):
        return setup
    emit(Working("Boosting on all rows"))
    deadline = setup.options.started + (setup.options.time_limit or math.inf) / 2
    try:
        return with_all_rows(setup, sample, deadline)
    except TenfoldError as error:
        message = f"Boosting was not fitted to all rows: {str(error).rstrip('.')}. The others went on."
        findings.append(Finding("not_all_rows", None, message))
        return setup


def _remembering(model: FittedModel, run: Run, setup: Setup) -> FittedModel:
    block, amounts, sample, typical = setup.problem.rows.block, setup.task.amounts, setup.sample, None
    if sample is not None and sample.weights is not None:
        typical = sample.typical(setup.task)
        block, amounts = block.take(np.flatnonzero(typical)), None if amounts is None else amounts[typical]
        model = replace(model, profile=profile_of(block))
    return with_training_scores(remembering(model, run, block, typical), block, amounts)


def _executor(setup: Setup) -> Executor:
    options = setup.options
    if options.scheduler is not None:
        from tenfold.workers.cluster import Cluster

        return Cluster(options.scheduler, setup.problem)
    # What the end of the job needs loads while the workers load their libraries.
    later = partial(import_module, "tenfold.runtime.graph")
    return make_executor(setup.problem, options.jobs, options.time_limit is not None, later)


def _store(folder: RunFolder, home: Path, run: Run, model: FittedModel, overwrite: bool) -> Run:
    """Returns the run with its files named in the summary, as they will be in `home`."""
    origin, findings = origin_of(run.spec.to_json()), run.summary.findings
    earlier = None if overwrite else RunFolder(home).keep_earlier(origin, _asked, run.summary.to_json())
    files = RunFiles(str(home), str(home / MODEL), str(home / REPORT), [], str(earlier) if earlier else None)
    try:
        content, trust = model_bytes(model, origin)
    except Unsavable as error:
        (folder.path / MODEL).unlink(missing_ok=True)  # an earlier run's would be mistaken for this one's
        files = replace(files, model=None)
        findings = [*findings, Finding("unsaved_model", None, f"There is no model file: {error}")]
    else:
        folder.write(MODEL, content, private=model.embeds_rows)
        files = replace(files, trust=trust)
    run = replace(run, summary=replace(run.summary, files=files, findings=findings))
    store_results(folder, run)
    return run


def _asked(summary: dict[str, Any]) -> object:
    """Equal for two runs of one command, under the same libraries."""
    arguments = {name: each for name, each in summary["arguments"].items() if name not in WITHOUT_EFFECT}
    return arguments, summary["versions"], summary["verdict"]["estimates"]
