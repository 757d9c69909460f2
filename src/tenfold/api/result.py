"""`tenfold.Result`: what a comparison found."""

import copy
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tenfold.api.model import Model
from tenfold.api.scored import Scored
from tenfold.comparison.run import Run
from tenfold.comparison.significance import TestOptions, family_summary, family_table, pair_summary
from tenfold.errors import TenfoldError, suggestion
from tenfold.report.terminal import comparison_text, description_text
from tenfold.report.text import paragraphs, warning_lines
from tenfold.runtime.model import FittedModel, prediction_columns, side_by_side, truth_columns

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from tenfold.report.blocks import Chart


class Record(dict[str, Any]):
    """A part of the JSON summary. Its keys can also be read as attributes."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Record":
        return cls(
            {
                key: cls.of(part) if isinstance(part, dict) else copy.deepcopy(part)
                for key, part in document.items()
            }
        )


class Result(Scored):
    """Printing it gives the text that `tenfold compare` prints. Its tables are polars frames."""

    def __init__(self, run: Run, model: Callable[[], FittedModel]) -> None:
        self._run = run
        self._model = model
        self._outcomes, self._weights = run.outcomes, run.held.weights
        self._class_names, self._default_model = run.objective.target.names, run.spec.name

    def __repr__(self) -> str:
        summary = self._run.summary.to_json()
        warnings = warning_lines(finding["message"] for finding in summary["findings"])
        return paragraphs(warnings, [comparison_text(summary)])

    def _repr_html_(self) -> str:
        from tenfold.api.pages import notebook_html

        return notebook_html(self._run)

    @property
    def summary(self) -> Record:
        """What `tenfold compare --json` prints."""
        return Record.of(self._run.summary.to_json())

    @property
    def verdict(self) -> Record:
        """`best`, `simplest`, `delivered`, `beats_baseline` and the corrected `estimates`."""
        return Record.of(self.summary["verdict"])

    @property
    def leaderboard(self) -> pl.DataFrame:
        """One row for each model, best first, with a column for each metric."""
        rows = self.summary.leaderboard
        schema: dict[str, Any] = {"model": pl.String, "status": pl.String, "tied": pl.Boolean}
        schema |= dict.fromkeys([*rows[0]["scores"], "train_error", "p_value", "seconds"], pl.Float64)
        return pl.DataFrame([row | row["scores"] for row in rows], schema=schema | {"reason": pl.String})

    @property
    def findings(self) -> pl.DataFrame:
        schema = dict.fromkeys(("code", "column", "message"), pl.String)
        return pl.DataFrame(self.summary.findings, schema=schema)

    @property
    def predictions(self) -> pl.DataFrame:
        """The held-out predictions of every model that finished, in the order of the source's rows."""
        return pl.concat(held_out_tables(self._run))

    def test(
        self,
        a: str,
        b: str,
        method: str = "corrected_t",
        *,
        alternative: str = "two-sided",
        metric: str | None = None,
        rope: float | None = None,
        freedom: str | None = None,
    ) -> Record:
        """Whether the gap between two models is real: what `tenfold test RUN A B --json` prints."""
        return Record.of(
            pair_summary(self._run, a, b, TestOptions(method, alternative, metric, rope, freedom))
        )

    def tests(
        self,
        a: str | None = None,
        *,
        method: str = "corrected_t",
        alternative: str = "two-sided",
        metric: str | None = None,
        rope: float | None = None,
        freedom: str | None = None,
    ) -> pl.DataFrame:
        """One model, by default the best, against each of the others, with Holm's adjustment."""
        return family_table(
            family_summary(self._run, a, TestOptions(method, alternative, metric, rope, freedom))
        )

    def describe(self) -> str:
        """The rules, tree or weights of the best model of each learner that can be read."""
        return description_text(self._run.summary.descriptions, "This run")

    def report(self, path: str | os.PathLike[str], show_rows: bool = False) -> Path:
        """Write the report as one HTML file. Rows appear by number only, unless `show_rows`."""
        from tenfold.api.pages import page_of, page_path, write_page

        return write_page(page_path(path), page_of(self._run, show_rows))

    def figure(self, name: str) -> "Figure":
        """One chart of the report, such as "leaderboard" or "roc", as a Plotly figure."""
        from tenfold.api.pages import figure_of

        if name not in self._charts:
            raise TenfoldError(f'This run has no chart "{name}". {suggestion(str(name), self._charts)}')
        return figure_of(self._charts[name])

    @property
    def figures(self) -> dict[str, "Figure"]:
        """Every chart of the report, by name."""
        return {name: self.figure(name) for name in self._charts}

    @cached_property
    def _charts(self) -> dict[str, "Chart"]:
        from tenfold.api.pages import page_of

        return {chart.name: chart for chart in page_of(self._run).charts()}

    @cached_property
    def model(self) -> Model:
        """The delivered model, fitted to all rows."""
        return Model(self._model())


def held_out_tables(run: Run) -> Iterator[pl.DataFrame]:
    held, target = run.held, run.objective.target
    repeats, folds = np.array([(split.repeat, split.fold) for split in held.plan.splits])[held.splits].T
    order = np.lexsort((held.rows, repeats))
    for name, outcomes in run.outcomes.items():
        assert outcomes.probabilities is not None and outcomes.decisions is not None
        places = {
            "row": held.task.rows[held.rows],
            "model": [name] * len(order),
            "repeat": repeats,
            "fold": folds,
        }
        columns = prediction_columns(target, outcomes.probabilities, outcomes.decisions)
        yield side_by_side([*pl.DataFrame(places), *truth_columns(target, held.truth), *columns], "_")[order]
