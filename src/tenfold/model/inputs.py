"""From a raw table to the columns that a model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

from tenfold.data.kinds import parse_columns
from tenfold.data.table import Table
from tenfold.errors import counted, listing
from tenfold.features.block import Block
from tenfold.features.codebook import Codebook


@dataclass(frozen=True, eq=False)
class Inputs:
    block: Block
    warnings: list[str]


def read_inputs(table: Table, codebook: Codebook) -> Inputs:
    typed = parse_columns(table, codebook.columns)
    block = codebook.encode(typed.frame)
    warnings = list(typed.notes)
    for name, cells in codebook.unseen(typed.frame, block).items():
        warnings.append(
            f'"{name}" has a category that training never saw in {counted(len(cells), "row")} '
            f"({listing(dict.fromkeys(cells), 3)}). Treated as unknown."
        )
    kinds = {column.name: column.kind for column in codebook.columns}
    for name, misfit in typed.misfits.items():
        warnings.append(misfit_message(name, kinds[name], misfit.count, misfit.examples))
    return Inputs(block, warnings)


def misfit_message(name: str, kind: str, count: int, examples: Sequence[str]) -> str:
    return (
        f'"{name}" is {kind}, and {counted(count, "cell")} did not fit ({listing(examples, 3)}). '
        "Treated as missing."
    )
