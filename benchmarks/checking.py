"""How `check` and the sets of classes hold up on the suite, beside MAPIE for the sets.

python benchmarks/checking.py DATA [--tables sonar,adult] [--trials 6] [--jobs 2]

Each table is cut into random halves: one trains the `quick` line-up, and the other gives the new rows.
Synthetic tables add checks that each have a model of their own, which one table's checks do not.
"""

import argparse
import csv
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from mapie.classification import SplitConformalClassifier
from measuring import markdown
from threadpoolctl import threadpool_limits

import tenfold
from tenfold.data.reading import read_table
from tenfold.inference.sample_size import ROWS_TO_JUDGE
from tenfold.monitoring.drift import ASKED, Drift, profile_of
from tenfold.monitoring.outcome import FAULTS
from tenfold.runtime.schema import FeatureBlock, InputReader

ROWS = 500
PERIODS, ROWS_A_PERIOD = 12, 150
MOST_TRAINING_ROWS = 5000
SYNTHETIC_A_TRIAL = 15
COVERAGE = 0.9
RARE = 0.1  # a class is rare with under this share of the rows, and under half of an even share


def false_alarms(block: FeatureBlock, trials: int, rng: np.random.Generator) -> list[bool]:
    """Of the columns alone, which needs no fitting, so that every trial can have new halves."""
    alarms = []
    for _ in range(trials):
        first, second = np.array_split(rng.permutation(len(block)), 2)
        drift = Drift(profile_of(block.take(first)))
        drift.add(block.take(second))
        alarms.append(any(each.drifted for each in drift.shifts(ASKED, {}).values()))
    return alarms


def changes(
    model: tenfold.Model, rows: pl.DataFrame, rng: np.random.Generator
) -> dict[str, tuple[str, pl.Expr]]:
    """Each kind of change, in a column drawn at random from those that it suits."""
    numbers = [name for name, kind in model.features.items() if kind == "continuous"]
    levels = [name for name, kind in model.features.items() if kind in ("categorical", "binary")]
    fifth, found = pl.Series(rng.random(len(rows)) < 0.2), {}
    if numbers:
        name = str(rng.choice(numbers))
        found["Half a standard deviation"] = name, pl.col(name) + pl.col(name).std() * rng.choice([-0.5, 0.5])
        found["Another unit"] = name, pl.col(name) * rng.choice([0.01, 1 / 2.54, 2.54, 100])
    name = str(rng.choice([*numbers, *levels]))
    found["A fifth blank"] = name, pl.when(~fifth).then(name)
    if levels:
        name = str(rng.choice(levels))
        found["A new level"] = name, pl.when(fifth).then(pl.lit("new")).otherwise(pl.col(name).cast(str))
    return found


