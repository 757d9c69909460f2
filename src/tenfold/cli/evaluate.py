"""`tenfold evaluate`."""

from typing import Annotated

from tenfold.cli import options as shared
from tenfold.cli import pages
from tenfold.cli.options import argument, flattened, option
from tenfold.cli.output import show


def evaluate(
    data: Annotated[str, argument("A table of true classes and predictions, in any format.", "FILE")],
    truth: Annotated[str | None, option("The column of true classes.", "Task", "COL")] = None,
    score: Annotated[
        list[str] | None, option("A model's probability or score for the positive class.", "Models", "COL")
    ] = None,
    predicted: Annotated[list[str] | None, option("A model's predicted classes.", "Models", "COL")] = None,
    probabilities: Annotated[
        list[str] | None, option("A model's column for each class, named after it.", "Models", "COLS")
    ] = None,
    positive: shared.Positive = None,
    weight: Annotated[str | None, option("Sampling weights.", "Task", "COL")] = None,
    group: Annotated[
        str | None, option("Rows that share a value are not independent.", "Task", "COL")
    ] = None,
    cost: shared.Cost = None,
    threshold: shared.Threshold = None,
    beta: shared.Beta = 2.0,
    by: shared.By = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
    seed: shared.Seed = 0,
    html: pages.Html = None,
    as_json: shared.Json = False,
) -> None:
    """Score and compare predictions made by any tool. Repeat an option for each model."""
    given = dict(locals()) | {"missing": flattened(missing)}

    from tenfold.api.evaluating import evaluate_with
    from tenfold.report.evaluation_text import evaluation_text

    html = pages.checked(html)
    evaluated = evaluate_with(given)
    summary = evaluated.summary
    if html:
        from tenfold.api.pages import page_of_evaluation

        pages.save(html, page_of_evaluation(evaluated))
    show(summary, as_json, evaluation_text)
