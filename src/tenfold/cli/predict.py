"""`tenfold predict` and `tenfold predictions`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from tenfold.cli import options as shared
from tenfold.cli.options import flattened, option
from tenfold.cli.output import tell, warn
from tenfold.errors import counted


def predict(
    model: shared.ModelPath,
    data: shared.Data,
    out: shared.OutFile = None,
    copy: Annotated[list[str] | None, option("Columns to copy to the output.", None, "COLS")] = None,
    trust: shared.Trust = None,
    cost: shared.Cost = None,
    threshold: shared.Threshold = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
) -> None:
    """Predict the class of each row of a table."""
    from tenfold.api.comparing import load_model
    from tenfold.api.model import prediction_batches
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_destination

    check_destination(out, [Path(data), model, *RunFolder(model).own_files()])
    reading = {"encoding": encoding, "separator": separator, "decimal": decimal, "sheet": sheet}
    loaded = load_model(model, trusted=flattened(trust) or ()).with_rule(
        cost=cost or None, threshold=threshold
    )
    _write(prediction_batches(loaded, data, flattened(copy), {**reading, "missing": flattened(missing)}), out)


def predictions(run: shared.RunPath, out: shared.OutFile = None) -> None:
    """Write every model's held-out predictions from a run."""
    from tenfold.api.result import held_out_tables
    from tenfold.comparison.run import read_run
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_destination

    check_destination(out, RunFolder(run).own_files())
    _write(held_out_tables(read_run(RunFolder(run))), out)


def _write(batches: Iterable[Any], out: Path | None) -> None:
    from tenfold.store.spreadsheet import write_table

    rows, marked = write_table(batches, out)
    if marked:
        cells = counted(marked, "cell")
        warn(
            [f"Put ' before {cells} that a spreadsheet would run as a formula. A .parquet --out needs none."]
        )
    if out is not None:
        tell(f"Wrote {counted(rows, 'row')} to {out}")
