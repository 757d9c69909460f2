"""A run's findings: those known before any fitting, and those that the fits bring."""

from collections.abc import Iterator

import numpy as np

from tenfold.comparison.held_out import FEWEST_GROUPS
from tenfold.comparison.leaderboard import ScoredModel, Standings
from tenfold.comparison.sample import MOST_CELLS
from tenfold.comparison.setup import Setup, folds_wanted
from tenfold.comparison.verdict import Verdict
from tenfold.data.task import Task
from tenfold.errors import counted, listing
from tenfold.findings.checks import table_findings
from tenfold.findings.finding import Finding, option_text
from tenfold.inference.sample_size import rows_needed
from tenfold.learners.catalog import BASELINE
from tenfold.scoring.outcomes import required
from tenfold.training.objective import Objective


def before_fitting(setup: Setup) -> Iterator[Finding]:
    task, plan, options = setup.task, setup.plan, setup.options
    folds = min(plan.folds, 10) if plan.folds > 1 else 10
    yield from table_findings(task, setup.whole_block, folds, options.splits is not None)
    yield from setup.lineup.findings
    if setup.sample and options.sample is None:
        message = (
            f"{task.name} has over {MOST_CELLS // 10**6} million cells, so the models are compared on "
            f"{len(task.rows):,} of its {setup.sample.table_rows:,} rows. `--sample ROWS` sets another size."
        )
        yield Finding("sampled", None, message)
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


def after_fitting(standings: Standings, verdict: Verdict, objective: Objective) -> Iterator[Finding]:
    trials, models = standings.race.trials, standings.models
    for trial in trials:
        name = trial.candidate.name
        if trial.status == "failed":
            yield Finding("failed_model", None, f"{name} failed, and the others went on. {trial.reason}")
        warnings = [warning for fit in trial.fits.values() for warning in fit.warnings]
        for warning in list(dict.fromkeys(warnings))[:2]:
            yield Finding("model_warning", None, f"{name}: {warning}")
    yield from _overfitting(models, verdict)
    held, delivered = standings.best.held, models[verdict.delivered]
    yield from _few_events(held.task, verdict)
    if objective.threshold and objective.threshold.goal == "precision":
        curves = objective.curves(
            held.truth, required(delivered.outcomes.probabilities, "scores"), held.weights
        )
        if fault := objective.threshold.shortfall(curves):
            yield Finding("unreached_goal", None, f"{fault} The threshold gives that instead.")
    if held.task.times is not None and held.groups is None and held.sample.size > FEWEST_GROUPS:
        times = counted(len(np.unique(held.task.times[held.rows])), "period")
        message = f"The held-out rows come from {times}, so the intervals allow for chance in those rows"
        yield Finding("few_periods", None, f"{message}, but not for how later periods may differ.")
    if stopped := [trial.candidate.name for trial in trials if trial.out_of_time]:
        message = f"The time limit stopped {listing(stopped, 4)}. The verdict rests on what had finished."
        yield Finding(
            "time_limit", None, f"{message} With a run folder, the same command goes on from there."
        )
    if len(models) > 1 and not verdict.beats_baseline:
        yield Finding(
            "no_signal",
            None,
            "There is no evidence that any model beats guessing. Either these columns say little about the "
            "class, or there are too few rows to show it. Do not rely on the saved model.",
        )


def _few_events(task: Task, verdict: Verdict) -> Iterator[Finding]:
    """By Riley's criteria, at the strength that the model showed on held-out rows."""
    loss, positive = verdict.estimates["log_loss"].value, task.target.positive
    if positive is None or loss is None or any(column.kind == "text" for column in task.columns):
        return
    rows, events = len(task.truth), int(task.class_counts.min())
    terms = sum(len(column.levels) - 1 if column.kind == "categorical" else 1 for column in task.columns)
    against_overfitting, in_all = rows_needed(terms, events / rows, loss)
    if rows < against_overfitting:
        rarer = task.target.names[int(task.class_counts.argmin())]
        yield Finding(
            "few_events",
            None,
            f'{counted(events, "row")} of "{rarer}" are few for {counted(terms, "term")} (columns and '
            f"their levels). Riley's criteria ask for {in_all:,} rows, and there are {rows:,}. The "
            "estimates allow for this, but the model itself may change with the sample: add rows, or "
            "`--drop` columns.",
        )


def _overfitting(models: dict[str, ScoredModel], verdict: Verdict) -> Iterator[Finding]:
    delivered, fitted = (
        models[verdict.delivered],
        [model for model in models.values() if model.spec.candidates],
    )
    if verdict.beats_baseline and verdict.delivered == verdict.best and len(fitted) > 1:
        return  # however closely it fits its training rows, it won on held-out ones
    error, guessing = _error(delivered), _error(models[BASELINE])
    if not delivered.held.link.any_of:
        guessing = 1 - delivered.held.task.class_shares.max()  # the baseline's own answer follows the costs
    gap, rows = error - delivered.train_error, len(np.unique(delivered.held.rows))
    noise = 2 * np.sqrt(error * (1 - error) / rows)
    if not delivered.spec.candidates or gap < max(0.1, noise):  # ten points, and two standard errors
        return
    steadier = [
        model
        for model in fitted
        if (own := _error(model)) < error - noise
        and own - model.train_error < gap / 2
        and model.name != delivered.name
    ]
    by_design = any(candidate.learner.memorizes for candidate in delivered.spec.candidates)
    remedy = "Add rows, keep fewer columns with `--select`, or try simpler `--models`."
    if steadier:
        rival = min(steadier, key=_error)
        harm = f"{rival.name} errs on only {_error(rival):.1%} of those"
        remedy = f"Consider {option_text('--deliver', rival.name)}."
    elif not verdict.beats_baseline or (not by_design and gap > guessing - error):
        harm = f"guessing errs on {guessing:.1%}"
    else:
        return
    fault = "overfits" if verdict.beats_baseline else "has learned noise"
    yield Finding(
        "overfit",
        None,
        f"{delivered.name} {fault}: it errs on {delivered.train_error:.1%} of its training rows "
        f"but {error:.1%} of held-out rows, while {harm}. The reported scores allow for this. " + remedy,
    )


def _error(model: ScoredModel) -> float:
    wrong = required(model.outcomes.decisions, "decisions") != model.outcomes.truth
    return float(np.average(wrong.reshape(len(wrong), -1).mean(axis=1), weights=model.held.weights))
