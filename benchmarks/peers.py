"""tenfold beside its latest release, AutoGluon, PyCaret and FLAML, on the same 70/30 splits.

python benchmarks/peers.py DATA WORK [--tools tenfold,flaml] [--tables sonar,adult | --set-aside] [--splits 1]

It resumes where it stopped, and reports all that the work folder holds.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from measuring import checked_out, markdown, measured, store, stored
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit

HERE = Path(__file__).resolve().parent
RELEASE = "0fe8d13"
REQUIREMENTS = {
    "tenfold": [f"{HERE.parent}[text]"],
    RELEASE: [],
    "autogluon": ["autogluon.tabular[lightgbm,catboost]==1.6.*", "xgboost-cpu", "torch==2.13.0"],
    "pycaret": ["pycaret==3.3.*", "six", "setuptools"],
    "flaml": ["flaml", "lightgbm", "xgboost-cpu", "pandas", "scikit-learn"],
}
OPTIONS = {
    "tenfold": [],
    RELEASE: [],
    "tenfold-quick": ["--effort", "quick"],
    "tenfold-thorough": ["--effort", "thorough"],
    f"{RELEASE}-thorough": ["--effort", "thorough"],
    "tenfold-embed": ["--embed", "sentence-transformers/all-MiniLM-L6-v2"],
}
TOOLS = [*OPTIONS, "autogluon", "autogluon-best", "pycaret", "flaml"]
PAIRS = [
    *(("tenfold", tool) for tool in TOOLS if not tool.startswith(("tenfold", f"{RELEASE}-"))),
    *((tool, "tenfold") for tool in TOOLS if tool.startswith("tenfold-")),
    ("tenfold-thorough", f"{RELEASE}-thorough"),
    ("tenfold-thorough", "autogluon-best"),
    ("tenfold-quick", "pycaret"),
]
TIMED_ONLY = {"file": "text/sms_spam.csv", "target": "label", "drop": "", "group": ""}  # in no mean
SMALL_ROWS = 5000
# On a table that every tool gets right, a ratio of two tiny losses would swamp the mean.
SMALLEST_LOSS = 0.01


def environment(work: Path, tool: str) -> Path:
    folder = work / "environments" / tool
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        wanted = REQUIREMENTS[tool] or [checked_out(tool, work)]
        subprocess.run([folder / "bin/pip", "install", "-q", *wanted], check=True)
        (folder / "ready").touch()
    return folder / "bin"


def listed_tables(data: Path) -> dict[str, dict]:
    """Every third of each list is set aside: it is never looked at when defaults are chosen."""
    entries = [
        entry | {"set_aside": number % 3 == 0}
        for listing in ("suite.csv", "more.csv")
        for number, entry in enumerate(csv.DictReader((data / listing).read_text().splitlines()), 1)
    ]
    return {Path(each["file"]).name.partition(".")[0]: each for each in (*entries, TIMED_ONLY)}


def write_split(table: pl.DataFrame, entry: dict[str, str], seed: int, folder: Path) -> None:
    splitter = GroupShuffleSplit if entry["group"] else StratifiedShuffleSplit
    grouping = [table[entry["group"]].to_numpy()] if entry["group"] else []
    sides = splitter(1, test_size=0.3, random_state=seed).split(
        table, table[entry["target"]].to_numpy(), *grouping
    )
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in zip(("train.csv", "test.csv"), next(sides), strict=True):
        table[rows].write_csv(folder / name)


def run_tool(work: Path, tool: str, entry: dict[str, str], folder: Path) -> dict[str, float]:
    package = tool.partition("-")[0]
    programs, log = environment(work, package), folder / f"{tool}.log"
    if tool not in OPTIONS:
        words = [tool, folder, entry["target"], *filter(None, [entry["group"]])]
        cost = measured([programs / "python", HERE / "peer_fit.py", *words], log, folder)
        return cost | json.loads((folder / f"{tool}.json").read_text())
    shutil.rmtree(folder / tool, ignore_errors=True)
    options = [*(["--group", entry["group"]] if entry["group"] else []), *OPTIONS[tool]]
    words = ["compare", "train.csv", "--target", entry["target"], "--out", tool, *options]
    cost = measured([programs / "tenfold", *words], log, folder)
    measured(
        [programs / "tenfold", "predict", tool, "test.csv", "--out", f"{tool}.csv"],
        folder / "predict.log",
        folder,
    )
    return cost


def quality(folder: Path, tool: str, target: str) -> dict:
    truth = pl.read_csv(folder / "test.csv", infer_schema=False)[target]
    scores = pl.read_csv(folder / f"{tool}.csv", infer_schema=False).select("^p_.*$")
    hits = np.array([f"p_{label}" for label in truth])[:, None] == np.array(scores.columns)
    probabilities = scores.cast(pl.Float64).to_numpy()
    losses = -np.log((probabilities * hits).sum(axis=1).clip(1e-6))
    return {
        "log_loss": abs(float(losses.mean())),
        "accuracy": float(hits[np.arange(len(hits)), probabilities.argmax(axis=1)].mean()),
        "losses": losses.round(6).tolist(),
    }


def by_table(results: pl.DataFrame) -> str:
    """Means over each tool's splits."""
    tools = [tool for tool in TOOLS if tool in results["tool"]]
    means = results.group_by("table", "tool").agg(pl.mean("log_loss", "accuracy", "seconds"))
    cells = {
        (each["table"], each["tool"]): "{log_loss:.3f} / {accuracy:.1%} / {seconds:.1f}".format(**each)
        for each in means.to_dicts()
    }
    tables = results["table"].unique(maintain_order=True)
    return markdown(["Table", *tools], [[t, *(cells.get((t, tool), "") for tool in tools)] for t in tables])


