"""A model as formulas: each column of each operation becomes a `Term`, with no regard to any database."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS, LARGEST_OF_ANY, Column
from tenfold.errors import TenfoldError
from tenfold.export.inputs import category_codes, cost_columns, level_values, missing_numbers
from tenfold.runtime.card import Card
from tenfold.runtime.model import FittedModel, prediction_columns, side_by_side
from tenfold.runtime.operations import ELEMENTWISE, Operation
from tenfold.runtime.schema import FeatureBlock
from tenfold.runtime.sums import ROUNDING, ColumnSum, Points
from tenfold.runtime.unknowns import Unknowns

MOST_OPERANDS = 50  # of one sum or GREATEST; SQLite allows 127 arguments, and a depth of 1,000
MOST_LOOKED_UP = 1000  # by a computed position, which takes a test for each
# PostgreSQL raises an error where a result overflows or underflows, so these keep clear of that.
LARGEST_EXPONENT = 700.0
SMALLEST_SQUARED = 1e-150

COMPARISONS = {"greater": ">", "at_most": "<=", "at_least": ">=", "equal": "="}
READINGS = ("copy", "any_number", "plain_number", "days", "text")  # of a column of the table
CONDITIONS = ("missing", "or", "in", "not_in", *COMPARISONS)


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


def in_order(roots: Iterable[Term]) -> list[Term]:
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


def columns_read(roots: Iterable[Term]) -> set[str]:
    return {term.data.name for term in in_order(roots) if term.name in READINGS}


def _spellings(column: Column) -> tuple[dict[str, int], dict[str, int]]:
    """The slots of texts as they are written, and of the rest in lower case: a level's, new, or a gap."""
    new = len(column.levels)
    slots = {
        text: new + 1 if math.isnan(code) else new if code < 0 else int(code)
        for text, code in category_codes(column).items()
    }
    by_word: dict[str, Counter[int]] = defaultdict(Counter)
    for text, slot in slots.items():
        by_word[text.lower()][slot] += 1
    # A word holds in any case only if every case of it was tried.
    caseless = {
        word: found.most_common(1)[0][0]
        for word, found in by_word.items()
        if word.isascii() and word in slots and 2 < found.total() == 2 ** sum(map(str.isalpha, word))
    }
    exact = {text: slot for text, slot in slots.items() if slot != caseless.get(text.lower(), new)}
    return exact, {word: slot for word, slot in caseless.items() if slot != new}


