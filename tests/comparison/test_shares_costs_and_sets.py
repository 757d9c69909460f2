"""Thresholds for a precision or a share, the top rows, costs by row, and sets of classes."""

from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import pytest
from support import blobs, compare, held_out, messages, run, score_of, with_counts

import tenfold
from tenfold.data.reading import read_table
from tenfold.data.source import Sliced


def loans(rows=800, seed=0):
    table = blobs(rows, ("good", "bad"), separation=1.5, seed=seed)
    return table.with_columns(
        Amount=np.exp(np.random.default_rng(seed + 99).normal(5, 1, rows)).round(), id=pl.int_range(rows)
    )


@pytest.mark.slow
def test_a_share_is_flagged_and_a_precision_reached():
    new = loans(5000, 1)
    result = compare(loans(2000), positive="bad", drop="id", threshold="share=0.1", out="run")
    assert result.verdict.estimates.positive_rate.value == pytest.approx(0.1, abs=0.01)
    assert (result.model.predict(new) == "bad").mean() == pytest.approx(0.1, abs=0.02)
    precise = compare(loans(2000), positive="bad", drop="id", threshold="precision=0.9").model
    for model in (precise, tenfold.load_model("run").with_rule(threshold="precision=90%")):
        assert (new["y"].filter(model.predict(new) == "bad") == "bad").mean() == pytest.approx(0.9, abs=0.03)


def test_a_precision_out_of_reach_is_said():
    table = pl.DataFrame({"x": [0, 1] * 100, "y": ["a"] * 140 + ["a", "b"] * 30})
    result = compare(
        table, threshold="precision=0.99", models="tree(prune=false)", deliver="tree(prune=false)"
    )
    assert "No threshold reaches a precision of 0.99" in messages(result, "unreached_goal")[0]
    with pytest.raises(tenfold.TenfoldError, match="Ask for a lower one"):
        result.model.with_rule(threshold="precision=0.99")


@pytest.mark.parametrize("top", [5, 5000])
def test_the_top_rows_whatever_the_batches(top, monkeypatch):
    model = compare(loans(), positive="bad", drop="id").model
    new = pl.concat([loans(200, 1)] * 2).with_columns(id=pl.int_range(400))
    wanted = (
        model.predict_table(new, copy="id", reasons=1)
        .sort("p_bad", descending=True, maintain_order=True)
        .head(top)
    )
    monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", 64 * new.width)
    batches = Sliced(read_table(new))
    assert len(list(batches.tables())) == 7
    found = model.predict_table(batches, top=top, reasons=1)
    assert sorted(found["row"] % 200) == sorted(wanted["id"] % 200)
    assert found["p_bad"].to_numpy() == pytest.approx(wanted["p_bad"].to_numpy())
    assert found["reason_1"].equals(wanted["reason_1"])


COSTS = ["bad=0.6*amount", "good=20"]


def cheapest(table, amounts):
    return np.where(table["p_bad"] * 0.6 * amounts > table["p_good"] * 20, "bad", "good")


def spent(truth, decided, amounts):
    return float(np.mean((truth != decided) * np.where(truth == "bad", 0.6 * amounts, 20)))


@pytest.mark.slow
@pytest.mark.parametrize("drop", ["id", "id,Amount"])
def test_costs_by_row_decide_rank_and_are_scored(drop):
    table, new = loans(), loans(300, 1)
    fresh = compare(table, cost=COSTS, drop=drop, test=new, out="run")
    assert ("Amount" in fresh.model.features) == (drop == "id")
    for result in (fresh, tenfold.load_run("run")):
        held = held_out(result)
        assert held["prediction"].to_list() == cheapest(held, table["Amount"]).tolist()
        wanted = spent(held["truth"].to_numpy(), held["prediction"].to_numpy(), table["Amount"].to_numpy())
        assert score_of(result, "logistic", "cost") == pytest.approx(wanted)
        assert result.metrics("logistic").filter(metric="cost")["value"][0] == pytest.approx(wanted)
        assert result.verdict.estimates.cost.low < wanted < result.verdict.estimates.cost.high
        assert result.verdict.guesses.cost == {"value": pytest.approx(10), "answer": "bad"}
        decided = result.model.predict(new)
        assert decided.tolist() == cheapest(result.model.predict_table(new), new["Amount"]).tolist()
        wanted = spent(new["y"].to_numpy(), decided, new["Amount"].to_numpy())
        assert result.verdict.test.estimates.cost.value == pytest.approx(wanted)
        assert result.test_set.metrics().filter(metric="cost")["value"][0] == pytest.approx(wanted)
    assert fresh.model.predict(new.row(3, named=True))[0] == decided[3]
    assert tenfold.check("run", new).summary.observed.cost.value == pytest.approx(wanted)
    scored = fresh.model.predict_table(new, copy="y,Amount")
    assert tenfold.evaluate(
        scored, "y", score="p_bad", cost=COSTS
    ).summary.models.p_bad.cost.value == pytest.approx(wanted)


