"""Every option, declared once for the command and for Python.

An entry gives the flag, its help, default and check, the keyword's docstring, and the field that the job
reads. The public functions spell out their keywords for editors, and a test holds them to these entries.
This module loads no numeric library, so that help appears at once.
"""

import copy
import csv
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any, Self, TypedDict

from tenfold._declaring import Declared, argument, option
from tenfold.data.addresses import is_address
from tenfold.errors import TenfoldError

if TYPE_CHECKING:
    from tenfold.features.encoder import Preprocessing

DEFAULT_PARENT = Path("tenfold-runs")
MOST_CUTS = 50

# Parsers, which bring Python's forms and the command line's to one form, and checks.

Names = str | Iterable[Any] | None
Assignments = str | Mapping[Any, Any] | Sequence[str] | None


def names(value: Names) -> tuple[str, ...]:
    """A string is a comma-separated list with CSV quoting. The items of a list are taken whole."""
    if isinstance(value, str):
        return tuple(
            item.strip()
            for row in csv.reader(value.splitlines(), skipinitialspace=True)
            for item in row
            if item.strip()
        )
    if value is None:
        return ()
    return tuple(map(str, value)) if isinstance(value, Iterable) else (str(value),)


def name(value: object) -> str | None:
    return None if value is None else str(value)


def _name_or_values(value: object) -> Any:
    return value if isinstance(value, Iterable) else name(value)


def tokens(value: Names) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{column}={token}" for column, own in value.items() for token in names(own))
    return names(value)


def kinds(value: Assignments) -> dict[str, str]:
    return _assigned(value, "--kind", "age=continuous")


def orders(
    value: Assignments, option: str = "--order", example: str = "size=small,medium,large"
) -> dict[str, tuple[str, ...]]:
    if isinstance(value, Mapping):
        return {str(column): names(levels) for column, levels in value.items()}
    pairs = [item.partition("=") for item in ([value] if isinstance(value, str) else value or ())]
    _check_pairs(pairs, option, example)
    return {column.strip(): names(levels) for column, _, levels in pairs}


def edges(value: Assignments) -> dict[str, tuple[float, ...]]:
    found = {}
    for column, texts in orders(value, "--cuts", "age=25,40,60").items():
        numbers = sorted(
            {float(each) if not isinstance(each, str) else math.inf for each in map(_number, texts)}
        )
        if not (0 < len(numbers) <= MOST_CUTS and all(map(math.isfinite, numbers))):
            raise TenfoldError(
                f'--cuts takes from 1 to {MOST_CUTS} numbers for "{column}", as in '
                f"`--cuts {column}=25,40,60`. For another column, repeat the option."
            )
        found[column] = tuple(numbers)
    return found


def directions(value: Assignments) -> dict[str, str]:
    found = _assigned(value, "--monotone", "Income=down")
    for column, direction in found.items():
        if direction not in ("up", "down"):
            raise TenfoldError(
                f'--monotone takes up or down, not "{direction}", as in `--monotone {column}=up`.'
            )
    return found


def _assigned(value: Assignments, option: str, example: str) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {str(column): str(word).lower() for column, word in value.items()}
    pairs = [item.rpartition("=") for item in names(value)]
    _check_pairs(pairs, option, example)
    return {column.strip(): word.strip().lower() for column, _, word in pairs}


def _check_pairs(pairs: list[tuple[str, str, str]], option: str, example: str) -> None:
    for pair in pairs:
        if not all(pair):
            raise TenfoldError(f'Cannot read {option} "{"".join(pair)}". Write it like `{option} {example}`.')


def _joins(value: Any) -> tuple[Any, ...]:
    return () if value is None else tuple(value) if isinstance(value, list | tuple) else (value,)


def _path(value: str | os.PathLike[str] | None) -> Path | None:
    if value is not None and is_address(str(value)):
        raise TenfoldError("--out is the run's folder, not a database. Only `predict` writes to one.")
    return None if value is None else Path(value).expanduser()


def _numbers(value: Names) -> Any:
    """One number or a list of them. What is no number stays as typed, for the library to refuse."""
    numbers = [_number(item) for text in names(value) for item in names(text)]
    return None if value is None else numbers[0] if len(numbers) == 1 else numbers


