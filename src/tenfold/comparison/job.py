"""The main job, from a setup to a run and its model."""

import math
from collections import defaultdict
from contextlib import ExitStack, closing
from dataclasses import asdict
from typing import Any

from threadpoolctl import threadpool_limits

from tenfold.comparison.delivery import averaged, deliver
from tenfold.comparison.findings import after_fitting, before_fitting
from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.leaderboard import ScoredModel, make_entries, ranked
from tenfold.comparison.race import Observer, Race, Trial
from tenfold.comparison.run import Run, ScoreStore, store_inputs, store_results
from tenfold.comparison.setup import Setup
from tenfold.comparison.summary import make_summary
from tenfold.comparison.verdict import give_verdict, headline_metrics
from tenfold.errors import TenfoldError
from tenfold.findings.finding import Finding
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.monitoring.test_set import score_test_set
from tenfold.runtime.model import FittedModel
from tenfold.store.model_file import Unsavable, save_model
from tenfold.store.run_folder import MODEL, REPORT, RunFolder
from tenfold.validation.executors import Executor, Limit, make_executor

FITTING_SHARE = 0.8


def run_comparison(setup: Setup, observer: Observer, arguments: dict[str, Any]) -> tuple[Run, FittedModel]:
    """`arguments` are the caller's own, kept so that the run can be repeated."""
    folder, options = setup.folder, setup.options
    with ExitStack() as stack:
        stack.callback(observer.finished)
        stack.enter_context(threadpool_limits(1))  # sums in another order would give other last digits
        executor = stack.enter_context(closing(_executor(setup)))
        if folder is not None:
            stack.enter_context(folder.claimed(setup.fingerprint, arguments, options.overwrite))
            store_inputs(folder, setup.task, setup.plan)
        findings = list(before_fitting(setup))
        observer.found(findings)
        # The rest of a time limit is kept for the verdict and the final fit.
        seconds = options.time_limit or math.inf
        run = compare_candidates(
            setup, executor, observer, findings, options.started + FITTING_SHARE * seconds
        )
        run.summary["arguments"] = arguments
        observer.working("Fitting the final model")
        model = deliver(setup, run, executor, Limit(options.started + seconds))
        executor.close()
        if setup.test is not None:
            metrics = headline_metrics(setup.objective)
            run.summary["verdict"]["test"] = score_test_set(
                setup.test, model, setup.objective, metrics, options.seed
            )
        if folder is not None:
            observer.working("Saving")
            _store(folder, run, model)
    return run, model


def compare_candidates(
    setup: Setup, executor: Executor, observer: Observer, findings: list[Finding], deadline: float = math.inf
) -> Run:
    objective, options = setup.objective, setup.options
    race = Race(
        setup, executor, ScoreStore(setup.folder, setup.problem, setup.data_fingerprint), observer, deadline
    )
    trials = race.run()
    finished = [trial for trial in trials if trial.status == "ok"]
    _check_finishers(trials, finished, setup.deliver)
    observer.working("Weighing the evidence")
    held = HeldOut(setup.task, setup.plan, race.done)
    entries = make_entries(finished, held, objective, options.calibrate, setup.lineup.blend)
    entries = ranked(entries, objective, held.weights, setup.ranking)
    verdict = give_verdict(entries, held, objective, setup.deliver, options.seed, setup.ranking)
    findings = [*findings, *after_fitting(trials, entries, verdict)]
    summary = make_summary(setup, race, trials, entries, _dropped(setup, trials), verdict, findings)
    outcomes = {entry.name: entry.outcomes for entry in entries}
    spec = next(entry.spec for entry in entries if entry.name == verdict.delivered)
    if options.final == "average":
        spec = averaged(spec, outcomes, held)
    return Run(held, objective, outcomes, spec, summary)


def _dropped(setup: Setup, trials: list[Trial]) -> list[ScoredModel]:
    """Scored on the splits that they ran."""
    by_splits = defaultdict(list)
    for trial in trials:
        if trial.status == "dropped" and (done := trial.splits_done(setup.plan.splits)):
            by_splits[done].append(trial)
    entries = []
    for done, together in by_splits.items():
        held = HeldOut(setup.task, setup.plan, done)
        entries += make_entries(together, held, setup.objective, setup.options.calibrate, blend=False)[1:]
    return entries


def _executor(setup: Setup) -> Executor:
    options = setup.options
    if options.scheduler is not None:
        from tenfold.validation.cluster import Cluster

        return Cluster(options.scheduler, setup.problem)
    # The libraries that the end of the job needs load while the workers load theirs.
    later = "sklearn.linear_model" if options.out is None else "skops.io"
    return make_executor(
        setup.problem, options.jobs, options.time_limit is not None, lambda: __import__(later)
    )


def _check_finishers(trials: list[Trial], finished: list[Trial], wanted: str) -> None:
    failures = " ".join(f"{r.candidate.name}: {r.reason}." for r in trials if r.status != "ok")[:600]
    if trials and not finished and not any(trial.out_of_time for trial in trials):
        raise TenfoldError(f"Every model failed. {failures} Try other --models.")
    available = {"best", "simplest", BASELINE, *(trial.candidate.name for trial in finished)}
    if wanted not in available and not (wanted == BLEND and len(finished) > 1):
        raise TenfoldError(f"{wanted} cannot be delivered. {failures} Choose another model with --deliver.")


def _store(folder: RunFolder, run: Run, model: FittedModel) -> None:
    path = folder.path / MODEL
    files: dict[str, Any] = {
        "run": str(folder.path),
        "model": str(path),
        "report": str(folder.path / REPORT),
        "trust": [],
    }
    try:
        foreign = any(candidate.estimator is not None for candidate in run.spec.candidates)
        files["trust"] = save_model(model, path, run.origin, foreign)
    except Unsavable as error:
        path.unlink(missing_ok=True)  # an earlier run's model would be mistaken for this one's
        files["model"] = None
        run.summary["findings"].append(
            asdict(Finding("unsaved_model", None, f"There is no model file: {error}"))
        )
    run.summary["files"] = files
    store_results(folder, run)
