import warnings

import numpy as np
import polars as pl
import pytest
from support import blobs, compare

import tenfold

TOWNS = [*np.resize(["north", "south", "west"], 110), *(f"village {at // 2}" for at in range(10))]


@pytest.fixture(scope="module")
def table():
    return blobs().with_columns(town=pl.Series(TOWNS))


@pytest.fixture(scope="module")
def model(table):
    return compare(table, folds=2).model


def test_the_training_rows_get_no_warning_of_their_rare_categories(model, table):
    with warnings.catch_warnings():
        warnings.simplefilter("error", tenfold.TenfoldWarning)
        assert len(model.predict(table)) == 120


def test_many_more_rare_categories_than_in_training_get_one(model, table):
    with pytest.warns(tenfold.TenfoldWarning) as caught:
        model.predict(table.with_columns(pl.col("town").replace("north", "North pole")))
    assert any("never saw, in 47 rows" in str(each.message) for each in caught)
