from functools import cache
from pathlib import Path
from shutil import copytree

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, recall_score
from support import QUICK, blobs, compare, few_draws, messages, mixed, run

import tenfold
from tenfold.data.reading import read_table


def loans(rows=1000, seed=1, strength=1.0):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "income": np.exp(rng.normal(4.8, 0.5, rows)).round(),
            "age": rng.integers(18, 70, rows),
            "debt": rng.exponential(900, rows).round() * (rng.random(rows) < 0.15),
            "job": rng.choice(["fixed", "own", "part"], rows),
            "day": np.datetime64("2026-01-01") + np.arange(rows) * 90 // rows,
        }
    )
    odds = strength * (3 * (4.8 - table["income"].log()) + (table["job"] == "part")).to_numpy() - 1
    return table.with_columns(y=np.where(odds > rng.logistic(size=rows), "bad", "good"))


@cache
def trained():
    return compare(loans(2000, 0), drop="day", threshold="recall=0.85")


def drifted(summary):
    return {each["column"]: each["message"] for each in summary.drift if each["drifted"]}


@pytest.mark.slow
def test_unchanged_rows_raise_nothing_at_any_size():
    for seed, rows in enumerate((150, 150, 500, 500, 30_000), 1):
        found = tenfold.check(trained().model, loans(rows, seed).drop("y"), require="no_drift").summary
        assert (found.rows, found.observed, found.findings, found.requirements[0]["met"]) == (
            rows,
            None,
            [],
            True,
        )


def test_a_real_but_tiny_shift_is_no_drift():
    found = tenfold.check(
        trained().model, loans(100_000).drop("y").with_columns(pl.col("income") * 1.09)
    ).summary
    income = next(each for each in found.drift if each["column"] == "income")
    assert income["p_value"] < 0.001
    assert not income["drifted"]


SOME = pl.int_range(pl.len()) % 4 == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*training never saw")
@pytest.mark.parametrize(
    ("column", "changed", "said"),
    [
        ("income", pl.col("income") * 0.8, "the median fell from 12"),
        ("income", pl.col("income") * 100, "is it in another unit?"),
        ("age", pl.when(~SOME).then("age"), "25% are blank, and none were in training"),
        ("job", pl.when(SOME).then(pl.lit("gig")).otherwise("job"), '25% are "gig", a new level'),
        ("debt", pl.col("debt") - 200, "the median fell from 0 to -200"),
        ("debt", pl.col("debt") * 100, "are over"),
    ],
)
def test_a_change_is_found_and_named_by_check_and_by_predict(column, changed, said):
    new = loans().with_columns(changed.alias(column))
    ((name, message),) = drifted(tenfold.check(trained().model, new).summary).items()
    assert name == column
    assert said in message
    with pytest.warns(tenfold.TenfoldWarning, match=f'In "{column}"'):
        trained().model.predict(new)


def test_the_distance_is_the_stability_index_and_important_columns_lead():
    new = loans().with_columns(pl.col("income") * 0.7, pl.col("age") * 12)
    found = tenfold.check(trained().model, new).summary
    assert list(drifted(found)) == ["income", "age"]
    assert found.score_drift.drifted
    assert found.decision_drift.drifted
    deciles = np.quantile(loans(2000, 0)["income"], np.arange(1, 10) / 10) + 0.5
    old, now = (
        np.bincount(np.searchsorted(deciles, each["income"])) / len(each) for each in (loans(2000, 0), new)
    )
    assert found.drift[0]["distance"] == pytest.approx((now - old) @ np.log(now / old), rel=0.1)


def test_expected_follows_a_change_in_the_mix_of_rows():
    hard = loans(20_000).filter(pl.col("income").is_between(80, 130))
    found = tenfold.check(trained().model, hard).summary
    assert found.observed.accuracy.value < found.promised.accuracy.value - 0.1
    assert found.expected.accuracy.value == pytest.approx(found.observed.accuracy.value, abs=0.04)


def test_observed_is_under_the_saved_rule_and_waits_for_labels():
    model, new = trained().model, loans()
    late = new.with_columns(
        y=pl.when(pl.int_range(1000) < 800).then("y").otherwise(pl.Series(["NA", None] * 500))
    )
    result = tenfold.check(model, late)
    found, known = result.summary, new.head(800)
    assert (found.rows, found.labelled) == (1000, 800)
    assert found.observed.recall.value == pytest.approx(
        recall_score(known["y"], model.predict(known), pos_label="bad")
    )
    assert found.observed.log_loss.value == pytest.approx(log_loss(known["y"], model.predict_proba(known)))
    assert found.promised == trained().verdict.estimates
    assert "200 of the 1,000 rows have no label yet" in messages(result, "missing_labels")[0]
    assert "as was promised" in str(result)
    assert tenfold.check(model, (known.drop("y"), known["y"].to_list())).summary.observed == found.observed
    assert "recall" not in tenfold.check(model.with_rule(threshold=0.9), new).summary.promised


