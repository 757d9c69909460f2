"""A column's unit and origin do not matter, nor do a few wild cells, and an unknown is no known value."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from support import blobs, compare, messages, score_of

import tenfold
from tenfold.learners.catalog import LEARNERS

pytestmark = pytest.mark.usefixtures("with_few_draws")


CHANGES = [(1e-12, 0), (1e12, 0), (1, 1e12), (1e-9, -5), (1e300, 0), (1e-300, 0)]
SMALL = {"adaboost": "adaboost(rounds=20)", "network": "network(units=16)"}
MODELS = [SMALL.get(name, name) for name in LEARNERS] + ["logistic(C=inf)"]


def table():
    frame = blobs(100, columns=2, separation=2)
    return frame.with_columns(pl.col("x0").round(2), pl.col("x1").exp().round(2))


def losses(frame):
    rows = compare(frame, models=MODELS, folds=2, race=False, deliver="tree").summary["leaderboard"]
    return {row["model"]: row["scores"]["brier"] for row in rows}


@pytest.fixture(scope="module")
def usual():
    return losses(table())


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("scale", "shift"), CHANGES)
def test_every_learner_scores_alike_in_any_unit(usual, scale, shift):
    changed = table().with_columns(pl.col("x0", "x1") * scale + shift)
    assert losses(changed) == pytest.approx(usual, abs=0.02)


@cache
def usual_probabilities(model):
    return compare(table(), models=model, deliver=model, folds=2).model.predict_proba(table())


@pytest.mark.slow
@pytest.mark.parametrize("model", ["tree", "naive_bayes", "logistic", "logistic(C=inf)"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1, 1e12), (1e300, 0)])
def test_a_saved_model_predicts_alike_in_any_unit(model, scale, shift):
    changed = table().with_columns(pl.col("x0", "x1") * scale + shift)
    compare(changed, models=model, deliver=model, folds=2, out="run")
    expected = usual_probabilities(model)
    assert tenfold.load_model("run/model.tenfold").predict_proba(changed) == pytest.approx(expected, abs=0.01)


def test_a_tree_is_described_in_the_users_units():
    frame = pl.DataFrame({"x": 1e9 + np.arange(40) / 8, "y": ["a"] * 20 + ["b"] * 20})
    assert "x <= 1000000002.4" in compare(frame, models="tree", folds=2).model.describe()


@pytest.mark.parametrize("wild", [[9999, -9999], [1e7, -999], [9999] * 12 + [-9999] * 12])
def test_wild_cells_are_told_and_do_little_harm(wild):
    clean = blobs(300, separation=2)
    result = compare(clean.with_columns(clean["x0"].clone().scatter(range(len(wild)), wild)), folds=3)
    assert score_of(result, "logistic", "auc") > 0.82
    assert f'"x0" has {len(wild)} cells' in messages(result, "wild_cells")[0]


def test_a_long_tail_is_not_wild():
    assert not messages(tenfold.inspect(blobs(500).with_columns((pl.col("x1") * 2).exp()), "y"), "wild_cells")


@pytest.mark.slow
@pytest.mark.parametrize("model", ["logistic", "logistic(C=inf)"])
@pytest.mark.parametrize("levels", ["ppq", "ppqr"])
@pytest.mark.parametrize(("cell", "warning"), [(None, "missing in 1 row"), ("new", "never saw in 1 row")])
def test_an_unknown_scores_as_the_training_shares_and_is_counted(model, levels, cell, warning):
    column = np.array(list(levels) * 60)
    chances = np.where(column == "p", 0.2, 0.7)
    frame = pl.DataFrame({"x": column, "y": np.random.default_rng(0).random(len(column)) < chances})
    fitted = compare(frame, models=model, deliver=model, calibrate=False, folds=2).model
    known = np.diff(np.log(fitted.predict_proba(frame)))
    with pytest.warns(tenfold.TenfoldWarning, match=warning):
        assert np.diff(np.log(fitted.predict_proba({"x": cell}))).item() == pytest.approx(known.mean())
