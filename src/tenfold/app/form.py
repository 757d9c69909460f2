"""The options as a form: its controls, the arguments that it stands for, and the remedies that it can apply.

A control's type, choices and default come from its option's declaration. An option with no label here has
no control, which keeps out all that can name a file, a database, a cluster or a model to download.
"""

import csv
import io
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tenfold._declaring import Option, options_of
from tenfold.app.folder import Form, Upload
from tenfold.data.columns import KINDS
from tenfold.data.relations import read_join
from tenfold.errors import TenfoldError
from tenfold.learners.catalog import BLEND, LEARNERS
from tenfold.options import COMMA_SEPARATED, CompareOptions, kinds, names
from tenfold.report.comparison import option_words
from tenfold.scoring.metrics import BOOTSTRAP_ERRORS, METRICS

OPTIONS = {each.name: each for each in options_of(CompareOptions)}
# Each control's label, and its hint where the option's help is written for the terminal.
WORDING: dict[str, tuple[str, str | None]] = {
    "sheet": ("Sheet", "Of a workbook: its name or number."),
    "table": ("Table", "Of a SQLite file."),
    "encoding": ("Encoding", "If letters look wrong, try cp1252."),
    "separator": ("Between cells", "Such as ; or tab."),
    "decimal": ("Decimal mark", "A point or a comma."),
    "dates": ("Dates", "Which comes first."),
    "skip": ("Lines to skip", "Under the header, such as units."),
    "missing": ("Cells that mean missing", "Such as -999, unknown."),
    "header": ("The first line names the columns", ""),
    "target": ("What to predict", "Rows where it is blank can be filled in afterwards."),
    "positive": ("The answer to find", ""),
    "effort": ("Effort", ""),
    "cost": ("What a mistake costs", "On a row that really is each of these. A number, or a column's name."),
    "threshold": ("Threshold", None),
    "metric": ("Rank the models by", ""),
    "beta": ("Weight of recall", "In the F-beta score."),
    "group": ("Rows belong together by", "Such as a customer. The test is then on new ones."),
    "time": ("Rows are in time order by", "The test is then always on later rows."),
    "gap": ("Time until the answer is known", "Such as 30d."),
    "weight": ("Each row's weight", None),
    "by": ("Results for each value of", "Columns, with commas."),
    "join": ("Add a related table", "Orders, visits or payments. Columns are derived from it."),
    "as_of": ("When each row is predicted", "A column, or one date. Only earlier history is used."),
    "models": ("Models to try", "With none ticked, the effort chooses."),
    "deliver": ("Model to keep", "best, simplest, or a model's name."),
    "deploy": ("Must be exportable as", ""),
    "final": ("The final model", ""),
    "race": ("Stop models that are clearly losing", ""),
    "calibrate": ("Calibrate the probabilities", ""),
    "monotone": ("Columns that push one way", "Such as income=down, debt=up."),
    "cuts": ("A scorecard's bins", "Such as age=25,40,60; debt=1000."),
    "select": ("Keep only some columns", "Such as chi2:20."),
    "discretize": ("Cut numbers into bins", None),
    "balance": ("Even out the classes by", ""),
    "validation": ("How rows are held out", ""),
    "folds": ("Folds", None),
    "repeats": ("Repeats", None),
    "test_share": ("Share held out", None),
    "fold_column": ("Take the folds from", ""),
    "test": ("Add a test file", "It is scored once, after the winner is chosen."),
    "labels": ("Several yes-or-no columns", "To predict in place of one. With commas."),
    "hierarchy": ("A tree of classes", "Its columns, top level first. With commas."),
    "time_limit": ("Time limit in seconds", ""),
    "sample": ("Use only so many rows", ""),
    "jobs": ("Fits at once", "By default, one for each core."),
    "seed": ("Random seed", ""),
    "curves": ("Add learning curves", ""),
}
READING = ("sheet", "table", "encoding", "separator", "decimal", "dates", "skip", "missing", "header")
GROUPS = {
    "Costs of mistakes": "cost threshold metric beta",
    "Groups and time": "group time gap weight by",
    "Related tables": "join as_of",
    "Models": "models deliver deploy race calibrate final monotone cuts select discretize balance",
    "Testing": "test validation folds repeats test_share fold_column",
    "Several answers at once": "labels hierarchy",
    "Time and size": "time_limit sample jobs seed curves",
}
BY_COLUMN = ("kind", "drop", "order")  # their controls are in the table of columns
CHOICES = {
    "dmy": "Day, then month",
    "mdy": "Month, then day",
    "kfold": "In folds",
    "loo": "One row at a time",
    "holdout": "One share of them",
    "refit": "Fitted again on all rows",
    "average": "The mean of the folds' models",
    "sql": "SQL",
    "onnx": "ONNX",
}
USES = dict(zip(KINDS, KINDS, strict=True)) | {"drop": "leave out"}
SUGGESTED = {"encoding": ("utf-8", "cp1252", "utf-16", "shift_jis", "gb18030"), "deliver": ("simplest",)}
MOST_PRICED = 30  # classes
FLAG = re.compile(r"(?<![\w-])--(?:no-)?([a-z][a-z-]*)")