class Formulas:
    """Operations as terms. Equal terms are one object, and those that no output needs are never written."""

    def __init__(self, columns: Sequence[Column], unknowns: Unknowns | None) -> None:
        self._columns, self._unknowns = columns, unknowns
        self._made: dict[object, Term] = {}
        self._unknown: dict[Term, Term] = {}  # for each cell that has stand-ins, when it takes them
        # A row with an unknown cell is repeated for each stand-in. These number the row, and its repeats.
        self.row, self.stand_in = Term("row"), Term("stand_in")

    def matrices(self, operations: Sequence[Operation], columns: Sequence[Scalar] = ()) -> list[list[Scalar]]:
        """`columns` are read in place of the table's."""
        matrices: list[list[Scalar]] = []
        for operation in operations:
            given = list(columns) if operation.name == "columns" else []
            matrices.append(given or self._matrix(operation, [matrices[at] for at in operation.inputs]))
        return matrices

    def outputs(
        self,
        model: FittedModel,
        matrices: list[list[Scalar]],
        copy: Sequence[str],
        reasons: tuple[int, FeatureBlock] | None,
    ) -> dict[str, Term]:
        """The columns of `tenfold predict`, decided as by `DecisionRule.decide`."""
        probabilities = matrices[-1]
        rule, count = model.rule, len(probabilities)
        probabilities = self._averaged(probabilities)
        if model.recalibration:
            probabilities = self.matrices(model.recalibration.operations(model.link), probabilities)[-1]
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
        more, total = dict[str, Term](), ColumnSum.of(model) if reasons else None
        if reasons and total is None:
            raise TenfoldError(
                f"Reasons in SQL need two classes and a sum over the columns, which {model.name} is not. "
                "Use `tenfold predict --reasons`, or compare again with `--deliver scorecard` or `logistic`."
            )
        if points := Points.of(model):
            lines = matrices[points.operation]
            own = [self._of_line(line, [each.points for each in points.card.bins]) for line in lines]
            more["points"] = self.term(self._reduce("add", own))
        if reasons and total:
            refused = self._make("equal", key, self._literal(model.target.positive))
            if points:
                pushes = self._points_lost(points.card, lines, refused)
            else:
                pushes = self._pushes(total, matrices, refused, total.terms(reasons[1]))
            more |= self._strongest(pushes, reasons[0], model, refused)
        columns, terms = [*columns, *(pl.Series(name, []) for name in more)], [*terms, *more.values()]
        copied = [self._make("copy", data=Column(name, "text")) for name in dict.fromkeys(copy)]
        empty = [pl.Series(name, []) for name in (*dict.fromkeys(copy), *(each.name for each in columns))]
        return dict(zip(side_by_side(empty, "_input").columns, copied + terms, strict=True))

    def _averaged(self, probabilities: list[Scalar]) -> list[Scalar]:
        """Over the stand-ins. An unknown cell that no probability depends on needs none."""
        shares = [self.term(each) for each in probabilities]
        tests = [self._unknown[term] for term in in_order(shares) if term in self._unknown]
        if not (tests and self._unknowns):
            return probabilities
        self.stand_in.arguments = (self._first(tests, [1] * len(tests) + [0]),)
        self.stand_in.data = len(self._unknowns.stand_ins)
        return [self._make("mean", each, self.row) if each.arguments else each for each in shares]

    def _of_line(self, line: Scalar, values: Sequence[Any]) -> Term:
        """The value for the row's line of a scorecard."""
        assert isinstance(line, Cases)
        results = tuple(values[int(at)] for at in line.results)
        return self._make("choose", line.key, data=results) if line.key else self._literal(results[0])

    def _points_lost(self, card: Card, lines: list[Scalar], refused: Term) -> dict[str, tuple[Term, Term]]:
        """As `explain.reasons.card_reasons`: each column's push, and its reason."""
        (gained, lost), reasons = card.margins.tolist(), [each.reason for each in card.bins]
        return {
            name: (
                self._make("case", refused, self._of_line(line, lost), self._of_line(line, gained)),
                self._of_line(line, reasons),
            )
            for name, line in zip(card.columns, lines, strict=True)
        }

    def _pushes(
        self, total: ColumnSum, matrices: list[list[Scalar]], refused: Term, background: Array
    ) -> dict[str, tuple[Term, Term]]:
        """As `explain.reasons.decision_reasons`: each column's push, and its reason."""
        parts: dict[int, list[Scalar]] = defaultdict(list)
        for each in total.addends:
            for place, weight, at in zip(each.places, each.weights, each.columns, strict=True):
                parts[at].append(
                    self._apply("multiply", matrices[each.operation][place], _cases(None, weight))
                )
        terms = {at: self.term(self._reduce("add", parts[at])) for at in sorted(parts)}

        def measured(towards: Array, against: Array) -> list[Term]:
            return [
                self._make(
                    "case",
                    refused,
                    self._make("subtract", term, self._literal(float(towards[at]))),
                    self._make("subtract", self._literal(float(against[at])), term),
                )
                for at, term in terms.items()
            ]

        usual = measured(background.mean(axis=0), background.mean(axis=0))
        some = self._make("greater", self.term(self._reduce("maximum", usual)), self._literal(ROUNDING))
        pairs = zip(terms, usual, measured(background.min(axis=0), background.max(axis=0)), strict=True)
        return {
            self._columns[at].name: (self._make("case", some, *pair), self._literal(self._columns[at].name))
            for at, *pair in pairs
        }

    def _strongest(
        self, columns: Mapping[str, tuple[Term, Term]], count: int, model: FittedModel, refused: Term
    ) -> dict[str, Term]:
        """As `Reasons.strongest`. Each round takes the largest push, and sets it to 0."""
        texts, blank = model.reason_texts, self._literal(None)
        pushes, reasons, sizes = [push for push, _ in columns.values()], {}, {}
        names = [
            self._make("case", refused, self._literal(texts[name]), reason) if name in texts else reason
            for name, (_, reason) in columns.items()
        ]
        for place in range(1, count + 1):
            best = self.term(self._reduce("maximum", pushes))
            none = self._make("at_most", best, self._literal(ROUNDING))
            tests = [self._make("at_least", push, best) for push in pushes[:-1]]
            key = self._first([none, *tests], range(-1, len(pushes)))
            chosen = [self._make("equal", key, self._literal(at)) for at in range(len(pushes))]
            branches = (each for pair in zip(chosen, names, strict=True) for each in pair)
            reasons[f"reason_{place}"] = self._make("case", *branches, blank)
            sizes[f"contribution_{place}"] = self._make("case", none, blank, best)
            if place <= len(pushes):
                pairs = zip(chosen, pushes, strict=True)
                pushes = [self._make("case", test, self._literal(0), push) for test, push in pairs]
        return reasons | sizes if model.card else reasons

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
            elif name not in ("case", "coalesce", *CONDITIONS):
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
                return [self._known(at, self._column(column)) for at, column in enumerate(self._columns)]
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
        if column.kind == "date":
            return self._make("days", data=column, nullable=True)
        if column.kind not in KINDS_WITH_LEVELS:
            return self._make("number", self._make("any_number", data=column), data=column, nullable=True)
        text, new, gap = self._make("text", data=column), len(column.levels), len(column.levels) + 1
        tests = [(self._make("missing", text), gap)]
        for value, slots in zip((text, self._make("lower", text)), _spellings(column), strict=True):
            texts = defaultdict(list)
            for spelling, slot in slots.items():
                texts[slot].append(spelling)
            tests += [(self._make("in", value, data=tuple(each)), slot) for slot, each in texts.items()]
        # A database may spell 0.5 as 0.50, and a day as its midnight.
        reading = {"number": "any_number", "date": "days"}.get(column.spelling, "plain_number")
        values = [("plain_number", each, gap) for each in missing_numbers(column)]
        values += [(reading, each, slot) for each, slot in level_values(column).items()]
        tests += [
            (self._make("equal", self._make(name, data=column), self._literal(each)), slot)
            for name, each, slot in values
        ]
        conditions, found = zip(*tests, strict=True)
        return Cases(self._first(conditions, [*found, new]), np.append(np.arange(new), [-1, np.nan]))

    def _known(self, at: int, cell: Scalar) -> Scalar:
        """The cell, or its stand-in where it is unknown."""
        unknowns = self._unknowns
        if unknowns is None or not (at in unknowns.gaps or at in unknowns.levels):
            return cell
        stand_ins = [row[at] for row in unknowns.stand_ins]
        if isinstance(cell, Term):
            known = self._make("coalesce", cell, self._make("choose", self.stand_in, data=tuple(stand_ins)))
            self._unknown[known] = self._is_gap(cell)
            return known
        assert cell.key is not None
        wanted = np.zeros(len(cell.results), bool)
        wanted[-2:] = at in unknowns.levels, at in unknowns.gaps
        test = self._among(cell.key, wanted)
        other = self._make("choose", self.stand_in, data=tuple(map(int, stand_ins)))
        known = self._make("case", test, other, cell.key)
        self._unknown[known] = test
        return Cases(known, cell.results)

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
                first.name == "literal"
                and (first.data or 0) < -LARGEST_OF_ANY
                and terms[1].name in ("number", "coalesce")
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
