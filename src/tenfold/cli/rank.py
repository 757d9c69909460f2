"""`tenfold rank`."""

from typing import Annotated, Any

from tenfold.cli import options as shared
from tenfold.cli import pages
from tenfold.cli.options import argument, flattened, option, switch
from tenfold.cli.output import print_json


def rank(
    sources: Annotated[
        list[str],
        argument(
            "A table (the data set's name, then a column a model), or run folders.", "TABLE | RUN RUN..."
        ),
    ],
    lower: Annotated[bool, switch("--lower", "In the table, lower is better.")] = False,
    metric: Annotated[str | None, option("What to rank runs by (default: their own).", None, "NAME")] = None,
    alpha: Annotated[float, option("The level of the tests (default 0.05).", None, "LEVEL")] = 0.05,
    control: Annotated[
        str | None, option("Test each model against this one only (default: all pairs).", None, "MODEL")
    ] = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
    html: pages.Html = None,
    as_json: shared.Json = False,
) -> None:
    """Rank models over many data sets, and test whether they differ."""
    given: dict[str, Any] = dict(locals()) | {"missing": flattened(missing)}
    del given["sources"], given["as_json"], given["html"]

    from tenfold.api import ranking

    html = pages.checked(html)
    found = ranking.rank(sources, **given)
    if html:
        from tenfold.report.ranking import ranking_page

        pages.save(html, ranking_page(found.summary))
    if as_json:
        print_json(found.summary)
    else:
        print(found)
