"""Overfitting and drift, on synthetic tables."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency
from sklearn.tree import DecisionTreeClassifier
from support import QUICK, blobs, compare, messages, row_of, run

import tenfold
from tenfold.data.columns import Column
from tenfold.monitoring.drift import Drift, _p_value, profile_of
from tenfold.runtime.schema import FeatureBlock

COLUMNS = (Column("size", "continuous"), Column("town", "categorical", tuple("abcdefghijklmnopqrst")))


def block(rows, seed, shift=0.0, towns=20):
    rng = np.random.default_rng(seed)
    return FeatureBlock(
        COLUMNS, np.column_stack([rng.normal(shift, size=rows), rng.integers(towns, size=rows)])
    )


def said(training, *batches):
    drift = Drift(profile_of(training))
    for batch in batches:
        drift.add(batch)
    return list((drift.warning({}) or ())[1:])


def test_an_unpruned_tree_overfits_noisy_classes():
    result = compare(blobs(300, separation=1), models={"deep": DecisionTreeClassifier(random_state=0)})
    assert "0.0% of its training rows" in messages(result, "overfit")[0]


def test_a_forest_that_knows_its_rows_is_no_alarm():
    result = compare(blobs(200, separation=2), models="forest", folds=3, effort="quick")
    row = row_of(result, result.summary["verdict"]["delivered"])
    assert 1 - row["scores"]["accuracy"] > row["train_error"] + 0.1
    assert not messages(result, "overfit")


@pytest.mark.parametrize("training", [25, 200, 5000])
def test_fresh_samples_do_not_drift(training):
    for seed in range(40):
        for rows in (10, 30, 3000):
            assert said(block(training, seed), block(rows, 100 + seed)) == []


def test_one_row_or_none_does_not_drift():
    assert said(block(500, 0), block(1, 1, shift=1e6)) == said(block(500, 0)) == []


def test_drift_names_the_column_whatever_the_batches():
    training, new = block(500, 0), block(200, 1, shift=1.5)
    whole = said(training, new)
    assert 'In "size", the median rose' in whole[0]
    assert said(training, *(new.take(np.array([row])) for row in range(200))) == whole
    assert 'In "town"' in said(training, block(200, 1, towns=2))[0]
    new.values[:, 0] = np.nan
    assert "100% are blank, and none were in training" in said(training, new)[0]


def test_the_profile_holds_no_cell():
    training = block(200, 0)
    size = profile_of(training)[0]
    assert len(size.cuts) == 11
    assert not np.isin(size.cuts, training.values).any()


def test_test_rows_that_drift():
    fresh = blobs(seed=1)
    assert not messages(compare(blobs(), test=fresh), "drift")
    assert '"x1"' in messages(compare(blobs(), test=fresh.with_columns(pl.col("x1") + 3)), "drift")[0]


def test_a_saved_model_warns_of_drift():
    blobs().write_csv("train.csv")
    blobs(seed=1).with_columns(pl.col("x1") * 100).write_csv("new.csv")
    assert run("compare", "train.csv", "--target", "y", "--out", "run", *QUICK).code == 0
    assert run("predict", "run/model.tenfold", "new.csv").said.count("unlike the training rows") == 1
    model = tenfold.load_model("run/model.tenfold")
    with pytest.warns(tenfold.TenfoldWarning, match="unlike the training rows"):
        model.predict("new.csv")
    with warnings.catch_warnings(action="error"):
        model.predict(blobs(seed=2))


@pytest.mark.parametrize("bins", range(2, 11))
def test_the_g_test_gives_scipys_p_value(bins):
    table = np.random.default_rng(bins).integers(5, 40, size=(2, bins))
    wanted = chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue
    assert _p_value(table) == pytest.approx(wanted, rel=1e-9)
