"""What the fork server loads, so that its workers need not."""

import gc
from importlib import import_module

MODULES = (
    "tenfold.cli",
    "tenfold.validation.executors",
    "sklearn.linear_model",
    "sklearn.neighbors",
    "sklearn.tree",
    "lightgbm",
)

gc.disable()
for module in MODULES:
    import_module(module)
gc.freeze()
