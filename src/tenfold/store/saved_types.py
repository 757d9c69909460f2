"""Our types, under the names that model files know them by.

A model file refers to `tenfold.store.saved_types.<Name>`, so a class may move, but this module and these
names may not. Their fitted attributes are part of the file format too.
"""

from tenfold.data.columns import Column
from tenfold.features import ChiMergeDiscretizer, MDLDiscretizer
from tenfold.features.categories import CategoryEncoder
from tenfold.features.discretization import Discretization
from tenfold.features.encoder import Encoder
from tenfold.features.quantities import QuantityEncoder
from tenfold.features.selection import Selection
from tenfold.features.styles import Style
from tenfold.features.taming import Tamer
from tenfold.features.text import TextEncoder
from tenfold.learners import HierarchicalClassifier, MixedNaiveBayes, OneR, Ripper, Winnow
from tenfold.learners.adaboost import AdaBoost
from tenfold.learners.boosting import Boosting, HistogramBoosting
from tenfold.learners.forest import Forest
from tenfold.learners.mixed_input import Schema
from tenfold.learners.neighbours import Neighbours
from tenfold.learners.pruned_tree import PrunedTree
from tenfold.learners.rule_conditions import Condition
from tenfold.learners.svm import KernelSVM
from tenfold.model.fitted import Fitted, Head

__all__ = [
    "AdaBoost",
    "Boosting",
    "CategoryEncoder",
    "ChiMergeDiscretizer",
    "Column",
    "Condition",
    "Discretization",
    "Encoder",
    "Fitted",
    "Forest",
    "Head",
    "HierarchicalClassifier",
    "HistogramBoosting",
    "KernelSVM",
    "MDLDiscretizer",
    "MixedNaiveBayes",
    "Neighbours",
    "OneR",
    "PrunedTree",
    "QuantityEncoder",
    "Ripper",
    "Schema",
    "Selection",
    "Style",
    "Tamer",
    "TextEncoder",
    "Winnow",
]
