import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from tenfold.features.outputs import EncodedColumn
from tenfold.learners.pruned_tree import LEAF, PrunedTree, pessimistic_errors

X, Y = make_classification(1200, 6, n_informative=4, n_classes=3, flip_y=0.25, random_state=0)


def leaves(model):
    return int((model.children_[:, 0] == LEAF).sum())


def test_pessimistic_errors_are_the_binomial_upper_limit():
    counts = np.array([[6.0, 0], [9, 0], [1, 0], [15, 1], [30, 12]])
    rows = counts.sum(axis=1)
    rates = pessimistic_errors(counts, 0.25) / rows
    assert_allclose(binom.cdf(counts[:, 1], rows, rates), 0.25)


def test_unpruned_it_has_the_leaves_of_scikit_learn():
    model = PrunedTree(min_leaf=5, prune=False, random_state=0).fit(X, Y)
    reference = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=5, random_state=0).fit(X, Y)
    nodes = reference.apply(X + 0.01)
    assert leaves(model) == reference.get_n_leaves()
    assert_array_equal(model.predict_proba(X + 0.01), model.probabilities_[nodes])


@pytest.mark.parametrize("confidence", [0.01, 0.25])
def test_pruning_matches_a_recursive_version(confidence):
    grown = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0).fit(X, Y).tree_
    as_leaf = pessimistic_errors(grown.value[:, 0] * grown.n_node_samples[:, None], confidence)

    def errors_and_leaves(node):
        if grown.children_left[node] == -1:
            return np.array([as_leaf[node], 1])
        below = errors_and_leaves(grown.children_left[node]) + errors_and_leaves(grown.children_right[node])
        return np.array([as_leaf[node], 1]) if as_leaf[node] <= below[0] + 0.1 else below

    pruned = leaves(PrunedTree(confidence, random_state=0).fit(X, Y))
    assert pruned == errors_and_leaves(0)[1] < grown.n_leaves


def test_probabilities_beat_the_class_shares_on_noisy_labels():
    probabilities = PrunedTree(random_state=0).fit(X[:800], Y[:800]).predict_proba(X[800:])
    assert probabilities.min() > 0
    assert log_loss(Y[800:], probabilities) < np.log(3)


def test_describe_uses_the_names_given():
    iris = load_iris()
    model = PrunedTree(max_depth=2).fit(iris.data[:, 3:], iris.target)
    assert model.describe([EncodedColumn("petal width")], iris.target_names) == [
        "if petal width <= 0.8 then setosa (50 rows, 0 wrong)",
        "if petal width > 0.8",
        "|   if petal width <= 1.75 then versicolor (54 rows, 5 wrong)",
        "|   if petal width > 1.75 then virginica (46 rows, 1 wrong)",
    ]


def test_the_leaves_account_for_every_training_row_and_error():
    model = PrunedTree(random_state=0).fit(X, Y, sample_weight=1 + Y)
    records = np.array(re.findall(r"(\d+) rows?, (\d+) wrong", "\n".join(model.describe())), dtype=int)
    assert records.sum(axis=0).tolist() == [len(Y), (model.predict_proba(X).argmax(axis=1) != Y).sum()]


def test_a_tree_of_one_leaf():
    assert PrunedTree().fit(np.zeros((3, 1)), list("aab")).describe() == ["always a (3 rows, 1 wrong)"]
