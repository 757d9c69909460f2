"""How fast does a saved model predict, and do its exports give the same answers?

python benchmarks/deploy.py DATA_FOLDER WORK_FOLDER speed [--earlier 0fe8d13]
python benchmarks/deploy.py DATA_FOLDER WORK_FOLDER untidy [--earlier 0fe8d13]
python benchmarks/deploy.py DATA_FOLDER WORK_FOLDER exports [--tables sonar,adult]
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
from measuring import markdown, measured, store, stored, variables_for

import tenfold

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from databases import DIALECTS, columns_read, connected
from onnx_inputs import onnx_inputs

CHECKED_ROWS = 1000  # of each table, and never more than 30% of it
FILE_ROWS, REASONS_ROWS = (250_000, 1_000_000), 5000

# Programs for a new Python, in the folder of one version.
ROW = """
import json, sys, warnings
warnings.simplefilter("ignore")
rows = json.load(open("../rows.json"))
"""
OURS = f"""{ROW}
import tenfold
model = tenfold.load_model(sys.argv[1] + "/model.tenfold")
predict = model.predict_proba
"""
PIPELINE = f"""{ROW}
import pandas
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
table = pandas.read_csv(sys.argv[1])
numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
encoder = make_column_transformer(
    (numbers, make_column_selector(dtype_include="number")), remainder=OneHotEncoder(handle_unknown="ignore")
)
truth = table.pop("Status")
model = make_pipeline(encoder, LogisticRegression()).fit(table, truth)
predict = lambda row: model.predict_proba(pandas.DataFrame([row]))
"""
EACH_ROW = """
import statistics, time
times = []
for row in rows:
    started = time.perf_counter()
    predict(row)
    times.append(time.perf_counter() - started)
print(1000 * statistics.median(times))
"""
# The rows take turns, so that a busy moment slows all kinds alike.
UNTIDY_ROWS = """
import statistics, time
kinds = json.load(open("../untidy.json"))
times = {kind: [] for kind in kinds}
for turn in zip(*kinds.values()):
    for kind, row in zip(kinds, turn):
        started = time.perf_counter()
        predict(row)
        times[kind].append(time.perf_counter() - started)
print(json.dumps({kind: 1000 * statistics.median(each) for kind, each in times.items()}))
"""
FIRST_ROW = """
predict(rows[0])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def speed(data: Path, work: Path, earlier: str) -> str:
    source = data / "suite/credit_data.csv"
    table = pl.read_csv(source, null_values="NA").drop("Status")
    (work / "rows.json").write_text(json.dumps(table.drop_nulls().head(200).to_dicts()))
    for rows in (REASONS_ROWS, *FILE_ROWS):
        table.sample(rows, with_replacement=True, seed=0).write_csv(work / f"{rows}.csv")
    found = {}
    for version in (earlier, "today"):
        (folder := work / version).mkdir(exist_ok=True)
        env = variables_for(version, work)

        def python(*words: object, folder: Path = folder, env: dict = env) -> dict[str, float]:
            cost = measured([sys.executable, *words], folder / "log", folder, env)
            return cost | {"printed": (folder / "log").read_text()}

        for model, options in {"default": [], "logistic": ["--models", "logistic"]}.items():
            words = ["compare", source, "--target", "Status", "--out", model, "--overwrite"]
            python("-m", "tenfold", *words, *options)
        starts = [python("-c", OURS + FIRST_ROW, "default") for _ in range(5)]
        found[version] = {
            "One row, default: ms": float(python("-c", OURS + EACH_ROW, "default")["printed"]),
            "One row, logistic: ms": float(python("-c", OURS + EACH_ROW, "logistic")["printed"]),
            "From starting Python to the first prediction: s": statistics.median(
                s["seconds"] for s in starts
            ),
            "The same: MiB": int(starts[0]["printed"]) / 1024,
        }
        for rows in FILE_ROWS:
            cost = python("-m", "tenfold", "predict", "default", work / f"{rows}.csv", "--out", "out.csv")
            found[version] |= {f"{rows:,} rows: s": cost["seconds"], f"{rows:,} rows: MiB": cost["mebibytes"]}
        words = [work / f"{REASONS_ROWS}.csv", "--reasons", 3, "--out", "reasons.csv"]
        runs = {
            home: python("-m", "tenfold", "predict", home / "default/model.tenfold", *words)["seconds"]
            for home in {folder, work / earlier}
        }
        found[version][f"{REASONS_ROWS:,} rows with reasons: s"] = runs[folder]
        found[version][f"The same, with the model of {earlier}: s"] = runs[work / earlier]
    before, now = found.values()
    pipeline = float(subprocess.check_output([sys.executable, "-c", PIPELINE + EACH_ROW, source], cwd=folder))
    rows = [
        [name, f"{before[name]:.4g}", f"{now[name]:.4g}", f"{before[name] / now[name]:.1f}"] for name in now
    ]
    return (
        f"{markdown(['Measure', earlier, 'Today', 'Ratio'], rows)}\n\nscikit-learn's logistic pipeline: "
        f"{pipeline:.3g} ms a row, {pipeline / now['One row, logistic: ms']:.0f} times as long."
    )


