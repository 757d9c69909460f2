"""Tests between the models of a finished run, as JSON: of one pair, or of a family of pairs."""

import math
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.comparison.gaps import Gaps
from tenfold.comparison.run import Run
from tenfold.comparison.summary import number
from tenfold.errors import TenfoldError, counted, suggestion
from tenfold.inference.intervals import UNDEFINED
from tenfold.inference.paired import gap_in_shares, holm, mcnemar
from tenfold.scoring.metrics import Metric, Scorer, find_metric

CHOICES = {
    "method": ("corrected_t", "paired_t", "mcnemar", "bayes"),
    "alternative": ("two-sided", "less", "greater"),
    "freedom": ("folds", "splits"),
}
CHANCES = ("a_better", "equivalent", "b_better")
USUAL_ROPE = 0.01
RIGHT_OR_WRONG = ("accuracy", "error", "subset_accuracy")
UNFINISHED = {
    "dropped": ("was dropped from the race", "Compare again with --no-race: the stored fits are reused."),
    "skipped": ("was skipped", "Compare again, and name it in --models with the models to test it against."),
    "failed": ("failed", "Change its settings and compare again, or test another model."),
}


@dataclass(frozen=True)
class TestOptions:
    method: str = "corrected_t"
    alternative: str = "two-sided"
    metric: str | None = None
    rope: float | None = None
    freedom: str | None = None

    def __post_init__(self) -> None:
        for option, choices in CHOICES.items():
            given = getattr(self, option)
            if given not in choices and (given is not None or option != "freedom"):
                remedy = suggestion(str(given), choices, f"--{option}")
                raise TenfoldError(f'There is no --{option} "{given}". {remedy}')
        if self.rope is not None and self.method != "bayes":
            raise TenfoldError("Only the Bayesian test has a --rope. Add `--method bayes`, or leave it out.")
        if self.rope is not None and not (isinstance(self.rope, Real) and 0 <= self.rope < math.inf):
            raise TenfoldError(f"--rope cannot be {self.rope}. Give a gap of 0 or more, like `--rope 0.01`.")
        if self.freedom is not None and self.method not in ("corrected_t", "bayes"):
            raise TenfoldError(f"--freedom is for corrected_t and bayes, not {self.method}. Leave it out.")


def pair_summary(run: Run, a: str, b: str, asked: TestOptions) -> dict[str, Any]:
    a, b = finished_model(run, a), finished_model(run, b)
    tester = _Tester(run, asked, [a, b])
    pair = tester.pair(a, b)
    if pair["p_value"] is None:
        raise TenfoldError(" ".join(pair["notes"]))
    return pair | {"notes": [*tester.notes(), *pair["notes"]]}


def family_summary(run: Run, a: str | None, asked: TestOptions) -> dict[str, Any]:
    """One model, by default the best, against every other that finished."""
    chosen = run.summary.verdict.best if a is None else finished_model(run, a)
    if len(run.outcomes) < 2:
        raise TenfoldError(f'Only "{chosen}" finished in this run. Compare again with more --models.')
    tester = _Tester(run, asked, list(run.outcomes))
    pairs = [tester.pair(chosen, other) for other in run.outcomes if other != chosen]
    tested = [pair for pair in pairs if pair["p_value"] is not None]
    if not tested:
        raise TenfoldError(" ".join(pairs[0]["notes"]))
    adjusted = iter(holm([pair["p_value"] for pair in tested]))
    for pair in pairs:
        pair["p_holm"] = None if pair["p_value"] is None else next(adjusted)
    notes = tester.notes()
    if a is None and len(pairs) > 1:
        notes.append(f"{chosen} was picked for its score on these same rows, which flatters its lead.")
    untested = {row.model: row.status for row in run.summary.leaderboard if row.status != "ok"}
    return {"a": chosen, **tester.settings, "tests": pairs, "untested": untested, "notes": notes}


