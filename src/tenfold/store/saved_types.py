"""Our types, under the names that model files know them by.

A model file refers to `tenfold.store.saved_types.<name>`, so a class may move or be renamed, but this module
and these names may not. A file names those inside a user's own estimator, and one of format 1 any of
them. Their fitted attributes are part of the file format too.
"""

from tenfold.data.columns import Column
from tenfold.features import ChiMergeDiscretizer, MDLDiscretizer
from tenfold.learners import HierarchicalClassifier, MixedNaiveBayes, OneR, Ripper, Winnow
from tenfold.learners.adaboost import AdaBoost
from tenfold.learners.boosting import Boosting, HistogramBoosting
from tenfold.learners.forest import Forest
from tenfold.learners.mixed_input import Schema
from tenfold.learners.neighbours import Neighbours
from tenfold.learners.pruned_tree import PrunedTree
from tenfold.learners.ripper import Condition
from tenfold.learners.svm import KernelSVM
from tenfold.training.fit import FittedEstimator, FittedPipeline

TYPES: dict[str, type] = {
    "AdaBoost": AdaBoost,
    "Boosting": Boosting,
    "ChiMergeDiscretizer": ChiMergeDiscretizer,
    "Column": Column,
    "Condition": Condition,
    "Fitted": FittedPipeline,
    "Forest": Forest,
    "Head": FittedEstimator,
    "HierarchicalClassifier": HierarchicalClassifier,
    "HistogramBoosting": HistogramBoosting,
    "KernelSVM": KernelSVM,
    "MDLDiscretizer": MDLDiscretizer,
    "MixedNaiveBayes": MixedNaiveBayes,
    "Neighbours": Neighbours,
    "OneR": OneR,
    "PrunedTree": PrunedTree,
    "Ripper": Ripper,
    "Schema": Schema,
    "Winnow": Winnow,
}
globals().update(TYPES)
