"""What a page is made of. Every string is plain text, and is escaped when it is laid out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Figure = dict[str, Any]


@dataclass(frozen=True)
class Text:
    text: str
    style: str = "plain"  # or lead, note, heading


@dataclass(frozen=True)
class Tile:
    name: str
    value: str
    notes: Sequence[str]


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    badges: Sequence[str] = ()
    strong: bool = False


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Row]
    left: Sequence[int] = (0,)  # the columns of words


@dataclass(frozen=True)
class Code:
    lines: Sequence[str]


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


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence["Block"]


Block = Text | Tiles | Table | Code | Charts | Slider | Folded


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    subtitle: str
    sections: Sequence[Section]
    findings: Sequence[Mapping[str, Any]] = ()

    def charts(self) -> Iterator[Chart]:
        for section in self.sections:
            for block in section.blocks:
                if isinstance(block, Charts):
                    yield from block.charts


def long_table(header: Sequence[str], rows: Sequence[Row], left: Sequence[int] = (0,)) -> list[Block]:
    """The first rows, with the rest folded away."""
    most, first = 20, 12
    if len(rows) <= most:
        return [Table(header, rows, left)]
    rest = Folded(f"The other {len(rows) - first:,}", [Table(header, rows[first:], left)])
    return [Table(header, rows[:first], left), rest]


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def amount(rows: float) -> str:
    """A count, which weights can make fractional."""
    return f"{rows:,.0f}" if rows == round(rows) or rows >= 1000 else f"{rows:,.1f}"
