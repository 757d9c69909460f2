"""A finished comparison, and its storage in the run folder."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.comparison.held_out import HeldOut
from tenfold.data.columns import Column
from tenfold.data.parser import Misfit
from tenfold.data.target import Target
from tenfold.data.task import Reading, Task
from tenfold.errors import TenfoldError
from tenfold.runtime.schema import FeatureBlock
from tenfold.scoring.outcomes import Outcomes
from tenfold.store.files import library_versions, write_json
from tenfold.store.run_folder import DATA, RESULTS, ROWS, SCORES, SPLITS, SUMMARY, RunFolder
from tenfold.training.fit import Fit, Job, Problem, Split
from tenfold.training.model_spec import ModelSpec
from tenfold.training.objective import Objective
from tenfold.validation.splits import SplitPlan

ROW_FACTS = ("rows", "truth", "weights", "groups", "times")

# Raise this when a change to learners or preprocessing changes scores within one version of tenfold.
RECIPE_REVISION = 1


@dataclass(frozen=True, eq=False)
class Run:
    held: HeldOut
    objective: Objective
    outcomes: dict[str, Outcomes]  # of the models that finished, best first
    spec: ModelSpec  # of the delivered model
    summary: dict[str, Any]

    @property
    def origin(self) -> str:
        """Ties a model file to the result that describes it."""
        return hashlib.sha256(json.dumps(self.spec.to_json()).encode()).hexdigest()


def task_fingerprint(task: Task, block: FeatureBlock) -> str:
    """Of all that a fit can see. The file's name and dialect play no part."""
    described = [[column.name, column.kind, column.levels] for column in (*task.columns, *task.unusable)]
    digest = hashlib.sha256(
        json.dumps([described, task.target.names, task.target.paths, block.terms]).encode()
    )
    counts = [
        part for matrix in block.counts.values() for part in (matrix.data, matrix.indices, matrix.indptr)
    ]
    for array in (block.values, task.truth, task.weights, task.groups, *counts):
        digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


def store_inputs(folder: RunFolder, task: Task, plan: SplitPlan) -> None:
    notes = {
        "name": task.name,
        "columns": [column.to_json() for column in task.columns],
        "unusable": [column.to_json() for column in task.unusable],
        "excluded": task.excluded,
        "reading": asdict(task.reading),
    }
    folder.write_table(DATA, task.frame, notes)
    facts = {name: values for name in ROW_FACTS if (values := getattr(task, name)) is not None}
    folder.write_table(ROWS, pl.DataFrame(facts | {"block": plan.blocks}))
    sides = {
        side: pl.Series(
            [None if (rows := getattr(s, side)) is None else pl.Series(rows) for s in plan.splits],
            dtype=pl.List(pl.Int64),
        )
        for side in ("test", "train")
    }
    places = {
        "repeat": [split.repeat for split in plan.splits],
        "fold": [split.fold for split in plan.splits],
    }
    folder.write_table(SPLITS, pl.DataFrame(places | sides), {"scheme": plan.scheme})


def store_results(folder: RunFolder, run: Run) -> None:
    columns = {}
    for position, outcomes in enumerate(run.outcomes.values()):
        columns[f"probabilities_{position}"] = outcomes.probabilities
        columns[f"decisions_{position}"] = outcomes.decisions
    notes = {
        "models": list(run.outcomes),
        "splits": run.held.done,
        "question": run.objective.to_json(),
        "recipe": run.spec.to_json(),
        "summary": run.summary,
    }
    folder.write_table(RESULTS, pl.DataFrame(columns), notes)
    write_json(folder.path / SUMMARY, run.summary)


def read_run(folder: RunFolder) -> Run:
    """As it was stored: nothing is fitted or derived anew."""
    folder.manifest()
    results, notes = folder.read_table(RESULTS)
    objective = Objective.from_json(notes["question"])
    facts = {cells.name: _array(cells) for cells in folder.read_table(ROWS)[0]}
    plan = _read_plan(folder, facts.pop("block"))
    held = HeldOut(_read_task(folder, objective.target, facts), plan, notes["splits"])
    outcomes = {
        name: held.outcomes(
            objective, _array(results[f"probabilities_{at}"]), _array(results[f"decisions_{at}"])
        )
        for at, name in enumerate(notes["models"])
    }
    return Run(held, objective, outcomes, ModelSpec.from_json(notes["recipe"]), notes["summary"])


def _read_task(folder: RunFolder, target: Target, facts: dict[str, Any]) -> Task:
    frame, notes = folder.read_table(DATA)
    reading = Reading(**notes["reading"])
    misfits = {name: Misfit(**misfit) for name, misfit in notes["reading"]["misfits"].items()}
    return Task(
        name=notes["name"],
        target=target,
        frame=frame,
        columns=tuple(map(Column.from_json, notes["columns"])),
        unusable=tuple(map(Column.from_json, notes["unusable"])),
        excluded=notes["excluded"],
        reading=replace(reading, misfits=misfits),
        **facts,
    )


def _read_plan(folder: RunFolder, blocks: Array) -> SplitPlan:
    table, notes = folder.read_table(SPLITS)
    splits = (
        Split(_array(test), None if train is None else _array(train), repeat, fold)
        for test, train, repeat, fold in zip(*table.select("test", "train", "repeat", "fold"), strict=True)
    )
    return SplitPlan(notes["scheme"], tuple(splits), blocks)


def _array(cells: pl.Series) -> Array:
    return cells.to_numpy(writable=True)


class ScoreStore:
    def __init__(self, folder: RunFolder | None, problem: Problem, fingerprint: str) -> None:
        self._folder = folder
        self._common = [fingerprint, int(problem.seed), library_versions(), RECIPE_REVISION]
        self._identities: dict[str, object] = {}

    def get(self, job: Job) -> Fit | None:
        if self._folder is None:
            return None
        try:
            table, notes = self._folder.read_table(self._name(job))
        except TenfoldError:
            return None
        return Fit(table.to_numpy(order="c"), notes["seconds"], tuple(notes["warnings"]), notes["extras"])

    def put(self, job: Job, fit: Fit) -> None:
        """Failures are not kept, since their cause may be gone next time."""
        if self._folder is not None and fit.failure is None:
            notes = {"model": job.candidate.name, "seconds": fit.seconds, "warnings": fit.warnings}
            table = pl.from_numpy(fit.scores, orient="row")
            self._folder.write_table(self._name(job), table, notes | {"extras": fit.extras})

    def _name(self, job: Job) -> str:
        assert job.split is not None
        if job.candidate.name not in self._identities:
            self._identities[job.candidate.name] = job.candidate.identity()
        parts = [*self._common, self._identities[job.candidate.name], job.split.fingerprint]
        return (
            f"{SCORES}/{hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]}.parquet"
        )
