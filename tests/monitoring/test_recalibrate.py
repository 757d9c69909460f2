"""`recalibrate`, on synthetic rows whose true probabilities are known."""

import json
import re
import shutil
import zipfile
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import pytest
import statsmodels.api as sm
from onnx_inputs import onnx_inputs
from scipy.special import logit
from scipy.stats import chi2
from sklearn.naive_bayes import GaussianNB
from support import blobs, compare, messages, mixed, run

import tenfold

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored"
PLAIN = "logistic(C=inf)"
TASKS = {
    "binary": {"target": "two", "positive": "no", "drop": "four,second,words,city"},
    "multiclass": {"target": "four", "drop": "two,second,words,city"},
    "any_of": {"target": None, "labels": "two,second", "drop": "four,words,city"},
    "hierarchy": {"target": None, "hierarchy": "two,four", "drop": "second,words,city"},
}


def place(rows=600, intercept=0.0, slope=1.0, seed=1):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    sick = rng.logistic(size=rows) < slope * (1.5 * a - b - 0.7) + intercept
    return pl.DataFrame({"a": a, "b": b, "y": np.where(sick, "ill", "well")})


@cache
def trained(models=PLAIN, **options):
    return compare(place(2000, seed=0), models=models, folds=2, **options)


@cache
def of_task(task, models):
    """With no gaps in training, so that new rows have unknown cells."""
    rows = mixed(400).drop_nulls()
    return compare(rows, models=models, deliver=models.split(",")[-1], folds=2, **TASKS[task]).model


def fewer_of_some(rows=400):
    """Most rows of the classes a and b are left out."""
    table = mixed(rows, seed=2)
    return table.filter((pl.col("two") == "yes") | (pl.int_range(rows) % 3 == 0))


def risk(model, rows):
    return model.predict_proba(rows)[:, 0]


def glm(rows, slope, **options):
    odds, sick = logit(risk(trained().model, rows)), (rows["y"] == "ill").to_numpy()
    terms, offset = (sm.add_constant(odds), None) if slope else (np.ones(len(odds)), odds)
    return sm.GLM(sick, terms, sm.families.Binomial(), offset=offset, **options).fit()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", ["intercept", "slope"])
def test_the_fit_is_that_of_statsmodels(method, weighted):
    rows = place(intercept=-1, slope=0.6).with_columns(w=1 + 3 * (pl.col("a") > 0) * weighted)
    found = tenfold.recalibrate(trained(), rows, method=method, weight="w")
    wanted = glm(rows, method == "slope", var_weights=rows["w"].to_numpy())
    assert found.summary.method == method
    assert [found.summary.intercepts.ill, found.summary.slope] == pytest.approx(
        [*wanted.params, 1][:2], abs=1e-5
    )
    assert risk(found.model, rows) == pytest.approx(wanted.fittedvalues, abs=1e-5)


def test_the_closed_test_is_of_likelihood_ratios():
    rows = place(intercept=-0.2, slope=0.85)
    given = risk(trained().model, rows)
    unchanged = np.log(np.where(rows["y"] == "ill", given, 1 - given)).sum()
    shifted, sloped = (glm(rows, slope).llf for slope in (False, True))
    wanted = {"none": chi2.sf(2 * (sloped - unchanged), 2), "intercept": chi2.sf(2 * (sloped - shifted), 1)}
    assert tenfold.recalibrate(trained(), rows).summary.p_values == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "method"), [({}, "none"), ({"intercept": -1.2}, "intercept"), ({"slope": 0.4}, "slope")]
)
def test_auto_takes_the_simplest_that_the_rows_support(change, method):
    found, later = tenfold.recalibrate(trained(), place(**change)), place(20_000, seed=9, **change)
    assert found.summary.method == method
    assert (risk(found.model, later) == risk(trained().model, later)).all() == (method == "none")
    assert (later["y"] == "ill").mean() / risk(found.model, later).mean() == pytest.approx(1, abs=0.15)
    assert found.summary.after.auc == found.summary.before.auc


def test_after_is_scored_on_rows_that_the_fit_did_not_see():
    rows = place(60)
    found = tenfold.recalibrate(trained(), rows, method="slope").summary
    assert found.after.log_loss.value > -glm(rows, True).llf / 60 + 0.005


