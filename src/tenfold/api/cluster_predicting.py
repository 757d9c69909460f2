"""`predict --scheduler`: from a folder of Parquet files into another, a part at a time."""

import math
import os
import shutil
import uuid
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tenfold.api.predicting import Scored, check_wanted, prediction_table, rows_to_predict
from tenfold.data.parquet import ParquetFiles, Part
from tenfold.data.source import bounded
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError, TenfoldWarning, counted
from tenfold.options import PredictedColumns
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import InputReader
from tenfold.store.files import cannot_write
from tenfold.workers.cluster import as_finished, connected, failure_of, on_every_worker

MOST_WARNINGS = 5


@dataclass(frozen=True, eq=False)
class _Request:
    model: FittedModel
    wanted: PredictedColumns
    reading: ReadOptions


def predict_on_cluster(
    model: FittedModel,
    data: str,
    wanted: PredictedColumns,
    reading: dict[str, Any],
    scheduler: str,
    out: Path | None,
) -> int:
    """Gives the number of rows. The folder appears only when it is whole."""
    check_wanted(model, wanted)
    if wanted.top is not None:
        raise TenfoldError(
            "--top ranks all rows together, so it does not go with --scheduler. Leave out one."
        )
    if reading.get("join") or reading.get("as_of") is not None:
        raise TenfoldError(
            "--scheduler derives no columns, so it does not go with --join or --as-of. Leave it out, or give "
            "files that hold the columns of `Model.features`."
        )
    files = rows_to_predict(replace(model, relations=None), data, reading)
    if not isinstance(files, ParquetFiles):
        raise TenfoldError(f"--scheduler predicts Parquet files, and {files.name} is none. Leave it out.")
    out, parts = (
        _destination(out, files.root),
        files.parts(across_files=False, added=len(model.target.classes)),
    )
    if not parts:
        raise TenfoldError(f"{files.root.name} has no rows of data. Give the rows to predict.")
    partial, names = out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}.partial"), _names(files.root, parts)
    request, said = _Request(model, wanted, files.options), {}
    try:
        for folder in {(partial / name).parent for name in names}:
            folder.mkdir(parents=True, exist_ok=True)
        with connected(scheduler) as client, on_every_worker(client, request) as submit:
            futures = {
                submit(_predict, part, partial / name): at
                for at, (part, name) in enumerate(zip(parts, names, strict=True))
            }
            for future in as_finished(client, list(futures), math.inf):
                if isinstance(error := future.exception(), TenfoldError):
                    raise error
                if error is not None:
                    raise TenfoldError(f"{names[futures[future]]} was not written: {failure_of(future)}.")
                said[futures[future]] = future.result()
        partial.replace(out)
    except OSError as error:
        raise cannot_write(out, error) from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    messages = [f"In the rows of {names[at]}: {message}" for at in sorted(said) for message in said[at]]
    if (more := len(messages) - MOST_WARNINGS) > 0:
        messages[MOST_WARNINGS:] = [
            f"Left out {counted(more, 'more warning')}. `tenfold check` sums them up."
        ]
    for message in messages:
        warnings.warn(message, TenfoldWarning, stacklevel=2)
    return files.rows


def _destination(given: Path | None, data: Path) -> Path:
    if given is None:
        raise TenfoldError(
            "--scheduler writes a folder of Parquet files. Name it, as in `--out predictions`."
        )
    out = Path(os.path.realpath(given.expanduser()))
    if out.is_relative_to(data.resolve()):
        raise TenfoldError(
            f"--out {given} would become part of the table that is read. Choose another folder."
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise TenfoldError(f"--out {given} is not an empty folder. Remove it, or choose another name.")
    return out


def _names(root: Path, parts: Sequence[Part]) -> list[Path]:
    """In the input's own folders, and numbered so that they sort as their rows do."""
    names, numbers = [], Counter[Path]()
    for part in parts:
        path = part.pieces[0].path
        folder = Path() if path == root else path.parent.relative_to(root)
        names.append(folder / f"part-{numbers[folder]:06}.parquet")
        numbers[folder] += 1
    return names


def _predict(request: _Request, part: Part, path: Path) -> list[str]:
    """Gives the warnings."""
    for needed in (part.pieces[0].path, path.parent):
        if not needed.exists():
            raise TenfoldError(
                f"The workers cannot reach {needed}. Put DATA and --out on a disk that they share."
            )
    model, table = request.model, part.read(request.reading)
    reader = InputReader(model.schema, model.profile)
    frames = []
    for rows in bounded(table, len(model.target.classes)):
        scored = Scored.of(model, rows, None, reader)
        decisions = model.decide(scored.probabilities, rows, reader)
        frames.append(prediction_table(model, scored, decisions, request.wanted))
    pl.concat(frames).write_parquet(path)
    return reader.messages()
