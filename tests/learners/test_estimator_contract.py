"""What all of our own estimators promise."""

import numpy as np
import polars as pl
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from tenfold.learners import HierarchicalClassifier, MixedNaiveBayes, OneR, Ripper, Winnow
from tenfold.learners.pruned_tree import PrunedTree


class Tree(BaseEstimator, PrunedTree):
    """The tree is no public estimator, and is given only arrays."""

    def predict(self, X):
        return self.classes_[self.predict_proba(np.asarray(X)).argmax(axis=1)]


MIXED = [MixedNaiveBayes(), Winnow(epochs=3, random_state=0), OneR(), Ripper(random_state=0)]
PUBLIC = [*MIXED, HierarchicalClassifier()]
ALL = [*MIXED, Tree(), HierarchicalClassifier()]
KINDS = ["continuous", "categorical", "text", "continuous", "text"]


def named(estimator):
    return type(estimator).__name__


def inherent_failures(estimator):
    if not isinstance(estimator, Winnow):
        return {}
    reason = "Online learning depends on the number and order of the rows."
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}


@pytest.mark.slow
@parametrize_with_checks(
    [*PUBLIC, Winnow(balanced=False, epochs=3, random_state=0)], expected_failed_checks=inherent_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def scores(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)


def problem(estimator):
    """A copy of the estimator, and three classes in columns of each kind, with gaps if it takes them."""
    random = np.random.default_rng(0)
    y = random.integers(3, size=150)
    noisy = np.where(random.random(150) < 0.8, y, 0)
    X = np.column_stack(
        [random.normal(y), noisy, random.poisson(y), random.normal(size=150), random.poisson(0.3, 150)]
    )
    model = clone(estimator)
    if "kinds" in model.get_params():
        X[random.random(X.shape) < 0.1] = np.nan
        model.set_params(kinds=KINDS)
    return model, X, y


@pytest.mark.parametrize("estimator", ALL[:-1], ids=named)
def test_a_row_scores_the_same_alone_in_a_batch_and_sparse(estimator):
    model, X, y = problem(estimator)
    together = scores(model.fit(X, y), X)
    assert_array_equal(np.vstack([scores(model, row[None]) for row in X[:25]]), together[:25])
    stored = sparse.csr_matrix(X)
    assert_allclose(scores(clone(model).fit(stored, y), stored), together)


@pytest.mark.parametrize("estimator", ALL, ids=named)
def test_rows_without_weight_change_nothing(estimator):
    model, X, y = problem(estimator)
    padded = clone(model).fit(np.vstack([X, X + 7]), np.r_[y, y[::-1]], np.repeat([1, 0], len(y)))
    assert_allclose(scores(padded, X + 1), scores(model.fit(X, y), X + 1))


@pytest.mark.parametrize("estimator", ALL, ids=named)
def test_weights_decide_between_identical_rows(estimator):
    X, y = np.tile([[0.0], [0.0], [1.0], [1.0]], (20, 1)), np.tile([0, 1, 0, 1], 20)
    model = clone(estimator).fit(X, y, sample_weight=np.tile([9, 1, 1, 9], 20))
    assert model.predict([[0], [1]]).tolist() == [0, 1]


@pytest.mark.parametrize("estimator", ALL, ids=named)
def test_a_class_without_weight_keeps_its_column_and_is_not_predicted(estimator):
    model, X, y = problem(estimator)
    model.fit(X, y, sample_weight=y != 1)
    assert scores(model, X).shape == (len(y), 3)
    assert np.isfinite(scores(model, X)).all()
    assert set(model.predict(X)) == {0, 2}


@pytest.mark.parametrize("estimator", ALL, ids=named)
def test_one_class_is_always_predicted(estimator):
    model, X, _ = problem(estimator)
    assert set(model.fit(X, ["only"] * len(X)).predict(X)) == {"only"}


@pytest.mark.parametrize("estimator", [Winnow(epochs=1), Ripper(), Tree()], ids=named)
def test_no_seed_leaves_the_global_random_state_alone(estimator):
    model, X, y = problem(estimator)
    before = np.random.get_state()  # noqa: NPY002
    model.fit(X, y)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.parametrize("estimator", PUBLIC, ids=named)
def test_survives_skops_trusting_only_our_types(estimator):
    model, X, y = problem(estimator)
    if "kinds" in model.get_params():
        words = pl.Series(["red fox", "blue whale", "green frog"]).gather(y)
        X = pl.DataFrame(X).with_columns(level=words, note=words)
        model.set_params(kinds=[*KINDS, "categorical", "text"])
    saved = skops.io.dumps(model.fit(X, y))
    types = skops.io.get_untrusted_types(data=saved)
    assert all(name.startswith("tenfold.learners.") for name in types)
    loaded = skops.io.loads(saved, trusted=types)
    assert_array_equal(scores(loaded, X), scores(model, X))
    if hasattr(model, "describe"):
        assert loaded.describe() == model.describe()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (MixedNaiveBayes(alpha=0), "alpha must be a number above 0, not 0"),
        (MixedNaiveBayes(alpha=np.inf), "alpha must be a number above 0, not inf"),
        (MixedNaiveBayes(kinds="text"), "kinds must be None or a list .* not 'text'"),
        (MixedNaiveBayes(kinds=["words"]), "kinds must each be one of .* not 'words'"),
        (MixedNaiveBayes(kinds=["text"] * 2), "kinds must have one entry for each of 1 columns, not 2"),
        (Winnow(alpha=1), "alpha must be a number above 1, not 1"),
        (Winnow(epochs=True), "epochs must be a whole number of at least 1, not True"),
        (Winnow(bins=1), "bins must be a whole number of at least 2, not 1"),
        (Winnow(random_state=-1), "random_state must be None, .* not -1"),
        (OneR(min_bucket=0), "min_bucket must be a whole number of at least 1, not 0"),
        (Ripper(optimizations=-1), "optimizations must be a whole number of at least 0, not -1"),
        (Ripper(min_rows="2"), "min_rows must be a whole number of at least 1, not '2'"),
    ],
)
def test_a_bad_parameter_is_named_with_its_range_and_value(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit([[0], [1]], [0, 1])


def test_negative_weights_are_refused():
    with pytest.raises(ValueError, match="sample_weight must be finite and not negative, not -1"):
        OneR().fit([[0], [1]], [0, 1], sample_weight=[1, -1])


@pytest.mark.parametrize("estimator", ALL[1:-1], ids=named)
def test_describe_refuses_the_wrong_number_of_names(estimator):
    model, X, y = problem(estimator)
    model.fit(X, y)
    with pytest.raises(ValueError, match="class_names must have one entry for each of 3 classes, not 1"):
        model.describe(class_names=["a"])
    with pytest.raises(ValueError, match="outputs must have one entry for each of 5 columns, not 0"):
        model.describe(outputs=[])
