"""`doubt` beside cleanlab on planted mistakes, and `label_next` beside labelling at random.

python benchmarks/labelling.py DATA WORK [--tables sonar,adult] [--draws 2] [--only doubt|next|expected]

A table is cut to 800 rows for `doubt`, and to 2,500 for `label_next`. The model is a blend of logistic
regression and extra trees, fitted on arrays, since thousands of fits are needed.
"""

import argparse
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from measuring import markdown
from peers import listed_tables
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

import tenfold
from tenfold.data.reading import read_table
from tenfold.data.task import Roles, make_task
from tenfold.features.encoder import Encoder
from tenfold.features.styles import SCALED
from tenfold.labelling.doubt import find_doubts
from tenfold.labelling.label_next import labelling_order, unsureness
from tenfold.runtime.schema import InputSchema, with_matrices

DOUBT_ROWS, NEXT_ROWS = 800, 2500
MISTAKES = {"none": 0.0, "3% at random": 0.03, "10% at random": 0.1, "10% to one class": 0.1}
FIRST_LABELS, ROUND, BUDGET, MOST_LABELS = 50, 25, 300, 400
CLEANLAB = """
import sys, warnings, numpy as np
from cleanlab.classification import CleanLearning
from cleanlab.filter import find_label_issues
warnings.simplefilter("ignore")
for path in sys.argv[1:]:
    case = np.load(path)
    same = find_label_issues(case["given"], case["probabilities"], n_jobs=1)
    learning = CleanLearning(seed=0, find_label_issues_kwargs={"n_jobs": 1})
    own = learning.find_label_issues(case["x"], case["given"])
    np.savez(path + ".cleanlab", same=same, own=own["is_label_issue"].to_numpy())
"""


def load(data: Path, entry: dict, rows: int):
    """Some rows, in a random order, of the classes that have ten or more among them."""
    table = read_table(data / entry["file"])
    table = table.take(np.random.default_rng(0).permutation(table.frame.height)[:rows])
    table = table.take(np.flatnonzero(table.frame.select(pl.len().over(entry["target"]) >= 10).to_series()))
    dropped = tuple(f"{entry['drop']} {entry['group']}".split())
    task = make_task(table, Roles(target=entry["target"], drop=dropped))
    return InputSchema.of(task.frame, task.columns).arrays(task.frame), task.truth


def member_scores(train, labels, test, classes: int) -> np.ndarray:
    """The log probabilities of each learner: (2, rows, classes)."""
    scores = np.zeros((2, test.shape[0], classes))
    learners = (LogisticRegression(max_iter=50), ExtraTreesClassifier(20, min_samples_leaf=2, random_state=0))
    with warnings.catch_warnings(action="ignore"):
        for own, learner in zip(scores, learners, strict=True):
            own[:, np.unique(labels)] = learner.fit(train, labels).predict_proba(test)
    return np.log(scores + np.array([1e-6, 0.02 / classes])[:, None, None])


