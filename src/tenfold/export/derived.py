"""Derived columns as SQL. The same text derives them for training, for `predict` and in an exported query.

A history is never paired with the rows that it describes, which would be quadratic for a heavy key. Its rows
are sorted among the ends of those rows' windows, summed between one end and the next, and then summed along
the key. A window is the difference of two such running totals.
"""

import hashlib
from collections.abc import Mapping, Sequence

from tenfold.data.columns import Column
from tenfold.data.relations import DATA, DAY, Derived, Related, Relations, is_code
from tenfold.data.spellings import MISSING_TOKENS, TRUTH
from tenfold.export.cells import Cell, is_in, usable, when
from tenfold.export.dialects import Dialect

END, ROW = 0, 1  # kinds of event. An end sorts first, so a row of that very time falls after it.
RUNNING = "OVER (PARTITION BY k ORDER BY {} ROWS UNBOUNDED PRECEDING)"


def derived_aliases(relations: Relations) -> dict[str, str]:
    """By each derived column's own name, which a database may cut short."""
    return {each.name: f"tenfold_derived{at}" for at, each in enumerate(relations.derived)}


def parsed_name(reading: str, name: str) -> str:
    """Of a column that was parsed from a file: as a "key", or as a "cell" of its kind."""
    return f"x{hashlib.sha256(f'{reading} {name}'.encode()).hexdigest()[:12]}"


