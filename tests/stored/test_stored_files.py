"""Files written by earlier versions keep opening, and damaged or foreign ones are refused by name."""

import io
import json
import os
import pickle
import shutil
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import skops.io
from sklearn.naive_bayes import GaussianNB
from support import QUICK, blobs, compare, run, run_apart

import tenfold
from tenfold.store import model_file
from tenfold.store.files import library_versions

STORED = Path(__file__).parent
FORMAT_1 = STORED / "format_1"
APART = ("tied_neighbours", "own_tree")  # each has a test of its own
MODELS = [path for path in sorted(STORED.glob("format_*/models/*.tenfold")) if path.stem not in APART]
TREE = "sklearn.tree._tree.Tree"
TRAINING_LIBRARIES = {"sklearn", "scipy", "lightgbm", "skops"}


def label(path):
    return f"{path.parents[1].name}-{path.stem}"


def scores(model, folder):
    with warnings.catch_warnings():  # some rows had no label, and so have new categories
        warnings.filterwarnings("ignore", ".* has a category that", tenfold.TenfoldWarning)
        first_saved = model.classes_.tolist().index(model._fitted.target.classes[0])
        return model.predict_proba(folder / "rows.csv")[:, first_saved]


def expected(folder, name):
    return pytest.approx(pl.read_parquet(folder / "expected.parquet")[name].to_numpy(), abs=1e-9)


def rewrite(path, manifest=None, estimators=None):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    entries["manifest.json"] = json.dumps(json.loads(entries["manifest.json"]) | (manifest or {}))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (entries | ({"estimators.skops": estimators} if estimators else {})).items():
            archive.writestr(name, content)


@pytest.mark.slow
@pytest.mark.parametrize("path", MODELS, ids=label)
def test_a_stored_model_gives_its_old_scores_also_when_saved_again_or_pickled(path):
    model, folder = tenfold.load_model(path), path.parents[1]
    model.save("again.tenfold")
    for copy in (model, tenfold.load_model("again.tenfold"), pickle.loads(pickle.dumps(model))):
        assert scores(copy, folder) == expected(folder, path.stem)
        assert copy.describe() == model.describe()


@pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")
def test_a_stored_model_derives_its_old_columns():
    folder = STORED / "format_3"
    model = tenfold.load_model(folder / "joined.tenfold")
    found = model.predict_proba(folder / "rows.csv", join=folder / "payments.csv", as_of=200)
    assert found[:, 0] == expected(folder, "joined")


@pytest.mark.parametrize(
    "name", ["tree", "ripper", "oner", "winnow", "lda", "steps", "averaged", "any_of", "run"]
)
def test_a_model_of_format_1_describes_itself_as_the_same_fit_does_today(name):
    old, new = (tenfold.load_model(STORED / f"format_{number}/models/{name}.tenfold") for number in (1, 2))
    assert "decides" in old.describe()
    texts = [old.describe(), new.describe()]
    if name == "steps":  # its held-out rows have an unknown level, which format 1 encoded otherwise
        texts = [text.partition("Then calibrated")[0] for text in texts]
    # Format 1 holds no rows by which to rank the terms.
    assert sorted(texts[0].split()) == sorted(texts[1].split())


@pytest.mark.slow
def test_loading_and_predicting_import_no_training_library():
    paths = [str(path) for path in (*MODELS, STORED / "format_2/run") if "own" not in path.stem]
    script = f"""
import sys, pathlib, tenfold.cli
for path in map(pathlib.Path, {paths!r}):
    rows = next(folder / "rows.csv" for folder in path.parents if (folder / "rows.csv").exists())
    sys.argv = ["tenfold", "predict", str(path), str(rows), "--out", "out.csv"]
    try:
        tenfold.cli.main()
    except SystemExit as stop:
        assert not stop.code
print(*sys.modules)
"""
    ran = run_apart(python=("-c", script))
    assert "onnxruntime" in ran.text.split()
    assert not TRAINING_LIBRARIES & set(ran.text.split())


def test_a_model_of_format_1_says_that_ties_between_neighbours_now_go_another_way():
    folder = STORED / "format_1_more"
    with pytest.warns(tenfold.TenfoldWarning, match="equally near neighbours"):
        model = tenfold.load_model(folder / "models/tied_neighbours.tenfold")
    old = pl.read_parquet(folder / "expected.parquet")["tied_neighbours"].to_numpy()
    assert np.isclose(scores(model, folder), old).mean() > 0.5


def holds(found, saved):
    """All that was saved, and perhaps keys that were added since."""
    if isinstance(saved, dict):
        return all(holds(found[key], each) for key, each in saved.items())
    if isinstance(saved, list):
        return all(holds(*pair) for pair in zip(found, saved, strict=True))
    return found == saved


