"""What a check comes to, on synthetic tables: its headline, its gates, its periods and its next steps."""

import json
import re
import shlex
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from related import shop
from sklearn.metrics import log_loss, roc_auc_score
from support import QUICK, compare, few_draws, messages, run

import tenfold
from tenfold.data.reading import read_table
from tenfold.inference.intervals import Estimate
from tenfold.inference.paired import GapTest
from tenfold.inference.subgroups import periods_of
from tenfold.monitoring.drift import ASKED, decision_shift
from tenfold.monitoring.outcome import contest_of

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")


@pytest.fixture(autouse=True)
def _few_draws():
    with few_draws():
        yield


def loans(rows=1200, seed=1, strength=1.0, intercept=-1.0):
    """The labels are "y", of two classes, "grade", of three, and the answers "late" and "large"."""
    rng = np.random.default_rng(seed)
    main, second = rng.normal(size=(2, rows))
    odds = strength * (1.6 * main + 0.6 * second) + intercept + rng.logistic(size=rows)
    return pl.DataFrame(
        {
            "income": np.exp(4.8 - main / 2).round(2),
            "debt": (second + 5).round(3),
            "job": rng.choice(["fixed", "own", "part"], rows),
            "y": np.where(odds > 0, "bad", "good"),
            "grade": np.array(["a", "b", "c"])[np.digitize(odds, [-2, 0])],
            "late": (odds > 0) * 1,
            "large": (strength * 2 * second + intercept + rng.logistic(size=rows) > 0) * 1,
        }
    )


TASKS = {
    "two": {"target": "y", "drop": "grade,late,large"},
    "costs": {"target": "y", "drop": "grade,late,large", "cost": "bad=0.5*debt"},
    "aim": {"target": "y", "drop": "grade,late,large", "metric": "f1", "threshold": "recall=0.8"},
    "classes": {"target": "grade", "drop": "y,late,large"},
    "labels": {"target": None, "labels": "late,large", "drop": "y,grade"},
}


@cache
def trained(task="two", rows=1500, seed=0):
    return compare(loans(rows, seed), folds=3, **TASKS[task])


def said(result):
    return " ".join(result._text().split())


def gates(summary):
    return {each["requirement"]: each["value"] for each in summary.requirements}


def actions(summary):
    return [each["action"] for each in summary.outcome.next_steps]


LABELS = ["y", "grade", "late", "large"]
BLANK = pl.lit(None, pl.Float64).alias("income")
# The rows, then what the check may come to, and its last step.
CASES = {
    "unchanged": (lambda seed: loans(seed=seed), {"as_promised", "better"}, {"keep"}),
    "blank": (lambda seed: loans(seed=seed).with_columns(BLANK), {"worse", "guessing"}, {"compare_again"}),
    "prior": (lambda seed: loans(2000, seed, intercept=-2), {"miscalibrated"}, {"recalibrate"}),
    "backwards": (lambda seed: loans(600, seed, strength=-1), {"guessing"}, {"compare_again"}),
    "14 rows": (lambda seed: loans(14, seed), {"too_few_rows"}, {"wait"}),
    "no labels": (lambda seed: loans(300, seed).drop(LABELS), {"no_labels"}, {"wait"}),
}
HEADLINES = {
    "better": "does better than was promised",
    "as_promised": "does as was promised, within chance",
    "miscalibrated": "its probabilities are off",
    "worse": "does worse than was promised, by more",
    "guessing": "no better than guessing",
    "too_few_rows": "Too few rows to tell whether the model",
    "weak_promise": "too few training rows",
    "no_labels": "have no labels",
}


