"""`tenfold inspect`."""

from typing import Annotated

from tenfold.cli import options as shared
from tenfold.cli import pages
from tenfold.cli.options import flattened, option
from tenfold.cli.output import show


def inspect(
    data: shared.Data,
    target: shared.TargetColumn = None,
    labels: shared.Labels = None,
    hierarchy: shared.Hierarchy = None,
    weight: shared.Weight = None,
    group: Annotated[str | None, option("The column that marks related rows.", "Task", "COL")] = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
    drop: shared.Drop = None,
    kind: shared.Kind = None,
    order: shared.Order = None,
    discretize: Annotated[
        str | None, option("Show cut points: width, frequency, mdl or chimerge.", "Features", "METHOD")
    ] = None,
    html: pages.Html = None,
    as_json: shared.Json = False,
) -> None:
    """Show how a table is read, what its columns hold, and which say most about the class."""
    given = dict(locals())
    del given["as_json"], given["html"]
    given |= {name: flattened(given[name]) for name in ("labels", "hierarchy", "missing", "drop", "kind")}

    from tenfold.api.inspecting import inspect_with
    from tenfold.report.inspection_text import inspection_text

    html = pages.checked(html)
    summary = inspect_with(given)
    if html:
        from tenfold.report.inspection import inspection_page

        pages.save(html, inspection_page(summary))
    show(summary, as_json, inspection_text)
