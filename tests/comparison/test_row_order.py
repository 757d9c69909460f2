"""The order of a table's rows changes no number, and what is handed back follows the source."""

from datetime import date
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from support import blobs, compare, held_out, mixed, numbers_of

from tenfold.data.reading import read_table
from tenfold.data.task import Roles, make_task

ROWS = 150


def table_with_roles():
    """A third of the rows repeat another's features, with labels and roles of their own."""
    rng, features = np.random.default_rng(1), mixed(100).drop("two", "four", "second")
    rows = np.append(np.arange(100), rng.integers(100, size=ROWS - 100))
    return features[rows].with_columns(
        id=rng.permutation(np.arange(1000, 1000 + ROWS)),
        y=mixed(100)["four"].gather(rows).scatter(np.arange(120, ROWS), "b"),
        p=rng.integers(2, size=ROWS),
        q=rng.integers(2, size=ROWS),
        w=rng.uniform(0.1, 3, ROWS),
        g=pl.Series([f"g{each}" for each in rng.integers(30, size=ROWS)]),
        t=np.datetime64(date(2024, 1, 1)) + rng.integers(40, size=ROWS),
        f=rng.integers(1, 13, size=ROWS),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"target": "y", "folds": 2, "models": "logistic,forest(trees=5),winnow,boosting(rounds=5),blend"},
        {"target": "y", "folds": 2, "weight": "w", "group": "g"},
        {"target": "p", "folds": 2, "time": "t", "metric": "f1", "by": "flag"},
        {"target": "p", "fold_column": "f", "models": "naive_bayes"},
        {"target": "p", "validation": "holdout", "cost": "1=2*w"},
        {"target": None, "labels": "p,q", "validation": "bootstrap", "repeats": 2},
    ],
    ids=str,
)
def test_shuffled_rows_give_the_same_verdict_predictions_and_model(options):
    table = table_with_roles()
    unused = [name for name in "ypqwgtf" if name not in str([*options.values()]).replace(",", "'").split("'")]
    tables = table, table.sample(fraction=1, shuffle=True, seed=0)
    one, other = (compare(each, drop=unused, **options) for each in tables)
    assert numbers_of(one.summary) == numbers_of(other.summary)
    for key in ("findings", "importance", "by"):
        assert one.summary.get(key) == other.summary.get(key)
    by_id = [
        result.predictions.with_columns(row=each["id"].gather(result.predictions["row"])).sort(
            "model", "repeat", "row"
        )
        for result, each in zip((one, other), tables, strict=True)
    ]
    assert by_id[0].equals(by_id[1])
    assert (one.model.predict_proba(table) == other.model.predict_proba(table)).all()


FEW = st.sampled_from([0, 1, 2, 10])


@settings(max_examples=25, deadline=None)
@given(st.lists(st.tuples(FEW, st.none() | FEW, FEW, FEW, FEW), max_size=25), st.randoms())
def test_a_task_is_the_same_in_any_order_and_as_text(rows, random):
    rows = [(0, 0, 0, 0, 0), (1, 1, 1, 1, 1), (2, 2, 2, 2, 2), *rows]
    typed, text = (
        pl.DataFrame(each, schema=["a", "b", "g", "note", "y"], orient="row").cast(kind)
        for each, kind in ((rows, pl.Int64), (random.sample(rows, len(rows)), pl.String))
    )
    roles = Roles("y", group="g", drop=("note",), kind={"y": "categorical"})
    one, other = (make_task(read_table(each), roles) for each in (typed, text))
    assert typed[one.rows].equals(text[other.rows].cast(pl.Int64))
    assert (one.groups == other.groups).all()


def test_among_equal_rows_a_class_keeps_its_place_under_another_name():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.integers(3, size=90), "y": rng.integers(3, size=90)})
    one, other = (
        make_task(read_table(each), Roles("y")) for each in (table, table.with_columns(y=-pl.col("y")))
    )
    assert (one.rows == other.rows).all()


def test_a_place_says_nothing_of_a_rows_cells_or_label():
    table = pl.DataFrame({"x": np.arange(4000) // 1000, "y": np.arange(4000) % 2})
    task = make_task(read_table(table), Roles("y"))
    for values in (task.frame["x"].cast(float).to_numpy(), task.truth):
        assert abs(np.corrcoef(values, np.arange(4000))[0, 1]) < 0.05  # three standard errors
        assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.05


def test_an_identifier_with_gaps_is_known_in_any_order():
    table = blobs().with_columns(n=np.random.default_rng(0).integers(1, 9, 120).cumsum())
    for each in (table, table.sort("x1")):
        assert make_task(read_table(each), Roles("y")).excluded == {"n": "identifier"}


@pytest.mark.parametrize("splitter", [KFold(3), TimeSeriesSplit(3), GroupKFold(3)], ids=str)
def test_a_splitter_sees_the_sources_order(splitter):
    table, groups = blobs(60), np.arange(60) // 5 if isinstance(splitter, GroupKFold) else None
    rows = held_out(compare(table, splits=splitter, group=groups))
    assert rows["row"].is_sorted()
    assert rows["truth"].equals(table["y"].gather(rows["row"]))
    for fold, (_, test) in enumerate(splitter.split(np.empty(60), groups=groups)):
        assert rows.filter(fold=fold)["row"].to_list() == test.tolist()


class Recording(LogisticRegression):
    seen: ClassVar = []

    def fit(self, X, y):
        self.seen.append(X.index.tolist())
        assert ((X["x0"] > 10) == y).all()
        return super().fit(X, y)


def test_a_users_pipeline_is_fitted_in_the_sources_order():
    table = blobs(60, separation=20).to_pandas()
    compare(table, models={"own": make_pipeline(Recording())}, folds=2)
    assert list(range(60)) in Recording.seen
    assert all(rows == sorted(rows) for rows in Recording.seen)
