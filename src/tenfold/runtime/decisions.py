"""Reading the costs or the threshold by which a model is to decide."""

import csv
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.data.parser import parse_columns
from tenfold.data.privacy import fenced, quantiles, without_rare_values
from tenfold.data.reading import read_table
from tenfold.data.table import Table, cells_of
from tenfold.data.target import Target
from tenfold.data.task import refuse_rows
from tenfold.errors import TenfoldError, counted, listing, suggestion
from tenfold.scoring.decisions import Costs, DecisionRule

GOALS = {name: name for name in ("recall", "specificity", "precision", "share")} | {"sensitivity": "recall"}
GOAL_METRICS = {goal: goal for goal in GOALS.values()} | {"share": "positive_rate"}

Amount = tuple[float, str | None]  # a number, and the column that it multiplies
Cost = tuple[int, int | None, Amount]  # true class, and predicted class or None for every mistake
LARGEST_COST = 1e15  # about where a double stops holding whole numbers exactly


@dataclass(frozen=True)
class Threshold:
    value: float
    goal: str | None = None  # such as recall, to be reached; None if the value is the threshold itself

    @classmethod
    def read(cls, given: object, target: Target) -> "Threshold | None":
        if given is None:
            return None
        if target.positive is None and not target.any_of:
            raise TenfoldError(
                f"--threshold needs two classes, and there are {len(target.classes)}. Use --cost instead."
            )
        goal, _, text = (part.strip() for part in str(given).lower().rpartition("="))
        try:
            value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            value = math.nan
        if not 0 <= value <= 1 or (goal and goal not in GOALS):
            raise TenfoldError(
                f'Cannot read --threshold "{given}". Give a probability from 0 to 1, '
                "or a goal such as `recall=0.9`, `specificity=0.95`, `precision=0.7` or `share=0.1`."
            )
        return cls(value, GOALS.get(goal))

    def reached(self, curve: dict[str, Any]) -> float:
        """The threshold that meets the goal and gives up least for it. The curve runs from high to low.

        A share is a capacity, and is not exceeded. A precision out of reach gives way to the highest.
        """
        values = np.asarray(curve[GOAL_METRICS[self.goal or ""]], dtype=float)
        if self.goal == "share":
            meeting = np.flatnonzero(values <= self.value + 1e-12)
        else:
            wanted = min(self.value, np.nan_to_num(values).max())
            meeting = np.flatnonzero(values >= wanted - 1e-12)
        if not len(meeting):
            return 0.5
        return float(curve["threshold"][meeting[0] if self.goal == "recall" else meeting[-1]])

    def shortfall(self, curves: Iterable[dict[str, Any]]) -> str | None:
        """Why the goal cannot be met, if it cannot. Only a precision can be out of reach."""
        if self.goal != "precision":
            return None
        best = min(np.nan_to_num(curve["precision"]).max() for curve in curves)
        fault = (
            f"No threshold reaches a precision of {self.value:g} on the held-out rows: the highest is "
            f"{best:.3g}."
        )
        return fault if best < self.value - 1e-12 else None


def rule_at(thresholds: list[float], target: Target) -> DecisionRule:
    if target.positive is None:
        return DecisionRule(thresholds=np.resize(thresholds, len(target.classes)), any_of=True)
    return DecisionRule.at_threshold(thresholds[0], target.positive)


def fixed_rule(costs: Costs | None, threshold: Threshold | None, target: Target) -> DecisionRule:
    """The rule where nothing is learned from held-out scores."""
    if threshold is not None and threshold.goal is None:
        return rule_at([threshold.value], target)
    if costs is None:
        return DecisionRule(positive=target.positive, any_of=target.any_of)
    return DecisionRule(costs.average, positive=target.positive, row_costs=costs.by_row)


def read_costs(value: Any, target: Target) -> Costs | None:
    """A mistake that is not named costs 1, and a right answer nothing."""
    if value is None or (isinstance(value, list | tuple) and not value):
        return None
    if target.any_of:
        raise TenfoldError("--cost needs one class a row. For any-of labels, set a --threshold instead.")
    classes = len(target.classes)
    # A cost for one cell overrides a cost for its whole class, in whichever order they come.
    entries = sorted(_entries(value, target), key=lambda entry: entry[1] is not None)
    terms = list(dict.fromkeys([None, *(column for _, _, (_, column) in entries)]))
    matrices = np.zeros((len(terms), classes, classes))
    matrices[0] = 1 - np.eye(classes)
    for true, predicted, (factor, column) in entries:
        cells = np.arange(classes) != true if predicted is None else predicted
        matrices[:, true, cells] = 0
        matrices[terms.index(column), true, cells] = factor
    if (matrices == matrices[..., :1]).all():
        raise TenfoldError("With these costs every decision costs the same. Make some mistake cost more.")
    columns = tuple(Column(name, "continuous") for name in terms if name is not None)
    return Costs(matrices, columns, (math.nan,) * len(columns))


def measured_costs(costs: Costs, table: Table, rows: Array) -> tuple[Costs, Array]:
    """The costs with their columns as this table spells them, and the amounts of the rows to be scored."""
    from tenfold.data.kinds import decide_columns

    columns, amounts = [], []
    for name in (_cost_column(table, column.name) for column in costs.columns):
        typed = decide_columns(table, [name], {name: "continuous"})
        columns.append(without_rare_values(typed.columns[0], np.empty(0)))
        amounts.append(cells_of(typed.frame, name).to_numpy()[rows])
        refuse_rows(table, rows[~(amounts[-1] >= 0)], name, "--cost", "is empty, negative or not a number")
    values = np.column_stack(amounts)
    means = fenced(values, *quantiles(values, [0, 1])).mean(axis=0)
    return replace(costs, columns=tuple(columns), means=tuple(means.tolist())), values


