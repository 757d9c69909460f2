"""The docs' examples are run in order, a page at a time, and their links lead somewhere in a clone.

Blocks marked `python`, `js` or `console` are run. Those marked `sh` set up, or need the reader's files. Lines
below a `$ tenfold` command must be what it prints, warnings first, with a line of `...` for each cut.
Spacing, box drawing and seconds are not compared, and decimals may differ a little. A `serve` that ends in
`&` runs until the page ends, on a free port. To refresh the lines, keeping the cuts, run this and read the
diff, and the prose around it:

    TENFOLD_REWRITE=1 pytest tests/test_docs.py
"""

import os
import re
import shlex
from contextlib import ExitStack
from difflib import SequenceMatcher
from pathlib import Path

import pytest
from servers import serving
from support import run, run_in_node
from transcripts import same, words

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("C*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(python|js|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ tenfold (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
CUT = "...\n"


def excerpts(shown):
    """The text between the cuts. It starts or ends with an empty one if the output is cut there."""
    return re.split(rf"(?m)^{re.escape(CUT)}", shown)


def agrees(shown, printed):
    parts, rest = [words(part) for part in excerpts(shown)], words(printed)
    for number, part in enumerate(parts):
        starts = range(len(rest) - len(part) + 1)
        starts = starts[:1] if number == 0 else starts[-1:] if number == len(parts) - 1 else starts
        start = next((at for at in starts if same(part, rest[at : at + len(part)])), None)
        if start is None:
            return False
        rest = rest[start + len(part) :]
    return not rest


def refreshed(shown, printed):
    """Each excerpt gives way to the run of printed lines whose words are most like it."""
    lines, parts = [line.rstrip() + "\n" for line in printed.splitlines()], excerpts(shown)

    def outline(text):
        return ["#" if isinstance(word, float) else word for word in words(text)]

    def closest(number, part):
        starts = [0] if number == 0 else range(len(lines))
        longest = len(lines) if len(parts) == 1 else 3 * part.count("\n") + 5
        spans = [
            "".join(lines[start:stop])
            for start in starts
            for stop in range(start + 1, min(start + longest, len(lines)) + 1)
            if number < len(parts) - 1 or stop == len(lines)
        ]
        likeness = SequenceMatcher(b=outline(part), autojunk=False)

        def merit(span):
            likeness.set_seq1(outline(span))
            return likeness.ratio(), len(span)

        return max(spans, key=merit).strip("\n") + "\n"

    return CUT.join(part and closest(number, part) for number, part in enumerate(parts))


def run_command(match):
    line, shown = match.groups()
    in_process = ["--jobs", "1"] if line.startswith("compare ") else []  # workers are slow to start
    ran = run(*shlex.split(line, comments=True), *in_process)
    assert ran.code == line.endswith("# exits with 1"), f"{line}\n{ran.err}"
    printed = ran.err + ran.out
    if shown and os.environ.get("TENFOLD_REWRITE"):
        shown = refreshed(shown, printed)
    assert not shown or agrees(shown, printed), (
        f"tenfold {line} prints:\n{refreshed(shown, printed)}\nThe page shows:\n{shown}\n"
        "If the change is meant, run: TENFOLD_REWRITE=1 pytest tests/test_docs.py"
    )
    return f"$ tenfold {line}\n{shown}"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run_and_print_what_is_shown(page, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    names, servers, addresses = {}, ExitStack(), []

    def run_example(match):
        language, code = match.groups()
        if language == "python":
            for address in addresses:
                code = code.replace("http://127.0.0.1:8000", address)
            exec(compile(code, page.name, "exec"), names)
            return match[0]
        if language == "js":
            run_in_node(code)
            return match[0]
        if served := re.fullmatch(r"\$ tenfold serve (.*) &\n", code):
            addresses.append(servers.enter_context(serving(*shlex.split(served[1]))).address)
            return match[0]
        assert code.startswith("$ ")
        assert len(COMMAND.findall(code)) == len(re.findall(r"(?m)^\$ ", code)), "Only tenfold is run."
        return f"```console\n{COMMAND.sub(run_command, code)}```"

    text = page.read_text("utf-8")
    with servers:
        rewritten = EXAMPLE.sub(run_example, text)
    if rewritten != text:
        page.write_text(rewritten, "utf-8")


PRINTED = "Best: tree, of 10\n  model  loss  error  secs\n  tree  0.357  16.0%  1.1\nFiles\n"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (PRINTED, True),
        ("Best:\ntree, of 10\n...\n│ tree │ 0.360 │ 16.5% │ 9.9 │\n...\n", True),
        ("...\nFiles\n", True),
        ("...\ntree  0.380  16.0%  1.1\n...\n", False),
        ("...\ntree  0.357  18.0%  1.1\n...\n", False),
        ("Best: knn, of 10\n...\n", False),
        ("Best: tree, of 11\n...\n", False),
        ("Best: tree, of 10\n", False),
        ("Files\n...\n", False),
        ("...\nFiles\n...\nBest\n...\n", False),
    ],
)
def test_shown_output_may_differ_only_in_layout_and_last_digits(shown, expected):
    assert agrees(shown, PRINTED) == expected


def test_a_refresh_keeps_the_cuts():
    assert refreshed("...\n| tree | 0.9 | 50.0% |\n...\n", PRINTED) == "...\n  tree  0.357  16.0%  1.1\n...\n"


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def links(page):
    """Each local link's file and anchor."""
    found = re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no #{anchor}"


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {path for path, _ in links(PAGES[0])}


def test_ci_calls_the_test_command_of_the_readme():
    command = next(line for line in PAGES[0].read_text("utf-8").splitlines() if "bin/pytest" in line)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8")