def _number(text: str) -> int | float | str:
    try:
        value = float(text)
    except ValueError:
        return text
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def _must(holds: Callable[[Any], bool], complaint: str) -> Callable[[Any, str], None]:
    """A check of a number. The complaint follows the flag, with {} for the value."""

    def check(value: Any, flag: str) -> None:
        if not (isinstance(value, Real) and holds(value)):
            raise TenfoldError(f"{flag} {complaint.format(value)}")

    return check


def _whole(least: int) -> Callable[[Any, str], None]:
    return _must(
        lambda value: isinstance(value, Integral) and least <= int(value) < 2**31,
        f"must be a whole number from {least} up to 2 billion, not {{!r}}.",
    )


Name = Annotated[str | None, name]
NameOrValues = Annotated[Any, _name_or_values]
NameList = Annotated[tuple[str, ...], names]
Kinds = Annotated[dict[str, str], kinds]
Directions = Annotated[dict[str, str], directions]
COMMA_SEPARATED = (names, tokens, kinds, directions)  # the parsers of options that may also be repeated
Orders = Annotated[dict[str, tuple[str, ...]], orders]
Numbers = Annotated[Any, _numbers]

# Options that several commands share.

TABLE_FORMS = (
    "CSV or TSV (also gzipped), Parquet (also a folder), xlsx, ARFF, JSON Lines, SPSS, Stata, SAS, "
    "a SQLite or DuckDB file, a database's URL, example:iris, or the synthetic example:credit and "
    "example:shop."
)
POSITIVE = option("The class to find, of two (default: the rarer).", "Task", "CLASS", accepts="class label")
WEIGHT = option(
    "Sampling weights (not counts), for fitting and scoring.", "Task", "COL", accepts="str or array"
)
GROUP = option("Rows that share a value are not independent.", "Task", "COL", accepts="str or array")
COST = option(
    "TRUE=V for each mistake on a class, TRUE:PREDICTED=V for one, or a CSV file. "
    "V is a number, a column, or such as 0.6*Amount.",
    "Question",
    "COST",
    cli=list[str],
    accepts="dict, str or list",
    doc="What mistakes cost: `{true: cost}` for each mistake on a class, `{(true, predicted): cost}` for "
    'one, text such as "bad=5", or the path of a CSV file. A cost is a number, or one for each row, as '
    'in "Amount" or "0.6*Amount". Decisions then minimize the expected cost.',
)
THRESHOLD = option(
    "A threshold such as 0.2, or recall=0.9, specificity=0.95, precision=0.7 or share=0.1.",
    "Question",
    "VALUE",
    doc="The probability from which the positive class is predicted, such as 0.2, or the aim that sets "
    'it: "recall=0.9", "specificity=0.95", "precision=0.7", or "share=0.1" to flag a tenth of the rows.',
)
BETA = option("The weight of recall in f_beta.", "Question", "B", default=2.0)
BY = option("Give results for each subgroup of these columns.", "Question", "COLS")
REQUIRE = option(
    "Exit with 1 unless this holds, such as 'auc>=0.8', 'auc.low>0.7' or beats_baseline.",
    "Question",
    "CONDITION",
    doc='Conditions such as "auc>=0.8", "auc.low>0.7" or "beats_baseline". `summary.requirements` says '
    "whether each is met.",
)
SAMPLE = option(
    "Use a sample of so many rows (default: all, up to 100 million cells).",
    "Running",
    "ROWS",
    check=_whole(10),
)
AS_OF = option(
    "When each row is predicted: a column, or one date (default: the time column of training).",
    "Related tables",
    "COL|DATE",
    accepts="str or date",
)
REASONS = option(
    "Add the N columns that push most towards each prediction.",
    None,
    "N",
    check=_must(
        lambda count: isinstance(count, Integral) and 1 <= int(count) <= 100,
        "must be a whole number from 1 to 100, not {!r}.",
    ),
)
TRUST = option("Allow a type of your own in the model.", None, "TYPE")
SEED = option("Seed of everything random.", "Running", "N", default=0, check=_whole(0))
SHOW_ROWS = option("Let the page show single cells, rare values and rows.", "Running", default=False)


