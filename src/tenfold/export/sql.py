"""A whole model as one SELECT.

`_Formulas` turns each column of each operation into a `Term`. `_Plan` decides which terms become columns of
a chain of CTEs, within an engine's limits. `_Writer` builds the sqlglot tree of each column.
"""

import csv
import math
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS, LARGEST_OF_ANY, Column
from tenfold.errors import TenfoldError, TenfoldWarning, listing, suggestion
from tenfold.export.inputs import category_codes, check_exportable, cost_columns, missing_numbers
from tenfold.runtime.model import FittedModel, prediction_columns, side_by_side
from tenfold.runtime.operations import ELEMENTWISE, Operation

try:
    import sqlglot
    from sqlglot import exp
    from sqlglot.dialects.mysql import MySQL
except ImportError:
    raise TenfoldError("Writing SQL needs the `sql` extra. Run `pip install sqlglot`.") from None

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
MOST_COLUMNS = {"postgres": 1600, "sqlite": 2000}  # the engines' own limits
MOST_NESTING = 75  # places on SQLite's parser stack, which has 100, some of them taken by the WITH
MOST_OPERANDS = 50  # of one sum or GREATEST; SQLite allows 127 arguments, and a depth of 1,000
MOST_REPEATED = 2_000_000  # terms written twice to make a query narrower; a rule of thumb
LARGE_TREE = 300  # in terms; DuckDB plans a sum of larger ones much faster if each is a column
MOST_LOOKED_UP = 1000  # by a computed position, which takes a test for each
MANY_TESTS = 200_000  # which take about a minute to write
# PostgreSQL raises an error where a result overflows or underflows, so these keep clear of that.
LARGEST_EXPONENT = 700.0
SMALLEST_SQUARED = 1e-150
SMALLEST_INPUT = 1e-200
SMALLEST_LITERAL = 1e-305

NUMBER_PATTERN = "^[-+]?([0-9]{1,99}[.]?[0-9]{0,99}|[.][0-9]{1,99})([eE][-+]?[0-9]{1,2})?$"
SECONDS_A_DAY = 86_400.0
JULIAN_1970 = 2_440_587.5

_OPERATORS = {"add": exp.Add, "subtract": exp.Sub, "multiply": exp.Mul, "divide": exp.Div}
_COMPARISONS = {"greater": exp.GT, "at_most": exp.LTE, "at_least": exp.GTE, "equal": exp.EQ}
_FUNCTIONS = {
    "sqrt": exp.Sqrt,
    "exp": exp.Exp,
    "log": exp.Ln,
    "sin": exp.Sin,
    "cos": exp.Cos,
    "floor": exp.Floor,
    "abs": exp.Abs,
}
_READINGS = ("copy", "number", "days", "text", "text_number")  # of a column of the table
_NEVER_COLUMNS = ("literal", "missing", "or", "in", "not_in", *_COMPARISONS)  # some engines have no booleans


def sql_text(model: FittedModel, table: str, dialect: str, copy: Sequence[str]) -> str:
    writer = _Writer(dialect, table)
    _check_operations(model)
    tests = sum(len(each.arrays.get("thresholds", ())) for each in model.program.operations)
    if tests > MANY_TESTS:
        message = f"The trees hold {tests:,} tests, so the query may take minutes to write and to start."
        warnings.warn(f"{message} `--deploy sql` keeps a model short.", TenfoldWarning, stacklevel=2)
    formulas = _Formulas(model.schema.columns)
    with np.errstate(all="ignore"):  # a table also has results for cases that cannot occur
        matrices = formulas.matrices(model.program.operations)
    outputs = formulas.outputs(model, matrices[-1], copy)
    read = _columns_read(term for term in outputs.values() if term.name != "copy")
    if texts := [each.name for each in model.schema.columns if each.kind == "text" and each.name in read]:
        members = [
            name
            for name, at in model.program.members.items()
            if not _columns_read(map(formulas.term, matrices[at])).isdisjoint(texts)
        ]
        raise TenfoldError(
            f"SQL cannot read the text in {listing(texts)}, so {listing(members)} cannot be written as SQL. "
            "Compare again with `--deploy sql`, which keeps to what can."
        )
    _check_names({*read, *copy}, outputs, writer.dialect)
    return writer.query(_Plan(list(outputs.values()), writer.dialect), outputs)


