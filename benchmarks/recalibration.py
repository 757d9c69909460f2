"""How `recalibrate` holds up on the two-class tables of the suite, after a simulated change of prevalence.

python benchmarks/recalibration.py DATA [--tables adult] [--runs 20] [--rows 300]

Half of a table trains the model. The other half is the new place, once its classes are reweighted to other
odds. Each run draws its rows from there at random, and the new model is scored on all the rest of it.
"""

import argparse
import csv
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from measuring import markdown
from sklearn.metrics import log_loss, roc_auc_score

import tenfold

MOST_TRAINING_ROWS, MOST_NEW_ROWS = 5000, 10_000
ODDS = {"A third": 1 / 3, "Unchanged": 1, "Three times": 3}
WITHIN = 0.85, 1.15
METRICS = ("observed_expected", "log_loss", "auc")


def one_run(model: tenfold.Model, new: pl.DataFrame, hits: np.ndarray, odds: float, rows: int, rng) -> dict:
    weights = np.where(hits, odds, 1.0)
    counts = rng.multinomial(
        rows, [weights[hits].sum() / weights.sum(), weights[~hits].sum() / weights.sum()]
    )
    drawn = np.concatenate(
        [rng.permutation(np.flatnonzero(side))[:n] for side, n in zip((hits, ~hits), counts, strict=True)]
    )
    try:
        found = tenfold.recalibrate(model, new[drawn])
    except tenfold.TenfoldError:  # too few events, which counts as a miss
        return {"events": counts[0], "refused": True, "after": False}
    rest = np.delete(np.arange(len(new)), drawn)
    # The rest keeps the new place's prevalence, whatever was drawn from it.
    left = np.where(hits[rest], hits.sum() / hits[rest].sum(), (~hits).sum() / (~hits[rest]).sum())
    hits, weights = hits[rest], weights[rest] * left
    before, after = (
        each.predict_table(new[rest])[f"p_{found.summary.positive}"].to_numpy()
        for each in (model, found.model)
    )
    truths = {
        "observed_expected": (weights @ hits) / (weights @ after),
        "log_loss": log_loss(hits, after, sample_weight=weights),
        "auc": roc_auc_score(hits, after),
    }
    estimates = found.summary.after
    return {
        "events": counts[0],
        "refused": False,
        "unchanged": found.summary.method == "none",
        "before": WITHIN[0] <= (weights @ hits) / (weights @ before) <= WITHIN[1],
        "after": WITHIN[0] <= truths["observed_expected"] <= WITHIN[1],
    } | {
        name: estimates[name].low <= truths[name] <= estimates[name].high
        for name in METRICS
        if estimates[name].low is not None
    }


def cells(runs: list[dict]) -> list[str]:
    keys = ("refused", "unchanged", "before", "after", *METRICS)
    shares = ([run[key] for run in runs if key in run] for key in keys)
    events = f"{np.median([run['events'] for run in runs]):.0f}"
    return [str(len(runs)), events, *(f"{np.mean(each):.0%}" if each else "" for each in shares)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", default="")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--rows", type=int, default=300)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    lines, pooled = [], defaultdict(list)
    for entry in csv.DictReader((given.data / "suite.csv").read_text().splitlines()):
        name, target = Path(entry["file"]).name.partition(".")[0], entry["target"]
        if name not in (given.tables or name).split(",") or entry["group"]:
            continue
        table = pl.read_csv(given.data / entry["file"], null_values="NA", infer_schema_length=None)
        if table[target].n_unique() != 2 or len(table) < 3 * given.rows:
            continue
        table = table.drop(entry["drop"].split()).sample(fraction=1, shuffle=True, seed=0)
        cut = min(len(table) // 2, MOST_TRAINING_ROWS)
        if len(table) - cut < 3 * given.rows:  # or too few would be left to score on
            cut = len(table) // 3
        result = tenfold.compare(table.head(cut), target, models="logistic", folds=5, jobs=1)
        new, rng = table.slice(cut, MOST_NEW_ROWS), np.random.default_rng(0)
        hits = (new[target].cast(pl.String) == result.summary.task.positive).to_numpy()
        for change, odds in ODDS.items():
            runs = [one_run(result.model, new, hits, odds, given.rows, rng) for _ in range(given.runs)]
            lines.append([name, change, *cells(runs)])
            pooled["Unchanged" if odds == 1 else "Changed"] += runs
    lines += [["All", change, *cells(runs)] for change, runs in pooled.items()]
    within = f"O/E from {WITHIN[0]} to {WITHIN[1]}"
    header = ["Table", "Odds", "Runs", "Events", "Refused", "Left as it was", f"{within}: before", "After"]
    print(markdown([*header, "Interval covers: O/E", "Log loss", "AUC"], lines))


if __name__ == "__main__":
    main()
