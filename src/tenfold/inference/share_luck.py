"""The luck that a sample's class shares bring to its accuracy.

Stratified folds give every fit the whole sample's class shares. So a class that is commonest by chance is
answered more often, and is right more often than it will be on new rows. Picking a winner in each bootstrap
draw does not undo that, but taking the class shares from the rows drawn does.
"""

from collections.abc import Iterable

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring.decisions import Rule
from tenfold.scoring.outcomes import Outcomes, required

MOST_UNITS = 3000  # with more rows or groups, the luck is well under a point


def share_luck(
    picks: Iterable[tuple[Outcomes, Array, Array, Array]], rule: Rule, weights: Array | None
) -> float:
    """The accuracy lost out of bag when each draw's pick is moved to that draw's class shares."""
    losses = []
    for outcomes, _, drawn, left_out in picks:
        shares = np.average(outcomes.membership, axis=0, weights=weights)
        ratios = (drawn @ outcomes.membership + 1e-9) / np.maximum(shares, 1e-9)
        moved = required(outcomes.probabilities, "probabilities") * ratios[:, None, :]
        moved /= moved.sum(axis=2, keepdims=True)
        decisions = rule.decide(moved.reshape(-1, outcomes.classes)).reshape(drawn.shape)
        lost = (outcomes.decisions == outcomes.truth) * 1.0 - (decisions == outcomes.truth)
        totals = left_out.sum(axis=1)
        losses.append((lost * left_out).sum(axis=1)[totals > 0] / totals[totals > 0])
    each = np.concatenate(losses)
    return float(each.mean()) if len(each) else 0.0
