"""What each kind of page tells its reader, in a real browser: also on a phone, in the dark and in print."""

import re
import shlex
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import QUICK, blobs, compare, mixed, run

import tenfold
from tenfold.report.text import shortened


def trace(page, chart, at=0):
    return page.evaluate(
        "([chart, at]) => document.querySelector(`[data-chart='${chart}']`).data[at]", [chart, at]
    )


def ticks(page, chart, axis="x"):
    return page.locator(f"[data-chart='{chart}'] g.{axis}tick").all_text_contents()


def test_a_rare_class_shows_its_calibration_over_the_whole_range(opened):
    chances = np.repeat([0.001, 0.004, 0.4, 0.97], [1200, 1100, 100, 100]) + np.arange(2500) * 1e-7
    truth = np.r_[np.zeros(2300), np.arange(100) < 11, np.ones(100)].astype(int)
    pl.DataFrame({"y": truth, "p": chances}).write_csv("t.csv")
    run("evaluate", "t.csv", "--truth", "y", "--score", "p", "--html", "page.html")
    drawn = trace(opened("page.html"), "calibration")
    at = np.abs(np.array(drawn["x"]) - 0.4).argmin()
    assert (drawn["x"][at], drawn["y"][at]) == pytest.approx((0.4, 0.11), abs=0.001)
    assert drawn["hovertext"][at].startswith("100 rows")
    assert 0.05 < drawn["error_y"]["array"][at] < 0.1


def with_codes(seed=0):
    table = blobs(1300, separation=0.5, seed=seed)
    return table.with_columns(
        code=pl.Series([f"k{each}" for each in np.random.default_rng(seed).integers(900, size=1300)])
    )


def test_random_codes_get_no_bar_and_gaps_get_one(opened):
    with_codes().with_columns(
        x0=pl.when((pl.col("y") == "a") | (pl.int_range(1300) % 4 == 1)).then("x0")
    ).write_csv("t.csv")
    found = run("inspect", "t.csv", "--target", "y", "--html", "page.html", "--json").json["columns"]
    assert found[-1]["mutual_info"] > 0.4
    page = opened("page.html")
    bars = dict(zip(ticks(page, "scores", "y"), trace(page, "scores")["x"], strict=True))
    assert (next(iter(bars)), bars["code"]) == ("x0", 0)
    *ranges, last = ticks(page, "column:x0")
    assert (last, [trace(page, "column:x0", at)["y"][-1] for at in (0, 1)]) == ("(missing)", [0, 0.5])
    assert all(re.fullmatch(r"under -?[\d.]+|-?[\d.]+ (to -?[\d.]+|or more)", each) for each in ranges)


@pytest.mark.parametrize("method", ["chi2", "mutual_info", "correlation"])
@pytest.mark.parametrize("seed", range(3))
def test_nor_are_they_selected(method, seed):
    assert compare(with_codes(seed), select=f"{method}:1", folds=3).summary.selection == {"x0": 1}


@given(st.lists(st.text("ab -", min_size=1, max_size=40), unique=True, max_size=8), st.integers(10, 24))
def test_shortened_names_stay_distinct(names, width):
    cut = shortened(names, width)
    assert len(set(cut)) == len(names)
    assert max(map(len, cut), default=0) <= width


def test_a_cut_name_cannot_be_read_as_another():
    assert shortened(["build wind float", "build wind non-float"], 16, "…") == [
        "build wind float",
        "build… non-float",
    ]


def test_on_noise_the_page_gives_no_reasons_and_no_next_step(opened):
    result = compare(blobs(200, separation=0), models="logistic,tree", deliver="tree", out="run")
    text = opened("run/report.html").inner_text("main")
    assert "Do not act on this model" in text
    assert not re.search("leans most|second look|Shapley|Partial dependence", text)
    assert "tenfold predict" not in str(result)