class Derivation:
    """One query. Each method gives the name of a step, and adds that step and those that it reads."""

    def __init__(
        self,
        relations: Relations,
        dialect: Dialect,
        sources: Mapping[str, str],
        moment: float | None = None,
        passed: Sequence[str] = (),
        parsed: bool = False,
    ) -> None:
        """`sources` stand after FROM. `moment` is one moment of all rows, in place of `as_of`.

        `passed` are columns of DATA to give back. With `parsed`, the sources hold typed cells under
        `parsed_name`, and DATA holds each row's place as `n`.
        """
        self.relations, self.dialect, self.sources = relations, dialect, sources
        self.moment, self.passed, self.parsed = moment, passed, parsed
        self._numbers = {each.name: at for at, each in enumerate(relations.tables, 1)} | {DATA: 0}
        self._steps: dict[str, str] = {}

    def asking(self, values: Sequence[str], source: str) -> str:
        """A whole query for some values."""
        return self.query(select([f"{value} AS v{at}" for at, value in enumerate(values)], source))

    def query(self, select: str) -> str:
        return "WITH " + ",\n".join(f"{name} AS {text}" for name, text in self._steps.items()) + f"\n{select}"

    def rows(self, names: Sequence[str], ordered: bool = False) -> str:
        """The passed columns, and the derived ones under these names, for each row of DATA."""
        formulas, source = {}, f"{self.widened(DATA)} AS r"
        for each in self.relations.derived:
            if self.relations.table(each.table).kind == "lookup":
                formulas[each] = self._looked_up(each)
        for table in self.relations.tables:
            if table.kind != "lookup":
                history = _History(self, table)
                formulas |= {each: history.formula(each) for each in history.derived}
                source += history.joins()
        cells = [f"r.p{at}" for at in range(len(self.passed))] + [formulas[d] for d in self.relations.derived]
        columns = map("{} AS {}".format, cells, map(self.dialect.quoted, (*self.passed, *names)))
        return self.query(select(list(columns), source) + ("\nORDER BY r.n" if ordered else ""))

    def step(self, kind: str, table: str, text: str, large: bool = False) -> str:
        name = f"tenfold_{kind}{self._numbers[table]}"
        # DuckDB would hold a step that is read twice in memory, and reads its files again faster.
        inlined = "NOT MATERIALIZED (\n{x}\n)" if large else "(\n{x}\n)"
        form = inlined if self.dialect.name == "duckdb" else self.dialect.step
        self._steps.setdefault(name, form.format(x=text))
        return name

    def alias(self, column: tuple[str, str] | None) -> str:
        assert column is not None
        names = [each.name for each in self.relations.table(column[0]).columns]
        return f"c{self._numbers[column[0]]}_{names.index(column[1])}"

    def key(self, table: Related) -> str:
        """The name under which its parent holds its key."""
        return f"k{self._numbers[table.name]}"

    def read(self, name: str) -> str:
        """A table's typed cells: its key `k`, its time `dated` or moment `m`, and what is joined to it."""
        cells = {
            self.key(each): self._key(each.ours) for each in self.relations.tables if each.parent == name
        }
        if name == DATA:
            as_of = self.relations.as_of
            cells["n"] = "t.n" if self.parsed else self.dialect.row_number
            cells["m"] = self._cell(as_of) if as_of and self.moment is None else self.number(self.moment)
            cells |= {f"p{at}": f"t.{self.dialect.quoted(each)}" for at, each in enumerate(self.passed)}
        else:
            table = self.relations.table(name)
            cells |= {
                "k": self._key(table.theirs),
                "dated": self._cell(table.at) if table.at else self.number(0),
            }
            cells |= {self.alias((name, each.name)): self._cell(each) for each in table.columns}
        columns = [f"{cell} AS {alias}" for alias, cell in cells.items()]
        return self.step("cells", name, select(columns, f"{self.sources[name]} AS t"), large=name != DATA)

    def widened(self, name: str) -> str:
        """With the columns of its lookups. Each is grouped by its key, so that no row is ever doubled."""
        columns, source = ["t.*"], f"{self.read(name)} AS t"
        for each in self.relations.tables:
            if each.parent == name and each.kind == "lookup":
                carried = [
                    alias
                    for table in (each, *self.relations.lookups(each.name))
                    for alias in (
                        *(self.alias((table.name, column.name)) for column in table.columns),
                        *(self.key(child) for child in self.relations.tables if child.parent == table.name),
                    )
                ]
                single = select(["k", *(f"MAX({c}) AS {c}" for c in carried)], self.widened(each.name))
                lookup = self.step("lookup", each.name, f"{single}\nGROUP BY k")
                columns += [f"{lookup}.{alias}" for alias in carried]
                source += f"\nLEFT JOIN {lookup} ON {lookup}.k = t.{self.key(each)}"
        if len(columns) == 1:
            return self.read(name)
        return self.step("wide", name, select(columns, source), large=name != DATA)

    def cutoff(self, table: Related, moment: str) -> str:
        """A row sees what is dated strictly before this."""
        if table.kind == "detail":
            return self.number(1)
        moment = f"({moment} - {self.number(table.margin)})" if table.margin else moment
        return f"FLOOR({moment} / {self.number(DAY)}) * {self.number(DAY)}" if table.by_day else moment

    def moments(self, table: Related) -> str:
        key, cutoff = self.key(table), self.cutoff(table, "m")
        text = f"SELECT DISTINCT {key} AS k, {cutoff} AS m FROM {self.widened(DATA)}"
        return self.step("moments", table.name, f"{text}\nWHERE {key} IS NOT NULL AND {cutoff} IS NOT NULL")

    def seen(self, table: Related) -> str:
        """The rows of a history that some row of DATA may see, with the latest cutoff of their key."""
        latest = self.step(
            "latest", table.name, f"SELECT k, MAX(m) AS m FROM {self.moments(table)} GROUP BY k"
        )
        source = f"{self.widened(table.name)} AS h\nJOIN {latest} AS latest ON latest.k = h.k"
        text = f"SELECT h.*, latest.m AS latest FROM {source}\nWHERE h.dated < latest.m"
        return self.step("seen", table.name, text, large=True)

    def number(self, value: float | None) -> str:
        return self.dialect.as_double(self.dialect.literal(None if value is None else float(value)))

    def _looked_up(self, derived: Derived) -> str:
        cell, day = f"r.{self.alias(derived.column)}", self.number(DAY)
        if derived.aggregate == "age":  # a date that lies ahead is not known yet
            cutoff = self.cutoff(self.relations.table(derived.table), "r.m")
            return when([(f"{cell} < {cutoff}", f"(r.m - {cell}) / {day}")])
        return f"1970 + {cell} / {day} / {self.number(365.2425)}" if derived.aggregate == "year" else cell

    def _key(self, names: Sequence[str]) -> str:
        """As text, so that the number 7, 7.0 and the text 7 are one key."""
        dialect, parts = self.dialect, []
        for name in names:
            cell = f"t.{parsed_name('key', name) if self.parsed else dialect.quoted(name)}"
            text = f"TRIM({dialect.text.format(x=cell)})"
            whole = when([(f"{text} LIKE '%.0'", f"SUBSTR({text}, 1, LENGTH({text}) - 2)")], text)
            parts.append(f"NULLIF({whole}, '')")
        if dialect.name == "mysql":  # which indexes no text of unbounded length
            return "LEFT(CONCAT({}), 255)".format(", ' | ', ".join(parts))
        return " || ' | ' || ".join(parts)

    def _cell(self, column: Column) -> str:
        if is_code(column):
            return self._key([column.name])
        if self.parsed:
            return f"t.{parsed_name('cell', column.name)}"
        dialect, cell = self.dialect, Cell(column, self.dialect)

        def is_one_of(text: str, words: Sequence[str]) -> str:
            return is_in(text, [*map(dialect.literal, words)])

        lower = f"LOWER({cell.text()})"
        if column.kind == "date":
            return f"FLOOR(({cell.days()}) * {self.number(DAY)} + {self.number(0.5)})"
        if column.spelling == "boolean":
            words = {
                code: [str(code), *(w for w, truth in TRUTH.items() if truth == code)] for code in (1, 0)
            }
            return when([(is_one_of(lower, each), self.number(code)) for code, each in words.items()])
        if column.kind == "continuous":
            return usable(f"({cell.any_number()})", column, dialect)
        kept = {token.lower() for token in column.kept}
        gap = is_one_of(lower, ["", *(token for token in MISSING_TOKENS if token not in kept)])
        if column.missing:
            gap += f" OR {is_one_of(cell.text(), column.missing)}"
        return when([(gap, "NULL")], cell.text())


