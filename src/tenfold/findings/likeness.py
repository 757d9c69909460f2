"""How much more alike some pairs of rows are than any two rows: 0 is chance, and 1 is the same."""

import numpy as np

from tenfold.arrays import Array
from tenfold.findings.sample import Sample

MOST_PAIRS = 2000
MOST_COLUMNS = 100
STANDARD_ERRORS = 4
FEWEST_EXPECTED = 10  # pairs that would differ by chance


def class_likeness(sample: Sample, first: Array, second: Array) -> float:
    """Cohen's kappa between the pairs' classes, over all heads. It is 0 where luck could explain it."""
    if not sample.heads:
        return 0.0
    differing = np.mean([(head.codes[first] != head.codes[second]).mean() for head in sample.heads])
    chance = np.mean([1 - ((np.bincount(head.codes) / len(sample)) ** 2).sum() for head in sample.heads])
    noise = np.sqrt(2 * chance * (1 - chance) / len(first))  # doubled, since a row is in two pairs
    return float(1 - differing / chance) if chance - differing > STANDARD_ERRORS * noise else 0.0


def column_likeness(sample: Sample, first: Array, second: Array, but: int) -> tuple[Array, Array]:
    """For each other column that varies enough: how near the pairs' values are, and how often equal."""
    step = -(-len(first) // MOST_PAIRS)
    first, second = first[::step], second[::step]
    usable = ((1 - sample.agreement) * len(first) >= FEWEST_EXPECTED) & ~sample.of_kind("text")
    usable[but] = False
    positions = np.flatnonzero(usable)[:MOST_COLUMNS]
    steps = sample.ranks[np.ix_(positions, first)] - sample.ranks[np.ix_(positions, second)]
    equal = 1 - (steps != 0).mean(axis=1) / (1 - sample.agreement[positions])
    spread = 2 * sample.ranks[positions, :MOST_PAIRS].var(axis=1).clip(min=1e-9)
    near = 1 - (steps**2).mean(axis=1) / spread
    return np.where(sample.of_kind("categorical")[positions], equal, near), equal