@pytest.mark.parametrize("drop", ["id", "id,Amount"])
def test_costs_by_row_survive_export_and_a_gap_takes_the_mean(drop):
    model = compare(loans(), cost=COSTS, drop=drop).model
    new = loans(300, 1).with_columns(Amount=pl.when(pl.col("id") % 30 > 0).then("Amount"))
    with pytest.warns(tenfold.TenfoldWarning, match="no number in 10 rows"):
        table = model.predict_table(new)
    wanted = cheapest(table, new["Amount"].fill_null(loans()["Amount"].mean())).tolist()
    assert table["prediction"].to_list() == wanted
    model.export("m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    inputs = {each.name: new[each.name].to_numpy()[:, None] for each in session.get_inputs()}
    assert session.run(["prediction"], inputs)[0].tolist() == wanted
    model.export("m.sql", "sql", table="loans", copy="id")
    new.write_csv("new.csv")
    database = duckdb.connect()
    database.execute("CREATE TABLE loans AS FROM 'new.csv'")
    with open("m.sql", encoding="utf-8") as query:  # noqa: PTH123
        assert [row[1] for row in sorted(database.execute(query.read()).fetchall())] == wanted


def test_predict_takes_costs_by_row_and_bad_ones_are_refused():
    loans().write_csv("t.csv")
    compare("t.csv", drop="id,Amount", out="run")
    table = run("predict", "run", "t.csv", "--cost", "bad=Amount*0.6", "--cost", "good=20").table
    assert (
        table["prediction"].to_list()
        == cheapest(table.drop("prediction").cast(pl.Float64), loans()["Amount"]).tolist()
    )
    assert "Did you mean `Amount`?" in run("predict", "run", "t.csv", "--cost", "bad=Amont").said
    with pytest.raises(tenfold.TenfoldError, match=r'"x1" is empty, negative or not a number'):
        compare(loans(), cost="bad=x1")


def test_sets_hold_the_truth_of_each_class_as_often_as_asked_and_are_never_empty():
    counts = {"a": 2400, "b": 1200, "c": 240}
    result = compare(with_counts(counts, separation=1.2), out="run")
    new = with_counts(dict.fromkeys(counts, 4000), separation=1.2, seed=1)
    for coverage in (0.5, 0.9, 0.99):
        table = tenfold.load_model("run").predict_table(new, copy="y", coverage=coverage)
        members, probabilities = (table.select(f"^{start}_.*$").to_numpy() for start in ("in", "p"))
        assert members.any(axis=1).all()
        least = []
        for name, rows in counts.items():
            covered = table.filter(y=name)[f"in_{name}"].mean()
            assert covered > coverage - 2.5 * np.sqrt(coverage * (1 - coverage) * (1 / rows + 1 / 4000))
            of_truth = held_out(result).filter(truth=name)[f"p_{name}"].sort()
            least.append(of_truth[int((rows + 1) * (1 - coverage)) - 1])
        conformal = probabilities >= least
        assert (members == conformal)[conformal.any(axis=1)].all()


def test_a_model_of_format_2_says_that_its_sets_may_miss_a_class():
    folder = Path(__file__).parents[1] / "stored/format_2"
    ran = run("predict", folder / "models/lda.tenfold", folder / "rows.csv", "--coverage", 0.5)
    assert "a rare class may get far less" in ran.said
    assert ran.table.filter(in_bad="0", in_good="0").is_empty()


def test_too_few_rows_for_a_coverage_give_every_class_and_the_command_states_its_limits():
    blobs(40).write_csv("t.csv")
    compare("t.csv", out="run")
    ran = run("predict", "run", "t.csv", "--coverage", 0.99)
    assert set(ran.table["in_a"]) == set(ran.table["in_b"]) == {"1"}
    assert "In each class" in ran.said
    assert run("predict", "run", "t.csv", "--coverage", 90).code == 2
