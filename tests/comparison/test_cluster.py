import os
import socket
import time
from pathlib import Path

import distributed
import numpy as np
import polars as pl
import pytest
from distributed import Client
from own_estimators import CrashesOnce
from polars.testing import assert_frame_equal
from support import blobs, compare, local_cluster, messages, numbers_of, parquet_folder, row_of, run

import tenfold
from tenfold.comparison import all_rows
from tenfold.workers import cluster

OPTIONS = {"models": "logistic,tree,svm,boosting,blend", "folds": 4}


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as local, Client(local, set_as_default=False) as connected:
        yield connected


@pytest.mark.slow
def test_a_cluster_gives_the_local_numbers(client):
    local = tenfold.compare("example:credit", **OPTIONS, jobs=1)
    by_client = tenfold.compare("example:credit", **OPTIONS, scheduler=client)
    words = ("--models", OPTIONS["models"], "--folds", 4, "--json", "--out", "run")
    by_address = run("compare", "example:credit", *words, "--scheduler", client.scheduler.address).json
    assert numbers_of(local.summary) == numbers_of(by_client.summary) == numbers_of(by_address)
    assert (
        tenfold.load_model("run").predict_proba("example:credit")
        == local.model.predict_proba("example:credit")
    ).all()


@pytest.mark.slow
def test_a_worker_killed_mid_run_loses_nothing(client):
    models = ["logistic", {"once": CrashesOnce(str(Path("crashed").resolve()))}]
    survived = compare(blobs(), models=models, scheduler=client)
    assert Path("crashed").exists()
    assert row_of(survived, "once")["status"] == "ok"
    assert numbers_of(survived.summary) == numbers_of(compare(blobs(), models=models).summary)


@pytest.mark.slow
def test_waiting_by_address_blocks_and_notices_that_the_workers_are_gone(monkeypatch):
    waits = []
    monkeypatch.setattr(cluster, "wait", lambda *given: waits.append(given) or distributed.wait(*given))
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    with (
        local_cluster(1, processes=False, protocol="tcp") as local,
        cluster.connected(local.scheduler_address) as by_address,
    ):
        stranded = by_address.submit(int, resources={"absent": 1})
        local.scale(0)
        with pytest.raises(tenfold.TenfoldError, match="has no workers"):
            list(cluster.as_finished(by_address, [stranded], time.monotonic() + 60))
    assert 1 <= len(waits) < 20


