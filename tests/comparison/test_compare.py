import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from own_estimators import Cautious, LabelsOnly, Raises, TellsItsProcess
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from support import blobs, compare, held_out, messages, numbers_of, row_of, run, run_apart, score_of

import tenfold
from tenfold.comparison.lineup import make_lineup
from tenfold.data.columns import Column
from tenfold.data.target import Target
from tenfold.learners import boosting
from tenfold.options import Options
from tenfold.runtime.schema import FeatureBlock


def xor(rows=400):
    values = np.random.default_rng(0).normal(size=(rows, 2))
    return pl.DataFrame(values).with_columns(y=values.prod(axis=1) > 0)


@pytest.mark.slow
def test_the_default_line_up_runs_and_writes_nothing():
    result = tenfold.compare("example:iris", jobs=1, race=False)
    families = {name.partition("(")[0] for name in result.leaderboard["model"]}
    assert families >= {
        "baseline",
        "naive_bayes",
        "logistic",
        "svm",
        "tree",
        "kernel_ridge",
        "extra_trees",
        "boosting",
        "arithmetic_boosting",
        "network",
        "blend",
    }
    assert set(result.leaderboard["status"]) == {"ok"}
    assert result.leaderboard["log_loss"][1:].is_sorted()
    assert result.verdict.beats_baseline
    assert result.verdict.estimates.accuracy.value > 0.92
    assert list(Path().iterdir()) == []


@pytest.mark.slow
def test_the_numbers_do_not_depend_on_the_number_of_jobs():
    one, two = (tenfold.compare("example:credit", jobs=jobs, folds=4) for jobs in (1, 2))
    assert numbers_of(one.summary) == numbers_of(two.summary)
    assert (one.model.predict_proba("example:credit") == two.model.predict_proba("example:credit")).all()


@pytest.mark.slow
def test_workers_are_spawned_and_single_threaded():
    result = compare(blobs(), models=["logistic", {"spy": TellsItsProcess()}], jobs=2, folds=2)
    reason = row_of(result, "spy")["reason"]
    assert reason.endswith("threads=1 forked=False")
    assert f"pid={os.getpid()} " not in reason


