"""Each column's curve in a model of splines: its log odds ratio against a typical value, with its error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from tenfold.arrays import Array
from tenfold.features.basis import Basis
from tenfold.features.outputs import EncodedColumn

POINTS = 25
MOST_GIVEN = 6  # levels of the other column of an interaction


class Curve(msgspec.Struct, frozen=True, omit_defaults=True):
    """The other columns are at their medians and commonest levels, but for one that is `given`."""

    column: str
    reference: float | str
    values: list[float | str]
    log_odds: list[float]
    errors: list[float | None] | None = None
    given: str | None = None


@dataclass(frozen=True, eq=False)
class _Axis:
    """Values of one column, each with its cells in the columns `places` of the matrix."""

    name: str
    places: list[int]
    values: list[float | str]
    cells: Array
    reference: int = 0

    def rows(self, typical: Array) -> Array:
        rows = np.tile(typical, (len(self.values), 1))
        rows[:, self.places] = self.cells
        return rows


def find_curves(
    basis: Basis,
    outputs: Sequence[EncodedColumn],
    slopes: Array,
    spread: tuple[Array, Array] | None,
    quartiles: bool = False,
) -> list[Curve]:
    """`outputs` are those that the basis takes, and `spread` is the slopes' errors and correlations.

    With `quartiles`, a number's curve is only its upper quartile against its lower.
    """
    axes = dict(_axes(basis, outputs, "ends" if quartiles else "curve"))
    partners = dict(_axes(basis, outputs, "quartiles"))
    typical = np.array([each.fill or 0.0 for each in outputs])
    for axis in partners.values():
        typical[axis.places] = axis.cells[axis.reference]
    pairs = [(term[0].source, term[1].source) for term in basis.terms_ if len(term) == 2]
    curves = []
    for source, axis in axes.items():
        others = dict.fromkeys(sum(pair) - source for pair in pairs if source in pair)
        starts: list[tuple[str | None, Array]] = [
            (f"{other.name} = {value if isinstance(value, str) else f'{value:.6g}'}", row)
            for other in (partners[each] for each in others if each in partners)
            for value, row in zip(other.values[:MOST_GIVEN], other.rows(typical), strict=False)
        ]
        for given, start in starts or [(None, typical)]:
            terms = basis.expand(axis.rows(start))
            contrasts = terms - terms[axis.reference]
            errors = None
            if spread is not None:
                scaled = contrasts * spread[0]
                errors = np.sqrt(np.abs((scaled @ spread[1] * scaled).sum(axis=1))).tolist()
            reference = axis.values[axis.reference]
            curves.append(
                Curve(axis.name, reference, axis.values, (contrasts @ slopes).tolist(), errors, given)
            )
    return curves


def _axes(basis: Basis, outputs: Sequence[EncodedColumn], extent: str) -> Iterator[tuple[int, _Axis]]:
    """By the column's position. Dates and texts have none."""
    for at, each in enumerate(outputs):
        if at in basis.landmarks_:
            low, first, median, third, high = basis.landmarks_[at].tolist()
            values, reference = {
                "curve": ([*np.linspace(low, high, POINTS), median, *basis.knots_.get(at, ())], median),
                "quartiles": ([first, median, third], median),
                "ends": ([first, third], first),
            }[extent]
            grid = np.unique(values)
            yield (
                each.source,
                _Axis(each.name, [at], grid.tolist(), grid[:, None], int(np.searchsorted(grid, reference))),
            )
        elif each.kind == "ordinal" and each.part == "number":
            cells = np.arange(len(each.levels))[:, None]
            yield each.source, _Axis(each.name, [at], list(each.levels), cells, round(each.fill or 0))
        elif each.is_reference:
            places = [
                place
                for place, other in enumerate(outputs)
                if other.source == each.source and other.reference
            ]
            levels: list[float | str] = [outputs[place].levels[0] for place in places]
            yield each.source, _Axis(each.name, places, levels, np.eye(len(places)), places.index(at))
