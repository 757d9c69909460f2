"""A fitted model as data: a list of operations on matrices of doubles, with a row for each row to predict.

Encoders and learners build `Node`s, `flatten` turns those into the list, and the model file, the ONNX graph
and SQL each render the list. docs/model-file.md defines every operation.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tenfold.arrays import Array

PADDED = 0  # the width of a text's terms, which is that of the longest text in the batch
MOST_WIDTH = 2**26
MOST_DEPTH = 10_000  # ONNX Runtime reads a tree by recursion

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "equal": np.equal,
    "greater": np.greater,
    "power": np.power,
    "missing": np.isnan,
    "square": np.square,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "round": np.rint,
    "relu": lambda values: np.maximum(values, 0),
    "silu": lambda values: values / (1 + np.exp(-values)),
    "where": np.where,
}
_POINTS = {"starts": "i1", "columns": "i1", "values": "f1", "scale": "f0"}
_NODES = {"columns": "i1", "thresholds": "f1", "missing_left": "i1", "left": "i1", "right": "i1"}
# The numbers of inputs that each operation may have, and its arrays: integer or float, and their dimensions.
SIGNATURES: dict[str, tuple[Sequence[int], dict[str, str]]] = {
    **{name: ([getattr(function, "nin", 1)], {}) for name, function in ELEMENTWISE.items()},
    "where": ([3], {}),
    "columns": ([0], {"width": "i0"}),
    "terms": ([0], {"column": "i0"}),
    "counts": ([0], {"column": "i0"}),
    "vectors": ([0], {"column": "i0", "width": "i0"}),
    "constant": ([0], {"values": "f1"}),
    "take": ([1], {"columns": "i1"}),
    "concat": (range(2, MOST_WIDTH), {}),
    "sum": ([1], {"groups": "i0"}),
    "max": ([1], {"groups": "i0"}),
    "log_softmax": ([1], {"groups": "i0"}),
    "affine": ([1], {"weights": "f2", "bias": "f1"}),
    "lookup": ([1], {"table": "f1"}),
    "embed": ([1, 2], {"table": "f2"}),
    "scatter": ([2], {"width": "i0"}),
    "trees": ([1], _NODES | {"leaves": "f1", "roots": "i1", "targets": "i1"}),
    "squared_distances": ([1], _POINTS),
    "dot_products": ([1], _POINTS),
    "nearest": ([1], {"count": "i0"}),
    "pick": ([2], {}),
    "estimator": ([0, 1], {"index": "i0", "classes": "i1"}),
}


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    inputs: tuple[int, ...]  # positions of earlier operations
    arrays: Mapping[str, Array]
    width: int


def output_width(name: str, widths: Sequence[int], arrays: Mapping[str, Array]) -> int:
    """Raises ValueError unless the operation is well formed. Building and loading both pass through here."""
    require(name in SIGNATURES, "an operation is unknown")
    counts, wanted = SIGNATURES[name]
    found = {key: f"{array.dtype.kind}{array.ndim}" for key, array in arrays.items()}
    require(len(widths) in counts and found == wanted, f"{name} has the wrong inputs or arrays")
    for array in arrays.values():
        gaps_allowed = name in ("constant", "lookup")
        require((np.isfinite(array) | (gaps_allowed & np.isnan(array))).all(), f"{name} holds a non-number")
    width = _width(name, widths, arrays)
    require(width <= MOST_WIDTH, f"{name} is too wide")
    require(width > 0 or name in ("terms", "counts", "lookup", *ELEMENTWISE), f"{name} has no columns")
    return width


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _width(name: str, widths: Sequence[int], arrays: Mapping[str, Array]) -> int:
    misfit = f"the shapes of {name} do not fit"
    if name in ELEMENTWISE:
        require(len(set(widths) - {1}) <= 1, misfit)
        return next((width for width in widths if width != 1), 1)
    match name, widths:
        case "terms" | "counts", _:
            return PADDED
        case "columns" | "vectors", _:
            return int(arrays["width"])
        case "estimator", _:
            require(PADDED not in widths, misfit)
            return len(arrays["classes"])
        case "constant", _:
            return len(arrays["values"])
        case "take", [width]:
            require(_within(arrays["columns"], width), misfit)
            return len(arrays["columns"])
        case "concat", _:
            require(PADDED not in widths, misfit)
            return sum(widths)
        case "sum" | "max" | "log_softmax", [width]:
            groups = int(arrays["groups"])
            require(groups == 1 or (0 < groups <= width and width % groups == 0), misfit)
            return width if name == "log_softmax" else groups
        case "affine", [width]:
            require(width and arrays["weights"].shape == (width, len(arrays["bias"])), misfit)
            return len(arrays["bias"])
        case "lookup", [width]:
            require(arrays["table"].size, misfit)
            return width
        case "embed", [width, *_]:
            table = arrays["table"]
            require(len(set(widths)) == 1 and len(table) and width * table.shape[1] <= MOST_WIDTH, misfit)
            return table.shape[1]
        case "scatter", [width, other]:
            require(width == other, misfit)
            return int(arrays["width"])
        case "trees", [width]:
            _check_trees(arrays, width)
            return int(arrays["targets"].max()) + 1
        case "nearest", [width]:
            require(arrays["count"] <= width, misfit)
            return int(arrays["count"])
        case "pick", [_, width]:
            return width
    starts, columns = arrays["starts"], arrays["columns"]
    ends_fit = len(starts) and starts[0] == 0 and starts[-1] == len(columns) == len(arrays["values"])
    require(ends_fit and (starts[:-1] <= starts[1:]).all() and widths[0], misfit)
    require(_within(columns, widths[0]), misfit)
    return len(starts) - 1


def _within(positions: Array, size: int) -> bool:
    return bool(((positions >= 0) & (positions < size)).all())


def _check_trees(trees: Mapping[str, Array], width: int) -> None:
    nodes, roots, leaves = len(trees["columns"]), trees["roots"], len(trees["leaves"])
    lengths_fit = all(len(trees[key]) == nodes for key in _NODES) and 0 < len(roots) == len(trees["targets"])
    require(lengths_fit and _within(roots, nodes), "the shapes of trees do not fit")
    require(_within(trees["columns"], width), "a tree tests a column that does not exist")
    require(
        _within(trees["targets"], len(roots)) and _within(trees["missing_left"], 2), "a tree is malformed"
    )
    children = np.column_stack([trees["left"], trees["right"]])
    once_each = np.array_equal(np.sort(np.append(children, roots)), np.arange(-leaves, nodes))
    require(once_each, "a node of a tree has no parent, or several")
    level, reached = roots, 0
    for _ in range(MOST_DEPTH):
        reached += len(level)
        level = children[level].ravel()
        if not len(level := level[level >= 0]):
            break
    require(reached == nodes, "a tree has a cycle, or is too deep")


class Node:
    """An operation's result while a model is being stated. Arithmetic on it adds operations."""

    __array_ufunc__ = None  # so that `array * node` comes here

    def __init__(self, name: str, *inputs: "Node | ArrayLike", **arrays: ArrayLike) -> None:
        self.name = name
        self.inputs = [each if isinstance(each, Node) else constant(each) for each in inputs]
        kinds = SIGNATURES[name][1]
        self.arrays = {
            key: np.asarray(array, np.int64 if kinds[key][0] == "i" else np.float64)
            for key, array in arrays.items()
        }
        self.width: int = output_width(name, [each.width for each in self.inputs], self.arrays)

    def __add__(self, other: "Node | ArrayLike") -> "Node":
        return self if _is_all(other, 0, self.width) else Node("add", self, other)

    def __mul__(self, other: "Node | ArrayLike") -> "Node":
        return self if _is_all(other, 1, self.width) else Node("multiply", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Node | ArrayLike") -> "Node":
        return Node("subtract", self, other)

    def __rsub__(self, other: ArrayLike) -> "Node":
        return Node("subtract", other, self)

    def __truediv__(self, other: "Node | ArrayLike") -> "Node":
        return Node("divide", self, other)

    def __rtruediv__(self, other: ArrayLike) -> "Node":
        return Node("divide", other, self)

    def __floordiv__(self, other: float) -> "Node":
        return Node("floor", self / other)

    def __mod__(self, other: float) -> "Node":
        return self - self // other * other

    def __gt__(self, other: "Node | ArrayLike") -> "Node":
        return Node("greater", self, other)

    def __lt__(self, other: "Node | ArrayLike") -> "Node":
        return Node("greater", other, self)

    def __getitem__(self, columns: Any) -> "Node":
        columns = np.atleast_1d(np.arange(self.width)[columns])
        if self.name == "take":
            return self.inputs[0][self.arrays["columns"][columns]]
        return self if np.array_equal(columns, np.arange(self.width)) else Node("take", self, columns=columns)

    def log(self) -> "Node":
        return Node("log", self)

    def exp(self) -> "Node":
        return Node("exp", self)

    def at_least(self, low: ArrayLike) -> "Node":
        return Node("maximum", self, low)

    def clip(self, low: ArrayLike, high: ArrayLike) -> "Node":
        return Node("minimum", self.at_least(low), high)

    def missing(self) -> "Node":
        return Node("missing", self)

    def filled(self, values: ArrayLike) -> "Node":
        return Node("where", self.missing(), values, self)

    def sum(self, groups: int = 1) -> "Node":
        return self if self.width == groups else Node("sum", self, groups=groups)

    def log_softmax(self, groups: int = 1) -> "Node":
        return Node("log_softmax", self, groups=groups)

    def sigmoid(self) -> "Node":
        return 1 / (1 + (self * -1).exp())

    def affine(self, weights: ArrayLike, bias: ArrayLike = 0) -> "Node":
        return Node("affine", self, weights=weights, bias=np.broadcast_to(bias, np.shape(weights)[1:]))

    def for_each_row(self, values: ArrayLike) -> "Node":
        """The same values in every row. A constant alone has one row."""
        return Node("add", self[0].missing() * 0, values)


def constant(values: ArrayLike) -> Node:
    return Node("constant", values=np.atleast_1d(values))


def concat(nodes: Sequence[Node]) -> Node:
    return nodes[0] if len(nodes) == 1 else Node("concat", *nodes)


def total(nodes: Sequence[Node]) -> Node:
    return sum(nodes[1:], nodes[0])


def _is_all(other: Any, value: float, width: int) -> bool:
    return (
        not isinstance(other, Node) and np.size(other) in (1, width) and bool(np.all(np.equal(other, value)))
    )


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root, and `left` is negative at a leaf. A value up to the threshold goes left."""

    left: Array
    right: Array
    columns: Array
    thresholds: Array
    values: Array  # for every node; only those of the leaves are used
    missing_left: Array | bool = False
    target: int = 0  # the column of the result that it adds to


def sum_of_trees(trees: Sequence[Tree], take: Callable[[Array], Node]) -> Node:
    """`take` gives the columns that the trees test, from their positions."""
    trees = [tree if tree.left[0] >= 0 else _as_a_test(tree) for tree in trees]
    left, right, columns, thresholds, values = (
        np.concatenate([getattr(tree, field) for tree in trees])
        for field in ("left", "right", "columns", "thresholds", "values")
    )
    missing_left = np.concatenate([np.full(len(tree.left), tree.missing_left) for tree in trees])
    sizes, splits = [len(tree.left) for tree in trees], left >= 0
    roots = np.cumsum(sizes) - sizes
    numbers, starts = np.where(splits, splits.cumsum() - 1, -(~splits).cumsum()), roots.repeat(sizes)[splits]
    arrays: dict[str, Any] = {
        "columns": columns[splits],
        "thresholds": thresholds[splits].clip(-1e300, 1e300),
        "missing_left": missing_left[splits],
        "left": numbers[starts + left[splits]],
        "right": numbers[starts + right[splits]],
        "leaves": values[~splits],
        "roots": numbers[roots],
        "targets": [tree.target for tree in trees],
    }
    used, arrays["columns"] = np.unique(arrays["columns"], return_inverse=True)
    return Node("trees", take(used), **arrays)


def _as_a_test(leaf: Tree) -> Tree:
    """A lone leaf is stated as a test whose two sides agree."""
    sides, zeros = np.array([[1, -1, -1], [2, -1, -1]]), np.zeros(3, dtype=int)
    return Tree(sides[0], sides[1], zeros, zeros, leaf.values[zeros], target=leaf.target)


def bins(values: Node, cuts: Sequence[Array]) -> Node:
    """Each value's interval among its column's cuts, by a binary search. A value on a cut belongs below."""
    trees = []
    for column, sorted_cuts in enumerate(cuts):
        spans, rows = [(0, len(sorted_cuts))], []
        for low, high in spans:  # which grows as the search branches
            middle = (low + high) // 2
            rows.append((len(spans), sorted_cuts[middle], 0) if low < high else (-1, 0, low))
            if low < high:
                spans += [(low, middle), (middle + 1, high)]
        left, thresholds, numbers = map(np.array, zip(*rows, strict=True))
        trees.append(Tree(left, left + 1, np.full(len(left), column), thresholds, numbers, target=column))
    return Node("where", values.missing(), np.nan, sum_of_trees(trees, values.__getitem__))


def flatten(outputs: Sequence[Node]) -> tuple[tuple[Operation, ...], list[int]]:
    """The operations in order, and where each output is among them. Equal operations become one."""
    operations: list[Operation] = []
    by_node: dict[Node, int] = {}
    by_content: dict[object, int] = {}
    waiting = list(reversed(outputs))
    while waiting:
        node = waiting[-1]
        if lacking := [each for each in node.inputs if each not in by_node]:
            waiting += reversed(lacking)
        elif waiting.pop() not in by_node:
            inputs = tuple(by_node[each] for each in node.inputs)
            digests = ((each.shape, hashlib.sha256(each.tobytes()).digest()) for each in node.arrays.values())
            by_node[node] = by_content.setdefault((node.name, inputs, *digests), len(operations))
            if by_node[node] == len(operations):
                operations.append(Operation(node.name, inputs, node.arrays, node.width))
    return tuple(operations), [by_node[node] for node in outputs]


def ancestors(operations: Sequence[Operation], output: int, ends: Sequence[str] = ()) -> list[int]:
    """What an operation depends on, in order and with itself last, going no further back than `ends`."""
    needed = {output}
    for at in range(output, -1, -1):
        if at in needed and operations[at].name not in ends:
            needed.update(operations[at].inputs)
    return sorted(needed)
