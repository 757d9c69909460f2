"""`tenfold.inspect` and its `Inspection`."""

from typing import Any, Unpack

import polars as pl

from tenfold._declaring import documents
from tenfold.api.results import WithFindings
from tenfold.api.sampling import table_or_sample
from tenfold.arrays import to_json
from tenfold.data.profile import STATISTICS
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError
from tenfold.features.discretization import read_discretization
from tenfold.inspection.summary import InspectionSummary, inspection_summary
from tenfold.options import Assignments, InspectOptions, Names, ReadingKeywords
from tenfold.report.blocks import Report
from tenfold.report.inspection import inspection_report

COLUMN_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("name", "kind", "excluded"), pl.String),
    **dict.fromkeys(("missing", "distinct"), pl.Int64),
    **dict.fromkeys((*STATISTICS, "skewness"), pl.Float64),
    "skewed": pl.Boolean,
    **dict.fromkeys(("chi2", "p_value", "mutual_info", "correlation"), pl.Float64),
    "rank": pl.Int64,
    "cuts": pl.List(pl.Float64),
}
GROUP_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("column", "level", "group"), pl.String),
    **dict.fromkeys(("rows", "missing", "count"), pl.Int64),
    **dict.fromkeys(("share", "mean", "sd", "q1", "median", "q3", "smd"), pl.Float64),
}


@documents(InspectOptions)
def inspect(
    data: Any,
    target: Any = None,
    *,
    labels: Names = None,
    hierarchy: Names = None,
    weight: Any = None,
    group: Any = None,
    join: Any = None,
    as_of: Any = None,
    drop: Names = None,
    kind: Assignments = None,
    order: Assignments = None,
    discretize: str | None = None,
    by: str | None = None,
    sample: int | None = None,
    **reading: Unpack[ReadingKeywords],
) -> "Inspection":
    """Show how a table is read, what its columns hold, and which say most about the class.

    It needs no target. No learner is fitted and nothing is written.

    Returns
    -------
    Inspection
        Each column's kind, statistics and association with the class.

    Examples
    --------
    >>> import tenfold
    >>> tenfold.inspect("example:iris").columns["kind"][0]
    'continuous'
    """
    options = InspectOptions.of("inspect", locals())
    discretization = None if options.discretize is None else read_discretization(options.discretize)
    given = table_or_sample(options, options.build(ReadOptions))
    return Inspection(inspection_summary(*given.described(), discretization, options.by))


class Inspection(WithFindings):
    """What a table holds, as returned by `inspect`.

    Printing it gives the text of `tenfold inspect`.

    Attributes
    ----------
    by : polars.DataFrame
        Each column in each group, if `by` was given.
    columns : polars.DataFrame
        One row for each column of the table.
    findings : polars.DataFrame
        The warnings.
    summary : Record
        What `tenfold inspect --json` prints.

    Examples
    --------
    >>> import tenfold
    >>> tenfold.inspect("example:iris").columns["missing"].sum()
    0
    """

    def __init__(self, summary: InspectionSummary) -> None:
        super().__init__(to_json(summary))
        self._typed = summary

    def _page(self, show_rows: bool = False) -> Report:
        return inspection_report(self._typed, show_rows)

    @property
    def by(self) -> pl.DataFrame:
        """One row for each column, level and group. `group` is null for all groups together."""
        if (by := self._typed.by) is None:
            raise TenfoldError("This inspection has no groups. Name their column, as in `by='arm'`.")
        rows = [
            {"column": column.name, "group": group, "smd": column.smd, **vars(part)}
            | dict(zip(("q1", "median", "q3"), part.quartiles or (), strict=False))
            | ({"level": level or "(others)", "count": part.counts[at]} if part.counts else {})
            | ({"share": part.shares[at]} if part.shares else {})
            for column in by.columns
            for at, level in enumerate(column.levels or [None])
            for group, part in zip((None, *by.groups), (column.overall, *column.groups), strict=True)
        ]
        return pl.DataFrame({key: [row.get(key) for row in rows] for key in GROUP_SCHEMA}, GROUP_SCHEMA)

    @property
    def columns(self) -> pl.DataFrame:
        """One row for each column, in the table's order. The distributions are in `summary`."""
        rows = self._summary["columns"]
        return pl.DataFrame({key: [row[key] for row in rows] for key in COLUMN_SCHEMA}, schema=COLUMN_SCHEMA)
