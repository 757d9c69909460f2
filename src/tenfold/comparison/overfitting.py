"""Whether the delivered model learned its rows more than the pattern, and whether that did harm."""

from collections.abc import Iterator

import numpy as np

from tenfold.comparison.entries import Entry
from tenfold.comparison.verdict import Verdict
from tenfold.findings.finding import Finding, option_text
from tenfold.learners.catalog import BASELINE
from tenfold.scoring.outcomes import required

LEAST_GAP = 0.1
STANDARD_ERRORS = 2


def overfit_findings(entries: list[Entry], verdict: Verdict) -> Iterator[Finding]:
    by_name = {entry.name: entry for entry in entries}
    model = by_name[verdict.delivered]
    error, guessing = _error(model), _error(by_name[BASELINE])
    gap, rows = error - model.train_error, len(np.unique(model.held.rows))
    noise = STANDARD_ERRORS * np.sqrt(error * (1 - error) / rows)
    if not model.recipe.candidates or gap < max(LEAST_GAP, noise):
        return
    steadier = [
        entry
        for entry in entries
        if entry.recipe.candidates
        and (own := _error(entry)) < error - noise
        and own - entry.train_error < gap / 2
        and entry.name != model.name
    ]
    by_design = any(candidate.learner.memorizes for candidate in model.recipe.candidates)
    remedy = "Add rows, keep fewer columns with `--select`, or try simpler `--models`."
    if steadier:
        rival = min(steadier, key=_error)
        harm = f"{rival.name} errs on only {_error(rival):.1%} of those"
        remedy = f"Consider {option_text('--deliver', rival.name)}."
    elif not verdict.beats_baseline or (not by_design and gap > guessing - error):
        harm = f"guessing errs on {guessing:.1%}"
    else:
        return
    yield Finding(
        "overfit",
        None,
        f"{model.name} has learned noise: it errs on {model.train_error:.1%} of its training rows but "
        f"{error:.1%} of held-out rows, while {harm}. The reported scores allow for this. {remedy}",
    )


def _error(entry: Entry) -> float:
    wrong = required(entry.outcomes.decisions, "decisions") != entry.outcomes.truth
    return float(np.average(wrong.reshape(len(wrong), -1).mean(axis=1), weights=entry.held.weights))
