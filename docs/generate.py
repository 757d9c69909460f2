"""MkDocs hooks: the reference is written from the code's declarations, and the root's pages join the site.

A page of the reference is a short Markdown file, in which the line `NOTICE` stands for what is generated.
"""

import inspect
import re
import textwrap
from collections import defaultdict
from functools import cached_property
from importlib import import_module
from pathlib import Path

import typer
from mkdocs.structure.files import File

from tenfold._declaring import options_of
from tenfold.cli.app import app
from tenfold.options import Reading
from tenfold.report.learners import learner_entries
from tenfold.scoring.metrics import METRICS

ROOT = Path(__file__).parents[1]
ROOT_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "CONTRIBUTING.md": "contributing.md"}
NOTICE = re.compile(r"(?m)^> \*\*Generated\*\*.*$")
PUBLIC_MODULES = ("tenfold", "tenfold.scoring", "tenfold.learners", "tenfold.features", "tenfold.theory")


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


SECTIONS = {"commands.md": commands, "python.md": python, "learners.md": learners, "metrics.md": metrics}
