import socket
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from own_estimators import CrashesOnce
from support import blobs, compare, numbers_of, row_of, run

import tenfold
from tenfold.validation import cluster

OPTIONS = {"models": "logistic,tree,svm,boosting,blend", "folds": 4}


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as local, Client(local) as connected:
        yield connected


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


def test_a_worker_killed_mid_run_loses_nothing(client):
    models = ["logistic", {"once": CrashesOnce(str(Path("crashed").resolve()))}]
    survived = compare(blobs(), models=models, scheduler=client)
    assert Path("crashed").exists()
    assert row_of(survived, "once")["status"] == "ok"
    assert numbers_of(survived.summary) == numbers_of(compare(blobs(), models=models).summary)


def test_workers_with_another_version_are_refused(client):
    other = Path("elsewhere/tenfold-0.0.1.dist-info")
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Name: tenfold\nVersion: 0.0.1\n")
    client.wait_for_workers(2)
    client.run(lambda folder: __import__("sys").path.insert(0, folder), str(other.parent.resolve()))
    try:
        with pytest.raises(tenfold.TenfoldError, match=r"has tenfold 0\.0\.1"):
            compare(blobs(), scheduler=client, out="run")
    finally:
        client.run(lambda: __import__("sys").path.pop(0))
    assert not Path("run").exists()


def test_an_unreachable_scheduler_gets_a_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held but not listening, so nothing else can be at this address
        ran = run("compare", "example:iris", "--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert (ran.code, "No Dask scheduler answers" in ran.said) == (2, True)
