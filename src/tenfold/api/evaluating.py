"""`tenfold.evaluate`."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import polars as pl

from tenfold.api import arguments
from tenfold.api.arguments import Names
from tenfold.api.scored import Scored
from tenfold.data.table import Table
from tenfold.errors import TenfoldError, listing
from tenfold.evaluation.job import Evaluated, evaluate_table
from tenfold.evaluation.predictions import Request, Source
from tenfold.report.evaluation_text import evaluation_text
from tenfold.report.text import paragraphs, warning_lines

ESTIMATE_SCHEMA: dict[str, Any] = dict.fromkeys(("value", "low", "high"), pl.Float64)


class Evaluation(Scored):
    """Printing it gives the text that `tenfold evaluate` prints. Its tables are polars frames."""

    def __init__(self, evaluated: Evaluated) -> None:
        self._summary = evaluated.summary
        self._outcomes = evaluated.outcomes
        self._weights = evaluated.weights
        self._class_names = tuple(evaluated.summary["task"]["classes"])
        self._default_model = next(iter(evaluated.outcomes))

    def __repr__(self) -> str:
        warnings = warning_lines(finding["message"] for finding in self._summary["findings"])
        return paragraphs(warnings, [evaluation_text(self._summary)])

    @property
    def summary(self) -> dict[str, Any]:
        """What `tenfold evaluate --json` prints."""
        from tenfold.api.result import Record  # its module loads every learner

        return Record.of(self._summary)

    @property
    def estimates(self) -> pl.DataFrame:
        """Each model's metrics with their 95% intervals."""
        rows = [
            {"model": model, "metric": metric} | estimate
            for model, estimates in self._summary["models"].items()
            for metric, estimate in estimates.items()
        ]
        return pl.DataFrame(rows, schema=_texts("model", "metric") | ESTIMATE_SCHEMA)

    @property
    def tests(self) -> pl.DataFrame:
        """One row for each pair of models and metric. The difference is a's less b's."""
        rows = [
            test | test["difference"] | {"difference": test["difference"]["value"]}
            for test in self._summary["tests"]
        ]
        numbers = dict.fromkeys(("difference", "low", "high", "statistic", "p_value", "p_holm"), pl.Float64)
        return pl.DataFrame(rows, schema=_texts("a", "b", "metric", "test") | numbers | _texts("reason"))

    @property
    def findings(self) -> pl.DataFrame:
        return pl.DataFrame(self._summary["findings"], schema=_texts("code", "column", "message"))


def evaluate(
    data: Any,
    truth: Any = None,
    *,
    score: Names = None,
    predicted: Names = None,
    probabilities: Names = None,
    positive: object = None,
    cost: Any = None,
    threshold: float | str | None = None,
    beta: float = 2.0,
    weight: str | None = None,
    group: str | None = None,
    by: Names = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    missing: Names = None,
    seed: int = 0,
) -> Evaluation:
    """Score and compare predictions that were made by anything else.

    `data` is a path, or a polars or pandas frame. The keywords mirror the options of `tenfold evaluate`.
    `probabilities` is one model's columns, or a list of such lists. Nothing is fitted or written.
    """
    return Evaluation(evaluate_with(locals()))


def evaluate_with(given: dict[str, Any]) -> Evaluated:
    seed = given["seed"]
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise TenfoldError(f"--seed is {seed!r}. Give a whole number from 0 up.")
    reading = arguments.read_options(
        *map(given.get, ("encoding", "separator", "decimal", "sheet", "missing"))
    )
    table, _, truth = arguments.labelled_table(given["data"], given["truth"], reading)
    if truth is None:
        raise TenfoldError(
            "Say which column holds the true classes with --truth. "
            f"{table.name} has {listing(table.frame.columns, 12)}."
        )
    truth = table.find(truth, "--truth")
    weight, group = (
        None if given[role] is None else table.find(str(given[role]), f"--{role}")
        for role in ("weight", "group")
    )
    request = Request(
        truth=truth,
        sources=_sources(table, truth, given),
        positive=given["positive"],
        cost=given["cost"],
        threshold=given["threshold"],
        beta=given["beta"],
        weight=weight,
        group=group,
        by=_columns(table, given["by"], "--by"),
        seed=int(seed),
    )
    return evaluate_table(table, request)


def _sources(table: Table, truth: str, given: dict[str, Any]) -> tuple[Source, ...]:
    sources = [
        *(Source(name, "--score", (name,)) for name in _columns(table, given["score"], "--score")),
        *(
            Source(name, "--predicted", (name,))
            for name in _columns(table, given["predicted"], "--predicted")
        ),
        *_probability_sources(table, given["probabilities"]),
    ]
    if not sources:
        raise TenfoldError(
            "Say which columns hold the predictions, with --score, --predicted or --probabilities. "
            f"{table.name} has {listing(table.frame.columns, 12)}."
        )
    by_name: dict[str, Source] = {}
    for source in sources:
        if truth in source.columns:
            raise TenfoldError(f'"{truth}" is the truth, so it cannot also be {source.option}. Name another.')
        if (earlier := by_name.setdefault(source.name, source)) != source:
            raise TenfoldError(f'"{source.name}" is both {earlier.option} and {source.option}. Give it once.')
    return tuple(by_name.values())


def _probability_sources(table: Table, given: Any) -> list[Source]:
    models = [(item, _columns(table, item, "--probabilities")) for item in _items(given)]
    if models and all(len(columns) == 1 for _, columns in models):  # one model, a column at a time
        models = [(None, tuple(dict.fromkeys(columns[0] for _, columns in models)))]
    for _, columns in models:
        if len(columns) < 2:
            raise TenfoldError(
                f"--probabilities needs a column for each class, and was given {listing(columns) or 'none'}. "
                "For the probability of one class of two, use --score."
            )
    return [
        Source(typed if isinstance(typed, str) else ",".join(columns), "--probabilities", columns)
        for typed, columns in models
    ]


def _items(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _columns(table: Table, given: Any, option: str) -> tuple[str, ...]:
    """An item is a column's name, or else a list of names."""
    names = [
        name
        for item in _items(given)
        for name in ([item] if isinstance(item, str) and table.match(item) else arguments.names(item))
    ]
    return tuple(dict.fromkeys(table.find(name, option) for name in names))


def _texts(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.String)