class Reading(Declared):
    """What every command that reads a table takes. Each is also in `ReadingKeywords` and `ReadOptions`."""

    encoding: str | None = option("Text encoding (default UTF-8).", "Reading", "NAME")
    separator: str | None = option("What separates cells (default: detected).", "Reading", "CHAR")
    decimal: str | None = option("The decimal mark, . or , (default: detected).", "Reading", "CHAR")
    sheet: Name = option("The sheet of a workbook.", "Reading", "NAME")
    table: Name = option("The table or view of a database, such as loans or sales.loans.", "Reading", "NAME")
    query: Name = option("In its place: a SELECT, or a .sql file that holds one.", "Reading", "SQL")
    missing: Annotated[tuple[str, ...], tokens] = option(
        "A cell that means missing, or COL=TOKEN for one column.",
        "Reading",
        "TOKEN",
        accepts="str, list or dict",
        doc='Cells that mean missing, such as "-999". For one column, "glucose=0" or `{"glucose": 0}`.',
    )
    header: bool = option(
        "The first line is data. Columns are x0, x1, ..., and the last is the default target.",
        "Reading",
        default=True,
        doc="If False, the first line is data. Columns are x0, x1, ..., and the last is the default target.",
    )
    skip: int | None = option(
        "Leave out N lines after the header, such as units or types.", "Reading", "N", check=_whole(0)
    )
    dates: str | None = option(
        "The order of day and month: {choices} (default: detected).",
        "Reading",
        "ORDER",
        choices=("dmy", "mdy"),
    )


class ReadingKeywords(TypedDict, total=False):
    """The `**reading` of the public functions."""

    encoding: str | None
    separator: str | None
    decimal: str | None
    sheet: str | None
    table: str | None
    query: str | os.PathLike[str] | None
    missing: Names
    header: bool
    skip: int | None
    dates: str | None


class Joining(Reading):
    """What the commands take that give a table to a model."""

    join: Annotated[tuple[Any, ...], _joins] = option(
        "Derive columns from a related table: 'SOURCE on KEY', with 'at TIME' for a history. "
        "For a model, SOURCE is enough.",
        "Related tables",
        "JOIN",
        cli=list[str],
        accepts="str, Join or list",
        doc='Related tables to derive columns from, each a `Join` or text such as "orders.csv on id at day". '
        "A fitted model needs only their sources, and none that lie in the same database as the rows.",
    )
    as_of: Any = AS_OF


class JoiningKeywords(ReadingKeywords, total=False):
    join: Any
    as_of: Any


class ColumnOptions(Joining):
    drop: NameList = option("Columns to leave out.", "Reading", "COLS")
    kind: Kinds = option(
        "continuous, ordinal, categorical, binary, date or text.",
        "Reading",
        "COL=KIND",
        doc='Kinds to use in place of the detected ones, such as `{"zip": "categorical"}`: continuous, '
        "ordinal, categorical, binary, date or text.",
    )
    order: Orders = option(
        "An ordinal column's levels, lowest first.",
        "Reading",
        "COL=A,B",
        cli=list[str],
        doc='The levels of ordinal columns, lowest first, such as `{"size": ["small", "large"]}`.',
    )


class LabelledData(Declared):
    data: Any = argument(
        TABLE_FORMS,
        "DATA",
        accepts="path, frame or (X, y)",
        doc=f"A polars or pandas frame, a pair `(X, y)`, or a file: {TABLE_FORMS}",
    )
    target: Any = option(
        "The column to predict (ARFF: the last).",
        "Task",
        "COL",
        accepts="str or array",
        doc="The column to predict, or the labels themselves. In an ARFF file it is by default the last.",
    )
    labels: NameList = option("0/1 columns, of which a row may have any number.", "Task", "COLS")
    hierarchy: NameList = option("The columns of a tree of classes, top level first.", "Task", "COLS")


class _CompareTask(LabelledData):
    positive: object = POSITIVE
    weight: NameOrValues = WEIGHT


