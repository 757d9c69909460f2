"""Categories of many levels: target encoding, sparse one-hot, pairs and n-grams. The tables are synthetic."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder
from support import compare, many_levels, messages, score_of

import tenfold
from tenfold.data.reading import read_table
from tenfold.data.task import Roles, make_task
from tenfold.features.target_encoding import LEVEL_PRIOR, InnerSplits, TargetEncoder
from tenfold.runtime.schema import InputSchema

pytestmark = [
    pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning"),
    pytest.mark.usefixtures("with_few_draws"),
]


def block_of(table):
    task = make_task(read_table(table), Roles("y"))
    block = InputSchema.of(task.frame, task.columns).encode(task.frame)
    return block.take(task.source_order), task.truth[task.source_order]


def test_a_level_is_encoded_by_its_smoothed_log_odds():
    table = many_levels(shops=60).select("shop", "y")
    block, truth = block_of(table)
    encoder = TargetEncoder(pairs=False)
    encoder.fit_transform(block, truth, None, InnerSplits(np.arange(len(truth))))
    share = pl.col("hit").mean()
    hits, rows = pl.col("hit").sum().over("shop"), pl.len().over("shop")
    odds = (hits + LEVEL_PRIOR * share) / (rows - hits + LEVEL_PRIOR * (1 - share))
    expected = table.with_columns(hit=truth).select(odds.log(), count=rows.log1p()).to_numpy()
    for found, wanted in zip(encoder.transform(block).T, expected.T, strict=True):
        assert abs(np.corrcoef(found, wanted)[0, 1]) > 0.9999


@pytest.mark.parametrize("order", ["none", "groups", "time", "both"])
def test_a_training_row_is_encoded_without_its_own_label_its_groups_or_a_later_one(order):
    block, truth = block_of(many_levels(shops=40))
    at, row = np.arange(len(truth)), 700
    units = at % 150 if order in ("groups", "both") else at
    inner = InnerSplits(units, at if order in ("time", "both") else None)
    hidden = (units == units[row]) | ((at >= row) & (inner.times is not None))
    hidden[0] = False

    def raw(labels):
        """Without the scaling, which is one number for all rows."""
        encoder = TargetEncoder(pairs=True)
        values = encoder.fit_transform(block, labels, None, inner) + encoder.centre_
        same_fold = next(served for _, served in inner if served[row])
        return values[same_fold] / np.linalg.norm(values[same_fold], axis=0).clip(0.5)

    np.testing.assert_allclose(raw(np.where(hidden, 1 - truth, truth)), raw(truth), atol=2e-3)
    assert np.abs(raw(np.where(~hidden & (at % 3 == 1), 1 - truth, truth)) - raw(truth)).max() > 0.05


MODELS = ["logistic", "boosting", "arithmetic_boosting", "kernel_ridge", "network"]


@pytest.fixture(scope="module")
def real_and_shuffled():
    table = many_levels(shops=120)
    tables = table, table.with_columns(pl.col("y").shuffle(0))
    return [compare(each, models=MODELS, folds=2, race=False, deliver="logistic") for each in tables]


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_many_levels_help_and_shuffled_labels_do_not(real_and_shuffled, model):
    real, shuffled = real_and_shuffled
    assert score_of(real, model, "auc") > 0.7
    assert score_of(shuffled, model, "auc") == pytest.approx(0.5, abs=0.05)


def test_logistic_is_as_good_as_on_plain_one_hot():
    table = many_levels(9000, shops=400).select("shop", "y")
    train, test = table[:6000], table[6000:]
    columns = OneHotEncoder(handle_unknown="ignore").fit(train.select("shop"))
    plain = LogisticRegression().fit(columns.transform(train.select("shop")), train["y"])
    theirs = roc_auc_score(test["y"], plain.decision_function(columns.transform(test.select("shop"))))
    ours = compare(train, folds=3, deliver="logistic").model.predict_proba(test)[:, 1]
    assert roc_auc_score(test["y"], ours) == pytest.approx(theirs, abs=0.005)


def test_a_pair_of_columns_can_matter_where_neither_does():
    rng = np.random.default_rng(0)
    first, second = rng.integers(200, size=16_000), rng.integers(6, size=16_000)
    labels = rng.integers(2, size=(200, 6))[first, second]
    table = pl.DataFrame({"from": [f"a{x}" for x in first], "to": [f"b{x}" for x in second], "y": labels})
    assert score_of(compare(table, models="arithmetic_boosting", folds=3), "arithmetic_boosting") > 0.95


def test_a_new_name_is_judged_by_its_letters_after_saving_too():
    result = compare(many_levels().select("name", "y"), folds=3, out="run")
    rows = pl.DataFrame({"name": ["zzzzella", "zzzzor"]})
    assert result.model.predict(rows).tolist() == ["yes", "no"]
    loaded = tenfold.load_model("run/model.tenfold")
    np.testing.assert_array_equal(loaded.predict_proba(rows), result.model.predict_proba(rows))


@pytest.mark.slow
def test_pooling_is_reported_for_the_models_that_lose_by_it():
    table = many_levels(4000).select("shop", "y")
    (message,) = messages(compare(table, models="logistic,tree,boosting(rounds=5)", folds=2), "pooled_levels")
    assert message.startswith('The rarer levels of "shop" are pooled into one for "tree".')
    assert not messages(compare(table, models="logistic,boosting(rounds=5)", folds=2), "pooled_levels")