@pytest.mark.parametrize(
    "folder", [FORMAT_1, STORED / "format_2", STORED / "format_3"], ids=lambda folder: folder.name
)
def test_a_stored_run_folder_opens_whole(folder):
    shutil.copytree(folder / "run", "run")
    result = tenfold.load_run("run")
    saved = json.loads(Path("run/summary.json").read_text("utf-8"))
    assert holds(result.summary, saved)
    assert result.predictions.height == 4 * 120
    cost = result.metrics("blend").filter(metric="cost")["value"].item()
    assert cost == pytest.approx(result.leaderboard.filter(model="blend")["cost"].item())
    assert 0 <= result.test("logistic", "tree")["p_value"] <= 1
    assert "Leaderboard" in str(result)
    assert run("report", "run").code == 0
    assert scores(result.model, folder) == expected(folder, "run")


def test_a_model_that_gives_other_scores_is_refused_and_its_folder_refits_it():
    before = compare(blobs(), models="logistic,forest,blend", deliver="blend", out="run").model
    probes = model_file.read_manifest(Path("run/model.tenfold"))["probes"] | {"scores": [[0.5, 0.5]] * 4}
    rewrite("run/model.tenfold", {"probes": probes})
    with pytest.raises(tenfold.TenfoldError, match=r"no longer gives the scores.*run folder"):
        tenfold.load_model("run/model.tenfold")
    with pytest.warns(tenfold.TenfoldWarning, match="Refitting blend"):
        after = tenfold.load_model("run")
    assert after.predict_proba(blobs()) == pytest.approx(before.predict_proba(blobs()), abs=1e-12)


@pytest.fixture
def own():
    blobs().write_csv("t.csv")
    compare("t.csv", models=GaussianNB()).model.save("m.tenfold")
    return Path("m.tenfold")


def test_an_own_estimator_that_an_upgrade_broke_names_only_known_libraries_to_install(own):
    probes = model_file.read_manifest(own)["probes"] | {"scores": [[0.5, 0.5]] * 4}
    versions = library_versions() | {"scikit-learn": "1.7.2", "other": "1", "numpy": "1 another"}
    rewrite(own, {"versions": versions, "probes": probes})
    assert "`pip install scikit-learn==1.7.2`" in refusal("predict", own, "t.csv")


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
    rewrite(saved, {"format": 4})
    assert "m.tenfold is in format 4" in refusal("predict", saved, "t.csv")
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


def test_a_compiled_tree_loads_only_if_it_is_trusted():
    folder = STORED / "format_2_more"
    assert f"`--trust {TREE}`" in refusal("predict", folder / "models/own_tree.tenfold", folder / "rows.csv")
    ran = run("predict", folder / "models/own_tree.tenfold", folder / "rows.csv", "--trust", TREE)
    saved = model_file.read_manifest(folder / "models/own_tree.tenfold")["versions"]["scikit-learn"]
    if ran.code and saved != library_versions()["scikit-learn"]:  # which may lay its trees out otherwise
        assert f"scikit-learn=={saved}" in ran.said
    else:
        assert ran.table["p_no"].cast(float).to_numpy() == expected(folder, "own_tree")


def test_a_run_folder_of_the_latest_release_opens_with_its_test_set_and_takes_more_models():
    folder = STORED / "format_2_more"
    shutil.copytree(folder / "run", "run")
    result = tenfold.load_run("run")
    assert holds(result.summary, json.loads(Path("run/summary.json").read_text("utf-8")))
    assert result.test_set.confusion().drop("truth").to_numpy().sum() == 40
    assert scores(result.model, folder) == expected(folder, "run")
    compare(folder / "rows.csv", "two", folds=2, out="run")
    assert scores(tenfold.load_model("run/earlier/1/model.tenfold"), folder) == expected(folder, "run")


def test_a_model_cannot_bring_in_a_type_outside_the_list(own):
    rewrite(own, {"trust": ["shutil.which"]}, skops.io.dumps([shutil.which]))
    assert '"shutil.which"' in refusal("predict", own, "t.csv")


def test_a_model_that_unpacks_past_the_limit_is_refused(own, monkeypatch):
    with zipfile.ZipFile(inner := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", bytes(10**6))
    rewrite(own, estimators=inner.getvalue())
    assert "packed twice" in refusal("predict", own, "t.csv")
    monkeypatch.setitem(model_file.MOST_BYTES, "arrays.bin", 100)
    assert "more than the limit" in refusal("predict", own, "t.csv")


@pytest.mark.slow
def test_stored_text_is_utf_8_whatever_the_locale():
    blobs(classes=("是", "否")).rename({"x0": "收入"}).write_csv("t.csv")
    western = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert run_apart("compare", "t.csv", "--target", "y", "--out", "run", *QUICK, env=western).code == 0
    assert set(run_apart("predict", "run", "t.csv", env=western).table["prediction"]) == {"是", "否"}
    for name in ("report.html", "summary.json"):
        assert "收入" in Path("run", name).read_text("utf-8")
