"""Exact posteriors and Bayes errors, against SciPy's densities, closed forms and Monte Carlo."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from tenfold.errors import TenfoldError
from tenfold.inference.intervals import bayes_error_upper_bound
from tenfold.theory.distributions import Gaussians, Xor
from tenfold.theory.simulation import shell_share


def typed(costs):
    return [f"{'abcd'[true]}:{'abcd'[predicted]}={cost}" for (true, predicted), cost in np.ndenumerate(costs)]


@pytest.mark.parametrize("separation", [0, 1e-6, 0.01, 1, 2, 4.65, 12, 100])
def test_equal_classes_have_the_textbook_errors(separation):
    tail = norm.cdf(-separation / 2)
    assert Gaussians(separation, 7).bayes_error() == pytest.approx(tail, rel=1e-9)
    assert Gaussians(separation, shares=[1, 1, 1]).bayes_error() == pytest.approx(4 / 3 * tail, rel=1e-9)
    assert Xor(separation, 3).bayes_error() == pytest.approx(2 * tail * (1 - tail), abs=1e-10)


def test_costs_and_shares_move_the_cut():
    cut = np.log(0.8 / (0.2 * 9)) / 2
    expected = 0.8 * norm.sf(cut + 1) + 0.2 * 9 * norm.cdf(cut - 1)
    source = Gaussians(2, 1, (0.8, 0.2))
    assert source.bayes_error({"b": 9}) == pytest.approx(expected, rel=1e-12)
    assert list(source.predict([[cut - 1e-6], [cut + 1e-6]], {"b": 9})) == ["a", "b"]


@pytest.mark.parametrize(
    ("source", "costs"),
    [
        (Gaussians(1.5, 3, (5, 3, 2)), [[0, 1, 4], [2, 0, 1], [9, 0.5, 0]]),
        (Gaussians(1, 1, (1, 1, 1, 1)), [[0, 3, 1, 1], [1, 0, 5, 1], [1, 1, 0.5, 1], [0.1, 2, 2, 0]]),
        (Xor(2), [[0, 1], [5, 0]]),
        (Xor(0.5, 2, (0.6, 0.4)), [[0, 1], [1, 0]]),
        (Xor(4, 4, (0.9, 0.1)), [[0.2, 1], [3, 0.5]]),
        (Xor(2), [[2, 1], [0.5, 3]]),
        (Xor(2), [[0, 0], [1, 0]]),
    ],
)
def test_the_bayes_classifier_attains_the_exact_cost(source, costs):
    X, y = source.sample(300_000, seed=1)
    codes = [np.searchsorted(source.classes, labels) for labels in (y, source.predict(X, typed(costs)))]
    losses = np.array(costs)[*codes]
    assert abs(losses.mean() - source.bayes_error(typed(costs))) <= 4 * losses.std() / len(y) ** 0.5


def test_the_posterior_is_bayes_rule():
    source = Xor(3, 3, (0.7, 0.3))
    X, _ = source.sample(50)
    joint = np.column_stack(
        [
            share * sum(multivariate_normal([side * 1.5, side * sign * 1.5, 0]).pdf(X) for side in (1, -1))
            for share, sign in [(0.7, 1), (0.3, -1)]
        ]
    )
    np.testing.assert_allclose(source.posterior(X), joint / joint.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("X", [[1, 2], [[1, 2, 3]], [[1, np.nan]], [["a", "b"]]])
def test_rows_of_another_shape_are_refused(X):
    with pytest.raises(TenfoldError, match="2 columns"):
        Gaussians().posterior(X)


def test_the_shell_share_is_that_of_points_in_a_ball():
    radii = np.linalg.norm(np.random.default_rng(0).uniform(-1, 1, (400_000, 5)), axis=1)
    assert shell_share(5, 0.1) == pytest.approx((radii[radii < 1] > 0.9).mean(), abs=0.01)


def test_the_bound_for_real_data_is_wilsons_limit_on_half_the_rows():
    from scipy.stats import binomtest

    for wrong in (0, 8, 50):
        limit = binomtest(wrong, 50).proportion_ci(method="wilson").high
        assert bayes_error_upper_bound(wrong / 50, 100) == pytest.approx(limit)
    assert bayes_error_upper_bound(0.2, 0) == 1
