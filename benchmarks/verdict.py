"""Does the verdict hold up? The default line-up on synthetic distributions whose truth is known.

python benchmarks/verdict.py WORK_FOLDER [--replications 100]

Each replication draws a table, runs the real comparison, and scores the delivered model on 4,000 new rows,
weighted by their exact class probabilities. It resumes where it stopped.
"""

import argparse
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from measuring import markdown, store, stored
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from tenfold.comparison import delivery
from tenfold.comparison.job import compare_candidates
from tenfold.comparison.race import Observer
from tenfold.comparison.setup import set_up
from tenfold.data.reading import read_table
from tenfold.data.task import Roles
from tenfold.options import Options
from tenfold.scoring.metrics import Scorer
from tenfold.validation.executors import InProcess

COLUMNS = 6
NEW_ROWS = 4000
GROUP_ROWS = 5
SIZES = (100, 500)
SEED = 1  # the method was developed on the draws of seed 0


@dataclass(frozen=True)
class World:
    """Gaussian classes. With groups, rows share most of their noise and usually their class."""

    shares: tuple[float, ...]
    grouped: bool = False
    objectives: tuple[dict, ...] = ({},)

    def draw(
        self, rows: int, signal: bool, rng: np.random.Generator, size: int
    ) -> tuple[pl.DataFrame, np.ndarray]:
        classes, group = len(self.shares), np.arange(rows) // size
        own, shared = (rng.choice(classes, rows, p=self.shares) for _ in range(2))
        truth = np.where(rng.random(rows) < 0.8, shared[group], own)
        noise = 0.6 * rng.normal(size=(rows, COLUMNS)) + 0.8 * rng.normal(size=(rows, COLUMNS))[group]
        # Each class has a column in which it is shifted, and all but the first are wider in the last column.
        means, spreads = signal * 1.4 * np.eye(classes, COLUMNS), np.ones((classes, COLUMNS))
        spreads[1:, -1] += signal
        values = means[truth] + spreads[truth] * noise
        logs = (-0.5 * ((values[:, None] - means) / spreads) ** 2 - np.log(spreads)).sum(axis=2)
        table = pl.DataFrame(values).with_columns(y=truth, group=group)
        return table, softmax(logs + np.log(self.shares), axis=1)


WORLDS = {
    "two classes": World((0.7, 0.3), objectives=({}, {"cost": {1: 5}}, {"metric": "f1"}, {"metric": "mcc"})),
    "four classes": World((0.3, 0.3, 0.2, 0.2)),
    "groups": World((0.5, 0.5), grouped=True),
}


class Remembering(InProcess):
    """The objectives of a replication share their fits, as they would through a run folder."""

    def __init__(self, problem) -> None:
        super().__init__(problem)
        self.fits = {}

    def run(self, jobs, limit=None):
        for job in jobs:
            key = job.candidate.name, job.split and job.split.fingerprint, job.keep
            if key not in self.fits:
                [(_, self.fits[key])] = super().run([job])
            yield job, self.fits[key]


def replicate(name: str, signal: bool, rows: int, number: int) -> dict:
    world = WORLDS[name]
    rng = np.random.default_rng([list(WORLDS).index(name), signal, rows, number, SEED])
    table = read_table(world.draw(rows, signal, rng, GROUP_ROWS if world.grouped else 1)[0])
    new, posterior = world.draw(NEW_ROWS, signal, rng, 1)
    roles = (
        Roles("y", group="group")
        if world.grouped
        else Roles("y", drop=("group",), positive=1 if posterior.shape[1] == 2 else None)
    )
    executor, answers = None, {}
    for options in world.objectives:
        setup = set_up(table, None, roles, Options(**options, seed=number))
        executor = executor or Remembering(setup.problem)
        with threadpool_limits(1):
            standings, verdict, spec = compare_candidates(setup, executor, Observer())
            fits = dict(executor.run(delivery.final_jobs(spec, setup.plan)))
        scored, objective, block = standings.models[spec.name], setup.objective, setup.problem.rows.block
        model = delivery.assemble(spec, fits, scored.held, objective, scored.outcomes, setup.schema, block)
        # Each new row appears once for each class, weighted by that class's exact probability.
        probabilities = model.probabilities(read_table(new)).repeat(posterior.shape[1], axis=0)
        truth = np.tile(np.arange(posterior.shape[1]), NEW_ROWS)
        scorer = Scorer(
            objective.outcomes(truth, probabilities, model.rule.decide(probabilities)), posterior.ravel()
        )
        estimates = {
            metric: asdict(each) | {"true": float(scorer.value(metric))}
            for metric, each in verdict.estimates.items()
        }
        answers[objective.metric_name] = {"beats": verdict.beats_baseline, "estimates": estimates}
    return {"key": [name, signal, rows, number], "answers": answers}


def table_of_results(records: list[dict]) -> str:
    rows = []
    for name, signal, size in product(WORLDS, (False, True), SIZES):
        found = [record["answers"] for record in records if record["key"][:3] == [name, signal, size]]
        for metric in found[0] if found else ():
            answers = [each[metric] for each in found]
            estimates = [answer["estimates"] for answer in answers]
            accuracy, chosen = (_measures(estimates, each) for each in ("accuracy", metric))
            lowest = min((_measures(estimates, each)[0], each) for each in estimates[0])
            rows.append(
                [
                    f"{name}, {'signal' if signal else 'noise'}",
                    str(size),
                    metric,
                    str(len(answers)),
                    *(
                        f"{cover:.0%} / {bias:+.3f} / {width:.2f}"
                        for cover, bias, width in (accuracy, chosen)
                    ),
                    f"{lowest[0]:.0%}",
                    f"{np.mean([answer['beats'] for answer in answers]):.0%}",
                ]
            )
    header = [
        "Setting",
        "Rows",
        "Ranked by",
        "Runs",
        "Accuracy",
        "That metric",
        "Lowest coverage",
        "Beats guessing",
    ]
    return markdown(header, rows)


def _measures(estimates: list[dict], metric: str) -> tuple[float, float, float]:
    """Coverage, bias and mean width, over the runs in which the estimate and the truth are defined."""
    values = np.array(
        [[each[metric][part] for part in ("value", "low", "high", "true")] for each in estimates], float
    )
    value, low, high, true = values[~np.isnan(values).any(axis=1)].T
    return np.mean((low - 1e-9 <= true) & (true <= high + 1e-9)), np.mean(value - true), np.mean(high - low)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--replications", type=int, default=100)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    results = given.work / "verdict.jsonl"
    done = {tuple(record["key"]) for record in stored(results)}
    settings = list(product(WORLDS, (False, True), SIZES))
    wanted = [(*setting, number) for number in range(given.replications) for setting in settings]
    runs = (delayed(replicate)(*key) for key in wanted if key not in done)
    for record in Parallel(-1, return_as="generator_unordered")(runs):
        store(results, record)
    print(table_of_results(stored(results)))


if __name__ == "__main__":
    main()
