"""The examples in the docs are run, in order, a page at a time."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from support import run

from tenfold.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Blocks marked `python` or `console`. Those marked `sh` set up, or need the reader's files."""
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page):
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in re.findall(r"^\$ tenfold (.*)", code.replace("\\\n", " "), re.MULTILINE):
            ran = run(*shlex.split(line, comments=True))
            assert ran.code == 0, f"{line}\n{ran.err}"


def test_the_reference_names_every_command_and_option():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        assert re.search(rf"tenfold {name}\b", reference), name
        for flag in (
            flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")
        ):
            assert flag in re.findall(r"--[\w-]+", reference), (name, flag)


def test_the_reference_lists_no_option_that_its_command_lacks():
    commands = typer.main.get_command(app).commands
    sections = (ROOT / "docs" / "reference.md").read_text("utf-8").split("\n## `tenfold ")[1:]
    assert len(sections) == len(commands)
    for section in sections:
        name = re.match(r"\w+", section)[0]
        listed = re.findall(r"--[\w-]+", " ".join(re.findall(r"^\| (`--.*?) \| ", section, re.MULTILINE)))
        assert set(listed) <= {flag for parameter in commands[name].params for flag in parameter.opts}, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[#)]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_calls_the_test_command_of_the_readme():
    command = next(line for line in PAGES[0].read_text("utf-8").splitlines() if "bin/pytest" in line)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8")