def test_a_changed_meaning_shows_only_with_labels():
    result = tenfold.check(trained().model, loans(strength=0.2))
    assert not drifted(result.summary)
    assert result.summary.changes.log_loss.beyond_chance == "worse"
    assert result.summary.observed.calibration_slope.high < 0.5
    assert (result.summary.outcome.performance, result.summary.outcome.overconfident) == ("guessing", True)


def test_periods_and_subgroups():
    model, new = trained().model, loans()
    found = tenfold.check(model, new, time="day", by="job").summary
    assert [each["period"] for each in found.periods] == ["2026-01", "2026-02", "2026-03"]
    for part, rows in (
        (found.periods[1], new.filter(pl.col("day").dt.month() == 2)),
        (found.by[0], new.filter(job="fixed")),
    ):
        assert part["rows"] == len(rows)
        assert part["labelled"]["estimates"]["accuracy"]["value"] == pytest.approx(
            model.score(rows, rows["y"])
        )


def test_a_small_subgroup_is_not_judged_whatever_its_column_is_called():
    new = loans(100).with_columns(pl.Series("^a$", ["few"] * 7 + ["many"] * 93))
    assert "too few to judge" in " ".join(str(tenfold.check(trained().model, new, by="^a$")).split())


@pytest.mark.slow
def test_against_gives_the_paired_test():
    model, new = trained().model, loans()
    weak = compare(loans(200, 0), drop="day,income", folds=2).model
    found = tenfold.check(model, new, against=weak).summary.against
    gap = log_loss(new["y"], model.predict_proba(new)) - log_loss(new["y"], weak.predict_proba(new))
    assert (found.metric, found.better, found.difference.value) == ("log_loss", "model", pytest.approx(gap))
    assert tenfold.check(weak, new, against=model).summary.against.better == "other"
    assert tenfold.check(model, new, against=model).summary.against.better is None
    assert tenfold.check(model, new.drop("y"), against=weak).summary.against.reason == "no row has a label"
    with pytest.raises(tenfold.TenfoldError, match="same classes"):
        tenfold.check(model, new, against=compare(blobs(), folds=2))


def test_batches_change_nothing_and_memory_is_bounded(monkeypatch):
    new = loans().with_columns(pl.col("income") * 0.7)
    monkeypatch.setattr("tenfold.evaluation.reservoir.MOST_ROWS", 300)
    whole = tenfold.check(trained().model, new, time="day")
    batches = map(read_table, new.iter_slices(70))
    monkeypatch.setattr("tenfold.api.checking.checked_rows", lambda *_: (batches, new))
    parts = tenfold.check(trained().model, new, time="day")
    assert str(parts) == str(whole)
    assert len(parts._checked.predictions) == 300
    assert messages(parts, "sampled")


@pytest.mark.slow
@few_draws()
def test_training_rows_are_noticed_where_the_run_is_at_hand():
    loans(300).write_csv("t.csv")
    compare("t.csv", drop="day", out="run", folds=2)
    for model in ("run", "run/model.tenfold"):
        assert "300 of the 300 rows were in training" in run("check", model, "t.csv").said
    assert not messages(tenfold.check("run", loans(300, 2)), "test_overlap")


