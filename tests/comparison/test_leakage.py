"""Nothing is learned from a row that it is scored on."""

import numpy as np
import polars as pl
import pytest
from support import blobs, compare, held_out, messages, score_of

import tenfold
from tenfold.data.reading import read_table


@pytest.mark.slow
def test_nothing_beats_guessing_on_noise_in_ten_classes():
    rng = np.random.default_rng(0)
    result = tenfold.compare((rng.normal(size=(80, 10)), np.arange(80) % 10), jobs=1)
    assert not result.verdict.beats_baseline
    assert result.verdict.estimates.accuracy.low < 0.1 < result.verdict.estimates.accuracy.high
    assert "Nothing beats guessing" in str(result)
    assert messages(result, "no_signal")


@pytest.mark.slow
def test_shuffled_labels_score_at_chance_with_every_kind_of_column():
    table = read_table("example:credit").frame[:400]
    table = table.with_columns(status=np.random.default_rng(0).permutation(400) % 2)
    result = tenfold.compare(table, "status", jobs=1, race=False, folds=5)
    assert not result.verdict.beats_baseline
    accuracy = result.verdict.estimates.accuracy
    assert accuracy.low < 0.5 < accuracy.high and accuracy.value == pytest.approx(0.5, abs=0.05)  # 2 errors
    assert result.leaderboard["accuracy"].mean() < 0.55
    assert result.leaderboard["log_loss"].min() > 0.675


@pytest.mark.slow
@pytest.mark.parametrize("model", ["naive_bayes", "logistic", "tree", "knn", "svm", "boosting"])
def test_other_held_out_rows_and_their_labels_change_no_raw_score(model):
    table = blobs(60).with_columns(c=np.resize(list("pqr"), 60), fold=np.arange(60) // 30)
    table[40, "x1"] = None
    changed = table.clone()
    for row in range(30, 38):
        changed[row, "x1"], changed[row, "c"], changed[row, "y"] = 1e9, "only here", "a"
    one, other = (
        held_out(compare(each, models=model, fold_column="fold", calibrate=False), model)
        for each in (table, changed)
    )
    assert one["p_a"][38:].to_numpy() == pytest.approx(other["p_a"][38:].to_numpy(), abs=1e-12)


def test_random_labels_with_a_many_level_category_score_at_chance():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"c": [f"k{level}" for level in rng.integers(200, size=600)], "y": rng.integers(2, size=600)}
    )
    result = compare(table, models="logistic,naive_bayes,boosting,tree")
    assert result.leaderboard["auc"].max() < 0.58


def test_groups_stop_a_learner_from_recognizing_its_subjects():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(40), 8)
    table = pl.DataFrame(rng.normal(size=(40, 4))[subject] + rng.normal(0, 0.01, (320, 4)))
    table = table.with_columns(y=subject % 2, subject=subject)
    assert score_of(compare(table, models="knn(k=1)", drop="subject"), "knn(k=1)") == 1
    grouped = compare(table, models="knn(k=1)", group="subject")
    accuracy = grouped.verdict.estimates.accuracy
    assert not grouped.verdict.beats_baseline
    assert accuracy.high - accuracy.low > 0.28  # the width for 40 subjects, and not for 320 rows


def test_the_same_seed_gives_the_same_result_and_global_randomness_is_untouched():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (
        compare(blobs(separation=1), models="forest(trees=5),mlp(epochs=3)", seed=s) for s in (1, 1, 2)
    )
    assert first.predictions.equals(again.predictions)
    assert not first.predictions.equals(other.predictions)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


@pytest.mark.slow
def test_a_class_that_is_commonest_by_chance_does_not_raise_the_estimate():
    results = [
        compare((rng.normal(size=(60, 2)), rng.integers(2, size=60)), None, models="baseline", folds=2)
        for rng in map(np.random.default_rng, range(30))
    ]
    plain = np.mean([score_of(result, "baseline") for result in results])
    corrected = np.mean([result.verdict.estimates.accuracy.value for result in results])
    assert 0.5 <= corrected < plain - 0.015
