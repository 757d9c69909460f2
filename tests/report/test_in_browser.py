import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, precision_score, recall_score
from support import blobs, compare, held_out, run

READINGS = ("tp", "fn", "fp", "tn", "precision", "recall", "cost")


def readings(page):
    return [page.locator(f"output[name={name}]").inner_text() for name in READINGS]


def test_the_slider_gives_the_numbers_of_the_predictions(opened):
    result = compare(blobs(300, separation=1.5), positive="a", cost={"a": 3}, out="run")
    page, rows = opened("run/report.html"), held_out(result)
    truth = (rows["truth"] == "a").to_numpy()

    def expected(called, miss, alarm):
        tn, fp, fn, tp = confusion_matrix(truth, called).ravel()
        shares = [f"{score(truth, called):.1%}" for score in (precision_score, recall_score)]
        return [*map(str, (tp, fn, fp, tn)), *shares, f"{(miss * fn + alarm * fp) / 300:.3f}"]

    delivered = expected((rows["prediction"] == "a").to_numpy(), 3, 1)
    assert readings(page) == delivered
    assert delivered[:4] == [str(count) for count in result.confusion().drop("truth").to_numpy().ravel()]
    page.fill("[name=miss]", "7")
    for threshold in ("0", "0.137", "0.8"):
        page.fill("[name=threshold]", threshold)
        assert readings(page) == expected(rows["p_a"].to_numpy() >= float(threshold), 7, 1)
    page.click("[name=suit]")
    assert readings(page) == expected(rows["p_a"].to_numpy() >= 1 / 8, 7, 1)
    page.fill("[name=threshold]", "1")
    page.fill("[name=alarm]", "")
    assert readings(page)[4:] == ["none called", "0.0%", "\N{EN DASH}"]
    page.click("[name=restore]")
    assert readings(page) == delivered


def test_markup_in_names_is_shown_as_text(opened):
    classes, column = ("<b>a</b>", "</script><i>&amp;'\""), "<u>$x$%{y}</u>"
    frame = blobs(classes=classes).rename({"x0": column, "y": "<s>y</s>"})
    frame = frame.with_columns(kind=pl.Series(["<em>1</em>", "<!--", "<br>"] * 40))
    compare(frame, "<s>y</s>", by="kind").report("page.html", show_rows=True)
    page = opened("page.html")
    assert page.locator("b, i, u, s, em, br").count() == 0
    assert page.inner_text("h1") == "Predicting <s>y</s>"
    assert set(page.locator("[data-chart=classes] .ytick").all_text_contents()) == set(classes)
    assert set(page.locator("[data-chart^=column] .legendtext").all_text_contents()) == set(classes)
    assert column in page.locator("[data-chart=importance] .ytick").all_text_contents()
    assert column in page.locator(".xtitle").all_text_contents()
    assert {*classes, column, "<em>1</em>"} <= set(page.locator("td").all_text_contents())


def test_a_hierarchy_on_a_phone_has_curves_and_a_matrix_for_each_level(opened):
    frame = blobs(160, classes=("ant", "bee", "cod", "eel"), separation=2)
    frame = frame.with_columns(top=pl.Series(["insect", "insect", "fish", "fish"] * 40))
    compare(frame, None, hierarchy="top,y", out="run")
    page = opened("run/report.html", width=360)
    page.select_option("#decisions select", "top")
    assert page.locator("[data-chart=confusion] g.ytick").all_text_contents() == ["fish", "insect"]
    assert page.locator("[data-chart=roc] .legendtext").count() == 4
    page.select_option("#curves select", "top: fish")
    assert page.locator("[data-chart=roc] .legendtext").all_text_contents() == ["logistic"]


def test_any_of_has_a_curve_for_each_label(opened):
    frame = blobs().select("x0", "x1", up=pl.col("x0") + pl.col("x2") > 1, left=pl.col("x1") > pl.col("x2"))
    compare(frame, None, labels="up,left", out="run")
    assert opened("run/report.html").locator("[data-chart=roc] .legendtext").all_text_contents() == [
        "up",
        "left",
    ]


@pytest.mark.parametrize(
    ("command", "chart"),
    [
        ("inspect example:credit --discretize mdl", "scores"),
        ("evaluate scores.csv --truth y --score p --score x0 --predicted said", "roc"),
        ("rank grid.csv", "critical_difference"),
        ("simulate xor --models lda --repeats 2 --rows 30,60", "picture"),
        ("simulate dimensions --models lda --repeats 2 --dimensions 5", "geometry"),
    ],
)
def test_other_commands_write_pages(opened, command, chart):
    said = pl.when(pl.col("x0") > 1).then(pl.lit("b")).otherwise(pl.lit("a"))
    blobs().with_columns(p=1 / (1 + (1.5 - pl.col("x0")).exp()), said=said).write_csv("scores.csv")
    scores = np.random.default_rng(0).normal(np.arange(4), size=(12, 4))
    pl.DataFrame(
        {"data": [f"set {at}" for at in range(12)], **dict(zip("abcd", scores.T, strict=True))}
    ).write_csv("grid.csv")
    ran = run(*command.split(), "--html", "page.html", "--json")
    assert ran.json
    assert "Wrote page.html" in ran.said
    assert opened("page.html").locator(f"[data-chart={chart}]").count() == 1
