"""One thing that the user should know."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    code: str
    column: str | None
    message: str  # the evidence, what was done about it, and the option that deals with it