@pytest.mark.slow
def test_there_are_never_more_workers_than_usable_cores(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib reads this where it reads a container's quota
    spies = {f"spy{number}": TellsItsProcess() for number in range(4)}
    result = compare(blobs(), models=["logistic", spies], jobs=8, folds=2)
    assert len({row_of(result, name)["reason"] for name in spies}) == 1


@pytest.mark.slow
def test_a_plain_script_needs_no_main_guard():
    Path("script.py").write_text(
        "import tenfold\nprint(tenfold.compare('example:iris', models='tree', jobs=2).verdict.best)"
    )
    assert run_apart(python=["script.py"]).out == "tree\n"


def test_scores_and_ties_equal_an_independent_calculation():
    weights = np.random.default_rng(0).uniform(1, 5, 120)
    result = compare(
        blobs(separation=1.5).with_columns(w=weights), models="logistic,knn(k=1)", weight="w", repeats=2
    )
    by_fold = {}
    for model in ("logistic", "knn(k=1)"):
        rows = held_out(result, model).with_columns(w=np.tile(weights, 2))
        assert score_of(result, model) == pytest.approx(
            accuracy_score(rows["truth"], rows["prediction"], sample_weight=rows["w"])
        )
        folds = rows.sort("repeat", "fold").partition_by("repeat", "fold")
        by_fold[model] = np.array([log_loss(f["truth"], f["p_b"], sample_weight=f["w"]) for f in folds])
    gaps = by_fold["knn(k=1)"] - by_fold["logistic"]
    statistic = gaps.mean() / np.sqrt((1 / 20 + 1 / 9) * gaps.var(ddof=1))
    assert row_of(result, "knn(k=1)")["p_value"] == pytest.approx(2 * stats.t.sf(abs(statistic), 9))


@pytest.mark.parametrize("model", ["logistic", "naive_bayes", "knn", "tree", "boosting", "mlp", "own"])
def test_weights_reach_the_fit(model):
    table = blobs(300, separation=0).with_columns(w=pl.when(y="a").then(9.0).otherwise(1.0))
    models = {"own": LinearDiscriminantAnalysis()} if model == "own" else model
    result = compare(table, models=models, weight="w", calibrate=False, folds=3)
    assert held_out(result, model)["p_a"].mean() > 0.7
    assert held_out(result, "baseline")["p_a"][0] == pytest.approx(0.9)


def test_calibration_mends_an_overconfident_learner():
    table = blobs(600, separation=1).with_columns(**{f"copy{at}": pl.col("x0") + at for at in range(10)})
    raw, mended = (
        score_of(compare(table, models="naive_bayes", calibrate=c), "naive_bayes", "log_loss")
        for c in (False, True)
    )
    assert mended < 0.62 < 1 < raw


def test_the_race_drops_only_costly_losers_and_never_the_one_to_deliver():
    options = {"models": "logistic,svm,svm(kernel=linear),blend"}
    result = compare(xor(), **options)
    dropped = row_of(result, "svm(kernel=linear)")
    assert (dropped["status"], dropped["tied"], dropped["splits"]) == ("dropped", None, 2)
    assert "behind svm" in dropped["reason"]
    assert row_of(result, "logistic")["status"] == "ok"
    assert result.summary.fits.run < 30
    for keeping in ({"race": False}, {"deliver": "svm(kernel=linear)"}):
        assert set(compare(xor(), **options, **keeping).leaderboard["status"]) == {"ok"}


@pytest.mark.slow
def test_the_race_leaves_two_to_blend_and_drops_none_in_time_order():
    pair = compare(xor(), models="svm,svm(kernel=linear),blend", deliver="blend")
    timed = compare(xor().with_row_index("day"), models="logistic,svm,svm(kernel=linear)", time="day")
    assert {*pair.leaderboard["status"], *timed.leaderboard["status"]} == {"ok"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("effort", "rows", "folds", "repeats"),
    [
        ("quick", 2000, 5, 1),
        ("quick", 2001, 3, 1),
        ("normal", 2000, 10, 1),
        ("normal", 2001, 5, 1),
        ("thorough", 500, 10, 2),
        ("thorough", 501, 10, 1),
    ],
)
def test_an_effort_takes_fewer_splits_of_a_larger_table(effort, rows, folds, repeats):
    validation = compare(blobs(rows), models="naive_bayes", effort=effort, folds=None).summary.validation
    assert (validation.folds, validation.repeats) == (folds, repeats)


@pytest.mark.slow
def test_a_clear_loser_stays_while_it_helps_the_blend():
    """A linear machine adds a sum of many columns, which stumps follow badly, to their step in one."""
    values = np.random.default_rng(0).normal(size=(1500, 12))
    odds = 5 * (np.abs(values[:, 0]) > 0.67) - 2.5 + 0.5 * values[:, 1:].sum(axis=1)
    table = pl.DataFrame(values).with_columns(y=np.random.default_rng(1).logistic(size=1500) < odds)
    models = "tree(max_depth=1),svm(kernel=linear),boosting(leaves=3,rounds=15,column_share=1)"
    assert row_of(compare(table, models=models), "svm(kernel=linear)")["status"] == "dropped"
    assert row_of(compare(table, models=f"{models},blend"), "svm(kernel=linear)")["status"] == "ok"


@pytest.mark.slow
def test_the_default_line_up_drops_those_of_little_use_and_keeps_the_loss():
    table = blobs(1500, separation=1)
    raced, whole = (tenfold.compare(table, "y", folds=4, jobs=1, race=race) for race in (True, False))
    dropped = raced.leaderboard.filter(status="dropped")
    assert len(dropped) >= 4 and dropped["reason"].str.contains("of little use to the blend").all()
    assert raced.summary.fits.run < 0.7 * whole.summary.fits.run
    losses = [each.verdict.estimates.log_loss.value for each in (raced, whole)]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)


def test_the_estimate_describes_the_delivered_model():
    result = compare(xor(), models="logistic,svm", deliver="logistic")
    assert (result.verdict.best, result.verdict.delivered, result.model.name) == (
        "svm",
        "logistic",
        "logistic",
    )
    assert result.verdict.estimates.accuracy.high < 0.7


def test_the_simplest_of_the_tied_can_be_delivered():
    result = compare(blobs(), models="naive_bayes,logistic,svm,blend", deliver="simplest")
    assert result.verdict.simplest == result.model.name == "logistic"


def test_a_learner_too_slow_for_the_table_is_skipped_by_its_shape():
    rows = 900_000
    block = FeatureBlock((Column("x", "continuous"),) * 30, np.broadcast_to(0.0, (rows, 30)))
    lineup = make_lineup(Options(), Target("multiclass", ("y",), tuple("abcde")), block, rows)
    assert "too slow" in lineup.skipped["svm(C=10,mixed=true)"]
    assert "logistic" in lineup.names


def test_a_pipeline_gets_the_callers_frame_and_equals_scikit_learn():
    frame = pd.DataFrame(blobs(separation=1).to_dict(as_series=False)).assign(
        c=list("pqr") * 40, flag=[0, 0, 1, 1] * 30
    )
    columns = make_column_transformer((StandardScaler(), ["x0", "flag"]), (OneHotEncoder(), ["c"]))
    pipeline = make_pipeline(columns, LogisticRegression(class_weight={"a": 3, "b": 1}))
    options = {"models": {"mine": pipeline}, "splits": KFold(4), "calibrate": False, "deliver": "mine"}
    result = compare(frame, **options, out="run")
    expected = np.vstack(
        [
            pipeline.fit(frame.iloc[train], frame["y"].iloc[train]).predict_proba(frame.iloc[test])
            for train, test in KFold(4).split(frame)
        ]
    )
    assert held_out(result, "mine")["p_b"].to_numpy() == pytest.approx(expected[:, 1])
    frame.to_csv("new.csv", index=False)
    fitted = pipeline.fit(frame, frame["y"]).predict_proba(frame)
    assert run("predict", "run", "new.csv").table["p_b"].cast(float).to_numpy() == pytest.approx(fitted[:, 1])


