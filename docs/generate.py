"""MkDocs hooks: the reference is written from the code's declarations, and the root's pages join the site.

A page of the reference is a short Markdown file, in which the line `NOTICE` stands for what is generated.
"""

import ast
import inspect
import re
import textwrap
from collections import defaultdict
from dataclasses import is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec
import typer
from mkdocs.structure.files import File

from tenfold._declaring import options_of
from tenfold.cli.app import app
from tenfold.comparison.filling import FillSummary
from tenfold.comparison.ranking import RankingSummary
from tenfold.comparison.significance import FamilyOfTests
from tenfold.comparison.summary import Summary
from tenfold.evaluation.job import EvaluationSummary
from tenfold.inference.intervals import Estimate
from tenfold.inspection.summary import InspectionSummary
from tenfold.monitoring.check import CheckSummary
from tenfold.monitoring.recalibration import RecalibrationSummary
from tenfold.options import Reading
from tenfold.report.learners import learner_entries
from tenfold.scoring.metrics import METRICS
from tenfold.theory.simulation import SimulationSummary

ROOT = Path(__file__).parents[1]
ROOT_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "CONTRIBUTING.md": "contributing.md"}
NOTICE = re.compile(r"(?m)^> \*\*Generated\*\*.*$")
PUBLIC_MODULES = ("tenfold", "tenfold.scoring", "tenfold.learners", "tenfold.features", "tenfold.theory")
DOCUMENTS = {
    "compare": Summary,
    "fill": FillSummary,
    "check": CheckSummary,
    "recalibrate": RecalibrationSummary,
    "inspect": InspectionSummary,
    "evaluate": EvaluationSummary,
    "test": FamilyOfTests,
    "rank": RankingSummary,
    "simulate": SimulationSummary,
}
JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "text", NoneType: "null", Any: "any"}


def on_files(files, config):
    for source, name in ROOT_PAGES.items():
        text = (ROOT / source).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown, page, **_):
    for source, name in ROOT_PAGES.items():
        markdown = re.sub(rf"\]\((?:\.\./)?((?:\.\./)*){source}", rf"](\1{name}", markdown)
    return NOTICE.sub(lambda _: "\n\n".join(SECTIONS[page.file.src_uri]()), markdown)


def plain(text):
    """Prose on one line, in which only code spans are Markdown."""
    parts = re.split(r"(`[^`]*`)", " ".join(text.split()))
    parts[::2] = [re.sub(r"([*|\[])", r"\\\1", part).replace("<", "&lt;") for part in parts[::2]]
    return "".join(parts)


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def commands():
    reading = {each.flag: each.worded(each.help) for each in options_of(Reading)}
    shared = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = [each.metavar if each.required else f"[{each.metavar}]" for each in arguments]
        yield f"## {name}"
        yield f"```text\n{' '.join(['tenfold', name, *usage])}\n```"
        yield from map(plain, command.help.split("\n\n"))
        panels, reads = defaultdict(list), False
        for each in command.params:
            flag = "" if each in arguments else each.opts[0]
            row = [f"`{' '.join(filter(None, [flag, each.metavar]))}`", plain(each.help)]
            if reading.get(flag) == each.help:
                shared[flag], reads = row, True
            else:
                panels[each.rich_help_panel or "Option" if flag else "Argument"].append(row)
        yield from (table([panel, "Meaning"], rows) for panel, rows in panels.items())
        if reads:
            yield "It also takes the [options for reading a table](#reading-a-table)."
    yield "## Reading a table"
    yield table(["Option", "Meaning"], shared.values())


def python():
    for module in map(import_module, PUBLIC_MODULES):
        yield f"## `{module.__name__}`"
        yield plain(module.__doc__)
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name[0] == "_", name)):
            thing = getattr(module, name)
            yield f"### `{name}`"
            if not callable(thing):
                yield f"`{thing!r}`"
                continue
            yield from described(f"{module.__name__}.{name}", thing)
            for member, value in members(thing):
                yield f"#### `{name}.{member}`"
                yield from described(member, value)


def members(thing):
    """A class's methods and properties, less those that it inherits from a library."""
    for name, value in inspect.getmembers(thing) if isinstance(thing, type) else ():
        function = value.fget if isinstance(value, property) else value
        function = value.func if isinstance(value, cached_property) else function
        ours = inspect.isfunction(function) and function.__module__.startswith("tenfold.")
        if ours and not name.startswith("_"):
            yield name, value


