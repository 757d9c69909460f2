"""Names for the array types that pass between packages."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Matrix = Any  # a dense array or a SciPy CSR matrix
