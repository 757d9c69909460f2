"""Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from tenfold.report.text import warning_lines, wrapped


def warn(messages: Iterable[str]) -> None:
    for line in warning_lines(messages):
        print(line, file=sys.stderr)


def tell(message: str) -> None:
    print("\n".join(wrapped(message)), file=sys.stderr)


def fail(message: str) -> NoReturn:
    print("\n".join(wrapped(message, "Error: ", "  ")), file=sys.stderr)
    raise SystemExit(2)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1, allow_nan=False))


def show(summary: Any, as_json: bool, text: Callable[[Any], str], told: int = 0) -> None:
    """The warnings that have not been `told` yet, and then the result."""
    warn(finding["message"] for finding in summary["findings"][told:])
    if as_json:
        print_json(summary)
        return
    if summary["findings"]:
        print(file=sys.stderr, flush=True)
    print(text(summary))
