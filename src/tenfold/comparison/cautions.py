"""A run's findings: those known before any fitting, and those that the fits bring."""

from collections.abc import Iterator

from tenfold.comparison.entries import Entry
from tenfold.comparison.overfitting import overfit_findings
from tenfold.comparison.planning import folds_wanted
from tenfold.comparison.race import Runner
from tenfold.comparison.setup import Setup
from tenfold.comparison.verdict import Verdict
from tenfold.errors import listing
from tenfold.findings.checks import table_findings
from tenfold.findings.finding import Finding


def before_fitting(setup: Setup) -> Iterator[Finding]:
    task, plan, options = setup.task, setup.plan, setup.options
    folds = min(plan.folds, 10) if plan.folds > 1 else 10
    yield from table_findings(task, setup.problem.rows.block, folds, options.splits is not None)
    asked = folds_wanted(task, options)
    if plan.scheme == "kfold" and options.validation == "kfold" and task.folds is None and plan.folds < asked:
        units = "rows" if task.groups is None else "groups"
        message = f"There are only {plan.folds} {units}, so there are {plan.folds} folds instead of {asked}."
        yield Finding("few_folds", None, message)
    if setup.ranking == "error_632":
        message = "The .632 error flatters models that memorize their rows, so it can pick a poor winner."
        yield Finding("optimistic_metric", None, f"{message} `--metric error_632_plus` allows for that.")
    if setup.test is not None:
        yield from setup.test.findings


def after_fitting(runners: list[Runner], entries: list[Entry], verdict: Verdict) -> Iterator[Finding]:
    for runner in runners:
        name = runner.candidate.name
        if runner.status == "failed":
            yield Finding("failed_model", None, f"{name} failed, and the others went on. {runner.reason}")
        warnings = [warning for fit in runner.fits.values() for warning in fit.warnings]
        for warning in list(dict.fromkeys(warnings))[:2]:
            yield Finding("model_warning", None, f"{name}: {warning}")
    yield from overfit_findings(entries, verdict)
    if stopped := [runner.candidate.name for runner in runners if runner.out_of_time]:
        message = f"The time limit stopped {listing(stopped, 4)}. The verdict rests on what had finished."
        yield Finding(
            "time_limit", None, f"{message} With a run folder, the same command goes on from there."
        )
    if len(entries) > 1 and not verdict.beats_baseline:
        yield Finding(
            "no_signal",
            None,
            "There is no evidence that any model beats guessing. Either these columns say little about the "
            "class, or there are too few rows to show it. Do not rely on the saved model.",
        )
