"""Rules, trees and counts."""

import math
from typing import Any

from tenfold.features.styles import FILLED, NATIVE, NATIVE_DENSE
from tenfold.learners.learner import Context, Learner, Parameter, Settings, count


def _oner(settings: Settings, context: Context) -> Any:
    from tenfold.learners.oner import OneR

    return OneR(kinds=list(context.kinds), **settings)


def _naive_bayes(settings: Settings, context: Context) -> Any:
    from tenfold.learners.naive_bayes import MixedNaiveBayes

    return MixedNaiveBayes(kinds=list(context.kinds), **settings)


def _ripper(settings: Settings, context: Context) -> Any:
    from tenfold.learners.ripper import Ripper

    return Ripper(kinds=list(context.kinds), **settings, random_state=context.seed)


def _tree(settings: Settings, context: Context) -> Any:
    from tenfold.learners.pruned_tree import PrunedTree

    return PrunedTree(**settings, random_state=context.seed)


MAX_DEPTH = count(None, "the most questions on a path")

LEARNERS = (
    Learner(
        "oner",
        "OneR: one rule on the single best column",
        10,
        NATIVE_DENSE,
        _oner,
        lambda settings, shape: shape.cells * 4e-7,
        {"min_bucket": count(6, "the fewest rows of its class in an interval")},
        readable=True,
    ),
    Learner(
        "naive_bayes",
        "naive Bayes over numbers, categories and text",
        20,
        NATIVE,
        _naive_bayes,
        lambda settings, shape: shape.cells * 5e-8 + (shape.columns - shape.width) * 2e-5,
        {"alpha": Parameter(1.0, "added to every count")},
    ),
    Learner(
        "ripper",
        "RIPPER: a short list of rules",
        38,
        NATIVE_DENSE,
        _ripper,
        lambda settings, shape: 0.05 + shape.cells * math.sqrt(shape.classes) * 1.5e-6,
        {
            "optimizations": Parameter(2, "passes that revise the rules", high=100, whole=True, zero=True),
            "min_rows": count(2, "the fewest rows that a rule must get right"),
        },
        readable=True,
        inner_splits=True,
    ),
    Learner(
        "tree",
        "a decision tree, pruned",
        40,
        FILLED,
        _tree,
        lambda settings, shape: shape.cells * math.log2(shape.rows + 1) * 5e-8,
        {
            "confidence": Parameter(0.25, "smaller prunes more", high=0.5),
            "prune": Parameter(True, "whether to prune"),
            "min_leaf": count(2, "the fewest rows in a leaf"),
            "max_depth": MAX_DEPTH,
        },
        readable=True,
    ),
)
