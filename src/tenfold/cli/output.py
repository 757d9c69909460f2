"""Results go to standard output, and everything else to standard error."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from tenfold.errors import counted
from tenfold.report.text import printable, warning_lines, wrapped

if TYPE_CHECKING:
    from tenfold.api.results import Summarized


def warn(messages: Iterable[str]) -> None:
    for line in warning_lines(messages):
        print(line, file=sys.stderr)


def tell(message: str) -> None:
    print("\n".join(wrapped(message)), file=sys.stderr)


def fail(message: str) -> NoReturn:
    print("\n".join(wrapped(message, "Error: ", "  ")), file=sys.stderr)
    raise SystemExit(2)


@contextmanager
def until_reader_leaves() -> Iterator[None]:
    """It is no fault if the reader of standard output, such as `head`, has had enough."""
    try:
        yield
        if sys.stdout:
            sys.stdout.flush()  # at exit, a failure could not be reported
    except BrokenPipeError:
        discard_output()


def discard_output() -> None:
    """Or exiting would try to write the rest."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def show(
    job: Callable[[], "Summarized"],
    as_json: bool,
    html: Path | None = None,
    show_rows: bool = False,
    told: Sized = (),
) -> None:
    """Run a job, and give its page, the warnings that it has not `told` already, and its result."""
    from tenfold.api.results import page_path, write_page

    html = html and page_path(html)  # a bad name is refused before the work begins
    result = job()
    if html:
        tell(f"Wrote {write_page(html, result._page(show_rows))}")
    warn(result._warnings()[len(told) :])
    with until_reader_leaves():
        if as_json:
            print_json(result.summary)
        else:
            if result._warnings():
                print(file=sys.stderr, flush=True)
            print(result._text())
    if unmet := result._unmet():
        for each in unmet:
            tell(_unmet_message(each))
        raise SystemExit(1)


def _unmet_message(judgement: dict[str, Any]) -> str:
    value, of = judgement["value"], f' by "{judgement["model"]}"' if "model" in judgement else ""
    found = "undefined" if value is None else "false" if value is False else f"{value:.6g}"
    because = f", because {judgement['reason']}" if "reason" in judgement else ""
    return f"Requirement not met{of}: {judgement['requirement']}. It is {found}{because}."


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1, allow_nan=False))


def for_terminal(text: str) -> str:
    """With no control characters but line ends, since a terminal would act on them."""
    return "\n".join(map(printable, text.split("\n")))


def write_rows(batches: Iterable[Any], out: Path | None) -> None:
    from tenfold.store.spreadsheet import marks_warning, write_table

    rows, marked = write_table(batches, out, for_terminal if out is None and sys.stdout.isatty() else str)
    if marked:
        warn([marks_warning(marked)])
    if out is not None:
        tell(f"Wrote {counted(rows, 'row')} to {out}")