def _check_operations(model: FittedModel) -> None:
    try:
        check_exportable(model.program, IMPOSSIBLE, "sql")
    except TenfoldError as error:
        places = [int(each.arrays["column"]) for each in model.program.operations if each.name == "terms"]
        if not places:
            raise
        texts = listing(model.schema.columns[at].name for at in places)
        raise TenfoldError(f"SQL cannot read the text in {texts}. {error}") from None


def _check_names(read: Collection[str], written: Collection[str], dialect: str) -> None:
    def confused(names: Collection[str]) -> list[str]:
        """PostgreSQL keeps 63 bytes of a name, and DuckDB and SQLite ignore the case of A to Z."""
        keys = {name: name.encode() for name in sorted(names)}
        if dialect in ("postgres", "duckdb", "sqlite"):
            keys = {name: key[:63] if dialect == "postgres" else key.lower() for name, key in keys.items()}
        uses = Counter(keys.values())
        return [name for name, key in keys.items() if uses[key] > 1]

    if names := confused(read):
        raise TenfoldError(
            f"{dialect} cannot tell the columns {listing(names)} apart. Rename them, and compare again."
        )
    if names := confused(written):
        message = f"{dialect} cannot tell the outputs {listing(names)} apart by name. Read them by position."
        warnings.warn(message, TenfoldWarning, stacklevel=2)


@dataclass(eq=False, slots=True)
class Term:
    """One value for each row. The arguments of a "case" are conditions and results in turn, then the rest."""

    name: str
    arguments: tuple["Term", ...] = ()
    data: Any = None
    # It is a gap where one of these is NULL. It need not be NULL there, as engines differ on GREATEST.
    gaps: tuple["Term", ...] = ()


@dataclass(eq=False, slots=True)
class Cases:
    """A value that depends on one category, leaf or test alone, so NumPy can work out all its results."""

    key: Term | None  # a "case" that gives a position in `results`; None for a constant
    results: Array


Scalar = Term | Cases


def _cases(key: Term | None, results: Any) -> Cases:
    results = np.atleast_1d(np.asarray(results, float))
    return Cases(None, results[:1]) if (results == results[0]).all() else Cases(key, results)


def _in_order(roots: Iterable[Term]) -> list[Term]:
    """All that the roots depend on, arguments first."""
    done: dict[Term, None] = {}
    waiting = [(root, False) for root in reversed(list(roots))]
    while waiting:
        term, ready = waiting.pop()
        if ready or not term.arguments:
            done[term] = None
        elif term not in done:
            waiting += [(term, True), *((each, False) for each in reversed(term.arguments))]
    return list(done)


def _columns_read(roots: Iterable[Term]) -> set[str]:
    return {term.data.name for term in _in_order(roots) if term.name in _READINGS}


@cache
def _spellings(column: Column) -> dict[str, float]:
    codes = category_codes(column)
    if column.spelling == "date":
        for level in column.levels:
            moment = level if " " in level else f"{level} 00:00:00"
            codes |= dict.fromkeys([moment, moment.replace(" ", "T")], codes[level])
    return {unicodedata.normalize("NFD", text): code for text, code in codes.items()} | codes


