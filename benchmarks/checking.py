"""How `check` and the sets of classes hold up on the suite, beside MAPIE for the sets.

python benchmarks/checking.py DATA [--tables sonar,adult] [--trials 20]

Each table is cut into random halves: one trains the `quick` line-up, and the other gives the new rows.
"""

import argparse
import csv
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from mapie.classification import SplitConformalClassifier
from measuring import markdown

import tenfold
from tenfold.data.reading import read_table
from tenfold.monitoring.drift import ASKED, Drift, profile_of
from tenfold.runtime.schema import FeatureBlock

ROWS = 500
MOST_TRAINING_ROWS = 5000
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", default="")
    parser.add_argument("--trials", type=int, default=20)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    rates, sets, gaps = defaultdict(list), [], []
    for entry in csv.DictReader((given.data / "suite.csv").read_text().splitlines()):
        name, target, rng = (
            Path(entry["file"]).name.partition(".")[0],
            entry["target"],
            np.random.default_rng(0),
        )
        if name not in (given.tables or name).split(","):
            continue
        table = pl.read_csv(given.data / entry["file"], null_values="NA", infer_schema_length=None)
        table = table.drop(*entry["drop"].split(), *entry["group"].split()).sample(
            fraction=1, shuffle=True, seed=0
        )
        training, new = table.head(min(len(table) // 2, MOST_TRAINING_ROWS)), table.tail(len(table) // 2)
        result = tenfold.compare(training, target, effort="quick")
        model, task = result.model, result._run.held.task
        block, later = (model._fitted.read(read_table(each)) for each in (training, new))
        both = replace(block, values=np.vstack([block.values, later.values]), counts={})
        rates["False alarm: the columns, new halves each time"] += false_alarms(both, given.trials, rng)
        for rows in (new, *new.iter_slices(max(ROWS, len(new) // given.trials))):
            found = tenfold.check(model, rows.drop(target), require="no_drift").summary
            rates["False alarm: columns, scores or decisions"].append(not found.requirements[0]["met"])
        for _ in range(given.trials * (len(new) >= ROWS)):
            rows = new[rng.permutation(len(new))[:ROWS]].drop(target)
            for kind, (column, changed) in changes(model, rows, rng).items():
                drift = tenfold.check(model, rows.with_columns(changed.alias(column))).drift
                rates[f"Found and named: {kind.lower()}"].append(drift.filter(column=column)["drifted"][0])
        # Only the mix changes: rows are kept by the rank of one column, from never to always.
        for column in result.effects["column"].unique(maintain_order=True)[: 2 * (len(new) >= 2 * ROWS)]:
            ranks = (new[column].rank() / len(new)).fill_null(0.5).to_numpy()
            for chances in (ranks, 1 - ranks):
                found = tenfold.check(model, new.filter(rng.random(len(new)) < chances)).summary
                gaps.append(
                    [
                        found[key].accuracy.value - found.observed.accuracy.value
                        for key in ("expected", "promised")
                    ]
                )
        truth = np.array([task.target.match(label) for label in new[target]])
        ours = model.predict_table(new, coverage=COVERAGE).select("^in_.*$").to_numpy()
        try:
            theirs = covered(by_mapie(block, task.truth, later), truth)
        except ValueError as error:  # as with too few rows for the quantile
            print(f"MAPIE refused {name}: {error}")
            theirs = ["refused", ""]
        sets.append([name, *covered(ours, truth), *theirs])
    print(
        markdown(
            ["Checks", "Of", "Share"],
            [[kind, str(len(each)), f"{np.mean(each):.1%}"] for kind, each in sorted(rates.items())],
        )
    )
    expected, promised = 100 * np.abs(gaps or [[np.nan] * 2]).mean(axis=0)
    print(
        f"\nIn {len(gaps)} changes of the mix, accuracy was {expected:.1f} points from the expected, and "
        f"{promised:.1f} from the promised.\n"
    )
    print(markdown(["Table", "tenfold", "Rare classes", "MAPIE", "Rare classes"], sets))


if __name__ == "__main__":
    main()