class Refused(TenfoldError):
    """An error whose control is known."""

    def __init__(self, control: str, message: str) -> None:
        super().__init__(message)
        self.control = control


@dataclass(frozen=True)
class Control:
    name: str
    label: str
    hint: str
    widget: str  # text, select, checkbox, or for a few the option's name
    value: str
    choices: Mapping[str, str] = field(default_factory=dict)  # of a text, they are only suggested
    placeholder: str = ""
    changed: bool = False


@dataclass(frozen=True)
class Remedy:
    """What a message offers. Without a value, it only leads to the control."""

    label: str
    field: str
    value: str | None = None


def entered(form: Form, name: str) -> str:
    """The last value, since a checkbox follows a hidden field that stands for no tick."""
    return (form.get(name) or [""])[-1]


def controls(form: Form, columns: Sequence[str] = (), classes: Sequence[str] = ()) -> dict[str, Control]:
    return {name: _control(OPTIONS[name], form, columns, classes) for name in WORDING}


def _control(option: Option, form: Form, columns: Sequence[str], classes: Sequence[str]) -> Control:
    name, value, default = option.name, entered(form, option.name), _default(option)
    label, hint = WORDING[name]
    widget, choices = "select", _choices(option, columns, classes)
    changed = bool(value) and value != default
    if isinstance(option.default, bool):
        widget, value = "checkbox", value if name in form else default
        changed = value != default
    elif name == "cost":
        priced = [*classes[:MOST_PRICED], *_filled(form, "cost")]
        widget, choices = name, {each: entered(form, f"cost:{each}") for each in priced}
        changed = any(choices.values())
    elif name == "models":
        widget, changed = name, any(form.get(name, ()))
        choices = {each.name: each.about for each in LEARNERS.values()} | {BLEND: "a mix of the others"}
    elif name in ("join", "test", "effort"):
        widget = name
    elif choices is None:
        widget = "text"
        choices = dict.fromkeys(columns if name == "as_of" else SUGGESTED.get(name, ()), "")
    hint = option.worded(option.help) if hint is None else hint
    return Control(name, label, hint, widget, value, choices or {}, default, changed)


def _default(option: Option) -> str:
    if isinstance(option.default, bool):
        return "on" * option.default
    return "" if option.default is None else str(option.default).removesuffix(".0")


def _choices(option: Option, columns: Sequence[str], classes: Sequence[str]) -> dict[str, str] | None:
    if option.choices:
        return {each: CHOICES.get(each, each.capitalize()) for each in option.choices}
    if option.name == "metric":
        return {name: each.label for name, each in (METRICS | BOOTSTRAP_ERRORS).items()}
    listed = {"COL": columns, "CLASS": classes}.get(option.metavar)
    return None if listed is None else {each: each for each in listed}


def arguments_of(form: Form, wanted: Iterable[str]) -> dict[str, Any]:
    """Of the options with one field, those that differ from their defaults."""
    found: dict[str, Any] = {}
    for name in (name for name in wanted if name in form and name not in ("join", "test", "cost")):
        option, text = OPTIONS[name], entered(form, name)
        text = text if name == "separator" or option.metavar in ("COL", "CLASS") else text.strip()
        if name == "models":
            text = ",".join(filter(None, map(str.strip, form[name])))
        if text != _default(option) and (text or option.default is True):
            found[name] = _value(option, text)
    return found


def _value(option: Option, text: str) -> Any:
    if isinstance(option.default, bool):
        return bool(text)
    if option.parse in COMMA_SEPARATED:
        return list(names(text))
    if option.name == "cuts":
        return [each for each in text.split(";") if each.strip()]
    for kind, noun in ((int, "a whole number"), (float, "a number")):
        if option.type in (kind, kind | None):
            try:
                return kind(text)
            except ValueError:
                raise Refused(option.name, f'"{text}" is not {noun}.') from None
    return text


def question_of(table: Upload, form: Form, columns: Sequence[str]) -> dict[str, Any]:
    """The arguments of `compare`. What was entered for a column that the table now lacks is passed over."""
    found = {"data": table.data} | arguments_of(form, dict.fromkeys(["target", *WORDING]))
    for name in [name for name in found if OPTIONS[name].metavar == "COL" and found[name] not in columns]:
        del found[name]
    uses = {name: entered(form, f"use:{name}") for name in named(form, "use", columns)}
    lists = {
        "drop": [name for name, use in uses.items() if use == "drop"],
        "kind": [f"{name}={use}" for name, use in uses.items() if use in KINDS],
        "order": [f"{name}={entered(form, f'order:{name}')}" for name in named(form, "order", columns)],
        "missing": [
            *found.get("missing", ()),
            *(
                f"{name}={token}"
                for name in named(form, "missing", columns)
                for token in names(entered(form, f"missing:{name}"))
            ),
        ],
        "cost": [*_costs(table, form)],
        "join": [_join(each, form) for each in kept(table, "related", form) if _key(each, form)],
    }
    tests = kept(table, "test", form)
    found |= {name: items for name, items in lists.items() if items}
    return found | ({"test": tests[-1].data} if tests else {})


