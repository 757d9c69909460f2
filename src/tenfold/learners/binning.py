"""The bins of a continuous column as codes and as conditions, for the learners that work on conditions."""

import numpy as np

from tenfold.arrays import Array
from tenfold.features.outputs import Output


def bin_codes(values: Array, cuts: Array, missing: int) -> Array:
    """Each value's bin; a value on a cut belongs below it."""
    return np.where(np.isnan(values), missing, np.searchsorted(cuts, values))


def bin_conditions(output: Output, cuts: Array) -> list[str]:
    if not len(cuts):
        return [f"{output.name} is known"]
    lower = ["", *(output.above(cut) for cut in cuts)]
    upper = [*(output.at_most(cut) for cut in cuts), ""]
    return [" and ".join(filter(None, sides)) for sides in zip(lower, upper, strict=True)]
