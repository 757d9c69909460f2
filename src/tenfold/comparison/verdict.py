"""The verdict: the winner, its ties, and how good the delivered model will really be."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.entries import Entry
from tenfold.comparison.gaps import Gaps
from tenfold.comparison.heldout import HeldOut
from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.inference.intervals import UNDEFINED, Estimate, effective_rows, guarded
from tenfold.inference.selection import gains_reliably, scores_of_the_pick
from tenfold.learners.catalog import BASELINE
from tenfold.model.question import Question
from tenfold.scoring.metrics import METRICS, Metric
from tenfold.scoring.tally import Tally

TIE_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Verdict:
    best: str
    simplest: str
    delivered: str
    beats_baseline: bool
    estimates: dict[str, Estimate]
    p_values: dict[str, float | None]  # against the best

    def tied(self, name: str) -> bool | None:
        p_value = self.p_values.get(name)
        return None if p_value is None else p_value >= TIE_LEVEL


def headline_metrics(target: Target, chosen: str) -> list[str]:
    usual = ["accuracy", "balanced_accuracy", "log_loss"]
    if target.positive is not None:
        usual += ["auc", "precision", "recall", "specificity"]
    return list(dict.fromkeys([chosen, *usual]))


def give_verdict(entries: list[Entry], held: HeldOut, question: Question, deliver: str, seed: int) -> Verdict:
    """Entries come best first."""
    best, metric = entries[0], question.metric
    tally = Tally(best.outcomes, held.weights)
    if np.isnan(tally.value(metric.name)):
        raise TenfoldError(
            f"The {metric.label} is undefined for every model, because {tally.why_undefined(metric.name)}. "
            "Choose another --metric; the fits that were stored will be reused."
        )
    gaps = Gaps({entry.name: entry.outcomes for entry in entries}, held, metric.name, seed)
    differences = {entry.name: gaps.between(entry.name, best.name) for entry in entries}
    p_values = {name: None if gap is None else gap.p_value() for name, gap in differences.items()}
    by_simplicity = sorted(entries, key=lambda entry: entry.simplicity)
    reported = headline_metrics(question.target, metric.name)

    def pick_among(pool: list[Entry], by: Metric, names: list[str]) -> dict[str, Array]:
        return scores_of_the_pick([entry.outcomes for entry in pool], by, names, held.sample, seed)

    draws = pick_among(by_simplicity, metric, reported)
    # Where guessing at random can beat a constant answer, as it does in recall, log loss is the judge.
    judge = metric if metric.fair else METRICS["log_loss"]
    picked = draws if judge is metric else pick_among(by_simplicity, judge, [judge.name])
    constant = pick_among(by_simplicity[:1], judge, [judge.name])
    beats_baseline = best.name != BASELINE and gains_reliably(picked[judge.name], constant[judge.name], judge)

    tied = [entry for entry in by_simplicity if (p_values[entry.name] or 0) >= TIE_LEVEL or entry is best]
    simplest = next(entry for entry in tied if entry.name != BASELINE or not beats_baseline)
    delivered = {"best": best, "simplest": simplest, **{entry.name: entry for entry in entries}}[deliver]
    if delivered is not best:
        # The simplest was chosen among those no more complex. A model named beforehand was not chosen at all.
        rivals = [entry for entry in by_simplicity if entry.simplicity <= delivered.simplicity]
        draws = pick_among(rivals if deliver == "simplest" else [delivered], metric, reported)
    estimates = _estimates(delivered, draws, held)
    return Verdict(best.name, simplest.name, delivered.name, beats_baseline, estimates, p_values)


def _estimates(delivered: Entry, draws: dict[str, Array], held: HeldOut) -> dict[str, Estimate]:
    outcomes = delivered.outcomes
    rows = effective_rows(outcomes, held.rows, held.weights, held.groups)
    own = Tally(outcomes, held.weights)
    return {
        name: UNDEFINED
        if np.isnan(own.value(name)) or np.isnan(values).all()
        else guarded(METRICS[name], float(np.nanmean(values)), values, outcomes, held.weights, rows)
        for name, values in draws.items()
    }