class Options(Declared):
    """How a comparison runs, whatever its table."""

    models: Any = option(
        "Such as 'logistic,knn(k=1)', or all. See `tenfold models`.",
        "Models",
        "LIST",
        cli=list[str],
        accepts="str, list or dict",
        doc='Learners by name, such as "logistic,knn(k=[1,15])" or "all", or scikit-learn estimators of '
        "your own, in a list or a dict by name. By default `effort` chooses. A baseline is always added.",
    )
    effort: str = option(
        "{choices}.",
        "Models",
        "LEVEL",
        default="normal",
        choices=("quick", "normal", "thorough"),
        doc="How many learners, settings and splits to try.",
    )
    race: bool = option(
        "Let clear losers finish.",
        "Models",
        default=True,
        doc="Stop fitting the models that are clearly losing.",
    )
    calibrate: bool = option(
        "Keep the learners' own probabilities.",
        "Models",
        default=True,
        doc="Calibrate probabilities on held-out scores. If False, keep the learners' own.",
    )
    deliver: str = option(
        "Save the best, the simplest, or this one.",
        "Models",
        "NAME",
        default="best",
        doc='Which model becomes `Result.model`: "best", "simplest" (of those tied with it), or a name.',
    )
    final: str = option(
        "refit on all rows, or average the splits' models.",
        "Models",
        "HOW",
        default="refit",
        choices=("refit", "average"),
    )
    deploy: str | None = option(
        "Keep to what can be exported as {choices}.",
        "Models",
        "FORMAT",
        choices=("sql", "onnx"),
        doc="Keep to what `Model.export` can write in this form, so that the verdict describes the export.",
    )
    monotone: Directions = option(
        "The positive class's probability never falls (up), or never rises (down), as COL grows.",
        "Models",
        "COL=up|down",
        doc='With `{"Income": "down"}`, the probability of the positive class never rises as Income grows; '
        'with "up" it never falls. Learners that cannot keep this are skipped.',
    )
    cuts: Annotated[dict[str, tuple[float, ...]], edges] = option(
        "The scorecard's bin edges for a column. A value on an edge belongs below it.",
        "Models",
        "COL=A,B",
        cli=list[str],
        doc='Bin edges for the scorecard, as in `{"age": [25, 40]}`. A value on an edge belongs below it.',
    )
    reason_text: Annotated[Path | None, _path] = option(
        "A table of column, code and text: the wording of the reasons for the positive class.",
        "Models",
        "FILE",
        accepts="str or path",
    )
    embed: str | None = option(
        "Add a sentence encoder's vectors for text columns: a model on the Hugging Face Hub, or a folder.",
        "Features",
        "NAME|FOLDER",
        doc="A sentence encoder in ONNX whose vectors are added for each text column: a folder, or a model "
        'to download, such as "sentence-transformers/all-MiniLM-L6-v2". It needs the `text` extra.',
    )
    select: str | None = option(
        "Keep N columns by chi2, mutual_info or correlation; add :diverse to avoid repeats.",
        "Features",
        "METHOD:N",
        doc='Keep some columns, chosen in each split by chi2, mutual_info or correlation, as in "chi2:20". '
        'Add ":diverse" to avoid columns that repeat each other.',
    )
    discretize: str | None = option(
        "width, frequency, mdl or chimerge.",
        "Features",
        "METHOD",
        doc='Cut numbers into bins inside each split: "width", "frequency", "mdl" or "chimerge".',
    )
    balance: str | None = option(
        "{choices}.",
        "Features",
        "METHOD",
        choices=("weights", "oversample", "undersample"),
        doc="Even out the classes in the training rows.",
    )
    validation: str = option(
        "{choices}.",
        "Validation",
        "SCHEME",
        default="kfold",
        choices=("kfold", "loo", "bootstrap", "holdout"),
        doc='How rows are held out. "loo" is leave-one-out.',
    )
    folds: int | None = option(
        "Number of folds (default 10; fewer beyond 2,000 rows).",
        "Validation",
        "N",
        check=_whole(2),
        doc="Number of folds. By default 10, or fewer for a large table or a quick effort.",
    )
    repeats: int | None = option(
        "Repeat with new folds (default 1; bootstrap: 50).", "Validation", "N", check=_whole(1)
    )
    group: NameOrValues = option(
        "Rows that share a value stay on one side of every split.",
        "Validation",
        "COL",
        accepts="str or array",
    )
    time: NameOrValues = option(
        "Always train on rows of an earlier time.", "Validation", "COL", accepts="str or array"
    )
    gap: Name = option(
        "With --time, train only on rows at least this much earlier: 90m, 12h, 30d, 2w or a number.",
        "Validation",
        "LENGTH",
        accepts="str or number",
        doc="With `time`: train only on rows at least this much earlier than those tested, since a label "
        'takes time to be known. Such as "90m", "12h", "30d" or "2w", or a number for a column of numbers.',
    )
    fold_column: Name = option("Take the folds from this column.", "Validation", "COL")
    test_share: float | None = option(
        "The share of rows in a holdout (default 0.3).",
        "Validation",
        "SHARE",
        check=_must(lambda share: 0 < share < 1, "must lie between 0 and 1, such as 0.3, not {}."),
    )
    test: Any = option(
        "Rows to score once, after the winner is chosen. Beside a database, also a table or query of it.",
        "Validation",
        "FILE",
        accepts="path, frame or (X, y)",
    )
    splits: Any = option(
        "Splits of your own: a scikit-learn splitter, or pairs of training and test row positions.",
        cli=False,
        accepts="splitter or iterable",
    )
    metric: str | None = option("What to rank by (default log_loss, or cost).", "Question", "NAME")
    beta: float = BETA
    cost: Any = COST
    threshold: float | str | None = THRESHOLD
    by: NameList = BY
    require: NameList = REQUIRE
    out: Annotated[Path | None, _path] = option(
        f"The run folder (default: under {DEFAULT_PARENT}).",
        "Running",
        "DIR",
        accepts="str or path",
        doc="The run folder, for the model, the report and the fits. By default nothing is written.",
    )
    overwrite: bool = option(
        "Replace another run in --out.", "Running", default=False, doc="Replace another run in `out`."
    )
    mlflow: Name = option(
        "Log the options, estimates, report and model to this experiment, at MLFLOW_TRACKING_URI.",
        "Running",
        "EXPERIMENT",
        doc="An MLflow experiment to log the options, estimates, report and model to. It needs the `mlflow` "
        "extra.",
    )
    sample: int | None = replace(
        SAMPLE,
        doc="Compare on a sample of so many rows, and score the delivered model on the others. By default "
        "only a file or folder of over 100 million cells is sampled.",
    )
    jobs: int | None = option("Fits at once (default: all cores).", "Running", "N", check=_whole(1))
    scheduler: Any = option(
        "Fit on this Dask cluster.", "Running", "ADDRESS", accepts="str or dask.distributed.Client"
    )
    time_limit: float | None = option(
        "End within so many seconds, with the fits that have finished.",
        "Running",
        "SECONDS",
        check=_must(lambda seconds: seconds > 0, "must be a number of seconds above 0, not {}."),
    )
    seed: int = SEED
    show_rows: bool = SHOW_ROWS
    verbose: bool = option(
        "Print every section, and not only what is needed to act.", "Running", default=False
    )
    curves: bool = option("Add learning curves to the report.", "Running", default=False)

    started = math.inf  # when the time limit began
    out_is_parent = False  # put the run in a folder of its own, named for its data, under `out`

    def starting_now(self, default_folder: bool = False) -> Self:
        """A copy whose time limit has begun. With `default_folder`, it has a run folder in any case."""
        started = copy.copy(self)
        vars(started).update(started=min(self.started, monotonic()))
        if default_folder and self.out is None:
            vars(started).update(out=DEFAULT_PARENT, out_is_parent=True)
        return started

    def writing_to(self, folder: Path) -> Self:
        moved = copy.copy(self)
        vars(moved).update(out=folder, out_is_parent=False)
        return moved

    @property
    def steps(self) -> "Preprocessing":
        from tenfold.features.encoder import Preprocessing

        return Preprocessing(self.select, self.discretize)


