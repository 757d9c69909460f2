from pathlib import Path
from typing import Any

import tenfold
from tenfold._declaring import Declared, argument, option
from tenfold.cli.output import tell, write_rows
from tenfold.errors import TenfoldError, counted
from tenfold.options import COST, TABLE_FORMS, THRESHOLD, Joining, PredictedColumns, StoredModel


class PredictOptions(Declared):
    data: str = argument(TABLE_FORMS, "DATA")
    out: str | None = option(
        "Write to this .csv, .tsv, .xlsx or .parquet file, or to this database, not the screen.", None, "FILE"
    )
    out_table: str | None = option("The table to write, in the database that --out names.", None, "NAME")
    append: bool = option("Add to the rows of --out-table.", default=False)
    overwrite: bool = option("Replace the rows of --out-table.", default=False)
    cost: Any = COST
    threshold: float | str | None = THRESHOLD
    scheduler: str | None = option(
        "Predict Parquet files on this Dask cluster, into the folder that --out names.", None, "ADDRESS"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.append and self.overwrite:
            raise TenfoldError(
                "--append keeps the table's rows, and --overwrite replaces them. Give only one."
            )
        if (self.append or self.overwrite) and not self.out_table:
            raise TenfoldError(
                "--append and --overwrite are for a database's table. Name it with --out-table."
            )
        if self.out_table is not None and not (self.out and self.out_table):
            raise TenfoldError("A table needs its database and its name: `--out shop.db --out-table scores`.")
        if self.out_table and self.scheduler:
            raise TenfoldError("--scheduler writes Parquet files, not --out-table. Leave out one.")


def predict(stored: StoredModel, options: PredictOptions, wanted: PredictedColumns, reading: Joining) -> None:
    """Predict the class of each row of a table.

    Each row gives one row, in order: the copied columns, `prediction`, and `p_<class>` for each class.

    Reasons add `reason_<n>`, and its `contribution_<n>` to the log-odds. A coverage adds `in_<class>`.

    With several labels, the reasons are for the likeliest, which `reasons_for` names.

    A copied column that has the name of an output gets `_input` added.
    """
    from tenfold.api.predicting import prediction_batches, rows_to_predict, stamped
    from tenfold.data.relations import read_join
    from tenfold.store.database_table import Destination, names_database
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_destination

    out = None if options.out is None else Path(options.out)
    if options.out and not options.out_table and names_database(options.out):
        raise TenfoldError("--out is a database. Name the table to write, as in `--out-table predictions`.")
    joined = [Path(read_join(each).source) for each in reading.join]
    if options.scheduler is None and not options.out_table:
        check_destination(
            out, [Path(options.data), *joined, stored.model, *RunFolder(stored.model).own_files()]
        )
    model = tenfold.load_model(stored.model, trusted=stored.trust)
    model = model.with_rule(cost=options.cost, threshold=options.threshold)
    if options.out and options.out_table:
        source = rows_to_predict(model._fitted, options.data, reading.values())
        table = Destination(
            options.out, options.out_table, source.inputs(), options.append, options.overwrite
        )
        rows = table.write(stamped(prediction_batches(model._fitted, source, wanted, {}), model.id))
        tell(f"Wrote {counted(rows, 'row')} to {table.name}")
    elif options.scheduler is None:
        data: Any = options.data
        values = reading.values()
        if out and out.suffix.lower() == ".xlsx" and wanted.top is None:
            from tenfold.store.workbook import check_rows

            data, values = rows_to_predict(model._fitted, data, values), {}
            check_rows(data)
        write_rows(prediction_batches(model._fitted, data, wanted, values), out)
    else:
        from tenfold.api.cluster_predicting import predict_on_cluster

        rows = predict_on_cluster(
            model._fitted, options.data, wanted, reading.values(), options.scheduler, out
        )
        tell(f"Wrote {rows:,} rows to {options.out}")
    if wanted.coverage is not None and model._fitted.remembered("Sets of classes").covers_each_class:
        tell(
            f"In each class, the sets hold the true class for about {wanted.coverage * 100:g}% or more of "
            "rows like those of training. A subgroup may be covered less, and drift voids it."
        )
    if wanted.top is not None and not wanted.copy:
        tell(
            "`row` is the number that a spreadsheet shows, or in Parquet or a database the position from 0. "
            "To name the rows by a column, add `--copy COL`."
        )
