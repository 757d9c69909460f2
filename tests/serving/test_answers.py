"""The routes, called in this process."""

import json
import os
import shutil
import threading
import warnings
from pathlib import Path

import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from starlette.testclient import TestClient
from support import blobs, compare, few_draws, mixed, run

import tenfold
from tenfold.serving import application as routes
from tenfold.serving import bodies
from tenfold.serving.log import Log
from tenfold.serving.watching import WatchedModel

TABLE = mixed().with_columns(pl.col("day").dt.strftime("%Y-%m-%d"), amount=pl.int_range(240) % 7 + 1.5)
FEATURES = ["size", "flag", "colour", "day", "whole"]
ROW = {"size": 1.5, "flag": "yes", "colour": "red", "day": "2024-01-05", "whole": 2}
ROWS = [
    ROW,
    ROW | {"colour": "mauve"},
    ROW | {"size": "2.5", "whole": None},
    ROW | {"size": "tall"},
    *TABLE.select(FEATURES).head(6).to_dicts(),
]
JSON = {"Content-Type": "application/json"}
TASKS = {
    "binary": (["two"], {"target": "two"}),
    "other": (["two"], {"target": "two", "models": "naive_bayes"}),
    "classes": (["four"], {"target": "four", "models": "tree"}),
    "labels": (["two", "second"], {"target": None, "labels": "two,second"}),
    "hierarchy": (["two", "four"], {"target": None, "hierarchy": "two,four"}),
    "card": (["two"], {"target": "two", "models": "scorecard"}),
    "costs": (["two", "amount"], {"target": "two", "cost": "yes=amount", "drop": "amount"}),
}


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    def fitted(task):
        if not (path := folder / f"{task}.tenfold").exists():
            columns, options = TASKS[task]
            with few_draws():
                compare(TABLE.select(*FEATURES, *columns), folds=2, **options).model.save(path)
        return path

    return fitted


def client_of(model, log=None, token=""):
    watched = model if isinstance(model, WatchedModel) else WatchedModel(Path(model))
    app = routes.application(watched, log and Log.opened(Path(log)), token)
    return TestClient(app, "http://127.0.0.1:8000")


@pytest.fixture
def client(file_of):
    return client_of(file_of("binary"))


def warnings_of(model, row):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict_table([row])
    return [str(each.message) for each in caught]


@pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")
@pytest.mark.parametrize("task", [name for name in TASKS if name != "other"])
def test_it_answers_as_predict_does(file_of, task):
    model, client = tenfold.load_model(file_of(task)), client_of(file_of(task))
    rows = [row | {"amount": [None, 9, 0.1][at % 3]} for at, row in enumerate(ROWS)]
    asked = {"reasons": 2} | ({} if task == "labels" else {"coverage": 0.9})
    answer = client.post("/predict", json=rows, params=asked).json()
    assert answer["model_id"] == model.id
    classes = list(model.classes_)
    for got, line, row in zip(
        answer["predictions"], model.predict_table(rows, **asked).to_dicts(), rows, strict=True
    ):
        reasons = [{"reason": line[f"reason_{n}"], "contribution": line[f"contribution_{n}"]} for n in (1, 2)]
        expected = {
            "probabilities": pytest.approx({name: line[f"p_{name}"] for name in classes}, abs=1e-12),
            "reasons": [each for each in reasons if each["reason"]],
            "warnings": warnings_of(model, row),
        }
        if task == "labels":
            expected |= {"prediction": [n for n in classes if line[n]], "reasons_for": line["reasons_for"]}
        else:
            expected |= {"prediction": line["prediction"], "set": [n for n in classes if line[f"in_{n}"]]}
        if task == "hierarchy":
            expected["levels"] = {"two": line["two"], "four": line["four"]}
        if task == "card":
            expected["points"] = line["points"]
        assert got == expected
    assert "mauve" in str(answer["predictions"][1]["warnings"])
    described = client.get("/openapi.json").json()["components"]["schemas"]["Prediction"]["properties"]
    assert got.keys() == described.keys()


def test_one_object_a_list_of_one_and_keys_in_another_case_agree(client):
    one = client.post("/predict", json=ROW).json()
    assert one["predictions"][0]["reasons"] == one["predictions"][0]["warnings"] == []
    assert client.post("/predict", json=[{key.upper(): cell for key, cell in ROW.items()}]).json() == one
    assert client.post("/predict", json=[]).json()["predictions"] == []


def test_a_model_with_joins_takes_the_derived_columns():
    table = TABLE.select("size", "two").with_row_index("id")
    table.select("id", score=TABLE["whole"]).write_csv("scores.csv")
    with few_draws():
        model = compare(table, "two", join="scores.csv on id", folds=2).model
    model.save("joined.tenfold")
    client, new = client_of("joined.tenfold"), table.head(3)
    answer = client.post("/predict", json=model.features(new, join="scores.csv").to_dicts()).json()
    got = [each["probabilities"]["yes"] for each in answer["predictions"]]
    assert got == pytest.approx(model.predict_proba(new, join="scores.csv")[:, 1], abs=1e-12)
    assert "Model.features" in client.post("/predict", json=new.to_dicts()).json()["error"]