def blend_weights(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    def loss(weights: np.ndarray) -> float:
        fit = log_softmax(np.tensordot(weights, scores, 1), axis=1)[np.arange(len(labels)), labels].sum()
        return np.square(weights - 0.5).sum() - fit

    return minimize(loss, [0.5, 0.5], bounds=[(0, 5)] * 2).x


def planted(truth: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    """To one class: each class is always mistaken for the same other one."""
    classes = truth.max() + 1
    wrong = rng.permutation(len(truth)) < round(MISTAKES[kind] * len(truth))
    steps = rng.integers(1, classes, len(truth))
    steps = steps if "random" in kind else steps[:classes][truth]
    return np.where(wrong, (truth + steps) % classes, truth)


def write_cases(data: Path, name: str, entry: dict, draws: int, folder: Path) -> list[Path]:
    cells, truth = load(data, entry, DOUBT_ROWS)
    block = with_matrices(cells)
    folds, encoded, paths = np.arange(len(truth)) % 5, [], []
    for fold in range(5):
        encoder, train = Encoder(SCALED), np.flatnonzero(folds != fold)
        matrix = encoder.fit_transform(block.take(train), np.zeros(len(train), int))
        encoded.append((matrix, encoder.transform(block.take(np.flatnonzero(folds == fold)))))
    whole = sparse.csr_matrix(Encoder(SCALED).fit_transform(block, truth)).toarray()
    for at, kind in enumerate(MISTAKES):
        for draw in range(draws if MISTAKES[kind] else 1):
            given = planted(truth, kind, np.random.default_rng([at, draw]))
            scores = np.empty((2, len(truth), truth.max() + 1))
            for fold, (train, test) in enumerate(encoded):
                scores[:, folds == fold] = member_scores(train, given[folds != fold], test, scores.shape[2])
            probabilities = np.empty(scores.shape[1:])
            for fold in range(5):
                weights = blend_weights(scores[:, folds != fold], given[folds != fold])
                probabilities[folds == fold] = softmax(np.tensordot(weights, scores[:, folds == fold], 1), 1)
            paths.append(folder / f"{name}-{at}-{draw}.npz")
            np.savez(paths[-1], x=whole, truth=truth, given=given, probabilities=probabilities)
    return paths


def cleanlab_python(work: Path) -> Path:
    folder = work / "environments" / "cleanlab"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "cleanlab==2.9.*"], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def doubt_scores(path: Path) -> dict:
    """F1, or with nothing planted the share of the rows that are marked."""
    case, theirs = np.load(path), np.load(f"{path}.cleanlab.npz")
    wrong, (name, at, _) = case["given"] != case["truth"], path.stem.rsplit("-", 2)
    ours = np.isin(np.arange(len(wrong)), find_doubts(case["probabilities"], case["given"]).rows)
    marks = {"tenfold": ours, "cleanlab, same probabilities": theirs["same"], "cleanlab, own": theirs["own"]}
    return {"table": name, "mistakes": list(MISTAKES)[int(at)]} | {
        tool: 2 * (marked & wrong).sum() / (marked.sum() + wrong.sum()) if wrong.any() else marked.mean()
        for tool, marked in marks.items()
    }


def label_next_savings(data: Path, name: str, entry: dict, draws: int) -> dict | None:
    """A third of the rows are for testing. Both ways start from the same random labels."""
    cells, truth = load(data, entry, NEXT_ROWS)
    block = with_matrices(cells)
    if len(truth) < 2 * BUDGET:
        return None
    classes, sizes = truth.max() + 1, np.arange(FIRST_LABELS, MOST_LABELS + 1, ROUND)
    curves, at_random = [], []
    for draw in range(draws):
        rng = np.random.default_rng(draw)
        test, pool = np.split(rng.permutation(len(truth)), [len(truth) // 3])
        encoder = Encoder(SCALED)
        encoder.fit_transform(block.take(pool), np.zeros(len(pool), int))
        matrix = encoder.transform(block)

        def fitted(rows: np.ndarray, matrix=matrix) -> np.ndarray:
            return softmax(member_scores(matrix[rows], truth[rows], matrix, classes).mean(axis=0), axis=1)

        for _ in range(4):
            at_random.append((fitted(rng.permutation(pool)[:BUDGET]).argmax(axis=1) == truth)[test].mean())
        labelled, curve = pool[:FIRST_LABELS], []
        for _ in sizes:
            probabilities, rest = fitted(labelled), np.setdiff1d(pool, labelled)
            curve.append((probabilities.argmax(axis=1) == truth)[test].mean())
            order = labelling_order(unsureness(probabilities[rest]), cells.take(rest))
            labelled = np.append(labelled, rest[order[:ROUND]])
        curves.append(curve)
    accuracy, goal = np.mean(curves, axis=0), np.mean(at_random)
    reached = np.minimum.accumulate(accuracy[::-1])[::-1] >= goal  # for good, and not once by chance
    return {
        "table": name,
        "accuracy of 300 at random": goal,
        "of 300 by label_next": accuracy[sizes == BUDGET][0],
        "labels needed": float(sizes[reached][0]) if reached.any() else np.inf,
    }


def expected_right(data: Path, name: str, entry: dict) -> list[dict]:
    """By `compare` and `fill` themselves: from 100 random labels, and after each of two rounds of 50."""
    frame = pl.read_csv(data / entry["file"], infer_schema=False)
    frame = frame.drop(f"{entry['drop']} {entry['group']}".split())
    frame, target, found = frame.sample(min(len(frame), 1200), shuffle=True, seed=0), entry["target"], []
    known = np.arange(len(frame)) < 100
    for rounds in range(3 if len(frame) >= 2 * BUDGET else 0):
        table = frame.with_columns(pl.when(pl.Series(known)).then(target))
        options = {"models": "logistic,extra_trees(trees=50)", "folds": 5, "repeats": 1, "jobs": 1}
        result = tenfold.compare(table, target, kind={target: "categorical"}, **options)
        filled = tenfold.fill(result, table)
        right = (filled.rows[f"{target}_filled"] == frame[target]).filter(~known).sum()
        expected, rows = filled.summary.expected_right, filled.summary.filled
        found.append(
            {
                "table": name,
                "rounds": rounds,
                "right": right / rows,
                "expected less right": (expected.value - right) / rows,
                "cross-validated less right": result.verdict.estimates.accuracy.value - right / rows,
                "covered": float(np.floor(expected.low) <= right <= np.ceil(expected.high)),
                "width": (expected.high - expected.low) / rows,
                "told unlike": float(any(filled.findings["code"] == "unlike_rows")),
            }
        )
        known |= (filled.rows["label_next"] <= 50).fill_null(False).to_numpy()
    return found


def shown(frame: pl.DataFrame) -> str:
    rows = [[f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row] for row in frame.rows()]
    return markdown(frame.columns, rows) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds suite.csv and more.csv")
    parser.add_argument("work", type=Path, help="for cleanlab's environment and the probabilities")
    parser.add_argument("--tables", default="")
    parser.add_argument("--draws", type=int, default=2, help="of the mistakes; label_next gets twice as many")
    parser.add_argument("--only", choices=["doubt", "next", "expected"])
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    listed = {name: each for name, each in listed_tables(given.data).items() if "set_aside" in each}
    tables = {name: each for name, each in listed.items() if name in (given.tables or name).split(",")}
    aside = pl.col("table").is_in([name for name in listed if listed[name]["set_aside"]]).alias("set aside")
    each = Parallel(given.jobs)
    if given.only in (None, "doubt"):
        (folder := given.work.resolve() / "cases").mkdir(parents=True, exist_ok=True)
        cases = each(delayed(write_cases)(given.data, *item, given.draws, folder) for item in tables.items())
        paths, python = [path for own in cases for path in own], cleanlab_python(given.work.resolve())
        parts = ([python, "-c", CLEANLAB, *paths[at :: given.jobs]] for at in range(given.jobs))
        each(delayed(subprocess.run)(words, check=True) for words in parts)
        scores = pl.DataFrame(map(doubt_scores, paths)).with_columns(aside)
        means = pl.col(pl.Float64).mean()
        planted = scores.filter(pl.col("mistakes") != "none")
        print(shown(planted.group_by("table", maintain_order=True).agg(means)))
        print("F1, or with no mistakes planted, the share of the rows that are marked:\n")
        print(shown(scores.group_by("set aside", "mistakes", maintain_order=True).agg(means)))
    if given.only in (None, "next"):
        found = each(
            delayed(label_next_savings)(given.data, *item, 2 * given.draws) for item in tables.items()
        )
        savings = pl.DataFrame(filter(None, found)).with_columns(aside)
        print(shown(savings))
        print(shown(savings.group_by("set aside").agg(pl.median("labels needed"))))
        print(f"The median table needs {savings['labels needed'].median():g} labels in place of {BUDGET}.\n")
    if given.only in (None, "expected"):
        found = each(delayed(expected_right)(given.data, *item) for item in tables.items())
        errors = pl.DataFrame([row for own in found for row in own])
        print(shown(errors))
        size = pl.col("expected less right").abs().mean().alias("its mean size")
        print(shown(errors.group_by("rounds", maintain_order=True).agg(pl.col(pl.Float64).mean(), size)))


if __name__ == "__main__":
    main()
