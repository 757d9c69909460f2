from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import QUICK, blobs, compare, many_levels, mixed, run

import tenfold
from tenfold.runtime.model import FittedModel

pytestmark = [
    pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning"),
    pytest.mark.usefixtures("with_few_draws"),
]

BLEND = {"models": "logistic,boosting,knn,blend", "deliver": "blend", "folds": 3}


def interacting(columns, rows=400):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, columns))
    odds = 2 * values[:, 0] + 2 * values[:, 1] * values[:, 2] - values[:, 3]
    frame = pl.DataFrame(values, [f"x{at}" for at in range(columns)])
    return frame.with_columns(y=np.where(odds > rng.logistic(size=rows), "yes", "no"))


def log_odds(model, values, code):
    probabilities = model.predict_proba(pl.DataFrame(values, list(model.features), orient="row"))[:, code]
    return np.log(probabilities / (1 - probabilities))


def background_of(model):
    return pl.DataFrame(model._fitted.memory.background).to_numpy()


def by_brute_force(model, row, code):
    background, width = background_of(model), len(row)
    subsets = [each for size in range(width + 1) for each in combinations(range(width), size)]
    rows = np.vstack([np.where(np.isin(range(width), subset), row, background) for subset in subsets])
    worth = dict(
        zip(subsets, log_odds(model, rows, code).reshape(len(subsets), -1).mean(axis=1), strict=True)
    )
    return [
        sum(
            factorial(len(subset))
            * factorial(width - len(subset) - 1)
            / factorial(width)
            * (worth[tuple(sorted((*subset, at)))] - worth[subset])
            for subset in worth
            if at not in subset
        )
        for at in range(width)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "tolerance"), [(4, 1e-9), (8, 0.08)])
def test_few_columns_are_exact_and_more_are_close(columns, tolerance):
    table = interacting(columns)
    model = compare(table, positive="yes", **BLEND | {"models": "logistic,boosting,kernel_ridge,blend"}).model
    found = model.explain(table.head(10))["contribution"].to_numpy().reshape(10, -1)
    wanted = [by_brute_force(model, row, 1) for row in table.drop("y").head(10).to_numpy()]
    alone = [model.explain(table[row])["contribution"] for row in range(10)]
    assert found == pytest.approx(np.array(alone), abs=1e-11)  # though rows differ in their rounds
    assert np.abs(found - wanted).mean() < tolerance
    assert np.abs(found).max() > 1


def test_part_of_the_background_is_exact_for_columns_that_act_alone(monkeypatch):
    table, scored = interacting(8), []
    # Behind a pipeline, the model is not known to be a sum.
    own = {"mine": make_pipeline(StandardScaler(), LogisticRegression())}
    model = compare(table, models=own, folds=2, calibrate=False).model
    rows = table.drop("y").head(5).to_numpy()
    wanted = [by_brute_force(model, row, 1) for row in rows]
    model.explain(table.head(1))
    probabilities = FittedModel.probabilities
    monkeypatch.setattr(
        FittedModel,
        "probabilities",
        lambda self, block: scored.append(len(block)) or probabilities(self, block),
    )
    found = model.explain(table.head(5), of="yes")
    assert sum(scored) == 5 * (1 + 8 * 2 * 9)  # its own, and both ways from a third of the background
    assert found["contribution"].to_numpy() == pytest.approx(np.ravel(wanted), abs=1e-9)
    assert found["base"].to_numpy() == pytest.approx(log_odds(model, background_of(model), 1).mean())


@pytest.mark.slow
def test_the_shap_package_agrees():
    import shap

    table = interacting(5)
    model = compare(table, positive="no", **BLEND).model
    explainer = shap.KernelExplainer(lambda values: log_odds(model, values, 0), background_of(model))
    wanted = explainer.shap_values(table.drop("y").head(3).to_numpy(), l1_reg=False, silent=True)
    found = model.explain(table.head(3))
    assert found["contribution"].to_numpy() == pytest.approx(wanted.ravel(), abs=1e-7)
    assert found["base"][0] == pytest.approx(explainer.expected_value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "task", [{"target": "two"}, {"target": "four"}, {"target": None, "labels": "two,second"}], ids=str
)
def test_reasons_add_up_and_ignore_the_batch(task):
    table = mixed()
    others = {"two", "four", "second"} - {task["target"], *task.get("labels", "").split(",")}
    compare(table, drop=others, out="run", **task, **BLEND)
    model, rows = tenfold.load_model("run/model.tenfold"), table.head(12)
    found, probabilities = model.explain(rows), model.predict_proba(rows)
    assert found.columns == ["row", "column", "value", "contribution", "base"]
    totals = found.group_by("row", maintain_order=True).agg(pl.sum("contribution") + pl.first("base"))
    positive = model._fitted.target.positive
    wanted = probabilities.max(axis=1) if positive is None else probabilities[:, positive]
    assert totals["contribution"].to_numpy() == pytest.approx(np.log(wanted / (1 - wanted)), abs=1e-8)
    alone = model.explain(rows.row(7, named=True))
    assert alone["contribution"].to_numpy() == pytest.approx(found.filter(row=7)["contribution"], abs=1e-11)
    assert alone["value"].equals(found.filter(row=7)["value"])