def by_mapie(block: FeatureBlock, truth: np.ndarray, new: FeatureBlock) -> np.ndarray:
    """Its usual way: LightGBM on three quarters of the rows, and the rest for the quantile."""
    fitted = np.arange(len(truth)) % 4 > 0
    fitted[np.unique(truth, return_index=True)[1]] = True
    model = LGBMClassifier(min_child_samples=min(20, len(truth) // 20), verbosity=-1)
    model.fit(block.values[fitted], truth[fitted])
    sets = SplitConformalClassifier(model, COVERAGE).conformalize(block.values[~fitted], truth[~fitted])
    return sets.predict_set(new.values)[1][..., 0]


def covered(members: np.ndarray, truth: np.ndarray) -> list[str]:
    shares = np.bincount(truth) / len(truth)
    rare, held = (shares < min(RARE, 0.5 / len(shares)))[truth], members[np.arange(len(truth)), truth]
    return [
        f"{held[rows].mean():.1%} / {members[rows].sum(axis=1).mean():.2f}" if rows.any() else ""
        for rows in (truth >= 0, rare)
    ]


def whole_check(model: tenfold.Model, rows: pl.DataFrame, rates: dict[str, list[bool]]) -> None:
    """Of rows that have not changed. One check gives the alarms both without its periods and with them."""
    timed = len(rows) >= PERIODS * ROWS_TO_JUDGE
    found = tenfold.check(model, in_periods(rows), time="period" if timed else None).summary
    performance = found.outcome.performance
    alarms = {
        "a column": any(each["drifted"] for each in found.drift),
        "the scores": found.score_drift.drifted is True,
        "the decisions": found.decision_drift.drifted is True,
        "the performance": performance in FAULTS and performance != "worse_in_period",
    }
    for name, raised in alarms.items():
        rates[f"False alarm: {name}"].append(raised)
    rates["False alarm: the whole check"].append(any(alarms.values()))
    if timed:
        rates["False alarm: the whole check, with twelve periods"].append(
            found.outcome.drifted is True or performance in FAULTS
        )
    rates["Unchanged rows, too few to tell"].append(
        found.outcome.drifted is None or performance in ("too_few_rows", "weak_promise")
    )


def in_periods(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(period=pl.int_range(pl.len()) % PERIODS)


def bad_periods(
    model: tenfold.Model, rows: pl.DataFrame, target: str, rng: np.random.Generator, rates: dict
) -> None:
    """One period's column is changed, and another's labels are shuffled."""
    rows, (moved, shuffled) = in_periods(rows), rng.permutation(PERIODS)[:2].tolist()
    kinds = changes(model, rows, rng)
    column, changed = kinds[kind := list(kinds)[rng.integers(len(kinds))]]
    rows = rows.with_columns(
        pl.when(period=moved).then(changed).otherwise(column).alias(column),
        pl.when(period=shuffled).then(pl.col(target).shuffle(moved)).otherwise(target).alias(target),
    )
    periods = tenfold.check(model, rows, time="period").summary.periods
    named = column in [each["column"] for each in periods[moved]["drift"]]
    rates[f"One period of twelve named: {kind.lower()}"].append(named)
    rates["One period of twelve named: labels shuffled"].append(bool(periods[shuffled]["worse"]))


def synthetic(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    values, job = rng.normal(size=(rows, 5)), rng.choice(list("abcdef"), rows, p=np.arange(6, 0, -1) / 21)
    odds = values @ [1.2, 0.7, 0.4, 0, 0] + (job == "b") - 1.5
    return pl.DataFrame(values).with_columns(
        job=job, y=np.where(rng.logistic(size=rows) < odds, "bad", "good")
    )


def of_synthetic(seed: int) -> tuple[dict, list, list]:
    rates, rng = defaultdict(list), np.random.default_rng(seed)
    model = tenfold.compare(synthetic(rng.choice([300, 1500]), rng), "y", models="lda", folds=5, jobs=1).model
    whole_check(model, synthetic(PERIODS * rng.choice([30, ROWS_A_PERIOD]), rng), rates)
    if seed % 3 == 0:
        bad_periods(model, synthetic(PERIODS * ROWS_A_PERIOD, rng), "y", rng, rates)
    return rates, [], []


def of_table(data: Path, entry: dict[str, str], trials: int) -> tuple[dict, list, list]:
    """The rates of alarms, the gaps to the observed accuracy, and a row for the table of sets."""
    rates, gaps, target, rng = defaultdict(list), [], entry["target"], np.random.default_rng(0)
    table = pl.read_csv(data / entry["file"], null_values="NA", infer_schema_length=None)
    table = table.drop(*entry["drop"].split(), *entry["group"].split())
    table = table.sample(fraction=1, shuffle=True, seed=0)
    training, new = table.head(min(len(table) // 2, MOST_TRAINING_ROWS)), table.tail(len(table) // 2)
    result = tenfold.compare(training, target, effort="quick", jobs=1)
    model, task, fitted = result.model, result._run.held.task, result.model._fitted
    block, later = (fitted.read(read_table(each)) for each in (training, new))
    both = replace(block, values=np.vstack([block.values, later.values]), counts={})
    rates["False alarm: the columns, new halves each time"] += false_alarms(both, 3 * trials, rng)
    year = PERIODS * ROWS_A_PERIOD
    for rows in list(new.iter_slices(year))[:trials]:
        whole_check(model, rows, rates)
    for _ in range(trials // 3 * (len(new) >= year)):
        bad_periods(model, new[rng.permutation(len(new))[:year]], target, rng, rates)
    for _ in range(3 * trials * (len(new) >= ROWS)):
        rows = new[rng.permutation(len(new))[:ROWS]]
        for kind, (column, changed) in changes(model, rows, rng).items():
            reader, drift = InputReader(fitted.schema), Drift(fitted.profile)
            drift.add(reader.read(read_table(rows.with_columns(changed.alias(column)))))
            found = drift.shifts(ASKED, reader.new_levels)[column]
            rates[f"Found and named: {kind.lower()}"].append(found.drifted is True)
    # Only the mix changes: rows are kept by the rank of one column, from never to always.
    for column in result.effects["column"][: int(len(new) >= 2 * ROWS)]:
        rows = new.head(MOST_TRAINING_ROWS)
        ranks = (rows[column].rank() / len(rows)).fill_null(0.5).to_numpy()
        for chances in (ranks, 1 - ranks):
            found = tenfold.check(model, rows.filter(rng.random(len(rows)) < chances)).summary
            observed = found.observed.accuracy.value
            gaps.append([found[key].accuracy.value - observed for key in ("expected", "promised")])
    truth = np.array([task.target.match(label) for label in new[target]])
    ours = model.predict_table(new, coverage=COVERAGE).select("^in_.*$").to_numpy()
    try:
        theirs = covered(by_mapie(block, task.truth[task.source_order], later), truth)
    except ValueError as error:  # as with too few rows for the quantile
        print(f"MAPIE refused {name_of(entry)}: {error}")
        theirs = ["refused", ""]
    return rates, gaps, [[name_of(entry), *covered(ours, truth), *theirs]]


def name_of(entry: dict[str, str]) -> str:
    return Path(entry["file"]).name.partition(".")[0]


def start_worker() -> None:
    warnings.simplefilter("ignore")
    threadpool_limits(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", default="")
    parser.add_argument("--trials", type=int, default=6)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    entries = csv.DictReader((given.data / "suite.csv").read_text().splitlines())
    chosen = [each for each in entries if name_of(each) in (given.tables or name_of(each)).split(",")]
    rates, sets, gaps = defaultdict(list), [], []
    with ProcessPoolExecutor(given.jobs, get_context("spawn"), start_worker) as pool:
        jobs = [pool.submit(of_table, given.data, entry, given.trials) for entry in chosen]
        jobs += [pool.submit(of_synthetic, seed) for seed in range(SYNTHETIC_A_TRIAL * given.trials)]
        for own_rates, own_gaps, own_sets in (job.result() for job in jobs):
            gaps, sets = gaps + own_gaps, sets + own_sets
            for kind, each in own_rates.items():
                rates[kind] += each
    shares = [[kind, str(len(each)), f"{np.mean(each):.1%}"] for kind, each in sorted(rates.items())]
    print(markdown(["Checks", "Of", "Share"], shares))
    expected, promised = 100 * np.abs(gaps or [[np.nan] * 2]).mean(axis=0)
    print(
        f"\nIn {len(gaps)} changes of the mix, accuracy was {expected:.1f} points from the expected, and "
        f"{promised:.1f} from the promised.\n"
    )
    print(markdown(["Table", "tenfold", "Rare classes", "MAPIE", "Rare classes"], sets))


if __name__ == "__main__":
    main()
