from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import blobs, compare

import tenfold
from tenfold.comparison.details import RunDetails
from tenfold.store.run_folder import RESULTS, RunFolder

PIPELINE = {"mine": make_pipeline(LogisticRegression())}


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
def test_the_page_names_no_rare_value_and_keeps_each_weight(final):
    towns = ["north", "south"] * 57 + ["Ash and Elm"] * 3 + ["Oak then Yew"] * 3
    frame = blobs(separation=0).with_columns(town=pl.Series(towns))
    frame[[114, 115, 116], "y"], frame[[117, 118, 119], "y"] = "a", "b"
    result = compare(frame, models="logistic", deliver="logistic", final=final, out="run")
    named = result.summary.descriptions["logistic"]
    assert any("Ash and Elm" in line for line in named)
    assert tenfold.load_run("run")._run.redacted_descriptions["logistic"] == [
        line.replace("Ash and Elm", "(rare value 1)").replace("Oak then Yew", "(rare value 2)")
        for line in named
    ]

    # A run that was stored without those lines withholds the whole of each line.
    folder = RunFolder(Path("run"))
    table, notes = folder.read_table(RESULTS)
    del notes["redacted_descriptions"]
    folder.write_table(RESULTS, table, notes)
    for path in (Path("run/report.html"), tenfold.load_run("run").report("older.html")):
        page = path.read_text("utf-8")
        assert "town = north" in page
        assert "Ash and" not in page
        assert "Oak then" not in page
    assert "Ash and Elm" in tenfold.load_run("run").report("all.html", show_rows=True).read_text("utf-8")


def test_the_terminal_text_computes_nothing_for_the_page(monkeypatch):
    result = compare(blobs())
    for part in ("views", "slider", "intervals", "mistakes", "columns"):
        monkeypatch.delattr(RunDetails, part)
    assert max(map(len, str(result).splitlines())) <= 80
