"""A whole model as one SELECT.

`Formulas` turns each column of each operation into a `Term`. `_Plan` decides which terms become columns of
a chain of CTEs, within an engine's limits. `_Writer` writes each column.
"""

import csv
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from tenfold.data.relations import DATA, Relations
from tenfold.errors import TenfoldError, TenfoldWarning, listing
from tenfold.export.cells import Cell, is_in, usable, when
from tenfold.export.derived import Derivation, derived_aliases, select
from tenfold.export.dialects import Dialect, dialect_named
from tenfold.export.formulas import COMPARISONS, CONDITIONS, READINGS, Formulas, Term, columns_read, in_order
from tenfold.export.inputs import check_exportable
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import FeatureBlock

IMPOSSIBLE = (
    "estimator",
    "squared_distances",
    "dot_products",
    "nearest",
    "relu",
    "silu",
    "terms",
    "counts",
    "vectors",
)
MOST_REPEATED = 2_000_000  # terms written twice to make a query narrower
LARGE_TREE = 300  # in terms; DuckDB plans a sum of larger ones much faster if each is a column
MANY_TESTS = 200_000  # in trees, from which the user is warned of a slow query
CLICKHOUSE_BYTES = 262_144  # its default max_query_size, which a query cannot raise for itself

_OPERATORS = {"add": " + ", "subtract": " - ", "multiply": " * ", "divide": " / ", "or": " OR "}
_FUNCTIONS = {
    "log": "LN({x})",
    "minimum": "LEAST({x})",
    "maximum": "GREATEST({x})",
    **{
        name: f"{name.upper()}({{x}})"
        for name in ("sqrt", "exp", "sin", "cos", "floor", "abs", "power", "coalesce", "lower")
    },
}
_NEVER_COLUMNS = ("literal", *CONDITIONS)  # some engines have no booleans


def sql_text(
    model: FittedModel,
    table: str,
    dialect: str,
    copy: Sequence[str],
    moment: float | None = None,
    reasons: tuple[int, FeatureBlock] | None = None,
) -> str:
    """`moment` is that of all rows, where they share one. `reasons` are a count, and their background."""
    engine, parts = dialect_named(dialect), _table_parts(table)
    _check_operations(model)
    tests = sum(len(each.arrays.get("thresholds", ())) for each in model.program.operations)
    if tests > MANY_TESTS:
        message = f"The trees hold {tests:,} tests, so the query may take minutes to start."
        warnings.warn(f"{message} `--deploy sql` keeps a model short.", TenfoldWarning, stacklevel=2)
    formulas = Formulas(model.schema.columns, model.unknowns)
    with np.errstate(all="ignore"):  # a table also has results for cases that cannot occur
        matrices = formulas.matrices(model.program.operations)
    outputs = formulas.outputs(model, matrices, copy, reasons)
    read = columns_read(term for term in outputs.values() if term.name != "copy")
    if texts := [each.name for each in model.schema.columns if each.kind == "text" and each.name in read]:
        members = [
            name
            for name, at in model.program.members.items()
            if not columns_read(map(formulas.term, matrices[at])).isdisjoint(texts)
        ]
        raise TenfoldError(
            f"SQL cannot read the text in {listing(texts)}, so {listing(members)} cannot be written as SQL. "
            "Compare again with `--deploy sql`, which keeps to what can."
        )
    used = model.relations and model.relations.keeping({*read, *copy})
    aliases = derived_aliases(used) if used else {}
    own = sorted({*read, *copy} - aliases.keys())
    _check_names(own, outputs, engine)
    source = ".".join(map(engine.quoted, parts))
    if used and used.derived:
        source = f"(\n{_derivation(used, engine, parts, moment, own).rows([*aliases.values()])}\n)"
    repeats = [formulas.stand_in, formulas.row] if formulas.stand_in.arguments else []
    plan = _Plan([*outputs.values(), *repeats], engine)
    query = _Writer(engine, [*read, *outputs], aliases).query(source, plan, outputs, repeats)
    _check_query(query, engine)
    return query


def _derivation(
    relations: Relations, dialect: Dialect, parts: Sequence[str], moment: float | None, own: Sequence[str]
) -> Derivation:
    """A related table is looked for beside the rows' table, unless training named its schema."""
    if dialect.name in ("clickhouse", "redshift", "tsql"):
        raise TenfoldError(
            f"tenfold cannot join related tables in {dialect.title}. Use another --dialect, or "
            "`tenfold predict` with `--out-table`."
        )
    places = {
        each.name: [*([each.schema] if each.schema else parts[:-1]), each.name] for each in relations.tables
    }
    sources = {name: ".".join(map(dialect.quoted, each)) for name, each in {DATA: parts, **places}.items()}
    return Derivation(relations, dialect, sources, moment, own)


