"""Which classifier to use, how good it will really be, and a file that predicts."""

from typing import TYPE_CHECKING

from tenfold._lazy import lazy_exports
from tenfold._version import __version__
from tenfold.errors import TenfoldError, TenfoldWarning

if TYPE_CHECKING:
    from tenfold.api.comparing import compare
    from tenfold.api.loading import load_model, load_run
    from tenfold.api.model import Model
    from tenfold.api.result import Result

__all__ = [
    "Model",
    "Result",
    "TenfoldError",
    "TenfoldWarning",
    "__version__",
    "compare",
    "load_model",
    "load_run",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "compare": "api.comparing",
        "load_model": "api.loading",
        "load_run": "api.loading",
        "Model": "api.model",
        "Result": "api.result",
        "features": "features",
        "learners": "learners",
        "scoring": "scoring",
    },
)


def __dir__() -> list[str]:
    return __all__
