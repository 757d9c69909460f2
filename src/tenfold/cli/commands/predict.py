from pathlib import Path
from typing import Any

import tenfold
from tenfold._declaring import argument, option
from tenfold.cli.output import tell, write_rows
from tenfold.options import COST, TABLE_FORMS, THRESHOLD, PredictedColumns, Reading, StoredModel, TableOutput


class PredictOptions(TableOutput):
    data: str = argument(TABLE_FORMS, "DATA")
    cost: Any = COST
    threshold: float | str | None = THRESHOLD
    scheduler: str | None = option(
        "Predict Parquet files on this Dask cluster, into the folder that --out names.", None, "ADDRESS"
    )


def predict(stored: StoredModel, options: PredictOptions, wanted: PredictedColumns, reading: Reading) -> None:
    """Predict the class of each row of a table."""
    from tenfold.api.predicting import prediction_batches
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_destination

    if options.scheduler is None:
        check_destination(
            options.out, [Path(options.data), stored.model, *RunFolder(stored.model).own_files()]
        )
    model = tenfold.load_model(stored.model, trusted=stored.trust)
    model = model.with_rule(cost=options.cost, threshold=options.threshold)
    if options.scheduler is None:
        write_rows(prediction_batches(model._fitted, options.data, wanted, reading.values()), options.out)
    else:
        from tenfold.api.cluster_predicting import predict_on_cluster

        rows = predict_on_cluster(
            model._fitted, options.data, wanted, reading.values(), options.scheduler, options.out
        )
        tell(f"Wrote {rows:,} rows to {options.out}")
    if wanted.coverage is not None and model._fitted.remembered("Sets of classes").covers_each_class:
        tell(
            f"In each class, the sets hold the true class for about {wanted.coverage * 100:g}% or more of "
            "rows like those of training. A subgroup may be covered less, and drift voids it."
        )
    if wanted.top is not None and not wanted.copy:
        tell("`row` counts the rows of data from 0. To name them by a column, add `--copy COL`.")