def described(name, thing):
    """Its call, and its docstring in the NumPy style."""
    summary, *sections = re.split(r"(?m)^(\w+)\n-{3,}\n", inspect.getdoc(thing))
    # A class with no parameters in its docstring is one that users are given, and do not build.
    if inspect.isfunction(thing) or (isinstance(thing, type) and "Parameters" in sections):
        whole = inspect.signature(thing).parameters.values()
        bare = [each.replace(annotation=each.empty) for each in whole if each.name != "self"]
        call = textwrap.fill(f"{name}{inspect.Signature(bare)}", 80, subsequent_indent="    ")
        yield f"```python\n{call}\n```"
    yield from map(plain, summary.split("\n\n"))
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading == "Examples":
            yield f"```pycon\n{body.strip()}\n```"
        elif heading == "Notes":
            yield from map(plain, body.split("\n\n"))
        else:
            entries = re.findall(r"(?m)^(\S.*?)(?: : (.*))?\n((?: .*\n?)*)", body)
            rows = [
                [f"`{term}`", plain(f"({kind}) {text}" if kind else text)] for term, kind, text in entries
            ]
            yield table([heading, ""], rows)


def learners():
    for name, about, parameters in learner_entries():
        yield f"### {name}"
        yield plain(about[0].upper() + about[1:] + ".")
        if parameters:
            yield table(["Parameter and default", "Meaning"], [[f"`{a}`", plain(b)] for a, b in parameters])


def metrics():
    averaged = {each.base for each in METRICS.values() if each.average}
    yield table(
        ["Name", "Definition", "Better"],
        [
            [
                f"`{each.name}`{' †' if each.name in averaged else ''}",
                plain(each.definition),
                each.better if each.ranks else "neither",
            ]
            for each in METRICS.values()
            if each.definition and not each.average
        ],
    )


def json_keys():
    for command, summary in DOCUMENTS.items():
        yield f"## {command}"
        yield table(["Key", "Type", "Note"], keys(summary, "", {}))


def keys(record, prefix, seen):
    """A row for each key, and for each below it. `seen` says where a record was first listed."""
    notes = comments(record)
    fields = () if is_dataclass(record) else msgspec.structs.fields(record)
    renamed = {each.name: each.encode_name for each in fields}
    for name, hint in get_type_hints(record).items():
        path, below = prefix + renamed.get(name, name), []
        yield [f"`{path}`", type_in_words(hint, path, seen, below), plain(notes.get(name, ""))]
        for inner in below:
            yield from keys(inner, f"{seen[inner]}.", seen)


def type_in_words(hint, path, seen, below):
    """Records that are met for the first time are added to `below`."""
    origin, parts = get_origin(hint), [each for each in get_args(hint) if each is not msgspec.UnsetType]
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(type_in_words(each, path, seen, below) for each in parts))
    if origin in (list, tuple):
        return f"[{type_in_words(parts[0], f'{path}[]', seen, below)}]"
    if origin is dict:
        return f"{{name: {type_in_words(parts[1], f'{path}.*', seen, below)}}}"
    if origin is Literal:
        return " or ".join(f"`{each}`" for each in parts)
    if hint in JSON_TYPES:
        return JSON_TYPES[hint]
    if hint is Estimate:
        return "estimate"
    if hint in seen:
        return f"like `{seen[hint]}`"
    seen[hint] = path
    below.append(hint)
    return "object"


def comments(record):
    """The comment at the end of each field's line, in JSON's words."""
    found = {}
    for base in reversed([each for each in record.__mro__ if each.__module__.startswith("tenfold.")]):
        source = inspect.getsource(base)
        for node in ast.parse(source).body[0].body:
            if isinstance(node, ast.AnnAssign):
                comment = source.splitlines()[node.end_lineno - 1].partition("  # ")[2]
                found[node.target.id] = re.sub(r"\bNone\b", "null", comment)
    return found


SECTIONS = {
    "commands.md": commands,
    "python.md": python,
    "learners.md": learners,
    "metrics.md": metrics,
    "json.md": json_keys,
}