def family_table(family: dict[str, Any]) -> pl.DataFrame:
    numbers = ["difference", "low", "high", "statistic", "p_value", "p_holm"]
    schema: dict[str, Any] = dict.fromkeys(("a", "b", "test", "metric"), pl.String)
    schema |= dict.fromkeys([*numbers, *(CHANCES if family["test"] == "bayes" else ())], pl.Float64)
    rows = [
        pair
        | pair["difference"]
        | pair.get("probabilities", {})
        | {"difference": pair["difference"]["value"], "notes": " ".join(family["notes"] + pair["notes"])}
        for pair in family["tests"]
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
        outcomes = {name: run.outcomes[name] for name in models}
        self.gaps = Gaps(outcomes, run.held, self.metric.name, run.summary.seed)
        self.settings = {"test": asked.method, "metric": self.metric.name, "alternative": asked.alternative}
        if asked.method == "mcnemar":
            self._check_rows_are_independent()

    def pair(self, a: str, b: str) -> dict[str, Any]:
        found = self._mcnemar(a, b) if self.asked.method == "mcnemar" else self._student(a, b)
        return {"a": a, "b": b, **self.settings, **found}

    def notes(self) -> list[str]:
        """What holds for every pair."""
        held, method, notes = self.held, self.asked.method, []
        if held.done == 1:
            notes.append(
                "There is one split, so this compares the two fitted models on its held-out rows. "
                "It cannot show how the gap would change with other training rows."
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
            return objective.metric if name is None else find_metric(str(name), outcomes)
        usual = "subset_accuracy" if outcomes.any_of else "accuracy"
        if name is None:
            name = objective.metric_name if objective.metric_name in RIGHT_OR_WRONG else usual
        metric = find_metric(str(name), outcomes)
        if metric.name not in RIGHT_OR_WRONG:
            raise TenfoldError(
                f"McNemar's test counts right and wrong rows, so it cannot compare {metric.label}. "
                f"Use `--metric {usual}`, or `--method corrected_t`."
            )
        return metric

    def _student(self, a: str, b: str) -> dict[str, Any]:
        asked, held = self.asked, self.held
        plain = asked.method == "paired_t"
        gap = self.gaps.between(a, b, not plain, plain or asked.freedom == "splits")
        if gap is None:
            nothing = {"statistic": None, "p_value": None, "difference": asdict(UNDEFINED)}
            return nothing | {"notes": [self._why_undefined(a, b)]}
        splits, notes = len(self.gaps.split_differences(a, b)), []
        if 2 <= splits < held.done:
            left_out = counted(held.done - splits, "split")
            notes.append(f"Left out {left_out} in which {self.metric.label} is undefined for {a} or {b}.")
        if math.isinf(gap.statistic):
            notes.append(f"The gap between {a} and {b} never varied, so its uncertainty is understated.")
        over = "splits" if splits >= 2 else "rows" if held.groups is None else "groups"
        found = {
            "statistic": number(gap.statistic),
            "p_value": gap.p_value(asked.alternative),
            "difference": asdict(gap.estimate()),
            "freedom": gap.freedom,
            "over": over,
            "count": splits if over == "splits" else held.sample.size,
        }
        if asked.method == "bayes":
            rope = float(USUAL_ROPE if asked.rope is None else asked.rope)
            chances = gap.chances(rope)[:: -1 if self.metric.better == "higher" else 1]
            found |= {"rope": rope, "probabilities": dict(zip(CHANCES, chances, strict=True))}
        return found | {"notes": notes}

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

    def _mcnemar(self, a: str, b: str) -> dict[str, Any]:
        once = np.unique(self.held.rows, return_index=True)[1]
        first, second = self._right(a)[once], self._right(b)[once]
        higher = self.metric.better == "higher"
        # The gap and the alternative are of the metric, which for error counts the wrong rows.
        test = mcnemar(first == higher, second == higher, alternative=self.asked.alternative)
        return {
            "statistic": test.statistic,
            "p_value": test.p_value,
            "difference": asdict(gap_in_shares(test.only_first, test.only_second, len(once))),
            "over": "rows",
            "count": len(once),
            "only_a": test.only_first if higher else test.only_second,
            "only_b": test.only_second if higher else test.only_first,
            "notes": [],
        }

    def _right(self, model: str) -> Array:
        outcomes = self.run.outcomes[model]
        by_label = (outcomes.truth == outcomes.decisions).reshape(len(outcomes.truth), -1)
        return np.asarray(by_label.all(axis=1))