WITHOUT_EFFECT = ("out", "overwrite", "mlflow", "jobs", "verbose", "show_rows")  # on the result


class CompareOptions(Options, ColumnOptions, _CompareTask):
    pass


class InspectOptions(ColumnOptions, LabelledData):
    weight: NameOrValues = WEIGHT
    group: NameOrValues = GROUP
    discretize: Name = option("Show cut points: width, frequency, mdl or chimerge.", "Features", "METHOD")
    by: Name = option(
        "Summarize each column in each group of this one: a paper's first table.", "Question", "COL"
    )
    sample: int | None = SAMPLE


class EvaluateOptions(Reading):
    data: Any = argument(
        "A table of true classes and predictions, in any format.", "FILE", accepts="path or frame"
    )
    truth: Any = option(
        "The column of true classes.",
        "Task",
        "COL",
        accepts="str or array",
        doc="The column of true classes, or the classes themselves.",
    )
    labels: Names = option(
        "In its place: 0/1 columns, of which a row may have any number.", "Task", "COLS", cli=list[str]
    )
    score: Names = option(
        "Each model's probability or score for the positive class.", "Models", "COL", cli=list[str]
    )
    predicted: Names = option("Each model's predicted classes.", "Models", "COL", cli=list[str])
    probabilities: Names = option(
        "A model's column for each class, named after it.",
        "Models",
        "COLS",
        cli=list[str],
        doc="A model's column for each class, named after it. For several models, a list of such lists.",
    )
    positive: object = POSITIVE
    cost: Any = COST
    threshold: float | str | None = THRESHOLD
    beta: float = BETA
    weight: NameOrValues = replace(WEIGHT, help="Sampling weights.")
    group: NameOrValues = GROUP
    by: Names = replace(BY, cli=list[str])  # split later, since a column's name may hold a comma
    require: NameList = REQUIRE
    seed: int = replace(
        SEED,
        check=_must(
            lambda seed: isinstance(seed, Integral) and int(seed) >= 0,
            "is {!r}. Give a whole number from 0 up.",
        ),
    )


