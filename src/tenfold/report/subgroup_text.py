"""The results of `--by`, as text."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from tenfold.report.text import table, wrapped
from tenfold.report.wording import label, shown, span

METRICS_ABREAST = 2


def subgroup_lines(subgroups: list[dict[str, Any]], caution: bool = True) -> list[str]:
    """Tables for each column, of the metrics that some subgroup defines."""
    lines: list[str] = []
    for column, members in groupby(subgroups, key=lambda subgroup: subgroup["column"]):
        rows = list(members)
        metrics = [
            name
            for name in rows[0]["estimates"]
            if any(row["estimates"][name]["value"] is not None for row in rows)
        ]
        lines += wrapped(f'By "{column}", with 95% intervals:')
        for start in range(0, max(len(metrics), 1), METRICS_ABREAST):
            lines += [*_table(rows, metrics[start : start + METRICS_ABREAST]), ""]
    if not (lines and caution):
        return lines[:-1]
    return lines + wrapped("Among many subgroups, some will stand out by chance alone.")


def _table(rows: list[dict[str, Any]], metrics: list[str]) -> list[str]:
    def cells(row: Mapping[str, Any]) -> list[str]:
        name = "(missing)" if row["value"] is None else row["value"]
        return [name, f"{row['rows']:,}", *(with_interval(each, row["estimates"][each]) for each in metrics)]

    header = ["", "rows", *map(label, metrics)]
    return table([header, *map(cells, rows)], left=(0, *range(2, len(header))))


def with_interval(metric: str, estimate: Mapping[str, Any]) -> str:
    interval = span(metric, estimate).replace("% to", " to")
    return shown(metric, estimate["value"]) + (f" ({interval})" if interval else "")