@pytest.mark.slow
def test_a_shared_value_outlasts_the_memory_manager_and_is_then_removed(client):
    def held(dask_worker):
        return sum(name.startswith("tenfold") for name in dask_worker.plugins)

    client.wait_for_workers(2)
    killed = Client(client.scheduler.address, set_as_default=False)
    client.register_plugin(cluster._Held("left behind"), f"tenfold {killed.id} 1")
    killed.close()
    with cluster.on_every_worker(client, [7]) as submit:
        client.amm.run_once()
        assert list(client.run(held).values()) == [1, 1]
        assert [submit(sum, workers=[each]).result() for each in client.nthreads()] == [7, 7]
    assert list(client.run(held).values()) == [0, 0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tenfold", "numpy", "scipy", "polars"])
def test_workers_with_another_version_are_refused(client, name):
    other = Path(f"elsewhere/{name}-0.0.1.dist-info")
    other.mkdir(parents=True)
    (other / "METADATA").write_text(f"Name: {name}\nVersion: 0.0.1\n")
    client.wait_for_workers(2)
    client.run(lambda folder: __import__("sys").path.insert(0, folder), str(other.parent.resolve()))
    try:
        with pytest.raises(tenfold.TenfoldError, match=rf"has {name} 0\.0\.1"):
            compare(blobs(), scheduler=client, out="run")
    finally:
        client.run(lambda: __import__("sys").path.pop(0))
    assert not Path("run").exists()


@pytest.mark.slow
def test_an_unreachable_scheduler_gets_a_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held but not listening, so nothing else can be at this address
        ran = run("compare", "example:iris", "--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert (ran.code, "No Dask scheduler answers" in ran.said) == (2, True)


def chequered(rows, seed=0):
    """No line separates the classes, and x2 raises the odds of "yes"."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 3))
    odds = 3 * values[:, 0] * values[:, 1] + values[:, 2] - 1
    return pl.DataFrame({f"x{at}": values[:, at] for at in range(3)}).with_columns(
        amount=rng.uniform(1, 9, rows),
        shop=pl.Series([f"s{code}" for code in rng.integers(20, size=rows)]),
        y=np.where(odds > rng.logistic(size=rows), "yes", "no"),
    )


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", 12_000)


@pytest.mark.slow
@pytest.mark.usefixtures("small_parts")
def test_boosting_on_all_rows_is_an_ordinary_model(client):
    folder, new = parquet_folder(chequered(12_000).sort("y")), chequered(3000, seed=1)
    new.write_csv("new.csv")
    words = ("--target", "y", "--models", "logistic", "--sample", 1000, "--monotone", "x2=up", "--out", "run")
    asked = ("--cost", "yes=amount", "--cost", "no=2", "--test", "new.csv", "--json")
    verdict = run("compare", folder, *words, *asked, "--scheduler", client.scheduler.address).json["verdict"]
    unsampled, fitted = verdict["unsampled"], verdict["unsampled"]["all_rows"]
    assert (verdict["delivered"], fitted["chosen"]) == ("boosting(all rows)", True)
    assert verdict["best"] == "boosting(all rows)"
    assert fitted["rows"] + unsampled["rows"] + 1000 == 12_000
    loss = unsampled["estimates"]["log_loss"]
    assert loss["high"] < fitted["other"]["log_loss"]["low"]
    assert verdict["test"]["estimates"]["log_loss"]["value"] == pytest.approx(loss["value"], abs=0.05)

    model, stored = tenfold.load_model("run/model.tenfold"), tenfold.load_run("run")
    assert stored.model.name == model.name == "boosting(all rows)"
    assert "boosting(all rows)" in stored.report("again.html").read_text("utf-8")
    raised = model.predict_proba(new.with_columns(pl.col("x2") + 0.5))[:, 1]
    assert (raised >= model.predict_proba(new)[:, 1] - 1e-12).all()
    expected = model.predict_proba(new) * np.column_stack([np.full(3000, 2), new["amount"]])
    assert ((model.predict(new) == "yes") == (expected[:, 1] > expected[:, 0])).all()
    checked = tenfold.check(model, new, require="no_drift").summary
    assert (checked["promised"]["log_loss"], checked["requirements"][0]["met"]) == (
        verdict["estimates"]["log_loss"],
        True,
    )
    assert "reason_1" in model.predict_table(new.head(3), reasons=1, coverage=0.9)

    Path("run/model.tenfold").unlink()
    assert run("predict", "run", "new.csv").code == 2  # the sample's winner must not pass for it


@pytest.mark.slow
@pytest.mark.usefixtures("small_parts")
def test_the_samples_winner_stays_where_it_is_better(client):
    table = blobs(9000, classes=("a", "b", "c"), separation=1).sort("y")  # so some parts lack a class
    verdict = compare(parquet_folder(table), sample=3000, scheduler=client).verdict
    assert (verdict.delivered, verdict.unsampled["all_rows"]["chosen"]) == ("logistic", False)
    ours, other = verdict.unsampled["estimates"], verdict.unsampled["all_rows"]["other"]
    assert other["log_loss"]["value"] == pytest.approx(ours["log_loss"]["value"], abs=0.1)


@pytest.mark.slow
@pytest.mark.usefixtures("small_parts")
def test_no_row_of_a_group_that_is_scored_reaches_the_fit(client):
    rng = np.random.default_rng(0)
    groups = pl.DataFrame({"g": range(600), "x": rng.normal(size=600), "y": rng.choice(["a", "b"], 600)})
    folder = parquet_folder(pl.concat([groups] * 20))
    unsampled = compare(folder, group="g", sample=2000, scheduler=client).verdict.unsampled
    for estimates in (unsampled["estimates"], unsampled["all_rows"]["other"]):
        assert estimates["log_loss"]["value"] > 0.65


@pytest.mark.slow
@pytest.mark.usefixtures("small_parts")
def test_boosting_on_all_rows_sees_no_row_later_than_those_it_is_scored_on(client):
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(100), 80)
    # Each day has a class, which any other row of that day would give away.
    table = pl.DataFrame({"day": day, "x": day * 37 % 100, "y": rng.choice(["a", "b"], 100)[day]})
    result = compare(parquet_folder(table), time="day", folds=2, sample=2000, scheduler=client)
    assert row_of(result, "boosting(all rows)")["scores"]["accuracy"] < 0.7
    assert result.verdict.unsampled["all_rows"]["rows"] + 2000 + result.verdict.unsampled["rows"] == 8000


@pytest.mark.slow
@pytest.mark.usefixtures("small_parts")
def test_boosting_on_all_rows_keeps_the_gap(client):
    day = np.repeat(np.arange(100), 80)
    # From day 60 on, x has new values, which only a row of those days can teach.
    table = pl.DataFrame(
        {"day": day, "x": day // 60 * 2 + day % 2, "y": np.where(day < 60, day % 2, 1 - day % 2)}
    )
    options = {"time": "day", "validation": "holdout", "test_share": 0.1, "sample": 2000, "scheduler": client}
    result = compare(parquet_folder(table), gap=15, **options)
    assert row_of(result, "boosting(all rows)")["scores"]["accuracy"] <= 0.7  # with no gap it is 1
    assert result.verdict.unsampled["all_rows"]["rows"] + 2000 == 76 * 80


@pytest.mark.slow
@pytest.mark.usefixtures("small_parts")
def test_predicting_on_a_cluster_keeps_the_partitions_and_the_order(client):
    table = chequered(6000).with_columns(year=2020 + pl.int_range(6000) // 2500, id=pl.int_range(6000))
    table.write_parquet("table", partition_by="year")
    compare(table.head(500), drop="id,year", out="run")
    words = ("predict", "run", "table", "--copy", "id", "--scheduler", client.scheduler.address)
    assert run(*words, "--out", "scored").code == 0
    assert sorted(path.name for path in Path("scored").iterdir()) == ["year=2020", "year=2021", "year=2022"]
    written = pl.concat(map(pl.read_parquet, sorted(Path("scored").rglob("*.parquet"))))
    assert_frame_equal(written, tenfold.load_model("run").predict_table(table, copy="id"))
    for more, said in [
        (("--out", "scored"), "not an empty folder"),
        (("--out", "table/scored"), "part of the table"),
        ((), "Name it"),
        (("--out", "other", "--copy", "absent"), 'no column "absent"'),
    ]:
        refused = run(*words, *more)
        assert (refused.code, said in refused.said) == (2, True)
    assert not list(Path().glob("*other*"))


@pytest.mark.slow
@pytest.mark.usefixtures("small_parts")
def test_workers_that_are_too_small_are_not_tried(client, monkeypatch):
    monkeypatch.setattr(all_rows, "CELL_BYTES", 10**12)
    result = compare(parquet_folder(chequered(6000)), sample=500, scheduler=client)
    assert "each worker would need" in messages(result, "not_all_rows")[0]
    assert result.verdict.unsampled["rows"] == 5500


@pytest.mark.slow
@pytest.mark.usefixtures("small_parts")
def test_a_worker_killed_while_boosting_leaves_the_samples_model(client):
    def die_in_training():
        import lightgbm

        lightgbm.Booster.update = lambda *given, **named: os._exit(1)

    client.wait_for_workers(2)
    client.run(die_in_training, workers=sorted(client.nthreads())[:1])
    result = compare(parquet_folder(chequered(6000)), sample=500, scheduler=client)
    assert "a worker was lost" in messages(result, "not_all_rows")[0]
    assert (result.model.name, result.verdict.unsampled["rows"]) == (result.verdict.best, 5500)
    assert compare(chequered(6000), models="boosting", scheduler=client).verdict.beats_baseline
