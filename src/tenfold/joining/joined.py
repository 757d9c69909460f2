"""DATA with its derived columns, as one source: for a comparison, and again for a fitted model."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from tenfold.data.addresses import is_address
from tenfold.data.columns import Column
from tenfold.data.database import DatabaseSource
from tenfold.data.privacy import fewest_rows
from tenfold.data.reading import open_beside
from tenfold.data.relations import DATA, Join, Related, Relations, read_join
from tenfold.data.source import Size, Source, batch_rows
from tenfold.data.table import ReadOptions, Table, cells_of
from tenfold.errors import TenfoldError, counted, listing
from tenfold.joining import checks, planning
from tenfold.joining.engine import Engine, engine_for, typed_cells

NO_RELATIONS = "This model derives nothing from related tables. Leave out --join and --as-of."


class Heads(dict[Source, Table]):
    """Each source's first rows, read once."""

    def __missing__(self, source: Source) -> Table:
        return self.setdefault(source, source.head())


class Joined(Source):
    def __init__(
        self,
        sources: Mapping[str, Source],
        as_of: Any,
        engine: Engine,
        relations: Relations,
        warnings: Sequence[str],
        heads: Heads,
    ) -> None:
        self.data = data = sources[DATA]
        super().__init__(data.name, data.options)
        self.sources, self.as_of, self.engine, self.warnings = sources, as_of, engine, tuple(warnings)
        self.relations, self._derived = (
            relations,
            relations.derived,
        )  # training may keep fewer than it derives
        self.notes: Sequence[str] = ()
        self._heads = heads
        if taken := [*filter(heads[data].match, (each.name for each in relations.derived))]:
            raise TenfoldError(
                f"{data.name} already has {listing(taken, 3)}. Leave out --join, or those columns."
            )
        engine.derive(relations, heads[data].frame.columns)

    def for_rows(self, data: Source) -> Source:
        """Other rows, joined to the same tables, and as of the same date if there is one."""
        as_of = self.as_of if self.relations.fixed else None
        return (
            _joined_to(data, self.relations, self.sources, as_of, self._heads, self.engine)
            if self.relations.derived
            else data
        )

    def has_related(self, column: str) -> bool:
        """Whether this names a related table's own column, as "orders: amount" does."""
        table, _, name = column.partition(": ")
        return any(
            each and each.casefold() == table.casefold() and self._heads[source].match(name)
            for each, source in self.sources.items()
        )

    def inputs(self) -> Sequence[Source]:
        return [*self.sources.values()]

    def size(self) -> Size | None:
        size = self.data.size()
        return size and Size(size.rows, size.cells + size.rows * len(self.relations.derived))

    def tables(self, only: Sequence[str] | None = None) -> Iterator[Table]:
        kept, relations = set(self.relations.derived), self.relations
        for table, derived in self.engine.tables():
            columns = table.frame.get_columns()
            for each, cells in zip(self._derived, derived.get_columns(), strict=True):
                if each in kept:
                    copied = each.column and each.aggregate in ("value", "last")
                    text = copied and each.column and relations.column(*each.column).kind != "continuous"
                    columns.append(cells.cast(pl.String if text else pl.Float64).alias(each.name))
            table = replace(
                table, notes=(*table.notes, *self.notes), relations=relations, join_warnings=self.warnings
            )
            yield from replace(table, frame=pl.DataFrame(columns)).slices(batch_rows(len(columns)))

    def annotated(self, table: Table) -> Table:
        own = self.data.annotated(
            replace(table, frame=table.frame[:, : -len(self.relations.derived) or None])
        )
        return replace(own, frame=table.frame, relations=table.relations, join_warnings=table.join_warnings)


