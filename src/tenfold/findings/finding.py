"""One thing that the user should know."""

import shlex
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """A warning about the data or a result. docs/findings.md lists the codes."""

    code: str
    column: str | None
    message: str  # the evidence, what was done about it, and the option that deals with it


def option_text(option: str, value: str) -> str:
    """A remedy that can be pasted into a shell."""
    return f"`{option} {shlex.quote(value)}`"
