"""Weights, groups and times given as values do what a column does."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import blobs, compare, messages, numbers_of

import tenfold

TABLE = blobs(separation=1)
VALUES = {
    "weight": np.arange(120) % 7 / 2,
    "group": np.array([f"g{row // 5}" for row in range(120)]),
    "time": np.datetime64("2024-01-01") + np.arange(120)[::-1].astype("timedelta64[D]"),
}
FORMS = {"array": np.asarray, "list": np.ndarray.tolist, "pandas": pd.Series, "polars": pl.Series}


def with_column(role, name="role"):
    return TABLE.with_columns(pl.Series(name, VALUES[role]))


@cache
def by_column(role):
    return compare(with_column(role), folds=3, **{role: "role"})


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("role", VALUES)
def test_values_give_what_a_column_gives(role, form):
    given = compare(TABLE, folds=3, **{role: FORMS[form](VALUES[role])})
    named = by_column(role)
    assert numbers_of(given.summary) == numbers_of(named.summary)
    assert (given.model.predict_proba(TABLE) == named.model.predict_proba(TABLE)).all()


def test_values_beside_a_file_with_decimal_commas():
    TABLE.write_csv("t.csv", separator=";", decimal_comma=True)
    given, named = compare("t.csv", weight=VALUES["weight"], folds=3), by_column("weight")
    assert numbers_of(given.summary) == numbers_of(named.summary)


def test_an_ordered_series_keeps_its_order():
    seasons = pd.Series(pd.Categorical.from_codes(np.arange(120) // 30, list("dbca"), ordered=True))
    given, ranks = (compare(TABLE, time=time, folds=3) for time in (seasons, np.arange(120) // 30))
    assert numbers_of(given.summary) == numbers_of(ranks.summary)


def test_a_feature_of_the_same_name_stays_but_the_tables_own_series_is_its_column():
    table = TABLE.rename({"x1": "Weight"}).with_columns(w=VALUES["weight"])
    assert list(compare(table, weight=VALUES["weight"]).model.features) == ["x0", "Weight", "x2", "w"]
    assert list(compare(table, weight=table["w"]).model.features) == ["x0", "Weight", "x2"]


def test_a_pipeline_of_ones_own_is_not_given_the_values():
    X, y = TABLE.drop("y").to_numpy(), TABLE["y"].to_numpy()
    own = make_pipeline(StandardScaler(), LogisticRegression())
    result = compare(X, y, models={"own": own}, group=VALUES["group"], folds=3, deliver="own")
    assert result.model.predict_proba(X).shape == (120, 2)


def test_the_values_are_not_recorded_as_a_setting(tmp_path):
    compare(TABLE, group=[f"patient{row // 5}" for row in range(120)], folds=3, out="run")
    for name in ("manifest.json", "summary.json", "report.html"):
        assert "patient1" not in (tmp_path / "run" / name).read_text("utf-8")


@pytest.mark.parametrize("role", VALUES)
@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (np.ones(119), "= has 119 values, and the table has 120 rows"),
        (["x0"], "= has 1 value,.*name of a column"),
        (np.ones((120, 2)), r'=" has the shape \(120, 2\)'),
        ([[1, 2]] * 120, r'=" has the shape \(120, 2\)'),
        (pl.DataFrame(np.ones((120, 2))), r'=" has the shape \(120, 2\)'),
        ({"a": 1}, '=" is a dict'),
        ([None, *range(119)], '" is empty.* in 1 row'),
    ],
)
def test_wrong_values_are_refused(role, values, complaint):
    with pytest.raises(tenfold.TenfoldError, match=role + complaint):
        compare(TABLE, **{role: values})


def test_test_rows_count_equally_unless_they_have_weights_of_their_own():
    new = blobs(separation=1, seed=1)
    equal = compare(TABLE, weight=VALUES["weight"], group=VALUES["group"], test=new, folds=3)
    assert 'add a column "weight"' in messages(equal, "test_cells")[0]
    assert equal.verdict.test.estimates.accuracy.value == pytest.approx(equal.model.score(new, new["y"]))
    weights = pl.Series("w", VALUES["weight"])
    own = compare(TABLE, weight=weights, test=new.with_columns(weights), folds=3)
    assert not messages(own, "test_cells")
    assert own.verdict.test.estimates.accuracy.value == pytest.approx(own.model.score(new, new["y"], weights))


@pytest.mark.parametrize("role", ["weight", "group"])
def test_inspect_and_evaluate_take_values_too(role):
    for job, options in ((tenfold.inspect, {}), (tenfold.evaluate, {"score": "x0", "positive": "b"})):
        given = job(TABLE, "y", **options, **{role: VALUES[role]})
        assert given.summary == job(with_column(role, role), "y", **options, **{role: role}).summary
        with pytest.raises(tenfold.TenfoldError, match=f"{role}= has 2 values"):
            job(TABLE, "y", **options, **{role: [1, 2]})
