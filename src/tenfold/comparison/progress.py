"""The events that a comparison emits as it goes. Whoever listens draws them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tenfold.findings.finding import Finding


@dataclass(frozen=True)
class Found:
    """The warnings that are known before any fitting."""

    findings: Sequence[Finding]


@dataclass(frozen=True)
class Working:
    stage: str
    done: int = 0
    total: int | None = None


Event = Found | Working
Listener = Callable[[Event], None]