def joined(
    data: Source,
    given: Sequence[Any],
    as_of: Any,
    dropped: Collection[str] = (),
    labels: Collection[str] = (),
) -> Joined:
    """Chooses what to derive. `dropped` may name a related table's column, as "orders: amount"."""
    joins, sources = {}, {DATA: data}
    for join in map(read_join, given):
        source, name = _open(join, data)
        if name in joins or not name:
            raise TenfoldError(
                f'Two joined tables are called "{name}". Rename one, or give `tenfold.Join(..., name=)`.'
                if name
                else "A joined frame needs a name. Give `tenfold.Join(frame, on=..., name=...)`."
            )
        joins[name], sources[name] = join, source
    read = Heads()
    heads = {DATA: read[data]} | {
        name: planning.filled_head(sources[name], read[sources[name]]) for name in joins
    }
    # A label is not known at its row's moment, whether it is looked up or is in the rows' own history.
    labelled = [name for name, join in joins.items() if join.at is None or sources[name].name == data.name]
    answers = labels or [*filter(None, [heads[DATA].default_target])]
    dropped = {
        each.casefold() for each in (*dropped, *(f"{name}: {y}" for name in labelled for y in answers))
    }
    tables = [
        replace(each, schema=_schema(sources[each.name])) for each in planning.link(joins, heads, dropped)
    ]
    column, moment, cells = _moment(heads[DATA], as_of) if as_of is not None else (None, None, None)
    relations = Relations(
        tuple(_timed(each, heads, column, cells) for each in tables), (), column, moment is not None
    )
    engine = engine_for(sources, relations, moment)
    relations = planning.with_kinds(relations, engine)
    warnings = [
        message for each in relations.tables for message in checks.unmatched(relations, each, engine, True)
    ]
    warnings += checks.undated(relations)
    relations, notes = planning.with_derived(relations, engine)
    if not relations.derived:
        raise TenfoldError(f"{listing(joins)} has no column to add but identifiers. Leave out --join.")
    warnings += [
        message for each in relations.tables for message in checks.untimely(relations, each, engine, False)
    ]
    relations = relations.keeping({each.name for each in relations.derived})
    source = Joined(sources, as_of, engine, relations, warnings, read)
    source.relations = relations.keeping(_telling(source))
    counts = [
        counted(sum(d.table == t.name for d in source.relations.derived), "column") + f" from {t.name}"
        for t in source.relations.tables
        if any(d.table == t.name for d in source.relations.derived)
    ]
    source.notes = [f"Derived {', '.join(counts) or 'no column that varies'}.", *notes]
    return source


def joined_again(data: Source, relations: Relations | None, given: Sequence[Any], as_of: Any) -> Source:
    """With a model's own derived columns. A table that holds them all already needs no joins."""
    if relations is None or not relations.derived:
        if given or as_of is not None:
            raise TenfoldError(NO_RELATIONS)
        return data
    read = Heads()
    if not given and all(read[data].match(each.name) for each in relations.derived):
        return data
    return _joined_to(data, relations, _sources_of(relations, data, given, read), as_of, read)


def _joined_to(
    data: Source,
    relations: Relations,
    related: Mapping[str, Source],
    as_of: Any,
    read: Heads,
    earlier: Engine | None = None,
) -> Joined:
    sources = {each.name: related[each.name] for each in relations.tables} | {DATA: data}
    heads = {name: read[source] for name, source in sources.items()}
    relations, moment, cells = moment_for(relations, heads[DATA], as_of)
    relations = replace(
        relations,
        tables=tuple(
            _timed(_respelt(each, heads), heads, relations.as_of, cells) for each in relations.tables
        ),
    )
    engine, warnings = engine_for(sources, relations, moment, earlier), []
    for each in relations.tables:
        if each.kind == "lookup" and (repeats := planning.repeated_keys(relations, each, engine)):
            raise TenfoldError(
                f"{each.name} had one row for each {listing(each.theirs)} in training, and now has "
                f"{counted(repeats, 'more row')}. Keep one row a key."
            )
        warnings += [
            *checks.unmatched(relations, each, engine, False),
            *checks.untimely(relations, each, engine, True),
        ]
    return Joined(sources, as_of, engine, relations, warnings, read)


def moment_for(
    relations: Relations | None, head: Table | None, as_of: Any
) -> tuple[Relations, float | None, pl.Series | None]:
    """The model's relations for new rows, their moment if they share one, and the cells it is from."""
    if relations is None:
        raise TenfoldError(NO_RELATIONS)
    if relations.as_of is None:
        return relations, None, None
    if as_of is None and relations.fixed:
        raise TenfoldError(
            "The model was fitted as of one date. Say when these rows are predicted, with `--as-of DATE` "
            "or `--as-of COLUMN`."
        )
    as_of = relations.as_of.name if as_of is None else as_of
    column, moment, cells = _moment(head, as_of, relations.as_of)
    return replace(relations, as_of=column, fixed=moment is not None), moment, cells


def _moment(head: Table | None, as_of: Any, known: Column | None = None) -> tuple[Column, float | None, Any]:
    """From a column of DATA, or else from one date. With no `head`, what is no date is taken for a column."""
    text = as_of.isoformat() if isinstance(as_of, date) else str(as_of)
    if head and (name := head.match(text)):
        same = known and known.name == text
        column = replace(known, name=name) if known and same else planning.time_column(head, name, "--as-of")
        return column, None, cells_of(head.frame, name)
    one = Table("--as-of", pl.DataFrame({"--as-of": [text]}), head.options if head else ReadOptions())
    try:
        column = planning.time_column(one, "--as-of", "--as-of")
    except TenfoldError:
        if head is None and known:
            return replace(known, name=text), None, None
        raise TenfoldError(
            f'The rows have no column "{text}", and it is no date. Say when they are predicted, with '
            "`--as-of COLUMN` or such as `--as-of 2026-01-31`."
        ) from None
    return column, typed_cells(one, [column])["--as-of"][0], one.frame["--as-of"]