def test_a_users_type_loads_only_when_trusted():
    compare(blobs(), models={"mine": Cautious()}, out="run")
    with pytest.raises(tenfold.TenfoldError, match=r"--trust own_estimators\.Cautious"):
        tenfold.load_model("run/model.tenfold")
    assert tenfold.load_model("run/model.tenfold", trusted=[Cautious]).name == "mine"


def test_a_model_that_cannot_be_saved_still_completes_the_run():
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame), LogisticRegression())
    result = compare(blobs(), models={"mine": pipeline}, out="run")
    assert "cannot be saved" in messages(result, "unsaved_model")[0]
    assert not Path("run/model.tenfold").exists()
    assert len(result.model.predict(blobs())) == 120


def test_given_splits_are_positions_in_the_source():
    table = blobs()
    table[0, "y"] = None
    assert held_out(compare(table, splits=[(np.arange(90), np.arange(90, 120))]))["row"].to_list() == list(
        range(90, 120)
    )
    with pytest.raises(tenfold.TenfoldError, match="rows that it trains on"):
        compare(table, splits=[(range(90), range(80, 120))])


def test_a_run_resumes_and_reopens_to_the_same_numbers():
    first = compare(blobs(), out="run")
    wider = compare(blobs(), out="run", models="logistic(C=1),tree", metric="accuracy")
    again = compare(blobs(), out="run")
    assert (wider.summary.fits, again.summary.fits) == ({"run": 10, "reused": 10}, {"run": 0, "reused": 10})
    stored = tenfold.load_run("run")
    assert numbers_of(first.summary) == numbers_of(stored.summary)
    assert stored.summary == json.loads(Path("run/summary.json").read_text("utf-8"))
    assert stored.predictions.equals(first.predictions)


def test_a_folder_with_another_run_or_other_files_is_refused():
    compare(blobs(), out="run")
    Path("run/notes.txt").write_text("mine")
    with pytest.raises(tenfold.TenfoldError, match="--overwrite"):
        compare(blobs(seed=1), out="run")
    assert compare(blobs(seed=1), out="run", overwrite=True).summary.fits.reused == 0
    assert Path("run/notes.txt").exists()
    with pytest.raises(tenfold.TenfoldError, match="not a tenfold run"):
        compare(blobs(), out=".", overwrite=True)


def test_without_lightgbm_another_booster_stands_in_and_says_so(monkeypatch):
    monkeypatch.setattr(boosting, "lightgbm_loads", lambda: False)
    result = compare(xor(), models="boosting(rounds=30)", folds=2, out="run")
    assert "libgomp" in messages(result, "model_warning")[0]
    assert (tenfold.load_model("run/model.tenfold").predict(xor()) == xor()["y"].to_numpy()).mean() > 0.9


@pytest.mark.parametrize(
    ("name", "target", "floor"), [("penguins", "species", 0.96), ("credit_data", "Status", 0.78)]
)
def test_accuracy_on_public_data(shared_data, name, target, floor):
    result = tenfold.compare(shared_data / "suite" / f"{name}.csv", target)
    assert "failed" not in result.leaderboard["status"]
    assert result.verdict.estimates.accuracy.value >= floor


@pytest.mark.slow
def test_on_a_large_table_the_race_starts_on_a_sample_and_there_are_fewer_folds():
    result = compare(
        blobs(50_001, columns=2),
        models="boosting(rounds=20),boosting(rounds=1,leaves=2,rate=1e-9,min_leaf=9000)",
    )
    assert "on a sample of 10,000 rows" in result.leaderboard["reason"].drop_nulls()[0]
    assert "5-fold cross-validation (enough for this many rows)" in str(result)


def test_a_failure_is_shown_with_its_reason_and_no_number():
    table = blobs(classes=("a", "b", "c"))
    result = compare(table, models=["logistic", {"raises": Raises(), "labels": LabelsOnly()}])
    failed = row_of(result, "raises")
    assert (failed["status"], failed["reason"]) == ("failed", "RuntimeError: out of order")
    assert set(failed["scores"].values()) == {None}
    assert (failed["tied"], failed["p_value"]) == (None, None)
    assert score_of(result, "labels") > 0.8
    with pytest.raises(tenfold.TenfoldError, match=r"Every model failed.*out of order"):
        compare(table, models={"raises": Raises()})


@pytest.mark.slow
def test_a_moved_model_gives_the_same_scores_in_a_new_process():
    result = tenfold.compare("example:credit", folds=2, jobs=1, race=False, out="run")
    shutil.move("run/model.tenfold", "elsewhere")
    shutil.rmtree("run")
    again = run_apart("predict", "elsewhere", "example:credit").table
    assert again["p_bad"].cast(float).to_numpy() == pytest.approx(
        result.model.predict_proba("example:credit")[:, 0], abs=1e-12
    )
