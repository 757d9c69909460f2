"""Optimal binning for two classes: the bins of highest likelihood, within limits on their size and trend."""

import math
from itertools import pairwise

import numpy as np

from tenfold.arrays import Array
from tenfold.data.privacy import quantiles

FINE_BINS = 20  # between which the edges are chosen
# Both in log-likelihood.
BIN_PENALTY = 0.5
TURN_PENALTY = 5.0  # a likelihood ratio of 150, which is Kass and Raftery's "very strong"


def round_edges(values: Array, bins: int) -> Array:
    """Edges to choose from: just above each quantile, the number of fewest digits. None is one row's own."""
    found = quantiles(values[:, None], np.linspace(0, 1, max(FINE_BINS, 2 * bins) + 1))[:, 0]
    found = np.unique(found[~np.isnan(found)]).tolist()
    edges = np.array([_roundest(low, low / 2 + high / 2) for low, high in pairwise(found)])
    below = np.searchsorted(np.sort(values), edges, side="right")
    return edges[np.unique(below, return_index=True)[1]]


def _roundest(low: float, high: float) -> float:
    """From `low`, and below `high`."""
    if low <= 0 < high:
        return 0.0
    first = math.ceil(math.log10(max(abs(low), abs(high), 1e-280)))
    for power in range(first, first - 16, -1):
        steps = math.floor(low / 10.0**power)
        for each in (steps, steps + 1):
            if low <= (number := float(f"{each}e{power}")) < high:
                return number
    return low


def best_bins(
    counts: Array, most: int, least: Array, trend: int | None, penalty: float = BIN_PENALTY
) -> Array:
    """The bin of each fine bin, by dynamic programming over the last bin's two ends.

    `counts` are (fine bins, 3): rows, weight, and weight of the positive class. A bin has the `least` rows
    and weight. Its event rate rises with a `trend` of 1 and falls with -1. With None it does either, and
    turns once if that is much likelier.
    """
    reached = np.vstack([np.zeros(3), counts.cumsum(axis=0)])
    spans = reached[None] - reached[:, None]  # [start, end]
    allowed = (spans[..., :2] >= least - 1e-9).all(axis=-1)
    weights = np.where(allowed, spans[..., 1], 1)
    rates = (spans[..., 2] / weights).clip(1e-12, 1 - 1e-12)
    fits = weights * (rates * np.log(rates) + (1 - rates) * np.log1p(-rates))
    gains = np.where(allowed, fits - penalty, -np.inf)
    change = rates[None] - rates[:, :, None]  # [start, edge, end]
    up, down = (np.where(sign * change > 1e-12, 0, -np.inf) for sign in (1, -1))
    # With a turn, the shapes are rising, falling, past a peak and past a trough.
    steps = np.stack([up, down, down, up] if trend is None else [up if trend > 0 else down])
    best = np.full((len(steps), *gains.shape), -np.inf)
    best[:2, 0] = gains[0]
    history = [best]
    for _ in range(min(most, len(counts)) - 1):
        before = history[-1].copy()
        if trend is None:
            before[2:] = np.maximum(before[2:], before[:2] - TURN_PENALTY)
        history.append((before[..., None] + steps).max(axis=1) + gains)
    ends = np.array(history)[..., -1]
    # Rounded, so that the last digits do not choose among equals.
    size, shape, start = np.unravel_index(ends.round(8).argmax(), ends.shape)
    starts, end = np.zeros(len(counts), dtype=int), len(counts)
    for earlier in reversed(history[:size]):
        starts[start] = 1
        ways = earlier[:, :, start] + steps[shape, :, start, end]
        turned = ways[shape - 2] - TURN_PENALTY if shape >= 2 else ways[shape]
        if turned.max() > ways[shape].max():
            shape -= 2
        start, end = ways[shape].round(8).argmax(), start
    return starts.cumsum()
