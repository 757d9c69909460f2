"""Converting model files of formats 1 and 2 to today's types."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from tenfold.data.target import Target
from tenfold.errors import TenfoldWarning
from tenfold.runtime.model import FittedModel, Program
from tenfold.runtime.schema import InputSchema

# For the keys that a manifest may lack.
ABSENT: dict[str, Any] = {
    "profile": [],
    "descriptions": {},
    "member_scores": {},
    "operations": [],
    "embedding": None,
    "memory": None,
    "has_equation": False,
    "unknowns": None,
    "holds_rare_values": True,
}


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """With all of today's keys. Its `format` stays that of the file."""
    if manifest["format"] > 2:
        return manifest
    if memory := manifest.get("memory"):
        shared = memory.get("set_thresholds")  # one list for all classes
        manifest = manifest | {"memory": {"class_thresholds": [shared] if shared else []} | memory}
    return ABSENT | manifest


def converted(
    manifest: dict[str, Any],
    archive: bytes,
    schema: InputSchema,
    target: Target,
    load_own: Callable[[bytes], Any],
) -> tuple[Program, Callable[[], dict[str, list[str]]], Callable[[], bytes]]:
    """The program, the descriptions and the equation of format 1."""
    from tenfold.store import format_1  # which is slow to import

    saved = manifest, archive, schema, target
    return (
        format_1.program(*saved, load_own),
        partial(format_1.descriptions, *saved),
        partial(format_1.equation, *saved),
    )


def explains(model: FittedModel, saved_format: int, gap: float) -> bool:
    """Whether its format accounts for this gap between a model's probe scores and the saved ones."""
    if saved_format != 1:
        return False
    if gap <= 1e-3:  # it scored very large tables in single precision
        return True
    if all(operation.name != "nearest" for operation in model.program.operations):
        return False
    warnings.warn(
        f"{model.name} was saved in format 1, in which scikit-learn chose among equally near neighbours. The "
        "earliest stored row is now taken, so rows with such ties get other probabilities than they did.",
        TenfoldWarning,
        stacklevel=5,
    )
    return True