def test_the_order_of_the_rows_changes_nothing():
    rows = place(100, intercept=-1)
    first, second = (tenfold.recalibrate(trained(), each).summary.after for each in (rows, rows.reverse()))
    assert first.log_loss == second.log_loss


def test_copies_within_a_group_add_no_evidence():
    rows = place(150, intercept=-0.25, seed=3).with_row_index("person")
    once, copied = tenfold.recalibrate(trained(), rows).summary, pl.concat([rows] * 8)
    alone, grouped = (tenfold.recalibrate(trained(), copied, group=each).summary for each in (None, "person"))
    assert (once.method, grouped.method) == ("none", "none") != (alone.method, "none")
    assert grouped.p_values.none == pytest.approx(once.p_values.none, abs=0.1)
    widths = [each.after.auc.high - each.after.auc.low for each in (alone, grouped)]
    assert widths[1] > 2 * widths[0]


def test_one_group_may_hold_every_event():
    rows = place(200).with_columns(ward=pl.when(y="ill").then(0).otherwise(1 + pl.int_range(200) % 7))
    found = tenfold.recalibrate(trained(), rows, group="ward").summary
    assert (found.folds, found.after.log_loss.value > 0) == (8, True)


def test_check_judges_the_new_file_against_its_new_home():
    def home(seed):
        towns = pl.Series("town", ["old", "new"]).gather(np.arange(800) % 2)
        return place(800, intercept=-2, seed=seed).with_columns(towns, a=pl.col("a") + 1.0)

    towns = pl.Series("town", ["old", "older"] * 300)
    model = compare(place(seed=0).with_columns(towns), models=PLAIN, folds=2).model
    found = tenfold.recalibrate(model, home(1))
    found.model.save("new.tenfold")
    old, new = (tenfold.check(each, home(2), require="no_drift").summary for each in (model, "new.tenfold"))
    assert (old.requirements[0]["met"], new.requirements[0]["met"]) == (False, True)
    assert (old.changes.log_loss.beyond_chance, new.changes.log_loss.beyond_chance) == ("worse", None)
    assert new.promised == found.summary.after
    sets = found.model.predict_table(home(3), coverage=0.9, copy="y")
    for name in ("ill", "well"):
        assert sets.filter(y=name)[f"in_{name}"].mean() == pytest.approx(0.9, abs=0.08)


@pytest.mark.parametrize(
    ("options", "rule", "threshold"),
    [
        ({"threshold": "recall=0.9"}, "recall=0.9", None),
        ({"metric": "f1"}, "f1", None),
        ({"threshold": 0.3, "metric": "f1"}, "kept", 0.3),
        ({"cost": "ill=4"}, "kept", 0.2),
    ],
    ids=str,
)
def test_a_learned_threshold_is_found_anew_and_any_other_rule_is_kept(options, rule, threshold):
    trained(**options).model.save("old.tenfold")
    rows = place(intercept=-2)
    found = tenfold.recalibrate("old.tenfold", rows)
    assert found.summary.rule == rule
    assert found.summary.threshold == pytest.approx(threshold or found.summary.threshold)
    assert (found.summary.threshold == found.summary.threshold_before) == (rule == "kept")
    if "recall" in rule:
        for model in (found.model, found.model.with_rule(threshold=0.5).with_rule(threshold=rule)):
            assert (model.predict(rows.filter(y="ill")) == "ill").mean() == pytest.approx(0.9, abs=0.02)


def test_an_aim_can_be_given_and_is_remembered():
    first = tenfold.recalibrate(trained(), place(intercept=-1), threshold="specificity=0.8")
    assert first.summary.after.specificity.value == pytest.approx(0.8, abs=0.02)
    assert tenfold.recalibrate(first.model, place(seed=4)).summary.rule == "specificity=0.8"
    assert tenfold.recalibrate(first.model.with_rule(cost="ill=4"), place(seed=4)).summary.threshold == 0.2


def test_twice_is_as_once_on_the_later_rows():
    later = place(intercept=1, slope=1.4, seed=5)
    first = tenfold.recalibrate(trained(), place(intercept=-1, slope=0.5), method="slope").model
    twice, once = (tenfold.recalibrate(each, later, method="slope").model for each in (first, trained()))
    assert risk(twice, later) == pytest.approx(risk(once, later), abs=1e-5)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("models", ["logistic,tree,blend"])
