"""Does the verdict hold up? The real comparison, on tables whose truth is known.

python benchmarks/verdict.py WORK_FOLDER [--runs 200] [--effort quick] [--only TEXT] [--name N] [--beside N]

Each run draws a table, compares the line-up, and scores the delivered model on new rows. It resumes where it
stopped. The fits are kept in the folder, so a changed verdict can be judged under another --name with no
more fitting, and shown --beside the earlier one. TENFOLD_DATA names the folder of public tables.
"""

import argparse
import os
import pickle
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from measuring import markdown, store, stored
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from tenfold.comparison.budget import Budget
from tenfold.comparison.job import compare_candidates
from tenfold.comparison.setup import set_up
from tenfold.comparison.verdict import give_verdict, is_tied
from tenfold.data.reading import read_table
from tenfold.data.task import Roles
from tenfold.options import Options
from tenfold.runtime.schema import InputReader
from tenfold.scoring.metrics import Scorer
from tenfold.training.fit import Job
from tenfold.workers.executors import InProcess

DATA = Path(os.environ.get("TENFOLD_DATA", "."))
COLUMNS = 6
NEW_ROWS = 3000
OTHER_ROWS = 15_000  # of a real table. With no posterior to average over, the truth needs more
ALIKE = 5  # the rows of a group, or of a moment in time
LARGE_TABLES = ("credit_data", "hpc_jobs", "mushroom", "mammography", "letter", "occupancy", "adult")
OBJECTIVES = {
    "log loss": {},
    "cost": {"cost": {1: 5}},
    "F1": {"metric": "f1"},
    "MCC": {"metric": "mcc"},
    "specificity": {"threshold": "specificity=0.9"},
    "bootstrap": {"validation": "bootstrap", "models": "logistic(C=inf)", "deliver": "logistic(C=inf)"},
}


