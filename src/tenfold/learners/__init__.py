"""The classifiers that scikit-learn lacks, as scikit-learn estimators."""

from typing import TYPE_CHECKING

from tenfold._lazy import lazy_exports

if TYPE_CHECKING:
    from tenfold.learners.estimators import HierarchicalClassifier, MixedNaiveBayes, OneR, Ripper, Winnow

__all__ = ["HierarchicalClassifier", "MixedNaiveBayes", "OneR", "Ripper", "Winnow"]

__getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, "estimators"))
