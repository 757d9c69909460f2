"""Model files of format 1, which hold fitted objects in a skops archive.

The archive's arrays are read into plain namespaces and stated as operations. No object of scikit-learn is
built, so its version does not matter. Only a user's own estimator is loaded by skops.
"""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenfold.data.target import Target
from tenfold.features import encoder
from tenfold.features.discretization import Discretization
from tenfold.features.operations import EncodedMatrix
from tenfold.features.selection import Selection
from tenfold.learners.boosting import histogram_operations
from tenfold.learners.catalog import LEARNERS
from tenfold.learners.hierarchical import top_down
from tenfold.learners.learner import Learner
from tenfold.learners.own import own_learner
from tenfold.runtime.model import Program
from tenfold.runtime.operations import Node, require
from tenfold.runtime.schema import InputSchema
from tenfold.runtime.scores import Link, LogPool
from tenfold.store.estimators import SCHEMA, STABLE_MODULE, opened
from tenfold.training.operations import Member, state_model

MOST_BYTES = 2**32  # of arrays, counted each time that the archive names one

_ENCODERS = {
    "CategoryEncoder": encoder.CategoryEncoder,
    "Discretization": Discretization,
    "Encoder": encoder.Encoder,
    "QuantityEncoder": encoder.QuantityEncoder,
    "Selection": Selection,
    "Style": encoder.EncodingStyle,
    "Tamer": encoder.Scaler,
    "TextEncoder": encoder.TextEncoder,
}
_RENAMED = {"tamer_": "scaler_", "medians_": "fills_"}
_ADDED: dict[str, dict[str, Any]] = {
    "CategoryEncoder": {"shares_": []},
    "Encoder": {"basis_": None, "reversed_": ()},
    "QuantityEncoder": {"bounds_": None, "moved_": np.empty(0, dtype=int)},
}

# The learner that states each saved class. Where the class has changed since, its attributes are adapted.
_LEARNERS = {
    "AdaBoost": replace(
        LEARNERS["adaboost"],
        operations=lambda old, matrix: _stated("adaboost", old, matrix, ensemble=old),
    ),
    "Boosting": LEARNERS["boosting"],
    "Forest": LEARNERS["forest"],
    "HistogramBoosting": replace(
        LEARNERS["boosting"],
        operations=lambda old, matrix: histogram_operations(old, EncodedMatrix(matrix.take(old.kept_))),
    ),
    "KernelSVM": replace(
        LEARNERS["svm"], operations=lambda old, matrix: _stated("svm", old, matrix, mixed=False)
    ),
    "LinearDiscriminantAnalysis": LEARNERS["lda"],
    "LinearSVC": LEARNERS["linear_svm"],
    "LogisticRegression": LEARNERS["logistic"],
    "MLPClassifier": LEARNERS["mlp"],
    "MixedNaiveBayes": LEARNERS["naive_bayes"],
    "Neighbours": LEARNERS["knn"],
    "OneR": LEARNERS["oner"],
    "PrunedTree": LEARNERS["tree"],
    "Ripper": LEARNERS["ripper"],
    "SGDClassifier": LEARNERS["perceptron"],
    "Winnow": LEARNERS["winnow"],
}


def program(
    manifest: Mapping[str, Any],
    content: bytes,
    schema: InputSchema,
    target: Target,
    load_own: Callable[[bytes], Any],
) -> Program:
    archive = _Archive(content, {})
    blend = manifest["blend"] and LogPool.from_json(manifest["blend"])
    link = Link(len(target.classes), target.any_of)
    stated = state_model(_members(manifest, archive), blend, link, np.array(manifest["shares"]), schema)
    if not stated.estimators:
        return stated
    return replace(stated, estimators=tuple(load_own(archive.of([each.saved for each in stated.estimators]))))


def descriptions(
    manifest: Mapping[str, Any], content: bytes, schema: InputSchema, target: Target
) -> dict[str, list[str]]:
    """Our estimators describe themselves, so this builds them. It is put off until it is asked for."""
    from tenfold.explain.description import describe_members
    from tenfold.store.saved_types import TYPES

    return describe_members(_members(manifest, _Archive(content, TYPES)), schema, target)


