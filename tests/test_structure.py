import ast
import re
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


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("tenfold."):
            yield node.module.split(".")[1]


def test_packages_import_only_from_the_floors_below():
    floor = floors()
    assert set(floor) == {path.parent.name for path in SOURCE.glob("*/__init__.py")}
    upward = [
        (str(path.relative_to(SOURCE)), other)
        for package in floor
        for path in (SOURCE / package).rglob("*.py")
        for other in imported_packages(path)
        if other != package and floor.get(other, -1) >= floor[package]
    ]
    assert upward == []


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
def test_public_names_exist_and_are_documented(module):
    docs = "".join(page.read_text("utf-8") for page in DOCS.rglob("*.md"))
    for name in getattr(import_module(module), "__all__", ()):
        assert getattr(import_module(module), name) is not None
        assert re.search(rf"\b{name}\b", docs), name
