"""One thing that the user should know."""

import re
import shlex
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tenfold.errors import listing

HIDDEN = "(not shown)"
# Cells that stand outside quotes: a code offered as a remedy, a range, and whatever a library's error says.
UNQUOTED = {
    r"`--missing [^`]*`": "`--missing CODE`",
    r", which run from \S+ to \S+\.": ".",
    r"(?s)\b(\w+(?:Error|Exception|Warning)): .*": r"\1.",
}


@dataclass(frozen=True)
class Finding:
    """A warning about the data or a result. docs/findings.md lists the codes."""

    code: str
    column: str | None
    message: str  # the evidence, what was done about it, and the option that deals with it


def without_cells(message: str, names: Collection[str]) -> str:
    """For a page: of all that a message quotes, only `names`, sheets and single characters are kept."""
    if message.startswith("Read sheet"):
        return message
    masked = re.sub(r'"[^"\w]"', lambda found: "\0" * len(found[0]), message)
    for name in sorted((name for name in names if f'"{name}"' in message), key=len, reverse=True):
        masked = masked.replace(f'"{name}"', "\0" * (len(name) + 2))
    # From the first quote to the last, since a cell may itself hold quotes.
    if '"' in masked:
        message = message[: masked.index('"')] + HIDDEN + message[masked.rindex('"') + 1 :]
    message = re.sub(rf"\((?:such as )?{re.escape(HIDDEN)}( and [\d,]+ more)?\)", HIDDEN, message)
    for pattern, replacement in UNQUOTED.items():
        message = re.sub(pattern, replacement, message)
    return message


def likewise(names: Sequence[str]) -> str:
    """A sentence that adds more columns to a finding."""
    return f" So it is with {listing(names, 3)}." if names else ""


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
