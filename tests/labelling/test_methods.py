"""`doubt` and `label_next` on arrays whose truth is known."""

import numpy as np
import pytest
from scipy.special import softmax

from tenfold.data.columns import Column
from tenfold.labelling.doubt import find_doubts
from tenfold.labelling.label_next import labelling_order, unsureness
from tenfold.labelling.pairing import pair_rows
from tenfold.runtime.schema import FeatureBlock


def gaussians(separation, classes, wrong=0.0, rows=2000):
    """Exact probabilities of the labels, of which a share were moved to the next class. Also which were."""
    rng = np.random.default_rng(0)
    truth, moved = rng.integers(classes, size=rows), rng.random(rows) < wrong
    clean = softmax(separation * (rng.normal(size=(rows, classes)) + separation * np.eye(classes)[truth]), 1)
    return (1 - wrong) * clean + wrong * np.roll(clean, 1, axis=1), (truth + moved) % classes, moved


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("wrong", [0, 0.01, 0.05, 0.15])
def test_as_many_rows_are_doubted_as_are_wrong(classes, wrong):
    probabilities, given, moved = gaussians(7, classes, wrong)
    found = find_doubts(probabilities, given)
    assert sorted(found.rows) == np.flatnonzero(moved).tolist()
    assert (found.suggested == (given[found.rows] - 1) % classes).all()


@pytest.mark.parametrize("separation", [0.05, 0.5, 1.5])
def test_the_mistakes_of_a_weak_model_are_no_doubts(separation):
    probabilities, given, _ = gaussians(separation, 2)
    assert len(find_doubts(probabilities, given).rows) < 0.1 * (probabilities.argmax(axis=1) != given).sum()


def test_a_table_too_large_to_fit_whole_is_judged_whole():
    probabilities, given, moved = gaussians(8, 3, 0.02, rows=80_000)
    assert sorted(find_doubts(probabilities, given).rows) == np.flatnonzero(moved).tolist()


@pytest.mark.parametrize("kind", ["continuous", "categorical"])
def test_the_first_rows_to_label_are_unsure_and_unlike_each_other(kind):
    """Four clusters, of which the first is the least sure, and the last is sure."""
    cluster = np.arange(120) // 30
    probabilities = np.array([[0.4, 0.4, 0.2], [0.1, 0.5, 0.4], [0.3, 0.2, 0.5], [0.98, 0.01, 0.01]])[cluster]
    block = FeatureBlock((Column("x", kind),), cluster[:, None].astype(float))
    order = labelling_order(unsureness(probabilities), block)
    assert sorted(cluster[order[:3]]) == [0, 1, 2]
    assert sorted(order) == list(range(120))


def test_equal_rows_are_paired_one_to_one_and_by_label_first():
    ours = [np.array([7, 7, 7, 8, 9]), np.array([1, 0, 0, 1, 1])]
    theirs = [np.array([8, 7, 7]), np.array([0, 0, 1])]
    assert pair_rows(ours, theirs).tolist() == [2, 1, -1, 0, -1]
