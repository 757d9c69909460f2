"""What every export needs to know of a model: how its columns may be spelt, and whether it can leave."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import product

import polars as pl

from tenfold.data.columns import Column
from tenfold.data.parser import parse_columns
from tenfold.data.spellings import LEADING_ZERO, MISSING_TOKENS, TRUTH
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, listing
from tenfold.runtime.model import FittedModel, Program
from tenfold.runtime.operations import ancestors
from tenfold.runtime.schema import InputSchema

# Unicode's white space, which the parser trims. Python's also has four separators.
SPACES = "".join(each for each in map(chr, range(0x3001)) if each.isspace() and not "\x1c" <= each <= "\x1f")
PLAIN_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$"
INFINITIES = ("inf", "-inf", "infinity", "-infinity")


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


def category_codes(column: Column) -> Mapping[str, float]:
    """The usual spellings of levels and gaps, with the codes of `predict`: NaN for a gap, -1 if new."""
    return _category_codes(replace(column, name="any"))


@lru_cache(maxsize=256)
def _category_codes(column: Column) -> Mapping[str, float]:
    tokens = (token.strip() for token in column.missing)
    spellings = [*column.levels, *dict(column.codes), *tokens, *column.kept, "", "0", "1"]
    wholes = [text for text in spellings if re.fullmatch(r"-?[0-9]{1,18}(\.0+)?", text)]
    spellings += [f"{int(text.partition('.')[0])}{end}" for text in wholes for end in ("", ".0", ".00")]
    spellings += [unicodedata.normalize("NFD", text) for text in spellings]
    spellings += [form for word in INFINITIES for form in (word, word.title())]
    for word in (*TRUTH, *MISSING_TOKENS):
        spellings += map("".join, product(*zip(word, word.upper(), strict=True)))
    if column.spelling == "date":
        moments = [level if " " in level else f"{level} 00:00:00" for level in column.levels]
        moments += [each.replace(" ", "T") for each in moments]
        spellings += map("".join, product(moments, ("", ".000", ".000000"), ("", "Z", "+00:00")))
    texts = list(dict.fromkeys(spellings))
    return dict(zip(texts, _parsed(texts, column), strict=True))


def level_values(column: Column) -> dict[float, int]:
    """The position of each level that a number stands for, or a count of days."""
    if column.spelling == "boolean":
        codes = category_codes(column)
        return {float(digit): int(codes[digit]) for digit in "01" if codes[digit] >= 0}
    if column.spelling == "date":
        values = _parsed(list(column.levels), Column("any", "date"))
    elif column.spelling == "number":
        values = [float(level) if re.match(PLAIN_NUMBER, level) else math.nan for level in column.levels]
    else:
        return {}
    # Past 2 ** 53, a double would merge neighbouring integers.
    return {value: at for at, value in enumerate(values) if abs(value) < 2**53}


def missing_numbers(column: Column) -> list[float]:
    """Those that `--missing` named, such as -999. With a leading zero, a token is only text."""
    tokens = pl.Series([token.strip() for token in column.missing], dtype=pl.String)
    numbers = tokens.filter(~tokens.str.contains(LEADING_ZERO)).cast(pl.Float64, strict=False)
    return numbers.drop_nulls().drop_nans().to_list()


def missing_days(column: Column) -> list[float]:
    """The dates that `--missing` named, such as 1900-01-01."""
    days = _parsed(list(column.missing), replace(column, missing=()))
    return [each for each in days if not math.isnan(each)]


def _parsed(texts: list[str], column: Column) -> list[float]:
    if not texts:
        return []
    cells = pl.DataFrame({column.name: texts})
    parsed = parse_columns(Table("", cells, ReadOptions(decimal=".")), [column]).frame
    return list(InputSchema((column,), {}).arrays(parsed).values[:, 0].tolist())
