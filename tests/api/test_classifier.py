"""`tenfold.Classifier` is a scikit-learn estimator."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import blobs, numbers_of

import tenfold

CHEAP = {"models": "logistic", "deliver": "logistic", "folds": 2, "jobs": 1}
TABLE = blobs(classes=(0, 1, 2))
X, Y = TABLE.drop("y").to_numpy(), TABLE["y"].to_numpy()
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])

EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": "Weights are sampling weights: a repeated row would "
    "fall into several folds, and a weighted row falls into one."
    for form in ("dense", "sparse")
}


def cheap(**options):
    return tenfold.Classifier(**CHEAP | options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")
@parametrize_with_checks([cheap()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_its_parameters_are_keywords_that_write_nothing():
    assert repr(clone(tenfold.Classifier(folds=3)).set_params(seed=1)) == "Classifier(folds=3, seed=1)"
    with pytest.raises(TypeError, match="unexpected keyword argument 'out'"):
        tenfold.Classifier(out="run")


def test_fitting_is_comparing_and_writes_nothing():
    weights, groups = np.arange(120) % 4, np.arange(120) // 6
    fitted = pickle.loads(pickle.dumps(cheap().fit(X, Y, weights, groups)))
    result = tenfold.compare((X, Y), weight=weights, group=groups, **CHEAP)
    assert numbers_of(fitted.result_.summary) == numbers_of(result.summary)
    assert (fitted.predict_proba(X) == result.model.predict_proba(X)).all()
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["2", "10", "1"]),
        np.array(["b", "c", "a"], dtype=object),
        np.array([7, -1, 3], dtype=np.int8),
        np.array([2.0, 0.0, 1.0], dtype=np.float32),
        np.array([True, False, False]),
        np.array(["2024-03-01", "2024-01-01", "2024-02-01"], dtype="M8[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_in_their_own_type(labels):
    y = labels[Y]
    fitted = cheap().fit(X, y)
    assert (fitted.classes_ == np.unique(y)).all()
    assert fitted.predict(X).dtype == y.dtype
    assert (fitted.predict(X) == y).mean() > 0.8
    assert (fitted.classes_[fitted.predict_proba(X).argmax(axis=1)] == fitted.predict(X)).all()


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b")])
def test_nullable_labels_do_not_become_floats(dtype, kind):
    assert cheap().fit(X, pd.Series(Y > 0).astype(dtype)).predict(X).dtype.kind == kind


def test_options_name_the_classes_of_y():
    y = pd.Series(np.array(["low", "high", "high"])[Y], dtype="category")
    plain, wary = (cheap(cost=cost).fit(FRAME, y).predict(FRAME) == "low" for cost in (None, {"low": 50}))
    assert wary.sum() > plain.sum()


def test_frames_go_by_name_and_arrays_by_position():
    fitted = cheap().fit(FRAME, Y)
    expected = fitted.predict_proba(FRAME)
    assert (fitted.predict_proba(FRAME[["c", "a", "b"]].assign(extra=1)) == expected).all()
    assert (fitted.predict_proba(pl.DataFrame(X, schema=["a", "b", "c"])) == expected).all()
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert (fitted.predict_proba(X) == expected).all()
    assert (cheap().fit(pd.DataFrame(X), Y).predict_proba(X) == expected).all()
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert (fitted.fit(X, Y).predict_proba(FRAME) == expected).all()


@pytest.mark.slow
def test_in_a_pipeline_a_search_and_cross_validation():
    folds = StratifiedKFold(2)
    direct = [(cheap().fit(X[a], Y[a]).predict(X[b]) == Y[b]).mean() for a, b in folds.split(X, Y)]
    assert cross_val_score(cheap(), FRAME, Y, cv=folds).tolist() == direct
    grid = {"classifier__models": ["logistic(C=0.0001)", "lda"]}
    pipeline = make_pipeline(StandardScaler(), cheap(calibrate=False, deliver="best"))
    search = GridSearchCV(pipeline, grid, cv=folds, scoring="neg_log_loss").fit(X, Y)
    assert search.best_estimator_[-1].result_.verdict.best == "lda"


def test_groups_can_be_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        asking, groups = cheap().set_fit_request(groups=True), {"groups": np.arange(120) // 6}
        found = cross_validate(asking, X, Y, cv=GroupKFold(2), params=groups, return_estimator=True)
    assert "group" in str(found["estimator"][0].result_)


def test_partial_dependence_takes_it():
    with pytest.warns(tenfold.TenfoldWarning, match="unlike the training rows"):
        found = partial_dependence(cheap().fit(FRAME, Y), FRAME, "a", grid_resolution=3)
    assert found["average"].shape == (3, 3)


def test_a_failed_fit_leaves_it_unfitted():
    fitted = cheap().fit(X, Y).set_params(weight="x0")
    with pytest.raises(tenfold.TenfoldError, match="Both weight= and fit's sample_weight="):
        fitted.fit(X, Y, sample_weight=np.ones(120))
    with pytest.raises(NotFittedError):
        fitted.predict(X)
