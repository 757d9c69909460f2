"""A finished comparison, and its storage in the run folder."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.summary import Summary
from tenfold.data.columns import Column
from tenfold.data.parser import Misfit
from tenfold.data.relations import Relations
from tenfold.data.table import cells_of
from tenfold.data.target import Target
from tenfold.data.task import ReadingNotes, Task
from tenfold.errors import TenfoldError
from tenfold.evaluation.predictions import Predictions
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.store.run_folder import DATA, RESULTS, ROWS, SPLITS, SUMMARY, TEST, RunFolder
from tenfold.training.fit import Split
from tenfold.training.model_spec import ModelSpec
from tenfold.training.objective import Objective
from tenfold.validation.splits import SplitPlan

ROW_FACTS = ("rows", "numbers", "truth", "weights", "groups", "times", "train_before")


@dataclass(frozen=True, eq=False)
class Run:
    held: HeldOut
    objective: Objective
    outcomes: dict[str, Outcomes]  # of the models that finished, best first
    spec: ModelSpec  # of the delivered model
    summary: Summary
    test: Predictions | None = None  # the delivered model's, on the test rows; the first release stored none
    holds_rare_values: bool = False  # in its descriptions, as a run of an earlier release may

    def row_probabilities(self) -> Array:
        """The delivered model's for each of the task's rows, as a mean over the splits that held it out.

        NaN for a row that none did.
        """
        held, rows = self.held, len(self.held.task.truth)
        found = required(self.outcomes[self.spec.name].probabilities, "probabilities")
        totals = np.column_stack([np.bincount(held.rows, each, rows) for each in found.T])
        times = np.bincount(held.rows, minlength=rows)
        return totals / np.where(times, times, np.nan)[:, None]


def store_inputs(folder: RunFolder, task: Task, plan: SplitPlan) -> None:
    notes = {
        "name": task.name,
        "columns": [column.to_json() for column in task.columns],
        "unusable": [column.to_json() for column in task.unusable],
        "excluded": task.excluded,
        "reading": asdict(task.reading),
        "relations": msgspec.to_builtins(task.relations),
    }
    folder.write_table(DATA, task.frame, notes)
    facts = {name: values for name in ROW_FACTS if (values := getattr(task, name)) is not None}
    if task.index is not None:
        facts["index"] = task.index.to_struct()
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


def holds_in_source_order(folder: RunFolder, task: Task, plan: SplitPlan, seed: int) -> bool:
    """Whether the folder has this task and scheme with the rows unsorted, as earlier releases stored them."""
    try:
        frame, notes = folder.read_table(DATA)
        facts, stored_seed = folder.read_table(ROWS)[0], folder.manifest()["options"].get("seed", 0)
        stored = _read_plan(folder, _array(facts["block"]))
    except TenfoldError:
        return False
    theirs, ours = (  # less the identifiers, which releases tell by different rules
        {name: role for name, role in excluded.items() if role != "identifier"}
        for excluded in (notes["excluded"], task.excluded)
    )
    read = [column.name for column in task.columns] + [name for name in ours if ours[name] != "dropped"]
    order = task.source_order
    return (
        (stored.scheme, stored.repeats, stored.folds, stored_seed)
        == (plan.scheme, plan.repeats, plan.folds, seed)
        and (frame.columns, theirs) == (task.frame.columns, ours)
        and facts["rows"].is_sorted()
        and task.gap is None
        and np.array_equal(_array(facts["truth"]), task.truth[order])
        and all(cells_of(frame, name).equals(cells_of(task.frame, name).gather(order)) for name in read)
    )


def store_results(folder: RunFolder, run: Run) -> None:
    summary, columns = run.summary.to_json(), {}
    for position, outcomes in enumerate(run.outcomes.values()):
        columns[f"probabilities_{position}"] = outcomes.probabilities
        columns[f"decisions_{position}"] = outcomes.decisions
    if run.held.amounts is not None:  # here, since they belong to the question and not to the data
        columns["amounts"] = run.held.amounts
    notes = {
        "models": list(run.outcomes),
        "splits": run.held.done,
        "question": run.objective.to_json(),
        "recipe": run.spec.to_json(),
        "summary": summary,
        "holds_rare_values": run.holds_rare_values,
    }
    if run.test is not None:
        arrays = {
            name: getattr(run.test, name)
            for name in ("truth", "decisions", "weights", "groups", "probabilities")
        }
        arrays["row_costs"] = run.test.outcomes.row_costs
        stored = pl.DataFrame({name: each for name, each in arrays.items() if each is not None})
        folder.write_table(TEST, stored, summary["verdict"]["test"]["estimates"])
    folder.write_table(RESULTS, pl.DataFrame(columns), notes)
    folder.write_json(SUMMARY, summary)


def read_run(folder: RunFolder) -> Run:
    """As it was stored: nothing is fitted or derived anew."""
    folder.manifest()
    results, notes = folder.read_table(RESULTS)
    objective = Objective.from_json(notes["question"])
    facts: dict[str, Any] = {
        cells.name: cells.struct.unnest() if cells.name == "index" else _array(cells)
        for cells in folder.read_table(ROWS)[0]
    }
    plan = _read_plan(folder, facts.pop("block"))
    held = HeldOut(_read_task(folder, objective.target, facts), plan, notes["splits"])
    if "amounts" in results:
        amounts = np.full((len(plan.blocks), len(results["amounts"][0])), np.nan)
        amounts[held.rows] = _array(results["amounts"])
        held = replace(held, task=replace(held.task, amounts=amounts))
    outcomes = {
        name: held.outcomes(
            objective, _array(results[f"probabilities_{at}"]), _array(results[f"decisions_{at}"])
        )
        for at, name in enumerate(notes["models"])
    }
    summary = msgspec.convert(notes["summary"], Summary)
    return Run(
        held,
        objective,
        outcomes,
        ModelSpec.from_json(notes["recipe"]),
        summary,
        _read_test(folder, objective, notes),
        notes.get("holds_rare_values", True),
    )


def _read_test(folder: RunFolder, objective: Objective, notes: dict[str, Any]) -> Predictions | None:
    """None also where the file is of another result, as an interrupted run can leave it."""
    scores = notes["summary"]["verdict"]["test"]
    if scores is None or not (folder.path / TEST).exists():
        return None
    table, estimates = folder.read_table(TEST)
    arrays = {cells.name: _array(cells) for cells in table}
    arrays["scores"] = arrays.pop("probabilities")
    return Predictions(objective, **arrays) if estimates == scores["estimates"] else None


def _read_task(folder: RunFolder, target: Target, facts: dict[str, Any]) -> Task:
    frame, notes = folder.read_table(DATA)
    reading = ReadingNotes(**notes["reading"])
    misfits = {name: Misfit(**misfit) for name, misfit in notes["reading"]["misfits"].items()}
    return Task(
        name=notes["name"],
        target=target,
        frame=frame,
        columns=tuple(map(Column.from_json, notes["columns"])),
        unusable=tuple(map(Column.from_json, notes["unusable"])),
        excluded=notes["excluded"],
        reading=replace(reading, misfits=misfits),
        relations=msgspec.convert(notes.get("relations"), Relations | None),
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
