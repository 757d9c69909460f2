import itertools
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from databases import NoDatabase, connected
from scipy.special import logit, xlogy
from sklearn.linear_model import LogisticRegression
from support import blobs, compare, held_out, messages, row_of, run

import tenfold
from tenfold.errors import TenfoldError
from tenfold.learners.binning import BIN_PENALTY, TURN_PENALTY, best_bins

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")

WORDING = {"income": "R01: Income's too low", "job": "R02: Kind of job"}


def loans(rows=3000, seed=0, shift=0.0):
    """Synthetic. Risk falls with income, is high at both ends of age, and has nothing to do with noise."""
    rng = np.random.default_rng(seed)
    income, age = rng.lognormal(10, 0.5, rows).round(2), rng.integers(18, 80, rows)
    job, gap = rng.integers(6, size=rows), rng.random(rows) < 0.1
    risk = np.where(gap, 1, 2 * (10 - np.log(income))) + ((age - 49) / 20) ** 2 + job % 2 - 3 + shift
    frame = pl.DataFrame(
        {
            "income": pl.Series(np.where(gap, np.nan, income)).fill_nan(None),
            "age": age,
            "job": np.array(list("abcdef"))[job],
            "noise": rng.normal(size=rows),
            "y": np.where(risk + rng.logistic(size=rows) > 0, "bad", "good"),
        }
    )
    frame[[0, 1], "age"], frame[[2, 3], "job"] = None, "astronaut"
    return frame


