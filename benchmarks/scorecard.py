"""The scorecard against OptBinning's, on the shared tables of two classes: test AUC, bins and time.

    python benchmarks/scorecard.py PYTHON_WITH_OPTBINNING [--tables sonar,titanic] [--splits 3]

Both get the same stratified splits (by group, where a table has groups), the same columns and kinds, and at
most 6 bins of at least 5% of the rows. Time is the CPU time of one card's fit, on one thread. A bin counts
if it holds training rows. OptBinning scores gaps by their own weight of evidence, which suits it best.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

MOST_LEVELS = 300  # a column with more is a name or a code, and is given to neither


def theirs(folder: Path) -> None:
    """Runs in OptBinning's environment."""
    import pandas as pd
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    results = {}
    for path in sorted(folder.glob("*.npz")):
        saved, results[path.stem] = np.load(path), []
        X, y = pd.DataFrame(saved["values"]).add_prefix("x"), saved["truth"]
        categories = list(X.columns[saved["categories"]])
        X[categories] = X[categories].map(lambda code: np.nan if np.isnan(code) else f"level {code:g}")
        X = X.astype(dict.fromkeys(categories, object))
        for test in saved["tests"]:
            started = time.process_time()
            binning = BinningProcess(
                list(X.columns), max_n_bins=6, min_bin_size=0.05, categorical_variables=categories
            )
            scaling = {"pdo": 20, "odds": 50, "scorecard_points": 600}
            card = Scorecard(binning, LogisticRegression(), "pdo_odds", scaling, rounding=True)
            card.fit(X[~test], y[~test], metric_missing="empirical")
            seconds = time.process_time() - started
            table = card.table(style="detailed")
            used = table[table["Count"] > 0].groupby("Variable").size()
            auc = roc_auc_score(y[test], -card.score(X[test]))
            results[path.stem].append([auc, int(used[used > 1].sum()), seconds])
    (folder / "theirs.json").write_text(json.dumps(results))


def ours(entry: dict, data: Path, folder: Path, splits: int) -> list[list[float]]:
    """Also leaves the table and its splits in the folder. Empty unless the table suits a scorecard."""
    from dataclasses import replace

    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    from tenfold.data.reading import read_table
    from tenfold.data.task import Roles, make_task
    from tenfold.learners.candidate import parse_models
    from tenfold.runtime.schema import InputSchema
    from tenfold.training.fit import make_problem, prepare, single_threaded, train

    table, group = read_table(data / entry["file"]), entry["group"] or None
    if table.frame[entry["target"]].drop_nulls().n_unique() != 2:
        return []
    task = make_task(table, Roles(target=entry["target"], drop=tuple(entry["drop"].split()), group=group))
    columns = tuple(each for each in task.columns if each.kind != "text" and len(each.levels) <= MOST_LEVELS)
    if not columns:
        return []
    block = InputSchema.of(task.frame, columns, ngrams=False).encode(task.frame)
    rows, truth = make_problem(task, block, 0).rows, 1 * (task.truth == task.target.positive)
    splitter = (StratifiedGroupKFold if group else StratifiedKFold)(splits, shuffle=True, random_state=0)
    tests = [
        np.isin(range(len(truth)), test) for _, test in splitter.split(truth, truth, group and task.groups)
    ]
    categories = [each.kind in ("categorical", "binary") for each in columns]
    np.savez(folder / name_of(entry), values=block.values, truth=truth, tests=tests, categories=categories)
    (candidate,), results = parse_models("scorecard"), []
    for test in tests:
        with single_threaded():
            started = time.process_time()
            fitted = train(
                candidate, prepare(candidate, replace(rows, truth=truth).take(np.flatnonzero(~test))), 0
            )
            seconds = time.process_time() - started
        card = fitted.heads[0].estimator
        scores = card.decision_function(fitted.encoder.transform(block.take(np.flatnonzero(test))))
        results.append(
            [roc_auc_score(truth[test], scores), sum(each.rows > 0 for each in card.card().bins), seconds]
        )
    return results


def name_of(entry: dict) -> str:
    return Path(entry["file"]).name.partition(".")[0]


def main() -> None:
    from measuring import markdown

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has optbinning")
    parser.add_argument("--data", type=Path, default=os.environ.get("TENFOLD_DATA"))
    parser.add_argument("--tables", help="names, with commas (default: all of two classes)")
    parser.add_argument("--splits", type=int, default=5)
    asked = parser.parse_args()
    lists = [(asked.data / name).read_text().splitlines() for name in ("suite.csv", "more.csv")]
    entries = [each for lines in lists for each in csv.DictReader(lines)]
    with tempfile.TemporaryDirectory() as folder:
        own = {
            name_of(each): ours(each, asked.data, Path(folder), asked.splits)
            for each in entries
            if not asked.tables or name_of(each) in asked.tables.split(",")
        }
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([asked.python, __file__, "--theirs", folder], check=True, env=one_thread)
        other = json.loads(Path(folder, "theirs.json").read_text())
    means = {name: np.mean([own[name], other[name]], axis=1).T.ravel() for name in other}
    means["mean"] = np.mean(list(means.values()), axis=0)
    header = [
        f"{what}, {whose}" for what in ("AUC", "Bins", "Seconds") for whose in ("tenfold", "OptBinning")
    ]
    digits = (4, 4, 1, 1, 2, 2)
    rows = [
        [name, *(f"{x:.{n}f}" for x, n in zip(each, digits, strict=True))] for name, each in means.items()
    ]
    print(markdown(["Table", *header], rows))


if __name__ == "__main__":
    theirs(Path(sys.argv[2])) if sys.argv[1:2] == ["--theirs"] else main()
