"""A test set, `check` and `evaluate` match labels and score alike."""

import numpy as np
import polars as pl
import pytest
from support import blobs, compare, messages, mixed

import tenfold

SOME = pl.int_range(pl.len()) % 3 == 0


@pytest.mark.slow
@pytest.mark.parametrize("respelt", [pl.lit(True), SOME], ids=["all rows", "some rows"])
@pytest.mark.parametrize("spelling", ["{}.", " {}", "{}\u3002"])
def test_a_label_spelt_otherwise_is_taken_for_its_class(spelling, respelt):
    training, new = (blobs(classes=("bad", "good"), separation=1, seed=seed) for seed in (0, 1))
    other = pl.format(spelling, pl.col("y").str.to_uppercase())
    table = new.with_columns(y=pl.when(respelt).then(other).otherwise("y"))
    result = compare(training, folds=2, test=table)
    predicted = result.model.predict_table(table, copy="y")
    (evaluated,) = tenfold.evaluate(predicted, "y", probabilities="p_bad,p_good").summary.models.values()
    tested, checked = result.verdict.test.estimates, tenfold.check(result, table).summary.observed
    assert tested.accuracy.value == pytest.approx((result.model.predict(new) == new["y"].to_numpy()).mean())
    for metric in ("accuracy", "log_loss", "auc"):
        assert checked[metric] == pytest.approx(tested[metric])
        assert evaluated[metric] == pytest.approx(tested[metric])


def test_a_new_class_costs_the_most_and_weights_and_groups_count_alike():
    def table(seed):
        rows = pl.int_range(120)
        return blobs(separation=1, seed=seed).with_columns(w=1 + rows % 3, g=rows // 4 + 100 * seed)

    new = table(1).with_columns(y=pl.when(pl.int_range(120) < 10).then(pl.lit("c")).otherwise("y"))
    result = compare(table(0), folds=2, test=new, weight="w", group="g", cost="a=2*w", out="run")
    decided, truth, weights = result.model.predict(new), new["y"].to_numpy(), new["w"].to_numpy()
    dearest = 2 * table(0)["w"].mean()
    costs = np.select([truth == "c", truth == decided, truth == "a"], [dearest, 0, 2 * weights], 1)
    checked = tenfold.check(result, new)
    assert result.verdict.test.estimates.cost.value == pytest.approx(np.average(costs, weights=weights))
    assert checked.summary.observed == result.verdict.test.estimates
    assert tenfold.load_run("run").test_set.metrics().equals(result.test_set.metrics())
    assert '"c" (10 rows)' in messages(checked, "new_class")[0]


def test_a_test_set_may_have_text_unlabelled_rows_and_copies_of_training_rows():
    test = pl.concat([mixed(seed=1).with_columns(pl.when(~SOME).then("two")), mixed().head(30)])
    result = compare(mixed(), "two", drop="four,second", folds=2, test=test)
    assert "text" in result.model.features.values()
    assert result.summary.verdict.test.rows == 190
    assert "30 of the 190 test rows also occur" in messages(result, "test_overlap")[0]
