"""The classifiers that scikit-learn lacks, as scikit-learn estimators."""

from typing import TYPE_CHECKING

from tenfold._lazy import lazy_exports

if TYPE_CHECKING:
    from tenfold.learners.hierarchical import HierarchicalClassifier
    from tenfold.learners.naive_bayes import MixedNaiveBayes
    from tenfold.learners.oner import OneR
    from tenfold.learners.ripper import Ripper
    from tenfold.learners.winnow import Winnow

__all__ = ["HierarchicalClassifier", "MixedNaiveBayes", "OneR", "Ripper", "Winnow"]

__getattr__ = lazy_exports(
    __name__,
    {
        "HierarchicalClassifier": "hierarchical",
        "MixedNaiveBayes": "naive_bayes",
        "OneR": "oner",
        "Ripper": "ripper",
        "Winnow": "winnow",
    },
)
