"""Tables that are wide, many-labelled or larger than memory, a cluster, and the time limit.

python benchmarks/limits.py DATA WORK_FOLDER STEP... [OPTIONS]

The steps are wide, labels, time, sample, cluster and memory. Results are kept, so a run resumes.
The step memory predicts and checks synthetic files beside an earlier release, which is stopped (exit -9)
at 2 GiB or 10 seconds.
"""

import argparse
import csv
import gzip
import json
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from measuring import measured, store, stored, variables_for

FILE_ROWS = 1_000_000
WORKER_MEMORY = "2GiB"
EARLIER_LIMITS, TODAYS_LIMITS = (10, 2048), (600, 2048)  # in seconds and MiB

Cases = Iterator[tuple[str, Callable[[], dict]]]


def write_part(path: Path, number: int) -> None:
    """As scale.py's table, with an effect for each pair of c20 and c50, which takes many rows to learn."""
    rng = np.random.default_rng(number)
    numbers = rng.standard_normal((25, FILE_ROWS), dtype=np.float32)
    codes = {f"c{levels}": rng.integers(levels, size=FILE_ROWS) for levels in (3, 5, 10, 20, 50)}
    pairs = np.random.default_rng(0).normal(0, 0.7, (20, 50))[codes["c20"], codes["c50"]]
    odds = (
        numbers[:5].sum(axis=0) / 2 + numbers[5] * numbers[6] + np.sin(codes["c20"]) + codes["c3"] - 1 + pairs
    )
    words = {
        name: pl.Series([f"v{code}" for code in range(50)]).gather(values) for name, values in codes.items()
    }
    frame = pl.DataFrame({f"x{at}": values for at, values in enumerate(numbers)} | words)
    partial_file = path.with_suffix(".partial")
    frame.with_columns(y=odds > rng.logistic(size=FILE_ROWS)).write_parquet(
        partial_file, compression="uncompressed", row_group_size=100_000
    )
    partial_file.rename(path)