def _table_parts(table: str) -> list[str]:
    parts = next(csv.reader([table], delimiter="."), []) if '"' in table else table.split(".")
    if not 0 < len(parts) <= 3 or not all(parts):
        raise TenfoldError(
            f'Cannot read --table "{table}". Write it like `--table loans` or `--table sales.loans`, '
            "with double quotes around a part that holds a dot."
        )
    return parts


def _check_operations(model: FittedModel) -> None:
    try:
        check_exportable(model.program, IMPOSSIBLE, "sql")
    except TenfoldError as error:
        places = [int(each.arrays["column"]) for each in model.program.operations if each.name == "terms"]
        if not places:
            raise
        texts = listing(model.schema.columns[at].name for at in places)
        raise TenfoldError(f"SQL cannot read the text in {texts}. {error}") from None


def _check_names(read: Collection[str], written: Collection[str], dialect: Dialect) -> None:
    def confused(names: Collection[str]) -> list[str]:
        keys = {name: name.encode()[: dialect.longest_name] for name in sorted(names)}
        if dialect.ignores_case:
            keys = {name: key.lower() for name, key in keys.items()}
        uses = Counter(keys.values())
        return [name for name, key in keys.items() if uses[key] > 1]

    if names := confused(read):
        raise TenfoldError(
            f"{dialect.title} cannot tell the columns {listing(names)} apart. Rename them, and compare again."
        )
    if names := confused(written):
        message = f"{dialect.title} cannot tell the outputs {listing(names)} apart by name."
        warnings.warn(f"{message} Read them by position.", TenfoldWarning, stacklevel=2)


def _check_query(query: str, dialect: Dialect) -> None:
    if "\0" in query:
        raise TenfoldError(
            "A name or a category holds a NUL character, which SQL cannot. Remove it, and compare again."
        )
    size = len(query.encode())
    if dialect.most_bytes and size > dialect.most_bytes:
        raise TenfoldError(
            f"The query has {size:,} bytes, and {dialect.title} takes {dialect.most_bytes:,} at most. "
            "Deliver a smaller model, as with `--deliver logistic`, or keep fewer columns by `--select`."
        )
    if dialect.name == "clickhouse" and size > CLICKHOUSE_BYTES:
        message = f"ClickHouse takes no query this long by default. Run `SET max_query_size = {2 * size}`"
        warnings.warn(f"{message} first.", TenfoldWarning, stacklevel=2)
    if not dialect.tested:
        message = f"tenfold's queries have never been run on {dialect.title}."
        remedy = "Check this one against `tenfold predict` on some of your rows."
        warnings.warn(f"{message} {remedy}", TenfoldWarning, stacklevel=2)


