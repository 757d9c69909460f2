"""What a model never saw is unknown to it, and not some other value."""

import numpy as np
import polars as pl
import pytest
from support import compare

import tenfold
from tenfold.data.columns import Column
from tenfold.learners.catalog import LEARNERS
from tenfold.runtime.schema import FeatureBlock
from tenfold.runtime.unknowns import Unknowns

pytestmark = pytest.mark.usefixtures("with_few_draws")


SMALL = {name: f"{name}(trees=10)" for name in ("bagging", "forest", "extra_trees")}
SMALL |= {"adaboost": "adaboost(rounds=5)", "network": "network(units=16)"}
CATALOG = [SMALL.get(name, name) for name in LEARNERS]


def fitted(table, learner, **options):
    return compare(table, models=learner, deliver=learner, folds=2, positive="yes", **options).model


def chances(model, **columns):
    with pytest.warns(tenfold.TenfoldWarning) if "new" in str(columns) else np.errstate():
        return model.predict_proba(pl.DataFrame(columns))[:, list(model.classes_).index("yes")]


@pytest.mark.slow
@pytest.mark.parametrize("learner", CATALOG)
def test_a_gap_in_a_full_column_says_nothing(learner):
    rng = np.random.default_rng(0)
    x = rng.uniform(10, 20, 400)
    table = pl.DataFrame(
        {"x": x, "noise": rng.normal(size=400), "y": np.where(x > np.median(x), "yes", "no")}
    )
    cells = [11.0, None, 19.0, *np.quantile(x, [0.495, 0.505]).tolist()]
    low, gap, high, below, above = chances(fitted(table, learner), x=cells, noise=[0.0] * 5)
    assert low < 0.1 and high > 0.9
    if learner == "splines":  # with its own shrinkage it is steep at the median, which a gap is read as
        assert below < gap < above
    else:
        assert gap == pytest.approx(0.5, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("learner", CATALOG)
def test_a_new_level_says_nothing(learner):
    shop = np.arange(400) % 4
    noise = np.random.default_rng(0).normal(size=400)
    table = pl.DataFrame(
        {"shop": np.array(list("abcd"))[shop], "noise": noise, "y": np.where(shop < 2, "yes", "no")}
    )
    old, new = chances(fitted(table, learner), shop=["a", "new"], noise=[0.0, 0.0])
    assert old > 0.9
    assert new == pytest.approx(0.5, abs=0.2)


def test_the_other_columns_still_speak_and_a_row_is_the_same_alone():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, 1500))
    model = fitted(pl.DataFrame({"x": x, "z": z, "y": np.where(x < z, "yes", "no")}), "boosting")
    found = chances(model, x=[None, None, 0.5], z=[0.2, 0.7, 0.9])
    assert found == pytest.approx([0.2, 0.7, 1], abs=0.08)  # by the integral over x
    assert model.predict_proba({"x": None, "z": 0.7})[0, 1] == pytest.approx(found[1], abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["logistic(C=inf)", "logistic", "boosting", "naive_bayes"])
@pytest.mark.parametrize("column", ["job", "income"])
def test_one_training_row_with_a_gap_teaches_nothing(learner, column):
    rng = np.random.default_rng(0)
    job, income = rng.integers(3, size=600), rng.normal(size=600)
    y = np.where(rng.logistic(size=600) < job / 2 - 2 + income / 2, "yes", "no")
    table = pl.DataFrame({"job": np.array(list("abc"))[job], "income": income, "y": y})
    table[int(np.argmax(y == "yes")), column] = None
    model = fitted(table, learner, discretize="frequency:4")
    usual = {"job": ["a", "b", "c"], "income": [-1.0, 0.0, 1.0]}
    rows = {name: cells if name == column else cells[1:2] * 3 for name, cells in usual.items()}
    known, (blank, *_) = chances(model, **rows), chances(model, **rows | {column: [None, *usual[column][1:]]})
    assert known.min() - 0.03 < blank < known.max() + 0.03


def test_gaps_that_are_common_are_learned():
    rng = np.random.default_rng(0)
    gap = rng.random(400) < 0.3
    x = pl.Series(np.where(gap, np.nan, rng.normal(size=400))).fill_nan(None)
    table = pl.DataFrame({"x": x, "y": np.where(gap, "yes", "no")})
    for learner in ("boosting", "tree", "logistic"):
        assert chances(fitted(table, learner), x=[None, 0.0]) == pytest.approx([1, 0], abs=0.1)


def test_equal_stand_ins_are_run_once_and_count_as_often_as_they_occur():
    columns = (Column("x", "continuous"), Column("shop", "categorical", ("a", "b", "c")))
    training = np.column_stack([np.arange(400.0), np.arange(400) % 4 % 3])
    unknowns, runs = Unknowns.of(FeatureBlock(columns, training)), []

    def run(block):
        runs.append(len(block))
        return np.sin(block.values.prod(axis=1, keepdims=True))

    rows = np.array([[7, 1], [np.nan, 1], [7, -1], [np.nan, np.nan]])
    found = unknowns.probabilities(FeatureBlock(columns, rows), run, 1)
    assert runs == [1 + 12 + 3 + 24]
    each = [np.where(rows >= 0, rows, stand_in) for stand_in in unknowns.stand_ins]
    assert found[:, 0] == pytest.approx(np.sin(np.prod(each, axis=2)).mean(axis=0), abs=1e-12)
