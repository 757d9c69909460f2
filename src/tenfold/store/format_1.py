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
from tenfold.runtime.model import Program
from tenfold.runtime.operations import require
from tenfold.runtime.schema import InputSchema
from tenfold.runtime.scores import Link, LogPool
from tenfold.store.estimators import SCHEMA, STABLE_MODULE, opened
from tenfold.training.operations import Member, state_model

MOST_BYTES = 2**32  # of arrays, counted each time that the archive names one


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
            pipelines,
            saved["shares"],
            saved["linear"],
            saved["calibrator"] and LogPool.from_json(saved["calibrator"]),
            _is_own(pipelines[0]),
        )
        for saved, pipelines in zip(manifest["members"], archive.read(archive.root), strict=True)
    ]


def _is_own(pipeline: Any) -> bool:
    """The file does not say. Only `lda` shared the dense, scaled encoding that a user's estimator got."""
    if pipeline.encoder is None:
        return True
    style = pipeline.encoder.style
    estimators = [head.estimator for head in pipeline.heads if head.estimator is not None]
    local = [
        each.estimator if type(each).__name__ == "HierarchicalClassifier" else each for each in estimators
    ]
    is_lda = all(type(each).__name__ == "LinearDiscriminantAnalysis" for each in local)
    return style.scaled and not style.sparse and not is_lda


class _Archive:
    """`types` are the classes to build. Any other object is a namespace, whose class has the saved name."""

    def __init__(self, content: bytes, types: Mapping[str, type]) -> None:
        self._zip, self._types, self._bytes = opened(content), types, 0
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
            vars(built).update(attributes)
            return built
        return type(node["__class__"], (SimpleNamespace,), {"saved": node})(**attributes)

    def _array(self, archive: zipfile.ZipFile, name: str) -> Any:
        self._bytes += archive.getinfo(name).file_size
        require(self._bytes <= MOST_BYTES, "its arrays are too large")
        return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
