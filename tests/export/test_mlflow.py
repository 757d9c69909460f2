"""Against a real store in a local SQLite file."""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import QUICK, compare, few_draws, mixed, run, run_apart

import tenfold
from tenfold.api import tracking

pytestmark = pytest.mark.slow
TABLE = mixed().select("size", "flag", "colour", "day", "whole", "two")

# With no tenfold but the model's own copy. The frames have integers, gaps, and a column of only gaps.
LOADING = """
import json, sys
import mlflow, pandas
from mlflow.pyfunc.scoring_server import infer_and_parse_data

frame = pandas.read_csv("new.csv")
assert frame["whole"].dtype == "int64"
found = []
for uri in sys.argv[1:]:
    model = mlflow.pyfunc.load_model(uri)
    posted = {"dataframe_records": json.loads(frame.to_json(orient="records"))}
    parsed = infer_and_parse_data(posted, model.metadata.get_input_schema())
    inputs = frame, frame.assign(colour=float("nan")), parsed
    found.append([model.predict(each).to_dict("list") for each in inputs])
print(json.dumps([sys.modules["tenfold"].__file__, model.metadata.get_output_schema().input_names(), found]))
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, few_draws():
        patch.chdir(folder := tmp_path_factory.mktemp("store"))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        import mlflow

        yield mlflow.MlflowClient()


def only_run(store, experiment):
    [found] = store.search_runs([store.get_experiment_by_name(experiment).experiment_id])
    return found


@pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")
def test_an_exported_and_a_logged_model_load_in_a_fresh_process_and_answer_as_predict_does(store):
    TABLE.write_csv("old.csv")
    TABLE.head(40).drop("two").write_csv("new.csv")
    Path("uv.lock").write_text("")
    Path("pyproject.toml").write_text("")
    words = (
        "compare",
        "old.csv",
        "--target",
        "two",
        "--folds",
        2,
        "--out",
        "run",
        "--mlflow",
        "loans",
        "--json",
    )
    ran = run(*words, *QUICK)
    summary, logged, model = ran.json, only_run(store, "loans"), tenfold.load_model("run")
    assert "mlflow" not in ran.err.lower()
    assert logged.info.status == "FINISHED" and logged.data.tags["tenfold.model_id"] == model.id
    assert logged.data.params.items() >= {"folds": "2", "data": "old.csv", "metric": "log_loss"}.items()
    auc = summary["verdict"]["estimates"]["auc"]
    assert [logged.data.metrics[name] for name in ("auc", "auc_low", "auc_high")] == list(auc.values())
    assert [each.path for each in store.list_artifacts(logged.info.run_id)] == ["report.html"]

    for _ in range(2):  # the second replaces the first
        ran = run("export", "run", "--to", "mlflow", "--out", "exported")
        assert (ran.code, ran.out, ran.said) == (0, "", "Wrote exported")
    files = {each.name for each in Path("exported").rglob("*")}
    assert not [name for name in files if name.endswith((".pkl", ".lock")) or "input_example" in name]
    assert zipfile.is_zipfile("exported/artifacts/model.tenfold")
    for name in ("requirements.txt", "conda.yaml", "python_env.yaml"):
        assert "tenfold" not in Path("exported", name).read_text()
    assert "onnxruntime==" in Path("exported/requirements.txt").read_text()

    ran = run_apart("exported", f"runs:/{logged.info.run_id}/model", python=("-c", LOADING))
    code, outputs, found = ran.json
    assert Path(code).resolve().is_relative_to(Path("exported").resolve())
    new = pl.read_csv("new.csv")
    for answers in found:
        for got, rows in zip(answers, (new, new.with_columns(colour=None), new), strict=True):
            expected = model.predict_table(rows)
            assert list(got) == outputs == expected.columns
            assert got["prediction"] == expected["prediction"].to_list()
            np.testing.assert_allclose(got["p_yes"], expected["p_yes"], atol=1e-12)


def test_no_row_and_no_password_is_logged(store):
    rows = TABLE.drop("day").with_columns(size=pl.col("size").fill_null(0)).to_dicts()
    rows[0]["colour"] = "Zanzibar"
    compare(rows, "two", folds=2, mlflow="private", show_rows=True, test=rows)
    logged = only_run(store, "private")
    assert logged.data.params["data"] == logged.data.params["test"] == "<list>"
    assert logged.info.status == "FINISHED" and "test_auc" in logged.data.metrics
    page = Path(store.download_artifacts(logged.info.run_id, "report.html", ".")).read_text("utf-8")
    assert "Zanzibar" not in page + json.dumps(logged.data.params)
    assert tracking._parameter("scheduler", "tls://me:hunter2@localhost:1") == "tls://localhost:1"


def test_a_failure_to_log_keeps_the_run(store, monkeypatch):
    def fail(*_, **__):
        raise OSError("no room at postgresql://me:hunter2@localhost/runs")

    monkeypatch.setattr("mlflow.log_text", fail)
    with pytest.warns(tenfold.TenfoldWarning, match="not logged whole.*no room") as caught:
        result = compare(TABLE, "two", folds=2, mlflow="failing", out="run")
    assert "hunter2" not in str(caught[-1].message)
    assert tenfold.load_model("run").id == result.model.id
    assert only_run(store, "failing").info.status == "FAILED"


def test_a_store_that_does_not_work_is_found_before_fitting(store, monkeypatch):
    store.delete_experiment(store.create_experiment("gone"))
    with pytest.raises(tenfold.TenfoldError, match="was deleted"):
        compare(TABLE, "two", mlflow="gone", out="run")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nosuch://me:hunter2@localhost/runs")
    with pytest.raises(tenfold.TenfoldError, match="MLFLOW_TRACKING_URI") as caught:
        compare(TABLE, "two", mlflow="loans", out="run")
    assert "hunter2" not in str(caught.value) and not Path("run").exists()


def test_an_export_needs_its_extra_and_replaces_no_other_folder(monkeypatch):
    with few_draws():
        model = compare(TABLE, None, labels="two,flag", folds=2, out="run").model
    before = sorted(Path().rglob("*"))
    with pytest.raises(tenfold.TenfoldError, match="left as it is"):
        model.export("run", to="mlflow")
    assert sorted(Path().rglob("*")) == before
    assert "--out" in run("export", "run", "--to", "mlflow").said
    monkeypatch.setitem(sys.modules, "mlflow", None)
    assert "`mlflow` extra" in run("export", "run", "--to", "mlflow", "--out", "new").said
