"""`tenfold.inspect`."""

from typing import Any

import polars as pl

from tenfold.api import arguments
from tenfold.api.arguments import Assignments, Names
from tenfold.data.profile import STATISTICS
from tenfold.data.task import Roles
from tenfold.features.discretization import read_discretization
from tenfold.inspection.summary import inspection_summary
from tenfold.report.inspection_text import inspection_text
from tenfold.report.text import paragraphs, warning_lines

COLUMN_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("name", "kind", "excluded"), pl.String),
    **dict.fromkeys(("missing", "distinct"), pl.Int64),
    **dict.fromkeys((*STATISTICS, "skewness"), pl.Float64),
    "skewed": pl.Boolean,
    **dict.fromkeys(("chi2", "p_value", "mutual_info", "correlation"), pl.Float64),
    "rank": pl.Int64,
    "cuts": pl.List(pl.Float64),
}


class Inspection:
    """Printing it gives the text that `tenfold inspect` prints. Its tables are polars frames."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary

    def __repr__(self) -> str:
        warnings = warning_lines(finding["message"] for finding in self._summary["findings"])
        return paragraphs(warnings, [inspection_text(self._summary)])

    @property
    def summary(self) -> dict[str, Any]:
        """What `tenfold inspect --json` prints."""
        from tenfold.api.result import Record  # its module loads every learner

        return Record.of(self._summary)

    @property
    def columns(self) -> pl.DataFrame:
        """One row for each column, in the table's order. The distributions are in `summary`."""
        rows = self._summary["columns"]
        return pl.DataFrame({key: [row[key] for row in rows] for key in COLUMN_SCHEMA}, schema=COLUMN_SCHEMA)

    @property
    def findings(self) -> pl.DataFrame:
        schema = dict.fromkeys(("code", "column", "message"), pl.String)
        return pl.DataFrame(self._summary["findings"], schema=schema)


def inspect(
    data: Any,
    target: Any = None,
    *,
    labels: Names = None,
    hierarchy: Names = None,
    weight: str | None = None,
    group: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    missing: Names = None,
    drop: Names = None,
    kind: Assignments = None,
    order: Assignments = None,
    discretize: str | None = None,
) -> Inspection:
    """Show how a table is read, what its columns hold, and which say most about the class.

    `data` is whatever `compare` takes, but needs no target. The keywords mirror the options of
    `tenfold inspect`. No learner is fitted and nothing is written.
    """
    return Inspection(inspect_with(locals()))


def inspect_with(given: dict[str, Any]) -> dict[str, Any]:
    discretization = None if given["discretize"] is None else read_discretization(str(given["discretize"]))
    reading = arguments.read_options(
        *map(given.get, ("encoding", "separator", "decimal", "sheet", "missing"))
    )
    table, _, target = arguments.labelled_table(given["data"], given["target"], reading)
    roles = Roles(
        target=target,
        labels=arguments.names(given["labels"]),
        hierarchy=arguments.names(given["hierarchy"]),
        weight=arguments.name(given["weight"]),
        group=arguments.name(given["group"]),
        drop=arguments.names(given["drop"]),
        kind=arguments.kinds(given["kind"]),
        order=arguments.orders(given["order"]),
    )
    return inspection_summary(table, roles, discretization)
