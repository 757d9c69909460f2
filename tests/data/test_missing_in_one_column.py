"""`--missing COL=TOKEN`."""

from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import pytest
from onnx_inputs import onnx_inputs
from support import blobs, compare, run

import tenfold

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")

ROW = pl.int_range(120)
TABLE = blobs().with_columns(
    x0=pl.when(ROW % 5 == 0).then(0).otherwise("x0"),
    x1=pl.when(ROW % 4 == 0).then(0).otherwise("x1"),
    job=pl.Series(["none", "clerk", "cook", "<=5", "a=b"] * 24),
    pet=pl.Series(["none", "cat", "dog"] * 40),
)


def gaps(data, missing):
    columns = tenfold.inspect(data, "y", missing=missing).columns
    return {name: count for name, count in columns["name", "missing"].rows() if count}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_token_holds_in_its_column_alone(suffix):
    getattr(TABLE, f"write_{suffix}")(name := f"t.{suffix}")
    assert gaps(name, "X0=0,job=none") == gaps(name, {"x0": 0, "job": ["none"]}) == {"x0": 24, "job": 24}
    assert gaps(name, ["0", "job=a=b"]) == {"x0": 24, "x1": 30, "job": 24}
    assert gaps(name, ["<=5", "*=a=b"]) == {"job": 48}


def test_it_can_mark_missing_labels():
    table = TABLE.with_columns(y=ROW % 3 - 1)
    assert tenfold.inspect(table, "y", missing="y=-1").summary.classes == {"0": 40, "1": 40}


@pytest.mark.slow
def test_the_model_and_its_exports_remember_it():
    model = compare(TABLE, missing="x0=0,job=none", folds=2).model
    blanked = TABLE.with_columns(pl.col("x0").replace(0, None), pl.col("job").replace("none", None))
    wanted = compare(blanked, folds=2).model.predict_proba(blanked)
    model.save("m.tenfold")
    assert tenfold.load_model("m.tenfold").predict_proba(TABLE) == pytest.approx(wanted)
    assert model.predict_proba(TABLE.row(0, named=True))[0] == pytest.approx(wanted[0])
    model.export("m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    assert session.run(["probabilities"], onnx_inputs(session, TABLE))[0] == pytest.approx(wanted)
    model.export("m.sql", to="sql", table="rows")
    TABLE.write_parquet("t.parquet")
    with duckdb.connect() as database:
        database.execute("CREATE TABLE rows AS FROM 't.parquet'")
        found = database.execute(Path("m.sql").read_text("utf-8")).fetchall()
    assert np.array([row[1:] for row in found]) == pytest.approx(wanted)
    later = model.predict_proba(blanked, missing="x1=0")
    assert later == pytest.approx(model.predict_proba(blanked.with_columns(pl.col("x1").replace(0, None))))


def test_an_unknown_column_is_an_error_in_every_command():
    TABLE.write_csv("t.csv")
    compare(TABLE, folds=2, out="run")
    for words in (
        "compare t.csv --target y",
        "inspect t.csv",
        "predict run t.csv",
        "check run t.csv",
        "evaluate t.csv --truth y --score x0",
    ):
        ran = run(*words.split(), "--missing", "jobb=none")
        assert (ran.code, "Did you mean `job`?" in ran.said) == (2, True), ran.said
