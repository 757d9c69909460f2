import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

from tenfold.learners import MixedNaiveBayes

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=200)
WEIGHTS = RANDOM.uniform(0.2, 3, size=200)
PARTS = {
    "continuous": RANDOM.normal(Y[:, None], 1 + Y[:, None], size=(200, 3)),
    "categorical": RANDOM.binomial(3, (Y[:, None] + 1) / 4, size=(200, 3)),
    "text": RANDOM.poisson(0.5 + np.eye(3)[Y]),
}
REFERENCES = {
    "continuous": GaussianNB(var_smoothing=0),
    "categorical": CategoricalNB(alpha=0.5),
    "text": MultinomialNB(alpha=0.5),
}


def test_the_product_of_three_scikit_learn_models():
    prior = np.log(np.bincount(Y, WEIGHTS) / WEIGHTS.sum())
    joint = prior + sum(
        REFERENCES[kind].fit(X, Y, WEIGHTS).predict_joint_log_proba(X) - prior for kind, X in PARTS.items()
    )
    shuffle = np.random.default_rng(1).permutation(9)
    X, kinds = np.hstack(list(PARTS.values()))[:, shuffle], np.repeat(list(PARTS), 3)[shuffle]
    model = MixedNaiveBayes(kinds.tolist(), alpha=0.5).fit(X, Y, WEIGHTS)
    assert_allclose(model.predict_proba(X), softmax(joint, axis=1))


@pytest.mark.parametrize(
    ("kind", "cell"), [("continuous", np.nan), ("categorical", np.nan), ("categorical", 9)]
)
def test_a_missing_or_unseen_cell_is_left_out(kind, cell):
    X = PARTS[kind].astype(float)
    without = MixedNaiveBayes([kind] * 2).fit(X[:, 1:], Y).predict_proba(X[:, 1:])
    model = MixedNaiveBayes([kind] * 3).fit(X, Y)
    X[:, 0] = cell
    assert_allclose(model.predict_proba(X), without)


def test_gaps_in_training_are_skipped_and_an_unobserved_class_gets_the_pooled_gaussian():
    X = PARTS["continuous"][:, :1].copy()
    X[Y == 2] = X[::5] = np.nan
    model = MixedNaiveBayes().fit(X, Y)
    groups = [X[Y == 0], X[Y == 1], X]
    assert_allclose(model.means_[:, 0], [np.nanmean(group) for group in groups])
    assert_allclose(model.deviations_[:, 0], [np.nanstd(group) for group in groups])


def test_a_column_constant_within_a_class_does_not_overrule_the_others():
    random = np.random.default_rng(0)
    y = np.repeat([0, 1], 50)
    X = np.column_stack([y * random.integers(2, size=100), random.normal(3 * y[:, None], size=(100, 4))])
    assert GaussianNB().fit(X, y).predict([[1, 0, 0, 0, 0]]) == [1]
    assert MixedNaiveBayes().fit(X, y).predict([[1, 0, 0, 0, 0]]) == [0]


def test_a_class_of_one_row_claims_its_neighbourhood():
    X = np.r_[np.random.default_rng(0).normal(size=100), 8.0][:, None]
    assert MixedNaiveBayes().fit(X, [0] * 100 + [1]).predict([[7.0]]) == [1]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    X = PARTS["continuous"]
    expected = MixedNaiveBayes().fit(X, Y).predict_proba(X)
    assert_allclose(MixedNaiveBayes().fit(X * unit, Y).predict_proba(X * unit), expected)


def test_a_wild_value_still_gives_probabilities():
    model = MixedNaiveBayes().fit(PARTS["continuous"], Y)
    assert model.predict_proba([[1e300, 0, 0]]).sum() == pytest.approx(1)