def _filled(form: Form, prefix: str) -> list[str]:
    """What follows the prefix, in the names of the fields that have an entry."""
    return [key.partition(":")[2] for key in form if key.startswith(f"{prefix}:") and entered(form, key)]


def named(form: Form, prefix: str, columns: Sequence[str]) -> list[str]:
    """The columns with an entry. A derived one, such as "orders: rows", is not among the table's own."""
    known, joins = set(columns), set(_filled(form, "theirs")) & set(_filled(form, "with"))
    return [name for name in _filled(form, prefix) if name in known or (joins and ": " in name)]


def kept(upload: Upload, role: Any, form: Form) -> list[Upload]:
    return [each for each in upload.attached(role) if entered(form, f"with:{each.number}")]


def _costs(table: Upload, form: Form) -> Iterator[str]:
    for name in _filled(form, "cost"):
        if amount := entered(form, f"cost:{name}").strip():
            if os.path.lexists(table.folder.path / (text := f"{name}={amount}")):  # `--cost` would read it
                raise Refused("cost", f'"{amount}" is not a cost. Give a number such as 5 or 0.5.')
            yield text


def _key(related: Upload, form: Form) -> str:
    ours, theirs = (entered(form, f"{side}:{related.number}") for side in ("ours", "theirs"))
    return "" if not theirs else theirs if ours in ("", theirs) else f"{ours}={theirs}"


def _join(related: Upload, form: Form) -> str:
    def whole(part: str) -> str:
        return f'"{part}"' if re.search(r"[\s,]", part) else part

    at = entered(form, f"at:{related.number}")
    text = f'"{related.data}" on {whole(_key(related, form))}' + (f" at {whole(at)}" if at else "")
    if read_join(text).source != related.data:
        raise Refused("join", "A column with a quote in its name cannot join two tables. Rename it.")
    return text


def form_of(arguments: Mapping[str, Any]) -> Form:
    """For the arguments of a run. Those with no field of their own are left out."""
    form: Form = {}
    for name, value in arguments.items():
        if name == "drop":
            form |= {f"use:{column}": ["drop"] for column in names(value)}
        elif name == "kind":
            form |= {f"use:{column}": [kind] for column, kind in kinds(value).items()}
        elif name in WORDING and name not in ("join", "test", "cost", "cuts") and not isinstance(value, dict):
            words = option_words(name, value)[1::2]
            form[name] = ["on" * value] if isinstance(value, bool) else [",".join(words)]
    return form


def command_of(words: Sequence[str], arguments: Mapping[str, Any]) -> list[str]:
    flags = (
        word for name, value in arguments.items() if name != "data" for word in option_words(name, value)
    )
    return ["tenfold", *words, *flags]


def place_of(error: TenfoldError, form: Form, otherwise: str) -> str:
    """The control that an error is about: the first that it names, or else one whose entry it quotes."""
    if isinstance(error, Refused):
        return error.control
    flagged = [name for name in _flagged(str(error)) if name in WORDING]
    filled = [name for name in flagged if any(form.get(name, ()))]
    quoted = [
        name
        for key in form
        if (name := key.partition(":")[0]) in WORDING and f'"{entered(form, key)}"' in str(error)
        if entered(form, key)
    ]
    return [*filled, *quoted, *flagged, otherwise][0]


def _flagged(message: str) -> list[str]:
    return list(dict.fromkeys(name.replace("-", "_") for name in FLAG.findall(message)))


def remedies(message: str) -> list[Remedy]:
    """One for each flag that a message offers, and that has a control."""
    found = []
    for text in re.findall(r"`(--[^`]+)`", message):
        with suppress(ValueError):  # it is no flag with one value
            flag, value = shlex.split(text)
            found += [(name, remedy) for name in _flagged(flag) for remedy in _applied(name, value)]
    offered = {name for name, _ in found}
    links = [
        Remedy("Choose in the columns", "columns") if name in BY_COLUMN else Remedy(WORDING[name][0], name)
        for name in _flagged(message)
        if name not in offered and name in (*WORDING, *BY_COLUMN)
    ]
    return list(dict.fromkeys([*(remedy for _, remedy in found), *links]))


def _applied(name: str, value: str) -> Iterator[Remedy]:
    """Nothing for a value that is only an example, such as KIND."""
    column, _, kind = value.rpartition("=")
    if name == "drop":
        yield Remedy(f"Leave out {value}", f"use:{value}", "drop")
    elif name == "kind" and kind in KINDS:
        yield Remedy(f"Read {column} as {kind}", f"use:{column}", kind)
    elif name == "missing" and value != "CODE":
        yield Remedy(f"Read {value} as missing", name, value)
    elif (
        name in WORDING and name not in ("join", "test", "cost", "missing") and value != OPTIONS[name].metavar
    ):
        yield Remedy(f"{WORDING[name][0]}: {value}", name, value)


def with_remedy(form: Form, name: str, value: str) -> Form:
    """The field that changes. A missing token joins those that were given."""
    if name == "missing":
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(dict.fromkeys([*names(entered(form, name)), value]))
        value = line.getvalue()
    return {name: [value]}