def test_costs_are_stated_and_the_slider_gives_a_command_that_runs(opened, tmp_path):
    blobs(400, ("good", "so bad"), separation=1.5).write_csv("t.csv")
    words = ("--target", "y", "--cost", "so bad=5", "--test", tmp_path / "t.csv", "--out", "run", *QUICK)
    run("compare", tmp_path / "t.csv", *words)
    page = opened("run/report.html")
    verdict = page.inner_text("#verdict")
    assert 'a "so bad" row "good" costs 5' in verdict
    assert re.search(r'Of 1,000 new rows, about 500 are "so bad": it finds \d+, misses \d+', verdict)
    assert page.locator(".tiles dt").all_text_contents()[:2] == ["Cost", "Accuracy"]
    assert tmp_path.name not in (tmp_path / "run/report.html").read_text("utf-8")

    def shown(name):
        return page.inner_text(f"output[name={name}]")

    own = shown("at")
    page.fill("[name=threshold]", "0.167")
    assert (own, shown("at")) == ("0.166667", "0.167")
    page.fill("[name=miss]", "9")
    assert (shown("at"), "call for this threshold" in shown("advice")) == ("0.1", True)
    assert run(*shlex.split(shown("command"))[1:], "--jobs", 1).code == 0
    assert tenfold.load_run("run").summary.decision.cutoff == pytest.approx(0.1)
    assert shown("command") in page.inner_text("#again")
    there, claims = float(shown("cost")), set()
    for threshold in ("0.03", "0.06", "0.08", "0.099", "0.101", "0.12", "0.14", "0.16", "0.3"):
        page.fill("[name=threshold]", threshold)
        said = re.search(r"a threshold of 0.1. On these rows it costs (\S+) a row: (\w+)", shown("advice"))
        here = float(shown("cost"))
        assert (float(said[1]), said[2]) == (
            there,
            "less" if there < here else "more" if there > here else "the",
        )
        claims.add(said[2])
    assert {"less", "more"} <= claims
    assert shlex.split(shown("command"))[-4:] == ["--threshold", "0.3", "--out", str(tmp_path / "run")]
    for bad in ("", "-1"):
        page.fill("[name=alarm]", bad)
        assert "0 or more" in shown("advice")
        assert "undefined" not in page.inner_text(".slider")
    page.click("[name=restore]")
    assert "so bad=5" in page.inner_text("#again")


def test_a_hierarchy_is_drawn_and_any_of_is_explained(opened):
    compare(mixed(), None, hierarchy="two,four", drop="second", out="tree", folds=3)
    text = opened("tree/report.html").text_content("main")
    assert re.search(r"\nno: \d+ rows, [\d.]+% found\n├─ a: .*\n└─ b: ", text)
    assert not re.search(r"\bnodes?\b|level \d", text)
    compare(mixed(), None, labels="two,second", drop="four", out="labels", folds=3)
    leads = " ".join(opened("labels/report.html").locator(".lead").all_text_contents())
    assert "A row can have several labels" in leads
    assert "F1" not in leads


def test_pairs_count_both_ways_blend_weights_are_shares_and_figures_download(opened):
    result = compare(
        blobs(400, list("abcde"), separation=1.5),
        models="logistic,lda,tree,blend",
        deliver="blend",
        out="run",
    )
    page, matrix = opened("run/report.html"), result.confusion().drop("truth").to_numpy()
    first = page.locator("h3:text('most confused') + .scroll td").all_text_contents()
    assert int(first[2]) == np.triu(matrix + matrix.T, 1).max() == int(first[3]) + int(first[4])
    shares = re.findall(r"\((\d+)%\)", page.inner_text("td:has-text('It mixes')"))
    assert sum(map(int, shares)) == pytest.approx(100, abs=1)
    titles = " ".join(page.locator("figcaption h3").all_text_contents())
    assert all(name in titles for name in ("Confusion matrix", "Calibration curve", "Permutation importance"))
    page.select_option("#curves select", "c")
    with page.expect_download() as download:
        page.click("[data-chart=roc] + .download")
    assert download.value.suggested_filename == "roc_c.svg"
    figure = " ".join(ElementTree.parse(download.value.path()).getroot().itertext())
    assert all(each in figure for each in ("ROC curve", "Predicting y · c", 'Recall of "c"', "logistic"))


CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).reduce((sum, each) => sum + each / 765, 0);
  const paper = light(getComputedStyle(document.body).backgroundColor);
  const inks = [...document.querySelectorAll('.plot text')].map((each) => light(getComputedStyle(each).fill));
  return [paper, Math.min(...inks.map((ink) => Math.abs(ink - paper)))];
}"""


OVERFLOWING = """() => [...document.querySelectorAll('.plot text')].filter((each) => {
  const own = each.getBoundingClientRect(), plot = each.closest('.plot').getBoundingClientRect();
  const beyond = [plot.left - own.left, own.right - plot.right, plot.top - own.top, own.bottom - plot.bottom];
  return own.width && Math.max(...beyond) > 2;
}).map((each) => each.textContent)"""


def test_phone_dark_and_print(opened):
    table = blobs(600, separation=1).with_columns(site=pl.int_range(600) % 3)
    compare(table, models="tree(prune=false),logistic", by="site", test=table, out="run")
    page = opened("run/report.html", width=375)
    page.evaluate("document.querySelectorAll('details').forEach((fold) => fold.open = true)")
    page.wait_for_function(
        "![...document.querySelectorAll('.scroll, pre')].some((each) => each.scrollWidth > "
        "each.clientWidth + 1)"
    )
    assert page.locator(".stacked").count()
    assert page.evaluate(OVERFLOWING) == []
    rules = page.locator("summary:text('How tree') + pre > span", has_text=re.compile(r"^[ |]*if "))
    assert rules.count() > 50
    assert max(rules.evaluate_all("all => all.map((each) => each.offsetHeight)")) < 60  # three lines
    page.evaluate("document.querySelectorAll('details').forEach((fold) => fold.open = false)")
    page.locator("[name=miss]").evaluate("(field) => scrollBy(0, field.getBoundingClientRect().top - 5)")
    page.focus("[name=miss]")
    menu = page.locator("nav").bounding_box()
    assert page.locator("[name=miss]").bounding_box()["y"] >= menu["y"] + menu["height"]
    page.emulate_media(color_scheme="dark")
    paper, contrast = page.evaluate(CONTRAST)
    assert (paper < 0.2, contrast > 0.6) == (True, True)
    page.emulate_media(media="print")
    paper, contrast = page.evaluate(CONTRAST)
    assert (paper > 0.9, contrast > 0.6) == (True, True)
    printed = "(all) => all.map((each) => each.checkVisibility())"
    assert set(page.locator("#verdict table").evaluate_all(printed)) == {True}
    assert page.locator("h3:text('How logistic decides') ~ pre").evaluate_all(printed) == [True]
    assert page.locator("summary:text('How tree') + pre").evaluate_all(printed) == [False]


def test_the_check_page_lays_the_distributions_over_each_other(opened):
    compare(blobs(600), out="run")
    blobs(600, seed=1).with_columns(pl.col("x1") + 1, week=pl.int_range(600) // 150).write_csv("new.csv")
    run("check", "run", "new.csv", "--time", "week", "--html", "page.html")
    page = opened("page.html", width=390)
    assert "drifted from those of training, in x1" in page.inner_text("#answer")
    new, training = (trace(page, "column:x1", at)["y"] for at in (0, 1))
    assert sum(new[-3:]) > 1.5 * sum(training[-3:])
    assert ticks(page, "periods:accuracy") == ["0", "1", "2", "3"]


def test_the_other_commands_open_with_their_answer(opened):
    blobs().with_columns(p=1 / (1 + (1.5 - pl.col("x0")).exp())).write_csv("t.csv")
    scores = np.random.default_rng(0).normal([0, 0, 5, 9], 0.5, size=(20, 4))
    pl.DataFrame(scores, list("abcd")).insert_column(
        0, pl.Series("set", [f"s{at}" for at in range(20)])
    ).write_csv("g.csv")
    for command, said in (
        (
            "evaluate t.csv --truth y --score x1 --score p",
            r'^"p" does best, with an AUC of .* more than chance',
        ),
        ("rank g.csv", "d ranks first.* (a and b|b and a) cannot be told apart"),
        ("simulate gaussians --models lda --repeats 2", r"lda is \d\.\d points above the Bayes error"),
    ):
        assert re.search(said, run(*command.split(), "--html", "page.html").text)
        assert re.search(
            said, " ".join(opened("page.html").locator("main p.lead, main p.plain").all_text_contents())
        )


def test_the_terminal_keeps_to_about_a_screen():
    table = blobs(600, separation=2).with_columns(site=pl.int_range(600) % 3)
    options = {
        "cost": "b=5",
        "test": blobs(seed=1).with_columns(site=1),
        "by": "site",
        "models": "logistic,tree,lda,blend",
    }
    brief = str(compare(table, out="run", **options))
    assert len(brief.splitlines()) <= 40
    assert all(
        words in brief for words in ("Verdict", "Leaderboard", "tenfold predict", 'By "site"', "test rows")
    )
    whole = str(compare(table, out="run", verbose=True, **options))
    assert all(words in whole and words not in brief for words in ("What to expect", "Fairness", "Score for"))


@pytest.mark.parametrize("command", ["compare", "predict", "check", "evaluate", "describe"])
def test_help_shows_no_types(command):
    assert not re.search("<(bool|str|int|float)>", run(command, "--help").text)
