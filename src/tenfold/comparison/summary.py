"""The run as one JSON document, from which every form of report is made."""

import math
from collections import Counter
from dataclasses import asdict
from typing import Any

import polars as pl

from tenfold.comparison.entries import Entry
from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.planning import fewer_folds_for_size
from tenfold.comparison.race import Race, Runner
from tenfold.comparison.setup import Setup
from tenfold.comparison.verdict import Verdict, headline_metrics
from tenfold.data.table import cells_of
from tenfold.data.task import Task
from tenfold.findings.finding import Finding
from tenfold.inference.subgroups import subgroup_estimates
from tenfold.learners.catalog import BLEND
from tenfold.scoring.metrics import METRICS, applicable
from tenfold.scoring.tally import Tally
from tenfold.store.files import library_versions
from tenfold.validation.schemes import unit_count

SUMMARY_FORMAT = 1


def make_summary(
    setup: Setup,
    race: Race,
    runners: list[Runner],
    entries: list[Entry],
    dropped: list[Entry],
    verdict: Verdict,
    findings: list[Finding],
) -> dict[str, Any]:
    delivered = next(entry for entry in entries if entry.name == verdict.delivered)
    return {
        "format": SUMMARY_FORMAT,
        "task": task_summary(setup.task),
        "validation": _validation(delivered.held)
        | {"fewer_folds": fewer_folds_for_size(setup.task, setup.options, setup.plan)},
        "metric": setup.ranking or setup.question.metric_name,
        "decision": _decision(setup, delivered),
        "leaderboard": _leaderboard(setup, runners, entries, dropped, verdict),
        "verdict": _verdict(verdict, delivered) | {"final": setup.options.final},
        "by": _subgroups(setup, delivered),
        "selection": _selection(runners, setup),
        "importance": None,
        "curves": None,
        "fits": {"run": race.fits_run, "reused": race.fits_reused},
        "findings": [asdict(finding) for finding in findings],
        "files": None,
        "seed": int(setup.options.seed),
        "versions": library_versions(),
    }


def number(value: Any) -> float | None:
    """JSON has no word for an undefined number but null."""
    return float(value) if value is not None and math.isfinite(value) else None


def task_summary(task: Task) -> dict[str, Any]:
    target = task.target
    return {
        "data": task.name,
        "kind": target.kind,
        "target": list(target.columns),
        "rows": len(task.truth),
        "classes": dict(zip(target.names, task.class_counts.tolist(), strict=True)),
        "positive": None if target.positive is None else target.names[target.positive],
        "features": {column.name: column.kind for column in task.columns},
        "excluded": task.excluded,
        "misfits": {name: misfit.count for name, misfit in task.reading.misfits.items()},
        "missing_tokens": task.reading.missing_tokens,
        "notes": list(task.reading.notes),
    }


def _validation(held: HeldOut) -> dict[str, Any]:
    plan, task = held.plan, held.task
    return {
        "scheme": plan.scheme,
        "splits": held.done,
        "folds": plan.folds,
        "repeats": plan.repeats,
        "groups": None if task.groups is None else unit_count(task),
        "held_out_share": len(held.rows) / held.done / len(task.truth),
    }


def _decision(setup: Setup, delivered: Entry) -> dict[str, Any]:
    question, rule, names = setup.question, delivered.recipe.rule, setup.task.target.names
    costs = [] if question.costs is None else question.costs.tolist()
    return {
        "costs": {true: dict(zip(names, row, strict=True)) for true, row in zip(names, costs, strict=False)}
        or None,
        "cutoff": rule.cutoff,
        "cutoffs": dict(zip(names, rule.to_json()["cutoffs"], strict=True))
        if rule.any_of and rule.cutoffs is not None
        else None,
        "goal": asdict(question.threshold) if question.threshold and question.tunes else None,
        "learned": question.tunes,
        "beta": question.beta,
    }