def untidy(data: Path, work: Path, earlier: str, models: str) -> str:
    """credit_data has no date, so it is given a synthetic one."""
    table = pl.read_csv(data / "suite/credit_data.csv", null_values="NA")
    days = np.random.default_rng(0).integers(19_000, 20_000, len(table))
    table = table.with_columns(Applied=pl.Series(days).cast(pl.Date))
    table.write_csv(work / "dated.csv")
    table = table.drop("Status").drop_nulls().head(100)
    changes = {
        "clean": [],
        "a missing category": [pl.lit(None).alias("Job")],
        "a new category": [pl.lit("boat").alias("Home")],
        "a missing number": [pl.lit(None).alias("Amount")],
        "a blank": [pl.lit("").alias("Price")],
        "all numbers as text": [pl.col(pl.Int64).cast(pl.String)],
        "a number as $1,200": [pl.lit("$1,200").alias("Amount")],
        "a date as 31 Jan 2024": [pl.col("Applied").dt.to_string("%d %b %Y")],
        "a missing number and a new category": [pl.lit(None).alias("Amount"), pl.lit("boat").alias("Home")],
    }
    rows = {kind: table.with_columns(each).to_dicts() for kind, each in changes.items()}
    (work / "untidy.json").write_text(json.dumps(rows, default=str))
    (work / "rows.json").write_text("[]")
    found = []
    for version in (earlier, "today"):
        (folder := work / version).mkdir(exist_ok=True)
        env = variables_for(version, work)
        words = ["compare", work / "dated.csv", "--target", "Status", "--out", "dated"]
        words += ["--models", models] if models else []
        for command in (["-m", "tenfold", *words], ["-c", OURS + UNTIDY_ROWS, "dated"]):
            measured([sys.executable, *command], folder / "log", folder, env)
        found.append(json.loads((folder / "log").read_text()))
    before, now = found
    lines = [
        [kind, f"{before[kind]:.3g}", f"{now[kind]:.3g}", f"{now[kind] / now['clean']:.1f}"] for kind in now
    ]
    return markdown(
        ["One row, of the default model", f"{earlier}: ms", "Today: ms", "Times a clean row"], lines
    )


def exports(data: Path, work: Path, entry: dict[str, str]) -> dict:
    """For each runtime: the largest gap from `predict`, and the rows predicted otherwise."""
    table = pl.read_csv(
        data / entry["file"], null_values=["NA", "?"], infer_schema_length=None, try_parse_dates=True
    )
    table = table.drop(entry["drop"].split()).sample(fraction=1, shuffle=True, seed=0)
    new = table.head(min(CHECKED_ROWS, int(0.3 * len(table)))).with_row_index("key")
    options = {"target": entry["target"], "group": entry["group"] or None}

    def gaps(model: tenfold.Model, predictions: np.ndarray, probabilities: np.ndarray) -> list[float]:
        differ = np.count_nonzero(predictions.astype(str) != model.predict(new).astype(str))
        return [float(np.abs(probabilities - model.predict_proba(new)).max()), int(differ)]

    model = tenfold.compare(table[len(new) :], **options).model
    model.export(work / "model.onnx")
    session = onnxruntime.InferenceSession(work / "model.onnx")
    found = {"onnx": gaps(model, *session.run(["prediction", "probabilities"], onnx_inputs(session, new)))}
    model = tenfold.compare(table[len(new) :], deploy="sql", **options).model
    for dialect in DIALECTS:
        model.export(work / "model.sql", "sql", table="new", dialect=dialect, copy="key")
        query = (work / "model.sql").read_text()
        with connected(dialect) as database:
            database.load("new", new.select(columns_read(query)))
            started = time.perf_counter()
            got = database.run(query).sort("key")
            seconds = time.perf_counter() - started
        found[dialect] = [
            *gaps(model, got["prediction"].to_numpy(), got.select("^p_.*$").to_numpy()),
            seconds,
        ]
    return {"rows": len(new), "model": model.name, "megabytes": len(query) / 1e6, "found": found}


def table_of_exports(records: list[dict]) -> str:
    rows = [
        [record["table"], str(record["rows"]), record["model"], f"{record['megabytes']:.2f}"]
        + [
            " / ".join([f"{gap:.0e}", str(differ), *(f"{each:.1f} s" for each in seconds)])
            for gap, differ, *seconds in record["found"].values()
        ]
        for record in records
    ]
    return markdown(["Table", "Rows", "Model in SQL", "MB", "onnx", *DIALECTS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds suite.csv")
    parser.add_argument("work", type=Path)
    parser.add_argument("part", choices=["speed", "untidy", "exports"])
    parser.add_argument("--earlier", default="0fe8d13", help="a commit of this project")
    parser.add_argument("--models", default="", help="for untidy, in place of the default ones")
    parser.add_argument("--tables", default="")
    given = parser.parse_args()
    data, work = given.data.resolve(), given.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    if given.part == "speed":
        print(speed(data, work, given.earlier))
        return
    if given.part == "untidy":
        print(untidy(data, work, given.earlier, given.models))
        return
    warnings.simplefilter("ignore", tenfold.TenfoldWarning)
    results = work / "exports.jsonl"
    for entry in csv.DictReader((data / "suite.csv").read_text().splitlines()):
        table = Path(entry["file"]).name.partition(".")[0]
        if table in (given.tables or table).split(",") and table not in {r["table"] for r in stored(results)}:
            store(results, {"table": table} | exports(data, work, entry))
    print(table_of_exports(stored(results)))


if __name__ == "__main__":
    main()
