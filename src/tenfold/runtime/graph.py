"""Operations as an ONNX graph in double precision, and running that in ONNX Runtime."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from tenfold._version import __version__
from tenfold.arrays import Array
from tenfold.errors import TenfoldError
from tenfold.runtime.onnx_messages import ATTRIBUTE_TYPES, Model, Tensor
from tenfold.runtime.operations import Operation, ancestors
from tenfold.runtime.schema import FeatureBlock, TermCounts

OPSETS = {"": 21, "ai.onnx.ml": 5}  # 5 is the first whose TreeEnsemble works in double precision
DOUBLE, INTEGER, STRING, BOOLEAN, BYTE = 11, 7, 8, 9, 2  # ONNX's numbers for these types
INPUTS = ("columns", "terms", "counts", "vectors", "estimator")
# Below this share of cells that are not zero, stored points stay sparse. A dense product is about this many
# times faster for each cell.
SPARSE_SHARE = 1 / 25

BATCH_CELLS = 500_000  # in the largest matrix of a batch, so that it stays in the processor's cache

_SAME_IN_ONNX = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "minimum": "Min",
    "maximum": "Max",
    "power": "Pow",
    **{name: name.capitalize() for name in ("sqrt", "exp", "log", "sin", "cos", "floor", "round", "relu")},
}
_DOMAINS = {"TreeEnsemble": "ai.onnx.ml", "LabelEncoder": "ai.onnx.ml", "Tokenizer": "com.microsoft"}
_COMPARISONS = {"equal": "Equal", "greater": "Greater", "missing": "IsNaN"}


def tensor(array: Array) -> Any:
    if array.dtype == object:
        return Tensor(dims=array.shape, data_type=STRING, string_data=map(str.encode, array))
    content = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    kind = {"f": DOUBLE, "i": INTEGER, "u": BYTE}[array.dtype.kind]
    return Tensor(dims=array.shape, data_type=kind, raw_data=content)


def _attribute(value: Any) -> tuple[str, Any]:
    match value:
        case int():
            return "i", value
        case str():
            return "s", value.encode()
        case list():
            return "strings", map(str.encode, value)
        case np.ndarray():
            return "ints", value.tolist()
    return "t", value


def _declared(name: str, kind: int, *widths: int | str) -> dict[str, Any]:
    axes = [{"dim_param" if isinstance(size, str) else "dim_value": size} for size in ("rows", *widths)]
    return {"name": name, "type": {"tensor_type": {"elem_type": kind, "shape": {"dim": axes}}}}


def input_name(operation: Operation) -> str:
    number = operation.arrays.get("column", operation.arrays.get("index", ""))
    return f"{operation.name}{number}"


def is_sparse(operation: Operation, columns: int) -> bool:
    return len(operation.arrays["values"]) < SPARSE_SHARE * operation.width * columns


def _reading_in_place(operation: Operation, operations: Sequence[Operation]) -> Operation:
    """Trees name the columns that they test, so these need not be copied out for them."""
    if operation.name != "trees" or (take := operations[operation.inputs[0]]).name != "take":
        return operation
    columns = take.arrays["columns"][operation.arrays["columns"]]
    return replace(operation, inputs=take.inputs, arrays={**operation.arrays, "columns": columns})


class Graph:
    """An ONNX graph as it is built. Values are known by their names."""

    def __init__(self, prefix: str = "v") -> None:
        """No input or output may have a name that is the prefix followed by a number."""
        self.model = Model(
            graph={"name": "tenfold"},
            ir_version=10,
            opset_import=[{"domain": domain, "version": version} for domain, version in OPSETS.items()],
            producer_name="tenfold",
            producer_version=__version__,
        )
        self._prefix = prefix
        self._types: dict[str, int] = {}
        self._casts: dict[tuple[str, int], str] = {}

    def input(self, name: str, kind: int, width: int, about: str = "") -> str:
        self.model.graph.input.add(**_declared(name, kind, width or f"terms of {name}"), doc_string=about)
        self._types[name] = kind
        return name

    def output(self, name: str, value: str, kind: int, *width: int) -> None:
        self.model.graph.node.add(op_type="Identity", input=[self.cast(value, kind)], output=[name])
        self.model.graph.output.add(**_declared(name, kind, *width))

    def constant(self, values: ArrayLike, dtype: Any = np.float64) -> str:
        held = tensor(np.asarray(values, dtype))
        held.name = self._new(held.data_type)
        self.model.graph.initializer.append(held)
        return str(held.name)

    def integers(self, values: ArrayLike) -> str:
        return self.constant(values, np.int64)

    def add(self, operator: str, *inputs: str, kind: int = DOUBLE, **attributes: Any) -> str:
        domain = _DOMAINS.get(operator, "")
        if domain not in {each.domain for each in self.model.opset_import}:
            self.model.opset_import.add(domain=domain, version=1)
        outputs = [self._new(DOUBLE), self._new(kind)] if operator == "TopK" else [self._new(kind)]
        node = self.model.graph.node.add(op_type=operator, input=inputs, output=outputs, domain=domain)
        for key, value in attributes.items():
            field, held = _attribute(value)
            node.attribute.add(name=key, type=ATTRIBUTE_TYPES[field], **{field: held})
        return outputs[-1]

    def cast(self, value: str, kind: int = DOUBLE) -> str:
        if self._types[value] != kind and (value, kind) not in self._casts:
            self._casts[value, kind] = self.add("Cast", value, kind=kind, to=kind)
        return self._casts.get((value, kind), value)

    def reduce(self, operator: str, value: str, axis: int, keep: bool = True) -> str:
        return self.add(operator, value, self.integers([axis]), keepdims=int(keep))

    def reshape(self, value: str, *shape: int) -> str:
        """The first axis stays the rows."""
        return self.add("Reshape", value, self.integers([0, *shape]), kind=self._types[value])

    def render(self, operations: Sequence[Operation], output: int, inputs: Mapping[str, str]) -> str:
        """Adds what the output needs. `inputs` has the value for each `input_name` that is already made."""
        values: dict[int, str] = {}
        made = dict(inputs)
        operations = [_reading_in_place(each, operations) for each in operations]
        for at in ancestors(operations, output, ends=["estimator"]):
            operation = operations[at]
            if operation.name in INPUTS:
                name = input_name(operation)
                values[at] = made[name] = made.get(name) or self.input(name, DOUBLE, operation.width)
            else:
                width = operations[operation.inputs[0]].width if operation.inputs else 0
                values[at] = self._render(operation, [values[each] for each in operation.inputs], width)
        return values[output]

    def _new(self, kind: int) -> str:
        name = f"{self._prefix}{len(self._types)}"
        self._types[name] = kind
        return name

    def _render(self, operation: Operation, inputs: list[str], width: int) -> str:
        """`width` is that of the first input."""
        name, arrays, add, cast = operation.name, operation.arrays, self.add, self.cast
        if name in _SAME_IN_ONNX:
            return add(_SAME_IN_ONNX[name], *map(cast, inputs))
        if name in _COMPARISONS:
            return add(_COMPARISONS[name], *map(cast, inputs), kind=BOOLEAN)
        match name:
            case "constant":
                return self.constant(arrays["values"][None])
            case "square":
                return add("Mul", cast(inputs[0]), cast(inputs[0]))
            case "silu":
                gate = add("Add", self.constant(1), add("Exp", add("Neg", cast(inputs[0]))))
                return add("Div", cast(inputs[0]), gate)
            case "where":
                return add("Where", cast(inputs[0], BOOLEAN), *map(cast, inputs[1:]))
            case "take":
                return self._take(cast(inputs[0]), arrays["columns"])
            case "concat":
                return add("Concat", *map(cast, inputs), axis=1)
            case "sum" | "max" | "log_softmax":
                groups = int(arrays["groups"])
                values = cast(inputs[0]) if groups == 1 else self.reshape(cast(inputs[0]), groups, -1)
                if name != "log_softmax":
                    return self.reduce(f"Reduce{name.capitalize()}", values, -1, keep=groups == 1)
                logs = add("LogSoftmax", values, axis=-1)
                return logs if groups == 1 else self.reshape(logs, -1)
            case "affine":
                return add("Gemm", cast(inputs[0]), *map(self.constant, (arrays["weights"], arrays["bias"])))
            case "lookup":
                return add("Gather", self.constant(arrays["table"]), cast(inputs[0], INTEGER))
            case "embed":
                rows = add("Gather", self.constant(arrays["table"]), cast(inputs[0], INTEGER))
                if len(inputs) == 2:
                    rows = add("MatMul", self.reshape(cast(inputs[1]), 1, -1), rows)
                if len(inputs) == 2 or width == 1:
                    return self.reshape(rows, operation.width)
                return self.reduce("ReduceSum", rows, 1, keep=False)
            case "scatter":
                zeros = add("Expand", self.constant(0), self._shape(cast(inputs[0]), operation.width + 1))
                spread = add(
                    "ScatterElements",
                    zeros,
                    cast(inputs[0], INTEGER),
                    cast(inputs[1]),
                    axis=1,
                    reduction="add",
                )
                return add("Slice", spread, *map(self.integers, ([0], [operation.width], [1])))
            case "nearest":
                count = self.integers([operation.width])
                return add("TopK", cast(inputs[0]), count, kind=INTEGER, axis=1, largest=0)
            case "pick":
                return add("GatherElements", cast(inputs[0]), cast(inputs[1], INTEGER), axis=1)
            case "trees":
                return self._trees(cast(inputs[0]), arrays, operation.width)
        return self._products(operation, cast(inputs[0]), width)

    def _take(self, values: str, columns: Array) -> str:
        """ONNX Runtime's Gather copies one cell at a time, and takes four times as long as these."""
        if (np.diff(columns) == 1).all():
            start, stop = self.integers(columns[:1]), self.integers(columns[-1:] + 1)
            return self.add("Slice", values, start, stop, self.integers([1]))
        places = self.add("Expand", self.integers([columns]), self._shape(values, len(columns)), kind=INTEGER)
        return self.add("GatherElements", values, places, axis=1)

    def _shape(self, values: str, width: int) -> str:
        """Of a matrix with as many rows as these values."""
        rows = self.add("Shape", values, kind=INTEGER, end=1)
        return self.add("Concat", rows, self.integers([width]), kind=INTEGER, axis=0)

    def _trees(self, values: str, trees: Mapping[str, Array], width: int) -> str:
        sides: dict[str, Any] = {}
        targets = np.zeros(len(trees["leaves"]), dtype=np.int64)
        for side, children in (("true", trees["left"]), ("false", trees["right"])):
            sides[f"nodes_{side}nodeids"] = np.where(children < 0, ~children, children)
            sides[f"nodes_{side}leafs"] = (children < 0).astype(int)
        level, owners = trees["roots"], trees["targets"]
        while len(level):  # ONNX asks each leaf, not each tree, for its target
            level, owners = np.append(trees["left"][level], trees["right"][level]), np.tile(owners, 2)
            targets[~level[level < 0]] = owners[level < 0]
            level, owners = level[level >= 0], owners[level >= 0]
        return self.add(
            "TreeEnsemble",
            values,
            n_targets=width,
            tree_roots=trees["roots"],
            nodes_featureids=trees["columns"],
            nodes_splits=tensor(trees["thresholds"]),
            nodes_modes=tensor(np.zeros(len(trees["columns"]), np.uint8)),  # "at most"
            nodes_missing_value_tracks_true=trees["missing_left"],
            leaf_targetids=targets,
            leaf_weights=tensor(trees["leaves"]),
            **sides,
        )

    def _products(self, operation: Operation, rows: str, width: int) -> str:
        """With stored points. A squared distance is a product too, once each side holds its own square."""
        starts, columns, values, scale = (
            operation.arrays[key] for key in ("starts", "columns", "values", "scale")
        )
        owners = np.repeat(np.arange(operation.width), np.diff(starts))
        lengths = np.bincount(owners, values**2, operation.width) * scale
        distances = operation.name == "squared_distances"
        values = values * scale * (-2 if distances else 1)
        own = self.reduce("ReduceSumSquare", rows, 1) if distances else ""
        if not is_sparse(operation, width):
            points = np.zeros((width, operation.width))
            np.add.at(points, (columns, owners), values)
            if distances:
                points = np.vstack([points, np.full(operation.width, scale), lengths])
                ones = self.add("Pow", own, self.constant(0))
                rows = self.add("Concat", rows, own, ones, axis=1)
            return self.add("MatMul", rows, self.constant(points))
        # ONNX has no sparse product, so each point's is the rise of a running sum over its cells.
        cells = self.add("Gather", self.add("Transpose", rows), self.integers(np.append(0, columns)))
        running = self.add(
            "CumSum", self.add("Mul", cells, self.constant(np.append(0, values)[:, None])), self.integers(0)
        )
        ends = [self.add("Gather", running, self.integers(edges)) for edges in (starts[1:], starts[:-1])]
        products = self.add("Transpose", self.add("Sub", *ends))
        if not distances:
            return products
        return self.add(
            "Add",
            self.add("Add", products, self.constant(lengths)),
            self.add("Mul", own, self.constant(scale)),
        )


