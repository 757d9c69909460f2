"""Where columns are derived: in the database that holds all the tables, or in an embedded DuckDB."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tenfold.data.columns import Column
from tenfold.data.connections import duckdb_settings, needed
from tenfold.data.database import DatabaseSource
from tenfold.data.parser import parse_columns
from tenfold.data.relations import DATA, Relations, is_code
from tenfold.data.source import Source
from tenfold.data.spellings import TRUTH
from tenfold.data.table import Table, cells_of
from tenfold.errors import TenfoldError
from tenfold.export.derived import Derivation, derived_aliases, parsed_name
from tenfold.export.dialects import DIALECTS

JOINING_DIALECTS = ("duckdb", "postgres", "sqlite", "mysql")


class InDatabase:
    """So that a history never has to fit on this machine."""

    def __init__(
        self, data: DatabaseSource, sources: Mapping[str, DatabaseSource], moment: float | None
    ) -> None:
        self.data, self.moment, self.dialect = data, moment, DIALECTS[data.dialect]
        self.sources = {name: source.rows_sql for name, source in sources.items()}

    def derivation(self, relations: Relations, passed: Sequence[str] = ()) -> Derivation:
        return Derivation(relations, self.dialect, self.sources, self.moment, passed)

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        return [row for table in self.data.selected(query).tables() for row in table.frame.rows()]

    def derive(self, relations: Relations, own: Sequence[str]) -> None:
        """`own` are DATA's columns."""
        self._relations, aliases = relations, [*derived_aliases(relations).values()]
        self._rows = self.data.selected(self.derivation(relations, own).rows(aliases, ordered=True))

    def tables(self) -> Iterator[tuple[Table, pl.DataFrame]]:
        for table in self._rows.tables():
            cells, count = table.frame.get_columns(), table.frame.width - len(self._relations.derived)
            yield replace(table, frame=pl.DataFrame(cells[:count])), pl.DataFrame(cells[count:])


class Embedded:
    """The cells that are needed are parsed as for any file, and kept in a private temporary folder."""

    def __init__(
        self,
        sources: Mapping[str, Source],
        relations: Relations,
        moment: float | None,
        earlier: "Engine | None",
    ) -> None:
        """An `earlier` engine may have parsed the same related tables."""
        self._duckdb = needed("duckdb", "--join")
        self.data, self.moment, self.dialect = sources[DATA], moment, DIALECTS["duckdb"]
        self.folder, self.sources = Path(tempfile.mkdtemp(prefix="tenfold-")), dict[str, str]()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        if isinstance(earlier, Embedded):
            self.sources = dict(earlier.sources)
            self._earlier = earlier  # is kept, since its files are deleted with it
        names = [DATA, *(each.name for each in relations.tables if each.name not in self.sources)]
        for number, name in enumerate(names):
            (folder := self.folder / str(number)).mkdir()
            for first, table in sources[name].batches():
                _parsed(table, relations, name, first, moment).write_parquet(
                    folder / f"{first}.parquet", compression="lz4"
                )
            self.sources[name] = f"read_parquet({self.dialect.literal(str(folder / '*.parquet'))})"
        # Beyond its limit of memory, it works on disk.
        settings = {"memory_limit": "1500MB", "preserve_insertion_order": False}
        self.connection = self._duckdb.connect(config=duckdb_settings(self.folder / "spilled") | settings)
        self.connection.execute("SET enable_progress_bar = false")

    def derivation(self, relations: Relations) -> Derivation:
        return Derivation(relations, self.dialect, self.sources, self.moment, parsed=True)

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        try:
            return self.connection.execute(query).fetchall()
        except (self._duckdb.OutOfMemoryException, self._duckdb.IOException) as error:
            raise TenfoldError(
                f"There is no room to join these tables ({str(error).splitlines()[0]}). Free some space in "
                f"{tempfile.gettempdir()}, or join tables of fewer columns."
            ) from error

    def derive(self, relations: Relations, own: Sequence[str]) -> None:
        query = self.derivation(relations).rows([*derived_aliases(relations).values()], ordered=True)
        path = self.dialect.literal(str(self.folder / "derived.parquet"))
        self.fetch(f"COPY ({query}) TO {path} (ROW_GROUP_SIZE 20480)")
        self.connection.close()

    def tables(self) -> Iterator[tuple[Table, pl.DataFrame]]:
        derived = pl.scan_parquet(self.folder / "derived.parquet")
        for first, table in self.data.batches():
            yield table, derived.slice(first, table.frame.height).collect()


Engine = InDatabase | Embedded


def engine_for(
    sources: Mapping[str, Source], relations: Relations, moment: float | None, earlier: Engine | None = None
) -> Engine:
    data = sources[DATA]
    if isinstance(data, DatabaseSource) and data.dialect in JOINING_DIALECTS:
        own = {n: s for n, s in sources.items() if isinstance(s, DatabaseSource) and data.same_database(s)}
        if own.keys() == sources.keys():
            return InDatabase(data, own, moment)
    return Embedded(sources, relations, moment, earlier)


def _parsed(table: Table, relations: Relations, name: str, first: int, moment: float | None) -> pl.DataFrame:
    keys = [key for each in relations.tables if each.parent == name for key in each.ours]
    if name == DATA:
        columns = [relations.as_of] if relations.as_of and moment is None else []
    else:
        related = relations.table(name)
        keys, columns = [*keys, *related.theirs], [*related.columns, *filter(None, [related.at])]
    keys += [each.name for each in columns if is_code(each)]
    cells = {
        parsed_name("key", key): cells_of(table.frame, table.find(key, "--join")).cast(pl.String)
        for key in keys
    }
    typed = typed_cells(table, [each for each in columns if not is_code(each)])
    cells |= {parsed_name("cell", name): each for name, each in typed.items()}
    return pl.DataFrame(cells | {"n": pl.int_range(first, first + table.frame.height, eager=True)})


def typed_cells(table: Table, columns: Sequence[Column]) -> dict[str, pl.Series]:
    """Text, or doubles: a number, 0 or 1 for a boolean, and whole milliseconds for a date."""
    given = {each.name: cells_of(table.frame, table.find(each.name, "--join")) for each in columns}
    unread = [
        each
        for each in columns
        if each.spelling != "boolean" and not (each.kind == "date" and given[each.name].dtype.is_temporal())
    ]
    given |= parse_columns(table, unread).frame.to_dict() if unread else {}
    typed = {}
    for column in columns:
        cells = given[column.name].alias("cells")
        if column.spelling == "boolean":
            words = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
            cells = words.replace_strict(TRUTH | {"1": True, "0": False}, default=None)
        elif column.kind == "date":
            cells = (cells.dt.epoch("us") + 500) // 1000
        typed[column.name] = cells.cast(pl.Float64 if column.kind in ("continuous", "date") else pl.String)
    return typed
