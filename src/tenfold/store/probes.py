"""Made-up rows whose scores are saved with a model, to check on loading that it still gives them."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.data.table import ReadOptions, Table
from tenfold.model.delivered import Delivered

PROBES = 4


def make_probes(model: Delivered) -> dict[str, list[Any]]:
    """From the columns' descriptions alone, so that no one's row is among them."""
    rng = np.random.default_rng(0)
    terms = {model.codebook.columns[position].name: words for position, words in model.codebook.terms.items()}
    columns = model.codebook.columns if model.handover is None else model.handover.columns
    return {column.name: _cells(column, terms.get(column.name, ()), rng) for column in columns}


def probe_scores(model: Delivered, probes: dict[str, list[Any]]) -> Array:
    return model.probabilities(Table("the probe rows", pl.DataFrame(probes), ReadOptions(decimal=".")))


def _cells(column: Column, terms: tuple[str, ...], rng: np.random.Generator) -> list[Any]:
    if column.kind == "continuous":
        return [float(f"{share * (column.largest or 1):.2g}") for share in rng.random(PROBES) ** 2]
    if column.kind == "date":
        return [
            str(datetime(2020, 1, 1) + timedelta(hours=int(hours)))
            for hours in rng.integers(9000, size=PROBES)
        ]
    words = terms or column.levels or ("probe",)
    length = 8 if terms else 1
    return [" ".join(words[at] for at in rng.integers(len(words), size=length)) for _ in range(PROBES)]
