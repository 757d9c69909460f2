"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(about: str, panel: str | None = None, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=about, rich_help_panel=panel, metavar=metavar, show_default=False)


def switch(name: str, about: str, panel: str | None = None) -> Any:
    # With no metavar, the help shows "<bool>", as if the switch took a value.
    return option(about, panel, "", name)


def argument(about: str, metavar: str) -> Any:
    return typer.Argument(help=about, metavar=metavar, show_default=False)


def flattened(lists: list[str] | None) -> list[str] | None:
    """A list option may be comma-separated, repeated, or both."""
    from tenfold.api.arguments import names

    return [item for text in lists for item in names(text)] if lists else None


Data = Annotated[
    str,
    argument(
        "CSV or TSV (also gzipped), Parquet, xlsx, ARFF, JSON Lines, example:iris or example:credit.", "DATA"
    ),
]
ModelPath = Annotated[Path, argument("A model.tenfold file, or a run folder.", "MODEL")]
Trust = Annotated[list[str] | None, option("Allow a type of your own in the model.", None, "TYPE")]
RunPath = Annotated[Path, argument("A run folder, as written by compare.", "RUN")]
OutFile = Annotated[
    Path | None, option("Write to this .csv, .tsv or .parquet file, not the screen.", None, "FILE")
]
Html = Annotated[Path | None, option("Also write a page with charts to this .html file.", None, "FILE")]
Json = Annotated[bool, switch("--json", "Print one JSON document.")]
Seed = Annotated[int, option("Seed of everything random (default 0).", "Running", "N")]

TargetColumn = Annotated[str | None, option("The column to predict (ARFF: the last).", "Task", "COL")]
Labels = Annotated[
    list[str] | None, option("0/1 columns, of which a row may have any number.", "Task", "COLS")
]
Hierarchy = Annotated[list[str] | None, option("The levels of a tree of classes, top first.", "Task", "COLS")]
Positive = Annotated[str | None, option("The class to find, of two (default: the rarer).", "Task", "CLASS")]
Weight = Annotated[str | None, option("Sampling weights, for fitting and scoring.", "Task", "COL")]
Group = Annotated[
    str | None, option("Rows that share this column's value stay together.", "Validation", "COL")
]

Cost = Annotated[
    list[str] | None,
    option(
        "TRUE=V for each mistake on a class, TRUE:PREDICTED=V for one, or a CSV file.", "Question", "COST"
    ),
]
Threshold = Annotated[
    str | None, option("A cut-off such as 0.2, or recall=0.9, or specificity=0.95.", "Question", "VALUE")
]
Beta = Annotated[float, option("The weight of recall in f_beta (default 2).", "Question", "B")]
By = Annotated[
    list[str] | None, option("Give results for each subgroup of these columns.", "Question", "COLS")
]

Encoding = Annotated[str | None, option("Text encoding (default UTF-8).", "Reading", "NAME")]
Separator = Annotated[str | None, option("What separates cells (default: detected).", "Reading", "CHAR")]
Decimal = Annotated[str | None, option("The decimal mark, . or , (default: detected).", "Reading", "CHAR")]
Sheet = Annotated[str | None, option("The sheet of a workbook.", "Reading", "NAME")]
Missing = Annotated[list[str] | None, option("A cell that means missing.", "Reading", "TOKEN")]
Drop = Annotated[list[str] | None, option("Columns to leave out.", "Reading", "COLS")]
Kind = Annotated[
    list[str] | None, option("continuous, ordinal, categorical, binary, date or text.", "Reading", "COL=KIND")
]
Order = Annotated[list[str] | None, option("An ordinal column's levels, lowest first.", "Reading", "COL=A,B")]