class _History:
    """The formulas of one history or detail table, and then the steps that they turned out to need."""

    def __init__(self, derivation: Derivation, table: Related) -> None:
        self.sql, self.table, self.name = derivation, table, derivation.key(table).replace("k", "h")
        self.derived = [each for each in derivation.relations.derived if each.table == table.name]
        self.sums: dict[str, str] = {}  # what is summed over the events, and its name
        self.totals: dict[tuple[str, float], str] = {}  # a sum up to the start of a window, and its name
        self.lasts: dict[str, str] = {}
        self.firsts: list[str] = []  # categories, each of whose levels is an event when it first occurs

    def formula(self, derived: Derived) -> str:
        sql, name, window, rows = self.sql, self.name, derived.window, _count(f"kind = {ROW}")
        cell = sql.alias(derived.column) if derived.column else ""
        known, total = _count(f"{cell} IS NOT NULL"), f"COALESCE({cell}, 0)"

        def within(summed: str) -> str:
            return (
                f"({self.before(summed)} - {self.before(summed, window)})" if window else self.before(summed)
            )

        def rounded(value: str, digits: int = derived.digits) -> str:
            # Not at a half, on which means of round numbers often lie.
            return f"FLOOR(({value}) * {sql.number(10.0**digits)} + 0.5137) / {sql.number(10.0**digits)}"

        match derived.aggregate:
            case "rows":
                return within(rows)
            case "since_first" | "since_last":
                time = f"{name}_{derived.aggregate.removeprefix('since_')}.dated"
                since = f"({name}.m - {time}) / {sql.number(sql.relations.unit)}"
                return when([(f"{self.before(rows)} > 0", since)])
            case "last" if derived.column and sql.relations.column(*derived.column).kind == "continuous":
                self.lasts[cell] = "AVG"  # of rows that share the last time
                return rounded(f"{name}_last.{cell}")
            case "last":
                self.lasts[cell] = "MAX"
                return f"{name}_last.{cell}"
            case "total":
                return rounded(within(total))
            case "mean":
                return rounded(f"{within(total)} / NULLIF({within(known)}, 0)")
            case "trend":
                earlier = f"{self.before(total, window)} / NULLIF({self.before(known, window)}, 0)"
                return rounded(f"{within(total)} / NULLIF({within(known)}, 0) - {earlier}")
            case "spread":
                count, squares = within(known), within(f"COALESCE({cell} * {cell}, 0)")
                deviations = f"({squares} - {within(total)} * {within(total)} / NULLIF({count}, 0))"
                variance = rounded(f"{deviations} / NULLIF({count} - 1, 0)", 2 * derived.digits - 5)
                return f"SQRT(ABS({variance}))"
            case "different":
                self.firsts.append(cell)
                return within(_count(f"kind = {ROW + len(self.firsts)}"))
            case _:
                level = _count(f"{cell} = {sql.dialect.literal(derived.level)}")
                return rounded(f"{within(level)} / NULLIF({within(known)}, 0)", 8)

    def before(self, summed: str, window: float = 0.0) -> str:
        """The running total at the start of a window, or at the moment itself."""
        name = self.sums.setdefault(summed, f"s{len(self.sums)}")
        return f"{self.name}.{self.totals.setdefault((name, window), f't{len(self.totals)}')}"

    def joins(self) -> str:
        sql, table, name = self.sql, self.table, self.name
        rows = self.before(_count(f"kind = {ROW}"))
        running = self._running()
        totals = [
            sql.dialect.as_double(f"MAX(CASE WHEN w = {sql.number(window)} THEN {summed} END)")
            + f" AS {alias}"
            for (summed, window), alias in self.totals.items()
        ]
        by_moment = sql.step("totals", table.name, select(["k", "m", *totals], running) + "\nGROUP BY k, m")
        cutoff, asked = sql.cutoff(table, "r.m"), {each.aggregate for each in self.derived}
        joins = f"\nLEFT JOIN {by_moment} AS {name} ON {name}.k = r.{sql.key(table)} AND {name}.m = {cutoff}"
        if "since_first" in asked:
            text = f"SELECT k, MIN(earliest) AS dated FROM {running} GROUP BY k"
            first = sql.step("first", table.name, text)
            joins += f"\nLEFT JOIN {first} AS {name}_first ON {name}_first.k = {name}.k"
        if asked & {"last", "since_last"}:
            # A key's last row is known by how many rows there are up to it.
            count = self.sums[_count(f"kind = {ROW}")]
            columns = [f"{function}(h.{cell}) AS {cell}" for cell, function in self.lasts.items()]
            source = f"{running} AS e\nJOIN {sql.seen(table)} AS h ON h.k = e.k AND h.dated = e.latest"
            text = select(["e.k", f"e.{count} AS n", "MAX(e.latest) AS dated", *columns], source)
            last = sql.step("last", table.name, f"{text}\nGROUP BY e.k, e.{count}")
            joins += (
                f"\nLEFT JOIN {last} AS {name}_last ON {name}_last.k = {name}.k AND {name}_last.n = {rows}"
            )
        return joins

    def _running(self) -> str:
        """A row for each end of a window, with the running totals up to it."""
        sql, table, none = self.sql, self.table, self.sql.number(None)
        seen, summed = sql.seen(table), ("total", "mean", "trend", "spread", "share")
        cells = sorted({sql.alias(each.column) for each in self.derived if each.aggregate in summed})
        blanks = ["NULL"] * len(cells)
        windows = " UNION ALL ".join(
            f"SELECT {sql.number(window)} AS w" for window in sorted({window for _, window in self.totals})
        )
        events = [
            select(["k", "dated", f"{ROW} AS kind", f"{none} AS m", f"{none} AS w", *cells], seen),
            f"SELECT {', '.join(['k', 'm - w', str(END), 'm', 'w', *blanks])}\n"
            f"FROM {sql.moments(table)} CROSS JOIN ({windows}) AS windows",
            *(
                f"SELECT {', '.join(['k', 'MIN(dated)', str(kind), none, none, *blanks])}\n"
                f"FROM {seen} WHERE {cell} IS NOT NULL GROUP BY k, {cell}"
                for kind, cell in enumerate(self.firsts, ROW + 1)
            ),
        ]
        source = sql.step("events", table.name, "\nUNION ALL ".join(events))
        is_end = _count(f"kind = {END}")
        numbered = (
            f"SELECT e.*, SUM({is_end}) {RUNNING.format('dated, kind')} - {is_end} AS ends FROM {source} AS e"
        )
        dated = when([(f"kind = {ROW}", "dated")])
        columns = [
            "k",
            "ends",
            "MAX(m) AS m",
            "MAX(w) AS w",
            f"MIN({dated}) AS earliest",
            f"MAX({dated}) AS latest",
        ]
        columns += [f"SUM({summed}) AS {alias}" for summed, alias in self.sums.items()]
        text = select(columns, sql.step("numbered", table.name, numbered)) + "\nGROUP BY k, ends"
        running = [f"SUM({alias}) {RUNNING.format('ends')} AS {alias}" for alias in self.sums.values()]
        text = select(["k", "m", "w", "earliest", "latest", *running], sql.step("between", table.name, text))
        return sql.step("running", table.name, text)


def _count(condition: str) -> str:
    return when([(condition, "1")], "0")


def select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"