def assert_all_agree(result):
    found, text = result.summary, said(result)
    outcome, gate = found.outcome, gates(found)
    assert [name for name, words in HEADLINES.items() if words in text] == [outcome.performance]
    shifts = [each["drifted"] for each in (*found.drift, found.score_drift, found.decision_drift)]
    assert outcome.drifted is (True if True in shifts else None if None in shifts else False)
    assert gate["no_drift"] is (None if outcome.drifted is None else not outcome.drifted)
    assert ("No drift was found" in text) == (gate["no_drift"] is True)
    assert ("have drifted from" in text) == (gate["no_drift"] is False)
    assert (actions(found)[0] == "mend_source") == any(each["drifted"] for each in found.drift)
    assert gate["beats_baseline"] is found.beats_baseline
    assert all(each["met"] <= (each["value"] is not None) for each in found.requirements)
    sides = [found.changes.get(name, {}).get("beyond_chance") for name in outcome.judged_by]
    if outcome.performance in ("as_promised", "better"):
        assert found.beats_baseline
        assert found.labelled >= 100
        assert ("worse" in sides, outcome.miscount, outcome.overconfident) == (False, None, False)
    assert (actions(found)[-1] == "keep") == (outcome.performance in ("as_promised", "better"))
    if outcome.performance == "worse":
        assert "worse" in sides
    if outcome.performance == "guessing":
        assert found.beats_baseline is False
    if found.beats_baseline is False:
        assert "for guessing from the class shares" in text
    if found.labelled < 20:
        assert gate["beats_baseline"] is gate["log_loss<99"] is None
    if miscount := outcome.miscount:
        assert f"{miscount.observed:.1%} of the rows" in text
    if found.observed and "log_loss" in outcome.judged_by:
        assert f"its log loss is {found.observed.log_loss.value:.3f}" in text
    line = re.search(r'Decisions(.*?): ([\d.]+)% of the rows are called "\w+", against ([\d.]+)%', text)
    if abs(float(line[2]) - float(line[3])) > 10.1:
        assert line[1] in (" drifted", ", of which the rows are too few to tell")


def checked(model, rows, **options):
    return tenfold.check(model, rows, require="no_drift,beats_baseline,log_loss<99", **options)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_headline_json_gates_and_next_step_agree(task):
    for seed, (case, (rows, performances, steps)) in enumerate(CASES.items(), 10 * len(task)):
        result = checked(trained(task), rows(seed))
        assert_all_agree(result)
        assert result.summary.outcome.performance in performances, case
        assert actions(result.summary)[-1] in steps, case


@pytest.mark.slow
def test_they_agree_whatever_the_sizes_and_the_change():
    rng, seen = np.random.default_rng(0), set()
    for seed in range(1, 21):
        model = trained(rows=int(rng.choice([40, 150, 1500])))
        size, strength, intercept = (rng.choice(each) for each in ([25, 110, 500], [0, 0.6, 1, 1], [-2, -1]))
        rows = loans(size, seed, strength, intercept).with_columns(pl.col("income") * rng.choice([1, 1, 0.7]))
        assert_all_agree(result := checked(model, rows))
        seen.add(result.summary.outcome.performance)
    assert len(seen) >= 5


def test_a_fall_in_ranking_leads_though_accuracy_holds():
    model = compare(loans(3000, 0, intercept=-4), folds=3, **TASKS["two"]).model
    rows = loans(3000, intercept=-4).with_columns(BLANK)
    result = tenfold.check(model, rows)
    assert result.summary.changes.accuracy.beyond_chance is None
    assert result.summary.outcome.performance in ("worse", "guessing")
    assert f"its AUC is {roc_auc_score(rows['y'] == 'bad', model.predict_proba(rows)[:, 0]):.3f}" in said(
        result
    )


def test_a_better_accuracy_is_no_praise_where_the_class_has_become_rare():
    rows = loans(3000).filter((pl.col("y") == "good") | (pl.int_range(3000) % 10 == 0))
    result = tenfold.check(trained(), rows)
    assert result.summary.changes.accuracy.beyond_chance == "better"
    assert (result.summary.outcome.performance, result.summary.beats_baseline) == ("miscalibrated", False)
    ratio = (rows["y"] == "bad").mean() / trained().model.predict_proba(rows)[:, 0].mean()
    assert f"observed over expected is {ratio:.2f}" in said(result)


def test_a_wide_promise_hides_no_collapse_and_clears_nothing():
    model = trained(rows=40)
    assert tenfold.check(model, loans(strength=0)).summary.outcome.performance == "guessing"
    found = checked(model, loans(strength=0.6)).summary
    assert (found.outcome.performance, gates(found)["no_drift"]) == ("weak_promise", None)


def test_too_few_rows_meet_no_gate_and_say_so():
    trained().model.save("model.tenfold")
    loans(14).write_csv("few.csv")
    words = ("--against", "model.tenfold", "--require", "no_drift,not_worse,accuracy>0.1")
    ran = run("check", "model.tenfold", "few.csv", *words)
    assert ran.code == 1
    assert ran.said.count("It is undefined, because the rows are too few to tell.") == 3