@pytest.mark.slow
@pytest.mark.parametrize(
    "task",
    [
        {"target": "four", "drop": "two,second"},
        {"target": None, "labels": "two,second", "drop": "four"},
        {"target": None, "hierarchy": "two,four", "drop": "second"},
    ],
    ids=str,
)
@few_draws()
def test_every_kind_of_task_is_checked(task):
    compare(mixed(400), out="run", folds=2, **task)
    new = mixed(seed=2).with_columns(week=pl.int_range(240) // 120)
    new.write_parquet("new.parquet")
    new.drop("two", "four", "second").write_parquet("bare.parquet")
    for name in ("new.parquet", "bare.parquet"):
        words = (
            "check",
            "run",
            name,
            "--against",
            "run",
            "--by",
            "flag",
            "--time",
            "week",
            "--require",
            "no_drift",
        )
        assert "No drift was found in the 240 rows" in run(*words, "--html", "page.html").text
        assert (run(*words, "--json").json["observed"] is None) == (name == "bare.parquet")


def test_labels_in_another_spelling_are_refused():
    with pytest.raises(tenfold.TenfoldError, match="Spell them alike"):
        tenfold.check(trained().model, loans().with_columns(pl.col("y") + "!"))


def test_format_1_does_what_it_can():
    stored = Path(__file__).parents[1] / "stored/format_1"
    folder = next(each.parent for each in sorted(stored.rglob("results.parquet")))
    copytree(folder, "run")
    rows = pl.read_parquet("run/data.parquet")
    alone = tenfold.check("run/model.tenfold", rows)
    assert (alone.summary.promised, alone.summary.score_drift) == (None, None)
    assert alone.summary.observed
    assert "format 1" in messages(alone, "format_1")[0]
    with pytest.raises(tenfold.TenfoldError, match="Give its run folder instead"):
        tenfold.load_model("run/model.tenfold").explain(rows)
    assert tenfold.check("run", rows).summary.promised == tenfold.load_run("run").verdict.estimates
    assert len(tenfold.load_model("run").explain(rows.head(2)))


@pytest.mark.slow
def test_requirements_gate_each_command_after_its_output():
    loans(400).write_csv("t.csv")
    loans(400, 2, strength=0).write_csv("noise.csv")
    words = ("compare", "t.csv", "--target", "y", "--drop", "day", "--out", "run", "--folds", 2, *QUICK)
    ran = run(*words, "--require", "f1>0.3,beats_baseline", "--require", "AUC.low >= 99%")
    assert ran.code == 1
    assert "not met: AUC.low >= 99%. It is 0." in ran.said
    assert ran.said.count("not met") == 1
    assert "Verdict" in ran.out
    assert Path("run/report.html").exists()
    assert run(*words, "--require", "auc>0.7").code == 0
    assert run(*words, "--require", "auc>0.7", "--test", "noise.csv").code == 1
    assert run(*words, "--require", "beats_baseline", "--test", "noise.csv").code == 1
    assert run(*words, "--require", "no_drift", "--test", "noise.csv").code == 0
    assert run("check", "run", "noise.csv", "--require", "beats_baseline").code == 1
    loans(400, 3).drop("y").write_csv("bare.csv")
    assert (
        "It is undefined, because no row has a label"
        in run("check", "run", "bare.csv", "--require", "auc>0").said
    )
    run("predict", "run", "t.csv", "--copy", "y", "--out", "p.csv")
    words = ("evaluate", "p.csv", "--truth", "y", "--score", "p_bad", "--require", "auc>0.7,beats_baseline")
    assert [each["met"] for each in run(*words, "--json").json["requirements"]] == [True, True]
    assert 'by "prediction": auc>0.7. It is undefined' in run(*words, "--predicted", "prediction").said


@pytest.mark.parametrize(
    "text", ["acu>0.8", "auc", "auc=0.8", "auc.middle>0.8", "auc>80", "no_drift", "auc>nan"]
)
def test_a_misspelt_requirement_stops_before_any_work(text):
    ran = run("compare", "absent.csv", "--target", "y", "--require", text)
    assert ran.code == 2
    assert "--require" in ran.said


@pytest.mark.parametrize("kept", [pl.int_range(pl.len()) < 5, pl.col("y") == "bad"])
def test_few_or_uniform_labels_are_not_judged_against_the_promise(kept):
    found = tenfold.check(trained().model, loans().with_columns(pl.when(kept).then("y"))).summary
    assert not found.changes
    assert "few_labels" in [each["code"] for each in found.findings]


@few_draws()
def test_missing_weights_are_named():
    model = compare(loans().with_columns(w=pl.col("age") / 40), drop="day", weight="w", folds=2).model
    found = tenfold.check(model, loans(seed=2)).summary
    assert [each["column"] for each in found.findings if each["code"] == "not_applied"] == ["w"]


@few_draws()
def test_a_surer_refit_is_no_drift():
    table = blobs(3000, classes=tuple("abcdefgh"), columns=8, separation=4)
    table = table.sample(fraction=1, shuffle=True, seed=0)
    model = compare(table.head(120), models="boosting", folds=2).model
    assert not tenfold.check(model, table.tail(2000).drop("y")).summary.score_drift["drifted"]


@few_draws()
def test_a_shift_in_a_centred_column_is_not_called_another_unit():
    model = compare(blobs(1000), folds=2).model
    for shift in (2, -2):
        rows = blobs(500, seed=1).drop("y").with_columns(pl.col("x1") + shift)
        assert "unit" not in drifted(tenfold.check(model, rows).summary)["x1"]


@pytest.mark.slow
@pytest.mark.parametrize("shops", [40, 400])
@few_draws()
def test_many_new_levels_of_few_rows_each_are_drift_and_a_long_tail_is_not(shops):
    def table(seed, share):
        rng = np.random.default_rng(seed)
        codes = rng.integers(shops, size=3000) + 1000 * (rng.random(3000) < share) * rng.integers(1, 9, 3000)
        return blobs(3000, seed=seed).with_columns(shop=pl.Series([f"s{code}" for code in codes]))

    model = compare(table(0, 0), folds=2).model
    for share, moved in ((0.0, False), (0.8, True)):
        checked = tenfold.check(model, table(1, share).head(400))
        assert checked.drift.filter(column="shop")["drifted"].item() is moved


@few_draws()
def test_rows_that_differ_only_in_rare_values_are_not_taken_for_training_rows():
    def table(start):
        shops = [f"s{start + at // 2}" for at in range(100)] + ["common"] * 100
        return pl.DataFrame({"shop": shops, "size": np.arange(200) % 100, "y": ["a", "b"] * 100})

    result = compare(table(0), folds=2, test=table(500)[:100], kind={"size": "continuous"})
    assert not messages(result, "test_overlap")
    assert not messages(tenfold.check(result, table(500)[:100]), "test_overlap")
    assert messages(tenfold.check(result, table(0)[:100]), "test_overlap")