def _leaderboard(
    setup: Setup, runners: list[Runner], entries: list[Entry], dropped: list[Entry], verdict: Verdict
) -> list[dict[str, Any]]:
    names = list(dict.fromkeys([setup.question.metric_name, *applicable(entries[0].outcomes)]))
    scored = {entry.name: entry for entry in (*entries, *dropped)}
    candidates = {candidate.name: candidate for candidate in setup.lineup.candidates}
    # Scores of different fits cannot be ranked together: holding a row out shifts its own fit against it.
    unranked = {name for name in names if METRICS[name].needs == "ranking" and setup.plan.scheme == "loo"}

    def row(
        model: str, status: str = "ok", reason: str | None = None, seconds: float = 0.0
    ) -> dict[str, Any]:
        scores: dict[str, Any] = dict.fromkeys([*names, *entries[0].bootstrap_errors])
        if entry := scored.get(model):
            tally = Tally(entry.outcomes, entry.held.weights)
            scores |= {name: number(tally.value(name)) for name in names if name not in unranked}
            scores |= entry.bootstrap_errors
        return {
            "model": model,
            "learner": candidates[model].kind if model in candidates else model.partition("(")[0],
            "settings": dict(candidates[model].settings) if model in candidates else {},
            "status": status,
            "reason": reason,
            "scores": scores,
            "train_error": entry and number(entry.train_error),
            "p_value": verdict.p_values.get(model),
            "tied": verdict.tied(model),
            "splits": entry.held.done if entry else 0,
            "seconds": round(entry.seconds if entry else seconds, 3),
        }

    rows = [row(entry.name) for entry in entries]
    others = sorted((runner for runner in runners if runner.status != "ok"), key=lambda runner: runner.status)
    rows += [row(runner.candidate.name, runner.status, runner.reason, runner.seconds) for runner in others]
    rows += [row(name, "skipped", reason) for name, reason in setup.lineup.skipped.items()]
    if setup.lineup.blend and BLEND not in scored:
        rows.append(row(BLEND, "skipped", "fewer than two models were left to blend"))
    return rows


def _verdict(verdict: Verdict, delivered: Entry) -> dict[str, Any]:
    recipe = delivered.recipe
    weights = [] if recipe.blend is None else recipe.blend.weights.tolist()
    return {
        "best": verdict.best,
        "simplest": verdict.simplest,
        "delivered": verdict.delivered,
        "beats_baseline": verdict.beats_baseline,
        "estimates": {name: asdict(estimate) for name, estimate in verdict.estimates.items()},
        "test": None,
        "bayes_error_at_most": verdict.bayes_error_at_most,
        "blend": {each.name: weight for each, weight in zip(recipe.candidates, weights, strict=False)},
        "embeds_training_rows": any(candidate.learner.embeds_rows for candidate in recipe.candidates),
    }


def _subgroups(setup: Setup, delivered: Entry) -> list[dict[str, Any]] | None:
    if not setup.by:
        return None
    held = delivered.held
    columns = {name: cells_of(setup.task.frame, name).gather(held.rows) for name in setup.by}
    for column in setup.task.columns:
        if column.name in columns and column.levels:
            columns[column.name] = columns[column.name].cast(pl.Enum(column.levels))
    metrics = headline_metrics(setup.question)
    return subgroup_estimates(
        delivered.outcomes, columns, metrics, held.rows, held.weights, held.groups, setup.options.seed
    )


def _selection(runners: list[Runner], setup: Setup) -> dict[str, float] | None:
    """In what share of the splits each column was selected. All candidates share one selection."""
    task, splits = setup.task, set(setup.plan.splits)
    fits = (item for runner in runners for item in runner.fits.items() if item[0] in splits)
    by_split = {at: fit.extras["selected"] for at, fit in fits if "selected" in fit.extras}
    counts = Counter(sorted(position for kept in by_split.values() for position in kept))
    return {task.columns[at].name: count / len(by_split) for at, count in counts.most_common()} or None
