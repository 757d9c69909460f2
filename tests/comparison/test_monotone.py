import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from support import blobs, compare, mixed, row_of

import tenfold
from tenfold.learners.logistic import fit_with_signs

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")

LEVELS = {"grade": ["low", "mid", "high"], "owner": ["no", "yes"]}


def bumpy(rows=600):
    """The risk rises with income before it falls, and goes against the other two constraints."""
    rng = np.random.default_rng(0)
    income, debt = np.exp(rng.normal(size=(2, rows)))
    grade, owner = rng.integers(3, size=rows), rng.integers(2, size=rows)
    odds = np.sin(3 * np.log(income)) * 2 + np.log(debt / income) + (grade == 1) + owner - 1
    frame = pl.DataFrame(
        {
            "income": income,
            "debt": debt,
            "grade": np.array(LEVELS["grade"])[grade],
            "owner": np.array(LEVELS["owner"])[owner],
        }
    )
    frame = frame.with_columns(pl.when(pl.int_range(rows) % 11 > 0).then(pl.col("income", "debt")))
    return frame.with_columns(y=np.where(odds > rng.logistic(size=rows), "bad", "good"))


def steps(model, column, values, positive):
    rows = bumpy().head(60)
    swept = pl.concat(rows.with_columns(pl.lit(value).alias(column)) for value in values)
    return np.diff(model.predict_table(swept)[f"p_{positive}"].to_numpy().reshape(len(values), -1), axis=0)


INCOMES = [-1e6, *np.geomspace(0.01, 100, 80).tolist(), 1e9]


def test_without_the_option_the_risk_can_rise():
    assert steps(compare(bumpy(), models="boosting").model, "income", INCOMES, "bad").max() > 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        *(
            {"models": name, "deliver": name}
            for name in ("logistic", "logistic(l1_ratio=1)", "logistic(C=inf)", "forest", "extra_trees")
        ),
        {"models": None, "deliver": "blend"},
        {"models": "boosting,arithmetic_boosting(patience=5),blend", "deliver": "blend", "final": "average"},
        {
            "models": "boosting",
            "deliver": "boosting",
            "discretize": "mdl",
            "select": "chi2:3",
            "balance": "weights",
        },
    ],
    ids=str,
)
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_the_direction_holds_for_every_row(options, positive):
    down, up = ("down", "up") if positive == "bad" else ("up", "down")
    monotone = {"Income": down, "grade": up, "owner": down}
    model = compare(
        bumpy(), monotone=monotone, order={"grade": LEVELS["grade"]}, positive=positive, folds=3, **options
    ).model
    by_income = steps(model, "income", INCOMES, "bad")
    assert by_income.max() <= 1e-12
    assert by_income.min() < -0.005
    assert steps(model, "grade", LEVELS["grade"], "bad").min() >= -1e-12
    assert steps(model, "owner", LEVELS["owner"], "bad").max() <= 1e-12


def test_learners_that_cannot_keep_it_are_skipped():
    result = compare(bumpy(), models="logistic,knn", monotone="income=down")
    assert (row_of(result, "knn")["status"], row_of(result, "knn")["reason"]) == (
        "skipped",
        "unable to keep --monotone",
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_constrained_coefficients_are_the_optimum(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 6)) @ (np.eye(6) + rng.normal(size=(6, 6)))
    y, signs = X @ rng.normal(size=6) / 3 > rng.logistic(size=200), np.array([1, -1, 1, -1, 1, 0])
    model = LogisticRegression(tol=1e-10, max_iter=5000)
    fit_with_signs(model, X, y * 1, signs)

    def loss(point):
        return np.logaddexp(0, (X @ point[:6] + point[6]) * (1 - 2 * y)).sum() + point[:6] @ point[:6] / 2

    bounds = [{1: (0, None), -1: (None, 0), 0: (None, None)}[sign] for sign in (*signs, 0)]
    assert model.coef_[0] == pytest.approx(
        minimize(loss, np.zeros(7), bounds=bounds, tol=1e-14).x[:6], abs=1e-3
    )


@pytest.mark.parametrize(
    ("table", "target", "monotone", "said"),
    [
        (blobs(classes=("a", "b", "c")), "y", "x0=up", "two classes"),
        (blobs(), "y", "x0=rising", "up or down"),
        (blobs(), "y", "x00=up", "Did you mean `x0`"),
        (mixed(), "two", "colour=up", "--order colour="),
        (mixed(), "two", "day=up", "is date"),
    ],
)
def test_what_cannot_be_monotone_is_refused(table, target, monotone, said):
    with pytest.raises(tenfold.TenfoldError, match=said):
        compare(table, target, monotone=monotone)
