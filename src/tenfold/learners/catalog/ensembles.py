"""Learners made of many trees."""

import math
from typing import Any

from tenfold.features.styles import FILLED, NATIVE
from tenfold.learners.catalog.readable import MAX_DEPTH
from tenfold.learners.learner import Context, Learner, Parameter, Settings, Shape, count


def _forest(settings: Settings, context: Context, extra: bool = False) -> Any:
    from tenfold.learners.forest import Forest

    # Leaves grow with the table, which bounds the time and the size of the model file.
    min_leaf = settings["min_leaf"] or 1 + context.shape.rows // 20_000
    features = settings["features"] or "sqrt"
    return Forest(settings["trees"], features, settings["max_depth"], min_leaf, extra, context.seed)


def _extra_trees(settings: Settings, context: Context) -> Any:
    # Random cuts are cheap and weak, so more columns are tried than in a forest.
    share = settings["features"] or min(2 / math.sqrt(context.shape.columns), 0.7)
    return _forest({**settings, "features": share}, context, extra=True)


def _bagging(settings: Settings, context: Context) -> Any:
    """Bagged trees are a forest that tries every column at every split."""
    return _forest({**settings, "features": 1.0}, context)


def _tree_seconds(shape: Shape, columns_tried: float) -> float:
    return 4e-4 + shape.rows * math.log2(shape.rows + 1) * columns_tried * 2e-8


def _forest_seconds(settings: Settings, shape: Shape) -> float:
    share = settings.get("features", 1.0)
    return settings["trees"] * _tree_seconds(
        shape, share * shape.width if share else math.sqrt(shape.columns)
    )


def _adaboost(settings: Settings, context: Context) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    from tenfold.learners.adaboost import AdaBoost

    # A tree needs about a leaf for each class to do better than chance.
    tree = DecisionTreeClassifier(
        max_depth=settings["max_depth"] or math.ceil(math.log2(context.shape.classes)) or 1
    )
    return AdaBoost(
        tree, n_estimators=settings["rounds"], learning_rate=settings["rate"], random_state=context.seed
    )


def _boosting_settings(settings: Settings, shape: Shape) -> dict[str, Any]:
    large = shape.rows >= 10_000
    rate = 0.15 if settings["randomized"] else 0.08
    by_shape = {
        "rate": rate,
        "rounds": 200 if large else 120,
        "leaves": 31 if large else 16 if shape.rows >= 1000 else 8,
        "min_leaf": min(max(shape.rows // 25, 2), 20 if shape.width == shape.columns else 5),
    }
    return {name: by_shape[name] if value is None else value for name, value in settings.items()}


def _boosting(settings: Settings, context: Context) -> Any:
    from tenfold.learners.boosting import make_boosting

    return make_boosting(_boosting_settings(settings, context.shape), context.kinds, context.seed)


def _boosting_seconds(settings: Settings, shape: Shape) -> float:
    trees = _boosting_settings(settings, shape)["rounds"] * shape.outputs
    return trees * (2e-4 + shape.columns * 1e-6 + shape.rows * (20 + shape.width) * 1.5e-9)


_MIN_LEAF = count(None, "the fewest rows in a leaf")
_TREES = {"trees": count(50, "number of trees"), "max_depth": MAX_DEPTH, "min_leaf": _MIN_LEAF}
_FOREST = _TREES | {"features": Parameter(None, "share of the columns tried at a split", high=1)}

LEARNERS = (
    Learner(
        "bagging",
        "trees on bootstrap samples",
        68,
        FILLED,
        _bagging,
        _forest_seconds,
        _TREES,
        costly=True,
        memorizes=True,
    ),
    Learner(
        "forest", "random forest", 70, FILLED, _forest, _forest_seconds, _FOREST, costly=True, memorizes=True
    ),
    Learner(
        "extra_trees",
        "extremely randomized trees",
        71,
        FILLED,
        _extra_trees,
        _forest_seconds,
        _FOREST,
        costly=True,
        memorizes=True,
    ),
    Learner(
        "adaboost",
        "AdaBoost on small trees",
        75,
        FILLED,
        _adaboost,
        lambda settings, shape: settings["rounds"] * _tree_seconds(shape, shape.width / 3),
        {
            "rounds": count(100, "number of trees"),
            "rate": Parameter(0.5, "learning rate", high=2),
            "max_depth": MAX_DEPTH,
        },
        costly=True,
        memorizes=True,
        steps=("rounds", 100),
    ),
    Learner(
        "boosting",
        "gradient-boosted trees (LightGBM)",
        80,
        NATIVE,
        _boosting,
        _boosting_seconds,
        {
            "rounds": count(None, "number of boosting rounds"),
            "rate": Parameter(None, "learning rate", high=1),
            "leaves": count(None, "leaves in a tree", least=2, most=4096),
            "min_leaf": _MIN_LEAF,
            "randomized": Parameter(False, "try one random cut for each column, which smooths the model"),
        },
        costly=True,
        memorizes=True,
        steps=("rounds", 400),
    ),
)
