"""Reading the costs or the threshold by which a model is to decide."""

import csv
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.reading import read_table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, listing
from tenfold.scoring.decisions import DecisionRule

GOALS = {"recall": "recall", "sensitivity": "recall", "specificity": "specificity"}

Cost = tuple[int, int | None, float]  # true class, predicted class or None for every mistake, cost
LARGEST = 1e15  # about where a double stops holding whole numbers exactly


@dataclass(frozen=True)
class Threshold:
    value: float
    goal: str | None = None  # recall or specificity, to be reached; None if the value is the threshold itself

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
                "or a goal such as `recall=0.9` or `specificity=0.95`."
            )
        return cls(value, GOALS.get(goal))

    def reached(self, curve: dict[str, Any]) -> float:
        """The threshold that meets the goal and gives up least for it. The curve runs from high to low."""
        meeting = np.flatnonzero(np.asarray(curve[self.goal or ""], dtype=float) >= self.value - 1e-12)
        if not len(meeting):
            return 0.5
        return float(curve["threshold"][meeting[0] if self.goal == "recall" else meeting[-1]])


def rule_at(thresholds: list[float], target: Target) -> DecisionRule:
    if target.positive is None:
        return DecisionRule(thresholds=np.resize(thresholds, len(target.classes)), any_of=True)
    return DecisionRule.at_threshold(thresholds[0], target.positive)


def fixed_rule(costs: Array | None, threshold: Threshold | None, target: Target) -> DecisionRule:
    """The rule where nothing is learned from held-out scores."""
    if threshold is not None and threshold.goal is None:
        return rule_at([threshold.value], target)
    return DecisionRule(costs, positive=target.positive, any_of=target.any_of)


def read_costs(value: Any, target: Target) -> Array | None:
    """[true, predicted]. A mistake that is not named costs 1, and a right answer nothing."""
    if value is None or (isinstance(value, list | tuple) and not value):
        return None
    if target.any_of:
        raise TenfoldError("--cost needs one class a row. For any-of labels, set a --threshold instead.")
    costs = 1 - np.eye(len(target.classes))
    # A cost for one cell overrides a cost for its whole class, in whichever order they come.
    for true, predicted, cost in sorted(_entries(value, target), key=lambda entry: entry[1] is not None):
        costs[true, np.arange(len(costs)) != true if predicted is None else predicted] = cost
    if (costs == costs[:, :1]).all():
        raise TenfoldError("With these costs every decision costs the same. Make some mistake cost more.")
    return costs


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


def _amount(cost: Any) -> float:
    try:
        amount = float(cost)
    except (TypeError, ValueError, OverflowError):
        amount = math.nan
    if not abs(amount) <= LARGEST:
        raise TenfoldError(f'"{cost}" is not a cost. Give a number such as 5 or 0.5.')
    return amount


def _from_table(path: Any, target: Target) -> Iterator[Cost]:
    """A row for each true class and a column for each prediction; or the columns true, predicted and cost."""
    from tenfold.data.kinds import decide_columns

    table = read_table(path)
    names = table.frame.columns

    def amounts(name: str) -> list[float]:
        numbers = decide_columns(table, [name], {name: "continuous"}).frame[name]
        return [
            _amount(cell or "" if n is None else n)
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
