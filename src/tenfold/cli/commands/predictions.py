import tenfold
from tenfold.cli.output import write_rows
from tenfold.options import StoredRun, TableOutput


def predictions(stored: StoredRun, output: TableOutput) -> None:
    """Write every model's held-out predictions from a run.

    The columns are `row`, `model`, `repeat`, `fold`, `truth`, `prediction` and `p_<class>`.
    """
    from tenfold.api.comparing import held_out_tables
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_destination

    check_destination(output.out, RunFolder(stored.run).own_files())
    write_rows(held_out_tables(tenfold.load_run(stored.run)), output.out)
