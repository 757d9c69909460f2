"""A user's own estimators to and from bytes, through skops and a fixed list of types. Never pickle."""

import io
import json
import warnings
import zipfile
from collections.abc import Iterable
from typing import Any

from tenfold.errors import TenfoldError, listing

SCHEMA = "schema.json"
STABLE_MODULE = "tenfold.store.saved_types"
# Beyond these, skops itself allows plain data, NumPy and SciPy arrays, and scikit-learn's estimators.
# No tree is among them: compiled code follows its indexes unchecked, so a bad one crashes the process.
LIBRARY_TYPES = (
    "numpy.dtype",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.model_selection._split.StratifiedKFold",
)


class Unloadable(Exception):
    """skops could not build the estimators, most likely under other versions of their libraries."""


def to_bytes(estimators: Any) -> bytes:
    import skops.io

    stored = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(skops.io.dumps(estimators))) as plain,
        zipfile.ZipFile(stored, "w") as out,
    ):
        for name in plain.namelist():
            content = plain.read(name)
            if name == SCHEMA:
                content = json.dumps(json.loads(content, object_hook=_with_stable_module)).encode()
            out.writestr(name, content)
    return stored.getvalue()


def foreign_types(content: bytes) -> list[str]:
    """The types outside the fixed list. Nothing is constructed to find them."""
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=content)) - set(_allowed()))


def opened(content: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(entry.file_size for entry in archive.infolist()) > len(content):
        raise ValueError("its estimators are packed twice over")  # which would get round the size limit
    return archive


def from_bytes(content: bytes, trusted: Iterable[str | type], subject: str) -> Any:
    import skops.io
    from sklearn.exceptions import InconsistentVersionWarning

    opened(content)
    named = [kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}" for kind in trusted]
    if refused := [name for name in foreign_types(content) if name not in named]:
        raise TenfoldError(
            f"{subject} holds types outside tenfold's fixed list: {listing(refused, 20)}. Loading them can "
            "run their code, or crash. If you trust the file, add "
            f"`--trust {','.join(refused)}` (trusted=[...] in Python)."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)  # the probes decide whether it matters
        try:
            return skops.io.loads(content, trusted=[*_allowed(), *named])
        except Exception as error:
            raise Unloadable(str(error)) from error


def _allowed() -> list[str]:
    from tenfold.store import saved_types

    return [*LIBRARY_TYPES, *(f"{STABLE_MODULE}.{name}" for name in saved_types.TYPES)]


def _with_stable_module(node: dict[str, Any]) -> dict[str, Any]:
    from tenfold.store.saved_types import TYPES

    if not str(node.get("__module__")).startswith("tenfold."):
        return node
    saved = next((name for name, kind in TYPES.items() if kind.__name__ == node["__class__"]), None)
    return node | {"__module__": STABLE_MODULE, "__class__": saved or node["__class__"]}
