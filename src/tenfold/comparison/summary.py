"""The run as one JSON document, from which every form of report is made."""

import math
from dataclasses import asdict
from typing import Any

from tenfold.comparison.entries import Entry
from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.lineup import Lineup
from tenfold.comparison.race import Runner
from tenfold.comparison.verdict import Verdict
from tenfold.data.task import Task
from tenfold.learners.catalog import BLEND
from tenfold.scoring.metrics import applicable
from tenfold.scoring.tally import Tally
from tenfold.validation.schemes import unit_count

SUMMARY_FORMAT = 1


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


def validation_summary(held: HeldOut) -> dict[str, Any]:
    plan, task = held.plan, held.task
    return {
        "scheme": plan.scheme,
        "splits": held.done,
        "folds": plan.folds,
        "repeats": plan.repeats,
        "groups": None if task.groups is None else unit_count(task),
    }


def leaderboard(
    entries: list[Entry], runners: list[Runner], lineup: Lineup, verdict: Verdict, held: HeldOut, metric: str
) -> list[dict[str, Any]]:
    names = list(dict.fromkeys([metric, *applicable(entries[0].outcomes)]))

    def row(model: str, status: str, reason: str | None, seconds: float) -> dict[str, Any]:
        unranked = {"scores": dict.fromkeys(names), "train_error": None, "p_value": None, "tied": None}
        return {"model": model, "status": status, "reason": reason, **unranked, "seconds": round(seconds, 3)}

    rows = []
    for entry in entries:
        tally = Tally(entry.outcomes, held.weights)
        rows.append(
            row(entry.name, "ok", None, entry.seconds)
            | {
                "scores": {name: number(tally.value(name)) for name in names},
                "train_error": number(entry.train_error),
                "p_value": verdict.p_values[entry.name],
                "tied": verdict.tied(entry.name),
            }
        )
    for runner in sorted(runners, key=lambda runner: runner.status):
        if runner.status != "ok":
            seconds = sum(fit.seconds for fit in runner.fits.values())
            rows.append(row(runner.candidate.name, runner.status, runner.reason, seconds))
    rows += [row(name, "skipped", reason, 0.0) for name, reason in lineup.skipped.items()]
    if lineup.blend and all(entry.name != BLEND for entry in entries):
        rows.append(row(BLEND, "skipped", "fewer than two models were left to blend", 0.0))
    return rows


def verdict_summary(verdict: Verdict, entries: list[Entry]) -> dict[str, Any]:
    recipe = next(entry.recipe for entry in entries if entry.name == verdict.delivered)
    weights = [] if recipe.blend is None else recipe.blend.weights.tolist()
    return {
        "best": verdict.best,
        "simplest": verdict.simplest,
        "delivered": verdict.delivered,
        "beats_baseline": verdict.beats_baseline,
        "estimates": {name: asdict(estimate) for name, estimate in verdict.estimates.items()},
        "test": None,
        "blend": {
            candidate.name: weight for candidate, weight in zip(recipe.candidates, weights, strict=False)
        },
        "embeds_training_rows": any(candidate.learner.embeds_rows for candidate in recipe.candidates),
    }
