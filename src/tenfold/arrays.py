"""Names for the array types that pass between packages, and their way out as JSON."""

import math
from typing import Any

import msgspec
from numpy.typing import NDArray

Array = NDArray[Any]
Matrix = Any  # a dense array or a SciPy CSR matrix


def to_json(summary: object) -> dict[str, Any]:
    """A typed summary as plain dicts and lists, in the order of its fields, less those that are unset."""
    return dict(msgspec.to_builtins(summary, enc_hook=lambda numpy_scalar: numpy_scalar.item()))


def json_numbers(values: Array) -> list[float | None]:
    """JSON has no word for an undefined number but null."""
    return [value if math.isfinite(value) else None for value in values.tolist()]
