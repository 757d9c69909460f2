"""What `evaluate` was asked, under the table's own spelling of each column."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Source:
    """The columns that hold one model's predictions."""

    name: str
    option: Literal["--score", "--predicted", "--probabilities"]
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Request:
    truth: str
    sources: tuple[Source, ...]
    positive: object
    cost: Any
    threshold: Any
    beta: float
    weight: str | None
    group: str | None
    by: tuple[str, ...]
    seed: int
