"""Which classifier to use, how good it will really be, and a file that predicts."""

import os
from typing import TYPE_CHECKING

from tenfold._lazy import lazy_exports
from tenfold._version import __version__
from tenfold.errors import TenfoldError, TenfoldWarning

# These libraries report home unless told not to before they are imported. Child processes inherit it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

if TYPE_CHECKING:
    from tenfold.api.checking import Check, check
    from tenfold.api.classifier import Classifier
    from tenfold.api.comparing import Result, compare, load_run
    from tenfold.api.evaluating import Evaluation, evaluate
    from tenfold.api.filling import Filled, fill
    from tenfold.api.inspecting import Inspection, inspect
    from tenfold.api.model import Model, load_model
    from tenfold.api.ranking import Ranking, rank
    from tenfold.api.recalibrating import Recalibrated, recalibrate
    from tenfold.data.relations import Join
    from tenfold.serving.server import serve

__all__ = [
    "Check",
    "Classifier",
    "Evaluation",
    "Filled",
    "Inspection",
    "Join",
    "Model",
    "Ranking",
    "Recalibrated",
    "Result",
    "TenfoldError",
    "TenfoldWarning",
    "__version__",
    "check",
    "compare",
    "evaluate",
    "fill",
    "inspect",
    "load_model",
    "load_run",
    "rank",
    "recalibrate",
    "serve",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "check": "api.checking",
        "Check": "api.checking",
        "Classifier": "api.classifier",
        "compare": "api.comparing",
        "evaluate": "api.evaluating",
        "Evaluation": "api.evaluating",
        "fill": "api.filling",
        "Filled": "api.filling",
        "inspect": "api.inspecting",
        "Inspection": "api.inspecting",
        "Join": "data.relations",
        "load_model": "api.model",
        "load_run": "api.comparing",
        "Model": "api.model",
        "rank": "api.ranking",
        "Ranking": "api.ranking",
        "recalibrate": "api.recalibrating",
        "Recalibrated": "api.recalibrating",
        "Result": "api.comparing",
        "serve": "serving.server",
        "features": "features",
        "learners": "learners",
        "scoring": "scoring",
        "theory": "theory",
    },
)


def __dir__() -> list[str]:
    return __all__
