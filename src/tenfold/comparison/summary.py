"""The run as one JSON document, from which every form of report is made."""

import math
from collections import Counter
from dataclasses import asdict
from typing import Any

import polars as pl

from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.leaderboard import ScoredModel
from tenfold.comparison.race import Race, Trial
from tenfold.comparison.setup import Setup, fewer_folds_for_size
from tenfold.comparison.verdict import Verdict, headline_metrics
from tenfold.data.table import cells_of
from tenfold.data.task import Task
from tenfold.findings.finding import Finding
from tenfold.inference.subgroups import subgroup_estimates
from tenfold.learners.catalog import BLEND
from tenfold.scoring.metrics import METRICS, Scorer, applicable
from tenfold.store.files import library_versions
from tenfold.validation.splits import unit_count

SUMMARY_FORMAT = 1


def make_summary(
    setup: Setup,
    race: Race,
    trials: list[Trial],
    entries: list[ScoredModel],
    dropped: list[ScoredModel],
    verdict: Verdict,
    findings: list[Finding],
) -> dict[str, Any]:
    delivered = next(entry for entry in entries if entry.name == verdict.delivered)
    return {
        "format": SUMMARY_FORMAT,
        "task": task_summary(setup.task),
        "validation": _validation(delivered.held)
        | {"fewer_folds": fewer_folds_for_size(setup.task, setup.options, setup.plan)},
        "metric": setup.ranking or setup.objective.metric_name,
        "decision": _decision(setup, delivered),
        "leaderboard": _leaderboard(setup, trials, entries, dropped, verdict),
        "verdict": _verdict(verdict, delivered) | {"final": setup.options.final},
        "by": _subgroups(setup, delivered),
        "selection": _selection(trials, setup),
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


def _decision(setup: Setup, delivered: ScoredModel) -> dict[str, Any]:
    objective, rule, names = setup.objective, delivered.spec.rule, setup.task.target.names
    costs = [] if objective.costs is None else objective.costs.tolist()
    return {
        "costs": {true: dict(zip(names, row, strict=True)) for true, row in zip(names, costs, strict=False)}
        or None,
        "cutoff": rule.threshold,
        "cutoffs": dict(zip(names, rule.to_json()["cutoffs"], strict=True))
        if rule.any_of and rule.thresholds is not None
        else None,
        "goal": asdict(objective.threshold) if objective.threshold and objective.tunes else None,
        "learned": objective.tunes,
        "beta": objective.beta,
    }


def _leaderboard(
    setup: Setup,
    trials: list[Trial],
    entries: list[ScoredModel],
    dropped: list[ScoredModel],
    verdict: Verdict,
) -> list[dict[str, Any]]:
    names = list(dict.fromkeys([setup.objective.metric_name, *applicable(entries[0].outcomes)]))
    scored = {entry.name: entry for entry in (*entries, *dropped)}
    candidates = {candidate.name: candidate for candidate in setup.lineup.candidates}
    # Scores of different fits cannot be ranked together: holding a row out shifts its own fit against it.
    unranked = {name for name in names if METRICS[name].needs == "ranking" and setup.plan.scheme == "loo"}

    def row(
        model: str, status: str = "ok", reason: str | None = None, seconds: float = 0.0
    ) -> dict[str, Any]:
        scores: dict[str, Any] = dict.fromkeys([*names, *entries[0].bootstrap_errors])
        if entry := scored.get(model):
            scorer = Scorer(entry.outcomes, entry.held.weights)
            scores |= {name: number(scorer.value(name)) for name in names if name not in unranked}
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
    others = sorted((trial for trial in trials if trial.status != "ok"), key=lambda trial: trial.status)
    rows += [row(trial.candidate.name, trial.status, trial.reason, trial.seconds) for trial in others]
    rows += [row(name, "skipped", reason) for name, reason in setup.lineup.skipped.items()]
    if setup.lineup.blend and BLEND not in scored:
        rows.append(row(BLEND, "skipped", "fewer than two models were left to blend"))
    return rows


def _verdict(verdict: Verdict, delivered: ScoredModel) -> dict[str, Any]:
    spec = delivered.spec
    weights = [] if spec.blend is None else spec.blend.weights.tolist()
    return {
        "best": verdict.best,
        "simplest": verdict.simplest,
        "delivered": verdict.delivered,
        "beats_baseline": verdict.beats_baseline,
        "estimates": {name: asdict(estimate) for name, estimate in verdict.estimates.items()},
        "test": None,
        "bayes_error_at_most": verdict.bayes_error_at_most,
        "blend": {each.name: weight for each, weight in zip(spec.candidates, weights, strict=False)},
        "embeds_training_rows": any(candidate.learner.embeds_rows for candidate in spec.candidates),
    }


def _subgroups(setup: Setup, delivered: ScoredModel) -> list[dict[str, Any]] | None:
    if not setup.by:
        return None
    held = delivered.held
    columns = {name: cells_of(setup.task.frame, name).gather(held.rows) for name in setup.by}
    for column in setup.task.columns:
        if column.name in columns and column.levels:
            columns[column.name] = columns[column.name].cast(pl.Enum(column.levels))
    metrics = headline_metrics(setup.objective)
    return subgroup_estimates(
        delivered.outcomes, columns, metrics, held.rows, held.weights, held.groups, setup.options.seed
    )


def _selection(trials: list[Trial], setup: Setup) -> dict[str, float] | None:
    """In what share of the splits each column was selected. All candidates share one selection."""
    task, splits = setup.task, set(setup.plan.splits)
    fits = (item for trial in trials for item in trial.fits.items() if item[0] in splits)
    by_split = {at: fit.extras["selected"] for at, fit in fits if "selected" in fit.extras}
    counts = Counter(sorted(position for kept in by_split.values() for position in kept))
    return {task.columns[at].name: count / len(by_split) for at, count in counts.most_common()} or None