def _timed(table: Related, heads: Mapping[str, Table], as_of: Column | None, moments: Any) -> Related:
    """With what keeps a row's own day, or another zone's later hours, out of sight."""
    if table.at is None:
        return table
    if as_of is None:
        raise TenfoldError(
            f"{table.name} is a history, so each row needs the moment at which it is predicted, or it would "
            "see its own future. Add `--time COLUMN`, `--as-of COLUMN` or `--as-of DATE`."
        )
    if table.at.kind != as_of.kind:
        raise TenfoldError(
            f'Of "{table.at.name}" in {table.name} and "{as_of.name}", one holds dates and the other '
            "numbers. Give both as dates, or both as numbers."
        )
    if as_of.kind != "date":
        return table
    times = cells_of(heads[table.name].frame, table.at.name)
    margin = planning.ZONE_MARGIN if planning.has_zone(times) != planning.has_zone(moments) else 0.0
    return replace(table, by_day=table.by_day or planning.has_only_days(times), margin=margin)


def _open(join: Join, data: Source) -> tuple[Source, str]:
    text = os.fspath(join.source) if isinstance(join.source, str | os.PathLike) else ""
    if is_address(text):
        raise TenfoldError("--join takes a file, or the name of a table in DATA's database, and no address.")
    given = data.options
    tokens = tuple(
        each for each in given.missing if "=" not in each or each.startswith("*=")
    )  # of any column
    options = ReadOptions(encoding=given.encoding, decimal=given.decimal, dates=given.dates, missing=tokens)
    database = data if isinstance(data, DatabaseSource) else None
    source = open_beside(join.source, options, database)
    table = None
    if isinstance(source, DatabaseSource):
        table, source.options = source.table, replace(source.options, missing=tokens)
    return source, join.name or table or Path(text).name.partition(".")[0]


def _schema(source: Source) -> str | None:
    return source.place.schema if isinstance(source, DatabaseSource) and source.place else None


def _sources_of(relations: Relations, data: Source, given: Sequence[Any], read: Heads) -> dict[str, Source]:
    """By name; or else by its columns, or among the tables of DATA's database."""
    opened = [_open(read_join(each), data) for each in given]
    found = {
        t.name: s for t in relations.tables for s, name in opened if name.casefold() == t.name.casefold()
    }
    for table in relations.tables:
        others = (s for s, _ in opened if s not in found.values() and all(map(read[s].match, _needed(table))))
        sibling = (
            data.sibling(".".join(filter(None, (table.schema, table.name))))
            if isinstance(data, DatabaseSource)
            else None
        )
        if not (source := found.get(table.name) or next(others, None) or sibling):
            raise TenfoldError(
                f"The model derives columns from {table.name}, with {listing(_needed(table))}. Give that "
                f"table, as in `--join {table.name}.csv`."
            )
        found[table.name] = source
    return found


def _needed(table: Related) -> list[str]:
    return [*table.theirs, *(each.name for each in (table.at, *table.columns) if each)]


def _respelt(table: Related, heads: Mapping[str, Table]) -> Related:
    """Its keys and time as these tables spell them."""
    head = heads[table.name]
    for name in _needed(table):
        head.find(name, "")
    return replace(
        table,
        ours=tuple(heads[table.parent].find(name, "") for name in table.ours),
        theirs=tuple(head.find(name, "") for name in table.theirs),
        at=table.at and replace(table.at, name=head.find(table.at.name, "")),
    )


def _telling(source: Joined) -> set[str]:
    """The derived columns that vary and repeat no other. A share names a level, which must not be rare."""
    digests, values = defaultdict[str, Any](hashlib.sha256), defaultdict[str, set[int]](set)
    having, rows = defaultdict[str, int](int), 0
    for table in source.tables():
        rows += table.frame.height
        for each in source.relations.derived:
            cells = cells_of(table.frame, each.name)
            hashes = cells.hash().to_numpy()
            digests[each.name].update(hashes.tobytes())
            values[each.name] |= {hashes.min(), hashes.max()}
            having[each.name] += int((cells > 0).sum()) if each.aggregate == "share" else len(cells)
    firsts: dict[bytes, str] = {}
    for name, digest in digests.items():
        if len(values[name]) > 1 and having[name] >= fewest_rows(rows):
            firsts.setdefault(digest.digest(), name)
    return set(firsts.values())
