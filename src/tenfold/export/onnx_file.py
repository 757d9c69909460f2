"""A whole model as one ONNX file: the table's columns in, the decision and the probabilities out."""

import json
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from tenfold.data.columns import KINDS_WITH_LEVELS, SECONDS_A_DAY, Column
from tenfold.export.inputs import (
    PLAIN_NUMBER,
    SPACES,
    category_codes,
    check_exportable,
    cost_columns,
    level_values,
    missing_days,
    missing_numbers,
)
from tenfold.export.tokenizer import column_patterns, tokenizer
from tenfold.runtime.graph import BOOLEAN, DOUBLE, INTEGER, STRING, Graph, tensor
from tenfold.runtime.model import FittedModel
from tenfold.runtime.operations import PADDED
from tenfold.runtime.schema import NGRAM_SIZES
from tenfold.runtime.unknowns import Unknowns

PADDING = "\x1f"  # the unit separator, which is in no n-gram of a name
MEANINGS = {
    "continuous": "A number, or NaN for a gap.",
    "date": "Seconds since 1970 in UTC, or NaN for a gap.",
    **dict.fromkeys(
        KINDS_WITH_LEVELS,
        'One of the levels, or "" for a gap. Any other text is a new category. Normalize it to NFC. '
        "Write a number with no unit or separator, and a date in ISO 8601. The graph trims white space.",
    ),
    "text": 'The terms of the text, padded with "". The metadata "tokenizer" says how to find them.',
    "vectors": 'The vector of the text, trimmed and in NFC, or of "" for a gap. The metadata "embedding" '
    "names the encoder, and gives its prefix, most tokens and pooling. Scale the vector to length 1.",
}


def onnx_bytes(model: FittedModel) -> bytes:
    operations, features, costs = model.program.operations, model.schema.columns, cost_columns(model)
    columns = [*features, *(each for each, _ in costs if all(each.name != other.name for other in features))]
    check_exportable(model.program, ["estimator"], "onnx")
    embedded = {int(each.arrays["column"]): each.width for each in operations if each.name == "vectors"}
    names = _input_names([column.name for column in columns], ("prediction", "probabilities"))
    vector_names = _input_names([f"{columns[at].name}_vector" for at in embedded], names)
    prefix = "v"
    while any(name.startswith(prefix) for name in names):
        prefix += "_"
    graph = Graph(prefix)
    values, inputs = [], {}
    for at, (column, name) in enumerate(zip(columns, names, strict=True)):
        if column.kind == "text":
            tokens = graph.input(name, STRING, PADDED, MEANINGS["text"])
            length, inputs[f"terms{at}"], inputs[f"counts{at}"] = _text(graph, tokens, model.schema.terms[at])
            values.append(length)
        elif column.kind in KINDS_WITH_LEVELS:
            values.append(_category(graph, column, level := _trimmed(graph, name, column)))
            if at in model.schema.terms:
                ngrams = _ngrams(graph, level, values[-1])
                _, inputs[f"terms{at}"], inputs[f"counts{at}"] = _text(graph, ngrams, model.schema.terms[at])
        else:
            values.append(_number(graph, column, name))
    for (at, width), name in zip(embedded.items(), vector_names, strict=True):
        inputs[f"vectors{at}"] = graph.input(name, DOUBLE, width, MEANINGS["vectors"])
    inputs["columns"] = graph.add("Concat", *values[: len(features)], axis=1)
    run = partial(graph.render, operations, len(operations) - 1)
    probabilities = _averaged(graph, model.unknowns, inputs, run) if model.unknowns else run(inputs)
    if model.recalibration:
        steps = model.recalibration.operations(model.link)
        probabilities = graph.render(steps, len(steps) - 1, {"columns": probabilities})
    by_name = {column.name: value for column, value in zip(columns, values, strict=True)}
    _add_prediction(graph, probabilities, model, [(by_name[each.name], mean) for each, mean in costs])
    graph.output("probabilities", probabilities, DOUBLE, len(model.target.classes))

    metadata: dict[str, Any] = {
        "model": model.name,
        "task": model.target.kind,
        "classes": model.target.names,
        "rule": model.rule.to_json(),
        "inputs": [
            {"name": name, "column": each.name, "kind": each.kind, "meaning": MEANINGS[each.kind]}
            | ({"levels": each.levels} if each.kind in KINDS_WITH_LEVELS else {})
            | (column_patterns(each) if each.kind == "text" else {})
            | ({"meaning": "seconds; a gap is NaN"} if each.spelling == "time" else {})
            for each, name in zip(columns, names, strict=True)
        ],
    }
    metadata["inputs"] += [
        {"name": name, "column": columns[at].name, "kind": "vectors", "meaning": MEANINGS["vectors"]}
        for at, name in zip(embedded, vector_names, strict=True)
    ]
    if any(column.kind == "text" for column in columns):
        metadata["tokenizer"] = tokenizer()
    if model.schema.embedding:
        metadata["embedding"] = asdict(model.schema.embedding.without_folder())
        del metadata["embedding"]["folder"]
    for key, value in metadata.items():
        graph.model.metadata_props.add(key=key, value=json.dumps(value))
    return bytes(graph.model.SerializeToString())