def parquet_folder(work: Path, rows: int) -> Path:
    """Folders of different sizes share their files."""
    folder = work / f"parquet{rows}"
    for each in (folder, work / "parts"):
        each.mkdir(exist_ok=True)
    for number in range(rows // FILE_ROWS):
        if not (part := work / "parts" / f"{number}.parquet").exists():
            write_part(part, number + 1)
        with suppress(FileExistsError):
            (folder / part.name).hardlink_to(part)
    return folder


def compared(given: argparse.Namespace, data: Path, *words: object) -> dict:
    run = given.work / "run"
    shutil.rmtree(run, ignore_errors=True)
    command = [given.command] if given.command else [sys.executable, "-m", "tenfold"]
    cost = measured([*command, "compare", data, *words, "--out", run], given.work / "compare.log")
    summary = json.loads((run / "summary.json").read_text())
    verdict = summary["verdict"]
    found = {name: verdict[name] for name in ("delivered", "final")}
    found |= {
        name: verdict["estimates"][name]["value"]
        for name in ("log_loss", "f1_micro")
        if name in verdict["estimates"]
    }
    if unsampled := verdict.get("unsampled"):
        found |= {"unsampled_rows": unsampled["rows"], "unsampled": unsampled["estimates"]["log_loss"]}
        if fitted := unsampled["all_rows"]:
            found["all_rows"] = fitted | {"other": fitted["other"]["log_loss"]}
    return (
        cost
        | found
        | {"said": [each["message"] for each in summary["findings"] if each["code"] == "not_all_rows"]}
    )


def wide(given: argparse.Namespace) -> Cases:
    rng = np.random.default_rng(0)
    numbers, path = rng.normal(size=(500, 3000)).round(4), given.work / "wide.csv"
    pl.DataFrame(numbers).with_columns(y=numbers[:, :10].sum(axis=1) > rng.logistic(size=500)).write_csv(path)
    yield "500 rows of 3,000 columns", partial(compared, given, path, "--target", "y")


def labels(given: argparse.Namespace) -> Cases:
    yield "medical", partial(compared, given, given.data / "multilabel" / "medical.arff")


def time_limit(given: argparse.Namespace) -> Cases:
    tables = {"medical": [given.data / "multilabel" / "medical.arff"]}
    for row in reversed(list(csv.DictReader((given.data / "suite.csv").read_text().splitlines()))):
        roles = [
            f"--{role}={','.join(row[role].split())}" for role in ("target", "drop", "group") if row[role]
        ]
        tables[Path(row["file"]).name.partition(".")[0]] = [given.data / row["file"], *roles]
    for effort in ("normal", "thorough"):
        for name, words in tables.items():
            yield (
                f"{name}, {effort}, 20 s",
                partial(compared, given, *words, "--effort", effort, "--time-limit", 20),
            )


def sample(given: argparse.Namespace) -> Cases:
    most = given.rows or 50_000_000
    words = ("--models", given.models) if given.models else ()
    for rows in (most // 10, most):
        name = f"{rows:,} rows" + f" of {given.models}" * bool(words)
        yield (
            name,
            lambda rows=rows: compared(given, parquet_folder(given.work, rows), "--target", "y", *words),
        )


def cluster(given: argparse.Namespace) -> Cases:
    rows = given.rows or 10_000_000
    yield f"{rows:,} rows on two workers", partial(on_cluster, given, rows)
    yield (
        f"{rows:,} rows, a worker killed",
        partial(on_cluster, given, rows, "--models", "logistic", kill=True),
    )


def on_cluster(given: argparse.Namespace, rows: int, *words: str, kill: bool = False) -> dict:
    from distributed import Client, LocalCluster

    folder, over, peak = parquet_folder(given.work, rows), threading.Event(), 0
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**settings, memory_limit=WORKER_MEMORY) as local, Client(local) as client:
        workers = [psutil.Process(nanny.pid) for nanny in local.workers.values()]

        def watch() -> None:
            nonlocal peak
            while not over.wait(0.25):
                with suppress(psutil.Error):
                    peak = max(peak, *(each.memory_info().rss for each in workers))
                if kill and "_train_part" in str(client.processing()):
                    time.sleep(15)
                    return workers[0].kill()

        threading.Thread(target=watch, daemon=True).start()
        found = compared(given, folder, "--target", "y", *words, "--scheduler", local.scheduler_address)
        over.set()
    return found | {"worker_mebibytes": peak / 2**20}


def write_awkward_files(folder: Path, rows: int) -> None:
    """Small files that stand for much: in the answers, in memory, or unpacked."""
    rng, scale = np.random.default_rng(0), rows / 500_000
    for name, height in (("classes-train.csv", 3000), ("classes.csv", rows)):
        codes = np.arange(height) % 500
        table = pl.DataFrame({"x": codes + rng.integers(-9, 10, height), "y": codes})
        table.with_columns(y="c" + pl.col("y").cast(pl.String)).write_csv(folder / name)
    words = np.array(["".join(each) for each in rng.choice(list("abcdefghijklmnop"), (300, 9))])
    for name, height, length in (("text-train", 200, 20), ("text", round(30_000 * scale), 1400)):
        texts = pl.Series([" ".join(rng.choice(words[at % 2 * 50 :][:250], length)) for at in range(200)])
        at = pl.int_range(height, eager=True)
        table = pl.DataFrame({"text": texts.gather(at % 200) + " " + at.cast(pl.String), "y": at % 2})
        table.write_parquet(folder / f"{name}.parquet")
    member = gzip.compress(b"".join(b"%d,c1\n" % each for each in rng.integers(10, 12, 1_000_000)))
    (folder / "short-rows.csv.gz").write_bytes(gzip.compress(b"x,y\n") + member * 367)
    (folder / "long-cell.csv").write_bytes(b"x,y\n1,c1\n2," + b"a" * 200_000_000 + b"\n3,c2\n")


def memory(given: argparse.Namespace) -> Cases:
    rows = given.rows or 500_000
    (folder := given.work.resolve() / f"memory{rows}").mkdir(exist_ok=True)
    earlier = variables_for(given.earlier, given.work.resolve())
    run = partial(measured, log=folder / "log", cwd=folder)
    tenfold, quick = [sys.executable, "-m", "tenfold"], ["--target", "y", "--folds", 2, "--jobs", 1]
    if not (folder / "text" / "model.tenfold").exists():
        write_awkward_files(folder, rows)
        for name, data in (("classes", "classes-train.csv"), ("text", "text-train.parquet")):
            # Both releases then apply the very same model.
            run([*tenfold, "compare", data, *quick, "--models", "naive_bayes", "--out", name], env=earlier)
    cases = {
        "predict, 500 classes": ["predict", "classes/model.tenfold", "classes.csv", "--out", "out.parquet"],
        "check, 500 classes": ["check", "classes/model.tenfold", "classes.csv"],
        "predict, 14 kB of text a row": ["predict", "text/model.tenfold", "text.parquet", "--out", "out.csv"],
        "check, 14 kB of text a row": ["check", "text/model.tenfold", "text.parquet"],
        "predict refuses 2.2 GB of gzip": ["predict", "classes/model.tenfold", "short-rows.csv.gz"],
        "predict refuses a cell of 200 MB": ["predict", "classes/model.tenfold", "long-cell.csv"],
        "compare refuses a cell of 200 MB": ["compare", "long-cell.csv", *quick, "--out", "refused"],
    }
    for name, words in cases.items():
        command = [*tenfold, *words]
        yield f"{name}, {given.earlier}", partial(run, command, env=earlier, limits=EARLIER_LIMITS)
        yield f"{name}, today", partial(run, command, limits=TODAYS_LIMITS)


STEPS = {
    "wide": wide,
    "labels": labels,
    "time": time_limit,
    "sample": sample,
    "cluster": cluster,
    "memory": memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("steps", nargs="+", choices=STEPS)
    parser.add_argument("--rows", type=int, help="of the largest table")
    parser.add_argument("--models", help="for the step sample, in place of the default ones")
    parser.add_argument("--command", help="another installation's tenfold")
    parser.add_argument("--earlier", default="0fe8d13", help="a commit of this project, for the step memory")
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    results = given.work / "limits.jsonl"
    for name, measure in (
        case for step in given.steps for case in STEPS[step](given) if given.only in case[0]
    ):
        key = {"case": name, "command": given.command}
        record = next((each for each in stored(results) if key.items() <= each.items()), None)
        if record is None:
            store(results, record := key | measure())
        print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main()