class CheckOptions(Joining):
    model: Any = argument(
        "A model.tenfold file, or a run folder.",
        "MODEL",
        accepts="path, Model or Result",
        doc="The model to check. A run folder or a Result also tells whether the rows were in training.",
    )
    data: Any = argument(
        f"New rows, with or without the target: {TABLE_FORMS}", "DATA", accepts="path, frame or (X, y)"
    )
    against: Any = option(
        "Another model, to compare with on the rows that neither was trained on. A run folder tells which.",
        "Question",
        "MODEL",
        accepts="path, Model or Result",
    )
    by: NameList = BY
    time: Name = option("Test drift and performance in each period of this column.", "Question", "COL")
    require: NameList = replace(
        REQUIRE,
        help="Exit with 1 unless this holds: such as 'auc.low>0.7', no_drift or beats_baseline, or with "
        "--against, better or not_worse. What the rows are too few to tell does not hold.",
        doc=(
            'Conditions such as "auc.low>0.7", "no_drift" or "beats_baseline", or with `against`, "better" '
            'or "not_worse". What the rows are too few to tell does not hold. '
            "`summary.requirements` says whether each is met."
        ),
    )
    trust: NameList = TRUST
    seed: int = replace(SEED, panel=None)


class RecalibrateOptions(Joining):
    model: Any = argument(
        "A model.tenfold file, or a run folder.",
        "MODEL",
        accepts="path, Model or Result",
        doc="The model to start from. A run folder or a Result also tells whether the rows were in training.",
    )
    data: Any = argument(f"New rows, with the target: {TABLE_FORMS}", "DATA", accepts="path, frame or (X, y)")
    method: str = option(
        "{choices}. auto takes the simplest that the rows support, which may be no change.",
        "Question",
        "METHOD",
        default="auto",
        choices=("auto", "intercept", "slope"),
    )
    threshold: float | str | None = THRESHOLD
    weight: Name = option("Sampling weights, or none (default: the model's column).", "Task", "COL")
    group: Name = option(
        "Groups of rows that are not independent, or none (default: the model's column).", "Task", "COL"
    )
    trust: NameList = TRUST
    seed: int = replace(SEED, panel=None)


