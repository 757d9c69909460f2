"""What every export needs to know of a model: how its columns may be spelt, and whether it can leave."""

import math
from collections.abc import Collection

import polars as pl

from tenfold.data.columns import Column
from tenfold.data.parser import parse_columns
from tenfold.data.spellings import MISSING_TOKENS, TRUTH
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, listing
from tenfold.runtime.model import FittedModel, Program
from tenfold.runtime.operations import ancestors
from tenfold.runtime.schema import InputSchema


def cost_columns(model: FittedModel) -> list[tuple[Column, float]]:
    """Those that the decision reads, each with the amount that stands in for a gap."""
    costs, kinds = model.rule.row_costs, {column.name: column.kind for column in model.schema.columns}
    pairs = list(zip(costs.columns, costs.means, strict=True)) if costs else []
    for column, mean in pairs:
        if math.isnan(mean) or kinds.get(column.name, "continuous") != "continuous":
            raise TenfoldError(
                f'The costs depend on "{column.name}", which the model did not see as a continuous column. '
                f"Compare again with these costs and `--kind {column.name}=continuous`."
            )
    return pairs


def check_exportable(program: Program, impossible: Collection[str], to: str) -> None:
    """Refuses by name the members that use one of the `impossible` operations."""
    operations = program.operations
    members = [
        name
        for name, scores in program.members.items()
        if any(operations[at].name in impossible for at in ancestors(operations, scores))
    ]
    if members or any(operation.name in impossible for operation in operations):
        raise TenfoldError(
            f"{listing(members) or 'This model'} cannot be written as {to.upper()}. "
            f"Compare again with `--deploy {to}`, which keeps to what can."
        )


def category_codes(column: Column) -> dict[str, float]:
    """Each usual spelling of a level or of a gap, with the code that `predict` gives it. A gap is NaN."""
    words = [*TRUTH, *MISSING_TOKENS, "NaN", "NaT", "0", "1"]
    spellings = [*column.levels, *column.missing, ""]
    spellings += [form for word in words for form in (word, word.upper(), word.title())]
    spellings += [f"{text}.0" for text in spellings if text.removeprefix("-").isdecimal()]
    cells = pl.DataFrame({column.name: list(dict.fromkeys(spellings))})
    parsed = parse_columns(Table("", cells, ReadOptions(decimal=".")), [column]).frame
    codes = InputSchema((column,), {}).arrays(parsed).values[:, 0].tolist()
    return {text: code for text, code in zip(cells.to_series(), codes, strict=True) if code != -1}


def missing_numbers(column: Column) -> list[float]:
    """Those that `--missing` named, such as -999."""
    numbers = pl.Series([token.strip() for token in column.missing], dtype=pl.String)
    return numbers.cast(pl.Float64, strict=False).drop_nulls().drop_nans().to_list()
