"""What is to be predicted, and reading it from the label columns: one class a row, any-of, or a hierarchy."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from tenfold._lazy import pl
from tenfold.arrays import Array
from tenfold.data.header import without_mark
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of, without_marks
from tenfold.errors import TenfoldError, counted, listing, suggestion

Label = str | int | float | bool
Path = tuple[str | None, ...]  # a class's value at each level of a hierarchy

# Beyond these, the columns are unlikely to be labels.
MOST_CLASSES = 1000
MOST_LEVELS = 32

# How a cell of an any-of label may be spelt, in lower case.
YES = ("1", "1.0", "1,0", "+1", "true", "t", "yes", "y", "x")
NO = ("0", "0.0", "0,0", "-1", "-1.0", "false", "f", "no", "n")


@dataclass(frozen=True)
class Target:
    """The classes, in one fixed order. A class's position is its code."""

    kind: str  # binary, multiclass, any_of or hierarchy
    columns: tuple[str, ...]
    classes: tuple[Label, ...]  # as the user wrote them; for any-of, the names of the labels
    positive: int | None = None
    paths: tuple[Path, ...] = ()  # for a hierarchy: one for each class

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
        alike = [code for code, name in enumerate(self.names) if _key(name) == _key(text)]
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
    def from_json(cls, saved: dict[str, Any]) -> Target:
        paths = tuple(tuple(path) for path in saved["paths"])
        return cls(saved["kind"], tuple(saved["columns"]), tuple(saved["classes"]), saved["positive"], paths)


@dataclass(frozen=True, eq=False)
class Labels:
    """A target, and the answers of a table's rows."""

    target: Target
    rows: Array  # positions of the rows that have a label
    truth: Array  # their codes; for any-of, rows by labels


def label_text(label: object) -> str:
    return label if isinstance(label, str) else str(label)


