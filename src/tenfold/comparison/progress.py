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


@dataclass(frozen=True)
class Fitted:
    """A model has its scores on one more split. Nothing is calibrated yet, and costs play no part."""

    model: str
    splits: int  # that the plan has
    held_out: float  # the split's rows, by weight
    wrong: float  # those of them whose likeliest answer is not the truth


@dataclass(frozen=True)
class Stopped:
    """A model has failed, or fallen behind."""

    model: str
    reason: str


Event = Found | Working | Fitted | Stopped
Listener = Callable[[Event], None]
