"""What the reader of an evaluation should know before trusting it."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from tenfold.errors import counted, listing
from tenfold.evaluation.classes import class_in_name
from tenfold.evaluation.predictions import Predictions
from tenfold.evaluation.request import Request, Source
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import Estimate


def cautions(
    request: Request, read: Predictions, estimates: Mapping[str, Mapping[str, Estimate]], tunes: bool
) -> Iterator[Finding]:
    yield from _rows(request, read)
    for source in request.sources:
        yield from _model(source, request, read, estimates[source.name])
    if tunes:
        yield Finding(
            "threshold_reused",
            None,
            f"The cut-off for `--threshold {request.threshold}` was found on the same rows that score it, so "
            "the results that depend on it are optimistic. Check it as a fixed --threshold on other rows.",
        )
    for (a, first), (b, second) in combinations(read.outcomes.items(), 2):
        if any(
            one.ranking is not None and other.decisions is not None
            for one, other in ((first, second), (second, first))
        ):
            yield Finding(
                "untested",
                a,
                f'There is no test between "{a}" and "{b}": one only ranks rows and the other only decides.',
            )


def _rows(request: Request, read: Predictions) -> Iterator[Finding]:
    if read.unlabelled:
        rows = counted(read.unlabelled, "row")
        yield Finding("missing_labels", request.truth, f'Left out {rows} with no label in "{request.truth}".')
    for name, count in read.unpredicted.items():
        yield Finding(
            "missing_predictions",
            name,
            f'"{name}" has no prediction for {counted(count, "row")}, which no model is scored on. '
            "If such rows are the hard ones, the results are optimistic.",
        )
    counts = np.bincount(read.truth, minlength=len(read.target.classes))
    if absent := [name for name, count in zip(read.target.names, counts, strict=True) if not count]:
        yield Finding(
            "absent_class",
            request.truth,
            f"No row is truly of the class {listing(absent)}. Predicting it counts as a mistake, and its "
            "recall and AUC are undefined.",
        )


def _model(
    source: Source, request: Request, read: Predictions, estimates: Mapping[str, Estimate]
) -> Iterator[Finding]:
    name, target, outcomes = source.name, read.target, read.outcomes[source.name]
    unknown = ~np.isin(read.truth, read.known[name])
    if source.option != "--score" and unknown.any():
        classes = listing(target.names[code] for code in np.unique(read.truth[unknown]))
        lack = "never predicts" if source.option == "--predicted" else "has no probability for"
        rows = counted(int(unknown.sum()), "row")
        yield Finding("new_class", name, f'"{name}" {lack} {classes}, which makes a mistake of {rows}.')
    if request.threshold is not None and outcomes.probabilities is None:
        yield Finding(
            "not_applied", name, f'--threshold needs probabilities, so it leaves "{name}" as it is.'
        )
    if request.cost is not None and outcomes.ranking is not None:
        yield Finding("not_applied", name, f'"{name}" only ranks the rows, so it has no one cost.')
    if source.option == "--score" and target.positive is not None:
        positive, other = target.names[target.positive], target.names[1 - target.positive]
        misnamed = class_in_name(name, target) == 1 - target.positive
        high = estimates["auc"].high
        if misnamed or (high is not None and high < 0.5):
            evidence = f'is named after "{other}"' if misnamed else f'is higher for "{other}"'
            yield Finding(
                "reversed_score",
                name,
                f'"{name}" {evidence}, but was read as a score for "{positive}". '
                f"If it is for the other class, give `--positive {other}`.",
            )
