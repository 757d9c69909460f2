import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score
from support import QUICK, compare, held_out, messages, run, score_of

import tenfold


def tagged(rows=150):
    values = np.random.default_rng(0).normal(size=(rows, 3))
    labels = {"red": values[:, 0] > 0.3, "big": values[:, 1] > 0.8, "once": np.arange(rows) == 7}
    return pl.DataFrame(values).with_columns(**{name: cells.astype(int) for name, cells in labels.items()})


def animals():
    paths = [
        ("animal", "mammal", "cat"),
        ("animal", "mammal", "dog"),
        ("animal", None, "worm"),
        ("rock", None, None),
    ]
    codes = np.arange(160) % 4
    table = pl.DataFrame([paths[code] for code in codes], ["kingdom", "order", "name"], orient="row")
    return table.with_columns(x=codes * 3 + np.random.default_rng(0).normal(size=160)), paths


def test_any_of_goes_through_the_store_and_the_model_file():
    tagged().write_csv("t.csv")
    words = ("--labels", "red,big,once", "--models", "logistic,tree,blend", "--jobs", 1, "--out", "run")
    assert "every label to be right" in run("compare", "t.csv", *words).text
    result = tenfold.load_run("run")
    rows = held_out(result)
    truth, decided = rows.select("^truth_.*$").to_numpy(), rows.select("red", "big", "once").to_numpy()
    assert (truth.sum(axis=1) == 0).any()
    assert score_of(result, "logistic", "f1_micro") == pytest.approx(
        f1_score(truth, decided, average="micro")
    )
    assert result.verdict.beats_baseline
    assert rows["p_once"][7] == pytest.approx(1 / (len(rows) + 1))
    assert '"once" (1 row)' in messages(result, "rare_class")[0]
    assert np.ptp(rows.group_by("fold").agg(pl.sum("truth_big"))["truth_big"].to_numpy()) <= 1
    assert run("predict", "run/model.tenfold", "t.csv").table.columns == [
        "red",
        "p_red",
        "big",
        "p_big",
        "once",
        "p_once",
    ]


def test_any_of_from_arrays_and_from_ticks():
    table = tagged()
    X, Y = table[:, :3].to_numpy(), table[:, 3:5].to_numpy()
    arrays = compare((X, Y), None)
    ticks = table.drop("once").with_columns(pl.col("red", "big").replace_strict({1: "x", 0: None}))
    assert arrays.model.predict(X).shape == arrays.model.predict_proba(X).shape == (150, 2)
    assert arrays.verdict.estimates == compare(ticks, None, labels="red,big").verdict.estimates


def test_any_of_finds_nothing_in_shuffled_labels():
    table = tagged()
    result = compare((table[:, :3], table[::-1][:, 3:]), None, models="logistic,knn,tree,blend")
    assert not result.verdict.beats_baseline


def test_a_label_column_with_other_values_is_refused():
    with pytest.raises(tenfold.TenfoldError, match='"column_0" must be 1 or 0'):
        compare(tagged(), None, labels="red,column_0")


def test_a_hierarchy_of_uneven_depth_predicts_real_paths():
    table, paths = animals()
    table.write_csv("t.csv")
    words = ("--hierarchy", "kingdom,order,name", "--effort", "quick", "--jobs", 1, "--out", "run", "--json")
    summary = run("compare", "t.csv", *words, "--deliver", "logistic(top_down=true)").json
    assert summary["task"]["features"] == {"x": "continuous"}
    assert {"logistic", "logistic(top_down=true)"} <= {row["model"] for row in summary["leaderboard"]}
    estimates = summary["verdict"]["estimates"]
    assert (
        estimates["accuracy_level_1"]["value"]
        > estimates["hierarchical_f1"]["value"]
        > estimates["accuracy"]["value"]
        > 0.8
    )
    predicted = run("predict", "run/model.tenfold", "t.csv").table
    assert predicted.columns[:4] == ["kingdom", "order", "name", "prediction"]
    assert set(predicted[:, :3].rows()) == set(paths)
    assert set(predicted["prediction"]) == {"cat", "dog", "worm", "rock"}
    assert (
        "..." not in repr(tenfold.load_run("run")).partition("What to expect")[2].partition("Leaderboard")[0]
    )


def test_a_child_with_two_parents_is_refused_by_name():
    table, _ = animals()
    table[0, "order"] = "reptile"
    table.write_csv("t.csv")
    ran = run("compare", "t.csv", "--hierarchy", "kingdom,order,name", *QUICK)
    assert ran.code == 2
    assert '"cat" in "name" has two parents: "mammal" and "reptile"' in ran.said


@pytest.mark.parametrize(("name", "labels"), [("emotions", 6), ("Music", 6), ("medical", 45)])
def test_mulan_and_meka_files_name_their_own_labels(shared_data, name, labels):
    result = compare(shared_data / "multilabel" / f"{name}.arff", None, models="logistic", folds=3)
    assert len(result.summary.task.classes) == labels
    assert result.verdict.estimates.f1_micro.value > 0.55
