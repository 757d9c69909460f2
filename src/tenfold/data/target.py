"""What is to be predicted: the classes, in one fixed order."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, suggestion

Label = str | int | float | bool


def label_text(label: object) -> str:
    return label if isinstance(label, str) else str(label)


@dataclass(frozen=True)
class Target:
    kind: str  # binary, multiclass, any_of or hierarchy
    columns: tuple[str, ...]
    classes: tuple[Label, ...]  # as the user wrote them; for any-of, the names of the labels
    positive: int | None = None
    paths: tuple[tuple[str | None, ...], ...] = ()  # for a hierarchy: each class's value at each level

    @property
    def any_of(self) -> bool:
        return self.kind == "any_of"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(label_text(label) for label in self.classes)

    def match(self, label: object) -> int | None:
        """The code of a class as someone typed it: exactly, or else in the only spelling that fits."""
        text = label_text(label)
        if text in self.names:
            return self.names.index(text)
        alike = [code for code, name in enumerate(self.names) if _loosely(name) == _loosely(text)]
        return alike[0] if len(alike) == 1 else None

    def code(self, label: object, option: str) -> int:
        code = self.match(label)
        if code is None:
            raise TenfoldError(
                f'{option} names "{label}", which is not a class. {suggestion(label_text(label), self.names)}'
            )
        return code

    def path_codes(self) -> Array | None:
        """Each class's node at each level, numbered, with -1 where its branch skips the level."""
        if not self.paths:
            return None
        nodes: dict[tuple[int, str], int] = {}
        return np.array(
            [
                [-1 if name is None else nodes.setdefault((level, name), len(nodes)) for level, name in steps]
                for steps in map(enumerate, self.paths)
            ]
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Target":
        paths = tuple(tuple(path) for path in saved["paths"])
        return cls(saved["kind"], tuple(saved["columns"]), tuple(saved["classes"]), saved["positive"], paths)


def _loosely(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.strip().casefold()