def paired(results: pl.DataFrame, ours: str, theirs: str) -> pl.DataFrame:
    """For each table, over the splits that both ran: logs of our ratios to theirs, and the accuracy's gap."""
    first, second = (results.filter(pl.col("tool") == tool) for tool in (ours, theirs))
    both = first.join(second, ["table", "split"]).drop_nulls("set_aside")

    def log_ratio(name: str, floor: float = 0) -> pl.Expr:
        return (pl.mean(name).clip(floor) / pl.mean(f"{name}_right").clip(floor)).log()

    gaps = pl.col("losses") - pl.col("losses_right")
    # Splits share rows, so more of them earn no smaller an error.
    error = (gaps.list.std() / gaps.list.len().sqrt()).mean() / pl.mean("log_loss_right").clip(SMALLEST_LOSS)
    return both.group_by("table", maintain_order=True).agg(
        pl.first("rows", "set_aside"),
        log_ratio("log_loss", SMALLEST_LOSS),
        log_ratio("seconds"),
        log_ratio("mebibytes"),
        (pl.col("accuracy") - pl.col("accuracy_right")).mean(),
        error=error,
    )


def summary(results: pl.DataFrame) -> str:
    rows, notes = [], []
    for ours, theirs in PAIRS:
        every = paired(results, ours, theirs)
        aside = every.filter("set_aside")
        groups = {"all": every, "set aside": aside} if len(aside) < len(every) else {"set aside": aside}
        for name, tables in ((name, tables) for name, tables in groups.items() if len(tables)):
            logs, small = tables["log_loss"], tables["rows"] <= SMALL_ROWS
            points = 100 * tables["accuracy"]
            rows.append(
                [
                    f"{ours} / {theirs}",
                    f"{len(tables)} {name}",
                    _ratio(logs),
                    f"{np.exp(logs.median()):.3f}",
                    f"{(logs < 0).sum()} / {(logs > 0).sum()}",
                    f"{points.mean():+.2f}{_error(points, 2)}",
                    *(_ratio(tables["seconds"].filter(size), 2) for size in (small, ~small)),
                    _ratio(tables["mebibytes"], 2),
                ]
            )
        if worse := every.filter(pl.col("log_loss").exp() - 2 * pl.col("error") > 1.05)["table"].to_list():
            notes.append(f"{ours} is over 5% worse than {theirs}, by two standard errors, on {worse}.")
    header = ["Ratio", "Tables", "Log loss", "Median", "Won / lost", "Accuracy, points", "Time, small"]
    return "\n".join([markdown([*header, "Time, large", "Memory"], rows), "", *notes])


def _ratio(logs: pl.Series, digits: int = 3) -> str:
    if not len(logs):
        return "none"
    ratio = np.exp(logs.mean())
    return f"{ratio:.{digits}f}{_error(logs * ratio, digits)}"


def _error(values: pl.Series, digits: int) -> str:
    return f" ±{values.std() / len(values) ** 0.5:.{digits}f}" if len(values) > 1 else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds suite.csv and more.csv")
    parser.add_argument("work", type=Path, help="for environments, splits and results")
    parser.add_argument("--tools", default=f"tenfold,{RELEASE}", help=f"of {', '.join(TOOLS)}")
    parser.add_argument("--tables", default="")
    parser.add_argument("--set-aside", action="store_true", help="only the tables that chose no default")
    parser.add_argument("--splits", type=int, default=3, help="of a small table; a large one has one")
    given = parser.parse_args()
    work = given.work.resolve()
    results = work / "results.jsonl"
    done = {(each["table"], each["split"], each["tool"]) for each in stored(results)}
    for name, entry in listed_tables(given.data).items():
        if name not in (given.tables or name).split(",") or (given.set_aside and not entry.get("set_aside")):
            continue
        table = pl.read_csv(given.data / entry["file"], infer_schema=False).drop(entry["drop"].split())
        splits = range(given.splits if len(table) <= SMALL_ROWS else 1)
        for split, tool in product(splits, filter(None, given.tools.split(","))):
            if (name, split, tool) in done:
                continue
            folder = work / "tables" / f"{name}-{split}"
            write_split(table, entry, split, folder)
            try:
                outcome = run_tool(work, tool, entry, folder) | quality(folder, tool, entry["target"])
            except RuntimeError as error:
                print(name, tool, "failed:", error, file=sys.stderr, flush=True)
                continue
            about = {"table": name, "split": split, "tool": tool, "rows": len(table)}
            store(results, about | {"set_aside": entry.get("set_aside")} | outcome)
    frame = pl.DataFrame(stored(results), infer_schema_length=None)
    print(f"{by_table(frame)}\n\n{summary(frame)}")


if __name__ == "__main__":
    main()
