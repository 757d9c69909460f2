"""`tenfold report`."""

from pathlib import Path
from typing import Annotated

from tenfold.cli import options as shared
from tenfold.cli.options import option, switch


def report(
    run: shared.RunPath,
    show_rows: Annotated[
        bool,
        switch("--show-rows", "Show the contents of the rows that the model gets most wrong."),
    ] = False,
    out: Annotated[Path | None, option("Where to write it (default: RUN/report.html).", None, "FILE")] = None,
) -> None:
    """Write a run's report again, with no fitting."""
    from tenfold.api.comparing import load_run
    from tenfold.report.text import printable
    from tenfold.store.run_folder import REPORT

    print(printable(str(load_run(run).report(out or run / REPORT, show_rows=show_rows))))
