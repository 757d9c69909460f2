from dataclasses import replace

import pytest
from rich.cells import cell_len

from tenfold.report.blocks import Code, Command, Grid, InTerminal, OnPage, Report, Row, Section, Text
from tenfold.report.html import fragment
from tenfold.report.text import blocks_text, report_text

SCORES = Grid(["Model", "Error"], [Row(["tree", "4.0%"], mark="*"), Row(["baseline", "66.7%"])])


def test_a_heading_indents_what_follows_it():
    blocks = [Text("One."), Text("Scores", "heading"), SCORES, Text("Two."), Command(["ls", "a b"])]
    assert blocks_text(blocks).splitlines() == [
        "One.",
        "",
        "Scores",
        "     Model     Error",
        "  *  tree       4.0%",
        "     baseline  66.7%",
        "  Two.",
        "  ls 'a b'",
    ]


def test_each_medium_skips_the_blocks_of_the_other():
    sections = [
        Section("a", "Charts", [OnPage(lambda: pytest.fail("built for the terminal"))], titled=True),
        Section("b", "Words", [InTerminal([Text("printed")])], titled=True),
    ]
    assert report_text(Report("", "", "", sections)) == "Words\n  printed"
    html = fragment([OnPage(lambda: [Text("drawn")]), InTerminal([Text("printed")]), Command(["ls"])], [])
    assert "drawn" in html
    assert "ls" in html
    assert "printed" not in html


@pytest.mark.parametrize("columns", [1, 4, 5, 30])
@pytest.mark.parametrize("name", ["a", "a long name " * 20, "名" * 90])
def test_a_wide_table_fits_and_keeps_every_number(name, columns):
    numbers = [f"{1_000_000 + at:,}.125" for at in range(columns)]
    text = blocks_text([Grid(["Name", *[name] * columns], [Row([name, *numbers], mark="=")])])
    assert max(map(cell_len, text.splitlines())) <= 80
    assert set(numbers) <= set(text.split())


def test_a_phrase_is_cut_between_words():
    text = blocks_text([Grid([], [Row(["a", "123,456 " * 20])], left=(0, 1), cut=1)])
    assert set(text.split()) == {"a", "123,456", "..."}


def test_rows_beyond_the_most_are_counted():
    assert blocks_text([replace(SCORES, most=1)]).endswith("4.0%\n  1 more are in the summary (--json).")


def test_users_text_is_not_markup_or_codes():
    name = "[bold]:smile:\x1b[31m"
    text = blocks_text([Text(name), Grid([name], [Row([name])]), Code([name])])
    assert text.count(r"[bold]:smile:\x1b[31m") == 4


def test_the_environment_changes_nothing(monkeypatch):
    plain = blocks_text([SCORES])
    for name, value in {"FORCE_COLOR": "1", "COLUMNS": "10", "TERM": "dumb"}.items():
        monkeypatch.setenv(name, value)
    assert blocks_text([SCORES]) == plain


def test_a_split_table_repeats_only_the_rows_that_have_something():
    wide = "1" * 50
    text = blocks_text([Grid([], [Row(["both", wide, wide]), Row(["one", wide, ""])])])
    assert [line.split()[0] for line in text.splitlines() if line] == ["both", "one", "both"]
