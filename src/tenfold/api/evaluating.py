"""`tenfold.evaluate` and its `Evaluation`."""

from collections.abc import Iterable
from typing import Any, Literal, Unpack

import polars as pl

from tenfold._declaring import documents
from tenfold.api.arguments import labelled_table, with_role_columns
from tenfold.api.results import Scored, texts
from tenfold.arrays import to_json
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, listing
from tenfold.evaluation.columns import Request, Source
from tenfold.evaluation.job import Evaluated, evaluate_table
from tenfold.inference.requirements import BEATS_BASELINE, read_requirements
from tenfold.options import EvaluateOptions, Names, ReadingKeywords, names
from tenfold.report.blocks import Report
from tenfold.report.evaluation import evaluation_report

ESTIMATE_SCHEMA: dict[str, Any] = dict.fromkeys(("value", "low", "high"), pl.Float64)


@documents(EvaluateOptions)
def evaluate(
    data: Any,
    truth: Any = None,
    *,
    labels: Names = None,
    score: Names = None,
    predicted: Names = None,
    probabilities: Names = None,
    positive: object = None,
    cost: Any = None,
    threshold: float | str | None = None,
    beta: float = 2.0,
    weight: Any = None,
    group: Any = None,
    by: Names = None,
    require: Names = None,
    seed: int = 0,
    **reading: Unpack[ReadingKeywords],
) -> "Evaluation":
    """Score and compare predictions that were made by anything else. Nothing is fitted or written.

    Returns
    -------
    Evaluation
        Each model's metrics with intervals, and tests between the models.

    Examples
    --------
    >>> import polars as pl, tenfold
    >>> table = pl.DataFrame({"y": [0, 0, 1, 1] * 5, "p": [0.1, 0.6, 0.4, 0.9] * 5})
    >>> evaluation = tenfold.evaluate(table, "y", score="p", positive=1)
    >>> evaluation.summary.models.p.auc.value
    0.75
    """
    options = EvaluateOptions.of("evaluate", locals())
    requirements = read_requirements(options.require, [BEATS_BASELINE])
    table, _, truth = labelled_table(options.data, options.truth, options.build(ReadOptions))
    labels = _columns(table, options.labels, "--labels")
    if labels and truth is not None:
        raise TenfoldError("--truth and --labels each say what is true. Give only one.")
    if truth is None:
        labels = labels or table.default_labels
    elif table.match(truth) is None and len(names(truth)) > 1 and all(map(table.match, names(truth))):
        labels = _columns(table, truth, "--truth")
    if truth is None and not labels:
        raise TenfoldError(
            "Say which column holds the true classes with --truth. "
            f"{table.name} has {listing(table.frame.columns, 12)}."
        )
    truth = ",".join(labels) or table.find(str(truth), "--truth")
    table, columns = with_role_columns(table, options)
    weight = table.default_weight if options.weight is None else options.weight
    roles = {"weight": weight, "group": options.group} | columns
    request = options.build(
        Request,
        truth=truth,
        **{role: table.find(name, f"--{role}") for role, name in roles.items() if name is not None},
        labels=labels,
        requirements=requirements,
        sources=_sources(table, labels or (truth,), options),
        by=_columns(table, options.by, "--by"),
        seed=int(options.seed),
    )
    return Evaluation(evaluate_table(table, request))