def test_a_row_that_the_users_own_pipeline_refuses_gets_422():
    with few_draws():
        compare(blobs(), models={"own": make_pipeline(StandardScaler(), GaussianNB())}, folds=2).model.save(
            "m"
        )
    client, row = client_of("m"), {"x0": 3, "x1": 0, "x2": 0}
    assert client.post("/predict", json=row).json()["predictions"][0]["prediction"] == "b"
    response = client.post("/predict", json=row | {"x1": None})
    assert response.status_code == 422 and "NaN" in response.json()["error"]


def with_size(text):
    return f"[{json.dumps(ROW)}, {json.dumps(ROW).replace('1.5', text)}]"


@pytest.mark.parametrize(
    ("body", "row", "column"),
    [
        *((with_size(cell), 1, "size") for cell in ("NaN", "-Infinity", "1e999", "9" * 400, "[1]", "{}")),
        (with_size('"\\ud800"'), 1, "size"),
        (with_size('1, "size": 2'), 1, "size"),
        (with_size('1, "\\ud800": 2'), 1, None),
        (json.dumps([ROW, {"colour": "red"}]), 1, "size"),
        (json.dumps([ROW, [1]]), 1, None),
        ("7", 0, None),
        ("{}", 0, "size"),
        *((body, None, None) for body in ("", "{", b"\xff\xfe\xfd", "[" * 100_000, with_size("9" * 5000))),
    ],
    ids=lambda value: repr(value)[-20:],
)
def test_bad_input_gets_422_with_its_place(client, body, row, column):
    response = client.post("/predict", content=body, headers=JSON)
    assert (response.status_code, response.json()["row"], response.json()["column"]) == (422, row, column)


@pytest.mark.parametrize("query", ["reasons=0", "reasons=x", "coverage=nan", "top=1", "reasons=1&reasons=2"])
def test_a_bad_parameter_gets_422(client, query):
    response = client.post(f"/predict?{query}", json=ROW)
    assert response.status_code == 422 and query.partition("=")[0] in response.json()["error"]


def test_past_a_limit_is_413(client):
    assert client.post("/predict", json=[{}] * (bodies.MOST_ROWS + 1)).status_code == 413
    assert client.post("/predict?reasons=1", json=[{}] * 1001).status_code == 413
    chunked = client.post("/predict", content=(b" " * 10**6 for _ in range(11)), headers=JSON)
    assert "content-length" not in chunked.request.headers
    assert chunked.status_code == 413 and "10,000,000 bytes" in chunked.json()["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000", "Content-Type": "application/json; charset=utf-8"}, 200),
        ({"Host": "rebound.example:8000"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ],
)
def test_a_page_of_another_site_is_kept_out(client, headers, status):
    assert client.post("/predict", content=json.dumps(ROW), headers=JSON | headers).status_code == status


def test_with_a_token_every_route_needs_it_under_any_name(file_of):
    client = client_of(file_of("binary"), token="s3cret")
    for wrong in ({}, *({"Authorization": each} for each in ("Bearer s3cre", "s3cret", b"Bearer \xe9"))):
        assert client.post("/predict", json=ROW, headers=wrong).status_code == 401
        assert {client.get(path, headers=wrong).status_code for path in ("/health", "/openapi.json")} == {401}
    right = {"Authorization": "Bearer s3cret", "Host": "models.example"}
    assert client.post("/predict", json=ROW, headers=right).status_code == 200


def test_a_failure_prints_no_cell(client, monkeypatch, capsys):
    monkeypatch.setattr(routes, "answers", lambda model, rows, wanted: int(rows[0]["colour"]))
    assert client.post("/predict", json=ROW | {"colour": "mauve"}).status_code == 500
    printed = capsys.readouterr().err
    assert "ValueError" in printed and "mauve" not in printed


def test_health_is_answered_during_a_long_request(client, monkeypatch):
    begun, answered, waits = threading.Event(), threading.Event(), []
    monkeypatch.setattr(routes, "answers", lambda *_: begun.set() or waits.append(answered.wait(30)) or [])
    with client:
        long = threading.Thread(target=client.post, args=("/predict",), kwargs={"json": ROW})
        long.start()
        begun.wait(30)
        assert client.get("/health").json()["status"] == "ok"
        answered.set()
        long.join()
    assert waits == [True]


