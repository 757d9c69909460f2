"""The main job, from a setup to a run and its model."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from tenfold.comparison.delivery import averaged, deliver, remembering
from tenfold.comparison.findings import after_fitting, before_fitting
from tenfold.comparison.leaderboard import Standings, rank_models
from tenfold.comparison.race import Observer, Race
from tenfold.comparison.run import Run, store_inputs, store_results
from tenfold.comparison.setup import Setup
from tenfold.comparison.summary import Explanations, RunFiles, make_summary
from tenfold.comparison.verdict import Verdict, give_verdict
from tenfold.findings.finding import Finding
from tenfold.monitoring.test_set import predict_test_set, score_test_set
from tenfold.runtime.model import FittedModel
from tenfold.store.model_file import Unsavable, save_model
from tenfold.store.run_folder import MODEL, REPORT, RunFolder, origin_of
from tenfold.training.model_spec import ModelSpec
from tenfold.validation.executors import Executor, Limit, make_executor

FITTING_SHARE = 0.8  # of a time limit; the rest is kept for the verdict and the final fit


def run_comparison(
    setup: Setup,
    observer: Observer,
    arguments: dict[str, Any],
    write_report: Callable[[Run, FittedModel, Path], object],
) -> tuple[Run, FittedModel]:
    """`arguments` are the caller's own, kept so that the run can be repeated."""
    home, options, objective = setup.folder, setup.options, setup.objective
    with ExitStack() as stack:
        stack.callback(observer.finished)
        stack.enter_context(threadpool_limits(1))  # sums in another order would give other last digits
        executor = stack.enter_context(closing(_executor(setup)))
        folder = home and stack.enter_context(home.claimed(setup.fingerprint, arguments, options.overwrite))
        if folder is not None:
            setup = replace(setup, options=options.writing_to(folder.path))
            store_inputs(folder, setup.task, setup.plan)
        findings = list(before_fitting(setup))
        observer.found(findings)
        seconds = options.time_limit or math.inf
        standings = compare_candidates(setup, executor, observer, options.started + FITTING_SHARE * seconds)
        verdict, spec, model, explanations = _judge_and_deliver(
            setup, standings, executor, observer, Limit(options.started + seconds)
        )
        executor.close()
        findings = [*findings, *after_fitting(standings, verdict, objective), *explanations.findings]
        tested = predict_test_set(setup.test, model, objective) if setup.test else None
        if setup.test and tested:
            verdict = replace(
                verdict, test=score_test_set(setup.test, tested, objective, setup.reported, options.seed)
            )
        summary = make_summary(setup, standings, verdict, explanations, findings, arguments)
        held, redacted = standings.best.held, explanations.redacted_descriptions
        run = Run(held, objective, standings.outcomes, spec, summary, redacted, tested)
        model = remembering(model, run, setup.problem.rows.block)
        if home and folder:
            observer.working("Saving")
            run = _store(folder, home.path, run, model)
            write_report(run, model, folder.path / REPORT)
    return run, model


def compare_candidates(
    setup: Setup, executor: Executor, observer: Observer, deadline: float = math.inf
) -> Standings:
    race = Race(setup, executor, observer, deadline)
    race.run()
    observer.working("Weighing the evidence")
    return rank_models(setup, race)


def _judge_and_deliver(
    setup: Setup, standings: Standings, executor: Executor, observer: Observer, limit: Limit
) -> tuple[Verdict, ModelSpec, FittedModel, Explanations]:
    """The verdict is worked out while the workers make the final fits, unless it has to name their model."""
    thread = ThreadPoolExecutor(1)
    verdict = thread.submit(give_verdict, setup, standings)
    thread.shutdown(wait=False)
    name = standings.best.name if setup.deliver == "best" else setup.deliver
    if name == "simplest" or executor.workers == 1:
        name = verdict.result().delivered
    spec = standings.models[name].spec
    if setup.options.final == "average":
        spec = averaged(spec, standings.outcomes, standings.best.held)
    observer.working("Fitting the final model")
    model, explanations = deliver(setup, standings, spec, executor, limit)
    return verdict.result(), spec, model, explanations


def _executor(setup: Setup) -> Executor:
    options = setup.options
    if options.scheduler is not None:
        from tenfold.validation.cluster import Cluster

        return Cluster(options.scheduler, setup.problem)
    # The libraries that the end of the job needs load while the workers load theirs.
    later = "tenfold.runtime.graph", "sklearn.linear_model"
    return make_executor(
        setup.problem, options.jobs, options.time_limit is not None, lambda: list(map(__import__, later))
    )


def _store(folder: RunFolder, home: Path, run: Run, model: FittedModel) -> Run:
    """Returns the run with its files named in the summary, as they will be in `home`."""
    path, findings = folder.path / MODEL, run.summary.findings
    files = RunFiles(str(home), str(home / MODEL), str(home / REPORT), trust=[])
    try:
        files = replace(files, trust=save_model(model, path, origin_of(run.spec.to_json())))
    except Unsavable as error:
        path.unlink(missing_ok=True)  # an earlier run's model would be mistaken for this one's
        files = replace(files, model=None)
        findings = [*findings, Finding("unsaved_model", None, f"There is no model file: {error}")]
    run = replace(run, summary=replace(run.summary, files=files, findings=findings))
    store_results(folder, run)
    return run