def _input_names(wanted: list[str], taken: Collection[str]) -> list[str]:
    """ONNX lets no input share its name with an output, or with another input."""
    names = []
    for own in wanted:
        name = own
        while name in taken or (name != own and name in wanted):
            name += "_input"
        names.append(name)
    return names


def _encoded(graph: Graph, texts: str, codes: dict[str, float], otherwise: float) -> str:
    return graph.add(
        "LabelEncoder",
        texts,
        keys_strings=list(codes),
        values_tensor=tensor(np.array(list(codes.values()), dtype=float)),
        default_tensor=tensor(np.array([otherwise], dtype=float)),
    )


def _averaged(
    graph: Graph, unknowns: Unknowns, inputs: Mapping[str, str], run: Callable[[Mapping[str, str]], str]
) -> str:
    """As `Unknowns.probabilities` does. The repeats of rows with an unknown cell run after all the rows."""
    add, integers, values = graph.add, graph.integers, inputs["columns"]
    test, count = partial(add, kind=BOOLEAN), partial(add, kind=INTEGER)
    repeats, width = np.shape(unknowns.stand_ins)
    gaps, levels = (
        graph.cast(integers(np.isin(np.arange(width), each)), BOOLEAN)
        for each in (unknowns.gaps, unknowns.levels)
    )
    new = test("Less", values, graph.constant(0))
    unknown = test("Or", test("And", test("IsNaN", values), gaps), test("And", new, levels))
    wanted = graph.cast(graph.reduce("ReduceMax", graph.cast(unknown), 1, keep=False), BOOLEAN)
    rows = count("Transpose", count("NonZero", wanted))  # in one column
    filled = add(
        "Where",
        test("Gather", unknown, rows),
        graph.constant(unknowns.stand_ins),
        add("Gather", values, rows),
    )
    copies = count("Reshape", count("Tile", rows, integers([1, repeats])), integers([-1]))
    more = {name: add("Gather", value, copies) for name, value in inputs.items() if name != "columns"}
    more["columns"] = add("Reshape", filled, integers([-1, width]))
    every = graph.cast(run({name: add("Concat", inputs[name], more[name], axis=0) for name in inputs}))
    height = count("Shape", values, end=1)
    own, others = add("Slice", every, integers([0]), height), add("Slice", every, height, integers([2**62]))
    shape = count("Concat", integers([-1, repeats]), count("Shape", every, start=1), axis=0)
    return add(
        "ScatterND", own, rows, graph.reduce("ReduceMean", add("Reshape", others, shape), 1, keep=False)
    )


def _trimmed(graph: Graph, name: str, column: Column) -> str:
    """Only ONNX Runtime's own Tokenizer trims more than spaces. An added row gives its result a column."""
    add, ends = partial(graph.add, kind=STRING), f"[^{SPACES}]"
    cells = add("Reshape", graph.input(name, STRING, 1, MEANINGS[column.kind]), graph.integers([-1]))
    cells = add("Concat", graph.constant(["x"], object), cells, axis=0)
    found = add("Tokenizer", cells, mark=0, mincharnum=1, pad_value="", tokenexp=f"{ends}(?s:.*{ends})?")
    return add("Slice", found, graph.integers([1]), graph.integers([2**62]))


def _category(graph: Graph, column: Column, level: str) -> str:
    add = graph.add
    codes = _encoded(
        graph, level, {text: code for text, code in category_codes(column).items() if code != -1}, -1
    )
    # A number has more spellings than can be listed, such as 0.50 for 0.5.
    values = {} if column.spelling == "date" else level_values(column)
    by_value = values | dict.fromkeys(missing_numbers(column), math.nan)
    if not by_value:
        return codes
    plain = add("RegexFullMatch", level, kind=BOOLEAN, pattern=PLAIN_NUMBER)
    number = graph.cast(add("Where", plain, level, graph.constant(["nan"], object), kind=STRING))
    found = add(
        "LabelEncoder",
        add("Add", number, graph.constant(0)),  # which makes 0 of -0
        keys_tensor=tensor(np.array(list(by_value))),
        values_tensor=tensor(np.array(list(by_value.values()), dtype=float)),
        default_tensor=tensor(np.array([-1.0])),
    )
    return add("Where", add("Less", codes, graph.constant(0), kind=BOOLEAN), found, codes)


