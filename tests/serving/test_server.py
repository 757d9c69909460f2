"""The command, as a real process on a real socket."""

import http.client
import json
import os
import shutil
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from servers import serving
from support import compare, few_draws, mixed, run, run_apart

ROW = {"size": 1.5, "flag": "yes", "colour": "red", "day": "2024-01-05", "whole": 2}


@pytest.fixture(scope="module")
def models():
    with few_draws():
        table = mixed().select(*ROW, "two")
        return [compare(table, "two", models=name, folds=2).model for name in ("logistic", "tree")]


@pytest.fixture(autouse=True)
def live(models, in_scratch_folder, monkeypatch):
    monkeypatch.delenv("TENFOLD_TOKEN", raising=False)
    models[0].save("live.tenfold")


@pytest.mark.slow
def test_it_loads_no_library_that_trains_writes_no_cell_and_finishes_its_request_on_sigterm():
    untidy = json.dumps([ROW, ROW | {"colour": "Zanzibar", "size": "2.5", "whole": None}]).encode()
    with (
        Path("errors").open("w") as errors,
        serving("live.tenfold", python=["-Ximporttime"], stderr=errors) as server,
    ):
        assert server.address.startswith("http://127.0.0.1:")
        url = f"{server.address}/predict"
        assert httpx2.post(f"{url}?Zanzibar=1", json=ROW, timeout=60).status_code == 422
        assert httpx2.post(url, json=ROW | {"size": ["Zanzibar"]}).status_code == 422
        assert httpx2.get(f"{server.address}/openapi.json").status_code == 200
        connection = http.client.HTTPConnection(server.address.removeprefix("http://"))
        headers = {"Content-Type": "application/json", "Content-Length": str(len(untidy))}
        connection.request("POST", "/predict", untidy[:10], headers)
        assert httpx2.get(f"{server.address}/health").status_code == 200
        server.terminate()
        connection.send(untidy[10:])
        assert "Zanzibar" in json.load(connection.getresponse())["predictions"][1]["warnings"][-1]
        connection.close()
        server.wait(60)
    printed = Path("errors").read_text().splitlines()
    assert [line for line in printed if not line.startswith("import time:")] == []
    loaded = {line.split("|")[-1].strip() for line in printed}
    assert "onnxruntime" in loaded and not loaded & {"sklearn", "scipy", "lightgbm", "pandas"}
    assert sorted(each.name for each in Path().iterdir()) == ["errors", "live.tenfold"]


@pytest.mark.slow
def test_several_workers_lose_no_request_and_mix_no_lines_across_a_swap(models):
    environment = os.environ | {"TENFOLD_TOKEN": "s3cret\n"}
    with serving("live.tenfold", "--workers", 2, "--log", "served.jsonl", env=environment) as server:
        assert httpx2.get(f"{server.address}/health", timeout=120).status_code == 401

        def ask(caller):
            sent, ids, deadline = [], [], time.monotonic() + 120
            with httpx2.Client(headers={"Authorization": "Bearer s3cret"}, timeout=120) as client:
                while models[1].id not in ids and time.monotonic() < deadline:
                    rows = [ROW | {"id": f"{caller}.{len(ids)}.{at}", "note": "x" * 5000} for at in range(3)]
                    ids.append(client.post(f"{server.address}/predict", json=rows).json()["model_id"])
                    sent += [(row["id"], ids[-1]) for row in rows]
                    if (caller, len(ids)) == (0, 5):
                        models[1].save("live.tenfold")
            assert ids[-1] == models[1].id
            return sent

        with ThreadPoolExecutor(4) as callers:
            sent = [each for own in callers.map(ask, range(4)) for each in own]
    lines = map(json.loads, Path("served.jsonl").read_text().splitlines())
    assert sorted((line["id"], line["model_id"]) for line in lines) == sorted(sent)
    assert {model_id for _, model_id in sent} == {each.id for each in models}


@pytest.mark.slow
def test_requests_made_from_its_document_get_the_answers_that_it_describes():
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with serving("live.tenfold", "--log", "served.jsonl") as server:
        ran = run_apart(
            *("run", f"{server.address}/openapi.json", "--checks", checks, "--phases", "fuzzing"),
            *("--seed", 1, "--max-examples", 30, "--suppress-health-check", "all"),
            python=("-m", "schemathesis.cli"),
        )
    assert ran.code == 0, ran.out
    assert run("check", "live.tenfold", "served.jsonl", "--json").json["rows"] > 0


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = run("serve", "live.tenfold", "--port", port := taken.getsockname()[1])
    assert ran.code == 2 and f"Cannot listen on port {port}" in ran.said


@pytest.mark.parametrize("token", [None, " "])
def test_another_host_is_refused_without_a_token(monkeypatch, token):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It began to listen."))
    if token:
        monkeypatch.setenv("TENFOLD_TOKEN", token)
    ran = run("serve", "live.tenfold", "--host", "0.0.0.0")
    assert ran.code == 2 and "TENFOLD_TOKEN" in ran.said


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "`web` extra" in run("serve", "live.tenfold").said


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["absent.tenfold"], "There is no model"),
        (["live.tenfold", "--log", "copy.tenfold"], "is not a log"),
        (["live.tenfold", "--log", "absent/served.jsonl"], "Cannot write"),
        (["live.tenfold", "--workers", 0], "--workers must be"),
    ],
)
def test_a_bad_start_is_an_error_and_harms_no_file(words, said):
    shutil.copy("live.tenfold", "copy.tenfold")
    ran = run("serve", *words, "--port", 0)
    assert (ran.code, ran.out) == (2, "") and said in ran.said
    assert Path("copy.tenfold").read_bytes() == Path("live.tenfold").read_bytes()
