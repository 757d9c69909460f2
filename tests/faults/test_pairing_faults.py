"""Values that belong together and are kept apart, and the reverse."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import blobs, compare, messages, score_of

import tenfold


def test_an_index_in_another_order_is_refused():
    frame = pd.DataFrame(blobs().to_dict(as_series=False))
    X, shuffled = frame.drop(columns="y"), frame.sample(frac=1, random_state=0)
    for call in (
        lambda: compare(X, shuffled["y"]),
        lambda: compare(frame, weight=shuffled["x0"].abs()),
        lambda: tenfold.Classifier().fit(X, shuffled["y"]),
    ):
        with pytest.raises(tenfold.TenfoldError, match="same pandas index in different orders"):
            call()


def test_test_labels_that_match_no_class_are_refused():
    with pytest.raises(tenfold.TenfoldError, match="No label"):
        compare(blobs(), test=blobs(classes=("0", "1")))


@pytest.mark.parametrize("other", ["Red", "red.", "\uff52ed"])
def test_levels_that_are_spelt_almost_alike_are_told(other):
    frame = blobs().with_columns(colour=pl.Series(["red", other, "blue"] * 40))
    assert f'"{other}"' in messages(tenfold.inspect(frame, "y"), "similar_levels")[0]


def test_measurements_that_were_taken_together_are_no_twins():
    rng = np.random.default_rng(0)
    month = rng.integers(12, size=120)
    frame = blobs().with_columns(price=rng.normal(size=12)[month], mood=rng.normal(size=12)[month])
    assert not messages(tenfold.inspect(frame, "y"), "duplicate_columns")


@pytest.mark.parametrize("first", [0x4E00, 0x0E01], ids=["Chinese", "Thai"])
def test_sentences_without_spaces_are_text(first):
    codes = np.random.default_rng(0).integers(20, size=(120, 10))
    codes[:, 0] = 20 + np.arange(120) % 2
    frame = blobs().select("y", said=pl.Series(["".join(map(chr, row)) for row in first + codes]))
    result = compare(frame, folds=2)
    assert (result.model.features, score_of(result, "logistic") > 0.9) == ({"said": "text"}, True)


def test_a_class_of_no_weight_is_refused_by_name():
    frame = blobs(classes=("a", "b", "c")).with_columns(w=(pl.col("y") != "b").cast(pl.Float64))
    with pytest.raises(tenfold.TenfoldError, match='zero in every row of "b"'):
        compare(frame, weight="w")
