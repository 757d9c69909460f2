import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_iris, make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from support import run_apart

import tenfold
from tenfold.errors import TenfoldError
from tenfold.features.styles import SCALED_DENSE
from tenfold.learners.candidate import parse_models
from tenfold.learners.catalog import LEARNERS
from tenfold.learners.forest import Forest
from tenfold.learners.learner import Learner, Parameter
from tenfold.learners.neighbours import Neighbours
from tenfold.learners.svm import KernelSVM
from tenfold.runtime.scores import margins_of


def test_a_list_expands_and_rows_are_named_as_typed():
    candidates = parse_models("Logistic, knn(k=1), svm(C=[1,10], kernel=poly)")
    assert [c.name for c in candidates] == [
        "logistic",
        "knn(k=1)",
        "svm(C=1,kernel=poly)",
        "svm(C=10,kernel=poly)",
    ]
    assert candidates[3].settings["C"] == 10


def test_a_huge_expansion_is_refused_without_being_built():
    values = str(list(range(1, 1000)))
    with pytest.raises(TenfoldError, match="more than 500"):
        parse_models(f"forest(trees={values},max_depth={values},min_leaf={values})")


@given(
    st.lists(
        st.sampled_from([*"(),[]= '-.", "knn", "svm", "k", "C", "1", "1e999", "nan", "all"]), max_size=12
    )
)
def test_any_list_gives_candidates_that_read_back_or_our_error(pieces):
    try:
        candidates = parse_models("".join(pieces))
    except TenfoldError as error:
        assert str(error).endswith((".", "?"))
        return
    assert [parse_models(c.name)[0].settings for c in candidates] == [c.settings for c in candidates]


@pytest.mark.parametrize("columns", [6, 60])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("classes", [2, 4])
def test_svm_margins_equal_scikit_learns(classes, kernel, columns):
    X, y = make_classification(150, columns, n_informative=4, n_classes=classes, random_state=0)
    ours = KernelSVM(kernel=kernel, gamma=0.02).fit(X[:100], y[:100])
    theirs = SVC(kernel=kernel, gamma=0.02, coef0=1, decision_function_shape="ovo").fit(X[:100], y[:100])
    margins = theirs.decision_function(X[100:])
    if classes == 2:
        assert ours.decision_function(X[100:]) == pytest.approx(2 * margins, abs=0.02)
    else:
        pairs = ours._pairwise_margins(ours._kernel(X[100:], ours.vectors_))
        assert pairs[:, *np.triu_indices(classes, 1)] == pytest.approx(margins, abs=0.02)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_approximate_svm_agrees_with_the_exact_one(classes):
    X, y = make_classification(1500, 5, n_informative=3, n_classes=classes, class_sep=2, random_state=0)
    exact, rough = (KernelSVM(components=n, random_state=0).fit(X[:1000], y[:1000]) for n in (None, 150))
    first, second = (margins_of(each, X[1000:], each.classes_).argmax(axis=1) for each in (exact, rough))
    assert (first == second).mean() > 0.96


def test_neighbours_vote_as_scikit_learns_do():
    X, y = make_classification(200, 12, n_informative=4, n_classes=3, random_state=0)
    X = X.round(2)
    expected = KNeighborsClassifier(7).fit(X[:150], y[:150]).predict_proba(X[150:])
    assert Neighbours(7).fit(X[:150], y[:150]).predict_proba(X[150:]) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(("extra", "theirs"), [(False, RandomForestClassifier), (True, ExtraTreesClassifier)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_forests_agree_with_scikit_learns(extra, theirs, form):
    X, y = make_classification(300, 9, n_informative=4, n_classes=3, random_state=0)
    weights = 1.0 + 3 * (y[:200] == 0)
    ours = Forest(400, extra=extra, random_state=0).fit(form(X[:200]), y[:200], weights)
    expected = theirs(400, random_state=0).fit(X[:200], y[:200], weights).predict_proba(X[200:])
    assert np.abs(ours.predict_proba(form(X[200:])) - expected).mean() < 0.025


@pytest.mark.slow
def test_listing_the_learners_imports_no_training_library():
    ran = run_apart("models", python=("-X", "importtime", "-m", "tenfold"))
    loaded = {line.split("|")[-1].strip() for line in ran.err.splitlines()}
    assert "numpy" in loaded and "arithmetic_boosting" in ran.out
    assert not loaded & {"scipy", "sklearn", "lightgbm"}


def test_one_entry_adds_a_stock_learner(monkeypatch):
    learner = Learner(
        "gaussian",
        "Gaussian naive Bayes",
        simplicity=21,
        style=SCALED_DENSE,
        parameters={"var_smoothing": Parameter(1e-9, "added to every variance")},
        build=lambda settings, context: GaussianNB(**settings),
    )
    monkeypatch.setitem(LEARNERS, "gaussian", learner)
    X, y = load_iris(return_X_y=True)
    result = tenfold.compare(X, y, models="gaussian(var_smoothing=[1e-9,100])", folds=3, jobs=1)
    assert (result.model.predict(X) == y).mean() > 0.9
    assert {"gaussian(var_smoothing=1e-9)", "gaussian(var_smoothing=100)"} <= set(result.leaderboard["model"])