class FillOptions(Joining):
    run: Any = argument("A run folder, as written by compare.", "RUN", accepts="path or Result")
    data: Any = argument(
        "The partly labelled table, in any form that compare takes. It may have been edited or sorted since. "
        "Under the run's own file name, it is read with the run's options.",
        "DATA",
        accepts="path or frame",
    )
    out: Any = option(
        "The .xlsx, .csv, .tsv or .parquet file to write: DATA, and the columns <target>_filled, confidence, "
        "label_next and doubt.",
        None,
        "FILE",
        accepts="path",
    )
    labels: Any = option(
        "Labels to put in the target column first, by row number. None clears one. With several label "
        "columns, each is a dict by column.",
        accepts="dict",
        cli=False,
    )
    trust: NameList = TRUST


class RankOptions(Reading):
    data: Any = argument(
        "A table (the data set's name, then a column a model), or run folders.",
        "TABLE | RUN RUN...",
        cli=list[str],
        accepts="path, frame or list",
        doc="A table whose first column names the data set and whose others are models' scores, or a list "
        "of results or run folders.",
    )
    lower: bool = option("In the table, lower is better.", default=False)
    metric: Name = option("What to rank runs by (default: their own).", None, "NAME")
    alpha: float = option(
        "The level of the tests.",
        None,
        "LEVEL",
        default=0.05,
        check=_must(
            lambda level: 0.0001 <= level <= 0.5,
            "cannot be {}. Give a level from 0.0001 to 0.5, like `--alpha 0.05`.",
        ),
    )
    control: Name = option(
        "Test each model against this one only, chosen beforehand (default: all pairs).", None, "MODEL"
    )