class _Formulas:
    """Operations as terms. Equal terms are one object, and those that no output needs are never written."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._made: dict[object, Term] = {}

    def matrices(self, operations: Sequence[Operation]) -> list[list[Scalar]]:
        matrices: list[list[Scalar]] = []
        for operation in operations:
            matrices.append(self._matrix(operation, [matrices[at] for at in operation.inputs]))
        return matrices

    def outputs(
        self, model: FittedModel, probabilities: list[Scalar], copy: Sequence[str]
    ) -> dict[str, Term]:
        """The columns of `tenfold predict`, decided as by `DecisionRule.decide`."""
        rule, count = model.rule, len(probabilities)
        shares = [self.term(each) for each in probabilities]
        every = np.ones((count, count), int) if rule.any_of else np.arange(count)
        columns = prediction_columns(model.target, np.eye(count), every)
        if rule.any_of:
            thresholds = np.broadcast_to(0.5 if rule.thresholds is None else rule.thresholds, count)
            chosen = [self._reaches(*pair, 1) for pair in zip(shares, thresholds.tolist(), strict=True)]
            terms = [term for pair in zip(chosen, shares, strict=True) for term in pair]
        else:
            if rule.threshold is not None:
                positive = int(rule.positive or 0)
                key = self._reaches(shares[positive], rule.threshold, positive)
            else:
                gains = probabilities
                if rule.row_costs:
                    gains = [
                        self._saving(model, probabilities, -rule.row_costs.matrices[..., at])
                        for at in range(count)
                    ]
                elif rule.costs is not None:
                    gains = [self._product(probabilities, savings, 0) for savings in rule.savings.T]
                best = self.term(self._reduce("maximum", gains))
                tests = [self._make("at_least", self.term(gain), best) for gain in gains[:-1]]
                key = self._first(tests, range(count))
            terms = [self._make("choose", key, data=tuple(labels)) for labels in columns[:-count]] + shares
        copied = [self._make("copy", data=Column(name, "text")) for name in dict.fromkeys(copy)]
        empty = [pl.Series(name, []) for name in (*dict.fromkeys(copy), *(each.name for each in columns))]
        return dict(zip(side_by_side(empty, "_input").columns, copied + terms, strict=True))

    def _saving(self, model: FittedModel, probabilities: list[Scalar], factors: Array) -> Scalar:
        """Of one decision, where costs differ by row. `factors` are [fixed or column, true class]."""
        fixed, *parts = (self._product(probabilities, each, 0) for each in factors)
        for at, (column, mean) in enumerate(cost_columns(model)):
            amount = self._column(column)
            known = self._apply("where", self._apply("missing", amount), _cases(None, mean), amount)
            parts[at] = self._apply("multiply", known, parts[at])
        return self._reduce("add", [fixed, *parts])

    def term(self, scalar: Scalar) -> Term:
        if isinstance(scalar, Term):
            return scalar
        results = tuple(None if math.isnan(each) else each for each in scalar.results.tolist())
        if scalar.key is None:
            return self._literal(results[0])
        return self._make("choose", scalar.key, data=results, nullable=None in results)

    def _make(self, name: str, *arguments: Term, data: Any = None, nullable: bool = False) -> Term:
        key = name, arguments, data, type(data), type(data[0]) if type(data) is tuple else None
        if key not in self._made:
            term = self._made[key] = Term(name, arguments, data)
            if nullable:
                term.gaps = (term,)
            elif name not in ("case", "coalesce", *_NEVER_COLUMNS):
                term.gaps = tuple(dict.fromkeys(gap for each in arguments for gap in each.gaps))
        return self._made[key]

    def _literal(self, value: Any) -> Term:
        return self._make("literal", data=value, nullable=value is None)

    def _first(self, conditions: Sequence[Term], results: Iterable[int]) -> Term:
        """The result of the first condition that holds, or else the last result."""
        *literals, rest = map(self._literal, results)
        return self._make("case", *(x for pair in zip(conditions, literals, strict=True) for x in pair), rest)

    def _reaches(self, probability: Term, threshold: float, positive: int) -> Term:
        reached = self._make("at_least", probability, self._literal(threshold))
        return self._first([reached], [positive, 1 - positive])

    def _matrix(self, operation: Operation, inputs: list[list[Scalar]]) -> list[Scalar]:
        name, arrays = operation.name, operation.arrays
        if name in ELEMENTWISE:
            rows = zip(*(each * (operation.width // len(each)) for each in inputs), strict=True)
            return [self._apply(name, *row) for row in rows]
        match name:
            case "columns":
                return [self._column(column) for column in self._columns]
            case "constant":
                return [_cases(None, value) for value in arrays["values"]]
            case "take":
                return [inputs[0][at] for at in arrays["columns"]]
            case "concat":
                return [scalar for each in inputs for scalar in each]
            case "sum" | "max" | "log_softmax":
                size = len(inputs[0]) // int(arrays["groups"])
                groups = [inputs[0][start : start + size] for start in range(0, len(inputs[0]), size)]
                if name == "log_softmax":
                    return [scalar for group in groups for scalar in self._log_softmax(group)]
                return [self._reduce("add" if name == "sum" else "maximum", group) for group in groups]
            case "affine":
                columns = zip(arrays["weights"].T, arrays["bias"], strict=True)
                return [self._product(inputs[0], weights, bias) for weights, bias in columns]
            case "lookup":
                return [self._look_up(each, arrays["table"]) for each in inputs[0]]
            case "embed":
                return [self._embed(table, *inputs) for table in arrays["table"].T]
            case "trees":
                return self._trees(inputs[0], arrays, operation.width)
        raise TenfoldError(f"SQL has no form for this model's {name}. Compare again with `--deploy sql`.")

    def _column(self, column: Column) -> Scalar:
        if column.kind not in KINDS_WITH_LEVELS:
            return self._make("days" if column.kind == "date" else "number", data=column, nullable=True)
        text, new, gap = self._make("text", data=column), len(column.levels), len(column.levels) + 1
        texts: dict[int, list[str]] = defaultdict(list)
        for spelling, code in _spellings(replace(column, name="any")).items():
            texts[gap if math.isnan(code) else int(code)].append(spelling)
        tests = [(self._make("missing", text), gap)]
        tests += [(self._make("in", text, data=tuple(each)), slot) for slot, each in texts.items()]
        # A database may spell 0.5 as 0.50. Past 2 ** 53, a double would merge neighbouring integers.
        numbers = [(each, gap) for each in missing_numbers(column)]
        if column.spelling == "number":
            levels = pl.Series(column.levels, dtype=pl.String).cast(pl.Float64, strict=False)
            numbers += [
                (each, at) for at, each in enumerate(levels) if each is not None and abs(each) < 2**53
            ]
        elif column.spelling == "boolean":
            numbers += [(float(d), at) for at in range(new) for d in "01" if d in texts[at]]
        number = self._make("text_number", data=column)
        tests += [(self._make("equal", number, self._literal(each)), slot) for each, slot in numbers]
        conditions, slots = zip(*tests, strict=True)
        return Cases(self._first(conditions, [*slots, new]), np.append(np.arange(new), [-1, np.nan]))

    def _apply(self, name: str, *scalars: Scalar) -> Scalar:
        """An elementwise operation."""
        tables = [each for each in scalars if isinstance(each, Cases)]
        keys = {each.key for each in tables} - {None}
        if len(tables) == len(scalars) and len(keys) <= 1:
            return _cases(next(iter(keys), None), ELEMENTWISE[name](*(each.results for each in tables)))
        if name == "where":
            return self._where(*scalars)
        first, *others = terms = [self.term(each) for each in scalars]
        neutral = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}.get(name, math.nan)
        if others and others[0].name == "literal" and others[0].data == neutral:
            return scalars[0]
        match name:
            case "missing":
                return self._flag(self._is_gap(first)) if first.gaps else _cases(None, 0)
            case "greater" if (
                first.name == "literal" and (first.data or 0) < -LARGEST_OF_ANY and terms[1].name == "number"
            ):
                return _cases(None, 0)
            case "greater" | "equal":
                return self._flag(self._make(name, *map(self._strict, terms)))
            case "exp":
                raised = self._make("maximum", first, self._literal(-LARGEST_EXPONENT))
                return self._make("exp", self._make("minimum", raised, self._literal(LARGEST_EXPONENT)))
            case "square":
                size = self._make("maximum", self._make("abs", first), self._literal(SMALLEST_SQUARED))
                return self._make("power", size, self._literal(2.0))
            case "round":
                return self._make("floor", self._make("add", first, self._literal(0.5)))
        return self._make(name, *terms)

    def _flag(self, condition: Term) -> Cases:
        return Cases(self._first([condition], [1, 0]), np.arange(2.0))

    def _is_gap(self, term: Term) -> Term:
        return reduce(lambda a, b: self._make("or", a, b), [self._make("missing", gap) for gap in term.gaps])

    def _strict(self, term: Term) -> Term:
        """The same, but certain to be NULL at a gap."""
        if term.gaps in ((), (term,)):
            return term
        return self._make("case", self._is_gap(term), self._literal(None), term, nullable=True)

    def _among(self, key: Term, wanted: Array) -> Term:
        """Whether the key is one of the positions that are `wanted`."""
        if len(key.arguments) == 3 and [each.data for each in key.arguments[1:]] == [1, 0] and wanted[1]:
            return key.arguments[0]
        name, listed = ("in", wanted) if wanted.sum() * 2 <= len(wanted) else ("not_in", ~wanted)
        return self._make(name, key, data=tuple(np.flatnonzero(listed).tolist()))

    def _where(self, test: Scalar, chosen: Scalar, otherwise: Scalar) -> Scalar:
        if isinstance(test, Term):
            return self._where(self._apply("equal", test, _cases(None, 0)), otherwise, chosen)
        if test.key is None or test.results.all():
            return chosen if test.results[0] else otherwise
        condition = self._among(test.key, test.results != 0)
        if isinstance(chosen, Cases) and isinstance(otherwise, Cases):
            results, slots = np.unique(np.append(chosen.results, otherwise.results), return_inverse=True)
            sides = [
                self._make("choose", side.key, data=tuple(own.tolist()))
                if side.key
                else self._literal(int(own[0]))
                for side, own in zip((chosen, otherwise), np.split(slots, [len(chosen.results)]), strict=True)
            ]
            return _cases(self._make("case", condition, *sides), results)
        first, second = self._strict(self.term(chosen)), self.term(otherwise)
        if not (second.gaps and condition is self._is_gap(second)):
            second = self._strict(second)
            return self._make("case", condition, first, second, nullable=bool(first.gaps or second.gaps))
        if second.gaps == (second,):
            return self._make("coalesce", second, first, nullable=bool(first.gaps))
        return self._make("case", condition, first, second, nullable=bool(first.gaps))

    def _reduce(self, name: str, scalars: Sequence[Scalar]) -> Scalar:
        """A sum or a maximum. All that depends on one key is worked out first."""
        by_key: dict[Term | None, Scalar] = {}
        for each in scalars:
            if isinstance(each, Cases):
                by_key[each.key] = self._apply(name, by_key[each.key], each) if each.key in by_key else each
        constant = by_key.pop(None, None)
        parts = [each for each in scalars if isinstance(each, Term)] + list(by_key.values())
        while len(parts) > 1:
            groups = [parts[start : start + MOST_OPERANDS] for start in range(0, len(parts), MOST_OPERANDS)]
            parts = [self._make(name, *map(self.term, each)) if each[1:] else each[0] for each in groups]
        if constant is None:
            return parts[0]
        return self._apply(name, parts[0], constant) if parts else constant

    def _product(self, scalars: Sequence[Scalar], weights: Array, bias: float) -> Scalar:
        used = np.flatnonzero(weights).tolist()
        parts = [self._apply("multiply", scalars[at], Cases(None, weights[at : at + 1])) for at in used]
        return self._reduce("add", [*parts, _cases(None, bias)])

    def _log_softmax(self, scores: Sequence[Scalar]) -> list[Scalar]:
        highest = self._reduce("maximum", scores)
        total = self._reduce("add", [self._apply("exp", self._apply("subtract", x, highest)) for x in scores])
        log = self._apply("log", total)
        return [self._apply("subtract", self._apply("subtract", each, highest), log) for each in scores]

    def _embed(self, table: Array, positions: Sequence[Scalar], weights: Sequence[Scalar] = ()) -> Scalar:
        found: list[Scalar] = [self._look_up(each, table) for each in positions]
        if weights:
            found = [self._apply("multiply", *pair) for pair in zip(found, weights, strict=True)]
        return self._reduce("add", found)

    def _look_up(self, position: Scalar, table: Array) -> Cases:
        if isinstance(position, Cases):
            return _cases(position.key, table.take(position.results.astype(int), mode="wrap"))
        if len(table) > MOST_LOOKED_UP:
            raise TenfoldError(
                "Pairs of categories make arithmetic_boosting too long to be written as SQL. "
                "Compare again with `--deploy sql`, which keeps to what can."
            )
        tests = [self._make("equal", position, self._literal(at)) for at in range(len(table) - 1)]
        return _cases(self._first(tests, range(len(table))), table)

    def _trees(self, columns: Sequence[Scalar], arrays: Mapping[str, Array], width: int) -> list[Scalar]:
        tested, thresholds, missing_left = (
            arrays[key].tolist() for key in ("columns", "thresholds", "missing_left")
        )
        children = np.column_stack([arrays["left"], arrays["right"]]).tolist()

        def goes(node: int, left: bool) -> Term | bool:
            value, threshold = columns[tested[node]], thresholds[node]
            if isinstance(value, Cases):
                wanted = np.where(np.isnan(value.results), missing_left[node], value.results <= threshold)
                if value.key is None or (wanted == wanted[0]).all():
                    return bool(wanted[0] == left)
                return self._among(value.key, wanted == left)
            value = self._strict(value)
            test = Term("at_most" if left else "greater", (value, self._literal(threshold)))
            return (
                Term("or", (test, self._is_gap(value))) if value.gaps and missing_left[node] == left else test
            )

        def subtree(node: int, ranks: Mapping[int, int], leaf: Callable[[float], Any]) -> Term:
            """Only the child with the lower Strahler number is nested, so nesting is logarithmic."""
            parts: list[Term] = []
            while node >= 0:
                left = ranks[children[node][0]] <= ranks[children[node][1]]
                test, nested, node = goes(node, left), children[node][not left], children[node][left]
                if isinstance(test, Term):
                    parts += [test, subtree(nested, ranks, leaf)]
                elif test:
                    node = nested
            last = self._literal(leaf(float(arrays["leaves"][~node])))
            return Term("case", (*parts, last)) if parts else last

        sums: list[list[Scalar]] = [[_cases(None, 0)] for _ in range(width)]
        trees = Counter(arrays["targets"].tolist())
        for root, target in zip(arrays["roots"].tolist(), arrays["targets"].tolist(), strict=True):
            nodes, ranks = [root], dict[int, int]()
            for node in nodes:  # which grows as the tree branches
                nodes += children[node] if node >= 0 else ()
            for node in reversed(nodes):
                low, high = sorted(ranks[child] for child in children[node]) if node >= 0 else (-1, 0)
                ranks[node] = max(high, low + 1)
            if trees[target] > 1:
                sums[target].append(subtree(root, ranks, float))
            else:  # its leaves may be positions in a table
                results = np.unique(arrays["leaves"][[~node for node in nodes if node < 0]])
                slots = {result: slot for slot, result in enumerate(results.tolist())}
                sums[target].append(_cases(subtree(root, ranks, slots.__getitem__), results))
        return [self._reduce("add", each) for each in sums]


class _Plan:
    """The terms that each CTE has as columns: those that are used twice, or would be nested too deeply."""

    def __init__(self, outputs: Sequence[Term], dialect: str) -> None:
        self._outputs, self._terms = outputs, _in_order(outputs)
        most, inlined = MOST_COLUMNS.get(dialect, math.inf), set[Term]()
        while True:
            savings = self._choose_columns(inlined)
            self.steps = self._steps()
            widest = max([*self.steps, outputs], key=len)
            if len(widest) <= most:
                return
            cheapest = sorted((term for term in widest if term in savings), key=savings.__getitem__)
            if not cheapest or self._size > len(self._terms) * 3 + MOST_REPEATED or widest is outputs:
                raise TenfoldError(
                    f"This model's query needs {len(widest):,} columns at once, and {dialect} allows "
                    f"{most:,}. Compare again with `--deploy sql`, or with fewer columns by `--select`."
                )
            inlined.update(cheapest[: max(len(widest) - int(most), len(cheapest) // 10)])

    def _choose_columns(self, inlined: set[Term]) -> dict[Term, int]:
        """Returns the columns that could be written out at each use instead, and what that would add."""
        self.columns = {term for term in self._terms if term.name in _READINGS}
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
                if nesting[each] + own > MOST_NESTING:
                    self.columns.update(self._nearest_values(each))
            inner = [each for each in term.arguments if each not in self.columns]
            nesting[term] = own + max((nesting[each] for each in inner), default=0) if term.arguments else 0
            if nesting[term] > MOST_NESTING:  # a condition, whose values have just become columns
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
    def __init__(self, dialect: str, table: str) -> None:
        known = sorted(each.value for each in sqlglot.Dialects if each.value)
        self.dialect = {"postgresql": "postgres"}.get(dialect.lower(), dialect.lower())
        if self.dialect not in known:
            remedy = suggestion(dialect, known, "--dialect", most=len(known))
            raise TenfoldError(f'--dialect cannot be "{dialect}". {remedy}')
        self._engine = sqlglot.Dialect.get_or_raise(self.dialect)
        self._table = next(csv.reader([table], delimiter="."), []) if '"' in table else table.split(".")
        if not 0 < len(self._table) <= 3 or not all(self._table):
            raise TenfoldError(
                f'Cannot read --table "{table}". Write it like `--table loans` or `--table sales.loans`, '
                "with double quotes around a part that holds a dot."
            )
        self._names: dict[Term, str] = {}  # of the columns of the CTEs so far

    def query(self, plan: _Plan, outputs: Mapping[str, Term]) -> str:
        """One line for each column. sqlglot's own layout would give a forest a million lines."""
        parts = [exp.to_identifier(part, quoted=True) for part in reversed(self._table)]
        source = exp.Table(**dict(zip(("this", "db", "catalog"), parts, strict=False)))
        source.set("alias", exp.TableAlias(this=exp.to_identifier("t")))
        prefix = "part" if self._table[-1].lower().startswith("step") else "step"
        # Otherwise these engines put each column's formula in its place, and the query grows exponentially.
        kept = "MATERIALIZED " if self.dialect in ("duckdb", "postgres", "sqlite") else ""
        steps = []
        for number, terms in enumerate(plan.steps, 1):
            new = [term for term in terms if term not in self._names]
            names = {term: f"v{at}" for at, term in enumerate(new, len(self._names) + 1)}
            columns = [self._write(term) for term in terms if term in self._names]
            columns += [self._write(term).as_(names[term], copy=False) for term in new]
            steps.append(f"{prefix}{number} AS {kept}(\n{self._select(columns, source)}\n)")
            self._names |= names
            source = exp.table_(f"{prefix}{number}")
        columns = [self._typed(term).as_(name, quoted=True, copy=False) for name, term in outputs.items()]
        query = ("WITH " + ", ".join(steps) + "\n") * bool(steps) + self._select(columns, source) + "\n"
        if "\0" in query:
            raise TenfoldError(
                "A name or a category holds a NUL character, which SQL cannot. Remove it, and compare again."
            )
        return query

    def _select(self, columns: Iterable[Any], source: Any) -> str:
        *lines, table = (self._engine.generate(each, copy=False) for each in (*columns, source))
        return "SELECT\n  " + ",\n  ".join(lines) + f"\nFROM {table}"

    def _write(self, term: Term) -> Any:
        name, write = term.name, self._write
        if term in self._names:
            return exp.Column(this=exp.Identifier(this=self._names[term], quoted=False))
        if name == "literal":
            return _literal(term.data)
        if name in _READINGS:
            return self._read(name, term.data)
        if name == "case":
            return self._case(term, None)
        if name == "choose":
            return self._choose(term.arguments[0], term.data)
        if name in _OPERATORS:
            operands = [self._operand(each) for each in term.arguments]
            more = {"typed": True} if name == "divide" else {}  # both are doubles, and need no cast
            return reduce(lambda a, b: _OPERATORS[name](this=a, expression=b, **more), operands)
        first, *others = map(write, term.arguments)
        if name in _COMPARISONS:
            return _COMPARISONS[name](this=first, expression=others[0])
        match name:
            case "missing":
                return exp.Is(this=first, expression=exp.Null())
            case "or":
                return exp.Or(this=first, expression=others[0])
            case "in" | "not_in":
                return _is_in(first, term.data, name == "in")
            case "coalesce":
                return exp.Coalesce(this=first, expressions=others)
            case "power":
                return exp.Pow(this=first, expression=others[0])
            case "minimum" | "maximum":  # sqlglot's own forms repeat their arguments, to even out NULLs
                functions = ("MIN", "MAX") if self.dialect == "sqlite" else ("LEAST", "GREATEST")
                return exp.Anonymous(this=functions[name == "maximum"], expressions=[first, *others])
        return _FUNCTIONS[name](this=first)

    def _operand(self, term: Term) -> Any:
        written = self._write(term)
        return exp.Paren(this=written) if isinstance(written, exp.Binary | exp.Neg) else written

    def _typed(self, term: Term) -> Any:
        return self._result(term.data) if term.name == "literal" else self._write(term)

    def _result(self, value: Any) -> Any:
        """Many engines read 1e0 as a decimal. One double among the results of a CASE makes them all so."""
        plain = type(value) is not float or self.dialect in ("duckdb", "sqlite")
        return _literal(value) if plain else _double(_literal(value))

    def _case(self, case: Term, results: Sequence[Any] | None) -> Any:
        """With `results`, the case gives positions among them."""
        *pairs, rest = case.arguments
        branches = [
            exp.If(
                this=self._write(test),
                true=self._write(then) if results is None else self._choose(then, results, last=False),
            )
            for test, then in zip(pairs[::2], pairs[1::2], strict=True)
        ]
        return exp.Case(
            ifs=branches, default=self._typed(rest) if results is None else self._choose(rest, results)
        )

    def _choose(self, key: Term, results: Sequence[Any], last: bool = True) -> Any:
        if key.name == "literal":
            return (self._result if last else _literal)(results[key.data])
        if key not in self._names and key.name == "case":
            return self._case(key, results)
        if key not in self._names:
            return self._choose(key.arguments[0], [results[slot] for slot in key.data])
        slots = defaultdict(list)
        for slot, result in enumerate(results):
            slots[result].append(slot)
        *others, commonest = sorted(slots, key=lambda result: len(slots[result]))
        branches = [
            exp.If(this=_is_in(self._write(key), slots[each]), true=_literal(each)) for each in others
        ]
        return exp.Case(ifs=branches, default=self._result(commonest)) if others else self._result(commonest)

    def _read(self, reading: str, column: Column) -> Any:
        def cell() -> Any:  # qualified, since SQLite takes an unknown name in quotes for a string
            return exp.Column(this=exp.to_identifier(column.name, quoted=True), table=exp.to_identifier("t"))

        def text() -> Any:
            return exp.Trim(this=exp.Cast(this=cell(), to=exp.DataType.build("text")))

        match reading, self.dialect:
            case "copy", _:
                return cell()
            case "text", _:
                return text()
            case "days", _:
                return self._usable(lambda: _divided(self._seconds(cell()), SECONDS_A_DAY), column)
            case "number", _ if column.spelling == "time":
                if self.dialect not in ("duckdb", "postgres"):
                    raise TenfoldError(
                        f'"{column.name}" holds times, which only the duckdb and postgres dialects can read. '
                        "Store it as a number of seconds, and compare again."
                    )
                span = exp.Cast(this=text(), to=exp.DataType.build("interval"))
                return _double(exp.Extract(this=exp.var("EPOCH"), expression=span))
            case _, "sqlite":  # its CAST makes 0 of any text, but a comparison with one converts only numbers
                fits = exp.Between(
                    this=cell(), low=_double(_literal(-column.limit)), high=_double(_literal(column.limit))
                )
                named = [(_is_in(_double(cell()), [each]), exp.Null()) for each in missing_numbers(column)]
                return _when(*named * (reading == "number"), (fits, _double(cell())))
            case "text_number", "duckdb" | "tsql" | "fabric":
                return _double(text(), exp.TryCast)
            case "text_number", _:
                return _when(
                    (exp.RegexpLike(this=text(), expression=_literal(NUMBER_PATTERN)), _double(text()))
                )
        cast = exp.TryCast if self.dialect == "duckdb" else exp.Cast
        return self._usable(lambda: _double(cell(), cast), column)

    def _usable(self, number: Callable[[], Any], column: Column) -> Any:
        """NULL for NaN, for what is too large, and for what `--missing` named."""
        missing = [] if column.kind == "date" else missing_numbers(column)
        branches: list[tuple[Any, Any]] = [(_is_in(number(), missing), exp.Null())] if missing else []
        if self.dialect == "postgres":
            tiny = exp.LT(this=exp.Abs(this=number()), expression=_literal(SMALLEST_INPUT))
            branches.append(
                (tiny, exp.Mul(this=exp.Sign(this=number()), expression=_literal(SMALLEST_INPUT)))
            )
        return _when(
            *branches, (exp.LTE(this=exp.Abs(this=number()), expression=_literal(column.limit)), number())
        )

    def _seconds(self, moment: Any) -> Any:
        """Since 1970."""
        if self.dialect == "sqlite":  # which keeps milliseconds
            days = exp.Sub(this=exp.func("JULIANDAY", moment), expression=_literal(JULIAN_1970))
            milliseconds = exp.Mul(this=exp.Paren(this=days), expression=_literal(SECONDS_A_DAY * 1000))
            return _divided(exp.Round(this=milliseconds), 1000.0)
        if self.dialect in ("duckdb", "postgres"):
            return exp.TimeToUnix(this=moment)
        end, start = (exp.cast(each, "timestamp") for each in (moment, _literal("1970-01-01 00:00:00")))
        span = {"this": end, "expression": start, "unit": exp.var("SECOND")}
        in_days_only = isinstance(self._engine, MySQL)  # is its DATEDIFF
        return _double(exp.TimestampDiff(**span) if in_days_only else exp.DateDiff(**span, big_int=True))


def _literal(value: Any) -> Any:
    if type(value) is not float:
        return exp.convert(value)
    size = 0.0 if abs(value) < SMALLEST_LITERAL else min(abs(value), 1e305)
    digits = f"{size:.17g}"  # with fewer digits, SQLite may read the next double
    literal = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def _double(value: Any, cast: Any = exp.Cast) -> Any:
    return cast(this=value, to=exp.DataType(this=exp.DataType.Type.DOUBLE))


def _divided(value: Any, divisor: float) -> Any:
    return exp.Div(this=value, expression=_literal(divisor), typed=True)


def _when(*branches: tuple[Any, Any]) -> Any:
    return exp.Case(ifs=[exp.If(this=test, true=result) for test, result in branches])


def _is_in(value: Any, listed: Sequence[Any], wanted: bool = True) -> Any:
    if len(listed) == 1:
        return (exp.EQ if wanted else exp.NEQ)(this=value, expression=_literal(listed[0]))
    test = exp.In(this=value, expressions=[_literal(each) for each in listed])
    return test if wanted else exp.Not(this=exp.Paren(this=test))