class Evaluation(Scored):
    """How good some predictions are, as returned by `evaluate`.

    Printing it gives the text of `tenfold evaluate`.

    Attributes
    ----------
    estimates : polars.DataFrame
        Each model's metrics with their 95% intervals.
    tests : polars.DataFrame
        One row for each pair of models and metric.
    findings : polars.DataFrame
        The warnings.
    summary : Record
        What `tenfold evaluate --json` prints.

    Examples
    --------
    >>> import polars as pl, tenfold
    >>> table = pl.DataFrame({"y": [0, 0, 1, 1] * 5, "p": [0.1, 0.6, 0.4, 0.9] * 5})
    >>> evaluation = tenfold.evaluate(table, "y", score="p", positive=1)
    >>> evaluation.estimates.columns
    ['model', 'metric', 'value', 'low', 'high']
    """

    def __init__(self, evaluated: Evaluated) -> None:
        super().__init__(to_json(evaluated.summary))
        self._evaluated = evaluated
        self._outcomes = {name: each.outcomes for name, each in evaluated.models.items()}
        self._default_model, first = next(iter(evaluated.models.items()))
        self._weights, self._units, self._class_names = first.weights, first.groups, first.class_names

    def _page(self, show_rows: bool = False) -> Report:
        return evaluation_report(self._evaluated, show_rows)

    @property
    def estimates(self) -> pl.DataFrame:
        """Each model's metrics with their 95% intervals."""
        rows = [
            {"model": model, "metric": metric} | estimate
            for model, estimates in self._summary["models"].items()
            for metric, estimate in estimates.items()
        ]
        return pl.DataFrame(rows, schema=texts("model", "metric") | ESTIMATE_SCHEMA)

    @property
    def tests(self) -> pl.DataFrame:
        """One row for each pair of models and metric. The difference is a's less b's."""
        rows = [
            test | test["difference"] | {"difference": test["difference"]["value"]}
            for test in self._summary["tests"]
        ]
        numbers = dict.fromkeys(("difference", "low", "high", "statistic", "p_value", "p_holm"), pl.Float64)
        return pl.DataFrame(rows, schema=texts("a", "b", "metric", "test") | numbers | texts("reason"))


def _sources(table: Table, truth: tuple[str, ...], options: EvaluateOptions) -> tuple[Source, ...]:
    sources = [
        *(Source(name, "--score", (name,)) for name in _columns(table, options.score, "--score")),
        *(Source(name, "--predicted", (name,)) for name in _columns(table, options.predicted, "--predicted")),
        *_sources_of_columns(table, options.probabilities, "--probabilities"),
    ]
    if len(truth) > 1:  # any-of: each model has a column for each label
        sources = [
            *_sources_of_columns(table, options.score, "--probabilities"),
            *_sources_of_columns(table, options.predicted, "--predicted"),
            *_sources_of_columns(table, options.probabilities, "--probabilities"),
        ]
    if not sources:
        raise TenfoldError(
            "Say which columns hold the predictions, with --score, --predicted or --probabilities. "
            f"{table.name} has {listing(table.frame.columns, 12)}."
        )
    by_name: dict[str, Source] = {}
    for source in sources:
        for name in set(truth) & set(source.columns):
            raise TenfoldError(f'"{name}" is the truth, so it cannot also be {source.option}. Name another.')
        if (earlier := by_name.setdefault(source.name, source)) != source:
            raise TenfoldError(f'"{source.name}" is both {earlier.option} and {source.option}. Give it once.')
    return tuple(by_name.values())


def _sources_of_columns(
    table: Table, given: Any, option: Literal["--predicted", "--probabilities"]
) -> list[Source]:
    models = [(item, _columns(table, item, option)) for item in _items(given)]
    if models and all(len(columns) == 1 for _, columns in models):  # one model, a column at a time
        models = [(None, tuple(dict.fromkeys(columns[0] for _, columns in models)))]
    for _, columns in models:
        if len(columns) < 2:
            raise TenfoldError(
                f"{option} needs a column for each class, and was given {listing(columns) or 'none'}. "
                "For the probability of one class of two, use --score."
            )
    return [
        Source(typed if isinstance(typed, str) else ",".join(columns), option, columns)
        for typed, columns in models
    ]


def _items(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _columns(table: Table, given: Any, option: str) -> tuple[str, ...]:
    """An item is a column's name, or else a list of names."""
    typed = [
        name
        for item in _items(given)
        for name in ([item] if isinstance(item, str) and table.match(item) else names(item))
    ]
    return tuple(dict.fromkeys(table.find(name, option) for name in typed))
