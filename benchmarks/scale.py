"""Time and memory on large synthetic tables, and the metrics' speed beside scikit-learn's.

python benchmarks/scale.py WORK_FOLDER [--rows 100000,1000000] [--earlier 0fe8d13]
"""

import argparse
import json
import shutil
import sys
from pathlib import Path
from timeit import timeit

import numpy as np
import polars as pl
from measuring import markdown, measured, variables_for
from sklearn import metrics

from tenfold.scoring import score

SCORES = 5_000_000
OF_DECISIONS = {
    "accuracy": metrics.accuracy_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
}
OF_SCORES = {
    "auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
}


def write_table(path: Path, rows: int) -> None:
    """25 numeric and 5 categorical columns, and two classes that depend on both kinds."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(rows, 25)).round(4)
    codes = {f"c{levels}": rng.integers(levels, size=rows) for levels in (3, 5, 10, 20, 50)}
    odds = (
        numbers[:, :5].sum(axis=1) / 2
        + numbers[:, 5] * numbers[:, 6]
        + np.sin(codes["c20"])
        + codes["c3"]
        - 1
    )
    words = {name: "v" + pl.Series(values).cast(pl.String) for name, values in codes.items()}
    pl.DataFrame(numbers).with_columns(**words, y=odds > rng.logistic(size=rows)).write_csv(path)


def large_table(work: Path, rows: int, version: str) -> list[str]:
    table, run, tenfold = work / f"{rows}.csv", work / f"run{rows}", [sys.executable, "-m", "tenfold"]
    if not table.exists():
        write_table(table, rows)
    shutil.rmtree(run, ignore_errors=True)
    comparing, predicting = (
        measured([*tenfold, *words], work / f"{words[0]}.log", env=variables_for(version, work))
        for words in (
            ["compare", table, "--target", "y", "--out", run],
            ["predict", run / "model.tenfold", table, "--out", work / "out.csv"],
        )
    )
    loss = json.loads((run / "summary.json").read_text())["verdict"]["estimates"]["log_loss"]["value"]
    costs = ("{seconds:.0f} s, {mebibytes:,.0f} MiB".format(**cost) for cost in (comparing, predicting))
    return [f"{rows:,}", version, *costs, f"{loss:.3f}"]


def nine_metrics() -> str:
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.001, 0.999, SCORES)
    truth = (rng.random(SCORES) < scores).astype(int)

    def ours() -> dict[str, float]:
        return score(truth, scores, [*OF_DECISIONS, *OF_SCORES])

    def theirs() -> dict[str, float]:
        decisions = (scores >= 0.5).astype(int)
        values = {name: metric(truth, decisions) for name, metric in OF_DECISIONS.items()}
        return values | {name: metric(truth, scores) for name, metric in OF_SCORES.items()}

    # A first call also pays for memory that the machine has not yet handed out, so it is shown apart.
    turns = np.array([[timeit(each, number=1) for each in (ours, theirs)] for _ in range(5)])
    our_time, their_time = np.median(turns, axis=0)
    expected = theirs()
    gap = max(abs(value - expected[name]) for name, value in ours().items())
    return (
        f"{our_time:.2f} s against {their_time:.1f} s, {their_time / our_time:.0f} times faster "
        f"(first calls: {turns[0, 0]:.2f} s and {turns[0, 1]:.1f} s); largest gap {gap:.0e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", default="100000,1000000")
    parser.add_argument("--earlier", default="0fe8d13", help="a commit of this project")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    print(f"Nine metrics of {SCORES:,} scores: {nine_metrics()}\n", flush=True)
    sizes = [int(rows) for rows in given.rows.split(",") if rows]
    rows = [
        large_table(given.work.resolve(), size, each) for size in sizes for each in (given.earlier, "today")
    ]
    print(markdown(["Rows", "Version", "compare", "predict", "Log loss"], rows))


if __name__ == "__main__":
    main()