def equation(manifest: Mapping[str, Any], content: bytes, schema: InputSchema, target: Target) -> bytes:
    from tenfold.explain.equation import equation_json
    from tenfold.store.saved_types import TYPES

    blend = manifest["blend"] and LogPool.from_json(manifest["blend"])
    return equation_json(_members(manifest, _Archive(content, TYPES)), blend, schema, target, None)


def _members(manifest: Mapping[str, Any], archive: "_Archive") -> list[Member]:
    return [
        Member(
            saved["name"],
            _learner(pipelines[0]),
            pipelines,
            saved["shares"],
            saved["calibrator"] and LogPool.from_json(saved["calibrator"]),
        )
        for saved, pipelines in zip(manifest["members"], archive.read(archive.root), strict=True)
    ]


def _learner(pipeline: Any) -> Learner:
    """The file does not say. Only `lda` shared the dense, scaled encoding that a user's estimator got."""
    estimator = next((head.estimator for head in pipeline.heads if head.estimator is not None), None)
    hierarchical = type(estimator).__name__ == "HierarchicalClassifier"
    name = type(getattr(estimator, "estimator", None) if hierarchical else estimator).__name__
    style = pipeline.encoder and pipeline.encoder.style
    own_style = style is None or (style.scaled and not style.sparse and name != "LinearDiscriminantAnalysis")
    if own_style or name not in _LEARNERS:
        return own_learner(None)
    return top_down(_LEARNERS[name]) if hierarchical else _LEARNERS[name]


def _stated(learner: str, old: Any, matrix: EncodedMatrix, **added: Any) -> Node:
    operations = LEARNERS[learner].operations
    assert operations is not None
    return operations(SimpleNamespace(**vars(old) | added), matrix)


class _Archive:
    """`types` are the classes to build. Any other object is a namespace, whose class has the saved name."""

    def __init__(self, content: bytes, types: Mapping[str, type]) -> None:
        self._zip, self._types, self._bytes = opened(content), _ENCODERS | dict(types), 0
        self.root = json.loads(self._zip.read(SCHEMA))

    def of(self, nodes: list[Any]) -> bytes:
        """An archive of a list of these nodes alone."""
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr(SCHEMA, json.dumps(self.root | {"content": nodes}))
            for name in set(self._zip.namelist()) - {SCHEMA}:
                archive.writestr(name, self._zip.read(name))
        return content.getvalue()

    def read(self, node: Mapping[str, Any]) -> Any:
        content: Any = node.get("content")
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(content)
            case "ListNode" | "TupleNode":
                return (list if node["__loader__"] == "ListNode" else tuple)(map(self.read, content))
            case "DictNode":
                return {key: self.read(each) for key, each in content.items()}
            case "NdArrayNode" if node["type"] == "numpy":
                return self._array(self._zip, node["file"])[()]
            case "SparseMatrixNode":
                with zipfile.ZipFile(io.BytesIO(self._zip.read(node["file"]))) as parts:
                    return SimpleNamespace(
                        **{key: self._array(parts, f"{key}.npy") for key in ("data", "indices", "indptr")}
                    )
            case "TreeNode":
                nodes, values = (self.read(content["content"][key]) for key in ("nodes", "values"))
                children = {"children_left": nodes["left_child"], "children_right": nodes["right_child"]}
                return SimpleNamespace(
                    **children, feature=nodes["feature"], threshold=nodes["threshold"], value=values
                )
        state = self.read(content) if node["__loader__"] == "ObjectNode" and content else None
        attributes = state if isinstance(state, dict) else {}
        if node["__module__"] == STABLE_MODULE and node["__class__"] in self._types:
            built: Any = object.__new__(self._types[node["__class__"]])
            vars(built).update(_ADDED.get(node["__class__"], {}))
            vars(built).update({_RENAMED.get(name, name): value for name, value in attributes.items()})
            return built
        return type(node["__class__"], (SimpleNamespace,), {"saved": node})(**attributes)

    def _array(self, archive: zipfile.ZipFile, name: str) -> Any:
        self._bytes += archive.getinfo(name).file_size
        require(self._bytes <= MOST_BYTES, "its arrays are too large")
        return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
