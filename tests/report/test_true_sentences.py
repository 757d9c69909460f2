"""Over many seeded runs on synthetic tables, each sentence agrees with the numbers that are shown with it.

The tests read only what a user reads: the page's text, tables and charts, or the terminal's text.
"""

import html
import json
import re
from collections import Counter
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from support import compare, few_draws, run

import tenfold
from tenfold import options
from tenfold.comparison.significance import pair_summary
from tenfold.explain.importance import ColumnImportance
from tenfold.report.html import page_bytes
from tenfold.report.significance import pair_blocks
from tenfold.report.text import blocks_text

NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?%?"
HIGHER = {"Accuracy", "AUC", "F1", "Recall", "Balanced accuracy", "Subset accuracy"}


def numbers(text):
    return [float(each.rstrip("%").replace(",", "")) for each in re.findall(NUMBER, text)]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


class Page:
    def __init__(self, result):
        own = page_bytes(result._page()).partition(b"\n<script>")[0].decode()
        self.markup, _, data = own.partition("</style>")[2].partition('id="page-data">')
        self.text, self.charts = words(self.markup), json.loads(data.removesuffix("</script>"))["charts"]

    def table(self, title):
        """The rows of every table that has this header."""
        found = []
        for table in re.findall(r"<table>.*?</table>", self.markup, re.DOTALL):
            header, *rows = (
                list(map(words, re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", row, re.DOTALL)))
                for row in re.findall(r"<tr.*?</tr>", table, re.DOTALL)
            )
            if title in header:
                found += [dict(zip(header, row, strict=True)) for row in rows]
        return found

    def names(self, chart):
        return self.charts[chart][0]["layout"]["yaxis"]["ticktext"]


def names_in(phrase):
    return re.split(", | and ", phrase)


QUESTIONS = {
    "plain": {},
    "costs": {"cost": "b=9"},
    "tuned": {"metric": "f1"},
    "aim": {"threshold": "recall=0.9"},
    "auc": {"metric": "auc"},
    "few folds": {"metric": "accuracy", "folds": 3},
    "labels": {"labels": "y,z"},
}
# The signal in each of three columns, and the share of "b".
TABLES = {"noise": (0, 0.4), "weak": (0.45, 0.35), "rare": (1.0, 0.1), "strong": (1.3, 0.5)}


def made_up(seed, signal, share, rows=150):
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < share
    values = rng.normal(size=(rows, 4)) + np.outer(truth, [signal, signal, signal, 0])
    values[:, 1] *= np.where(rng.random(rows) < 0.05, 4, 1)  # outliers, so that the learners differ
    return pl.DataFrame(values, list("pqrs")).with_columns(y=np.where(truth, "b", "a"))


@cache
def comparison(question, table):
    seed = len(TABLES) * list(QUESTIONS).index(question) + list(TABLES).index(table)
    frame, target = made_up(seed, *TABLES[table]), "y"
    if question == "labels":
        frame, target = frame.with_columns(y=pl.col("y") == "b", z=pl.col("s") * TABLES[table][0] > 0.3), None
        frame = frame.with_columns(z=pl.col("z") ^ (pl.int_range(pl.len()) % 5 == 0))
    asked = {"models": "lda,naive_bayes,oner,blend", "folds": 5, "race": False, "seed": seed}
    with few_draws():
        result = compare(frame, target, **asked | QUESTIONS[question])
        return result, Page(result)


RUNS = [(question, table) for question in QUESTIONS for table in TABLES]


@pytest.fixture(params=RUNS, ids="-".join)
def page(request):
    return comparison(*request.param)[1]


def leaderboard(page):
    """For each model: its badges, its score as more is better, and its gap with the interval."""
    rows = page.table("Gap (95% interval)")
    metric = list(rows[0])[1]
    return {
        name: (badges, numbers(row[metric])[0] * (1 if metric in HIGHER else -1), numbers(gap))
        for row in rows
        for (name, *badges), gap in [(row["Model"].split(), row["Gap (95% interval)"])]
    }


def test_the_marks_and_the_ties_follow_from_the_gaps_that_are_shown(page):
    (best, (_, score, _)), *others = leaderboard(page).items()
    for _, (badges, _, (_, low, high)) in others:
        assert ("tied" in badges) == (low <= 0 <= high)
    tied = [name for name, (badges, *_) in others if "tied" in badges]
    if said := re.search(r"On this data, (.*?) cannot be told apart from (\w+)", page.text):
        assert (names_in(said[1]), said[2]) == ([name for name in tied if name != "baseline"], best)
    if "did measurably worse." in page.text:
        assert all(gap[1] > 0 for _, (*_, gap) in others)
    if "clearly beats guessing" in page.text:
        assert dict(others)["baseline"][2][1] > 0
    if "has the best" in page.text:
        assert all(score > other for _, (_, other, _) in others)
    assert ("did a little better here" in page.text) == any(other > score for _, (_, other, _) in others)
    if said := re.search(
        r"(\w+) costs (\S+).{,30}?\(95% interval: (.*?)\)", page.text.partition("be read")[2]
    ):
        assert numbers(f"{said[2]} {said[3]}") == dict(others)[said[1]][2]


def test_the_counts_add_up_and_no_reason_is_made_up(page):
    said = re.search(
        r'Of (\S+) new rows, about (\S+) are "b": it finds (\S+), misses (\S+) and raises (\S+) false '
        r"alarms?\. Its accuracy is ([\d.]+)%(?:, below the ([\d.]+)% of guessing)?(: [^.]*)?",
        page.text,
    )
    measures = {row["Measure"]: row for row in page.table("Guessing")}
    if (
        "Nothing beats" in page.text
        and "AUC" in measures
        and numbers(measures["AUC"]["95% interval"])[0] <= 0.5
    ):
        assert not said
        assert 'class="slider"' not in page.markup
    elif said:
        rows, cases, found, missed, alarms, accuracy = numbers(" ".join(said.groups()[:6]))
        assert found + missed == cases
        assert 100 * (1 - (missed + alarms) / rows) == pytest.approx(accuracy, abs=0.0501)
        assert accuracy == numbers(measures["Accuracy"]["Value"])[0]
        assert found == pytest.approx(cases * numbers(measures["Recall"]["Value"])[0] / 100, abs=1)
        assert bool(said[7]) == (accuracy < numbers(measures["Accuracy"]["Guessing"])[0])
        assert ("set for cost" in (said[8] or "")) == (bool(said[7]) and "Cost" in measures)


def test_an_interval_that_belies_the_verdict_is_explained(page):
    said = re.search(
        rf"expect (.*?)\(95% interval: ({NUMBER}) to ({NUMBER})\)\. (?:Guessing|The best guess, always \S+) "
        rf"(?:gets|costs) ({NUMBER})\. (\w+ \w+ \w+)",
        page.text,
    )
    if said:
        low, high, guess = numbers(" ".join(said.groups()[1:4]))
        ahead, behind = (guess < low, guess > high)[:: -1 if " cost " in said[1] else 1]
        explanations = {
            "That is better": behind,
            "That is within": not ahead and not behind,
            "Scoring both on": False,
        }
        if "Nothing beats guessing" in page.text:
            explanations = dict.fromkeys(explanations, False) | {"Scoring both on": ahead}
        assert explanations == {opening: said[5] == opening for opening in explanations}


@pytest.mark.parametrize("seed", range(10))
def test_the_columns_leaned_on_top_the_chart(seed):
    result, rng = copy(comparison("plain", "strong")[0]), np.random.default_rng(seed)
    rises = zip("pqrs", np.sort(rng.random(4))[::-1].tolist(), rng.random(4).tolist(), strict=True)
    columns = [ColumnImportance(name, rise, rise - reach, rise + reach) for name, rise, reach in rises]
    summary = result._run.summary
    summary = replace(summary, importance=replace(summary.importance, columns=columns))
    result._run = replace(result._run, summary=summary)
    page = Page(result)
    (dots,) = page.charts["importance"][0]["data"]
    clear = dict(
        zip(page.names("importance"), np.greater(dots["x"], dots["error_x"]["arrayminus"]), strict=True)
    )
    said = re.search(r"leans most on (.*?)(?:, though (.*?) could be there by luck)?\.", page.text)
    assert bool(said) == any(clear.values())
    if said:
        named = names_in(said[1])
        assert named == list(clear)[: len(named)]
        unsure = named if said[2] == "each" else names_in(said[2]) if said[2] else []
        assert unsure == [name for name in named if not clear[name]]
        assert re.findall(r"Partial dependence on (\w) ", page.text)[: len(named)] == named


def test_the_runs_reach_each_kind_of_sentence():
    text = " ".join(comparison(*each)[1].text for each in RUNS)
    for phrase in (
        "Nothing beats guessing",
        "clearly beats",
        "On this data,",
        "set for cost",
        "That is within the interval",
        "did a little better here",
    ):
        assert phrase in text


@pytest.mark.parametrize("table", TABLES)
def test_several_labels_are_told_in_their_own_terms(table):
    result, page = comparison("labels", table)
    assert {"Held-out Hamming loss", "Training Hamming loss"} <= set(page.table("Model")[0])
    for text in (page.text, json.dumps(page.charts["overfitting"]), str(result)):
        assert not re.search(
            r"(held-out|training) error|class shares|by class|\bError\b(?! against| in the prob)", text
        )


@pytest.mark.parametrize("question", ["plain", "few folds"])
@pytest.mark.parametrize("table", TABLES)
def test_a_test_answers_by_its_p_and_explains_an_interval_that_differs(question, table):
    result = comparison(question, table)[0]
    for given in ({}, {"method": "mcnemar"}, {"alternative": "less"}):
        asked = options.TestOptions.of("test", given)
        for pair in combinations(("blend", "lda", "oner"), 2):
            with few_draws():
                text = " ".join(blocks_text(pair_blocks(pair_summary(result._run, *pair, asked))).split())
            p = float(re.search(r"\(p [=<] ([\d.]+)\)", text)[1])
            low, high = numbers(re.search(r"95% interval (.*?)\)", text)[1])
            assert ("is better than" in text) == (p < 0.05)
            assert ("The answer follows the test" in text) == ((p < 0.05) == (low <= 0 <= high))


@pytest.mark.parametrize("seed", range(24))
def test_an_evaluation_crowns_only_a_model_that_no_metric_puts_behind(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(120) < (0.5, 0.15)[seed % 2]
    shared = 1.5 * truth + rng.normal(size=120) - 0.75
    odds = {
        "a": shared,
        "b": shared + rng.normal(size=120) * (0, 0.05, 1)[seed % 3] + (0, 2)[seed // 6 % 2],
        "c": rng.normal(size=120),
    }
    odds = dict(list(odds.items())[: 2 + seed // 12])
    frame = pl.DataFrame({"y": truth * 1} | {name: 1 / (1 + np.exp(-each)) for name, each in odds.items()})
    with few_draws():
        page = Page(tenfold.evaluate(frame, "y", score=list(odds)))
    rows, leaders = {row["With 95% intervals"]: row for row in page.table("With 95% intervals")}, {}
    for metric in ("AUC", "Accuracy", "Log loss"):
        merits = {name: numbers(rows[metric][name])[0] * (1 if metric in HIGHER else -1) for name in odds}
        leaders[metric] = [name for name in odds if merits[name] == max(merits.values())]
    winners = [name for name in odds if all(name in each for each in leaders.values())]
    assert re.findall(r'"(\w)" does best', page.text) == (winners if len(winners) == 1 else [])
    assert ("are level" in page.text, "metrics disagree" in page.text) == (len(winners) > 1, not winners)
    for names, metric in re.findall(r'\. ("[^.]*") leads? in ([\w ]+),', page.text):
        assert re.findall(r'"(\w)"', names) == leaders[metric[0].upper() + metric[1:]]
    gaps = page.table("Answer")
    for row in gaps:
        p, (_, *ends) = numbers(row["Holm's p-value"])[0], numbers(row["Gap (95% interval)"])
        assert ("is better" in row["Answer"]) == (p < 0.05)
        assert ("interval" in row["Answer"]) == (bool(ends) and (p < 0.05) == (ends[0] <= 0 <= ends[1]))
    if "Its lead is more than chance" in page.text:
        won = Counter(row["Answer"].split(",")[0].rstrip(".") for row in gaps)
        metric = re.search(r"does best, with an? (.*?) of", page.text)[1]
        assert won[f'"{winners[0]}" is better in {metric}'] == len(odds) - 1


@pytest.mark.parametrize("seed", range(60))
def test_a_ranking_gives_one_answer_for_each_pair(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(np.arange(5) * rng.uniform(0, 0.8), size=(int(rng.integers(6, 25)), 5)).round(1)
    if seed % 4 == 0:
        scores[:, 3] = scores[:, 4]
    frame = pl.DataFrame(scores, list("vwxyz")).insert_column(
        0, pl.Series("set", [f"s{at}" for at in range(len(scores))])
    )
    control = "x" if seed % 3 == 0 else None
    printed = str(tenfold.rank(frame, control=control))
    text, lines = " ".join(printed.split()), re.findall(r"(?m)^([ |]*)([v-z]) +(\d\.\d+)$", printed)
    means = {name: float(mean) for _, name, mean in lines}
    beaten = {(a, b) for a, rest in re.findall(r"(?m)^ +([v-z]) beats (.*)", printed) for b in names_in(rest)}
    assert ("Holm" if control is None else "Nemenyi") not in text
    if "no evidence" in text:
        assert not beaten
        assert all("|" in marks for marks, *_ in lines)
        return
    first = re.search(r"ranks first\. (.*?) (ranks first|tie for first)", text)[1]
    assert names_in(first) == [name for name in means if means[name] == min(means.values())]
    assert ("separates no pair" in text) == (not beaten)
    if control:
        tests = re.findall(r"([v-z]) against ([v-z]) +<?([\d.]+)", printed)
        assert beaten == {(a, b) for a, b, p in tests if float(p) < 0.05}
    else:
        reach = float(re.search(r"must be ([\d.]+) apart", text)[1])
        assert beaten == {(a, b) for a, b in combinations(means, 2) if round(means[b] - means[a], 6) >= reach}
    bars = {name: {at for at, mark in enumerate(marks) if mark == "|"} for marks, name, _ in lines}
    for pair in combinations(means, 2):
        if control in (None, *pair):
            assert (pair in beaten) == (not bars[pair[0]] & bars[pair[1]])


@pytest.mark.parametrize("seed", range(12))
def test_an_inspection_names_the_top_of_its_table_and_the_columns_with_gaps(seed):
    frame = made_up(seed, seed / 14, 0.4).with_columns(pl.when(pl.col("r") > -1).then("r"))
    page = Page(tenfold.inspect(frame, "y"))
    level = float(re.search(r"a p-value of ([\d.]+) or more could", page.text)[1])
    clear = {row["Column"]: numbers(row["p-value"])[0] < level for row in page.table("p-value")}
    said = re.search(r"most is said by (.*?)(?:, though (.*?) could be there by luck)?\.", page.text)
    assert bool(said) == any(clear.values())
    if said:
        named = names_in(said[1])
        assert named == page.names("scores")[: len(named)]
        assert [name for name in named if not clear[name]] == (names_in(said[2]) if said[2] else [])
    assert f"in 1 column: r ({frame['r'].null_count()})." in page.text


SKEWED = {
    "lognormal": lambda rng: rng.lognormal(8, 2, 1000),
    "mostly zero": lambda rng: rng.lognormal(3, 1.5, 1000) * (rng.random(1000) < 0.4),
    "counts": lambda rng: rng.zipf(1.6, 1000) * 1.0,
    "far codes": lambda rng: np.where(rng.random(1000) < 0.03, 99_999, rng.normal(50, 10, 1000)),
    "left tail": lambda rng: 1000 - rng.lognormal(0, 1.5, 1000),
    "both tails": lambda rng: rng.standard_cauchy(1000) ** 3,
}


@pytest.mark.parametrize("shape", SKEWED)
@pytest.mark.parametrize("seed", range(3))
def test_a_skewed_column_shows_its_shape_and_no_rare_value(shape, seed):
    values = SKEWED[shape](np.random.default_rng(seed))
    (figure,) = Page(tenfold.inspect(pl.DataFrame({"x": values}))).charts["column:x"]
    ranges, rows = figure["layout"]["xaxis"]["ticktext"], np.rint(1000 * np.array(figure["data"][0]["y"]))
    cuts = [numbers(each)[0] for each in ranges[1:]]
    assert rows.tolist() == np.bincount(np.searchsorted(cuts, values, side="right")).tolist()
    one_value = np.unique(values, return_counts=True)[1].max()
    assert rows.max() <= one_value + 0.6 * (1000 - one_value)
    assert rows[rows > 0].min() >= 5
    assert all(float(f"{cut:.4g}") == cut for cut in cuts)


@pytest.mark.parametrize("seed", range(8))
def test_a_recalibration_that_gains_nothing_says_so(seed):
    model = comparison("plain", "strong")[0].model
    with few_draws():
        done = tenfold.recalibrate(
            model, made_up(seed, 1.3, 0.5 - seed / 25), method=("auto", "slope")[seed % 2]
        )
    printed = str(done)
    before, _, _, after, *_ = numbers(re.search(r"(?m)^  Log loss(.*)", printed)[1])
    text = " ".join(printed.split())
    left = "left as they are" in text
    assert ("gains nothing" in text) == (not left and after >= before)
    assert ("Some folds did choose" in text) == (left and after != before)


@pytest.mark.parametrize("seed", range(4))
def test_a_simulation_subtracts_the_figures_that_it_shows(seed):
    text = run(
        *f"simulate gaussians --models lda --repeats 2 --rows {10 ** (seed + 1)} --seed {seed}".split()
    ).text
    (floor,) = numbers(re.search(r"Bayes error: (\S+)\. ", text)[1])
    _, value, _, _, above = numbers(text.rpartition("Above Bayes lda")[2])
    assert above == pytest.approx(value - floor)
    assert (f"lda is {above:.1f} points above" if above > 0 else "lda is level with") in text


def test_a_level_that_a_branch_lacks_is_not_in_its_name():
    rows = [
        ("window", "float", "f"),
        ("window", "plain", "p"),
        ("other", None, "lamp"),
        ("other", None, "jar"),
    ]
    classes = pl.DataFrame(rows * 30, ["use", "process", "type"], orient="row")
    frame = classes.with_columns(x=np.arange(120) % 4 + np.random.default_rng(0).normal(0, 0.3, 120))
    with few_draws():
        page = Page(compare(frame, None, hierarchy="use,process,type", models="lda", folds=2))
    named = [row["Class"] for row in page.table("Class")]
    assert named == ["other", "window", "other", "float", "plain", "jar", "lamp", "f", "p"]
