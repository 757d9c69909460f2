"""A run to and from the tables of its folder."""

import hashlib
import json
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.recipe import Recipe
from tenfold.comparison.run import Run
from tenfold.data.columns import Column
from tenfold.data.kinds import Misfit
from tenfold.data.target import Target
from tenfold.data.task import Reading, Task
from tenfold.features.block import Block
from tenfold.model.question import Question
from tenfold.store.files import write_json
from tenfold.store.run_folder import DATA, RESULTS, ROWS, SPLITS, SUMMARY, RunFolder
from tenfold.validation.plan import Plan, Split

ROW_FACTS = ("rows", "truth", "weights", "groups", "times")


def task_fingerprint(task: Task, block: Block) -> str:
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


def store_inputs(folder: RunFolder, task: Task, plan: Plan) -> None:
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
        "question": run.question.to_json(),
        "recipe": run.recipe.to_json(),
        "summary": run.summary,
    }
    folder.write_table(RESULTS, pl.DataFrame(columns), notes)
    write_json(folder.path / SUMMARY, run.summary)


def read_run(folder: RunFolder) -> Run:
    """As it was stored: nothing is fitted or derived anew."""
    folder.manifest()
    results, notes = folder.read_table(RESULTS)
    question = Question.from_json(notes["question"])
    facts = {cells.name: _array(cells) for cells in folder.read_table(ROWS)[0]}
    plan = _read_plan(folder, facts.pop("block"))
    held = HeldOut(_read_task(folder, question.target, facts), plan, notes["splits"])
    outcomes = {
        name: held.outcomes(
            question, _array(results[f"probabilities_{at}"]), _array(results[f"decisions_{at}"])
        )
        for at, name in enumerate(notes["models"])
    }
    return Run(held, question, outcomes, Recipe.from_json(notes["recipe"]), notes["summary"])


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


def _read_plan(folder: RunFolder, blocks: Array) -> Plan:
    table, notes = folder.read_table(SPLITS)
    splits = (
        Split(_array(test), None if train is None else _array(train), repeat, fold)
        for test, train, repeat, fold in zip(*table.select("test", "train", "repeat", "fold"), strict=True)
    )
    return Plan(notes["scheme"], tuple(splits), blocks)


def _array(cells: pl.Series) -> Array:
    return cells.to_numpy(writable=True)