@dataclass(frozen=True)
class Gaussians:
    """Synthetic classes, each shifted by `gap` in a column of its own. A gap of 0 is noise."""

    rows: int
    shares: tuple[float, ...]
    gap: float
    order: str = ""  # group, time or periods. In the first two, neighbours share most noise and their class
    objectives: tuple[str, ...] = ("log loss",)

    def draw(self, number: int, rng: np.random.Generator) -> tuple[pl.DataFrame, Roles, pl.DataFrame, dict]:
        """The table, its roles, new rows, and each class's probability in those."""
        table = self._rows(self.rows, ALIKE if self.order in ("group", "time") else 1, rng)[0]
        new, posterior = self._rows(NEW_ROWS, 1, rng)
        at, roles = np.arange(self.rows), {"positive": 1} if len(self.shares) == 2 else {}
        if self.order:
            places = {"group": at // ALIKE, "time": at, "periods": at * 3 // self.rows}[self.order]
            table = table.with_columns(place=places)
            roles["group" if self.order == "group" else "time"] = "place"
        return table, Roles("y", **roles), new, {str(code): each for code, each in enumerate(posterior.T)}

    def _rows(self, rows: int, alike: int, rng: np.random.Generator) -> tuple[pl.DataFrame, np.ndarray]:
        classes, group = len(self.shares), np.arange(rows) // alike
        own, shared = (rng.choice(classes, rows, p=self.shares) for _ in range(2))
        truth = np.where(rng.random(rows) < 0.8, shared[group], own)
        noise = 0.6 * rng.normal(size=(rows, COLUMNS)) + 0.8 * rng.normal(size=(rows, COLUMNS))[group]
        means, spreads = self.gap * np.eye(classes, COLUMNS), np.ones((classes, COLUMNS))
        spreads[1:, -1] += self.gap > 0  # so that the best boundary is curved
        values = means[truth] + spreads[truth] * noise
        logs = (-0.5 * ((values[:, None] - means) / spreads) ** 2 - np.log(spreads)).sum(axis=2)
        return pl.DataFrame(values).with_columns(y=truth), softmax(logs + np.log(self.shares), axis=1)


@dataclass(frozen=True)
class Samples:
    """Rows of the large public tables in turn, with other rows as the truth."""

    rows: int
    objectives: tuple[str, ...] = ("log loss",)
    gap: float = 1.0

    def draw(self, number: int, rng: np.random.Generator) -> tuple[pl.DataFrame, Roles, pl.DataFrame, dict]:
        whole, target = _public(LARGE_TABLES[number % len(LARGE_TABLES)])
        order = rng.permutation(len(whole))
        while (table := whole[order[: self.rows]])[target].n_unique() < 2:
            order = rng.permutation(len(whole))
        new = whole[order[self.rows :][:OTHER_ROWS]]
        return (
            table,
            Roles(target),
            new,
            {name: (new[target] == name).to_numpy() for name in set(table[target])},
        )


def _public(name: str) -> tuple[pl.DataFrame, str]:
    suite = pl.read_csv(DATA / "suite.csv")
    entry = suite.filter(pl.col("file").str.starts_with(f"suite/{name}.")).row(0, named=True)
    return pl.read_csv(DATA / entry["file"], infer_schema=False, null_values=["NA", "?"]), entry["target"]


SIGNALS, TWO, EVEN = {"noise": 0.0, "signal": 1.4}, (0.7, 0.3), (0.5, 0.5)
SETTINGS = {
    f"{name}, {signal}, {rows}": Gaussians(rows, shares, gap, **more)
    for name, shares, sizes, more in [
        ("two classes", TWO, (100,), {"objectives": tuple(OBJECTIVES)[:-1]}),
        ("two classes", TWO, (500,), {"objectives": ("log loss", "cost", "F1")}),
        ("four classes", (0.3, 0.3, 0.2, 0.2), (100,), {}),
        ("even classes", EVEN, (30,), {}),
        ("groups", EVEN, (100, 500), {"order": "group"}),
        ("three periods", TWO, (600,), {"order": "periods"}),
        ("time", EVEN, (500,), {"order": "time"}),
    ]
    for signal, gap in SIGNALS.items()
    for rows in sizes
} | {
    "rare class, signal, 300": Gaussians(300, (0.95, 0.05), 1.4, objectives=("log loss", "F1")),
    "a textbook model, 100": Gaussians(100, EVEN, 1.4, objectives=("bootstrap",)),
    "nearly separable, 150": Gaussians(150, TWO, 3.3),
    "real tables, 150": Samples(150),
    "real tables, 500": Samples(500),
}


class Remembering(InProcess):
    def __init__(self, problem, fits: dict) -> None:
        super().__init__(problem)
        self.fits = fits

    def run(self, jobs, limit=None, ahead=()):
        for job in jobs:
            if (key := (job.candidate.name, job.split.fingerprint)) not in self.fits:
                [(_, self.fits[key])] = super().run([job])
            yield job, self.fits[key]

    def on_new_rows(self, candidate, setup, new: pl.DataFrame) -> np.ndarray:
        if candidate.name not in self.fits:
            [(_, fit)] = super().run([Job(candidate, None, keep=True)])
            matrix = fit.fitted.encoder.transform(InputReader(setup.schema).read(read_table(new)))
            self.fits[candidate.name] = fit.fitted.scores(matrix, setup.problem.link)
        return self.fits[candidate.name]


def comparisons(work: Path, effort: str, setting: str, number: int):
    """For each objective: its name, the setup, the executor, and a function that scores a model truly."""
    rng = np.random.default_rng([zlib.crc32(setting.encode()), number])
    frame, roles, new, posterior = SETTINGS[setting].draw(number, rng)
    table, kept = read_table(frame), work / "fits" / f"{effort}, {setting}, {number}.pickle"
    fits = pickle.loads(kept.read_bytes()) if kept.exists() else {}
    for objective in SETTINGS[setting].objectives:
        setup = set_up(table, None, roles, Options(**OBJECTIVES[objective], effort=effort, seed=number))
        executor, known = Remembering(setup.problem, fits), len(fits)

        def truly(spec, setup=setup, executor=executor) -> Scorer:
            """Each new row appears once for each class, weighted by that class's probability."""
            weights = np.column_stack([posterior[name] for name in setup.task.target.names])
            rows, truth = np.nonzero(weights)
            raw = [executor.on_new_rows(candidate, setup, new)[rows] for candidate in spec.candidates]
            given = np.tile(setup.task.class_shares, (len(rows), 1))
            given = spec.probabilities(raw, setup.problem.link) if raw else given
            outcomes = setup.objective.outcomes(truth, given, spec.rule.decide(given))
            return Scorer(outcomes, weights[rows, truth])

        yield objective, setup, executor, truly
        if len(fits) > known:
            kept.write_bytes(pickle.dumps(fits))


def judged(work: Path, effort: str, setting: str, number: int) -> dict:
    answers = {}
    with threadpool_limits(1):
        for objective, setup, executor, truly in comparisons(work, effort, setting, number):
            standings = compare_candidates(setup, executor, lambda event: None, Budget(setup, 1))
            verdict = give_verdict(setup, standings)
            scorer = truly(standings.models[verdict.delivered].spec)
            estimates = {
                metric: asdict(each) | {"true": float(scorer.value(metric))}
                for metric, each in verdict.estimates.items()
            }
            answers[objective] = {"beats": verdict.beats_baseline, "estimates": estimates}
            if verdict.few_folds:
                worse = [name for name, p in standings.p_values.items() if is_tied(p) is False]
                losses = [truly(standings.models[name].spec).value("log_loss") for name in worse]
                answers[objective]["worse"] = [bool(loss > scorer.value("log_loss")) for loss in losses]
    return {"key": [setting, number], "answers": answers}


def _intervals(answers: list[dict], metric: str) -> np.ndarray:
    """Whether it covers, its bias and its width, in each run where the estimate and the truth are defined."""
    parts = [
        [each["estimates"][metric][part] for part in ("value", "low", "high", "true")]
        for each in answers
        if metric in each["estimates"]
    ]
    values = np.array(parts, float)
    value, low, high, true = values[~np.isnan(values).any(axis=1)].T
    return np.column_stack([(low - 1e-9 <= true) & (true <= high + 1e-9), value - true, high - low])


def table_of_results(records: list[dict], earlier: list[dict]) -> str:
    before = {tuple(record["key"]): record["answers"] for record in earlier}
    rows, covered, widths, on_noise = [], [], {"accuracy": [], "log_loss": []}, []
    gaps = []
    for setting, world in SETTINGS.items():
        found = [record for record in records if record["key"][0] == setting]
        for objective in world.objectives if found else ():
            answers = [record["answers"][objective] for record in found]
            paired = [
                (each, before.get(tuple(record["key"]))) for each, record in zip(answers, found, strict=True)
            ]
            paired = [(each, old[objective]) for each, old in paired if old]
            cells = [setting, objective, str(len(answers))]
            for metric in (
                "accuracy",
                "recall" if objective == "specificity" else next(iter(answers[0]["estimates"])),
            ):
                cover, bias, width = _intervals(answers, metric).mean(axis=0)
                covered.append(cover)
                cells.append(f"{cover:.1%} / {bias:+.3f} / {width:.2f}")
                if paired:
                    new, old = (_intervals(side, metric)[:, 2].mean() for side in zip(*paired, strict=True))
                    widths.get(metric, []).append(new / old)
                    cells[-1] += f" ({new / old:.2f})"
            others = {name: _intervals(answers, name)[:, 0] for name in answers[0]["estimates"]}
            lowest = min((each.mean(), name) for name, each in others.items() if 2 * len(each) > len(answers))
            cells.append(f"{lowest[0]:.1%} {lowest[1]}")
            if claims := [each["worse"] for each in answers if "worse" in each]:
                false = f"{sum(each.count(False) for each in claims)} of {sum(map(len, claims))}"
                runs = np.mean([not all(each) for each in claims])
                gaps.append(
                    f'{setting}: {false} claims of "measurably worse" were false, in {runs:.1%} of runs.'
                )
            beats = np.mean([each["beats"] for each in answers])
            on_noise += [beats] * (not world.gap)
            cells.append(
                f"{beats:.1%}" + (f" ({np.mean([old['beats'] for _, old in paired]):.1%})" if paired else "")
            )
            rows.append(cells)
    header = [
        "Setting, rows",
        "Objective",
        "Runs",
        "Accuracy",
        "The objective's metric",
        "Lowest",
        "Beats guessing",
    ]
    lines = [
        markdown(header, rows),
        f"\nCoverage: {np.mean(covered):.1%} overall, {min(covered):.1%} at least.",
    ]
    lines += [
        f"Width for {name}: {np.mean(each):.2f} of the earlier." for name, each in widths.items() if each
    ]
    return "\n".join([*lines, *gaps, f"Beats guessing on noise: {np.mean(on_noise or 0):.2%}."])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the number of the first run, which seeds it")
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--only", nargs="+", default=[""], help="settings whose names hold one of these")
    parser.add_argument("--name", default="today")
    parser.add_argument("--beside", default="")
    given = parser.parse_args()
    (given.work / "fits").mkdir(parents=True, exist_ok=True)
    results, earlier = (given.work / f"{given.effort}-{name}.jsonl" for name in (given.name, given.beside))
    settings = [setting for setting in SETTINGS if any(text in setting for text in given.only)]
    wanted = [(setting, given.first + number) for number in range(given.runs) for setting in settings]
    done = {tuple(record["key"]) for record in stored(results)}
    runs = (delayed(judged)(given.work, given.effort, *key) for key in wanted if key not in done)
    for record in Parallel(-1, return_as="generator_unordered")(runs):
        store(results, record)
    print(
        table_of_results([each for each in stored(results) if tuple(each["key"]) in wanted], stored(earlier))
    )


if __name__ == "__main__":
    main()
