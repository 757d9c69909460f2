"""Small random problems with many ties, absent classes and zero weights."""

import numpy as np
from hypothesis import strategies as st

from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.outcomes import Outcomes


def binary(truth, scores, **more):
    scores = np.array(scores, dtype=float)
    probabilities = np.column_stack([1 - scores, scores])
    return Outcomes(
        np.array(truth), probabilities, DecisionRule(positive=1).decide(probabilities), 2, 1, **more
    )


def decided(truth, decisions, classes, **more):
    return Outcomes(np.array(truth), None, np.array(decisions), classes, 1 if classes == 2 else None, **more)


def _start(draw):
    """A generator, a number of rows, and how many distinct scores to use."""
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    return generator, draw(st.integers(1, 40)), draw(st.sampled_from([1, 3, 1000]))


def _weights(draw, generator, rows):
    if draw(st.booleans()):
        return None
    weights = generator.uniform(0.1, 3, rows) * (generator.random(rows) < 0.8)
    weights[0] = 0.7
    return weights


@st.composite
def one_of(draw, classes=(2, 3, 5), folds=False):
    generator, rows, levels = _start(draw)
    count = draw(st.sampled_from(classes))
    raw = generator.integers(1, levels + 1, (rows, count))
    probabilities = raw / raw.sum(axis=1, keepdims=True)
    outcomes = Outcomes(
        generator.choice(count, rows, p=generator.dirichlet(np.full(count, 2.0))),
        probabilities,
        probabilities.argmax(axis=1),
        count,
        draw(st.integers(0, 1)) if count == 2 else None,
        folds=generator.integers(0, draw(st.integers(1, 5)), rows) * 3 if folds else None,
        costs=generator.uniform(0, 5, (count, count)),
        paths=np.column_stack([np.arange(count) // 2, count + np.arange(count)]),
    )
    return outcomes, _weights(draw, generator, rows)


@st.composite
def any_of(draw):
    generator, rows, levels = _start(draw)
    probabilities = generator.integers(1, levels + 1, (rows, 3)) / (levels + 1)
    outcomes = Outcomes(generator.random((rows, 3)) < 0.4, probabilities, probabilities >= 0.5, 3)
    return outcomes, _weights(draw, generator, rows)


def or_ones(weights, outcomes):
    return np.ones(len(outcomes.truth)) if weights is None else weights
