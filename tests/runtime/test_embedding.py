"""`--embed`, with a tiny made-up encoder in which the words w0 to w19 lie apart from w20 to w39."""

import json
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import msgspec
import numpy as np
import onnxruntime
import polars as pl
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_inputs import metadata_of, onnx_inputs
from support import blobs, compare, run
from tokenizers import Tokenizer, models, pre_tokenizers

import tenfold
from tenfold.runtime import embedding
from tenfold.runtime.embedding import SentenceEncoder

WORDS = {"[UNK]": 0} | {f"w{number}": number + 1 for number in range(40)}
MODELS = "logistic,boosting(rounds=10),network(epochs=5),blend"


def write_encoder(seed=0):
    table = np.random.default_rng(seed).normal(0, 0.2, (len(WORDS), 6)).astype(np.float32)
    table[1:21, 0] += 1
    table[21:, 0] -= 1
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "encoder",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "tokens"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, ["rows", "tokens", 6])],
        [numpy_helper.from_array(table, "table")],
    )
    Path("encoder").mkdir(exist_ok=True)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    Path("encoder/model.onnx").write_bytes(model.SerializeToString())
    tokenizer = Tokenizer(models.WordPiece(WORDS, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save("encoder/tokenizer.json")
    embedding._opened.cache_clear()
    return table


def texts(first_word, rows=120):
    """Tables with different first words share none."""
    rng, labels = np.random.default_rng(first_word), np.arange(rows) % 2
    notes = [" ".join(f"w{n}" for n in 20 * y + first_word + rng.integers(10, size=7)) for y in labels]
    return pl.DataFrame({"note": notes, "y": labels})


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    asked = []

    def download(name, file, revision, local_files_only):
        asked.extend([name] * (not local_files_only))
        raise OSError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    return asked


def write_settings(files, folder="encoder"):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(json.dumps(content))


def pooled_by(mode):
    return {"1_Pooling/config.json": {"pooling_mode_mean_tokens": False, f"pooling_mode_{mode}": True}}


def prompts(default=None, **named):
    return {"config_sentence_transformers.json": {"prompts": named, "default_prompt_name": default}}


@pytest.mark.parametrize(
    ("files", "pool"),
    [
        (pooled_by("cls_token"), lambda table: table[2]),
        (pooled_by("lasttoken"), lambda table: table[0]),
        (pooled_by("max_tokens"), lambda table: table[[2, 31, 0]].max(axis=0)),
        (pooled_by("mean_sqrt_len_tokens"), lambda table: table[[2, 31, 0]].sum(axis=0)),
        (pooled_by("weightedmean_tokens"), lambda table: [1, 2, 3] @ table[[2, 31, 0]]),
        ({"1_Pooling/config.json": {"pooling_mode": "cls"}}, lambda table: table[2]),
        ({"sentence_bert_config.json": {"max_seq_length": 2}}, lambda table: table[2] + table[31]),
        ({"tokenizer_config.json": {"model_max_length": 1}}, lambda table: table[2]),
        ({"sentence_bert_config.json": {"do_lower_case": True}}, lambda table: table[[2, 31, 6]].sum(axis=0)),
        (prompts("a", a="w7 ", b="w8 "), lambda table: table[[8, 2, 31, 0]].sum(axis=0)),
        (prompts("a", a="w7 ", Classification="w8 "), lambda table: table[[9, 2, 31, 0]].sum(axis=0)),
        (prompts(query="w7 "), lambda table: table[[2, 31, 0]].sum(axis=0)),
    ],
)
def test_an_encoder_is_used_as_it_was_published(files, pool):
    expected = pool(write_encoder())
    write_settings(files)
    (found,) = SentenceEncoder.named("encoder").vectors(["w1 w30 W5"])
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-6)


def test_an_encoder_in_an_older_file_still_takes_the_mean_of_256_tokens():
    table = write_encoder()
    write_settings(pooled_by("cls_token") | prompts("a", a="w7 "))
    saved = {"name": "encoder", "sha256": SentenceEncoder.named("encoder").sha256}
    (found,) = msgspec.convert(saved, SentenceEncoder).vectors(["w1 " * 128 + "w2 " * 128 + "w30 " * 99])
    np.testing.assert_allclose(found, (table[2] + table[3]) / np.linalg.norm(table[2] + table[3]), atol=1e-6)


@pytest.mark.parametrize(
    "files",
    [
        pooled_by("attention"),
        {"1_Pooling/config.json": {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}},
        {"1_Pooling/config.json": {"include_prompt": False}} | prompts("a", a="w7 "),
        {"modules.json": [3]},
    ],
)
def test_settings_that_cannot_be_followed_are_refused(files):
    write_encoder()
    write_settings(files)
    with pytest.raises(tenfold.TenfoldError, match="does not work as a sentence encoder"):
        SentenceEncoder.named("encoder")


def test_an_encoder_of_the_hub_keeps_its_revision_and_its_sources_settings(monkeypatch):
    hub = SimpleNamespace(main="first", status=404)

    def download(name, file, revision, local_files_only):
        if (path := Path("hub", name, revision or hub.main, file)).is_file():
            return str(path.absolute())
        error = OSError()
        error.response = SimpleNamespace(status_code=hub.status)
        raise error

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    for seed, revision in enumerate(["first", "second"]):
        write_encoder(seed)
        write_settings({"config.json": {"_name_or_path": "maker/e5-small"}})
        shutil.move("encoder", Path("hub/Xenova/e5-small", revision))
    write_settings(pooled_by("max_tokens"), "hub/maker/e5-small/first")
    encoder = SentenceEncoder.named("Xenova/e5-small")
    assert (encoder.revision, encoder.pooling, encoder.prefix) == ("first", "max", "query: ")
    expected = encoder.vectors(["w1"])

    hub.main = "second"
    embedding._opened.cache_clear()
    np.testing.assert_array_equal(encoder.vectors(["w1"]), expected)
    shutil.rmtree("hub/Xenova/e5-small/first")
    embedding._opened.cache_clear()
    with pytest.raises(tenfold.TenfoldError, match="--revision first"):
        encoder.vectors(["w1"])
    hub.status = 503
    with pytest.raises(tenfold.TenfoldError, match="Try again with a connection"):
        SentenceEncoder.named("Xenova/e5-small")


def test_a_vector_is_the_mean_of_its_tokens_at_length_one():
    table = write_encoder()
    found = SentenceEncoder.named("encoder").vectors(["w1 w30 new", "w2", "w1 w30 new"])
    means = np.array([table[rows].mean(axis=0) for rows in ([2, 31, 0], [3], [2, 31, 0])])
    np.testing.assert_allclose(found, means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-6)


def test_words_that_training_never_saw_are_understood_by_the_file_and_its_export(no_downloads):
    write_encoder()
    write_settings(prompts("a", a="new "))
    new, options = texts(10), {"models": MODELS, "deliver": "blend", "folds": 3, "kind": "note=text"}
    assert np.mean(compare(texts(0), **options).model.predict(new) == new["y"].to_numpy()) == 0.5
    compare(texts(0), embed="encoder", out="run", **options)
    model = tenfold.load_model("run/model.tenfold")
    assert np.mean(model.predict(new) == new["y"].to_numpy()) > 0.95
    assert not no_downloads

    model.export("m.onnx", to="onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    stated = metadata_of(session)["embedding"]
    assert (stated["name"], stated["prefix"], "folder" in stated) == ("encoder", "new ", False)
    assert str(Path.cwd()).encode() not in Path("m.onnx").read_bytes()
    vectors = SentenceEncoder.named("encoder").vectors(new["note"].to_list())
    (found,) = session.run(["probabilities"], onnx_inputs(session, new.with_columns(note_vector=vectors)))
    np.testing.assert_allclose(found, model.predict_proba(new), atol=1e-9)


def test_a_model_refuses_another_encoder_and_finds_its_own_beside_it(no_downloads, monkeypatch):
    write_encoder()
    expected = compare(texts(0), embed="encoder", kind="note=text", out="run").model.predict_proba(texts(10))
    shutil.copytree("encoder", "elsewhere/encoder")
    write_encoder(seed=1)
    for stored in ("run/model.tenfold", "run"):
        with pytest.raises(tenfold.TenfoldError, match="has changed since the model was fitted"):
            tenfold.load_model(stored)
    shutil.rmtree("encoder")
    with pytest.raises(tenfold.TenfoldError, match="is not on this machine"):
        tenfold.load_model("run/model.tenfold")
    monkeypatch.chdir("elsewhere")
    np.testing.assert_array_equal(
        tenfold.load_model("../run/model.tenfold").predict_proba(texts(10)), expected
    )
    assert not no_downloads


def test_the_path_of_a_folder_stays_in_the_run_folder(monkeypatch):
    write_encoder()
    shutil.move("encoder", "private_folder/encoder")
    compare(texts(0), embed="private_folder/encoder", kind="note=text", out="run").model.export("m.onnx")
    manifest = zipfile.ZipFile("run/model.tenfold").read("manifest.json")
    for content in (manifest, Path("m.onnx").read_bytes(), Path("run/report.html").read_bytes()):
        assert b"encoder" in content and b"private_folder" not in content
    monkeypatch.chdir("run")
    assert len(tenfold.load_model("model.tenfold").predict(texts(10))) == 120


def test_what_cannot_be_embedded_is_refused(no_downloads):
    blobs().write_csv("numbers.csv")
    assert (
        "needs a column of free text" in run("compare", "numbers.csv", "--target", "y", "--embed", "x").said
    )
    with pytest.raises(tenfold.TenfoldError, match="finds no sentence encoder"):
        compare(texts(0), embed="sentence-transformers/absent", kind="note=text")
    assert set(no_downloads) == {"sentence-transformers/absent", "Xenova/absent"}
    write_encoder()
    Path("encoder/model.onnx").write_text("not a graph")
    with pytest.raises(tenfold.TenfoldError, match="does not work as a sentence encoder"):
        compare(texts(0), embed="encoder", kind="note=text")
