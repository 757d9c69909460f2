# TEMP: import Predictions from evaluation.predictions, and TrainingRows from monitoring.overlap.
from dataclasses import dataclass, field

from tenfold.evaluation.predictions import Predictions
from tenfold.inference.intervals import Estimate
from tenfold.inference.subgroups import Subgroup
from tenfold.monitoring.overlap import TrainingRows as TrainingRows
from tenfold.scoring.curves import Tables

Predicted = Predictions


@dataclass(frozen=True)
class TestSetScores:
    rows: int
    estimates: dict[str, Estimate]
    # Some stored runs lack the rest.
    beats_baseline: bool | None = None
    by: list[Subgroup] = field(default_factory=list)
    curves: Tables = field(default_factory=dict)
