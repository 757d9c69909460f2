"""Awkward columns, at training and at prediction."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from support import blobs, compare, held_out, messages, numbers_of, score_of

import tenfold
from tenfold.data.columns import Column
from tenfold.features.encoder import Encoder
from tenfold.features.styles import SCALED, SCALED_TARGETS
from tenfold.runtime.schema import FeatureBlock

pytestmark = pytest.mark.usefixtures("with_few_draws")


EVERY_STYLE = "naive_bayes,logistic,tree,knn,boosting(rounds=5)"


def statuses(result):
    return set(result.leaderboard["status"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ['a:b,[c]{"d"}', "*", "^x.*$", "prediction", "row"])
def test_punctuation_in_names_and_values_stops_nothing(name):
    table = blobs().hstack([pl.Series(name, np.resize(["x:1", "[y]", "z,{}"], 120))])
    result = compare(table, models=EVERY_STYLE, out="run")
    assert statuses(result) == {"ok"}
    assert result.summary.task.features[name] == "categorical"
    assert tenfold.load_model("run").predict_table(table, copy=[name]).shape == (120, 4)


def test_similar_names_do_not_collide_and_true_duplicates_are_numbered():
    table = blobs().rename({"x0": "a b", "x1": "a_b"})
    assert list(compare(table).summary.task.features) == ["a b", "a_b", "x2"]
    Path("t.csv").write_text(table.write_csv().replace("a_b", "a b"))
    assert list(compare("t.csv").summary.task.features) == ["a b", "a b (2)", "x2"]


def test_boolean_columns_are_used():
    flags = np.random.default_rng(0).random((100, 3)) < 0.5
    result = compare(pl.DataFrame({"a": flags[:, 0], "b": flags[:, 1], "c": flags[:, 2], "y": flags[:, 0]}))
    assert result.summary.task.features == dict.fromkeys("abc", "binary")
    assert score_of(result, "logistic") == 1


def test_nullable_pandas_types_give_the_same_result():
    plain = pd.DataFrame(blobs(separation=1).to_dict(as_series=False))
    plain["note"] = pd.Series(["seen", None, None] * 40, dtype=object)
    plain["count"] = [1.0, 2.0, 5.0, np.nan] * 30
    assert numbers_of(compare(plain).summary) == numbers_of(compare(plain.convert_dtypes()).summary)


def test_a_column_that_is_empty_or_filled_in_one_fold_shifts_nothing():
    table = blobs().select(
        pl.lit(None, pl.Float64).alias("empty"), pl.lit(None, pl.Float64).alias("once"), pl.all()
    )
    table[0, "once"] = 5.0
    result = compare(table, models=EVERY_STYLE)
    assert statuses(result) == {"ok"}
    assert "empty" in messages(result, "constant")[0]
    assert score_of(result, "logistic") > 0.85


@pytest.mark.parametrize("extreme", [1e39, float("inf")])
def test_an_extreme_value_is_missing_at_fit_and_at_predict(extreme):
    table = blobs()
    table[0, "x1"] = extreme
    result = compare(table, models=EVERY_STYLE)
    assert statuses(result) == {"ok"}
    assert '"x1"' in messages(result, "misfit")[0]
    with pytest.warns(tenfold.TenfoldWarning, match='"x1"'):
        scores = result.model.predict_proba(table[:1])
    table[0, "x1"] = None
    assert scores == pytest.approx(result.model.predict_proba(table[:1]))


def test_an_identifier_is_left_out_unless_asked_for():
    table = blobs().with_columns(code=np.array([f"k{row}" for row in range(120)]), number=np.arange(120))
    assert compare(table).summary.task.excluded == {"code": "identifier", "number": "identifier"}
    assert compare(table, kind={"code": "categorical"}).summary.task.features.code == "categorical"


def test_many_levels_do_not_blow_up_the_width():
    column = Column("code", "categorical", tuple(map(str, range(9000))))
    codes = np.arange(90_000.0).reshape(-1, 1) % 9000
    block, truth = FeatureBlock((column,), codes), np.arange(90_000) % 2
    assert Encoder(SCALED).fit_transform(block, truth).nnz == 90_000
    assert Encoder(SCALED_TARGETS).fit_transform(block, truth).shape[1] < 40


def test_a_csv_dialect_gives_the_same_result_and_is_shown():
    table = blobs(separation=1).with_columns(
        pl.col("^x.$").round(2), said=np.resize(['a "b"', "c", "d"], 120)
    )
    table.write_csv("clean.csv")
    Path("other.csv").write_text(table.write_csv(separator=";", decimal_comma=True).replace("\n", ";;\n"))
    other = compare("other.csv")
    assert numbers_of(other.summary) == numbers_of(compare("clean.csv").summary)
    assert "semicolon" in str(other)


def test_a_workbook_names_its_sheet_keeps_headers_whole_and_counts_error_cells():
    with xlsxwriter.Workbook("t.xlsx") as book:
        for name in ("first", "second"):
            sheet = book.add_worksheet(name)
            for at, row in enumerate([("item #1", "y"), *blobs().select("x0", "y").rows()]):
                sheet.write_row(at, 0, row)
            sheet.write_formula(5, 0, "=1/0", None, "#DIV/0!")
    task = compare("t.xlsx").summary.task
    assert task.features == {"item #1": "continuous"}
    assert task.rows == 120
    assert "first" in " ".join(task.notes)


def test_columns_are_matched_by_name():
    table = blobs()
    model = compare(table).model
    shuffled = table.select("x2", "x1", pl.lit("?").alias("extra"), "x0")
    assert model.predict_proba(shuffled) == pytest.approx(model.predict_proba(table))
    with pytest.raises(tenfold.TenfoldError, match='"x0", "x2"'):
        model.predict(table.select("x1"))


def test_integer_headers_match_across_formats():
    frame = pd.DataFrame(blobs().rows())
    model = compare(frame, 3).model
    frame[[2, 0, 1]].rename(columns=str).assign(note="x").to_csv("t.csv", index=False)
    assert model.predict_proba("t.csv") == pytest.approx(model.predict_proba(frame))


def test_a_first_gap_in_an_integer_column_is_imputed_and_not_zero():
    table = blobs(121).select((pl.col("x0") * 10 + 1000).cast(int), "y")
    model = compare(table).model
    scores = model.predict_proba(pl.DataFrame({"x0": [None, table["x0"].sort()[58:63].mean(), 0.0]}))
    assert scores[0] == pytest.approx(scores[1])
    assert abs(scores[0, 0] - scores[2, 0]) > 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", ["naive_bayes", "logistic", "tree", "knn", "svm", "forest(trees=5)", "boosting", "mlp(epochs=3)"]
)
def test_a_row_scores_the_same_alone_as_in_a_batch(model):
    rng = np.random.default_rng(0)
    table = blobs(60).with_columns(**{f"c{at}": rng.choice(list("pqr"), 60) for at in range(4)})
    table = table.with_columns(pl.col("^x.$").round())  # so that neighbours tie
    fitted = compare(table, models=model, deliver=model, folds=2).model
    alone = np.vstack([fitted.predict_proba(table[row]) for row in range(12)])
    np.testing.assert_allclose(alone, fitted.predict_proba(table)[:12], atol=1e-12)


def test_an_unseen_category_is_counted_and_is_none_of_the_known_ones():
    table = pl.DataFrame({"c": list("pqr") * 30, "y": list("abc") * 30})
    with pytest.warns(tenfold.TenfoldWarning, match='"c" has a category .* in 2 rows'):
        scores = compare(table).model.predict_proba({"c": ["new", "new", "p"]})
    assert scores[0].max() < 0.5 < scores[2].max()


def test_a_pandas_index_is_not_taken_for_positions():
    frame = pd.DataFrame(blobs().to_dict(as_series=False), index=np.resize(["q", "p", "p"], 120))
    result = compare((frame.drop(columns="y"), frame["y"]), None)
    predicted = result.model.predict(frame)
    assert predicted.index.equals(frame.index)
    assert (predicted == frame["y"]).mean() > 0.85
    assert held_out(result)["truth"].to_list() == frame["y"].tolist()


def test_an_index_in_another_order_is_refused():
    frame = pd.DataFrame(blobs().to_dict(as_series=False))
    X, shuffled = frame.drop(columns="y"), frame.sample(frac=1, random_state=0)
    for call in (
        lambda: compare(X, shuffled["y"]),
        lambda: compare(frame, weight=shuffled["x0"].abs()),
        lambda: tenfold.Classifier().fit(X, shuffled["y"]),
    ):
        with pytest.raises(tenfold.TenfoldError, match="same pandas index in different orders"):
            call()