@pytest.mark.slow
def test_every_form_of_the_model_has_the_recalibration(task, models):
    model, rows = of_task(task, models), fewer_of_some()
    found = tenfold.recalibrate(model, rows, method="slope")
    found.model.save("new.tenfold")
    new, some = tenfold.load_model("new.tenfold"), rows.head(40)
    wanted = new.predict_table(some)
    shares = wanted.select("^p_.*$")
    assert found.summary.after.log_loss.value < found.summary.before.log_loss.value
    assert (
        np.abs(shares.to_numpy() - model.predict_table(some).select(shares.columns).to_numpy()).max() > 0.05
    )
    # At the maximum of the likelihood, each class is expected as often as it is observed.
    name, column = (
        ("two", "p_two")
        if task == "any_of"
        else ("two", "p_yes")
        if task == "binary"
        else ("four", shares.columns[-1])
    )
    observed = (rows[name] == ("yes" if name == "two" else "d")).mean()
    assert new.predict_table(rows)[column].mean() == pytest.approx(observed, abs=1e-5)

    new.export("new.onnx")
    session = onnxruntime.InferenceSession("new.onnx")
    assert session.run(["probabilities"], onnx_inputs(session, some))[0] == pytest.approx(
        shares.to_numpy(), abs=1e-9
    )
    new.export("new.sql", to="sql", table="rows")
    some.write_parquet("some.parquet")
    with duckdb.connect() as database:
        database.execute("CREATE TABLE rows AS FROM 'some.parquet'")
        queried = pl.DataFrame(
            database.execute(Path("new.sql").read_text("utf-8")).fetchall(), wanted.columns, orient="row"
        )
    assert queried.select(shares.columns).to_numpy() == pytest.approx(shares.to_numpy(), abs=1e-9)
    assert queried[:, 0].to_list() == wanted[:, 0].to_list()

    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/equation.md").read_text("utf-8"))[1], names)
    described = run("describe", "new.tenfold", "--json").json
    recomputed = [list(names["probabilities"](described, row).values()) for row in some.iter_rows(named=True)]
    assert np.array(recomputed) == pytest.approx(shares.to_numpy(), abs=1e-7)
    assert "Then recalibrated to the table" in new.describe()


@pytest.mark.slow
def test_coefficients_and_reasons_add_up_to_the_new_log_odds():
    rows = place(intercept=-1, slope=0.5)
    new = tenfold.recalibrate(trained(), rows, method="slope").model
    table, odds = new.coefficients(), logit(risk(new, rows))
    assert sm.add_constant(rows["a", "b"].to_numpy()) @ table["coefficient"].to_numpy() == pytest.approx(odds)
    assert table["low"].is_null().all()
    parts = new.explain(rows.head(5)).group_by("row", maintain_order=True)
    assert parts.agg(pl.sum("contribution") + pl.first("base"))[:, 1].to_list() == pytest.approx(odds[:5])
    shifted = tenfold.recalibrate(trained(), rows, method="intercept").model.coefficients()
    assert shifted[1:].equals(trained().model.coefficients()[1:])
    with pytest.warns(tenfold.TenfoldWarning, match="before it is calibrated"):
        tenfold.recalibrate(trained("logistic"), rows).model.coefficients()


@pytest.mark.slow
def test_an_estimator_of_the_users_own():
    model = compare(place(seed=0), models=[GaussianNB()], folds=2).model
    tenfold.recalibrate(model, rows := place(intercept=-1.5)).model.save("new.tenfold")
    assert risk(tenfold.load_model("new.tenfold"), rows).mean() == pytest.approx((rows["y"] == "ill").mean())


@pytest.mark.parametrize("name", ["format_1/models/run", "format_2/models/run", "format_3/models/lda"])
@pytest.mark.slow
def test_a_file_of_any_format(name):
    path = STORED / f"{name}.tenfold"
    rows = path.parents[1] / "rows.csv"
    assert run("recalibrate", path, rows, "--method", "intercept", "--out", "new.tenfold").code == 0
    checked = run("check", "new.tenfold", rows, "--json").json
    assert checked["observed"]["observed_expected"]["value"] == pytest.approx(1)
    assert checked["promised"]
    assert run("predict", "new.tenfold", rows, "--reasons", 1, "--coverage", 0.9, "--top", 2).code == 0


