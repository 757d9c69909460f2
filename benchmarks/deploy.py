"""A delivered model in use: its speed beside an earlier commit's, and its exports beside `predict`.

python benchmarks/deploy.py speed WORK_FOLDER [--beside 5bafbc5]
python benchmarks/deploy.py exports WORK_FOLDER [--tables penguins,sonar]

TENFOLD_DATA names the folder of public tables. `exports` starts a PostgreSQL of its own.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import time
import timeit
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("TENFOLD_DATA", "."))
CREDIT, TARGET = DATA / "suite/credit_data.csv", "Status"
TURNS = 5
FIRST_PREDICTION = """
import json, resource, sys, tenfold
tenfold.load_model(sys.argv[1]).predict(json.loads(sys.argv[2]))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def milliseconds(call) -> float:
    calls, _ = timeit.Timer(call).autorange()
    return 1000 * statistics.median(timeit.repeat(call, number=calls, repeat=TURNS)) / calls


def one_row(model_file: str, row: str) -> None:
    """Runs under either version."""
    import tenfold

    model, cells = tenfold.load_model(model_file), json.loads(row)
    print(milliseconds(lambda: model.predict_proba(cells)))


def pipeline_row(row: dict) -> float:
    """Logistic regression behind the same imputing, scaling and one-hot encoding, given the same dict."""
    import pandas as pd
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = pd.read_csv(CREDIT)
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    pipeline = make_pipeline(encoder, LogisticRegression()).fit(table.drop(columns=TARGET), table[TARGET])
    return milliseconds(lambda: pipeline.predict_proba(pd.DataFrame([row])))


def speed(work: Path, beside: str) -> None:
    import polars as pl
    from measuring import markdown, measured

    archive = subprocess.check_output(["git", "-C", ROOT, "archive", beside, "src"])
    tarfile.open(fileobj=io.BytesIO(archive)).extractall(work / beside, filter="data")
    table = pl.read_csv(CREDIT, null_values="NA").drop(TARGET)
    row = table.row(0, named=True)
    for rows in (1_000_000, 3_000_000):
        table.sample(rows, with_replacement=True, seed=0).write_csv(work / f"{rows}.csv")

    found = {}
    for version, source in ((beside, work / beside / "src"), ("today", ROOT / "src")):
        os.environ["PYTHONPATH"] = str(source)
        subprocess.run([sys.executable, "-m", "compileall", "-q", source], check=True)
        tenfold, results = [sys.executable, "-m", "tenfold"], {}
        # The earlier version takes one row only as a list of dicts.
        given = json.dumps(row if version == "today" else [row])
        models = {name: work / f"{version}-{name}" / "model.tenfold" for name in ("blend", "logistic")}
        for name, model in models.items():
            options = ["--target", TARGET, "--deliver", name, "--out", model.parent]
            measured([*tenfold, "compare", CREDIT, *options], work / f"{version}-{name}.log")
            timed = subprocess.check_output([sys.executable, __file__, "one_row", model, given])
            results[f"One row of {name}, ms"] = float(timed)
        starts = []
        for _ in range(TURNS):
            started = time.perf_counter()
            peak = subprocess.check_output([sys.executable, "-c", FIRST_PREDICTION, models["blend"], given])
            starts.append((time.perf_counter() - started, float(peak)))
        results["First prediction, s"], results["First prediction, MiB"] = map(
            statistics.median, zip(*starts, strict=True)
        )
        for rows in (1_000_000, 3_000_000):
            command = [*tenfold, "predict", models["blend"], work / f"{rows}.csv", "--out", work / "out.csv"]
            results[f"{rows:,} rows, s"], results[f"{rows:,} rows, MiB"] = measured(
                command, work / "predict.log"
            ).values()
        found[version] = results
        print(version, json.loads((models["blend"].parent / "summary.json").read_text())["verdict"]["blend"])
    rows = [
        [name, f"{old:.4g}", f"{found['today'][name]:.4g}", f"{old / found['today'][name]:.1f}"]
        for name, old in found[beside].items()
    ]
    print(markdown(["", beside, "today", "ratio"], rows))
    print(f"One row of a scikit-learn logistic pipeline: {pipeline_row(row):.3g} ms")


if __name__ == "__main__":
    if sys.argv[1:2] == ["one_row"]:
        sys.exit(one_row(*sys.argv[2:]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["speed", "exports"])
    parser.add_argument("work", type=Path)
    parser.add_argument("--beside", default="5bafbc5")
    parser.add_argument("--tables", default="")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if arguments.what == "speed":
        speed(arguments.work.resolve(), arguments.beside)
    else:
        exports(arguments.work.resolve(), arguments.tables.split(","))