def test_a_gross_drift_is_found_even_in_few_rows():
    assert checked(trained(), loans(14).with_columns(BLANK)).summary.outcome.drifted is True


@pytest.mark.parametrize(("rows", "drifted"), [(1000, True), (125, None)])
def test_a_share_that_moves_ten_points_is_never_cleared(rows, drifted):
    before, now = np.array([222, 778, 1000]), np.array([0.328, 0.672, 1]) * rows
    shift = decision_shift(before, now, ("bad", "good"), 0, ASKED)
    assert (shift.drifted, shift.message) == (
        drifted,
        '32.8% of the rows are called "bad", against 22.2% in training',
    )


def test_decisions_are_held_to_the_share_that_is_shown_and_not_to_that_of_the_training_rows():
    fitted = trained().model._fitted
    knowing = replace(fitted.memory, decisions=[fitted.memory.decisions[0], [900.0, 600.0, 1500.0]])
    rows = loans().with_columns(pl.col("income") * 0.75)
    shift = tenfold.check(tenfold.Model(replace(fitted, memory=knowing)), rows).summary.decision_drift
    assert shift.training[0] + 0.1 < shift.new[0] < 0.6
    assert shift.drifted


# Periods


def year(seed=1):
    return loans(2400, seed).with_columns(
        day=pl.Series(np.datetime64("2026-01-01") + np.arange(2400) * 365 // 2400)
    )


JULY = pl.col("day").dt.month() == 7


@pytest.mark.parametrize(
    ("column", "changed", "words"),
    [
        ("income", pl.col("income") * 0.7, "2026-07, income: the median fell"),
        ("job", pl.format("j{}", pl.int_range(2400)), "2026-07, job: 100% are new levels"),
    ],
)
def test_one_bad_month_is_named_and_fails_the_gate(column, changed, words):
    rows = year().with_columns(pl.when(JULY).then(changed).otherwise(column).alias(column))
    result = tenfold.check(trained(), rows, time="day", require="no_drift")
    found, july = result.summary, rows.filter(JULY)
    drifted = {each["period"]: [shift["column"] for shift in each["drift"]] for each in found.periods}
    assert drifted == {f"2026-{month:02}": [column] * (month == 7) for month in range(1, 13)}
    assert said(result).startswith(f"The rows of 2026-07 have drifted from those of training, in {column}")
    assert words in said(result)
    assert (gates(found)["no_drift"], actions(found)[0]) == (False, "mend_source")
    assert found.periods[6]["rows"] == len(july)
    assert found.periods[6]["observed"]["log_loss"]["value"] == pytest.approx(
        log_loss(july["y"], trained().model.predict_proba(july))
    )
    chart = next(each for each in result._page().charts() if each.name == "periods:drift")
    assert chart.figures[0]["data"][1]["x"] == [6]


def test_a_month_whose_labels_lost_their_meaning_is_named():
    rows = year().with_columns(y=pl.when(JULY).then(pl.col("y").shuffle(0)).otherwise("y"))
    result = tenfold.check(trained(), rows, time="day")
    assert [each["period"] for each in result.summary.periods if each["worse"]] == ["2026-07"]
    assert result.summary.outcome.performance in ("worse_in_period", "worse")
    assert "worse than was promised in 2026-07: there its AUC is 0." in said(result)


def test_a_steady_year_is_cleared():
    result = tenfold.check(trained(), year(2), time="day", require="no_drift")
    assert (result.summary.outcome.performance, gates(result.summary)["no_drift"]) == ("as_promised", True)


def test_periods_keep_a_bounded_sample_of_the_cells(monkeypatch):
    monkeypatch.setattr("tenfold.evaluation.reservoir.MOST_ROWS", 2000)
    monkeypatch.setattr("tenfold.monitoring.check.CELLS_FOR_PERIODS", 4 * 1000)
    rows = year().with_columns(income=pl.when(~JULY).then("income")).drop(LABELS)
    result = tenfold.check(trained(), rows, time="day")
    assert [each["period"] for each in result.summary.periods if each["drift"]] == ["2026-07"]
    assert "a random 1,000 of the rows" in messages(result, "sampled")[1]


@pytest.mark.parametrize(
    ("hours", "first", "periods"),
    [
        (0.001, "2026-01", 1),
        (0.1, "2026-01-31 22:30", 6),
        (1, "2026-01-31 22:30", 6),
        (5, "2026-01-31 22h", 6),
        (24 * 5, "2026-01-31", 6),
        (24 * 20, "2026-W05", 4),
        (24 * 364, "2026-01", 13),
        (24 * 365 * 5, "2026-Q1", 21),
        (24 * 365 * 20, "2026", 21),
    ],
)
def test_periods_suit_the_length_of_a_log(hours, first, periods):
    start = datetime(2026, 1, 31, 22, 30, tzinfo=UTC)
    times = [
        (start + timedelta(hours=hours) * at / 500).isoformat(timespec="milliseconds") for at in range(500)
    ]
    found = periods_of(pl.Series(times))
    assert (found[0][0], len(found)) == (first, periods)


# Against another model


def test_better_and_not_worse():
    rows, weak = loans(), compare(loans(300, 5), folds=2, target="y", drop="grade,late,large,income")

    def contest(model, other, rows=rows):
        found = tenfold.check(model, rows, against=other, require="better,not_worse").summary
        return found.outcome.against, *gates(found).values(), actions(found)[-1]

    assert contest(trained(), weak) == ("better", True, True, "replace")
    assert contest(weak, trained()) == ("worse", False, False, "keep_other")
    assert contest(trained(), trained()) == ("alike", False, True, "keep_other")
    assert contest(trained(), trained(), rows.head(60)) == ("too_few_rows", None, None, "wait")
    assert contest(trained(), weak, rows.drop(LABELS)) == ("too_few_rows", None, None, "wait")
    with pytest.raises(tenfold.TenfoldError, match="--require better needs another model"):
        tenfold.check(trained(), rows, require="better")


@pytest.mark.parametrize(("high", "contest"), [(0.05, "alike"), (0.15, "too_few_rows")])
def test_not_worse_rules_out_the_loss_of_half_the_lead_over_guessing(high, contest):
    rows = tenfold.check(trained(), loans(300))._checked.predictions  # on which guessing loses about 0.65
    test = GapTest("", "", "log_loss", "", p_value=0.5, difference=Estimate(0.01, 0.02 - high, high))
    assert contest_of(test, rows, Estimate(0.45, 0.4, 0.5)) == contest


@pytest.mark.slow
def test_neither_model_is_scored_on_rows_that_either_was_trained_on():
    theirs, fresh = loans(600, 7), loans(300, 8)
    rival = compare(theirs, models="forest", effort="quick", folds=2, out="rival", **TASKS["two"])
    rows = pl.concat([loans(1500, 0).head(50), theirs, fresh])
    for pair, sign in (((trained(), "rival"), 1), ((rival, trained()), -1)):
        result = tenfold.check(pair[0], rows, against=pair[1])
        found = result.summary
        ours, others = (log_loss(fresh["y"], each.model.predict_proba(fresh)) for each in (trained(), rival))
        assert (found.labelled, found.against.left_out, found.against.unverified) == (300, 650, [])
        assert found.against.difference.value == pytest.approx(sign * (ours - others))
        assert "leave out 650 rows on which either was trained" in said(result)
    with pytest.raises(
        tenfold.TenfoldError, match="600 trained one model or the other, which leaves too few"
    ):
        tenfold.check(trained(), pl.concat([theirs, fresh.head(15)]), against=rival)
    rival.model.save("alone.tenfold")
    result = tenfold.check(trained(), theirs, against="alone.tenfold")
    assert result.summary.against.unverified == ["other"]
    assert "It cannot be told whether the other was trained on these rows" in said(result)


def test_rows_that_are_alike_by_chance_stay_in():
    def coarse(seed):
        return loans(400, seed).select(pl.col("debt").round(), "job", "y")

    first, second = (compare(coarse(seed), folds=2) for seed in (1, 2))
    found = tenfold.check(first, coarse(3), against=second).summary
    assert (found.labelled, found.against.unverified) == (400, ["model", "other"])


def test_training_rows_meet_no_gate():
    found = checked(trained(), loans(1500, 0)).summary
    assert (found.outcome.performance, actions(found)) == ("training_rows", ["wait"])
    assert gates(found) == {"no_drift": True, "beats_baseline": None, "log_loss<99": None}


# Next steps


def run_next_steps(*words):
    """Runs the commands as the terminal shows them, and gives the output of the last."""
    ran, steps = run("check", *words), run("check", *words, "--json").json["outcome"]["next_steps"]
    shown = re.findall(r"(?m)^ +(tenfold .*)", ran.out.replace("\\\n", ""))
    assert [shlex.split(each) for each in shown] == [each["command"] for each in steps]
    for step in steps:
        more = [*QUICK, "--folds", 2] if step["action"] == "compare_again" else []
        ran = run(*step["command"][1:], *more, "--json")
        assert ran.code == 0, ran.err
    return [each["action"] for each in steps], ran.json


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_comparing_again_asks_the_same_question_of_the_same_columns(task):
    trained(task).model.save("it's live.tenfold")
    rows = loans(400, strength=-1).with_columns(pl.col("debt") + 2, pl.lit("x").alias('p, "bad"'))
    rows.write_csv("new; rows.txt", separator="|")
    steps, again = run_next_steps("it's live.tenfold", "new; rows.txt", "--separator", "|")
    first = trained(task).summary
    assert steps == ["mend_source", "compare_again"]
    for key in ("target", "positive", "features"):
        assert again["task"][key] == first["task"][key]
    assert again["metric"] == first["metric"]
    for key in ("goal", "fixed_costs", "cost_factors"):
        assert again["decision"].get(key) == first["decision"].get(key)


@pytest.mark.slow
def test_the_other_steps_run_from_a_database_and_replace_nothing():
    trained().model.save("recalibrated.tenfold")
    tables = {"shifted": loans(intercept=-2), "bare": loans(200).drop(LABELS), "same": loans()}
    with closing(sqlite3.connect("loans.db")) as database, database:
        for name, rows in tables.items():
            database.execute(f"CREATE TABLE {name} ({', '.join(rows.columns)})")
            database.executemany(f"INSERT INTO {name} VALUES ({','.join('?' * rows.width)})", rows.rows())
    words = ("recalibrated.tenfold", "sqlite:///loans.db", "--table")
    assert run_next_steps(*words, "bare")[0] == ["wait"]
    assert run_next_steps(*words, "same")[0] == ["keep"]
    assert run_next_steps(*words, "same", "--against", "recalibrated.tenfold")[0] == ["keep_other"]
    assert run_next_steps(*words, "shifted")[0] == ["recalibrate"]
    assert run_next_steps("recalibrated-2.tenfold", *words[1:], "shifted")[0] == ["keep"]


@pytest.mark.slow
def test_comparing_again_joins_the_same_tables():
    for name, table in (tables := shop()).items():
        table.write_csv(f"{name}.csv")
    first = compare("customers.csv", join="orders.csv on customer at at", as_of="day", folds=2)
    first.model.save("model.tenfold")
    tables["customers"].with_columns(pl.col("y").shuffle(0)).write_csv("new.csv")
    steps, again = run_next_steps("model.tenfold", "new.csv", "--join", "orders.csv")
    assert (steps, again["task"]["features"]) == (["compare_again"], first.summary["task"]["features"])


def test_no_command_holds_a_password_and_no_page_a_folder(monkeypatch):
    rows = iter([read_table(loans(200))])
    monkeypatch.setattr("tenfold.api.checking.checked_rows", lambda *_: (rows, None))
    Path("private").mkdir()
    trained().model.save("private/model.tenfold")
    result = tenfold.check("private/model.tenfold", "postgresql://ann:hunter2@localhost/bank", table="loans")
    assert "tenfold check private/model.tenfold postgresql://localhost/bank --table" in said(result)
    assert "hunter2" not in str(result) + json.dumps(result.summary)
    assert not re.search("private|localhost", repr(result._page().on_page()))


@pytest.mark.slow
def test_the_servers_log_is_checked_as_it_is():
    from tenfold.serving.log import Log

    model, rows = trained().model, loans(300).drop(LABELS).with_columns(pl.col("income") * 100)
    answer = {"prediction": "good", "probabilities": {"bad": 0.1, "good": 0.9}}
    Log.opened(Path("log.jsonl")).add(model, rows.to_dicts(), [answer] * 300)
    model.save("model.tenfold")
    found = run("check", "model.tenfold", "log.jsonl", "--time", "predicted_at", "--json").json
    [period] = found["periods"]
    assert re.fullmatch(r"\d{4}-\d\d", period["period"])
    assert ([each["column"] for each in period["drift"]], found["findings"]) == (["income"], [])
    assert run_next_steps("model.tenfold", "log.jsonl")[0] == ["mend_source", "wait"]