def fitted(table=None, models="scorecard", **options):
    table = loans() if table is None else table
    return compare(table, models=models, deliver=models, **{"folds": 3} | options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scorecard")
    (folder / "texts.csv").write_text("column,code,text\nincome,R01,Income's too low\nJOB,R02,Kind of job\n")
    fitted(threshold=0.3, reason_text=folder / "texts.csv", out=folder / "run")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return tenfold.load_model(folder / "run" / "model.tenfold")


@pytest.fixture(scope="module")
def new_rows():
    rows = loans(300, seed=1).with_row_index("id").with_columns(pl.col("id").cast(pl.Int64))
    rows[4, "job"], rows[5, "job"] = "pilot", None
    return rows


def line_of(card, column, cell):
    """As a person reads the printed card."""
    own = card.filter(column=column).to_dicts()
    for line in own:
        parts = line["bin"].split(", ")
        if cell is None or isinstance(cell, str):
            if (cell or "(missing)") in parts:
                return line
        elif "(missing)" not in parts and all(
            (cell > float(part.split()[-1])) == part.startswith("over") for part in parts
        ):
            return line
    return next(line for line in own if "(other)" in line["bin"])


def on_paper(card, table):
    names = card["column"].unique(maintain_order=True)
    return [[line_of(card, name, row[name]) for name in names] for row in table.iter_rows(named=True)]


def points_for(probabilities, points=600, odds=50, pdo=20):
    return points + pdo * np.log2((1 - probabilities) / probabilities / odds)


@pytest.mark.parametrize("trend", [1, -1, None])
@pytest.mark.parametrize("seed", range(8))
def test_the_bins_are_the_best_of_all_partitions(seed, trend):
    rng = np.random.default_rng(seed)
    rows = rng.integers(5, 60, 8)
    counts = np.column_stack([rows, rows, rng.binomial(rows, rng.uniform(0.1, 0.9, 8))])

    def merit(starts):
        _, size, hits = np.add.reduceat(counts, starts).T
        rates = hits / size
        steps = np.sign(np.diff(rates))
        turns = np.count_nonzero(np.diff(steps))
        if size.min() < 30 or not steps.all() or turns > 1 or (trend and (steps != trend).any()):
            return -np.inf
        fit = (xlogy(hits, rates) + xlogy(size - hits, 1 - rates)).sum()
        return fit - BIN_PENALTY * len(starts) - TURN_PENALTY * turns

    every = ([0, *cuts] for size in range(4) for cuts in itertools.combinations(range(1, 8), size))
    found = best_bins(counts, 4, np.array([5, 30]), trend)
    assert merit(np.unique(found, return_index=True)[1]) == pytest.approx(max(map(merit, every)))


def test_the_bins_are_large_monotone_where_true_and_grouped_by_risk(model):
    card = model.scorecard()
    assert set(card["column"]) == {"income", "age", "job"}
    assert card.filter(pl.col("woe") != 0)["rows"].min() >= 150
    *income, gap = card.filter(column="income")["points"]
    assert 3 < len(income) <= 6 and income == sorted(income) and gap < income[2]
    *age, _ = card.filter(column="age")["points"]
    assert max(age) > max(age[0], age[-1]) + 20
    *groups, _ = card.filter(column="job")["bin"]
    assert len(groups) < 6 and all(
        set(each.split(", ")) <= set("ace") or set(each.split(", ")) <= set("bdf") for each in groups
    )


def test_a_few_rows_are_neutral_and_tell_nothing(model, folder):
    few = model.scorecard().filter(pl.col("rows") < 5).select("bin", "rows", "positives", "woe")
    assert sorted(few.rows()) == [("(missing)", 2, None, 0), ("(other), (missing)", 2, None, 0)]
    manifest = zipfile.ZipFile(folder / "run" / "model.tenfold").read("manifest.json").decode()
    page = (folder / "run" / "report.html").read_text("utf-8")
    assert "astronaut" not in manifest + page and str(folder) not in manifest + page
    assert "Event rate by band of points" in page
    edges = {float(each.split()[-1]) for each in model.scorecard().filter(column="income")["bin"][:-1]}
    assert all(edge % 100 == 0 for edge in edges)


def test_the_points_add_up_on_paper_and_give_the_probability_and_the_decision(model, new_rows, folder):
    found, lines = model.predict_table(new_rows), on_paper(model.scorecard(), new_rows)
    assert found["points"].to_list() == [sum(line["points"] for line in row) for row in lines]
    assert points_for(found["p_bad"].to_numpy()) == pytest.approx(found["points"].to_numpy())
    most = int(points_for(0.3))
    assert ((found["points"] <= most) == (found["prediction"] == "bad")).all()
    assert f'"bad" at {most} points or fewer' in run("describe", folder / "run").text
    assert f"at {int(points_for(0.1))} points or fewer" in " ".join(
        model.with_rule(threshold=0.1).describe().split()
    )


def test_the_held_out_scores_are_of_whole_points_and_fall_into_the_bands(folder):
    rows = held_out(tenfold.load_run(folder / "run"), "scorecard")
    points, bad = points_for(rows["p_bad"].to_numpy()), (rows["truth"] == "bad").to_numpy()
    assert points == pytest.approx(points.round(), abs=1e-3)
    assert rows["p_bad"].mean() == pytest.approx(bad.mean(), abs=0.01)
    bands = run("describe", folder / "run", "--json").json["scorecard"]["bands"]
    assert sum(band["rows"] for band in bands) == len(rows)
    for band in bands:
        inside = (points.round() >= (band["low"] or 0)) & (points.round() <= (band["high"] or 1e9))
        assert (band["rows"], band["event_rate"]) == (inside.sum(), pytest.approx(bad[inside].mean()))


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_evidence_and_scaling_on_given_cuts_with_weights_are_as_by_hand(positive):
    table = loans().select("income", "age", "y", w=1 + pl.int_range(3000) % 3)[2:]
    cuts = {"income": [15000, 30000.5], "age": [19, 30, 65]}
    name = "scorecard(points=500,odds=10,pdo=200)"
    model = fitted(table, name, cuts=cuts, weight="w", positive=positive).model
    card, hits, weights = model.scorecard(), (table["y"] == positive).to_numpy(), table["w"].to_numpy()
    assert card.filter(column="age")["bin"][:2].to_list() == ["up to 19", "over 19, up to 30"]
    lines = on_paper(card, table)
    for line in card.filter(pl.col("rows") > 0).to_dicts():
        inside = np.array([line in row for row in lines])
        others, own = (weights[inside & each].sum() / weights[each].sum() for each in (~hits, hits))
        assert (line["rows"], line["positives"]) == (inside.sum(), hits[inside].sum())
        assert line["woe"] == pytest.approx(np.log(others / own))
        assert line["information_value"] == pytest.approx((others - own) * np.log(others / own))
    woe = [[line["woe"] for line in row] for row in lines]
    expected = LogisticRegression().fit(woe, hits, weights).predict_proba(woe)[:, 1]
    found = model.predict_table(table)
    assert found[f"p_{positive}"].to_numpy() == pytest.approx(expected, abs=0.02)
    assert points_for(found[f"p_{positive}"].to_numpy(), 500, 10, 200) == pytest.approx(
        found["points"].to_numpy()
    )


def test_the_calibration_slope_undoes_the_overfitting_of_bins():
    train, test = (blobs(rows, columns=30, separation=1, seed=seed) for seed, rows in enumerate((300, 3000)))
    scores = logit(fitted(train, folds=2).model.predict_proba(test)[:, 1:])
    assert LogisticRegression().fit(scores, test["y"]).coef_[0, 0] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("options", [{}, {"cuts": "age=25,35,45,55,65,75"}, {"positive": "good"}])
def test_monotone_forces_a_direction(options):
    card = fitted(monotone="age=up,income=up", **options).model.scorecard()
    *age, _ = card.filter(column="age")["points"]
    assert len(age) > 1 and age == sorted(age, reverse=True)
    income = card.filter(column="income").filter(pl.col("bin") != "(missing)")["points"].to_list()
    assert income == sorted(income, reverse=True) and (len(income) > 1) == ("positive" in options)


def test_a_card_is_refitted_rather_than_averaged_and_keeps_to_the_selected_columns():
    result = fitted(final="average", select="mutual_info:2")
    assert result.summary["verdict"]["final"] == "refit" and messages(result, "not_averaged")
    card, table = result.model.scorecard(), loans(50)
    assert card.group_by("column").agg(pl.col("rows").sum())["rows"].to_list() == [3000, 3000]
    points = [sum(line["points"] for line in row) for row in on_paper(card, table)]
    assert result.model.predict_table(table)["points"].to_list() == points


def test_a_table_that_says_nothing_gets_one_bin():
    table = pl.DataFrame({"x": np.arange(80) // 4 + 0.5, "y": ["bad", "good", "good", "good"] * 20})
    model = fitted(table).model
    assert model.scorecard().select("bin", "points").rows() == [("any value", round(points_for(0.25)))]
    assert model.predict_table(table, reasons=1)["reason_1"].null_count() == 80
    assert "every total" in " ".join(model.describe().split())


def test_a_refusal_is_explained_by_the_points_lost_in_the_lenders_words(model, new_rows):
    card, found = model.scorecard(), model.predict_table(new_rows, reasons=2)
    best = dict(card.group_by("column").agg(pl.col("points").max()).rows())
    for row, lines in zip(found.to_dicts(), on_paper(card, new_rows), strict=True):
        if row["prediction"] == "good":
            assert row["reason_1"] not in WORDING.values()
            continue
        worst = max(lines, key=lambda line: best[line["column"]] - line["points"])
        assert row["reason_1"] == WORDING.get(worst["column"], f"age = {worst['bin']}")
        assert row["contribution_1"] == best[worst["column"]] - worst["points"]


def in_sql(model, rows, dialect, reasons):
    model.export("query.sql", "sql", table="loans", dialect=dialect, copy="id", reasons=reasons)
    try:
        with connected(dialect) as database:
            database.load("loans", rows)
            return database.run(Path("query.sql").read_text("utf-8")).sort("id")
    except NoDatabase as reason:
        pytest.skip(str(reason))


SERVERS = [pytest.param(each, marks=pytest.mark.slow) for each in ("postgres", "mysql", "clickhouse")]


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", *SERVERS])
def test_the_query_gives_the_same_points_and_reasons(model, new_rows, dialect):
    found, expected = in_sql(model, new_rows, dialect, 4), model.predict_table(new_rows, copy="id", reasons=4)
    assert found.columns == expected.columns
    assert found["p_bad"].to_numpy() == pytest.approx(expected["p_bad"].to_numpy())
    assert found.drop("id", "p_bad", "p_good").rows() == expected.drop("id", "p_bad", "p_good").rows()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("logistic", {"threshold": 0.02}),
        ("logistic", {"final": "average", "positive": "good", "discretize": "mdl"}),
        ("logistic(C=inf)", {"cost": "bad=0.1*age"}),
        ("splines", {"threshold": 0.2}),
    ],
)
def test_the_query_of_any_sum_gives_the_same_reasons(name, options, new_rows, folder):
    model = fitted(loans(600).drop_nulls(), name, reason_text=folder / "texts.csv", **options).model
    found, expected = in_sql(model, new_rows, "duckdb", 3), model.predict_table(new_rows, reasons=3)
    for each in ("reason_1", "reason_2", "reason_3"):
        assert found[each].to_list() == expected[each].str.replace(" = .*", "").to_list()
    assert WORDING["income"] in found["reason_1"]


@pytest.mark.parametrize("name", ["boosting(rounds=5)", "splines(interact=age:income)"])
def test_a_model_that_is_no_sum_has_no_reasons_in_sql_and_no_card(name):
    model = fitted(loans(300), name).model
    with pytest.raises(TenfoldError, match="a sum over the columns"):
        model.export("query.sql", "sql", table="loans", reasons=2)
    with pytest.raises(TenfoldError, match="--deliver scorecard"):
        model.scorecard()


def test_the_card_as_csv(model, folder):
    assert run("describe", folder / "run", "--out", "card.csv").code == 0
    assert pl.read_csv("card.csv").equals(model.scorecard())


def test_a_file_whose_card_is_not_its_model_is_refused(folder):
    with zipfile.ZipFile(folder / "run" / "model.tenfold") as old, zipfile.ZipFile("m.tenfold", "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        manifest["scorecard"]["bins"][0]["points"] += 1
        new.writestr("manifest.json", json.dumps(manifest))
        new.writestr("arrays.bin", old.read("arrays.bin"))
    with pytest.raises(TenfoldError, match="damaged"):
        tenfold.load_model("m.tenfold")


@pytest.mark.parametrize("method", ["intercept", "slope"])
def test_after_recalibration_the_printed_scale_and_threshold_are_true(model, folder, new_rows, method):
    loans(1500, seed=2, shift=1).write_csv("new.csv")
    assert run("recalibrate", folder / "run", "new.csv", "--out", "new.tenfold", "--method", method).code == 0
    card, again = (
        run("describe", "new.tenfold", "--json").json["scorecard"],
        tenfold.load_model("new.tenfold"),
    )
    found = again.predict_table(new_rows)
    assert card["scale"]["odds"] < 35 and (card["scale"]["pdo"] == 20) == (method == "intercept")
    assert found["points"].equals(model.predict_table(new_rows)["points"])
    assert points_for(found["p_bad"].to_numpy(), **card["scale"]) == pytest.approx(found["points"].to_numpy())
    assert ((found["points"] <= card["threshold"]) == (found["prediction"] == "bad")).all()
    assert f"odds are {card['scale']['odds']:.4g} to 1" in run("describe", "new.tenfold").text
    assert in_sql(again, new_rows, "duckdb", 1)["prediction"].equals(found["prediction"])


def test_more_classes_are_skipped():
    result = compare(blobs(classes="abc"), models="scorecard,lda", folds=2)
    assert row_of(result, "scorecard")["reason"] == "only for a --target of two classes"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"cuts": "age=30,old"}, "from 1 to 50 numbers"),
        ({"cuts": "age"}, "Cannot read --cuts"),
        ({"cuts": "aeg=30"}, "not a feature"),
        ({"cuts": "job=1"}, "needs a column of numbers"),
        ({"cuts": "age=30", "models": "lda"}, "none runs"),
        ({"cuts": "age=30", "discretize": "mdl"}, "Give only one"),
        ({"balance": "weights"}, "under --balance"),
        ({"reason_text": "name,text\nage,Too young\n"}, "column,code,text"),
        ({"reason_text": "column,code,text\naeg,R1,Too young\n"}, "not a column"),
        ({"reason_text": "column,code,text\nage,R1,Too young\nage,R2,Too old\n"}, "one line"),
    ],
)
def test_bad_input(options, said):
    if "reason_text" in options:
        Path("texts.csv").write_text(options["reason_text"])
        options = {"reason_text": "texts.csv"}
    with pytest.raises(TenfoldError, match=said):
        fitted(loans(100), **options)