class Session:
    """Runs the operations that one of them needs, in ONNX Runtime. Threads may share it."""

    def __init__(self, operations: Sequence[Operation], output: int) -> None:
        graph = Graph()
        graph.output("output", graph.render(operations, output, {}), DOUBLE, operations[output].width)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run side by side instead, which keeps the order of sums
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would keep a plan for every size of batch
        options.log_severity_level = 4  # its errors are raised, and need not be printed too
        self._inputs = [each.name for each in graph.model.graph.input]
        content = graph.model.SerializeToString()
        del graph
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        needed = [operations[at] for at in ancestors(operations, output, ends=["estimator"])]
        self._widest = max(_cells_a_row(each, operations) for each in needed)
        self._widest_for_a_term = max((each.width for each in needed if each.name == "embed"), default=1)

    def run(self, block: FeatureBlock, given: Mapping[str, Array]) -> Array:
        """`given` holds the margins of the user's estimators."""
        longest = max((int(np.diff(each.indptr).max()) for each in block.counts.values()), default=0)
        step = max(BATCH_CELLS // max(self._widest, longest * self._widest_for_a_term), 1)
        if len(block) <= step:
            return self._run(block, given, slice(0, len(block)))
        from joblib import cpu_count  # which respects affinity and a container's quota

        batches = [slice(start, start + step) for start in range(0, len(block), step)]
        with ThreadPoolExecutor(min(cpu_count(), len(batches))) as threads:
            return np.concatenate(list(threads.map(partial(self._run, block, given), batches)))

    def _run(self, block: FeatureBlock, given: Mapping[str, Array], rows: slice) -> Array:
        inputs = {"columns": block.values[rows]} | {name: margins[rows] for name, margins in given.items()}
        inputs |= {f"vectors{column}": vectors[rows] for column, vectors in block.vectors.items()}
        for column, counts in block.counts.items():
            inputs[f"terms{column}"], inputs[f"counts{column}"] = _padded(
                counts, rows, len(block.terms[column])
            )
        try:
            return self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
        except Exception as error:  # its errors share no base class
            raise TenfoldError(f"The model cannot run ({str(error)[:200]}). Copy its file again.") from error


def _cells_a_row(operation: Operation, operations: Sequence[Operation]) -> int:
    """The size of the largest matrix that it makes."""
    width = operations[operation.inputs[0]].width if operation.inputs else 0
    if "starts" in operation.arrays and is_sparse(operation, width):
        return max(len(operation.arrays["values"]), operation.width)
    return operation.width * max(width, 1) if operation.name == "embed" else operation.width


def _padded(counts: TermCounts, rows: slice, vocabulary: int) -> tuple[Array, Array]:
    starts = counts.indptr[rows.start : rows.stop + 1]
    lengths, span = np.diff(starts), slice(starts[0], starts[-1])
    used = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    terms, numbers = np.full(used.shape, float(vocabulary)), np.zeros(used.shape)
    terms[used], numbers[used] = counts.indices[span], counts.data[span]
    return terms, numbers
