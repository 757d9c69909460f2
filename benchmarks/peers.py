"""tenfold beside AutoGluon, PyCaret and FLAML, on the same 70/30 splits. It resumes where it stopped.

python benchmarks/peers.py DATA_FOLDER WORK_FOLDER [--tools tenfold,flaml] [--tables sonar,adult]
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from measuring import markdown, measured, store, stored
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit

HERE = Path(__file__).resolve().parent
REQUIREMENTS = {
    "tenfold": [str(HERE.parent)],
    "autogluon": ["autogluon.tabular[lightgbm,catboost]==1.6.*", "xgboost-cpu"],
    "pycaret": ["pycaret==3.3.*", "six", "setuptools"],
    "flaml": ["flaml", "lightgbm", "xgboost-cpu", "pandas", "scikit-learn"],
}
TOOLS = [*REQUIREMENTS, "tenfold-quick", "tenfold-thorough"]
SMALL_ROWS = 5000
# On a table that every tool gets right, a ratio of two tiny losses would swamp the mean.
SMALLEST_LOSS = 0.01


def environment(work: Path, tool: str) -> Path:
    folder = work / "environments" / tool
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *REQUIREMENTS[tool]], check=True)
        (folder / "ready").touch()
    return folder / "bin"


def write_split(source: Path, entry: dict[str, str], folder: Path) -> None:
    table = pl.read_csv(source, infer_schema=False).drop(entry["drop"].split())
    splitter = GroupShuffleSplit if entry["group"] else StratifiedShuffleSplit
    grouping = [table[entry["group"]].to_numpy()] if entry["group"] else []
    sides = splitter(1, test_size=0.3, random_state=0).split(
        table, table[entry["target"]].to_numpy(), *grouping
    )
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in zip(("train.csv", "test.csv"), next(sides), strict=True):
        table[rows].write_csv(folder / name)


def run_tool(work: Path, tool: str, entry: dict[str, str], folder: Path) -> dict[str, float]:
    package, _, effort = tool.partition("-")
    programs, log = environment(work, package), folder / f"{tool}.log"
    if package != "tenfold":
        words = [tool, folder, entry["target"], *filter(None, [entry["group"]])]
        cost = measured([programs / "python", HERE / "peer_fit.py", *words], log, folder)
        return cost | json.loads((folder / f"{tool}.json").read_text())
    shutil.rmtree(folder / tool, ignore_errors=True)
    options = [
        *(["--group", entry["group"]] if entry["group"] else []),
        *(["--effort", effort] if effort else []),
    ]
    words = ["compare", "train.csv", "--target", entry["target"], "--out", tool, *options]
    cost = measured([programs / "tenfold", *words], log, folder)
    measured(
        [programs / "tenfold", "predict", tool, "test.csv", "--out", f"{tool}.csv"],
        folder / "predict.log",
        folder,
    )
    return cost


def quality(folder: Path, tool: str, target: str) -> dict[str, float]:
    truth = pl.read_csv(folder / "test.csv", infer_schema=False)[target]
    scores = pl.read_csv(folder / f"{tool}.csv", infer_schema=False).select("^p_.*$")
    hits = np.array([f"p_{label}" for label in truth])[:, None] == np.array(scores.columns)
    probabilities = scores.cast(pl.Float64).to_numpy()
    return {
        "log_loss": abs(float(np.log((probabilities * hits).sum(axis=1).clip(1e-6)).mean())),
        "accuracy": float(hits[np.arange(len(hits)), probabilities.argmax(axis=1)].mean()),
    }


def tables_of_results(records: list[dict]) -> str:
    latest = {(record["table"], record["tool"]): record for record in records}
    tables = list(dict.fromkeys(table for table, _ in latest))
    tools = [tool for tool in TOOLS if any(tool == each for _, each in latest)]

    def cell(record: dict | None) -> str:
        return (
            "not run"
            if record is None
            else "{log_loss:.3f} / {accuracy:.1%} / {seconds:.1f}".format(**record)
        )

    by_table = markdown(
        ["Table", *tools], [[t, *(cell(latest.get((t, tool))) for tool in tools)] for t in tables]
    )
    rows = []
    for tool in tools[1:]:
        pairs = [
            (latest[t, tools[0]], latest[t, tool])
            for t in tables
            if {(t, tools[0]), (t, tool)} <= set(latest)
        ]
        groups = (pairs, [pair for pair in pairs if pair[0]["set_aside"]])
        sizes = (
            [pair for pair in pairs if (pair[0]["rows"] <= SMALL_ROWS) == small] for small in (True, False)
        )
        rows.append(
            [
                f"{tool} ({len(pairs)} tables)",
                *(_ratio(group, "log_loss", SMALLEST_LOSS) for group in groups),
                _ratio(pairs, "log_loss", 1e-6),
                f"{100 * np.mean([ours['accuracy'] - theirs['accuracy'] for ours, theirs in pairs]):+.2f}",
                *(_ratio([pair[::-1] for pair in group], "seconds") for group in sizes),
                _ratio(pairs, "mebibytes"),
            ]
        )
    header = [
        "Against",
        "Log loss",
        "Set aside",
        "No floor",
        "Accuracy, points",
        "Faster, small",
        "Faster, large",
        "Memory",
    ]
    return f"{by_table}\n\n{markdown(header, rows)}"


def _ratio(pairs: list, key: str, floor: float = 0) -> str:
    logs = [np.log(max(first[key], floor) / max(second[key], floor)) for first, second in pairs]
    return f"{np.exp(np.mean(logs)):.3f}" if logs else "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds suite.csv")
    parser.add_argument("work", type=Path, help="for environments, splits and results")
    parser.add_argument("--tools", default=",".join(REQUIREMENTS))
    parser.add_argument("--tables", default="")
    given = parser.parse_args()
    work = given.work.resolve()
    results = work / "results.jsonl"
    with (given.data / "suite.csv").open() as listing:
        entries = list(csv.DictReader(listing))
    for number, entry in enumerate(entries, 1):
        table = Path(entry["file"]).name.partition(".")[0]
        folder = work / "tables" / table
        done = {record["tool"] for record in stored(results) if record["table"] == table}
        for tool in [tool for tool in given.tools.split(",") if tool and tool not in done]:
            if given.tables and table not in given.tables.split(","):
                continue
            write_split(given.data / entry["file"], entry, folder)
            rows = sum(
                pl.read_csv(folder / side, infer_schema=False).height for side in ("train.csv", "test.csv")
            )
            try:
                outcome = run_tool(work, tool, entry, folder) | quality(folder, tool, entry["target"])
            except RuntimeError as error:
                print(table, tool, "failed:", error, file=sys.stderr, flush=True)
                continue
            # Every third table is never looked at when defaults are tuned.
            store(
                results, {"table": table, "tool": tool, "rows": rows, "set_aside": number % 3 == 0} | outcome
            )
            print(table, tool, outcome, file=sys.stderr, flush=True)
    print(tables_of_results(stored(results)))


if __name__ == "__main__":
    main()
