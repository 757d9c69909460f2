"""Keeping values that could point to one person out of the rules and weights that a page shows."""

import re
from functools import partial

import polars as pl

from tenfold.data.columns import KINDS_WITH_LEVELS
from tenfold.data.table import cells_of
from tenfold.data.task import Task

FEWEST_ROWS_TO_NAME = 5
HIDDEN = "(a rare value)"
END_OF_CONDITION = re.compile(r"$| and | then | \(weight ", re.MULTILINE)
SEPARATOR = "\0\n"  # between lines, since a value may itself hold a line break


def without_rare_values(lines: list[str], task: Task) -> list[str]:
    text = SEPARATOR.join(lines)
    for column in task.columns:
        if column.kind in KINDS_WITH_LEVELS and column.name in text:
            counted = cells_of(task.frame, column.name).cast(pl.String).drop_nulls().value_counts()
            rare = set(counted.filter(pl.col("count") < FEWEST_ROWS_TO_NAME).to_series())
            opening, *rest = re.split(f"({re.escape(column.name)} (?:=|!=|<=|>) )", text)
            rest[1::2] = map(partial(_hidden, rare=rare), rest[1::2])
            text = "".join([opening, *rest])
    return text.split(SEPARATOR)


def _hidden(text: str, rare: set[str]) -> str:
    """`text` begins with a value, which may hold any of the words that end a condition."""
    line = text.partition(SEPARATOR)[0]
    ends = [end.start() for end in END_OF_CONDITION.finditer(line) if line[: end.start()] in rare]
    return HIDDEN + text[ends[-1] :] if ends else text
