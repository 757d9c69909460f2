"""What the page shows of a run beyond its summary, as plain JSON."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from tenfold.comparison.run import Run
from tenfold.data.profile import column_profiles
from tenfold.data.table import cells_of
from tenfold.explain.performance import MOST_CLASSES_WITH_CURVES, at_level, slider, view
from tenfold.inference.intervals import effective_rows, guarded
from tenfold.learners.catalog import BASELINE
from tenfold.scoring.metrics import METRICS, Scorer

LEADERS = 3
MOST_INTERVALS = 24
MOST_WRONG_ROWS = 10
MOST_SHOWN_COLUMNS = 12
MOST_PROFILES = 100
PROFILED_CELLS = 1_000_000
JACKKNIFE_CELLS = 1_000_000


def page_data(run: Run, show_rows: bool = False) -> dict[str, Any]:
    delivered = run.outcomes[run.summary.verdict.delivered]
    return {
        "predictions": len(run.held.rows),
        "repeated": bool(np.bincount(run.held.rows).max() > 1),
        "weighted": run.held.weights is not None,
        "show_rows": show_rows,
        "descriptions": run.summary.descriptions if show_rows else run.redacted_descriptions,
        "intervals": _intervals(run),
        "views": _views(run),
        "slider": slider(delivered, run.held.weights, run.summary.decision.cutoff),
        "wrong_rows": _wrong_rows(run, show_rows),
        "columns": _columns(run),
    }


def _intervals(run: Run) -> dict[str, list[float | None]]:
    """Each model's own interval for the ranking metric, by a jackknife over blocks of rows or groups."""
    held, name = run.held, run.summary.metric
    blocks = min(max(JACKKNIFE_CELLS // len(held.rows), 10), 200, held.sample.size)
    if name not in METRICS or blocks < 2:
        return {}
    block_of = (np.random.default_rng(0).permutation(held.sample.size) % blocks)[held.sample.units]
    without = (block_of != np.arange(blocks)[:, None]) * (1.0 if held.weights is None else held.weights)
    rows = effective_rows(next(iter(run.outcomes.values())), held.rows, held.weights, held.groups)
    intervals = {}
    for at, row in enumerate(run.summary.leaderboard):
        model, value = row.model, row.scores[name]
        if row.status != "ok" or value is None or (at >= MOST_INTERVALS and model != BASELINE):
            continue
        outcomes = run.outcomes[model]
        reach = stdtrit(blocks - 1, 0.975) * np.sqrt(
            (blocks - 1) * Scorer(outcomes, without).value(name).var()
        )
        ends = np.clip(value + reach * np.array([-1, -1, 1, 1]), *METRICS[name].bounds)
        estimate = guarded(METRICS[name], value, ends, outcomes, held.weights, rows)
        intervals[model] = [estimate.low, estimate.high]
    return intervals


def _views(run: Run) -> list[dict[str, Any]]:
    """One view of the classes, or for a hierarchy one for each level, top first."""
    target, weights = run.objective.target, run.held.weights
    rivals = [name for name in run.outcomes if name != BASELINE]
    leaders = list(dict.fromkeys([run.summary.verdict.delivered, *rivals]))[:LEADERS]
    models = {name: run.outcomes[name] for name in leaders}
    if not target.paths:
        return [{"level": None} | view(models, weights, target.names)]
    most = min(2 * MOST_CLASSES_WITH_CURVES // len(target.columns), MOST_CLASSES_WITH_CURVES)
    views = []
    for depth, level in enumerate(target.columns[:-1], 1):
        nodes = {path: code for code, path in enumerate(dict.fromkeys(path[:depth] for path in target.paths))}
        names = [path[-1] or " > ".join(step or "-" for step in path) for path in nodes]
        codes = np.array([nodes[path[:depth]] for path in target.paths])
        if len(nodes) > 1:
            coarse = {name: at_level(outcomes, codes) for name, outcomes in models.items()}
            views.append({"level": level} | view(coarse, weights, names, most))
    return [*views, {"level": target.columns[-1]} | view(models, weights, target.names, most)]


def _by_importance(run: Run) -> list[str]:
    ranked = [column.name for column in (run.summary.importance.columns if run.summary.importance else ())]
    features = dict.fromkeys(column.name for column in run.held.task.columns)
    return [name for name in dict.fromkeys([*ranked, *features]) if name in features]


def _wrong_rows(run: Run, show_rows: bool) -> list[dict[str, Any]]:
    """The mistakes in which the recorded answer was given the least probability, each row once."""
    held, names = run.held, run.objective.target.names
    outcomes = run.outcomes[run.summary.verdict.delivered]
    truth, probabilities, decisions = outcomes.truth, outcomes.probabilities, outcomes.decisions
    assert probabilities is not None and decisions is not None
    if outcomes.any_of:
        wrong, labels = np.nonzero(truth != decisions)
        given = np.where(truth[wrong, labels], probabilities[wrong, labels], 1 - probabilities[wrong, labels])
    else:
        wrong = np.flatnonzero(truth != decisions)
        given = probabilities[wrong, truth[wrong]]
    order = np.argsort(given, kind="stable")
    firsts = np.sort(np.unique(held.rows[wrong[order]], return_index=True)[1])
    shown = _by_importance(run)[:MOST_SHOWN_COLUMNS] if show_rows else []
    found = []
    for pick in order[firsts[:MOST_WRONG_ROWS]]:
        at = wrong[pick]
        row = int(held.rows[at])
        if outcomes.any_of:
            both = [f"not {names[labels[pick]]}", names[labels[pick]]]
            recorded, predicted = both[::-1] if truth[at, labels[pick]] else both
        else:
            recorded, predicted = names[truth[at]], names[decisions[at]]
        cells = {name: cells_of(held.task.frame, name).slice(row, 1).cast(pl.String)[0] for name in shown}
        found.append(
            {"row": int(held.task.rows[row]) + 1, "recorded": recorded, "predicted": predicted}
            | {"probability": float(given[pick]), "cells": cells}
        )
    return found


def _columns(run: Run) -> list[dict[str, Any]]:
    """Every feature, most important first. Only the first have a distribution."""
    task = run.held.task
    by_name = {column.name: column for column in task.columns}
    columns = [by_name[name] for name in _by_importance(run)]
    most = min(max(PROFILED_CELLS // len(task.rows), 12), MOST_PROFILES)
    gaps = task.frame.null_count().row(0, named=True)
    return column_profiles(task.frame, columns[:most], task.truth, len(task.target.classes)) + [
        {"name": column.name, "kind": column.kind, "missing": gaps[column.name], "distribution": None}
        for column in columns[most:]
    ]
