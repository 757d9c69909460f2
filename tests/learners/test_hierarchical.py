import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.learners import HierarchicalClassifier, MixedNaiveBayes

PATHS = {"animal": [], "cat": ["animal", "mammal"], "dog": ["animal", "mammal"], "oak": ["plant", "tree"]}
X, CODES = make_blobs(200, 3, centers=4, cluster_std=4, random_state=0)
Y = np.array(list(PATHS))[CODES]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 200)


@pytest.mark.parametrize("local", [GaussianNB(), make_pipeline(GaussianNB())], ids=["bare", "pipeline"])
def test_probabilities_multiply_down_the_path(local):
    def chance(among, chosen):
        rows = np.isin(Y, among)
        return GaussianNB().fit(X[rows], np.isin(Y[rows], chosen), WEIGHTS[rows]).predict_proba(X)[:, 1]

    animal = chance(list(PATHS), ["animal", "cat", "dog"])
    mammal = chance(["animal", "cat", "dog"], ["cat", "dog"])
    cat = chance(["cat", "dog"], ["cat"])
    expected = [animal * (1 - mammal), animal * mammal * cat, animal * mammal * (1 - cat), 1 - animal]
    model = HierarchicalClassifier(local, PATHS).fit(X, Y, WEIGHTS)
    assert len(model.estimators_) == 3
    assert_allclose(model.predict_proba(X), np.transpose(expected), atol=1e-12)


def test_without_paths_it_is_the_flat_estimator():
    expected = LogisticRegression(max_iter=1000).fit(X, Y).predict_proba(X)
    assert_allclose(HierarchicalClassifier().fit(X, Y).predict_proba(X), expected)


def test_a_branch_absent_from_training_needs_no_classifier():
    rows = np.isin(Y, ["cat", "oak"])
    model = HierarchicalClassifier(paths=PATHS).fit(X[rows], Y[rows])
    assert model.classes_.tolist() == ["cat", "oak"]
    assert len(model.estimators_) == 1


def test_a_path_may_end_with_its_own_class():
    ending = {name: [*ancestors, name] for name, ancestors in PATHS.items()}
    expected = HierarchicalClassifier(paths=PATHS).fit(X, Y).predict_proba(X)
    assert_allclose(HierarchicalClassifier(paths=ending).fit(X, Y).predict_proba(X), expected)


def test_margins_go_through_a_softmax():
    margins = RidgeClassifier().fit(X, Y == "oak").decision_function(X)
    probabilities = HierarchicalClassifier(RidgeClassifier(), PATHS).fit(X, Y).predict_proba(X)
    assert_allclose(probabilities[:, 3], expit(margins))
    assert_allclose(probabilities.sum(axis=1), 1)


def test_an_estimator_without_weights_warns_and_still_drops_weightless_rows():
    model = HierarchicalClassifier(KNeighborsClassifier(), PATHS)
    with pytest.warns(TenfoldWarning, match="KNeighborsClassifier takes no sample weights"):
        model.fit(X, Y, WEIGHTS * (Y != "dog"))
    assert not model.predict_proba(X)[:, 2].any()


@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame, sparse.coo_array])
def test_frames_sparse_matrices_and_gaps_reach_the_estimator(form):
    gappy = np.where(X > 9, np.nan, X)
    model = HierarchicalClassifier(MixedNaiveBayes(), PATHS)
    expected = model.fit(gappy, Y).predict_proba(gappy)
    assert_allclose(model.fit(form(gappy), Y).predict_proba(form(gappy)), expected)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_documents_reach_a_text_pipeline(form):
    documents = form([f"about the {name}" for name in Y])
    model = HierarchicalClassifier(make_pipeline(CountVectorizer(), MultinomialNB()), PATHS)
    assert model.fit(documents, Y).score(documents, Y) == 1


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (PATHS | {"oak": ["plant", "mammal"]}, '"mammal" has two parents, "animal" and "plant"'),
        (PATHS | {"animal": ["thing"]}, '"animal" has two parents, "thing" and the top level'),
        ({"cat": [], "dog": []}, 'paths has no entry for "animal", "oak"'),
    ],
)
def test_a_broken_tree_is_refused_by_name(paths, message):
    with pytest.raises(TenfoldError, match=message):
        HierarchicalClassifier(paths=paths).fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"paths": ["animal"]}, "paths must be None or a mapping"),
        ({"paths": PATHS | {"cat": "mammal"}}, "paths must give \"cat\" a list of ancestors, not 'mammal'"),
        ({"estimator": LinearRegression()}, "estimator must have predict_proba or decision_function"),
    ],
)
def test_bad_parameters(settings, message):
    with pytest.raises(ValueError, match=message):
        HierarchicalClassifier(**settings).fit(X, Y)
