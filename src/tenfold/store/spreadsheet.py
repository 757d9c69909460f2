"""Writing result tables so that a spreadsheet shows users' text as text."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from tenfold.errors import TenfoldError, counted
from tenfold.store.files import check_kind, writing
from tenfold.store.run_folder import MANIFEST

# A sign alone, or a signed number, is no formula. A sign and letters, such as the class +ve, can run nothing.
FORMULA = r"^\s*(?:[=@]|[+-].*[\p{L}\d(])"
NUMBER = r"^\s*[+-]?[\d.,]+(?:[eE][+-]?\d+)?\s*%?\s*$"
SIGNED_WORDS = r"^\s*[+-][\p{L} ]+$"
OTHER_FORMATS = (
    *(".xls", ".gz", ".json", ".jsonl", ".arff", ".tenfold", ".onnx", ".sql", ".html"),
    *(".db", ".duckdb", ".sqlite", ".sqlite3", ".sav", ".dta"),
)


def check_destination(out: Path | None, inputs: Iterable[Path]) -> None:
    if out is None:
        return
    if out.is_dir():
        raise TenfoldError(f"--out {out} is a folder. Give a file name, such as {out / 'predictions.csv'}.")
    if out.suffix.lower() in OTHER_FORMATS:
        raise TenfoldError(
            f"tenfold does not write {out.suffix} tables. End --out in .csv, .tsv, .xlsx or .parquet."
        )
    check_apart(out, inputs)
    check_kind(out, kind_of(out))


def kind_of(out: Path) -> str:
    return {".parquet": "a Parquet file", ".xlsx": "a workbook as tenfold wrote it"}.get(
        out.suffix.lower(), "a text table"
    )


def check_apart(out: Path | None, inputs: Iterable[Path]) -> None:
    for path in inputs:
        if (
            out is not None
            and out.suffix.lower() == ".parquet"
            and path.is_dir()
            and not (path / MANIFEST).exists()
            and out.resolve().is_relative_to(path.resolve())
        ):
            raise TenfoldError(
                f"--out {out} would become part of the table that is read. Choose another folder."
            )
        if out is not None and out.exists() and path.exists() and os.path.samefile(out, path):  # noqa: PTH121
            raise TenfoldError(f"--out {out} would overwrite an input of this command. Choose another name.")


def write_table(
    batches: Iterable[pl.DataFrame], out: Path | None, shown: Callable[[str], str] = str
) -> tuple[int, int]:
    """CSV, or by the name's ending TSV, xlsx or Parquet. Returns the rows, and the cells marked as text."""
    suffix = "" if out is None else out.suffix.lower()
    rows = marked = 0
    with _opened(out) as file:
        if suffix == ".parquet":
            return _write_parquet(batches, file), 0
        if suffix == ".xlsx":
            from tenfold.store.workbook import write_workbook  # which loads openpyxl

            return write_workbook(batches, file), 0
        for batch in batches:
            safe, count = _as_text(batch)
            text = safe.write_csv(include_header=not rows, separator="\t" if suffix == ".tsv" else ",")
            file.write(shown(text).encode())
            rows, marked = rows + batch.height, marked + count
    return rows, marked


def _write_parquet(batches: Iterable[pl.DataFrame], file: BinaryIO) -> int:
    """By way of a part for each batch, so that the whole is never in memory."""
    with TemporaryDirectory(prefix="tenfold-") as folder:
        parts, most = [], 1
        for number, batch in enumerate(batches):
            batch.write_parquet(buffer := io.BytesIO(), compression="lz4")
            parts.append(Path(folder) / f"{number}.parquet")
            parts[-1].write_bytes(buffer.getbuffer())
            most = max(most, batch.height)
        whole = pl.scan_parquet(parts, glob=False)
        try:
            whole.sink_parquet(file, row_group_size=most)
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error)) from error
        return int(whole.select(pl.len()).collect().item())


@contextmanager
def _opened(out: Path | None) -> Iterator[BinaryIO]:
    if out is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with writing(out, kind_of(out)) as file:
            yield file


def _as_text(table: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    names, marked = marked_as_text(pl.Series(table.columns))
    columns = []
    for name, cells in zip(names, table, strict=True):
        if cells.dtype.is_nested():
            cells = pl.Series(
                [cell if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String
            )
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            cells = cells.cast(pl.String)
            cells, count = marked_as_text(cells.alias("cells"))
            marked += count
        columns.append(cells.alias(name))
    return pl.DataFrame(columns), marked


def marks_warning(cells: int) -> str:
    return (
        f"Put ' before {counted(cells, 'cell')} that a spreadsheet would run as a formula. An .xlsx or "
        ".parquet --out needs none."
    )


def marked_as_text(cells: pl.Series) -> tuple[pl.Series, int]:
    formulas = (cells.str.contains(FORMULA) & ~cells.str.contains(f"{NUMBER}|{SIGNED_WORDS}")).fill_null(
        False
    )
    count = int(formulas.sum())
    return (("'" + cells).zip_with(formulas, cells) if count else cells), count