def test_a_class_that_is_absent_among_many_keeps_its_level():
    model, rows = of_task("multiclass", "logistic,tree,blend"), fewer_of_some().filter(pl.col("four") != "b")
    found = tenfold.recalibrate(model, rows, method="intercept")
    assert 'under 5 rows of "b"' in messages(found, "few_labels")[0]
    before, after = (each.predict_proba(rows)[:, 1].mean() for each in (model, found.model))
    assert after == pytest.approx(before, rel=0.5)


SWAPPED = pl.col("y").replace({"ill": "well", "well": "ill"})
APART = pl.when(1.5 * pl.col("a") > pl.col("b")).then(pl.lit("ill")).otherwise(pl.lit("well"))
SEPARATED = place().filter((1.5 * pl.col("a") - pl.col("b")).abs() > 0.5).with_columns(y=APART)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (place(12), {}, "has 12 labelled rows, and recalibration needs 20"),
        (place().drop("y"), {}, 'no true classes in "y"'),
        (place().filter(y="well"), {}, 'has 0 rows of "ill"'),
        (place().with_columns(SWAPPED), {}, "backwards: the calibration slope is -"),
        (place(slope=0), {"method": "slope"}, "does not clearly tell the classes"),
        (SEPARATED, {"method": "slope"}, "any steep slope fits"),
        (place().with_columns(a=0.5, b=0.5), {"method": "slope"}, "one probability"),
        (place(2000, seed=0).head(300), {}, "300 of the 300 rows were in training"),
        (place().with_columns(site=1), {"group": "site"}, "add `--group none`"),
        (place(), {"weight": "wieght"}, 'no column "wieght"'),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_rows_that_cannot_serve_are_refused(rows, options, message):
    with pytest.raises(tenfold.TenfoldError, match=message):
        tenfold.recalibrate(trained(), rows, **options)


@pytest.mark.parametrize("rows", [place(slope=0), SEPARATED], ids=["near zero", "unbounded"])
def test_auto_fits_no_slope_that_is_unclear_and_says_why(rows):
    found = tenfold.recalibrate(trained(), rows)
    assert found.summary.slope == 1
    assert messages(found, "no_slope")


def test_no_model_is_lost():
    compare(blobs(), folds=2, out="run")
    blobs(seed=1, separation=1).write_csv("new.csv")
    shutil.copy("run/model.tenfold", "other.tenfold")
    files = [Path(name) for name in ("run/model.tenfold", "other.tenfold", "new.csv", "run/summary.json")]
    before = [path.read_bytes() for path in files]
    for model in ("run", "run/model.tenfold"):
        assert [run("recalibrate", model, "new.csv", "--out", path).code for path in files] == [2] * 4
    assert "needs a file" in run("recalibrate", "run", "new.csv").said
    for _ in range(2):
        assert (
            run("recalibrate", "run", "new.csv", "--out", "new.tenfold", "--json").json["method"] == "slope"
        )
    assert "overwrite an input" in run("recalibrate", "new.tenfold", "new.csv", "--out", "new.tenfold").said
    assert before == [path.read_bytes() for path in files]


def test_the_file_holds_no_rare_value_of_the_new_rows_nor_their_path():
    rows = fewer_of_some().with_row_index()
    planted = {"size": pl.lit(987654.0), "colour": pl.lit("zebrafinch")}
    rows = rows.with_columns(
        pl.when(pl.col("index") < 4).then(new).otherwise(name).alias(name) for name, new in planted.items()
    )
    Path("private").mkdir()
    rows.write_parquet("private/new.parquet")
    tenfold.recalibrate(of_task("binary", "logistic,tree,blend"), "private/new.parquet").model.save(
        "new.tenfold"
    )
    manifest = zipfile.ZipFile("new.tenfold").read("manifest.json").decode()
    assert not re.search("zebrafinch|private", manifest)
    assert max(cut for each in json.loads(manifest)["profile"][:1] for cut in each["cuts"]) < 100
