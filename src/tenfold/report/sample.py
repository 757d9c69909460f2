"""What is said of a comparison on a sample, and of how the delivered model was fitted."""

from tenfold.comparison.summary import Summary
from tenfold.comparison.verdict import AllRows
from tenfold.errors import counted, listing
from tenfold.report.wording import label, shown, span

FINAL_FITS = {
    "refit": "fitted to all rows",
    "average": "averaged over the splits",
    "split": "kept as one split fitted it",
    "all_rows": "fitted on the cluster",
}
MORE_DATA = {
    "likely": "The learning curve is still falling, so a larger `--sample` would probably help.",
    "unclear": "The learning curve does not show whether a larger `--sample` would help.",
    "unlikely": "By the learning curve, twice the `--sample` would gain under a point of accuracy.",
}


def final_fit(summary: Summary) -> str:
    verdict = summary.verdict
    if not verdict.unsampled or verdict.final != "refit":
        return FINAL_FITS[verdict.final]
    boosted = verdict.unsampled.all_rows
    return "fitted to the sample and on the cluster" if boosted and boosted.chosen else "fitted to the sample"


def sample_sentences(summary: Summary, metric: str) -> list[str]:
    if (unsampled := summary.verdict.unsampled) is None:
        return []
    said = [
        f"The models were compared on a sample of {summary.task.rows:,} of the {unsampled.table_rows:,} rows."
    ]
    if unsampled.rare_classes:
        said.append(f"It has extra rows of {listing(unsampled.rare_classes, 3)}, and weights undo that.")
    if unsampled.all_rows:
        said.append(_all_rows(unsampled.all_rows, bool(summary.verdict.blend)))
    if (estimate := unsampled.estimates.get(metric)) and estimate.value is not None:
        whole = summary.task.rows + unsampled.rows == unsampled.table_rows
        rows = (
            f"the other {counted(unsampled.rows, 'row')}"
            if whole
            else counted(unsampled.rows, "later row" if unsampled.later else "other row")
        )
        interval = f" (95% interval: {span(metric, estimate)})" if span(metric, estimate) else ""
        said.append(
            f"On {rows}, the delivered model's {label(metric)} is {shown(metric, estimate.value)}{interval}."
        )
    if unsampled.later:
        said.append("The latest tenth of the table was kept for scoring, so no model learned from it.")
    if unsampled.all_rows is None:
        said.append(MORE_DATA[unsampled.more_data])
    return [" ".join(said)]


def _all_rows(fitted: AllRows, blended: bool) -> str:
    outcome = f"It did not beat {fitted.sample_winner}"
    if fitted.chosen:
        outcome = "It is part of the blend" if blended else "It is the model delivered"
    return f"On the cluster, boosting was fitted to {fitted.rows:,} rows. {outcome}."
