"""Tests between the models of a finished run: of one pair, or of a family of pairs."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from msgspec import UNSET, UnsetType

from tenfold.comparison.leaderboard import Gaps, has_few_folds
from tenfold.comparison.run import Run
from tenfold.errors import TenfoldError, counted, suggestion
from tenfold.inference.intervals import UNDEFINED, Estimate
from tenfold.inference.paired import LEVEL, holm, mcnemar
from tenfold.learners.catalog import BASELINE
from tenfold.options import TestOptions
from tenfold.scoring.metrics import METRICS, Metric, Scorer, find_metric, ranking_metric

CHANCES = ("a_better", "equivalent", "b_better")
USUAL_ROPE = 0.01  # as Benavoli et al. (2017) use for accuracy
UNFINISHED = {
    "dropped": ("was dropped from the race", "Compare again with --no-race: the stored fits are reused."),
    "skipped": ("was skipped", "Compare again, and name it in --models with the models to test it against."),
    "failed": ("failed", "Change its settings and compare again, or test another model."),
}


@dataclass(frozen=True)
class PairTest:
    """Of a's metric minus b's. The fields are the keys of `test RUN A B --json`, less those left unset."""

    a: str
    b: str
    test: str
    metric: str
    alternative: str
    statistic: float | None = None
    p_value: float | None = None
    difference: Estimate = UNDEFINED  # a minus b, always two-sided
    freedom: float | UnsetType = UNSET
    over: str | UnsetType = UNSET  # splits, rows or groups
    count: int | UnsetType = UNSET
    only_a: int | UnsetType = UNSET  # McNemar's counts of the rows that just one model got right
    only_b: int | UnsetType = UNSET
    rope: float | UnsetType = UNSET
    probabilities: dict[str, float] | UnsetType = UNSET  # a_better, equivalent and b_better
    notes: list[str] = field(default_factory=list)
    p_holm: float | UnsetType | None = UNSET


@dataclass(frozen=True)
class FamilyOfTests:
    """The fields are the keys of `test RUN [A] --json`."""

    a: str
    test: str
    metric: str
    alternative: str
    tests: list[PairTest]
    untested: dict[str, str]  # each model's status
    notes: list[str]


def pair_summary(run: Run, a: str, b: str, asked: TestOptions) -> PairTest:
    a, b = finished_model(run, a), finished_model(run, b)
    tester = _Tester(run, asked, [a, b])
    pair = tester.pair(a, b)
    if pair.p_value is None:
        raise TenfoldError(" ".join(pair.notes))
    return replace(pair, notes=[*tester.notes(), *pair.notes, *_beside_the_verdict(run, pair, pair.p_value)])


def family_summary(run: Run, a: str | None, asked: TestOptions) -> FamilyOfTests:
    """One model, by default the best, against every other that finished."""
    chosen = run.summary.verdict.best if a is None else finished_model(run, a)
    if len(run.outcomes) < 2:
        raise TenfoldError(f'Only "{chosen}" finished in this run. Compare again with more --models.')
    tester = _Tester(run, asked, list(run.outcomes))
    pairs = [tester.pair(chosen, other) for other in run.outcomes if other != chosen]
    if all(pair.p_value is None for pair in pairs):
        raise TenfoldError(" ".join(pairs[0].notes))
    adjusted = holm([pair.p_value for pair in pairs])
    pairs = [replace(pair, p_holm=p_holm) for pair, p_holm in zip(pairs, adjusted, strict=True)]
    notes = tester.notes()
    if a is None and len(pairs) > 1:
        notes.append(f"{chosen} was picked for its score on these same rows, which flatters its lead.")
    notes += [note for pair in pairs for note in _beside_the_verdict(run, pair, pair.p_holm or pair.p_value)]
    untested = {row.model: row.status for row in run.summary.leaderboard if row.status != "ok"}
    return FamilyOfTests(chosen, *tester.settings, pairs, untested, notes)


def _beside_the_verdict(run: Run, pair: PairTest, p_value: float | None) -> list[str]:
    """Why a test of the best model against the baseline ends otherwise than the verdict, if it does."""
    verdict = run.summary.verdict
    if verdict.best == BASELINE or {pair.a, pair.b} != {verdict.best, BASELINE} or p_value is None:
        return []
    if pair.alternative != "two-sided" or verdict.beats_baseline == (p_value < LEVEL):
        return []
    judge = METRICS[verdict.judged_by].label if verdict.judged_by else "score"
    basis = f"It resamples the held-out rows for a gain in {judge}"
    if verdict.beats_baseline:
        return [
            f"The verdict does find that {verdict.best} beats guessing. {basis}, which is more sensitive."
        ]
    return [
        f"The verdict does not find that {verdict.best} beats guessing. {basis}, and allows for its having "
        "been picked as the best, which this test does not."
    ]


def family_table(family: FamilyOfTests) -> pl.DataFrame:
    numbers = ["difference", "low", "high", "statistic", "p_value", "p_holm"]
    schema: dict[str, Any] = dict.fromkeys(("a", "b", "test", "metric"), pl.String)
    schema |= dict.fromkeys([*numbers, *(CHANCES if family.test == "bayes" else ())], pl.Float64)
    rows = [
        {name: value for name, value in vars(pair).items() if name in schema}
        | vars(pair.difference)
        | (pair.probabilities or {})
        | {"difference": pair.difference.value, "notes": " ".join(family.notes + pair.notes)}
        for pair in family.tests
    ]
    return pl.DataFrame(rows, schema=schema | {"notes": pl.String})


def finished_model(run: Run, typed: str) -> str:
    """The leaderboard's spelling of a name, or why that model cannot be tested."""
    rows = {row.model: row for row in run.summary.leaderboard}
    by_spelling = {_folded(name): row for name, row in rows.items()}
    row = rows.get(str(typed)) or by_spelling.get(_folded(str(typed)))
    if row is None:
        raise TenfoldError(f'This run has no model "{typed}". {suggestion(str(typed), rows)}')
    if row.status != "ok":
        fate, remedy = UNFINISHED.get(row.status, ("did not finish", "Compare again."))
        raise TenfoldError(f'"{row.model}" cannot be tested: it {fate} ({row.reason}). {remedy}')
    return row.model