def _number(graph: Graph, column: Column, name: str) -> str:
    numbers = graph.input(name, DOUBLE, 1, MEANINGS[column.kind])
    unusable = graph.add("Greater", graph.add("Abs", numbers), graph.constant(column.limit), kind=BOOLEAN)
    if column.kind == "date":
        numbers = graph.add("Div", numbers, graph.constant(SECONDS_A_DAY))
    for number in missing_days(column) if column.kind == "date" else missing_numbers(column):
        named = graph.add("Equal", numbers, graph.constant(number), kind=BOOLEAN)
        unusable = graph.add("Or", unusable, named, kind=BOOLEAN)
    return graph.add("Where", unusable, graph.constant(np.nan), numbers)


def _ngrams(graph: Graph, level: str, code: str) -> str:
    """Only ONNX Runtime's own Tokenizer can cut a text into characters."""
    add = partial(graph.add, kind=STRING)
    empty, start, end = (
        graph.constant([text], object) for text in ("", "^", "$" + PADDING * max(NGRAM_SIZES))
    )
    level = add("Where", graph.add("IsNaN", code, kind=BOOLEAN), empty, level)
    marked = graph.reshape(add("StringConcat", add("StringConcat", start, level), end))
    characters = add("Tokenizer", marked, mark=0, mincharnum=1, pad_value=PADDING, separators=[""])
    runs = [characters]
    for shift in range(1, max(NGRAM_SIZES)):
        heads = add("Slice", runs[-1], *map(graph.integers, ([0], [-1], [1])))
        tails = add("Slice", characters, *map(graph.integers, ([shift], [2**31], [1])))
        runs.append(add("StringConcat", heads, tails))
    return add("Concat", *(runs[size - 1] for size in NGRAM_SIZES), axis=1)


def _text(graph: Graph, tokens: str, vocabulary: tuple[str, ...]) -> tuple[str, str, str]:
    """The number of terms, their codes and their counts. A term that came earlier becomes padding."""
    add, unknown = graph.add, len(vocabulary)
    length = graph.reduce("ReduceSum", _encoded(graph, tokens, {"": 0}, 1), 1)
    codes = _encoded(graph, tokens, {"": unknown} | {term: at for at, term in enumerate(vocabulary)}, unknown)
    same = graph.cast(add("Equal", graph.reshape(codes, -1, 1), graph.reshape(codes, 1, -1), kind=BOOLEAN))
    earlier = graph.reduce("ReduceSum", add("Trilu", same, graph.integers(-1), upper=0), 2, keep=False)
    first = add("Equal", earlier, graph.constant(0), kind=BOOLEAN)
    counts = graph.reduce("ReduceSum", same, 2, keep=False)
    return length, add("Where", first, codes, graph.constant(unknown)), counts


def _add_prediction(
    graph: Graph, probabilities: str, model: FittedModel, amounts: list[tuple[str, float]]
) -> None:
    """As `DecisionRule.decide` does."""
    rule, add = model.rule, graph.add
    if rule.any_of:
        thresholds = graph.constant(0.5 if rule.thresholds is None else rule.thresholds)
        chosen = add("GreaterOrEqual", probabilities, thresholds, kind=BOOLEAN)
        graph.output("prediction", chosen, INTEGER, len(model.target.classes))
        return
    if rule.row_costs:
        costs, *parts = (
            add("MatMul", probabilities, graph.constant(each)) for each in rule.row_costs.matrices
        )
        for part, (amount, mean) in zip(parts, amounts, strict=True):
            known = add("Where", add("IsNaN", amount, kind=BOOLEAN), graph.constant(mean), amount)
            costs = add("Add", costs, add("Mul", known, part))
        codes = add("ArgMin", costs, kind=INTEGER, axis=1, keepdims=0)
    elif rule.threshold is not None:
        positive = add("Gather", probabilities, graph.integers(rule.positive or 0), axis=1)
        test = "GreaterOrEqual" if rule.positive else "Less"
        codes = graph.cast(add(test, positive, graph.constant(rule.threshold), kind=BOOLEAN), INTEGER)
    else:
        gains = (
            probabilities
            if rule.costs is None
            else add("MatMul", probabilities, graph.constant(rule.savings))
        )
        codes = add("ArgMax", gains, kind=INTEGER, axis=1, keepdims=0)
    classes = graph.constant(model.target.names, object)
    graph.output("prediction", add("Gather", classes, codes, kind=STRING), STRING)