def test_the_document_names_common_levels_and_no_rare_one():
    table = TABLE.select("size", "two", colour=pl.Series(["secret", *["red", "blue", "green"] * 80][:240]))
    with few_draws():
        compare(table, "two", folds=2).model.save("m.tenfold")
    response = client_of("m.tenfold").get("/openapi.json")
    row = response.json()["components"]["schemas"]["Row"]
    assert row["required"] == ["size", "colour"]
    assert sorted(row["properties"]["colour"]["anyOf"][0]["enum"]) == ["blue", "green", "red"]
    assert "secret" not in response.text and os.fspath(Path.cwd()) not in response.text


def test_a_damaged_half_written_or_absent_file_leaves_the_old_model_serving(file_of, capsys):
    live, new = Path(shutil.copy(file_of("binary"), "live.tenfold")), file_of("other").read_bytes()
    watched = WatchedModel(live)
    client, old = client_of(watched), watched.model.id
    for content in (b"", new[: len(new) // 2], new[:200] + bytes(50) + new[250:], None):
        live.unlink() if content is None else live.write_bytes(content)
        watched.refresh()
        watched.refresh()
        assert client.post("/predict", json=ROW).json()["model_id"] == old
        assert "goes on serving" in client.get("/health").json()["warnings"][0]
        assert capsys.readouterr().err.count("goes on serving") == 1
    live.write_bytes(new)
    watched.refresh()
    fresh = tenfold.load_model(live).id
    assert fresh != old and client.get("/health").json() == {
        "status": "ok",
        "model_id": fresh,
        "warnings": [],
    }
    assert client.get("/openapi.json").json()["info"]["version"] == fresh


@pytest.mark.parametrize("name", ["served.jsonl", "served.log"])
def test_check_reads_the_log_across_a_swap_and_with_labels_joined(file_of, name):
    watched = WatchedModel(live := Path(shutil.copy(file_of("binary"), "live.tenfold")))
    client, table = client_of(watched, name), TABLE.select(FEATURES).with_row_index("id")
    first = client.post("/predict", json=table.head(100).to_dicts()).json()
    shutil.copy(file_of("other"), live)
    watched.refresh()
    second = client.post("/predict", json=table.tail(140).rename({"size": "SIZE"}).to_dicts()).json()
    assert client.post("/predict", json=[ROW, {}]).status_code == 422
    assert os.name == "nt" or Path(name).stat().st_mode & 0o777 == 0o600

    log = pl.read_ndjson(name)
    assert log.select(table.columns).equals(table)
    assert log["model_id"].to_list() == [first["model_id"]] * 100 + [second["model_id"]] * 140
    answers = first["predictions"] + second["predictions"]
    assert log["p_yes"].to_list() == [each["probabilities"]["yes"] for each in answers]
    summary = run("check", live, name, "--time", "predicted_at", "--by", "model_id", "--json").json
    assert (summary["rows"], summary["labelled"], len(summary["by"])) == (240, 0, 2)
    assert summary["drift"] == tenfold.check(live, table).summary["drift"]
    labelled = log.join(TABLE.select("two").with_row_index("id"), on="id")
    assert tenfold.check(live, labelled).summary["observed"] == tenfold.check(live, TABLE).summary["observed"]


@pytest.mark.parametrize("task", ["labels", "hierarchy"])
def test_check_takes_no_logged_answer_for_the_truth(file_of, task):
    client_of(file_of(task), "served.jsonl").post("/predict", json=ROWS)
    assert tenfold.check(file_of(task), "served.jsonl").summary["labelled"] == 0


def test_the_logs_own_names_give_way_to_the_models():
    with few_draws():
        table = TABLE.select(model_id="size", Prediction="two")
        compare(table, "Prediction", folds=2).model.save("m.tenfold")
    client_of("m.tenfold", "served.jsonl").post("/predict", json={"model_id": 1.5, "p_yes": "mine"})
    line = json.loads(Path("served.jsonl").read_text())
    assert (line["model_id"], line["p_yes_input"]) == (1.5, "mine")
    assert line.keys() >= {"model_id_", "prediction_"} and "prediction" not in line


def test_the_log_may_be_moved_away_and_no_answer_goes_unlogged(file_of):
    Path("logs").mkdir()
    client = client_of(file_of("binary"), "logs/served.jsonl")
    client.post("/predict", json=ROW)
    Path("logs/served.jsonl").rename("logs/earlier.jsonl")
    client.post("/predict", json=[ROW, ROW])
    assert [len(each.read_text().splitlines()) for each in sorted(Path("logs").iterdir())] == [1, 2]
    shutil.rmtree("logs")
    assert client.post("/predict", json=ROW).status_code == 503


def test_a_full_disk_leaves_no_half_line(file_of):
    resource = pytest.importorskip("resource")
    client, limits = client_of(file_of("binary"), "served.jsonl"), resource.getrlimit(resource.RLIMIT_FSIZE)
    client.post("/predict", json=ROW)
    before = Path("served.jsonl").read_bytes()
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        status = client.post("/predict", json=ROW | {"note": "x" * 10**6}).status_code
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 503 and Path("served.jsonl").read_bytes() == before
