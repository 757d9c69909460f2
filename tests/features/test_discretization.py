"""Cut points against Weka's, and against loops written from the definitions. Other data is synthetic."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

import tenfold
from tenfold.data.columns import Column
from tenfold.features import ChiMergeDiscretizer, MDLDiscretizer
from tenfold.features.discretization import METHODS, Discretization, interval_names
from tenfold.runtime.schema import FeatureBlock

WEKA = {
    "iris": [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]],
    "diabetes": [[6.5], [99.5, 127.5, 154.5], [], [], [14.5, 121], [27.85], [0.5275], [28.5]],
}


def block_of(*columns):
    values = np.column_stack(columns).astype(float)
    return FeatureBlock(tuple(Column(f"x{at}", "continuous") for at in range(len(columns))), values)


def sample(seed, rows=70, classes=3):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    values = rng.normal(size=(rows, 4)) + truth[:, None] * [0, 1, 2, 4]
    values[rng.random(values.shape) < 0.1] = np.nan
    return values.round(1), truth


def plain_mdl(values, truth):
    def entropy(part):
        return stats.entropy(np.bincount(part), base=2)

    def remaining(cut):
        return sum(len(part) * entropy(part) for part in (truth[values < cut], truth[values > cut]))

    cuts = [(low + high) / 2 for low, high in pairwise(np.unique(values))]
    if not cuts:
        return []
    cut = min(cuts, key=lambda cut: round(remaining(cut), 9))
    sides = (values < cut, values > cut)
    whole, low, high = (len(set(part)) * entropy(part) for part in (truth, truth[sides[0]], truth[sides[1]]))
    cost = np.log2(len(truth) - 1) + np.log2(3 ** len(set(truth)) - 2) - whole + low + high
    if len(truth) * entropy(truth) - remaining(cut) <= cost:
        return []
    return sorted([cut, *(found for side in sides for found in plain_mdl(values[side], truth[side]))])


def plain_chimerge(values, truth, most):
    def chi2(pair):
        table = np.array(pair)
        table = table[:, table.any(axis=0)]
        expected = stats.contingency.expected_freq(table)
        return round(((table - expected) ** 2 / expected).sum(), 9)

    distinct = np.unique(values)
    cuts = [(low + high) / 2 for low, high in pairwise(distinct)]
    counts = [np.bincount(truth[values == value], minlength=3) for value in distinct]
    while cuts:
        lowest, at = min((chi2(pair), at) for at, pair in enumerate(pairwise(counts)))
        if lowest > stats.chi2.isf(0.05, 2) and len(counts) <= (most or len(counts)):
            break
        counts[at : at + 2] = [counts[at] + counts[at + 1]]
        del cuts[at]
    return cuts


@pytest.mark.slow
@parametrize_with_checks([MDLDiscretizer(), ChiMergeDiscretizer()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", WEKA)
def test_mdl_cuts_equal_wekas(shared_data, name):
    found = tenfold.inspect(shared_data / "arff" / f"{name}.arff", discretize="mdl")
    assert found.columns["cuts"].to_list() == WEKA[name]


@pytest.mark.parametrize("seed", range(4))
def test_mdl_follows_the_definition(seed):
    values, truth = sample(seed)
    for column, cuts in zip(values.T, MDLDiscretizer().fit(values, truth).cut_points_, strict=True):
        known = ~np.isnan(column)
        assert cuts.tolist() == pytest.approx(plain_mdl(column[known], truth[known]))


@pytest.mark.parametrize(("seed", "most"), [(0, None), (1, None), (2, 2), (3, 3)])
def test_chimerge_follows_the_definition(seed, most):
    values, truth = sample(seed)
    fitted = ChiMergeDiscretizer(max_bins=most).fit(values, truth)
    for column, cuts in zip(values.T, fitted.cut_points_, strict=True):
        known = ~np.isnan(column)
        assert cuts.tolist() == pytest.approx(plain_chimerge(column[known], truth[known], most))


def test_levels_name_the_intervals_and_gaps_stay():
    values, truth = load_iris(return_X_y=True)
    fitted = Discretization("mdl").fit(block_of(values[:, 2]), truth, None)
    block = fitted.transform(block_of([-9, 2.45, 3, 99, np.nan]))
    assert block.columns == (Column("x0", "categorical", ("up to 2.45", "2.45 to 4.75", "over 4.75")),)
    np.testing.assert_array_equal(block.values[:, 0], [0, 0, 1, 2, np.nan])


def test_close_or_large_cuts_keep_their_digits():
    assert interval_names(np.array([1.00000011, 1.00000012]))[1] == "1.00000011 to 1.00000012"
    assert interval_names(np.array([12345678.5]))[0] == "up to 12345678.5"


def test_width_and_frequency():
    block, truth = block_of([0] * 20 + [1, 2, 3, 4, 5, 6] * 10 + [100] * 19 + [1e9]), np.arange(100) % 2
    assert Discretization("width", 4).fit(block, truth, None).cuts_[0].tolist() == [25, 50, 75]
    assert Discretization("frequency", 4).fit(block, truth, None).cuts_[0].tolist() == [1.5, 3.5, 53]


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_or_empty_column_is_one_interval(method):
    block = block_of([1] * 6, [np.nan] * 6)
    for part in (block, block_of([np.nan] * 6)):
        columns = Discretization(method).fit(part, np.arange(6) % 2, None).transform(part).columns
        assert {column.levels for column in columns} == {("any value",)}


@pytest.mark.parametrize("method", ["mdl", "chimerge"])
def test_any_of_cuts_for_each_label(method):
    values = np.arange(300)
    truth = np.column_stack([values >= 100, values >= 200, values < 0])
    assert Discretization(method).fit(block_of(values), truth, None).cuts_[0].tolist() == [99.5, 199.5]


@pytest.mark.parametrize("method", ["mdl", "chimerge"])
def test_a_noisy_step_is_found_in_many_rows(method):
    rng = np.random.default_rng(0)
    values = rng.random(50_000)
    truth = (rng.random(50_000) < np.where(values > 0.3, 0.8, 0.2)).astype(int)
    cuts = Discretization(method, 2).fit(block_of(values), truth, None).cuts_[0]
    assert cuts.tolist() == pytest.approx([0.3], abs=0.003)


@pytest.mark.parametrize(
    "estimator", [MDLDiscretizer(1), ChiMergeDiscretizer(0), ChiMergeDiscretizer(max_bins=2.5)]
)
def test_bad_parameters_are_named(estimator):
    with pytest.raises(ValueError, match=r"(max_bins|significance) must be"):
        estimator.fit(*sample(0))
