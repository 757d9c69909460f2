"""`inspect`, on the examples and on synthetic tables."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len
from scipy import stats
from support import blobs, messages, run

import tenfold


def by_name(summary):
    return {column["name"]: column for column in summary["columns"]}


def mixed(rows=60):
    rng = np.random.default_rng(0)
    return blobs(rows).with_columns(
        id=np.arange(rows),
        same=1,
        empty=None,
        income=np.exp(2 * rng.normal(size=rows)),
        town=pl.Series([f"t{code}" if code else None for code in rng.integers(20, size=rows)]),
        day=pl.Series([date(2024, 1, day) for day in rng.integers(1, 29, size=rows)]),
        note=pl.Series([f"the note on case {row}" + " again" * (row % 3) for row in range(rows)]),
    )


def test_the_command_and_the_function_agree():
    summary = run("inspect", "example:iris", "--discretize", "mdl", "--json").json
    found = tenfold.inspect("example:iris", discretize="mdl")
    assert summary == found.summary
    assert (summary["rows"], list(summary["classes"].values())) == (150, [50, 50, 50])
    assert found.columns["cuts"][2].to_list() == [2.45, 4.75]
    assert run("inspect", "example:iris", "--discretize", "mdl").out.strip() == repr(found)


def test_each_kind_is_summarized():
    frame = mixed()
    found = tenfold.inspect(frame, "y")
    columns = by_name(json.loads(json.dumps(found.summary, allow_nan=False)))
    assert list(columns) == [name for name in frame.columns if name != "y"]
    assert columns["x0"]["mean"] == pytest.approx(frame["x0"].mean())
    assert columns["income"]["skewness"] == pytest.approx(stats.skew(frame["income"]))
    assert found.columns.filter("skewed")["name"].to_list() == ["income"]
    assert (columns["x0"]["rank"], columns["id"]["excluded"], columns["id"]["chi2"]) == (
        1,
        "identifier",
        None,
    )
    assert columns["day"]["distribution"]["edges"][0].startswith(str(frame["day"].min()))
    assert "5 to 7 words" in repr(found)
    towns = columns["town"]["distribution"]
    assert sum(towns["counts"]) + towns["other"] == 60 - columns["town"]["missing"] == frame["town"].count()
    for label, counts in zip("ab", towns["by_class"], strict=True):
        assert counts == [frame.filter(y=label, town=town).height for town in towns["levels"]]
    bars = columns["x0"]["distribution"]
    assert bars["by_class"][1] == np.histogram(frame.filter(y="b")["x0"], bars["edges"])[0].tolist()


def test_one_value_and_gaps_has_no_correlation():
    frame = blobs().with_columns(fee=pl.when(y="a").then(2.5))
    found = tenfold.inspect(frame, "y", kind={"fee": "continuous"})
    fee = by_name(found.summary)["fee"]
    assert (fee["mutual_info"], fee["correlation"]) == (pytest.approx(1), None)
    assert "undefined" in repr(found)


def test_no_target():
    frame = mixed().with_columns(size=pl.Series([*map(str, range(100, 690, 10)), "big"]))
    found = tenfold.inspect(frame, discretize="frequency:2", drop="x2")
    assert found.summary["classes"] is None
    assert found.columns["chi2"].count() == 0
    assert by_name(found.summary)["x0"]["cuts"] == [pytest.approx(frame["x0"].median())]
    assert set(found.findings["code"]) == {"identifier", "constant", "misfit"}
    assert "x2 (dropped)" in " ".join(repr(found).split())


def test_a_table_of_nothing_usable_is_still_described():
    found = tenfold.inspect(pl.DataFrame({"a": [1], "b": ["x"]}), discretize="width")
    assert len(messages(found, "constant")) == 2
    assert "1 row and 2 columns" in repr(found)


def test_an_arff_that_ends_in_a_quantity_needs_no_target():
    rows = "".join(f"{row % 3},{row * 1.5}\n" for row in range(30))
    Path("t.arff").write_text(f"@relation t\n@attribute a numeric\n@attribute b numeric\n@data\n{rows}")
    assert list(by_name(run("inspect", "t.arff", "--json").json)) == ["a", "b"]
    assert "own target was not used" in run("inspect", "t.arff").text
    assert run("inspect", "t.arff", "--target", "b").code == 2


def test_labels_hierarchy_and_weights():
    frame = blobs(classes="abcd").with_columns(
        top=pl.col("y").is_in(["a", "b"]).cast(pl.String),
        high=pl.col("x1") > 0,
        low=pl.col("x1") < -1,
        w=pl.when(y="a").then(3).otherwise(1),
    )
    frame.write_csv("t.csv")
    any_of = run("inspect", "t.csv", "--labels", "high,low", "--json").json
    assert any_of["classes"] == {"high": frame["high"].sum(), "low": frame["low"].sum()}
    assert by_name(any_of)["x1"]["rank"] == 1
    assert sum(by_name(any_of)["x1"]["distribution"]["by_class"][1]) == frame["low"].sum()
    tree = run("inspect", "t.csv", "--hierarchy", "top,y", "--weight", "w", "--json").json
    assert (tree["kind"], tree["excluded"]) == ("hierarchy", {"w": "weight"})
    assert max(tree["shares"].values()) == pytest.approx(0.5)


@pytest.mark.slow
def test_a_wide_table_stays_readable():
    frame = blobs(60, columns=400).rename({"x0": "\x1b[31m" + "長" * 60, "x1": "^x.*$"})
    found = tenfold.inspect(frame, "y", discretize="mdl")
    text = repr(found)
    lines = text.splitlines()
    assert found.columns.height == 400
    assert len(lines) < 100
    assert max(map(cell_len, lines)) <= 80
    assert "長" in text and "\x1b" not in text


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--discretize", "mdl"], "has no target"),
        (["--discretize", "widht"], "width"),
        (["--drop", "x9"], 'no column "x9"'),
        (["--target", "x0"], "looks like a quantity"),
    ],
)
def test_bad_input_is_refused(words, said):
    blobs().write_csv("t.csv")
    ran = run("inspect", "t.csv", *words)
    assert (ran.code, ran.out) == (2, "")
    assert said in ran.said