class TestOptions(Declared):
    __test__ = False  # pytest would collect it

    method: str = option(
        "{choices}.",
        None,
        "NAME",
        default="corrected_t",
        choices=("corrected_t", "paired_t", "mcnemar", "bayes"),
        doc='The test. "corrected_t" allows for the overlap between training sets, and "paired_t" does not.',
    )
    alternative: str = option(
        "two-sided, less (A's metric is lower) or greater.",
        None,
        "SIDE",
        default="two-sided",
        choices=("two-sided", "less", "greater"),
        doc='"less" asks whether the metric of `a` is lower.',
    )
    metric: str | None = option("What to compare (default: the run's).", None, "NAME")
    rope: float | None = option(
        "For bayes: a gap too small to matter, in the metric's units (default 0.01).",
        None,
        "GAP",
        check=_must(
            lambda gap: 0 <= gap < math.inf, "cannot be {}. Give a gap of 0 or more, like `--rope 0.01`."
        ),
    )
    freedom: str | None = option(
        "Degrees of freedom from the folds (default) or all splits.",
        None,
        "folds|splits",
        choices=("folds", "splits"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rope is not None and self.method != "bayes":
            raise TenfoldError("Only the Bayesian test has a --rope. Add `--method bayes`, or leave it out.")
        if self.freedom is not None and self.method not in ("corrected_t", "bayes"):
            raise TenfoldError(f"--freedom is for corrected_t and bayes, not {self.method}. Leave it out.")


# Groups that several commands, or a command and a method, take. A command's own are in its file.


class JsonOutput(Declared):
    json: bool = option("Print one JSON document.", default=False)


class PageOutput(Declared):
    html: Path | None = option("Also write a page with charts to this .html file.", None, "FILE")


class PageOfRows(PageOutput):
    show_rows: bool = replace(SHOW_ROWS, panel=None)


class TableOutput(Declared):
    out: Path | None = option("Write to this .csv, .tsv or .parquet file, not the screen.", None, "FILE")


class StoredRun(Declared):
    run: Path = argument("A run folder, as written by compare.", "RUN")


class StoredModel(Declared):
    model: Path = argument("A model.tenfold file, or a run folder.", "MODEL")
    trust: NameList = TRUST


class PredictedColumns(Declared):
    copy: NameList = option(
        "Columns to copy to the output, or all.",
        None,
        "COLS",
        doc='Columns of `data` to put first, or "all".',
    )
    reasons: int | None = REASONS
    coverage: float | None = option(
        "Add a set of classes that holds the truth about this often in each class, if nothing drifts.",
        None,
        "SHARE",
        check=_must(lambda share: 0 < share < 1, "must lie between 0 and 1, such as 0.9, not {}."),
    )
    top: int | None = option(
        "Only the N rows likeliest to be positive, likeliest first.", None, "N", check=_whole(1)
    )


class ExportOptions(Declared):
    to: str = option("{choices}.", None, "FORMAT", default="onnx", choices=("onnx", "sql", "mlflow"))
    out: Path | None = option(
        "The file to write: for mlflow a folder, and for sql by default the screen.", None, "FILE"
    )
    table: Name = option(
        "For sql: the table to read, such as loans or sales.loans. Double-quote a part that holds a dot.",
        None,
        "NAME",
    )
    dialect: Name = option(
        "For sql: duckdb (default), postgres, sqlite, mysql, clickhouse, snowflake, bigquery, databricks, "
        "redshift or tsql.",
        None,
        "NAME",
    )
    copy: NameList = option("For sql: columns to copy to the output.", None, "COLS")
    reasons: int | None = replace(
        REASONS,
        help="For sql: add N reasons, if the model has two classes and is a sum over its columns. "
        "Except for a scorecard, each is a column's name or wording alone.",
    )
    as_of: Any = replace(AS_OF, panel=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.to == "sql" and not self.table:
            raise TenfoldError("The query needs a table to read. Name it, as in `--table loans`.")
        for each in ("table", "dialect", "copy", "reasons"):
            if getattr(self, each) and self.to != "sql":
                raise TenfoldError(
                    f"--{each} is for SQL, not {self.to.upper()}. Add `--to sql`, or leave it out."
                )


PORT = option(
    "The port, or 0 for any that is free.",
    None,
    "N",
    default=8000,
    check=_must(
        lambda port: isinstance(port, Integral) and 0 <= int(port) < 2**16,
        "must be a whole number from 0 to 65535, not {!r}.",
    ),
)


class ServeOptions(Declared):
    model: Any = argument("A model.tenfold file, or a run folder.", "MODEL", accepts="str or path")
    host: str = option(
        "Where to listen. Other than loopback, it needs the variable TENFOLD_TOKEN, which each request must "
        "then send as `Authorization: Bearer`.",
        None,
        "HOST",
        default="127.0.0.1",
    )
    port: int = PORT
    workers: int = option("Processes that answer.", None, "N", default=1, check=_whole(1))
    log: Path | None = option(
        "Append each row and its answer to this file of JSON Lines, which check reads.",
        None,
        "FILE",
        accepts="str or path",
    )
    trust: NameList = TRUST


class DistributionOptions(Declared):
    """As in `SimulateOptions`, what is not given is left to the defaults of `tenfold.theory`."""

    separation: float | None = option(
        "Standard deviations between clusters (default 2).", "Distribution", "X"
    )
    dimensions: Numbers = option(
        "Columns (default 2, up to 5,000). For dimensions: a list, or the most (200).",
        "Distribution",
        "N",
        cli=list[str],
    )
    shares: Numbers = option(
        "Shares of the classes a, b, ... (default 0.5,0.5).", "Distribution", "LIST", cli=list[str]
    )


class SimulateOptions(Declared):
    simulation: str = argument("gaussians, xor or dimensions.", "SIMULATION")
    shell: float | None = option("For dimensions: the shell's thickness (default 0.1).", "Distribution", "X")
    models: Any = option(
        "Such as 'logistic,knn(k=[1,15])' (default: a few simple ones).", "Learning", "LIST", cli=list[str]
    )
    rows: Numbers = option(
        "Training rows: a size, or a list for a learning curve (default 200).", "Learning", "N", cli=list[str]
    )
    repeats: int | None = option("Fresh training sets (default 30; for dimensions, 10).", "Learning", "N")
    cost: Any = COST
    seed: int = SEED
