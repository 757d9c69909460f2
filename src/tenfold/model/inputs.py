"""From a raw table to the columns that a model was trained on."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tenfold.data.kinds import parse_columns
from tenfold.data.table import Table
from tenfold.errors import counted, listing
from tenfold.features.block import Block
from tenfold.features.codebook import Codebook
from tenfold.model.drift import NO_PROFILE, Drift, Profile

EXAMPLES = 4


class Cautions:
    """Reads tables for a model, a batch at a time, and gathers what to warn of at the end."""

    def __init__(self, codebook: Codebook, profile: Profile = NO_PROFILE) -> None:
        self._codebook = codebook
        self._drift = Drift(profile)
        self._notes: list[str] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], list[str]] = defaultdict(list)

    def read(self, table: Table) -> Block:
        typed = parse_columns(table, self._codebook.columns)
        block = self._codebook.encode(typed.frame)
        left_out = (note for note in table.notes if "row" in note.partition(".")[0] and "column" not in note)
        self._notes = self._notes or [*left_out, *typed.notes]
        for name, cells in self._codebook.unseen(typed.frame, block).items():
            self._add(("unseen", name), len(cells), cells)
        for name, misfit in typed.misfits.items():
            self._add(("misfit", name), misfit.count, misfit.examples)
        self._drift.add(block)
        return block

    def messages(self) -> list[str]:
        kinds = {column.name: column.kind for column in self._codebook.columns}
        messages = list(self._notes)
        for (fault, name), count in self._counts.items():
            examples = self._examples[fault, name][:3]
            if fault == "misfit":
                messages.append(misfit_message(name, kinds[name], count, examples))
            else:
                messages.append(
                    f'"{name}" has a category that training never saw in {counted(count, "row")} '
                    f"(such as {listing(examples)}). Treated as unknown."
                )
        return messages + self._drift.messages()

    def _add(self, key: tuple[str, str], count: int, examples: Sequence[str]) -> None:
        self._counts[key] += count
        self._examples[key] = list(dict.fromkeys([*self._examples[key], *examples]))[:EXAMPLES]


def misfit_message(name: str, kind: str, count: int, examples: Sequence[str]) -> str:
    return (
        f'"{name}" is {kind}, and {counted(count, "cell")} did not fit ({listing(examples, 3)}). '
        "Treated as missing."
    )
