import ast
import re
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest
from support import run_apart

import tenfold

SOURCE = Path(tenfold.__file__).parent
DOCS = Path(__file__).parents[1] / "docs"


def floors():
    rows = re.findall(r"^\| (\d+) \| `(\w+)/`", (DOCS / "architecture.md").read_text("utf-8"), re.MULTILINE)
    return {package: int(floor) for floor, package in rows}


def nodes():
    for path in sorted(SOURCE.rglob("*.py")):
        module = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
        yield from ((module, node) for node in ast.walk(ast.parse(path.read_text("utf-8"))))


@cache
def imports():
    """Each module with each name that it imports, in a function or for types too."""
    found = set()
    for module, node in nodes():
        if isinstance(node, ast.Import):
            found |= {(module, each.name) for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {(module, f"{node.module}.{each.name}") for each in node.names}
    return found


def test_packages_import_only_from_the_floors_below():
    floor = floors()
    assert set(floor) == {path.parent.name for path in SOURCE.glob("*/__init__.py")}
    upward = [
        (module, name)
        for module, name in imports()
        if name.startswith("tenfold.")
        and (own := module.split(".")[1]) in floor
        and (other := name.split(".")[1]) != own
        and floor.get(other, -1) >= floor[own]
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    modules, graph = {module for module, _ in imports()}, defaultdict(set)
    for module, name in imports():
        graph[module] |= {name, name.rpartition(".")[0]} & modules
    assert "tenfold.comparison.race" in graph["tenfold.comparison.job"]
    TopologicalSorter(graph).prepare()


def test_no_private_name_of_a_library_is_imported():
    foreign = {name for _, name in imports() if not name.startswith("tenfold.")}
    assert "numpy" in foreign
    assert [name for name in foreign if re.search(r"\.(_[a-z]|externals)", name)] == []


@pytest.mark.slow
@pytest.mark.parametrize("words", [["--help"], ["compare", "--help"], ["--version"]])
def test_help_imports_no_numeric_library(words):
    ran = run_apart(*words, python=("-X", "importtime", "-m", "tenfold"))
    loaded = {line.split("|")[-1].strip() for line in ran.err.splitlines()}
    assert ran.code == 0
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "polars", "sklearn", "lightgbm"}


@pytest.mark.parametrize(
    "module", ["tenfold", "tenfold.scoring", "tenfold.learners", "tenfold.features", "tenfold.theory"]
)
def test_every_public_name_can_be_imported(module):
    public = import_module(module)
    for name in set(public.__all__) - {"__version__"}:
        assert getattr(public, name).__name__ == name
