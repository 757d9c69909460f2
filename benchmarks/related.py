"""Related tables: accuracy and speed against Featuretools, and how deriving grows with the rows.

    python benchmarks/related.py ../shared/data WORK --featuretools PYTHON [--steps f1 scale]

PYTHON is that of an environment with Featuretools. Its columns go to the same `compare`.
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measuring import markdown, measured

import tenfold
from tenfold.data.reading import open_source
from tenfold.data.table import ReadOptions
from tenfold.joining.joined import joined

HISTORIES = ("results", "qualifying", "standings")
# Depth 1 with the default primitives, and nothing from a row's own date.
FEATURETOOLS = """
import sys, time, warnings
import featuretools as ft, pandas as pd
warnings.simplefilter("ignore")
folder, task, out, *histories = sys.argv[1:]
started = time.perf_counter()
tables = ft.EntitySet()
drivers = pd.read_csv(f"{folder}/drivers.csv", parse_dates=["dob"])
tables.add_dataframe(drivers, "drivers", index="driverId", logical_types={"nationality": "Categorical"})
for name in histories:
    frame = pd.read_csv(f"{folder}/{name}.csv", parse_dates=["date"])
    kinds = dict.fromkeys(frame.select_dtypes(object), "Categorical")
    tables.add_dataframe(frame, name, index="row", make_index=True, time_index="date", logical_types=kinds)
    tables.add_relationship("drivers", "driverId", name, "driverId")
for part in ("train", "test"):
    rows = pd.read_csv(f"{folder}/{task}.{part}.csv", parse_dates=["date"]).rename(columns={"date": "time"})
    matrix, _ = ft.dfs(entityset=tables, target_dataframe_name="drivers", cutoff_time=rows, max_depth=1,
                       include_cutoff_time=False, cutoff_time_in_index=True)
    matrix.reset_index().drop(columns="driverId").to_csv(f"{out}.{part}.csv", index=False)
print(time.perf_counter() - started)
"""
DERIVE = """
import sys
from tenfold.data.reading import open_source
from tenfold.data.table import ReadOptions
from tenfold.joining.joined import joined
source = joined(open_source(sys.argv[1], ReadOptions()), [sys.argv[2] + " on key at at"], "moment")
print(sum(table.frame.height for table in source.tables()), len(source.relations.derived))
"""


def test_auc(data: Path, test: Path, **options: object) -> float:
    return tenfold.compare(data, "target", test=test, **options).verdict.test["estimates"]["auc"]["value"]


def f1(given: argparse.Namespace) -> None:
    folder, rows = given.data / "related" / "f1", []
    joins = [f"{folder / name}.csv on driverId at date" for name in HISTORIES]
    joins.append(f"{folder / 'drivers.csv'} on driverId")
    for task in ("finish", "top3"):
        train, test, out = folder / f"{task}.train.csv", folder / f"{task}.test.csv", given.work / task
        command = [given.featuretools, "-c", FEATURETOOLS, folder, task, out, *HISTORIES]
        theirs = float(subprocess.check_output(command))
        started = time.perf_counter()
        source = joined(open_source(train, ReadOptions()), joins, "date")
        source.whole(), source.for_rows(open_source(test, ReadOptions())).whole()
        ours = time.perf_counter() - started
        aucs = [
            test_auc(train, test, time="date", join=joins),
            test_auc(Path(f"{out}.train.csv"), Path(f"{out}.test.csv"), time="time"),
            test_auc(train, test, time="date", join=joins[-1:]),
        ]
        rows.append([task, *(f"{auc:.3f}" for auc in aucs), f"{ours:.1f}", f"{theirs:.1f}"])
    header = ["Task", "--join", "Featuretools", "Lookup alone", "Seconds", "Featuretools' seconds"]
    print(markdown(header, rows))


def scale(given: argparse.Namespace) -> None:
    """Synthetic: two numbers and a category, over three years, with 20 history rows for each row."""
    rng, lines = np.random.default_rng(0), []

    def keyed(rows: int, keys: int, time: str) -> pl.DataFrame:
        moments = np.datetime64("2022-01-01", "ms") + 1000 * rng.integers(3 * 365 * 86_400, size=rows)
        return pl.DataFrame({"key": rng.integers(keys, size=rows), time: moments})

    for heavy in (False, True):
        for rows in (100_000, 1_000_000):
            keys, paths = 3 if heavy else rows, [given.work / name for name in ("rows.parquet", "h.parquet")]
            keyed(rows, keys, "moment").write_parquet(paths[0])
            keyed(20 * rows, keys, "at").with_columns(
                amount=rng.gamma(2, 20, 20 * rows).round(2),
                items=rng.integers(1, 9, size=20 * rows),
                channel=pl.Series(["web", "shop", "phone", "post"]).gather(rng.integers(4, size=20 * rows)),
            ).write_parquet(paths[1])
            cost = measured([sys.executable, "-c", DERIVE, *paths], log := given.work / "derive.log")
            columns = log.read_text().split()[-1]
            lines.append([f"{rows:,}", f"{keys:,}", columns, *(f"{each:,.0f}" for each in cost.values())])
            print(json.dumps(lines[-1]), file=sys.stderr)
    print(markdown(["Rows", "Keys", "Derived columns", "Seconds", "MiB"], lines))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--featuretools")
    parser.add_argument("--steps", nargs="+", default=["f1", "scale"], choices=["f1", "scale"])
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", tenfold.TenfoldWarning)
    for step in given.steps:
        {"f1": f1, "scale": scale}[step](given)
