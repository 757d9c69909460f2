"""Tables that both kinds of export are tried on."""

import numpy as np
import polars as pl
from support import blobs

RARE_KINDS = dict.fromkeys(["plan", "one_level", "no_level"], "categorical")


def with_rare_levels():
    """No column has a gap, but for one that is nearly all gaps."""
    rows = np.arange(120)
    return blobs(separation=1).with_columns(
        plan=pl.Series(["basic", "plus", "gold"]).gather(rows % 2 + (rows % 5 == 0)),
        one_level=pl.Series(["usual" if row % 2 or row % 3 else f"own{row}" for row in rows]),
        no_level=pl.Series([f"pair{row // 2}" for row in rows]),
        sparse=pl.Series([row * 1.5 if row < 3 else None for row in range(120)]),
        amount=pl.Series(rows % 7 * 0.5 + rows % 2),
        day=pl.Series(np.datetime64("2020-01-01") + rows % 2 * 40 + rows),
    )


def with_unknown_cells():
    """Rows with none, one and several, each of them twice."""
    rows = with_rare_levels()[:4]
    parts = [rows, rows.clear(1), rows.with_columns(pl.col(pl.String) + " new"), rows.with_columns(x0=1e9)]
    parts += [rows.with_columns(pl.lit(None).alias(name)) for name in rows.columns]
    return pl.concat(parts * 2, how="vertical_relaxed")