def read_amounts(costs: Costs, table: Table) -> Array:
    """For new rows, with NaN for a gap."""
    for column in costs.columns:
        _cost_column(table, column.name)
    amounts = np.column_stack([parse_columns(table, [each]).frame.to_numpy() for each in costs.columns])
    check_amounts(costs, amounts)
    return amounts


def check_amounts(costs: Costs, amounts: Array) -> None:
    """A gap is refused in a column of which training saw no mean."""
    for column, mean, gaps in zip(costs.columns, costs.means, np.isnan(amounts).sum(axis=0), strict=True):
        if math.isnan(mean) and gaps:
            raise TenfoldError(
                f'The --cost column "{column.name}" has no number in {counted(gaps, "row")}. Fill in those '
                "cells."
            )


def _cost_column(table: Table, name: str) -> str:
    if (found := table.match(name)) is None:
        raise TenfoldError(
            f'"{name}" is not a cost: it is neither a number nor a column of {table.name}. '
            + suggestion(name, table.frame.columns)
        )
    return found


def _entries(value: Any, target: Target) -> Iterator[Cost]:
    if isinstance(value, Mapping):
        for key, cost in value.items():
            if isinstance(cost, Mapping):
                yield from _entries({(key, predicted): each for predicted, each in cost.items()}, target)
            else:
                yield *_cell(key, target), _amount(cost)
    elif isinstance(value, os.PathLike) or (isinstance(value, str) and _names_a_file(value)):
        yield from _from_table(value, target)
    elif isinstance(value, str):
        yield from _from_text(value, target)
    elif isinstance(value, list | tuple) and all(isinstance(item, str | os.PathLike) for item in value):
        for item in value:
            yield from _entries(item, target)
    else:
        raise TenfoldError(f"Give costs by class name, as in {_example(target)}, or as a dict or a CSV file.")


def _names_a_file(text: str) -> bool:
    return os.path.isfile(text) or ("=" not in text and Path(text).suffix[1:].isalpha())  # noqa: PTH113


def _from_text(text: str, target: Target) -> Iterator[Cost]:
    # A class may have a comma in its name, so the text is a list only if it is not a single cost.
    single = _readings(text.rpartition("=")[0], target) or "\n" in text or "\r" in text
    for item in [text] if single else next(csv.reader([text or " "], skipinitialspace=True)):
        key, equals, cost = item.rpartition("=")
        if not equals:
            raise TenfoldError(f'Cannot read --cost "{item}". Write it like {_example(target)}.')
        yield *_cell(key, target), _amount(cost)


def _readings(key: object, target: Target) -> list[tuple[int, int | None]]:
    if (whole := target.match(key)) is not None:
        return [(whole, None)]
    text = str(key)
    pairs = [(target.match(text[:at]), target.match(text[at + 1 :])) for at, c in enumerate(text) if c == ":"]
    return [(true, predicted) for true, predicted in pairs if true is not None and predicted is not None]


def _cell(key: object, target: Target) -> tuple[int, int | None]:
    if isinstance(key, tuple) and len(key) == 2:
        return target.code(key[0], "--cost"), target.code(key[1], "--cost")
    readings = _readings(key, target)
    if len(readings) != 1:
        fault = (
            "can be read in two ways; use a CSV file"
            if readings
            else "is not a class, or two joined by a colon"
        )
        raise TenfoldError(f'In --cost, "{key}" {fault}. The classes are {listing(target.names)}.')
    return readings[0]


def _amount(cost: Any) -> Amount:
    """A number, a column's name, or the two joined by a star."""
    if not isinstance(cost, str) or _is_number(cost) or not any(map(str.isalpha, cost)):
        return _number(cost), None
    for factor, column in (cost.partition("*")[::2], cost.rpartition("*")[::-2]):
        if _is_number(factor):
            return _number(factor), column.strip()
    return 1.0, cost.strip()


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _number(cost: Any) -> float:
    try:
        amount = float(cost)
    except (TypeError, ValueError, OverflowError):
        amount = math.nan
    if not abs(amount) <= LARGEST_COST:
        raise TenfoldError(f'"{cost}" is not a cost. Give a number such as 5 or 0.5.')
    return amount


def _from_table(path: Any, target: Target) -> Iterator[Cost]:
    """A row for each true class and a column for each prediction; or the columns true, predicted and cost."""
    from tenfold.data.kinds import decide_columns

    table = read_table(path)
    names = table.frame.columns

    def amounts(name: str) -> list[Amount]:
        numbers = decide_columns(table, [name], {name: "continuous"}).frame[name]
        return [
            (_number(cell or "" if n is None else n), None)
            for n, cell in zip(numbers, table.frame[name], strict=True)
        ]

    if len(names) == 3 and target.match(names[2]) is None:
        for true, predicted, cost in zip(
            table.frame[:, 0], table.frame[:, 1], amounts(names[2]), strict=True
        ):
            yield *_cell((true, predicted), target), cost
        return
    unnamed_rows = len(names) == table.frame.height and all(target.match(name) is not None for name in names)
    trues, predictions = (names, names) if unnamed_rows else (table.frame[:, 0].to_list(), names[1:])
    if not predictions:
        raise TenfoldError(
            f"{table.name} holds no costs. Give a row for each true class, and a column for each prediction."
        )
    for predicted in predictions:
        for true, cost in zip(trues, amounts(predicted), strict=True):
            yield *_cell((true, predicted), target), cost


def _example(target: Target) -> str:
    first, second = target.names[:2]
    return f"`--cost {first}=5` or `--cost {first}:{second}=5`"
