"""Splines are held to statsmodels, on a basis that is written out here from Harrell's formula."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from support import compare, run

import tenfold
from tenfold.features.basis import harrell_knots
from tenfold.features.outputs import EncodedColumn, Factor
from tenfold.learners import splines
from tenfold.learners.splines import ShrunkLogistic

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")

PLAIN = "splines(C=inf,interact=age:smoker)"


def patients(rows=800):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 10, rows).round(1),
            "visits": rng.choice([0, 1.5, 4, 9], rows),
            "smoker": rng.choice(["no", "yes"], rows, p=[0.35, 0.65]),
            "site": rng.choice(["east", "north", "west"], rows, p=[0.2, 0.3, 0.5]),
        }
    )
    odds = ((frame.age - 60) / 10) ** 2 + (frame.site == "east") - 1.5
    three = np.digitize(odds + rng.logistic(size=rows), [-1, 0.5])
    return frame.assign(y=(odds > rng.logistic(size=rows)) * 1, three=three, patient=np.arange(rows) // 4)


def design(frame, t):
    def cube(knot):
        return np.maximum(frame.age - knot, 0) ** 3

    ages = {"age": frame.age} | {
        "age" + "'" * (j + 1): (
            cube(t[j])
            - cube(t[2]) * (t[3] - t[j]) / (t[3] - t[2])
            + cube(t[3]) * (t[2] - t[j]) / (t[3] - t[2])
        )
        / (t[3] - t[0]) ** 2
        for j in (0, 1)
    }
    never = frame.smoker == "no"
    return pd.DataFrame(
        {"(intercept)": 1, **ages, "visits": frame.visits, "smoker = no": never}
        | {f"site = {each}": frame.site == each for each in ("east", "north")}
        | {f"{name} * (smoker = no)": each * never for name, each in ages.items()}
    ).astype(float)


def knots_of(path):
    return run("describe", path, "--json").json["members"][0]["fits"][0]["terms"][0]["spline"]["knots"]


@pytest.mark.parametrize("grouped", [False, True])
def test_coefficients_errors_and_curves_match_statsmodels(grouped):
    frame = patients()
    roles = {"group": "patient", "drop": "three"} if grouped else {"drop": "three,patient"}
    model = compare(
        frame, models=PLAIN, positive=1, out="run", folds=3, kind={"visits": "continuous"}, **roles
    ).model
    knots = knots_of("run")
    assert [(frame.age < knot).mean() for knot in knots] == pytest.approx([0.05, 0.35, 0.65, 0.95], abs=0.006)
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": frame.patient}} if grouped else {}
    wanted = sm.Logit(frame.y, design(frame, knots)).fit(disp=0, **robust)
    table = model.coefficients().to_pandas().set_index("term")
    assert table.coefficient.to_dict() == pytest.approx(wanted.params.to_dict(), rel=1e-5)
    assert table.standard_error.to_dict() == pytest.approx(wanted.bse.to_dict(), rel=1e-5)
    assert table.odds_ratio.isna().to_dict() == {
        name: "age" in name or "smoker" in name for name in table.index
    }
    far = frame.assign(age=np.linspace(0, 130, len(frame)))
    assert model.predict_proba(far)[:, 1] == pytest.approx(wanted.predict(design(far, knots)), abs=1e-6)
    for smoker in ("no", "yes"):
        curve = model.curves().filter(column="age", given=f"smoker = {smoker}").to_pandas()
        terms = design(
            pd.DataFrame({"age": curve.value, "visits": 0, "smoker": smoker, "site": "west"}), knots
        )
        middle = curve.odds_ratio == 1
        assert curve.value[middle].item() == pytest.approx(frame.age.median(), abs=0.1)
        test = wanted.t_test((terms - terms[middle].iloc[0])[~middle])
        found = np.log(curve[["odds_ratio", "low", "high"]][~middle].to_numpy())
        assert found == pytest.approx(np.column_stack([test.effect, test.conf_int()]), abs=1e-5)


def test_those_of_three_classes_do_too():
    frame = patients()
    model = compare(
        frame, "three", models=PLAIN, drop="y,patient", out="run", folds=3, kind={"visits": "continuous"}
    ).model
    wanted = sm.MNLogit(frame.three, design(frame, knots_of("run"))).fit(disp=0)
    for at in (0, 1):
        table = model.coefficients().to_pandas().set_index(["class", "term"]).loc[str(at + 1)]
        assert table.coefficient.to_dict() == pytest.approx(wanted.params[at].to_dict(), rel=1e-5)
        assert table.standard_error.to_dict() == pytest.approx(wanted.bse[at].to_dict(), rel=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_faint_penalty_gives_the_estimates_and_errors_of_none(classes):
    frame = patients()
    X, y = frame[["age", "visits"]].to_numpy(), frame.y if classes == 2 else frame.three
    ours = ShrunkLogistic([EncodedColumn("x")] * 2, C=1e9).fit(X, y.to_numpy())
    wanted = sm.MNLogit(y.to_numpy(), sm.add_constant(X)).fit(disp=0)
    assert ours.coef_[1 - classes :] == pytest.approx(wanted.params[1:].T, rel=1e-3, abs=1e-6)
    assert ours.errors_[1:] == pytest.approx(wanted.bse.T, rel=1e-4)


@pytest.mark.slow
def test_shrinkage_keeps_a_real_bend_and_the_page_draws_it():
    result = compare(patients(), models="logistic,splines", drop="three,patient", folds=3, out="run")
    assert result.verdict.best == "splines"
    curve = result.model.curves().filter(column="age")
    assert curve["low"][0] > 5 and curve["low"][-1] > 5
    assert "curve:age" in result.figures
    assert "other than those of splines were recalibrated" in Path("run/report.html").read_text("utf-8")
    with pytest.raises(tenfold.TenfoldError, match="no curves"):
        compare(patients(), models="logistic", folds=3).model.curves()


@pytest.mark.slow
def test_a_new_slope_reaches_the_curves():
    frame = patients().drop(columns=["three", "patient"])
    model = compare(frame, models="splines(C=0.003)", folds=3).model
    new = tenfold.recalibrate(model, frame, method="slope").model
    curve = new.curves().filter(column="age")
    rows = frame.iloc[[0] * len(curve)].assign(age=curve["value"].to_numpy())
    odds = np.log(np.divide(*new.predict_proba(rows).T[::-1]))
    assert np.diff(np.log(curve["odds_ratio"])) == pytest.approx(np.diff(odds), abs=1e-6)
    assert curve["odds_ratio"][0] > 2 * model.curves()["odds_ratio"][0] and curve["low"].is_null().all()


def test_copies_of_a_group_do_not_pass_for_signal():
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 10
    X, y = rng.normal(size=(60, 30))[groups], rng.integers(0, 2, 60)[groups]
    outputs = [EncodedColumn("x", factors=(Factor(at, at),)) for at in range(30)]
    apart, mixed = (ShrunkLogistic(outputs).fit(X, y, groups=each).shrinkage_[0] for each in (groups, None))
    assert apart < 0.01 < 1 < mixed


def test_shrinkage_is_chosen_on_later_rows(monkeypatch):
    seen, choose = [], splines._inner_splits

    def watched(inner, hits):
        chosen = choose(inner, hits)
        seen.extend(inner.times[learned].max() < inner.times[served].min() for learned, served in chosen)
        return chosen

    monkeypatch.setattr(splines, "_inner_splits", watched)
    compare(patients().assign(day=range(800)), models="splines", time="day", drop="three,patient", folds=3)
    assert seen and all(seen)


def test_knots_avoid_a_pile_of_zeros_and_are_no_rows_own():
    rng = np.random.default_rng(0)
    column = np.append(np.zeros(700), rng.lognormal(size=300))[:, None]
    knots = harrell_knots(column, 4)
    assert knots == pytest.approx(np.quantile(column[700:], [0.05, 0.35, 0.65, 0.95]), rel=0.15)
    assert not np.isin(knots, column).any()
    assert not len(harrell_knots(rng.integers(0, 9, (500, 1)) * 1.0, 4))


@pytest.mark.parametrize("model", ["logistic", "logistic(C=inf)", "splines"])
def test_categories_are_compared_with_their_commonest_level(model):
    fitted = compare(patients(), models=model, deliver=model, drop="three,patient,visits", folds=3).model
    levels = [term for term in fitted.coefficients()["term"] if " = " in term]
    assert levels == ["smoker = no", "site = east", "site = north"]
    assert "if site = east, against west" in fitted.describe()


@pytest.mark.parametrize(
    ("interact", "message"),
    [("age:smokr", "Did you mean `smoker`"), ("age", "must be A:B"), ("age:age", "with itself")],
)
def test_a_bad_interaction_is_refused(interact, message):
    with pytest.raises(tenfold.TenfoldError, match=message):
        compare(patients(), models=f"splines(interact={interact})")
