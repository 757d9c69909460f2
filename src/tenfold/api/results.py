"""What the results share: a JSON summary, text and a page, and for some the tables of metrics and curves."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, suggestion
from tenfold.report.text import blocks_text, paragraphs, report_text, warning_lines
from tenfold.runtime.model import side_by_side
from tenfold.scoring import conditions, curves
from tenfold.scoring.metrics import METRICS, Scorer, applicable
from tenfold.scoring.outcomes import Outcomes
from tenfold.store.files import check_kind, write_bytes

if TYPE_CHECKING:
    from tenfold.report.blocks import Block, Report

CURVES: dict[str, Callable[..., curves.Curve]] = {
    "roc": curves.roc,
    "precision_recall": curves.precision_recall,
    "threshold": curves.thresholds,
    "calibration": curves.calibration,
    "gains": curves.gains,
    "net_benefit": curves.net_benefit,
}
METRIC_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("model", "metric", "class"), pl.String),
    "value": pl.Float64,
    "reason": pl.String,
}


class Record(dict[str, Any]):
    """A part of the JSON summary: a dict whose keys can also be read as attributes.

    Examples
    --------
    >>> Record.of({"verdict": {"best": "lda"}}).verdict.best
    'lda'
    """

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Record":
        """A deep copy of `document` in which the nested dicts are records too."""
        return cls(
            {
                key: cls.of(part) if isinstance(part, dict) else copy.deepcopy(part)
                for key, part in document.items()
            }
        )


class Summarized:
    """The base of every result. The commands print and write a result through these methods alone."""

    def __init__(self, summary: dict[str, Any], blocks: Sequence["Block"] | None = None) -> None:
        """`blocks` are what is printed, for a result that has no page."""
        self._summary, self._blocks = summary, blocks

    def __repr__(self) -> str:
        return paragraphs(warning_lines(self._warnings()), [self._text()])

    @property
    def summary(self) -> Record:
        """What the command of the same job prints with `--json`."""
        return Record.of(self._summary)

    def _warnings(self) -> list[str]:
        return [finding["message"] for finding in self._summary.get("findings", ())]

    def _unmet(self) -> list[dict[str, Any]]:
        return [each for each in self._summary.get("requirements", ()) if not each["met"]]

    def _text(self) -> str:
        return report_text(self._page()) if self._blocks is None else blocks_text(self._blocks)

    def _page(self, show_rows: bool = False) -> "Report":
        raise NotImplementedError


class WithFindings(Summarized):
    @property
    def findings(self) -> pl.DataFrame:
        """The warnings, one a row: `code`, `column` and `message`."""
        return pl.DataFrame(self._summary["findings"], schema=texts("code", "column", "message"))


class Scored(WithFindings):
    """A result that keeps each model's predictions beside the truth."""

    _outcomes: Mapping[str, Outcomes]
    _weights: Array | None
    _units: Array | None = None  # rows that are not independent share one
    _class_names: Sequence[str]
    _default_model: str

    def metrics(self, model: str | None = None) -> pl.DataFrame:
        """Every metric of one model, or of all.

        Parameters
        ----------
        model : str, optional
            By default, every model.

        Returns
        -------
        polars.DataFrame
            `model`, `metric`, `class`, `value` and `reason`. `class` is null for the overall values and
            averages, and otherwise names the class that is set against the rest. An undefined value is
            null, and `reason` says why.

        Examples
        --------
        >>> import polars as pl, tenfold
        >>> table = pl.DataFrame({"y": [0, 0, 1, 1] * 5, "p": [0.1, 0.6, 0.4, 0.9] * 5})
        >>> evaluation = tenfold.evaluate(table, "y", score="p", positive=1)
        >>> evaluation.metrics().filter(metric="auc")["value"][0]
        0.75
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
        """The confusion matrix of one model.

        Parameters
        ----------
        model : str, optional
            By default the delivered model of a comparison, or the first of an evaluation.

        Returns
        -------
        polars.DataFrame
            A row for each class in `truth`, and a column for each predicted class. For any-of, a row
            for each `label`, with `tp`, `fp`, `fn` and `tn`.

        Examples
        --------
        >>> import polars as pl, tenfold
        >>> table = pl.DataFrame({"y": [0, 0, 1, 1] * 5, "p": [0.1, 0.6, 0.4, 0.9] * 5})
        >>> evaluation = tenfold.evaluate(table, "y", score="p", positive=1)
        >>> evaluation.confusion().rows()
        [('0', 5, 5), ('1', 5, 5)]
        """
        name = self._named(model)
        outcomes, names = self._outcomes[name], self._class_names
        if lack := conditions.decisions(outcomes):
            raise TenfoldError(f'A confusion matrix {lack}, and "{name}" only ranks the rows.')
        dtype = pl.Int64 if self._weights is None else pl.Float64
        if outcomes.any_of:
            counts = Scorer(outcomes, self._weights).counts
            cells = [pl.Series(cell, getattr(counts, cell)).cast(dtype) for cell in ("tp", "fp", "fn", "tn")]
            return pl.DataFrame([pl.Series("label", names), *cells])
        matrix = Scorer(outcomes, self._weights).confusion()
        cells = [pl.Series(counts).cast(dtype).alias(of) for of, counts in zip(names, matrix.T, strict=True)]
        return side_by_side([pl.Series("truth", names), *cells], "_")

    def curve(self, kind: str, model: str | None = None, of: object = None) -> pl.DataFrame:
        """The points of a curve that sets one class against the rest.

        Parameters
        ----------
        kind : {"roc", "precision_recall", "threshold", "calibration", "gains", "net_benefit"}
            Which curve.
        model : str, optional
            By default the delivered model of a comparison, or the first of an evaluation.
        of : class label, optional
            By default the positive class of two, or else each class in turn.

        Returns
        -------
        polars.DataFrame
            One row a point, with its `class` first.

        Examples
        --------
        >>> import polars as pl, tenfold
        >>> table = pl.DataFrame({"y": [0, 0, 1, 1] * 5, "p": [0.1, 0.6, 0.4, 0.9] * 5})
        >>> evaluation = tenfold.evaluate(table, "y", score="p", positive=1)
        >>> evaluation.curve("roc")["class"][0]
        '1'
        """
        if kind not in CURVES:
            raise TenfoldError(f'There is no curve "{kind}". {suggestion(str(kind), CURVES)}')
        name = self._named(model)
        outcomes = self._outcomes[name]
        if lack := (
            conditions.probabilities if kind in ("calibration", "net_benefit") else conditions.ranking
        )(outcomes):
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
        if kind == "net_benefit":
            points = curves.net_benefit(outcomes, self._weights, of, self._units)
        else:
            points = CURVES[kind](outcomes, self._weights, of)
        if kind == "precision_recall":
            points["break_even"] = curves.at_break_even(outcomes, self._weights, of)
        frame = pl.DataFrame(points).fill_nan(None)
        return frame.insert_column(0, pl.repeat(self._class_names[of], len(frame), eager=True).alias("class"))

    def _named(self, model: str | None) -> str:
        from tenfold.comparison.lineup import find_model  # its module loads every learner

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


def page_path(path: str | os.PathLike[str]) -> Path:
    """Checked before the work, and so that a slip cannot overwrite a table or a model."""
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".html", ".htm"):
        raise TenfoldError(f'A page cannot be named "{file}". End its name in .html, like report.html.')
    if not os.path.isdir(file.parent):  # noqa: PTH112 (this never raises)
        raise TenfoldError(
            f"Cannot write {file}: there is no folder {file.parent}. Make it, or name another."
        )
    check_kind(file, "a web page")
    return file


def write_page(path: Path, page: "Report") -> Path:
    from tenfold.report.html import page_bytes

    write_bytes(path, page_bytes(page), "a web page")
    return path


def texts(*names: str) -> dict[str, Any]:
    """The schema of some text columns."""
    return dict.fromkeys(names, pl.String)
