"""Do splines beat logistic regression, and do they earn their time in the default line-up?

python benchmarks/splines.py DATA_FOLDER WORK_FOLDER [--tables sonar,adult] [--rows 3000] [--seeds 3]

Each table of two classes is split into training and test rows, with its groups kept whole. The two learners
are compared on several such splits, and the two line-ups on the first, where they share their fits.
"""

import argparse
import csv
import statistics
import time
import warnings
from pathlib import Path

import polars as pl
from measuring import markdown, store, stored
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit

import tenfold
from tenfold.comparison import lineup

MOST_TEST_ROWS = 10_000


def split(data: Path, entry: dict, rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    table = pl.read_csv(data / entry["file"], infer_schema=False).drop(entry["drop"].split())
    splitter = (GroupShuffleSplit if entry["group"] else StratifiedShuffleSplit)(
        1, test_size=0.3, random_state=seed
    )
    groups = table[entry["group"]].to_numpy() if entry["group"] else None
    train, test = next(splitter.split(table, table[entry["target"]].to_numpy(), groups))
    return table[train[:rows]], table[test[:MOST_TEST_ROWS]]


def measure(data: Path, work: Path, entry: dict, name: str, options: argparse.Namespace) -> dict:
    def compare(seed: int, **more: object) -> tenfold.Result:
        files = [work / f"{name}_{seed}_{side}.csv" for side in ("train", "test")]
        for file, rows in zip(files, split(data, entry, options.rows, seed), strict=True):
            rows.write_csv(file)
        return tenfold.compare(
            files[0], target=entry["target"], group=entry["group"] or None, test=files[1], **more
        )

    def loss(result: tenfold.Result) -> float:
        return result.verdict.test.estimates.log_loss.value

    record = {"table": name}
    for model in ("logistic", "splines"):
        record[model] = statistics.mean(
            loss(compare(seed, models=model, deliver=model, folds=5, jobs=1)) for seed in range(options.seeds)
        )
    started = time.perf_counter()
    record["without"] = loss(compare(0, out=work / name))
    record["seconds"] = time.perf_counter() - started
    # The default list is extended in place, since a list that is named is not held to the limits on time.
    usual = lineup.LINEUPS["normal"]
    lineup.LINEUPS["normal"] = f"{usual}, splines"
    result = compare(0, out=work / name)
    lineup.LINEUPS["normal"] = usual
    seconds = dict(result.leaderboard.select("model", "seconds").iter_rows())
    fitting = sum(each for model, each in seconds.items() if model not in ("splines", "blend"))
    return record | {"with": loss(result), "fitting": fitting, "added": seconds["splines"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--tables", help="only these")
    parser.add_argument("--rows", type=int, default=3000, help="the most training rows")
    parser.add_argument("--seeds", type=int, default=3, help="splits on which the two learners are compared")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", tenfold.TenfoldWarning)
    results = options.work / "splines.jsonl"
    for listing in ("suite.csv", "more.csv"):
        for entry in csv.DictReader((options.data / listing).read_text().splitlines()):
            name = Path(entry["file"]).name.partition(".")[0]
            wanted = not options.tables or name in options.tables.split(",")
            if not wanted or name in (each["table"] for each in stored(results)):
                continue
            if pl.read_csv(options.data / entry["file"], infer_schema=False)[entry["target"]].n_unique() == 2:
                store(results, measure(options.data, options.work, entry, name, options))
    records = stored(results)
    losses, times = ("logistic", "splines", "without", "with"), ("seconds", "fitting", "added")
    header = [
        "Table",
        "`logistic`",
        "`splines`",
        "Default",
        "With `splines`",
        "Default, wall s",
        "Its fits, s",
        "`splines` adds, s",
    ]
    means = {key: statistics.mean(each[key] for each in records) for key in (*losses, *times)}
    rows = [
        [each["table"], *(f"{each[key]:.4f}" for key in losses), *(f"{each[key]:.1f}" for key in times)]
        for each in (*records, means | {"table": "Mean"})
    ]
    print(f"Test log loss\n\n{markdown(header, rows)}\n")
    for first, second in (("splines", "logistic"), ("with", "without")):
        ratios = [each[first] / each[second] for each in records]
        print(
            f"{first} over {second}: median {statistics.median(ratios):.3f}, geometric mean "
            f"{statistics.geometric_mean(ratios):.3f}, "
            f"lower on {sum(each < 1 for each in ratios)} of {len(ratios)}"
        )


if __name__ == "__main__":
    main()
