from dataclasses import replace
from pathlib import Path

import tenfold
from tenfold._declaring import option
from tenfold.options import SHOW_ROWS, StoredRun
from tenfold.report.text import printable


class ReportOptions(StoredRun):
    show_rows: bool = replace(SHOW_ROWS, panel=None)
    out: Path | None = option("Where to write it (default: RUN/report.html).", None, "FILE")


def report(options: ReportOptions) -> None:
    """Write a run's report again, with no fitting."""
    from tenfold.report.html import page_bytes
    from tenfold.store.run_folder import REPORT, RunFolder

    result = tenfold.load_run(options.run)
    if options.out is None:
        written, page = options.run / REPORT, page_bytes(result._page(options.show_rows))
        RunFolder(options.run).write(REPORT, page, private=options.show_rows)
    else:
        written = result.report(options.out, options.show_rows)
    print(printable(str(written)))