class _Plan:
    """The terms that each CTE has as columns: those that are used twice, or would be nested too deeply."""

    def __init__(self, outputs: Sequence[Term], dialect: Dialect) -> None:
        self._outputs, self._terms = outputs, in_order(outputs)
        self._most_nesting = dialect.most_nesting
        most, inlined = dialect.most_columns, set[Term]()
        while True:
            savings = self._choose_columns(inlined)
            self.steps = self._steps()
            widest = max([*self.steps, outputs], key=len)
            if len(widest) <= most:
                return
            cheapest = sorted((term for term in widest if term in savings), key=savings.__getitem__)
            if not cheapest or self._size > len(self._terms) * 3 + MOST_REPEATED or widest is outputs:
                raise TenfoldError(
                    f"This model's query needs {len(widest):,} columns at once, and {dialect.title} allows "
                    f"{most:,}. Compare again with `--deploy sql`, or with fewer columns by `--select`."
                )
            inlined.update(cheapest[: max(len(widest) - most, len(cheapest) // 10)])

    def _choose_columns(self, inlined: set[Term]) -> dict[Term, int]:
        """Returns the columns that could be written out at each use instead, and what that would add."""
        self.columns = {term for term in self._terms if term.name in READINGS}
        for term in self._terms:
            if term.name in ("stand_in", "mean"):  # a join and a window, which read only columns
                self.columns.update([term, *term.arguments])
        uses, repeated = Counter(self._outputs), []
        for term in reversed(self._terms):
            if uses[term] > 1 and term.arguments and term.name not in _NEVER_COLUMNS and term not in inlined:
                self.columns.add(term)
                repeated.append(term)
            copies = 1 if term in self.columns else uses[term]
            for each in term.arguments:
                uses[each] += copies
        nesting: dict[Term, int] = {}
        sizes: dict[Term, int] = {}
        for term in self._terms:
            for each in term.arguments if term.name == "add" else ():
                if each.name == "case" and sizes[each] > LARGE_TREE and each not in inlined:
                    self.columns.add(each)
                    repeated.append(each)
            own = 6 if term.name in ("case", "choose") else 4  # places on the stack
            for each in term.arguments:
                if nesting[each] + own > self._most_nesting:
                    self.columns.update(self._nearest_values(each))
            inner = [each for each in term.arguments if each not in self.columns]
            nesting[term] = own + max((nesting[each] for each in inner), default=0) if term.arguments else 0
            if nesting[term] > self._most_nesting:  # a condition, whose values have just become columns
                nesting[term] = own * 3
            sizes[term] = 1 + sum(sizes[each] for each in inner)
        self._size = sum(sizes[term] for term in {*self.columns, *self._outputs})
        return {term: sizes[term] * (uses[term] - 1) for term in repeated}

    def _nearest_values(self, term: Term) -> list[Term]:
        if term.name not in _NEVER_COLUMNS:
            return [term]
        return [value for each in term.arguments for value in self._nearest_values(each)]

    def _steps(self) -> list[list[Term]]:
        """A column is made as early as it can be, and passed on until its last use."""
        made: dict[Term, int] = {}  # the first step that can hold the term
        for term in self._terms:
            made[term] = max((made[each] + (each in self.columns) for each in term.arguments), default=0)
        count = max((made[term] + 1 for term in self.columns), default=0)
        needed = dict.fromkeys(self._outputs, count)  # the last step that writes or reads it
        for term in reversed(self._terms):
            at = made[term] if term in self.columns else needed[term]
            for each in term.arguments:
                needed[each] = max(needed.get(each, 0), at)
        columns = [term for term in self._terms if term in self.columns]
        return [[term for term in columns if made[term] <= at < needed[term]] for at in range(count)]


class _Writer:
    def __init__(self, dialect: Dialect, taken: Collection[str], aliases: Mapping[str, str]) -> None:
        """`taken` are the names of the columns that are read or written. `aliases` are of derived ones."""
        self._aliases = aliases
        self._dialect, self._literal = dialect, dialect.literal
        self._prefix = "v"
        while any(re.fullmatch(f"{self._prefix}[0-9]+", name.lower()) for name in taken):
            self._prefix += "_"
        self._names: dict[Term, str] = {}  # of the columns of the CTEs so far

    def query(self, table: str, plan: _Plan, outputs: Mapping[str, Term], repeats: Sequence[Term]) -> str:
        """One line for each column. `repeats` are the stand-in and the row, if rows are repeated."""
        dialect, steps = self._dialect, []
        source = f"{table} AS t"
        if dialect.name == "postgres" and plan.steps:
            read = (self._aliases.get(name, name) for name in sorted(columns_read(plan.steps[0])))
            source = _without_jit(source, [*map(dialect.quoted, read)])
        prefix = "part" if re.search(r"(?i)\bstep\d", table) else "step"
        for number, terms in enumerate(plan.steps, 1):
            new = [term for term in terms if term not in self._names]
            names = {term: f"{self._prefix}{at}" for at, term in enumerate(new, len(self._names) + 1)}
            columns = [self._names[term] for term in terms if term in self._names]
            columns += [f"{self._write(term)} AS {name}" for term, name in names.items()]
            if repeats and repeats[0] in names:
                source += self._join(repeats[0])
            steps.append(f"{prefix}{number} AS {dialect.step.format(x=select(columns, source))}")
            self._names |= names
            source = f"{prefix}{number}"
        columns = [f"{self._typed(term)} AS {dialect.quoted(name)}" for name, term in outputs.items()]
        query = select(columns, source)
        if repeats:
            query += f"\nWHERE {self._names[repeats[0]]} = 0"
            if dialect.tested:  # a warehouse keeps no order, and SQL Server allows none in a view
                query += f"\nORDER BY {self._names[repeats[1]]}"
        return (f"WITH {', '.join(steps)}\n" if steps else "") + query + dialect.ending + "\n"

    def _join(self, stand_in: Term) -> str:
        """A row with no unknown cell meets one row, and any other meets one for each stand-in."""
        rows = "".join(f" UNION ALL SELECT 1, {at}" for at in range(stand_in.data))
        unknown = self._names[stand_in.arguments[0]]
        return f"\nJOIN (SELECT 0 AS needed, 0 AS stand_in{rows}) AS s ON s.needed = {unknown}"

    def _write(self, term: Term) -> str:
        name = term.name
        if term in self._names:
            return self._names[term]
        if name == "literal":
            return self._literal(term.data)
        if name in READINGS:
            cell = Cell(term.data, self._dialect, self._aliases.get(term.data.name))
            return str(getattr(cell, name)())
        if name in _OPERATORS:
            return _OPERATORS[name].join(map(self._operand, term.arguments))
        match name:
            case "case":
                return self._case(term, None)
            case "choose":
                return self._choose(term.arguments[0], term.data)
            case "row":
                return self._dialect.row_number
            case "stand_in":
                return "s.stand_in"
        first, *others = arguments = [*map(self._write, term.arguments)]
        if name in COMPARISONS:
            return f"{first} {COMPARISONS[name]} {others[0]}"
        match name:
            case "number":
                return usable(first, term.data, self._dialect)
            case "mean":
                return f"AVG({first}) OVER (PARTITION BY {others[0]})"
            case "missing":
                return f"{first} IS NULL"
            case "in" | "not_in":
                return is_in(first, [*map(self._literal, term.data)], name == "in")
        return self._dialect.functions.get(name, _FUNCTIONS[name]).format(x=", ".join(arguments))

    def _operand(self, term: Term) -> str:
        written = self._write(term)
        compound = term.name in _OPERATORS and term.name != "or" and term not in self._names
        return f"({written})" if compound or written.startswith("-") else written

    def _typed(self, term: Term) -> str:
        return self._result(term.data) if term.name == "literal" else self._write(term)

    def _result(self, value: Any) -> str:
        """Where 1e0 is a decimal, one double among the results of a CASE makes them all so."""
        written, dialect = self._literal(value), self._dialect
        return dialect.as_double(written) if type(value) is float and dialect.decimal_literals else written

    def _case(self, case: Term, results: Sequence[Any] | None) -> str:
        """With `results`, the case gives positions among them."""
        *pairs, rest = case.arguments
        branches = [
            (self._write(test), self._write(then) if results is None else self._choose(then, results, False))
            for test, then in zip(pairs[::2], pairs[1::2], strict=True)
        ]
        return when(branches, self._typed(rest) if results is None else self._choose(rest, results))

    def _choose(self, key: Term, results: Sequence[Any], last: bool = True) -> str:
        if key.name == "literal":
            return (self._result if last else self._literal)(results[key.data])
        if key not in self._names and key.name == "case":
            return self._case(key, results)
        if key not in self._names:
            return self._choose(key.arguments[0], [results[slot] for slot in key.data])
        slots = defaultdict(list)
        for slot, result in enumerate(results):
            slots[result].append(str(slot))
        *others, commonest = sorted(slots, key=lambda result: len(slots[result]))
        branches = [(is_in(self._names[key], slots[each]), self._literal(each)) for each in others]
        return when(branches, self._result(commonest)) if others else self._result(commonest)


def _without_jit(source: str, columns: Sequence[str]) -> str:
    """The same rows, of which PostgreSQL's planner expects one, at almost no cost.

    It compiles a query that it expects to be costly, which can take hours, and no query can turn that off.
    A LIMIT of NULL keeps every row, but if it is not a constant the planner counts on a tenth of the rows and
    of the cost. The first branch gives no rows; it keeps a view's cost of starting out of the estimate.
    """
    blanks, cells = (", ".join(f"{start}{name}" for name in columns) for start in ("NULL AS ", "t."))
    rows = (
        f"\n  SELECT {blanks} FROM GENERATE_SERIES(1, {10**10}) WHERE (SELECT FALSE)"
        f"\n  UNION ALL SELECT {cells} FROM {source}\n"
    )
    for _ in range(10):
        rows = f"SELECT * FROM ({rows}) AS t LIMIT (SELECT CAST(NULL AS BIGINT))"
    return f"( -- every row, in a form that PostgreSQL's JIT leaves alone\n{rows}\n) AS t"
