import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import blobs, compare

from tenfold.comparison.details import RunDetails

PIPELINE = {"mine": make_pipeline(LogisticRegression())}


@pytest.mark.slow
@pytest.mark.parametrize("form", ["blend", "polars", "pandas", "numpy"])
def test_importance_finds_the_one_useful_column(form):
    table = blobs(300).select("x1", "x0", "x2", "y")
    X = {"pandas": pd.DataFrame(table[:, :3].to_dict(as_series=False)), "numpy": table[:, :3].to_numpy()}
    models = "logistic,knn,blend" if form == "blend" else PIPELINE
    importance = compare((X.get(form, table[:, :3]), table["y"]), None, models=models).summary.importance
    first, *others = importance.columns
    assert first["name"] == ("x1" if form == "numpy" else "x0")
    assert first["low"] > 0.5 > 0.05 > max(other["value"] for other in others)


def test_importance_is_of_held_out_rows_so_a_memorized_column_has_none():
    options = {"models": "knn(k=1)", "deliver": "knn(k=1)", "calibrate": False}
    assert (
        max(
            column["low"]
            for column in compare(blobs(400, separation=0), **options).summary.importance.columns
        )
        < 0.5
    )


def test_on_a_wide_table_only_promising_columns_are_shuffled():
    importance = compare(blobs(columns=300)).summary.importance
    assert (importance.tried, importance.columns[0]["name"]) == (40, "x0")


@pytest.mark.slow
def test_learning_curves_tell_whether_more_rows_would_help():
    values = np.random.default_rng(0).uniform(size=(1500, 2))
    checkerboard = pl.DataFrame(values).with_columns(y=(values * 8).astype(int).sum(axis=1) % 2)
    hungry = compare(checkerboard, models="knn(k=1)", curves=True).summary.curves.rows
    sated = compare(blobs(3000), curves=True).summary.curves.rows
    assert (hungry.more_data, sated.more_data) == ("likely", "unlikely")
    assert hungry.points[0]["error"] > hungry.points[-1]["error"] > hungry.points[-1]["train_error"] == 0
    assert hungry.points[-1]["rows"] == 1350


def test_training_error_falls_with_the_rounds():
    [steps] = compare(blobs(300, separation=1), models="logistic,boosting", curves=True).summary.curves.steps
    first, *_, last = steps["points"]
    assert (steps["model"], steps["unit"], first["step"]) == ("boosting", "rounds", 1)
    assert last["train_error"] < 0.05 < 0.2 < min(first["train_error"], last["error"])


@pytest.mark.parametrize("final", ["refit", "average"])
def test_rare_values_share_one_weight(final):
    towns = ["north", "south"] * 54 + ["Ash and Elm", "Oak then Yew", "Box"] * 4
    frame = blobs(separation=0).with_columns(town=pl.Series(towns))
    result = compare(frame, models="logistic", deliver="logistic", final=final)
    named = {line.partition("town = ")[2] for line in result.summary.descriptions["logistic"]}
    levels = {level for each in named for level in each.split(", against ")}
    assert levels == {"", "north", "south", "(a rare value)"}


def test_the_terminal_text_computes_nothing_for_the_page(monkeypatch):
    result = compare(blobs())
    for part in ("views", "slider", "intervals", "doubts", "columns"):
        monkeypatch.delattr(RunDetails, part)
    assert max(map(len, str(result).splitlines())) <= 80


def test_shuffles_in_batches_give_the_same_importance(monkeypatch):
    whole = compare(blobs(columns=9)).summary["importance"]["columns"]
    monkeypatch.setattr("tenfold.training.fit.SHUFFLED_CELLS", 1000)
    batched = compare(blobs(columns=9)).summary["importance"]["columns"]
    assert [each["value"] for each in batched] == pytest.approx([each["value"] for each in whole])
    assert batched[0]["name"] == "x0"
