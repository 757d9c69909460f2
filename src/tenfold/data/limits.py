"""The sizes past which a table is refused before it can exhaust memory."""

from tenfold.errors import TenfoldError

MOST_COLUMNS = 100_000
MOST_CELL_CHARACTERS = 1_000_000
MOST_UNPACKED_BYTES = 2_000_000_000
# For forms in which a small input can stand for a huge table: sparse data and worksheets.
MOST_EXPANDED_CELLS = 100_000_000


def check_columns(name: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise TenfoldError(
            f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that each row is one case, or keep fewer columns."
        )


def check_expanded(name: str, rows: int, columns: int) -> None:
    check_columns(name, columns)
    if rows * columns > MOST_EXPANDED_CELLS:
        raise TenfoldError(
            f"{name} spans {rows:,} rows and {columns:,} columns, and the limit is "
            f"{MOST_EXPANDED_CELLS:,} cells. Keep fewer rows or columns."
        )


def check_unpacked(name: str, size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise TenfoldError(
            f"{name} unpacks to more than the limit of {MOST_UNPACKED_BYTES:,} bytes. "
            "Use a sample of its rows, or save it as Parquet."
        )
