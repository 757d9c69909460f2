"""The tables of metrics and curves that a `Result` and an `Evaluation` share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.comparison.lineup import find_model
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, suggestion
from tenfold.runtime.model import side_by_side
from tenfold.scoring import conditions, curves
from tenfold.scoring.metrics import METRICS, Scorer, applicable
from tenfold.scoring.metrics import Scorer as Sums
from tenfold.scoring.outcomes import Outcomes

CURVES = {
    "roc": curves.roc,
    "precision_recall": curves.precision_recall,
    "threshold": curves.thresholds,
    "calibration": curves.calibration,
}
METRIC_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("model", "metric", "class"), pl.String),
    "value": pl.Float64,
    "reason": pl.String,
}


class Scored:
    _outcomes: Mapping[str, Outcomes]
    _weights: Array | None
    _class_names: Sequence[str]
    _default_model: str

    def metrics(self, model: str | None = None) -> pl.DataFrame:
        """Every metric of one model, or of all: `model`, `metric`, `class`, `value` and `reason`.

        `class` is null for the overall values and averages, and otherwise names the class that is set
        against the rest. An undefined value is null, and `reason` says why.
        """
        models = list(self._outcomes) if model is None else [self._named(model)]
        rows = [
            (name, metric, of, None, reason) if np.isnan(value) else (name, metric, of, float(value), None)
            for name in models
            for metric, of, value, reason in _values(
                Scorer(self._outcomes[name], self._weights), self._class_names
            )
        ]
        return pl.DataFrame(rows, schema=METRIC_SCHEMA, orient="row")

    def confusion(self, model: str | None = None) -> pl.DataFrame:
        """Counts of predictions: a row for each class in `truth`, and a column for each predicted class.

        For any-of, a row for each `label`, with `tp`, `fp`, `fn` and `tn`.
        """
        name = self._named(model)
        outcomes, names = self._outcomes[name], self._class_names
        if lack := conditions.decisions(outcomes):
            raise TenfoldError(f'A confusion matrix {lack}, and "{name}" only ranks the rows.')
        dtype = pl.Int64 if self._weights is None else pl.Float64
        if outcomes.any_of:
            counts = Sums(outcomes, self._weights).counts
            cells = [pl.Series(cell, getattr(counts, cell)).cast(dtype) for cell in ("tp", "fp", "fn", "tn")]
            return pl.DataFrame([pl.Series("label", names), *cells])
        matrix = Scorer(outcomes, self._weights).confusion()
        cells = [pl.Series(counts).cast(dtype).alias(of) for of, counts in zip(names, matrix.T, strict=True)]
        return side_by_side([pl.Series("truth", names), *cells], "_")

    def curve(self, kind: str, model: str | None = None, of: object = None) -> pl.DataFrame:
        """The points of the "roc", "precision_recall", "threshold" or "calibration" curve.

        It sets the class `of` against the rest: by default the positive one of two, or else each in turn.
        """
        if kind not in CURVES:
            raise TenfoldError(f'There is no curve "{kind}". {suggestion(str(kind), CURVES)}')
        name = self._named(model)
        outcomes = self._outcomes[name]
        if lack := (conditions.probabilities if kind == "calibration" else conditions.ranking)(outcomes):
            raise TenfoldError(f'The {kind} curve {lack}, and "{name}" has none.')
        if kind == "roc" and outcomes.folds is not None and np.bincount(outcomes.folds).max() == 1:
            raise TenfoldError(
                "There is no ROC curve under leave-one-out: it compares rows within a fold, and each fold "
                "has one row. Pooling the folds would understate the model. Use `--validation kfold`."
            )
        if of is not None:
            codes = [Target("", (), tuple(self._class_names)).code(of, "of=")]
        else:
            codes = list(range(outcomes.classes)) if outcomes.positive is None else [outcomes.positive]
        return pl.concat(self._points(kind, outcomes, code) for code in codes)

    def _points(self, kind: str, outcomes: Outcomes, of: int) -> pl.DataFrame:
        points = CURVES[kind](outcomes, self._weights, of)
        if kind == "precision_recall":
            points["break_even"] = curves.at_break_even(outcomes, self._weights, of)
        frame = pl.DataFrame(points).fill_nan(None)
        return frame.insert_column(0, pl.repeat(self._class_names[of], len(frame), eager=True).alias("class"))

    def _named(self, model: str | None) -> str:
        return self._default_model if model is None else find_model(str(model), list(self._outcomes))


def _values(scorer: Scorer, classes: Sequence[str]) -> Iterator[tuple[str, str | None, Array, str]]:
    """Metric, class, value, and the reason that would explain a NaN."""
    overall = applicable(scorer.outcomes)
    bases = dict.fromkeys(METRICS[name].base for name in overall)
    averages = [
        name
        for name, metric in METRICS.items()
        if metric.average and metric.base in bases and not metric.obstacle(scorer.outcomes)
    ]
    for name in dict.fromkeys([*overall, *averages]):
        yield name, None, scorer.value(name), scorer.why_undefined(name)
    for base in bases:
        if METRICS[base].by_class is not None:
            reason = scorer.why_undefined_for_class(base)
            for of, value in zip(classes, scorer.by_class(base), strict=True):
                yield base, of, value, reason
