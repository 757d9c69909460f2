"""What every export needs to know of a model: how its columns may be spelt, and whether it can leave."""

from collections.abc import Collection

import polars as pl

from tenfold.data.columns import Column
from tenfold.data.parser import parse_columns
from tenfold.data.spellings import MISSING_TOKENS, TRUTH
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, listing
from tenfold.runtime.model import Program
from tenfold.runtime.operations import ancestors
from tenfold.runtime.schema import InputSchema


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
