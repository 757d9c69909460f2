"""Feature scores against SciPy and scikit-learn, and what selection keeps. The data is synthetic."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from tenfold.data.columns import Column
from tenfold.data.reading import read_table
from tenfold.data.task import Roles, make_task
from tenfold.features.association import ClassCodes, feature_scores, log_p_value, views_of
from tenfold.features.selection import METHODS, Selection
from tenfold.runtime.schema import FeatureBlock, InputSchema


def block_of(kind, *columns):
    return FeatureBlock(
        tuple(Column(f"x{at}", kind) for at in range(len(columns))), np.column_stack(columns).astype(float)
    )


def scores_of(block, truth, weights=None):
    classes = ClassCodes.of(truth, weights)
    return {name: score.value for name, score in feature_scores(views_of(block, classes), classes).items()}


def kept(block, truth, *arguments):
    return Selection(*arguments).fit(block, truth, None).kept_.tolist()


def flipped(truth, share, rng):
    return truth ^ (rng.random(len(truth)) < share)


@pytest.mark.parametrize(("levels", "classes"), [(2, 2), (3, 5), (40, 3)])
def test_categories_against_references_with_gaps_as_a_level(levels, classes):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=400)
    codes = (truth + rng.integers(levels, size=400)).clip(max=levels)
    found = scores_of(block_of("categorical", np.where(codes == levels, np.nan, codes)), truth)
    table = stats.contingency.crosstab(codes, truth).count
    assert found["chi2"][0] == pytest.approx(stats.chi2_contingency(table, correction=False).statistic)
    assert found["mutual_info"][0] == pytest.approx(mutual_info_score(codes, truth) / np.log(2))
    assert found["correlation"][0] == pytest.approx(stats.contingency.association(table))


def test_numbers_against_references():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=500)
    values = rng.normal(size=500) - truth
    found = scores_of(block_of("continuous", values), truth)
    table = stats.contingency.crosstab(values.argsort().argsort() // 50, truth).count
    assert found["chi2"][0] == pytest.approx(stats.chi2_contingency(table).statistic)
    assert found["correlation"][0] == pytest.approx(abs(stats.pearsonr(values, truth).statistic))


def test_a_weight_counts_as_copies():
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(3, size=(2, 90))
    block, copies = block_of("ordinal", truth + rng.integers(4, size=90)), np.repeat(np.arange(90), weights)
    weighted, copied = scores_of(block, truth, weights * 1.0), scores_of(block.take(copies), truth[copies])
    for method in METHODS:
        assert weighted[method] == pytest.approx(copied[method])


def test_the_far_tail_against_closed_forms():
    chi2 = np.array([10, 1300, 1500, 90_000.0])
    assert log_p_value(chi2, np.full(4, 1)) == pytest.approx(np.log(2) + stats.norm.logsf(np.sqrt(chi2)))
    assert log_p_value(chi2, np.full(4, 4)) == pytest.approx(np.log1p(chi2 / 2) - chi2 / 2)


@pytest.mark.parametrize("method", METHODS)
def test_many_levels_win_nothing_by_luck_and_strong_columns_do_not_tie(method):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400)
    block = block_of("categorical", rng.integers(120, size=400), flipped(truth, 0.3, rng))
    assert scores_of(block, truth)[method].argmax() == 0
    assert kept(block, truth, method, 1) == [1]
    truth = rng.integers(2, size=20_000)
    block = block_of("binary", flipped(truth, 0.1, rng), flipped(truth, 0.05, rng))
    assert kept(block, truth, method, 1) == [1]


@pytest.mark.parametrize("method", METHODS)
def test_diverse_passes_over_a_near_copy_but_not_for_noise(method):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=600)
    strong, weak, noise, jitter = rng.normal(size=(4, 600)) + np.outer([2, 1, 0, 0], truth)
    block = block_of("continuous", strong, strong + jitter / 20, weak, noise)
    assert kept(block, truth, method, 2) == [0, 1]
    assert kept(block, truth, method, 2, True) in ([0, 2], [1, 2])


@pytest.mark.parametrize("diverse", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_texts_and_dates_are_kept_or_dropped_whole(method, diverse):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    chatter = [" ".join(f"w{word}" for word in words) for words in rng.integers(200, size=(300, 8))]
    weekend = 7 * rng.integers(500, size=300) + 2 * flipped(truth, 0.15, rng)
    frame = pl.DataFrame(
        {
            "chatter": chatter,
            "noise": rng.normal(size=300),
            "note": np.char.add(chatter, np.where(flipped(truth, 0.15, rng), " win", " hi")),
            "day": weekend.astype("datetime64[D]"),
            "y": truth,
        }
    )
    task = make_task(read_table(frame), Roles("y"))
    block = InputSchema.of(task.frame, task.columns).encode(task.frame)
    chosen = Selection(method, 2, diverse).fit(block, task.truth, None).transform(block)
    assert [column.name for column in chosen.columns] == ["note", "day"]
    assert chosen.terms == {0: block.terms[2]}
    assert (chosen.counts[0] != block.counts[2]).nnz == 0


@pytest.mark.parametrize("method", METHODS)
def test_any_of_keeps_a_column_for_each_label(method):
    values = np.random.default_rng(0).normal(size=(8, 200))
    values[0], values[1] = 3, np.nan
    truth = np.column_stack([values[2] > 0, values[5] > 1, np.zeros(200, dtype=bool)])
    block = block_of("continuous", *values)
    assert kept(block, truth, method, 2) == kept(block, truth, method, 2, True) == [2, 5]
    assert kept(block, truth, method, 99) == list(range(8))


@pytest.mark.parametrize("method", METHODS)
def test_a_coincidence_with_a_label_of_one_row_counts_for_nothing(method):
    rng = np.random.default_rng(0)
    common, lone = rng.random(300) < 0.5, np.arange(300) == 0
    block = block_of("binary", lone, flipped(common, 0.2, rng))
    assert kept(block, np.column_stack([common, lone]), method, 1) == [1]