def _folded(name: str) -> str:
    return "".join(name.split()).casefold()


class _Tester:
    def __init__(self, run: Run, asked: TestOptions, models: list[str]) -> None:
        self.run, self.held, self.asked = run, run.held, asked
        self.metric = self._metric()
        # In time order, a gap is held against the baseline too.
        outcomes = {name: each for name, each in run.outcomes.items() if name in (*models, BASELINE)}
        self.gaps = Gaps(outcomes, run.held, self.metric.name, run.summary.seed)
        self.every_split = asked.method == "paired_t" or asked.freedom == "splits"
        self.settings = asked.method, self.metric.name, asked.alternative
        if asked.method == "mcnemar":
            self._check_rows_are_independent()

    def pair(self, a: str, b: str) -> PairTest:
        return self._mcnemar(a, b) if self.asked.method == "mcnemar" else self._student(a, b)

    def notes(self) -> list[str]:
        """What holds for every pair."""
        held, method, notes = self.held, self.asked.method, []
        if held.done == 1:
            notes.append(
                "There is one split, so this compares the two fitted models on its held-out rows. "
                "It cannot show how the gap would change with other training rows."
            )
        elif has_few_folds(held) and method != "mcnemar" and not self.every_split:
            notes.append(
                "There are too few folds to test over, so this compares the fitted models on their held-out "
                "rows. It cannot show how the gap would change with other training rows."
            )
        elif method in ("paired_t", "mcnemar"):
            notes.append(
                "This test overstates the evidence: the splits share training rows, and it treats their "
                "results as independent. The default, corrected_t, allows for that."
            )
        if method == "mcnemar" and len(np.unique(held.rows)) < len(held.rows):
            notes.append("Rows were held out more than once. Each counts once, by its first prediction.")
        if self.asked.freedom == "splits" and held.plan.repeats > 1:
            notes.append("With a degree of freedom for every split, false claims grow with the repeats.")
        if held.plan.scheme == "time":
            notes.append(
                "The rows are in time order. If a model's lead drifts, or lasts from one period to the "
                "next, the evidence is weaker than shown."
            )
        return notes

    def _metric(self) -> Metric:
        objective, name = self.run.objective, self.asked.metric
        outcomes = next(iter(self.run.outcomes.values()))
        if self.asked.method != "mcnemar":
            return objective.metric if name is None else ranking_metric(str(name), outcomes)
        usual = "subset_accuracy" if outcomes.any_of else "accuracy"
        if name is None:
            name = objective.metric_name if objective.metric.right_or_wrong else usual
        metric = find_metric(str(name), outcomes)
        if not metric.right_or_wrong:
            raise TenfoldError(
                f"McNemar's test counts right and wrong rows, so it cannot compare {metric.label}. "
                f"Use `--metric {usual}`, or `--method corrected_t`."
            )
        return metric

    def _student(self, a: str, b: str) -> PairTest:
        asked, held = self.asked, self.held
        gap = self.gaps.between(a, b, asked.method != "paired_t", self.every_split)
        if gap is None:
            return PairTest(a, b, *self.settings, notes=[self._why_undefined(a, b)])
        splits, notes = len(self.gaps.split_differences(a, b, self.every_split)), []
        if 2 <= splits < held.done:
            left_out = counted(held.done - splits, "split")
            notes.append(f"Left out {left_out} in which {self.metric.label} is undefined for {a} or {b}.")
        if math.isinf(gap.statistic):
            notes.append(f"The gap between {a} and {b} never varied, so its uncertainty is understated.")
        over = "splits" if splits >= 2 else "rows" if held.groups is None else "groups"
        found = PairTest(
            a,
            b,
            *self.settings,
            statistic=gap.statistic if math.isfinite(gap.statistic) else None,
            p_value=gap.p_value(asked.alternative),
            difference=gap.estimate(),
            freedom=gap.freedom,
            over=over,
            count=splits if over == "splits" else held.sample.size,
            notes=notes,
        )
        if asked.method != "bayes":
            return found
        rope = float(USUAL_ROPE if asked.rope is None else asked.rope)
        chances = gap.chances(rope)[:: -1 if self.metric.better == "higher" else 1]
        return replace(found, rope=rope, probabilities=dict(zip(CHANCES, chances, strict=True)))

    def _why_undefined(self, a: str, b: str) -> str:
        name = self.metric.name
        for model in (a, b):
            scorer = Scorer(self.run.outcomes[model], self.held.weights)
            if np.isnan(scorer.value(name)):
                return (
                    f"There is no test: {self.metric.label} is undefined for {model}, "
                    f"because {scorer.why_undefined(name)}. Choose another --metric."
                )
        return "There is no test: too few rows or groups were held out. Compare again with more splits."

    def _check_rows_are_independent(self) -> None:
        held, remedy = self.held, "Use `--method corrected_t`, which allows for that."
        if held.sample.size < len(np.unique(held.rows)):
            raise TenfoldError(f"McNemar's test needs independent rows, and these come in groups. {remedy}")
        if held.weights is not None and np.ptp(held.weights) > 0:
            raise TenfoldError(f"McNemar's test counts every row alike, and these have weights. {remedy}")

    def _mcnemar(self, a: str, b: str) -> PairTest:
        once = np.unique(self.held.rows, return_index=True)[1]
        first, second = (
            (each.truth == each.decisions)[once].reshape(len(once), -1).all(axis=1)
            for each in (self.run.outcomes[a], self.run.outcomes[b])
        )
        higher = self.metric.better == "higher"
        # The gap and the alternative are of the metric, which for error counts the wrong rows.
        test = mcnemar(first == higher, second == higher, self.asked.alternative)
        return PairTest(
            a,
            b,
            *self.settings,
            statistic=test.statistic,
            p_value=test.p_value,
            difference=test.difference,
            over="rows",
            count=len(once),
            only_a=test.only_first if higher else test.only_second,
            only_b=test.only_second if higher else test.only_first,
        )
