"""Finding a table's columns by name."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence

from tenfold.errors import counted, listing

# CSV output has an apostrophe before a cell that a spreadsheet would run as a formula.
TEXT_MARK = r"^'(\s*[-+=@])"


class Header:
    def __init__(self, names: Iterable[str]) -> None:
        self._by_folded_name: dict[str, list[str]] = {}
        for name in names:
            self._by_folded_name.setdefault(folded(name), []).append(name)

    def alike(self, name: str) -> list[str]:
        return self._by_folded_name.get(folded(name), [])

    def match(self, name: str) -> str | None:
        """The column of that name, else the only one that differs from it by letter case."""
        alike = self.alike(name)
        if name in alike:
            return name
        return alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(without_mark(str(name)).split())).casefold()


def without_mark(text: str) -> str:
    return re.sub(TEXT_MARK, r"\1", text)


def source_names(names: Collection[str], match: Callable[[str], str | None]) -> dict[str, str]:
    """The table's column for each of a model's that it has. One column never stands in for two."""
    matches = ((name, match(name)) for name in names)
    return {
        name: found for name, found in matches if found is not None and (found == name or found not in names)
    }


def lacking_columns(subject: str, absent: Sequence[str]) -> str:
    return (
        f"{subject} lacks {counted(len(absent), 'column')} that the model needs: {listing(absent, 50)}. "
        "Add or rename them; a column may be empty where its values are unknown."
    )
