"""Each row's own loss or score, for the metrics that are means over rows."""

from collections.abc import Callable

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring.arithmetic import dot, ratio
from tenfold.scoring.outcomes import Outcomes, required

LEAST_PROBABILITY = 1e-6  # a floor, so that one confident mistake cannot make a loss infinite

Loss = Callable[[Array], Array]  # of the probability given to the truth


def log(given: Array) -> Array:
    loss = np.maximum(given, LEAST_PROBABILITY)
    return np.subtract(0, np.log(loss, out=loss), out=loss)  # negating would give -0.0


def absolute(given: Array) -> Array:
    return 1 - given


def quadratic(given: Array) -> Array:
    return (1 - given) ** 2


def exponential(given: Array) -> Array:
    clipped = np.clip(given, LEAST_PROBABILITY, 1)
    return np.sqrt((1 - clipped) / clipped)


def loss(outcomes: Outcomes, of_probability: Loss) -> Array:
    if outcomes.any_of:
        return loss_by_class(outcomes, of_probability).mean(axis=1)
    return of_probability(outcomes.derived(_given_to_true_class))


def loss_by_class(outcomes: Outcomes, of_probability: Loss) -> Array:
    """(N, classes): each class as a yes-or-no question."""
    probabilities = _probabilities(outcomes)
    return of_probability(np.where(outcomes.membership, probabilities, 1 - probabilities))


def worst(of_probability: Loss) -> Callable[[Outcomes], Array]:
    """Each row's loss if its least probable class were true; of several labels, if its surest were wrong."""

    def by_row(outcomes: Outcomes) -> Array:
        probabilities = _probabilities(outcomes)
        if outcomes.any_of:
            return of_probability(np.minimum(probabilities, 1 - probabilities).min(axis=1)) / outcomes.classes
        return of_probability(probabilities.min(axis=1))

    return by_row


def row_cost(outcomes: Outcomes) -> Array:
    decisions = required(outcomes.decisions, "decisions")
    return required(outcomes.row_costs, "costs")[np.arange(len(decisions)), decisions]


def dearest(outcomes: Outcomes) -> Array:
    return np.full(len(outcomes.truth), required(outcomes.costs, "costs").max())


def brier(outcomes: Outcomes) -> Array:
    if outcomes.any_of or outcomes.classes == 2:
        return loss(outcomes, quadratic)
    errors = _probabilities(outcomes) - outcomes.membership
    return dot(errors, errors) / 2


def all_labels_right(outcomes: Outcomes) -> Array:
    return (outcomes.membership == outcomes.decisions).all(axis=1).astype(float)


def jaccard(outcomes: Outcomes) -> Array:
    truth, decisions = outcomes.membership, required(outcomes.decisions, "decisions").astype(bool)
    return ratio((truth & decisions).sum(axis=1), (truth | decisions).sum(axis=1), otherwise=1.0)


def label_cells(outcomes: Outcomes) -> Array:
    """(N, 4 x labels): whether each label is a true positive, false positive, false or true negative."""
    truth, decisions = outcomes.membership, required(outcomes.decisions, "decisions").astype(bool)
    return np.hstack([truth & decisions, ~truth & decisions, truth & ~decisions, ~truth & ~decisions])


def _probabilities(outcomes: Outcomes) -> Array:
    return required(outcomes.probabilities, "probabilities").astype(float, copy=False)


def _given_to_true_class(outcomes: Outcomes) -> Array:
    probabilities = _probabilities(outcomes)
    if outcomes.classes == 2:  # twice as fast as indexing
        return np.where(outcomes.truth == 1, probabilities[:, 1], probabilities[:, 0])
    return probabilities[np.arange(len(probabilities)), outcomes.truth]
