"""Splits that always train on the past."""

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError
from tenfold.validation.plan import Plan, Split

GROUP_TURNS = 3


def periods(times: Array, count: int) -> Array:
    """Up to `count` stretches of about equal size, numbered in order. Tied times stay together."""
    distinct, codes, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(distinct) <= count:
        return codes
    middles = np.cumsum(sizes) - sizes / 2
    return np.unique((middles * count // len(times))[codes], return_inverse=True)[1]


def expanding_window(times: Array, groups: Array | None, folds: int) -> Plan:
    """Each period after the first is tested by a model of all the earlier ones."""
    return _forward(periods(times, folds + 1), groups)


def last_period(times: Array, groups: Array | None, test_share: float) -> Plan:
    start = max(np.quantile(times, 1 - test_share, method="higher"), np.unique(times)[1])
    return _forward((times >= start).astype(np.int64), groups)


def _forward(period_of: Array, groups: Array | None) -> Plan:
    splits: list[Split] = []
    for period in range(1, period_of.max() + 1):
        past, present = period_of < period, period_of == period
        if groups is not None:
            # Groups that last would leave nothing to train on, so they take turns at being the new ones.
            if np.isin(groups[past], groups[present]).mean() > 0.5:
                known = np.unique(groups[present])
                present &= np.isin(groups, known[period % min(GROUP_TURNS, len(known)) :: GROUP_TURNS])
            past &= ~np.isin(groups, groups[present])
        if past.any():
            splits.append(Split(np.flatnonzero(present), np.flatnonzero(past), 0, len(splits)))
    if not splits:
        raise TenfoldError(
            "No rows are both earlier than others and of another group. Leave out --time or --group."
        )
    return Plan("time", tuple(splits), period_of)
