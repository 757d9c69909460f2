"""`inspect --by`, against the published formulas worked out by hand, SciPy and statsmodels."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import mahalanobis
from statsmodels.stats.weightstats import DescrStatsW
from support import mixed, run

import tenfold


def smd(table, column, by="arm", **options):
    return tenfold.inspect(table, by=by, **options).by.filter(column=column)["smd"][0]


def arms(**counts):
    """Of each level, the rows in the arms a and b."""
    cells = [
        (arm, level)
        for level, pair in counts.items()
        for arm, n in zip("ab", pair, strict=True)
        for _ in range(n)
    ]
    return pl.DataFrame(cells, ["arm", "level"], orient="row")


def test_numbers_agree_with_polars_and_with_austins_formula():
    table = mixed()
    found = tenfold.inspect(table, "two", by="four").by.filter(column="size")
    size = pl.col("size")
    wanted = (
        table.group_by("four")
        .agg(
            mean=size.mean(),
            sd=size.std(),
            q1=size.quantile(0.25, "linear"),
            median=size.median(),
            missing=size.null_count(),
        )
        .sort("four")
    )
    assert found["group"].to_list() == [None, *"abcd"]
    assert found[1:].select(wanted.columns[1:]).to_numpy() == pytest.approx(wanted[:, 1:].to_numpy())
    pairs = combinations(wanted["mean", "sd"].rows(), 2)
    assert found["smd"][0] == pytest.approx(
        np.mean([abs(m - n) / np.sqrt((s**2 + t**2) / 2) for (m, s), (n, t) in pairs])
    )


def test_levels_agree_with_austins_formula_and_with_yang_and_daltons():
    assert smd(arms(red=(30, 50), blue=(70, 50)), "level") == pytest.approx(0.2 / np.sqrt((0.21 + 0.25) / 2))
    a, b = np.array([0.3, 0.5]), np.array([0.4, 0.1])  # without the first level
    spread = [[(0.21 + 0.24) / 2, -(0.15 + 0.04) / 2], [-(0.15 + 0.04) / 2, (0.25 + 0.09) / 2]]
    table = arms(red=(20, 25), green=(30, 20), blue=(50, 5))
    assert smd(table, "level") == pytest.approx(mahalanobis(a, b, np.linalg.inv(spread)))
    assert smd(arms(red=(20, 0), blue=(0, 20)), "level") is None


def test_weights_bear_on_all_but_the_counts():
    table = mixed().drop_nulls().with_columns(w=1 + pl.col("whole"))
    found, own = (
        tenfold.inspect(table, "four", by="two", weight="w").by.filter(group="no"),
        table.filter(two="no"),
    )
    wanted = DescrStatsW(own["size"].to_numpy(), own["w"].to_numpy() / own["w"].mean(), ddof=1)
    assert found.filter(column="size")["mean", "sd"].row(0) == pytest.approx((wanted.mean, wanted.std))
    reds = own.filter(colour="red")
    assert found.filter(level="red")["count", "share"].row(0) == pytest.approx(
        (len(reds), reds["w"].sum() / own["w"].sum())
    )


def test_the_terminal_has_each_kind_of_column_and_the_target():
    mixed().write_csv("t.csv")
    text = run("inspect", "t.csv", "--target", "two", "--by", "FLAG").text.partition("The columns by flag")[2]
    for part in (
        "size, mean (SD)",
        "skewed, median (IQR)",
        "colour: red",
        "two: yes",
        "(others)",
        "(missing)",
    ):
        assert part in text
    assert re.search(r"day, median \(IQR\) 202\d-", text)
    assert f"Left out {mixed()['flag'].null_count()} rows with no flag" in text


@pytest.mark.parametrize(("by", "message"), [("city", "from 2 to 12 groups"), ("flagg", "--by flag")])
def test_a_column_that_makes_no_groups_is_refused(by, message):
    with pytest.raises(tenfold.TenfoldError, match=message):
        tenfold.inspect(mixed(), by=by)


@pytest.mark.slow
def test_the_page_tells_nothing_of_under_five_rows():
    table = arms(red=(30, 30), blue=(30, 30), zebrafinch=(2, 0)).with_columns(age=pl.int_range(122) % 50)
    few = pl.DataFrame({"arm": ["quokka"] * 3, "level": "red", "age": [7771, 7772, 7773]})
    pl.concat([table, few]).write_csv("t.csv")
    for more, shown in (([], []), (["--show-rows"], ["quokka", "zebrafinch", "7,772"])):
        assert "quokka" in run("inspect", "t.csv", "--by", "arm", "--html", "page.html", *more).text
        section = (
            Path("page.html")
            .read_text("utf-8")
            .rpartition("The columns by arm")[2]
            .partition("</section>")[0]
        )
        assert [each for each in ("quokka", "zebrafinch", "7,772") if each in section] == shown
