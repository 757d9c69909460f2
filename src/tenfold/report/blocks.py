"""What a report is made of: one list of blocks, which text.py draws for the terminal and html.py as a page.

Both draw Text, Grid, Code and Command. Only the page draws Tiles, Charts, Slider and Folded. OnPage and
InTerminal keep any blocks to one medium, and OnScreen keeps them off paper. Every string is plain text, and
is escaped when it is drawn.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from tenfold.findings.finding import Finding, without_cells

Figure = dict[str, Any]  # as Plotly takes it


@dataclass(frozen=True)
class Text:
    """In the terminal, a heading indents what follows it, and items form a list with hanging lines."""

    text: str
    style: Literal["plain", "lead", "note", "heading", "item"] = "plain"
    quotes_cells: bool = False  # or may; a page then leaves them out


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    badges: Sequence[str] = ()  # on the page, after the first cell
    strong: bool = False  # highlighted on the page
    mark: str = ""  # in the terminal, before the first cell


@dataclass(frozen=True)
class Grid:
    """A table of text. The first column names the rows."""

    header: Sequence[str]  # empty for none
    rows: Sequence[Row]
    left: Sequence[int] = (0,)  # the columns of words; the others hold numbers
    cut: int | None = 0  # the terminal may cut short this column and the first; other words wrap
    most: int | None = None  # the terminal lists so many rows, and counts the rest
    fold: bool = False  # the page folds away the later rows, if there are many


@dataclass(frozen=True)
class Code:
    lines: Sequence[str]


@dataclass(frozen=True)
class Command:
    words: Sequence[str]  # quoted for a shell when drawn
    follows_slider: bool = False  # on the page, it takes the costs and the threshold that are set there


@dataclass(frozen=True)
class Tile:
    name: str
    value: str
    notes: Sequence[str]


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    aid: str  # how to read it, in one line
    figures: Sequence[Figure]  # one, or one for each of its group's choices


@dataclass(frozen=True)
class Charts:
    """Side by side where there is room. A menu of `choices` switches them together."""

    charts: Sequence[Chart]
    menu: str = ""
    choices: Sequence[str] = ()
    drawn: bool = True  # otherwise the page says it another way, and they are only offered as figures


@dataclass(frozen=True)
class Slider:
    positive: str
    negative: str
    counts: dict[str, Any]
    command: Sequence[str] = ()  # that repeats the job, less its costs and threshold
    folder: str = ""  # the name of the run's, which that command updates


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class OnPage:
    """Blocks that are built only when a page is drawn, so that they cost the terminal nothing."""

    build: Callable[[], Iterable["Block"]]


@dataclass(frozen=True)
class OnScreen:
    """On the page, but left out when it is printed."""

    blocks: Sequence["Block"]


@dataclass(frozen=True)
class InTerminal:
    blocks: Sequence["Block"]
    verbose: bool | None = None  # only with `--verbose`, or only without it


Block = Text | Grid | Code | Command | Tiles | Charts | Slider | Folded | OnPage | OnScreen | InTerminal


@dataclass(frozen=True)
class Section:
    """A medium leaves out a section in which it has nothing to draw."""

    name: str
    title: str
    blocks: Sequence[Block]
    titled: bool = False  # the terminal prints the title too, as a heading


@dataclass(frozen=True)
class Report:
    """The terminal prints the sections alone."""

    kind: str
    title: str
    subtitle: str
    sections: Sequence[Section]
    findings: Sequence[Finding] = ()
    verbose: bool = False
    quotable: Collection[str] | None = (
        None  # all that a warning or note may quote on the page; None: any cell
    )

    def on_page(self) -> "Report":
        def shown(text: str) -> str:
            return text if self.quotable is None else without_cells(text, self.quotable)

        sections = [replace(section, blocks=page_blocks(section.blocks, shown)) for section in self.sections]
        findings = [replace(finding, message=shown(finding.message)) for finding in self.findings]
        return replace(self, sections=[section for section in sections if section.blocks], findings=findings)

    def charts(self) -> Iterator[Chart]:
        for section in self.on_page().sections:
            yield from _charts(section.blocks)


def _charts(blocks: Iterable[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Charts):
            yield from block.charts
        elif isinstance(block, Folded | OnScreen):
            yield from _charts(block.blocks)


def page_blocks(blocks: Iterable[Block], shown: Callable[[str], str] = str) -> list[Block]:
    """With each OnPage built, each InTerminal left out, and what may quote cells as it is `shown`."""
    built: list[Block] = []
    for block in blocks:
        if isinstance(block, OnPage):
            built += page_blocks(block.build(), shown)
        elif isinstance(block, Folded | OnScreen):
            built.append(replace(block, blocks=page_blocks(block.blocks, shown)))
        elif isinstance(block, Text) and block.quotes_cells:
            built.append(replace(block, text=shown(block.text)))
        elif not isinstance(block, InTerminal):
            built.append(block)
    return built


def in_full(blocks: Sequence[Block]) -> list[Block]:
    """On the page, and in the terminal only with `--verbose`."""
    return [OnPage(lambda: blocks), InTerminal(blocks, verbose=True)]


def note_blocks(notes: Iterable[str]) -> list[Block]:
    return [Text(f"Note: {note}", "item", quotes_cells=True) for note in notes]


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def amount(rows: float) -> str:
    """A count, which weights can make fractional."""
    return f"{rows:,.0f}" if rows == round(rows) or rows >= 1000 else f"{rows:,.1f}"
