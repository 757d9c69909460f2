"""A damaged or crafted model file is refused with a message, or else it predicts. Nothing else may happen."""

import copy
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tenfold
from tenfold.runtime.operations import MOST_DEPTH, SIGNATURES

FORMAT_2 = Path(__file__).parent / "format_2"
MODELS = [path for path in sorted(FORMAT_2.glob("models/*.tenfold")) if path.stem != "own"]
ROWS = pl.read_csv(FORMAT_2 / "rows.csv")[:12]
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    7,
    2**31,
    10**30,
    0.5,
    -1e308,
    "",
    "x",
    "<i4",
    [],
    [0],
    [[]],
    {},
    *SIGNATURES,
]
NUMBERS = {
    "<i4": [-(2**31), -2, -1, 0, 1, 2, 3, 50, 2**31 - 1],
    "<f8": [np.nan, np.inf, -1e308, -1, 0, 0.5, 1e18],
}


class Crafted:
    def __init__(self, path):
        with zipfile.ZipFile(path) as archive:
            self.manifest = json.loads(archive.read("manifest.json"))
            content, offset = bytearray(archive.read("arrays.bin")), 0
            self.equation = archive.read("equation.json") if self.manifest["has_equation"] else b""
        self.arrays = []
        for operation in self.manifest["operations"]:
            self.arrays.append({})
            for name, (dtype, shape) in operation["arrays"].items():
                self.arrays[-1][name] = np.frombuffer(content, dtype, int(np.prod(shape)), offset)
                offset += self.arrays[-1][name].nbytes

    def of(self, name):
        return next(at for at, each in enumerate(self.manifest["operations"]) if each["name"] == name)

    def replace(self, at, **arrays):
        for name, values in arrays.items():
            self.arrays[at][name] = np.asarray(values, self.arrays[at][name].dtype)
            self.manifest["operations"][at]["arrays"][name][1] = list(np.shape(values))

    def load(self):
        with zipfile.ZipFile("m.tenfold", "w") as archive:
            archive.writestr("manifest.json", json.dumps(self.manifest))
            archive.writestr("equation.json", self.equation)
            archive.writestr(
                "arrays.bin", b"".join(a.tobytes() for each in self.arrays for a in each.values())
            )
        return tenfold.load_model("m.tenfold")


def mutate(crafted, rng):
    if rng.random() < 0.35:
        arrays = [array for each in crafted.arrays for array in each.values() if array.size]
        array = arrays[rng.integers(len(arrays))]
        array[rng.integers(array.size)] = rng.choice(NUMBERS[array.dtype.str])
        return
    node = crafted.manifest["operations"] if rng.random() < 0.4 else crafted.manifest
    while True:
        key = list(node)[rng.integers(len(node))] if isinstance(node, dict) else rng.integers(len(node))
        if not (isinstance(node[key], dict | list) and node[key]) or rng.random() < 0.15:
            break
        node = node[key]
    chance = rng.random()
    if chance < 0.15:
        del node[key]
    elif chance < 0.25 and isinstance(node, list):
        node.append(node[key])
    elif chance < 0.5 and type(node[key]) is int:
        node[key] += int(rng.integers(-3, 4))
    else:
        node[key] = copy.deepcopy(VALUES[rng.integers(len(VALUES) if key == "name" else 18)])


def refused(crafted):
    try:
        model = crafted.load()
        table = model.predict_table(ROWS)
        model.predict(ROWS.row(0, named=True))
        model.describe()
        model.export("m.onnx")
        model.with_rule(threshold="recall=0.5") if len(model.classes_) == 2 else None
    except tenfold.TenfoldError:
        return True
    assert table.height == ROWS.height
    return False


def test_the_stored_models_use_every_operation():
    models = FORMAT_2.glob("models/*.tenfold")
    used = {each["name"] for path in models for each in Crafted(path).manifest["operations"]}
    assert used == set(SIGNATURES) - {"vectors"}  # whose model needs an encoder beside it


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(len(MODELS)))
def test_random_changes_end_in_a_refusal_or_a_prediction(seed):
    rng, refusals = np.random.default_rng(seed), []
    assert not refused(Crafted(MODELS[seed % len(MODELS)]))
    for _ in range(25):
        crafted = Crafted(MODELS[seed % len(MODELS)])
        mutate(crafted, rng)
        refusals.append(refused(crafted))
    assert any(refusals)


def chain(depth):
    """A tree with a leaf to the left of each test."""
    zeros, nodes = np.zeros(depth), np.arange(depth)
    right = np.append(nodes[1:], ~depth)
    return {"columns": zeros, "thresholds": zeros, "missing_left": zeros, "left": ~nodes, "right": right} | {
        "leaves": np.zeros(depth + 1),
        "roots": [0],
        "targets": [0],
    }


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        (chain(3) | {"left": [-1, -3, -4], "right": [-2, 2, 1]}, "cycle"),
        (chain(3) | {"right": [1, 2, 0]}, "no parent, or several"),
        (chain(3) | {"left": [1, 2, -1]}, "no parent, or several"),
        (chain(3) | {"columns": [0, 0, 10**6]}, "column that does not exist"),
        (chain(3) | {"leaves": [0, 0, 0, np.nan]}, "non-number"),
        (chain(3) | {"thresholds": [0]}, "shapes"),
        (chain(MOST_DEPTH + 1), "too deep"),
        (chain(MOST_DEPTH), "no longer gives the scores"),
    ],
)
def test_a_malformed_tree_is_refused_by_its_fault(changes, fault):
    crafted = Crafted(FORMAT_2 / "models/boosting.tenfold")
    crafted.replace(crafted.of("trees"), **changes)
    with pytest.raises(tenfold.TenfoldError, match=f"m.tenfold is damaged .*{fault}"):
        crafted.load()


def test_an_operation_cannot_use_itself_or_grow_without_bound():
    crafted = Crafted(FORMAT_2 / "models/lda.tenfold")
    operations = crafted.manifest["operations"]
    last = len(operations) - 1
    operations += [{"name": "concat", "inputs": [at, at], "arrays": {}} for at in range(last, last + 60)]
    with pytest.raises(tenfold.TenfoldError, match="too wide"):
        crafted.load()
    operations[last + 1]["inputs"] = [last + 1, last]
    with pytest.raises(tenfold.TenfoldError, match="uses a later one"):
        crafted.load()
