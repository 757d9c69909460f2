"""Numbers and names as a reader should see them."""

from collections.abc import Sequence

from tenfold.inference.intervals import Estimate
from tenfold.inference.paired import LEVEL
from tenfold.scoring.metrics import REPORTED

UNDEFINED = "undefined"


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


def span(metric: str, estimate: Estimate) -> str:
    if estimate.low is None:
        return ""
    return f"{shown(metric, estimate.low)} to {shown(metric, estimate.high)}"


def with_span(metric: str, estimate: Estimate) -> str:
    return f"{shown(metric, estimate.value)} ({span(metric, estimate)})".removesuffix(" ()")


def p_cell(p_value: float | None) -> str:
    if p_value is None:
        return UNDEFINED
    # Rounding must not carry a value across the usual level.
    return "<0.001" if p_value < 0.001 else f"{0.049 if 0.049 < p_value < LEVEL else p_value:.3f}"


def p_clause(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_cell(p_value)}"


def joined(names: Sequence[str], most: int = 6) -> str:
    comma = "; " if any(", " in name for name in names) else ", "
    if len(names) > most:
        return f"{comma.join(names[: most - 1])} and {len(names) - most + 1:,} more"
    return " and ".join(filter(None, [comma.join(names[:-1]), *names[-1:]]))
