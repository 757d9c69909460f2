"""One thing that the user should know."""

import re
import shlex
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """A warning about the data or a result. docs/findings.md lists the codes."""

    code: str
    column: str | None
    message: str  # the evidence, what was done about it, and the option that deals with it


def option_text(option: str, value: str) -> str:
    """A remedy that can be pasted into a shell."""
    return f"`{option} {quoted(value)}`"


def quoted(word: str) -> str:
    """One word of a command, for this platform's shell."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # cmd and PowerShell both take double quotes. Backslashes are doubled only before a quote.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