def _key(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return loose_spelling(without_mark(text))


def loose_spelling(name: str) -> str:
    """Without case, width, extra spaces and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".\u3002")


def one_of(table: Table, name: str, trusted: bool = False) -> Labels:
    """One class a row. A trusted column counts as classes even if it looks like a quantity."""
    cells = label_cells(table, name)
    rows = np.flatnonzero(cells.is_not_null().to_numpy())
    cells = cells.drop_nulls()
    distinct = cells.unique()
    if not trusted:
        _refuse_non_classes(table, name, cells, len(distinct))
    _check_class_count(distinct.head(MOST_CLASSES + 1).to_list(), name)
    classes = _in_order(distinct.to_list())
    truth = cells.replace_strict(classes, range(len(classes)), return_dtype=pl.Int64).to_numpy()
    kind = "binary" if len(classes) == 2 else "multiclass"
    return Labels(Target(kind, (name,), tuple(classes)), rows, truth)


def any_of(table: Table, names: Sequence[str]) -> Labels:
    if len(names) > MOST_CLASSES:
        raise TenfoldError(f"There are {len(names):,} labels, and the limit is {MOST_CLASSES:,}. Name fewer.")
    rows, truth = label_answers(table, names)
    if not (truth.any(axis=0) & ~truth.all(axis=0)).any():
        raise TenfoldError(
            f"None of the labels {listing(names)} varies among the rows that have them all filled in. "
            "Mark each cell 1 or 0, or name other --labels."
        )
    return Labels(Target("any_of", tuple(names), tuple(names)), rows, truth)


def hierarchy(table: Table, names: Sequence[str]) -> Labels:
    """Each distinct path is a class. A branch may skip a level, or end early."""
    if not 2 <= len(names) <= MOST_LEVELS:
        raise TenfoldError(
            f"--hierarchy takes from 2 to {MOST_LEVELS} columns, top level first. For one, use --target."
        )
    rows, of_rows = read_paths(table, names)
    paths = sorted(set(of_rows), key=lambda path: [step or "" for step in path])
    _check_parents(paths, names)
    classes = path_names(paths)
    _check_class_count(classes, names[-1])
    codes = {path: code for code, path in enumerate(paths)}
    target = Target("hierarchy", tuple(names), classes, paths=tuple(paths))
    return Labels(target, rows, np.array([codes[path] for path in of_rows]))


def with_positive(labels: Labels, positive: object) -> Labels:
    """Settle the positive class of two: the one asked for, or else the rarer."""
    target = labels.target
    if target.any_of or len(target.classes) != 2:
        if positive is not None:
            raise TenfoldError(
                f"--positive needs exactly two classes, and there are {len(target.classes)}. Leave it out."
            )
        return labels
    counts = np.bincount(labels.truth, minlength=2)
    code = int(counts[1] <= counts[0]) if positive is None else target.code(positive, "--positive")
    return replace(labels, target=replace(target, positive=code))


def label_cells(table: Table, name: str, classes: Sequence[str] = ()) -> pl.Series:
    """A label column in the user's own values, null where there is no label.

    A model's `classes` decide between the codes of SPSS or Stata and their value labels.
    """
    cells = cells_of(table.frame, name)
    if classes and (coded := table.value_labels.get(name)):
        cells = coded.as_labels(cells) if coded.fit(classes) else coded.as_codes(cells)
    own = [token for column, token in table.missing_tokens if column == name]
    if own and cells.dtype.is_numeric():
        marks = pl.Series(own).cast(pl.Float64, strict=False).to_list()
        cells = cells.set(cells.cast(pl.Float64).is_in(marks).fill_null(False), None)
    if cells.dtype.is_float():
        return cells.set(~cells.is_finite().fill_null(False), None)
    if cells.dtype.is_integer() or cells.dtype == pl.Boolean:
        return cells
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise TenfoldError(f'The column "{name}" holds lists or objects. Give one plain label in each cell.')
    cells = without_marks(cells.cast(pl.String)) if table.separator else cells.cast(pl.String)
    blank = cells.str.strip_chars().is_in(["", *table.missing_in(name)]).fill_null(True)
    return cells.set(blank, None)


def label_answers(table: Table, names: Sequence[str]) -> tuple[Array, Array]:
    """The rows whose labels are known, and those labels. If no cell says no outright, an empty one does."""
    answers = np.column_stack([_answers(table, name) for name in names])
    if not (answers == 0).any():
        answers = np.nan_to_num(answers)
    rows = np.flatnonzero(~np.isnan(answers).any(axis=1))
    return rows, answers[rows] == 1


def read_paths(table: Table, names: Sequence[str]) -> tuple[Array, list[Path]]:
    """The rows that have a value at some level, and their paths."""
    levels = pl.DataFrame(
        {str(at): label_cells(table, name).cast(pl.String) for at, name in enumerate(names)}
    )
    labelled = levels.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return np.flatnonzero(labelled.to_numpy()), levels.filter(labelled).rows()


def _check_class_count(classes: Sequence[object], name: str) -> None:
    if len(classes) > MOST_CLASSES:
        raise TenfoldError(
            f'"{name}" has more than {MOST_CLASSES:,} classes, which is the limit. '
            "Merge the rare ones, or choose another --target."
        )
    if len(classes) < 2:
        found = f"only one class, {listing(classes)}" if classes else "no labels"
        raise TenfoldError(
            f'"{name}" has {found}. Classification needs at least two classes: '
            "add rows of another class, or choose another --target."
        )


def _in_order(classes: list[Label]) -> list[Label]:
    try:
        return sorted(classes, key=lambda label: (float(label), str(label)))
    except ValueError:
        return sorted(classes)


def _refuse_non_classes(table: Table, name: str, cells: pl.Series, distinct: int) -> None:
    if distinct <= 10 and distinct < len(cells):
        return
    typed = decide_columns(table, [name])
    evidence = f"{distinct:,} different values in {counted(len(cells), 'row')}"
    override = f"If they really are classes, add `--kind {name}=categorical`."
    if typed.columns[0].kind == "continuous":
        numbers = cells_of(typed.frame, name).drop_nulls()
        scarce = sum(count < 5 for count in Counter(numbers).values())
        if (numbers != numbers.floor()).any() or (distinct > 20 and scarce > distinct / 20):
            raise TenfoldError(
                f'"{name}" looks like a quantity, not a class: {evidence}. tenfold does classification, '
                f"so cut it into ranges or choose another --target. {override}"
            )
    if distinct > 20 and distinct > len(cells) / 2:
        raise TenfoldError(
            f'"{name}" does not look like a class: {evidence}. Choose another --target. {override}'
        )


def _answers(table: Table, name: str) -> Array:
    cells = label_cells(table, name).cast(pl.String).str.strip_chars()
    words = cells.str.to_lowercase()
    others = cells.filter(~words.is_in([*YES, *NO])).unique(maintain_order=True)
    if len(others):
        raise TenfoldError(
            f'The label "{name}" must be 1 or 0 (or yes or no), but it holds {listing(others, 3)}. '
            "For one class a row, use --target."
        )
    return words.is_in(YES).cast(pl.Float64).to_numpy()


def _check_parents(paths: list[Path], names: Sequence[str]) -> None:
    parents: dict[tuple[int, str], tuple[int, str] | None] = {}
    for path in paths:
        nodes = [(level, step) for level, step in enumerate(path) if step is not None]
        for parent, node in zip([None, *nodes], nodes, strict=False):
            if parents.setdefault(node, parent) != parent:
                one, other = ("none" if each is None else f'"{each[1]}"' for each in (parents[node], parent))
                raise TenfoldError(
                    f'"{node[1]}" in "{names[node[0]]}" has two parents: {one} and {other}. A class may have '
                    "one. Mend the rows or rename one of the two, and list --hierarchy top level first."
                )


def path_names(paths: Sequence[Path]) -> tuple[str, ...]:
    """The last step, or as much of the path as tells it from the others."""
    steps = [[step for step in path if step is not None] for path in paths]
    endings, wholes = Counter(named[-1] for named in steps if named), Counter(map(tuple, steps))
    return tuple(
        named[-1]
        if named and endings[named[-1]] == 1
        else " > ".join(named if named and wholes[tuple(named)] == 1 else [step or "(none)" for step in path])
        for named, path in zip(steps, paths, strict=True)
    )
