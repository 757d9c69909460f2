"""`describe --json` is held to the arithmetic of docs/equation.md, by the code that is printed there."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from support import blobs, compare, many_levels, messages, mixed, run

import tenfold

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")

ROOT = Path(__file__).parents[2]
PLAIN = "logistic(C=inf)"


def assert_recomputed(path, rows, tolerance=1e-7):
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/equation.md").read_text("utf-8"))[1], names)
    described = run("describe", path, "--json").json
    assert described["complete"]
    found = [names["probabilities"](described, row) for row in rows.iter_rows(named=True)]
    wanted = tenfold.load_model(path).predict_proba(rows)
    assert (
        np.abs(np.array([[each[name] for name in described["classes"]] for each in found]) - wanted).max()
        < tolerance
    )


def odd_rows():
    rows = mixed(30, seed=1)
    odd = pl.int_range(30) % 4 == 0
    changes = {"colour": pl.lit("pink"), "flag": pl.lit("maybe"), "size": pl.lit(1e6), "skewed": pl.lit(-5.0)}
    return rows.with_columns(
        pl.when(odd).then(new).otherwise(name).alias(name) for name, new in changes.items()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "task",
    [{"target": "two", "positive": "no"}, {"target": "four"}, {"target": None, "labels": "two,second"}],
    ids=str,
)
@pytest.mark.parametrize(
    "options",
    [
        {"models": "logistic"},
        {"models": "lda", "balance": "undersample", "select": "chi2:5"},
        {
            "models": "linear_svm",
            "discretize": "width:4",
            "order": {"colour": ["red", "green", "blue", 'it\'s "grey"']},
        },
        {"models": "logistic", "final": "average"},
        {"models": PLAIN, "select": "chi2:2"},
        {"models": "splines(interact=size:colour+flag:skewed)"},
        {"models": "splines(C=inf)", "select": "chi2:2"},
        {"models": "tree"},
        {"models": "oner"},
        {"models": "ripper", "balance": "weights"},
        {"models": "logistic,tree,blend"},
    ],
    ids=str,
)
def test_every_probability_can_be_recomputed(task, options):
    others = {"two", "four", "second"} - {task["target"], *task.get("labels", "").split(",")}
    deliver = options["models"].split(",")[-1]
    compare(mixed(), drop=others, folds=2, out="run", deliver=deliver, **task, **options)
    assert_recomputed("run/model.tenfold", odd_rows())


def test_so_can_those_of_names():
    compare(many_levels(500), out="run", folds=2)
    assert_recomputed("run", many_levels(20, seed=1))


def test_a_model_that_cannot_be_read_says_so():
    model = compare(blobs(), models="logistic,knn,blend", deliver="blend", folds=2, out="run").model
    described = run("describe", "run", "--json").json
    assert (described["complete"], described["members"]) == (False, [])
    with pytest.raises(tenfold.TenfoldError, match="not a linear model"):
        model.coefficients()


def patients(rows=600):
    rng = np.random.default_rng(0)
    patient = np.arange(rows) // 4
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 10, rows // 4)[patient].round(),
            "marker": np.exp(rng.normal(size=rows)),
            "smoker": rng.choice(["no", "yes"], rows, p=[0.6, 0.4]),
            "site": rng.choice(["east", "north", "west"], rows, p=[0.4, 0.3, 0.3]),
        }
    )
    odds = 0.05 * (frame.age - 60) + (frame.site == "west") + rng.normal(size=rows // 4)[patient] - 0.8
    three = np.digitize(odds + rng.logistic(size=rows), [-1, 0.5])
    return frame.assign(y=(odds > rng.logistic(size=rows)) * 1, three=three, patient=patient)


FORMULA = "~ age + marker + smoker + site"
TERMS = {"Intercept": "(intercept)", "smoker[T.yes]": "smoker = yes"} | {
    f"site[T.{each}]": f"site = {each}" for each in ("north", "west")
}


def assert_same(table, coefficients, errors):
    by_term = {row["term"]: row for row in table.iter_rows(named=True)}
    assert len(by_term) == len(coefficients)
    for name, value in coefficients.items():
        row = by_term[TERMS.get(name, name)]
        assert row["coefficient"] == pytest.approx(value, rel=1e-6)
        wanted = np.exp(value + 1.959964 * errors[name] * np.array([0, -1, 1]))
        assert [row["odds_ratio"], row["low"], row["high"]] == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("grouped", [False, True])
def test_odds_ratios_match_statsmodels(grouped):
    frame = patients()
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": frame.patient}} if grouped else {}
    wanted = smf.logit(f"y {FORMULA}", frame).fit(disp=0, **robust)
    roles = {"group": "patient", "drop": "three"} if grouped else {"drop": "three,patient"}
    result = compare(frame, models=PLAIN, positive=1, out="run", **roles)
    assert_same(tenfold.load_model("run").coefficients(), wanted.params, wanted.bse)
    assert result.model.predict_proba(frame)[:, 1] == pytest.approx(wanted.predict(), abs=1e-8)
    assert "if site = west, against east: odds ratio" in " ".join(result.describe().split())
    assert not messages(result, "separation")


def test_those_of_three_classes_do_too():
    wanted = smf.mnlogit(f"three {FORMULA}", patients()).fit(disp=0)
    table = compare(patients(), "three", models=PLAIN, drop="y,patient").model.coefficients()
    assert table["class"].unique().sort().to_list() == ["1", "2"]
    for at in (0, 1):
        assert_same(table.filter(pl.col("class") == str(at + 1)), wanted.params[at], wanted.bse[at])


def test_separation_is_named_and_gets_no_number():
    frame = patients()
    frame.loc[frame.index[frame.y == 1][:6], "site"] = "south"
    result = compare(frame, models=PLAIN, drop="three,patient", deliver=PLAIN)
    assert '"site = south".' in messages(result, "separation")[0]
    with pytest.warns(tenfold.TenfoldWarning, match="separation"):
        table = result.model.coefficients()
    assert table.filter(pl.col("odds_ratio").is_null())["term"].to_list() == ["site = south"]
    assert messages(compare(blobs(separation=20), models=PLAIN), "separation")


def test_the_text_is_whole_and_ranks_terms_by_their_effect():
    table = blobs(600, columns=30, separation=0.8)
    rare = pl.int_range(600).is_in([1, 3, 5, 7])
    lines = compare(table.with_columns(x1=pl.when(~rare).then("x1"))).describe().splitlines()
    assert lines[2].endswith("(intercept)")
    assert lines[3].endswith("for each unit of x0")
    assert sum("for each unit of" in line for line in lines) == 30
    assert any("Then calibrated" in line for line in lines)
