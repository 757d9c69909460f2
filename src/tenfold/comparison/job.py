"""The main job, from a setup to a run and its model."""

from contextlib import ExitStack, closing
from dataclasses import asdict
from typing import Any

from threadpoolctl import threadpool_limits

from tenfold.comparison import cautions
from tenfold.comparison.entries import make_entries
from tenfold.comparison.final import fit_final
from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.observer import Observer
from tenfold.comparison.race import Race, Runner
from tenfold.comparison.run import Run
from tenfold.comparison.score_store import ScoreStore
from tenfold.comparison.setup import Setup
from tenfold.comparison.storing import store_inputs, store_results
from tenfold.comparison.summary import (
    SUMMARY_FORMAT,
    leaderboard,
    task_summary,
    validation_summary,
    verdict_summary,
)
from tenfold.comparison.verdict import give_verdict
from tenfold.errors import TenfoldError
from tenfold.findings.finding import Finding
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.model.delivered import Delivered
from tenfold.store.files import library_versions
from tenfold.store.model_file import Unsavable, save_model
from tenfold.store.run_folder import MODEL, RunFolder
from tenfold.validation.executors import Executor, make_executor


def run_comparison(setup: Setup, observer: Observer, arguments: dict[str, Any]) -> tuple[Run, Delivered]:
    """`arguments` are the caller's own, kept so that the run can be repeated."""
    folder, options = setup.folder, setup.options
    with ExitStack() as stack:
        stack.callback(observer.finished)
        stack.enter_context(threadpool_limits(1))  # sums in another order would give other last digits
        if folder is not None:
            stack.enter_context(folder.claimed(setup.fingerprint, arguments, options.overwrite))
            store_inputs(folder, setup.task, setup.plan)
        findings = list(cautions.before_fitting(setup))
        observer.found(findings)
        executor = stack.enter_context(closing(make_executor(setup.problem, options.jobs)))
        run = _compare(setup, executor, observer, findings)
        run.summary["arguments"] = arguments
        observer.working("Fitting the final model")
        seconds = setup.lineup.seconds.__getitem__
        model = fit_final(run.recipe, setup.task, setup.codebook, executor, setup.handover, seconds)
        if folder is not None:
            observer.working("Saving")
            _store(folder, run, model)
    return run, model


def _compare(setup: Setup, executor: Executor, observer: Observer, findings: list[Finding]) -> Run:
    task, plan, lineup, question, options = (
        setup.task,
        setup.plan,
        setup.lineup,
        setup.question,
        setup.options,
    )
    store = ScoreStore(setup.folder, setup.problem, setup.data_fingerprint)
    race = Race(
        task,
        plan,
        lineup,
        question,
        executor,
        store,
        observer,
        options.calibrate,
        options.seed,
        _raced(setup),
    )
    runners = race.run()
    finished = [runner for runner in runners if runner.status == "ok"]
    _check_finishers(runners, finished, setup.deliver)
    observer.working("Weighing the evidence")
    held = HeldOut(task, plan, len(plan.splits))
    entries = make_entries(finished, held, question, options.calibrate, lineup.blend)
    verdict = give_verdict(entries, held, question, setup.deliver, options.seed)
    summary = {
        "format": SUMMARY_FORMAT,
        "task": task_summary(task),
        "validation": validation_summary(held),
        "metric": question.metric_name,
        "leaderboard": leaderboard(entries, runners, lineup, verdict, held, question.metric_name),
        "verdict": verdict_summary(verdict, entries),
        "fits": {"run": race.fits_run, "reused": race.fits_reused},
        "findings": [asdict(finding) for finding in (*findings, *cautions.after_fitting(runners, verdict))],
        "files": None,
        "seed": int(options.seed),
        "versions": library_versions(),
    }
    recipe = next(entry.recipe for entry in entries if entry.name == verdict.delivered)
    return Run(held, question, {entry.name: entry.outcomes for entry in entries}, recipe, summary)


def _raced(setup: Setup) -> frozenset[str]:
    costly = [candidate.name for candidate in setup.lineup.candidates if candidate.learner.costly]
    # A blend that was asked for needs two members at the end.
    if (
        not setup.options.race
        or len(costly) < 2
        or (setup.lineup.blend and costly == setup.lineup.names[1:-1])
    ):
        return frozenset()
    return frozenset(costly) - {setup.deliver}


def _check_finishers(runners: list[Runner], finished: list[Runner], deliver: str) -> None:
    failures = " ".join(f"{r.candidate.name}: {r.reason}." for r in runners if r.status == "failed")[:600]
    if runners and not finished:
        raise TenfoldError(f"Every model failed. {failures} Try other --models.")
    available = {"best", "simplest", BASELINE, *(runner.candidate.name for runner in finished)}
    if deliver not in available and not (deliver == BLEND and len(finished) > 1):
        raise TenfoldError(f"{deliver} cannot be delivered. {failures} Choose another model with --deliver.")


def _store(folder: RunFolder, run: Run, model: Delivered) -> None:
    path = folder.path / MODEL
    files: dict[str, Any] = {"run": str(folder.path), "model": str(path), "trust": []}
    try:
        foreign = any(candidate.estimator is not None for candidate in run.recipe.candidates)
        files["trust"] = save_model(model, path, run.origin, foreign)
    except Unsavable as error:
        path.unlink(missing_ok=True)  # an earlier run's model would be mistaken for this one's
        files["model"] = None
        run.summary["findings"].append(
            asdict(Finding("unsaved_model", None, f"There is no model file: {error}"))
        )
    run.summary["files"] = files
    store_results(folder, run)
