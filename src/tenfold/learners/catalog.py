"""The learners that can be named in `--models`, simplest first.

Each module lists its own in `LEARNERS`. None imports SciPy, scikit-learn or LightGBM before it fits, so that
naming a learner, and stating a stored one as operations, stay fast.
"""

from importlib import import_module

from tenfold.learners.learner import Learner

MODULES = (
    "adaboost",
    "boosting",
    "forest",
    "kernel_ridge",
    "linear",
    "logistic",
    "mlp",
    "naive_bayes",
    "neighbours",
    "network",
    "oner",
    "pruned_tree",
    "ripper",
    "scorecard",
    "splines",
    "svm",
    "winnow",
)
_FOUND: list[Learner] = [
    each for name in MODULES for each in import_module(f"tenfold.learners.{name}").LEARNERS
]
LEARNERS = {each.name: each for each in sorted(_FOUND, key=lambda each: each.simplicity)}

# Names that `--models` also takes, though no estimator is built for them.
BASELINE = "baseline"
BLEND = "blend"