def test_names_and_a_pipeline_of_ones_own_add_up_too():
    own = {"mine": make_pipeline(StandardScaler(), LogisticRegression())}
    with_constant = blobs().with_columns(constant=1.0).to_dict(as_series=False)
    for table, models in ((many_levels(400), "logistic"), (pd.DataFrame(with_constant), own)):
        model = compare(table, models=models, folds=3).model
        found, chances = model.explain(table[:1], of=model.classes_[0]), model.predict_proba(table[:1])[0]
        assert found["contribution"].sum() + found["base"][0] == pytest.approx(
            np.log(chances[0] / chances[1])
        )


@pytest.mark.parametrize("options", [{"select": "chi2:1"}, {"models": "tree(max_depth=1)"}], ids=str)
def test_an_unused_column_gets_zero(options):
    found = compare(blobs(columns=9), folds=2, **options).model.explain(blobs(columns=9).head(5))
    assert found.filter(pl.col("contribution") != 0)["column"].unique().to_list() == ["x0"]


def test_the_background_is_no_training_row():
    table = interacting(4)
    assert not np.isin(background_of(compare(table).model), table.drop("y").to_numpy()).any()


def test_predict_names_what_pushes_towards_the_prediction():
    table = blobs().with_columns(pl.col("x0").round(0))
    table.write_csv("t.csv")
    model = compare("t.csv", out="run").model
    found = run("predict", "run", "t.csv", "--reasons", 4).table
    assert found.columns[3:] == [f"{word}_{n}" for word in ("reason", "contribution") for n in (1, 2, 3, 4)]
    assert found["reason_4"].is_null().all()
    for row in (table["x0"].arg_max(), table["x0"].arg_min()):
        assert found["reason_1"][row] == f"x0 = {table['x0'][row]:.0f}"
        wanted = model.explain(table[row], of=found["prediction"][row])["contribution"].max()
        assert float(found["contribution_1"][row]) == pytest.approx(wanted)
    assert (found["contribution_3"].drop_nulls().cast(float) > 0).all()


def test_effects_are_scikit_learns_partial_dependence():
    table = interacting(4, rows=1000)
    result = compare(table, **BLEND)
    curve = result.effects.filter(column="x0", **{"class": "yes"})
    grid = curve["value"].cast(float).to_numpy()
    frame = pd.DataFrame(table.drop("y").to_dict(as_series=False))
    wanted = partial_dependence(result.model, frame, ["x0"], custom_values={"x0": grid})["average"][0]
    assert curve["probability"].to_numpy() == pytest.approx(wanted, abs=0.04)
    assert result.effects["column"][0] == "x0"


def test_effects_by_level_and_in_the_report():
    result = compare(mixed(), "four", drop="two,second", folds=2, out="run")
    colours = result.effects.filter(column="colour")
    assert colours.filter(pl.col("class") == "a").sort("probability")["value"][-1] == "red"
    assert colours.group_by("value").agg(pl.sum("probability"))["probability"].to_numpy() == pytest.approx(1)
    assert "words" not in result.effects["column"]
    assert tenfold.load_run("run").effects.equals(result.effects)
    assert any(name.startswith("effect:") for name in result.figures)


def test_mistakes_lead_with_a_wrong_label_and_keep_the_index():
    frame = pd.DataFrame(blobs(separation=5).to_dict(as_series=False))
    frame.index = pd.Index([f"case {at}" for at in range(len(frame))], name="case")
    frame.iloc[0, -1], frame.iloc[17, -1] = None, "a"
    for result in (compare(frame, repeats=2, out="run"), tenfold.load_run("run")):
        assert result.mistakes.columns == ["row", "truth", "prediction", "probability", "case"]
        assert result.mistakes.drop("probability").row(0) == (17, "a", "b", "case 17")
        assert result.mistakes["row"].is_unique().all()
        assert result.mistakes["probability"].is_sorted()
        assert result.predictions.filter(row=5)["case"].unique().to_list() == ["case 5"]
    assert "index" not in compare(frame.reset_index(drop=True)).predictions.columns
    assert compare(frame.rename_axis("row")).mistakes.columns[-1] == "row_"


def test_a_report_does_without_a_lost_model(tmp_path):
    blobs().write_csv("t.csv")
    run("compare", "t.csv", "--target", "y", "--out", "run", *QUICK)
    assert "Shapley" in (tmp_path / "run/report.html").read_text("utf-8")
    (tmp_path / "run/model.tenfold").unlink()
    assert run("report", "run").code == 0
    assert "could not be opened here" in (tmp_path / "run/report.html").read_text("utf-8")


def test_any_of_reasons_name_their_label():
    model = compare(mixed(), None, labels="two,second", drop="four,words", folds=2).model
    table = model.predict_table(mixed(20, seed=1), reasons=1)
    likeliest = np.where(table["p_two"] >= table["p_second"], "two", "second")
    assert table["reasons_for"].to_list() == likeliest.tolist()


@pytest.mark.parametrize("columns", [2, 8])
def test_every_decision_under_costs_has_a_reason(columns):
    table = blobs(400, columns=columns, separation=1.5).with_columns(pl.col("^x[1-9]$") * 0.1 + pl.col("x0"))
    model = compare(table, models="logistic(C=0.01)", deliver="logistic(C=0.01)", cost="b=8", folds=3).model
    found = model.predict_table(table, reasons=1).with_row_index("row").filter(prediction="b")
    pushed = model.explain(table, of="b").filter(pl.col("contribution") > 0)["row"]
    assert not found["row"].is_in(pushed.implode()).all()  # some are below the background in every column
    assert found["reason_1"].null_count() == 0 and (found["contribution_1"] > 0).all()
