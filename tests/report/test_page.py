import html
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from support import QUICK, blobs, compare, held_out, numbers_of, run, run_apart, score_of

import tenfold
from tenfold.comparison.details import RunDetails
from tenfold.explain import performance
from tenfold.report.comparison import comparison_report
from tenfold.report.html import page_bytes
from tenfold.scoring.outcomes import Outcomes


def own_part(path):
    """The page without Plotly's script."""
    return Path(path).read_text("utf-8").partition("\n<script>")[0]


@pytest.mark.slow
def test_report_writes_the_same_page_again_without_importing_plotly():
    compare(blobs(), out="run")
    ran = run_apart("report", "run", "--out", "again.html", python=("-X", "importtime", "-m", "tenfold"))
    assert ran.text == "again.html"
    assert "plotly" not in ran.err
    assert own_part("again.html") == own_part("run/report.html")
    sections = re.findall(r'<section id="(\w+)"', own_part("again.html"))
    assert sections == [
        "verdict",
        "leaderboard",
        "decisions",
        "curves",
        "why",
        "overfitting",
        "data",
        "method",
    ]


@pytest.mark.parametrize(
    ("name", "remedy"), [("data.csv", "End its name in .html"), ("no/a.html", "no folder")]
)
def test_a_bad_name_is_refused_and_nothing_is_overwritten(name, remedy):
    blobs().write_csv("data.csv")
    ran = run("inspect", "data.csv", "--html", name)
    assert ran.code == 2
    assert remedy in ran.said
    assert pl.read_csv("data.csv").height == 120


def test_a_wrong_label_is_listed_by_its_number_and_its_contents_only_on_request():
    frame = blobs(separation=8).with_columns(town=pl.Series(["north", "south", "east"] * 40))
    frame[0, "y"], frame[40, "y"], frame[40, "town"] = None, "b", "Little Snoring and Ash"
    result = compare(frame)
    first = RunDetails(result._run, lambda: None).doubts()[0][0]
    assert (first.row, first.recorded, first.suggested) == (40, "b", "a")
    private, shown = own_part(result.report("a.html")), own_part(result.report("b.html", show_rows=True))
    for secret in ("Little Snoring", "and Ash", str(frame[40, "x1"])):
        assert secret in shown
        assert secret not in private


def test_the_command_in_the_page_repeats_the_run():
    blobs().rename({"x2": "it's, odd"}).write_csv("my data.csv")
    options = [
        "--target",
        "y",
        "--drop",
        '"it\'s, odd"',
        "--no-race",
        "--folds",
        3,
        "--cost",
        "a=2",
        "--seed",
        4,
    ]
    first = run("compare", "my data.csv", *options, *QUICK, "--out", "run", "--json").json
    printed = html.unescape(re.findall(r"<pre[^>]*>(.*?)</pre>", own_part("run/report.html"), re.DOTALL)[-1])
    again = run(*shlex.split(printed.replace("\\\n", ""))[1:], "--jobs", 1, "--json").json
    assert numbers_of(again) == numbers_of(first)


def test_rows_given_as_lists_stay_out_of_the_call():
    frame = blobs(separation=9)
    result = compare((frame.drop("y").rows(), frame["y"].to_list()), None)
    page = own_part(result.report("page.html"))
    assert "tenfold.compare(" in page
    assert str(frame[0, "x1"]) not in page


def test_figures_hold_the_numbers_of_the_run():
    result = compare(blobs(separation=1.5), models="logistic,knn(k=[15,1,5])", race=False, curves=True)
    figures = result.figures
    assert {"leaderboard", "confusion", "roc", "calibration", "importance", "rows"} <= set(figures)
    sweep = figures["sweep:knn:k"]
    assert sweep.layout.xaxis.ticktext == ("1", "5", "15")
    errors = [
        row["scores"]["error"]
        for k in (1, 5, 15)
        for row in result.summary["leaderboard"]
        if row["settings"].get("k") == k
    ]
    assert list(sweep.data[0].y) == errors
    roc = figures["roc"].data[0]
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(
        score_of(result, result.verdict.best, "auc"), abs=0.002
    )
    with pytest.raises(tenfold.TenfoldError, match="roc"):
        result.figure("rok")


