"""The optional steps before encoding: selecting columns and discretizing them."""

from dataclasses import dataclass

from tenfold.errors import TenfoldError, suggestion
from tenfold.features import discretization, selection
from tenfold.features.discretization import Discretization
from tenfold.features.selection import Selection

BINNED = ("width", "frequency")
MOST_BINS = 250


@dataclass(frozen=True)
class Steps:
    """Each as the user typed it, such as `chi2:20` and `width:5`."""

    select: str | None = None
    discretize: str | None = None

    def build(self) -> list[Selection | Discretization]:
        steps: list[Selection | Discretization] = []
        if self.select is not None:
            steps.append(read_selection(self.select))
        if self.discretize is not None:
            steps.append(read_discretization(self.discretize))
        return steps


def read_selection(text: str) -> Selection:
    method, *rest = (part.strip() for part in str(text).lower().split(":"))
    if method not in selection.METHODS:
        raise TenfoldError(f'--select has no method "{method}". {suggestion(method, selection.METHODS)}')
    if not rest or not _is_count(rest[0], 1, 10**9) or rest[1:] not in ([], ["diverse"]):
        raise TenfoldError(
            f'Cannot read --select "{text}". Say how many columns to keep, as in `--select {method}:10`, '
            f"or `--select {method}:10:diverse` to avoid columns that repeat each other."
        )
    return Selection(method, int(rest[0]), diverse=len(rest) == 2)


def read_discretization(text: str) -> Discretization:
    method, colon, bins = (part.strip() for part in str(text).lower().partition(":"))
    if method not in discretization.METHODS:
        remedy = suggestion(method, discretization.METHODS, "--discretize")
        raise TenfoldError(f'--discretize has no method "{method}". {remedy}')
    if colon and not (method in BINNED and _is_count(bins, 2, MOST_BINS)):
        raise TenfoldError(
            f'Cannot read --discretize "{text}". Only width and frequency take a number of bins, '
            f"from 2 to {MOST_BINS}, as in `--discretize width:5`."
        )
    return Discretization(method, int(bins) if colon else None)


def _is_count(text: str, least: int, most: int) -> bool:
    return text.isdecimal() and len(text) < 10 and least <= int(text) <= most
