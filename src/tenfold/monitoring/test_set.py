# TEMP: moves to comparison/test_set.py.
from dataclasses import dataclass, field

from tenfold.inference.intervals import Estimate
from tenfold.inference.subgroups import Subgroup
from tenfold.scoring.curves import Tables


@dataclass(frozen=True)
class TestSetScores:
    rows: int
    estimates: dict[str, Estimate]
    # Some stored runs lack the rest.
    beats_baseline: bool | None = None
    by: list[Subgroup] = field(default_factory=list)
    curves: Tables = field(default_factory=dict)
