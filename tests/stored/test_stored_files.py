"""Files written by earlier versions keep opening, and damaged or foreign ones are refused by name."""

import io
import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest
import skops.io
from support import QUICK, blobs, compare, run, run_apart

import tenfold
from tenfold.store import model_file
from tenfold.store.files import library_versions

FORMAT_1 = Path(__file__).parent / "format_1"
ROWS = FORMAT_1 / "rows.csv"


def expected(name):
    return pytest.approx(pl.read_parquet(FORMAT_1 / "expected.parquet")[name].to_numpy(), abs=1e-5)


def rewrite(path, manifest=None, estimators=None):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", json.dumps(json.loads(entries["manifest.json"]) | (manifest or {})))
        archive.writestr("estimators.skops", estimators or entries["estimators.skops"])


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("models/*.tenfold")), ids=lambda path: path.stem)
def test_a_model_file_of_format_1_gives_its_old_scores(path):
    assert tenfold.load_model(path).predict_proba(ROWS)[:, 0] == expected(path.stem)


@pytest.mark.filterwarnings("ignore:.*Refitting")
def test_a_run_folder_of_format_1_opens_whole():
    shutil.copytree(FORMAT_1 / "run", "run")
    result = tenfold.load_run("run")
    assert result.summary == json.loads(Path("run/summary.json").read_text("utf-8"))
    assert result.predictions.height == 4 * 120
    cost = result.metrics("blend").filter(metric="cost")["value"].item()
    assert cost == pytest.approx(result.leaderboard.filter(model="blend")["cost"].item())
    assert 0 <= result.test("logistic", "tree")["p_value"] <= 1
    assert "Leaderboard" in str(result)
    assert run("report", "run").code == 0
    assert result.model.predict_proba(ROWS)[:, 0] == expected("run")


def test_a_model_that_an_upgrade_broke_says_what_to_install_and_its_folder_refits_it():
    before = compare(blobs(), models="logistic,forest,blend", deliver="blend", out="run").model.predict_proba(
        blobs()
    )
    probes = model_file.read_manifest(Path("run/model.tenfold"))["probes"] | {"scores": [[0.5, 0.5]] * 4}
    rewrite(
        "run/model.tenfold", {"versions": library_versions() | {"scikit-learn": "1.7.2"}, "probes": probes}
    )
    with pytest.raises(tenfold.TenfoldError, match=r"pip install scikit-learn==1\.7\.2.*run folder"):
        tenfold.load_model("run/model.tenfold")
    with pytest.warns(tenfold.TenfoldWarning, match="Refitting blend"):
        assert tenfold.load_model("run").predict_proba(blobs()) == pytest.approx(before, abs=1e-12)


@pytest.fixture
def saved():
    blobs().write_csv("t.csv")
    compare("t.csv", out="run")
    return Path(shutil.copy("run/model.tenfold", "m.tenfold"))


def refusal(*words):
    ran = run(*words)
    assert (ran.code, ran.out) == (2, "")
    return ran.said


def test_a_truncated_or_foreign_model_is_refused_by_name(saved):
    whole = saved.read_bytes()
    with zipfile.ZipFile(other := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", "[]")
    damaged = whole[:200] + bytes(50) + whole[250:]
    for content in (
        b"",
        whole[:40],
        whole[: len(whole) // 2],
        whole[:-5],
        damaged,
        pickle.dumps({}),
        other.getvalue(),
    ):
        saved.write_bytes(content)
        assert "m.tenfold is not a whole tenfold model" in refusal("predict", saved, "t.csv")


def test_a_newer_format_is_refused_by_name(saved):
    rewrite(saved, {"format": 2})
    assert "m.tenfold is in format 2" in refusal("predict", saved, "t.csv")
    manifest = Path("run/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    for words in (["report", "run"], ["compare", "t.csv", "--target", "y", "--out", "run", "--overwrite"]):
        assert "run is in format 2" in refusal(*words)


@pytest.mark.parametrize(
    "name", ["manifest.json", "results.parquet", "data.parquet", "rows.parquet", "splits.parquet"]
)
def test_a_run_with_a_truncated_file_is_refused_by_name(saved, name):
    os.truncate(f"run/{name}", 30)
    assert ("not a tenfold run" if name == "manifest.json" else name) in refusal("predictions", "run")


def test_a_damaged_stored_fit_is_run_again(saved):
    os.truncate(next(Path("run/scores").iterdir()), 30)
    assert compare("t.csv", out="run").summary.fits == {"run": 1, "reused": 9}


def test_a_model_cannot_bring_in_a_type_outside_the_list(saved):
    rewrite(saved, {"trust": ["shutil.which"]}, skops.io.dumps([[shutil.which]]))
    assert '"shutil.which"' in refusal("predict", saved, "t.csv")


def test_a_model_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    with zipfile.ZipFile(inner := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", bytes(10**6))
    rewrite(saved, estimators=inner.getvalue())
    assert "packed twice" in refusal("predict", saved, "t.csv")
    monkeypatch.setitem(model_file.MOST_BYTES, "estimators.skops", 100)
    assert "more than the limit" in refusal("predict", saved, "t.csv")


def test_stored_text_is_utf_8_whatever_the_locale():
    blobs(classes=("是", "否")).rename({"x0": "收入"}).write_csv("t.csv")
    western = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert run_apart("compare", "t.csv", "--target", "y", "--out", "run", *QUICK, env=western).code == 0
    assert set(run_apart("predict", "run", "t.csv", env=western).table["prediction"]) == {"是", "否"}
    for name in ("report.html", "summary.json"):
        assert "收入" in Path("run", name).read_text("utf-8")
