"""The main job, from a setup to a run and its model."""

import math
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from tenfold.comparison.delivery import averaged, deliver
from tenfold.comparison.findings import after_fitting, before_fitting
from tenfold.comparison.leaderboard import Standings, rank_models
from tenfold.comparison.race import Observer, Race
from tenfold.comparison.run import Run, store_inputs, store_results
from tenfold.comparison.setup import Setup
from tenfold.comparison.summary import RunFiles, make_summary
from tenfold.comparison.verdict import Verdict, give_verdict, headline_metrics
from tenfold.findings.finding import Finding
from tenfold.monitoring.test_set import score_test_set
from tenfold.runtime.model import FittedModel
from tenfold.store.model_file import Unsavable, save_model
from tenfold.store.run_folder import MODEL, REPORT, RunFolder, origin_of
from tenfold.training.model_spec import ModelSpec
from tenfold.validation.executors import Executor, Limit, make_executor

FITTING_SHARE = 0.8  # of a time limit; the rest is kept for the verdict and the final fit


def run_comparison(setup: Setup, observer: Observer, arguments: dict[str, Any]) -> tuple[Run, FittedModel]:
    """`arguments` are the caller's own, kept so that the run can be repeated."""
    folder, options, objective = setup.folder, setup.options, setup.objective
    with ExitStack() as stack:
        stack.callback(observer.finished)
        stack.enter_context(threadpool_limits(1))  # sums in another order would give other last digits
        executor = stack.enter_context(closing(_executor(setup)))
        if folder is not None:
            stack.enter_context(folder.claimed(setup.fingerprint, arguments, options.overwrite))
            store_inputs(folder, setup.task, setup.plan)
        findings = list(before_fitting(setup))
        observer.found(findings)
        seconds = options.time_limit or math.inf
        standings, verdict, spec = compare_candidates(
            setup, executor, observer, options.started + FITTING_SHARE * seconds
        )
        findings = [*findings, *after_fitting(standings, verdict)]
        observer.working("Fitting the final model")
        model, explanations = deliver(setup, standings, spec, executor, Limit(options.started + seconds))
        executor.close()
        if setup.test is not None:
            scores = score_test_set(setup.test, model, objective, headline_metrics(objective), options.seed)
            verdict = replace(verdict, test=scores)
        summary = make_summary(setup, standings, verdict, explanations, findings, arguments)
        held, redacted = standings.best.held, explanations.redacted_descriptions
        run = Run(held, objective, standings.outcomes, spec, summary, redacted)
        if folder is not None:
            observer.working("Saving")
            run = _store(folder, run, model)
    return run, model


def compare_candidates(
    setup: Setup, executor: Executor, observer: Observer, deadline: float = math.inf
) -> tuple[Standings, Verdict, ModelSpec]:
    """Everything up to the final fit. The spec is that of the model to deliver."""
    race = Race(setup, executor, observer, deadline)
    race.run()
    observer.working("Weighing the evidence")
    standings = rank_models(setup, race)
    verdict = give_verdict(setup, standings)
    spec = standings.models[verdict.delivered].spec
    if setup.options.final == "average":
        spec = averaged(spec, standings.outcomes, standings.best.held)
    return standings, verdict, spec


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


def _store(folder: RunFolder, run: Run, model: FittedModel) -> Run:
    """Returns the run with its files named in the summary."""
    path, findings = folder.path / MODEL, run.summary.findings
    files = RunFiles(str(folder.path), str(path), str(folder.path / REPORT), trust=[])
    try:
        files = replace(files, trust=save_model(model, path, origin_of(run.spec.to_json())))
    except Unsavable as error:
        path.unlink(missing_ok=True)  # an earlier run's model would be mistaken for this one's
        files = replace(files, model=None)
        findings = [*findings, Finding("unsaved_model", None, f"There is no model file: {error}")]
    run = replace(run, summary=replace(run.summary, files=files, findings=findings))
    store_results(folder, run)
    return run
