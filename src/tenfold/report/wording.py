"""Numbers and names as a reader should see them. A sentence about numbers is chosen by them as shown."""

from collections.abc import Mapping, Sequence

from tenfold.inference.intervals import Estimate
from tenfold.inference.paired import LEVEL
from tenfold.scoring.metrics import REPORTED

UNDEFINED = "undefined"
NO_GAP = 1e-12  # less is rounding error


def label(metric: str, levels: Sequence[str] = ()) -> str:
    """`levels` are the columns of a hierarchy."""
    by_level = {f"accuracy_level_{depth}": f"accuracy of {name}" for depth, name in enumerate(levels, 1)}
    return by_level.get(metric) or REPORTED[metric].label


def better(metric: str) -> str:
    return REPORTED[metric].better


def meaning(metric: str, positive: str | None) -> str:
    return REPORTED[metric].meaning.format(
        positive=f'"{positive}"' if len(str(positive)) <= 10 else "positive"
    )


def leads(metric: str, gap: Estimate) -> bool:
    """Whether the first model is the better, given its metric minus the second's."""
    return ((gap.value or 0) > 0) == (better(metric) == "higher")


def shown(metric: str, value: float | None) -> str:
    if value is None:
        return UNDEFINED
    if REPORTED[metric].percent:
        # Rounding must not turn a model that errs into a perfect one.
        return f"{min(value, 0.999):.1%}" if 0.999 < value < 1 - 1e-9 else f"{value:.1%}"
    return f"{value:,.3f}" if abs(value) < 100 else f"{value:,.0f}"


def as_shown(metric: str, value: float) -> float:
    text = shown(metric, value)
    return float(text.rstrip("%").replace(",", "")) / (100 if text.endswith("%") else 1)


def merit(metric: str, value: float) -> float:
    """The value as shown, signed so that more is better."""
    return as_shown(metric, value) * (1 if better(metric) == "higher" else -1)


def side_of_zero(gap: Estimate) -> int:
    """1 if the whole interval is above zero, -1 if it is below, and else 0."""
    if gap.low is None or gap.high is None:
        return 0
    return 1 if gap.low > NO_GAP else -1 if gap.high < -NO_GAP else 0


def gap_texts(gap: Estimate, decimals: int, sign: str = "") -> list[str]:
    """The value and the two ends, with more decimals where rounding would let the interval reach zero."""
    while side_of_zero(gap) and not (round(gap.low or 0, decimals) and round(gap.high or 0, decimals)):
        decimals += 1
    return [
        UNDEFINED if each is None else f"{each:{sign}z,.{decimals}f}"
        for each in (gap.value, gap.low, gap.high)
    ]


def gap_parts(metric: str, gap: Estimate) -> list[str]:
    """A gap between percentages is in points."""
    if not REPORTED[metric].percent:
        return gap_texts(gap, 3 if abs(gap.value or 0) < 100 else 0)
    return gap_texts(Estimate(*(each and 100 * each for each in (gap.value, gap.low, gap.high))), 1)


def gap_cell(metric: str, gap: Estimate) -> str:
    unit = "%" * (REPORTED[metric].percent and gap.value is not None)
    value, low, high = (each + unit for each in gap_parts(metric, gap))
    return value if gap.low is None else f"{value} ({low} to {high})"


def span(metric: str, estimate: Estimate) -> str:
    if estimate.low is None:
        return ""
    return f"{shown(metric, estimate.low)} to {shown(metric, estimate.high)}"


def with_span(metric: str, estimate: Estimate) -> str:
    return f"{shown(metric, estimate.value)} ({span(metric, estimate)})".removesuffix(" ()")


def p_cell(p_value: float | None, level: float = LEVEL) -> str:
    """Rounding must not carry a value across the level of its test."""
    if p_value is None:
        return UNDEFINED
    if p_value < min(0.001, level):
        return "<0.001"
    spellings = (f"{p_value:.{decimals}f}" for decimals in range(3, 18))
    return next((each for each in spellings if (float(each) < level) == (p_value < level)), repr(p_value))


def p_clause(p_value: float, level: float = LEVEL) -> str:
    cell = p_cell(p_value, level)
    return f"p < {cell[1:]}" if cell.startswith("<") else f"p = {cell}"


def leading(clear: Mapping[str, bool], most: int = 3) -> str:
    """The first names of a chart, down to the last that is clearly more than luck. Empty if none is."""
    last = max((at for at, sure in enumerate(clear.values(), 1) if sure), default=0)
    names = list(clear)[: min(last, most)]
    unsure = [name for name in names if not clear[name]]
    which = "each" if unsure == names and len(names) > 1 else joined(unsure)
    return joined(names) + (f", though {which} could be there by luck" if unsure else "")


def joined(names: Sequence[str], most: int = 6) -> str:
    comma = "; " if any(", " in name for name in names) else ", "
    if len(names) > most:
        return f"{comma.join(names[: most - 1])} and {len(names) - most + 1:,} more"
    return " and ".join(filter(None, [comma.join(names[:-1]), *names[-1:]]))