def test_a_notebook_shows_the_verdict_and_the_leaderboard():
    shown = compare(blobs(classes=("<a>", "b")), threshold=0.3, positive="<a>")._repr_html_()
    assert "The best model is logistic" in shown
    assert "baseline</td>" in shown
    assert "&lt;a&gt;" in shown
    assert "<a>" not in shown


def test_a_plain_interval_is_near_the_textbook_one():
    result = compare(blobs(2000, separation=1))
    rows = held_out(result)
    losses = -np.log(np.where(rows["truth"] == "a", rows["p_a"], rows["p_b"]))
    reach = 1.96 * losses.std() / np.sqrt(len(losses))
    interval = RunDetails(result._run, lambda: None).intervals(result._run.summary.finished)["logistic"]
    assert losses.mean() - interval.low == pytest.approx(reach, rel=0.15)
    assert interval.high - losses.mean() == pytest.approx(reach, rel=0.15)


def test_a_million_predictions_are_thinned_to_the_same_curve():
    rng = np.random.default_rng(0)
    truth = (rng.random(1_000_000) < 0.1).astype(int)
    scores = 1 / (1 + np.exp(-rng.normal(3 * truth - 2)))
    outcomes = Outcomes(truth, np.column_stack([1 - scores, scores]), (scores > 0.5).astype(int), 2, 1)
    curves = performance.view({"m": outcomes}, None, ["no", "yes"])["curves"]["yes"]["m"]
    assert max(len(curve["x"]) for curve in curves.values()) < 130
    area = np.trapezoid(curves["roc"]["y"], curves["roc"]["x"])
    assert area == pytest.approx(roc_auc_score(truth, scores), abs=0.001)


def test_the_page_is_small_with_100_classes_and_2000_columns():
    classes = [f"a rather long name for class {at}" for at in range(100)]
    finished = compare(blobs(600, classes, separation=1), models="naive_bayes", folds=2)._run
    task = finished.held.task
    columns = tuple(
        replace(task.columns[0], name=f"a rather long name for column {at}") for at in range(2000)
    )
    frame = pl.DataFrame({column.name: task.frame["x1"] for column in columns})
    wide = replace(finished, held=replace(finished.held, task=replace(task, frame=frame, columns=columns)))
    page = page_bytes(comparison_report(wide, lambda: None))
    assert b"column 1999" in page
    assert len(page) < 8_000_000


@pytest.mark.parametrize(
    "options",
    [
        {"validation": "loo"},
        {"validation": "bootstrap", "repeats": 5},
        {"validation": "bootstrap", "repeats": 5, "metric": "error_632"},
        {"validation": "holdout", "metric": "f1"},
        {"weight": "w", "group": "g", "metric": "auc", "folds": 3},
        {"time": "w", "select": "chi2:1"},
        {"models": "baseline"},
        {"test": blobs(30, seed=1).with_columns(w=1.0, g=1), "deliver": "baseline"},
    ],
    ids=lambda options: "-".join(options),
)
def test_every_kind_of_run_has_a_page_without_stray_values(options):
    frame = blobs(48).with_columns(w=np.linspace(0.5, 2, 48), g=np.arange(48) // 4)
    compare(frame, out="run", **options)
    text = own_part("run/report.html").partition("</style>")[2]
    assert "The verdict" in text
    assert not re.search(r"\b(nan|NaN|None|inf|Infinity)\b", text)


def test_each_chart_of_an_evaluation_has_its_own_name():
    table = pl.DataFrame({"y": [0, 1, 0, 1], "a": [0.1, 0.9, 0.6, 0.7], "b": [0.4, 0.3, 0.2, 0.8]})
    report = tenfold.evaluate(table, "y", score=["a", "b"], cost={"1": 3})._page()
    names = [chart.name for chart in report.charts()]
    assert "cost" in names
    assert len(set(names)) == len(names)
