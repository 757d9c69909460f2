"""The learners that can be named. Each builder imports its library late, to keep start-up short."""

import math
from typing import Any

from tenfold.features.styles import FILLED, NATIVE, SCALED
from tenfold.learners.learner import Context, Learner, Parameter, Settings, Shape

BASELINE = "baseline"
BLEND = "blend"
EXACT_SVM_EFFORT = 2e7  # the most rows x rows / classes for which the kernel is exact


def _cells(shape: Shape) -> float:
    return shape.rows * shape.width


def _outputs(shape: Shape) -> int:
    return 1 if shape.classes == 2 else shape.classes


def _naive_bayes(settings: Settings, context: Context) -> Any:
    from tenfold.learners.naive_bayes import MixedNaiveBayes

    return MixedNaiveBayes(kinds=list(context.kinds), **settings)


def _logistic(settings: Settings, context: Context) -> Any:
    from sklearn.linear_model import LogisticRegression

    solver = "saga" if settings["l1_ratio"] else "lbfgs"
    return LogisticRegression(**settings, solver=solver, max_iter=200, random_state=context.seed)


def _svm_is_exact(shape: Shape) -> bool:
    return shape.rows**2 / shape.classes <= EXACT_SVM_EFFORT and shape.rows <= 30_000


def _svm(settings: Settings, context: Context) -> Any:
    from tenfold.learners.svm import KernelSVM

    components = None if _svm_is_exact(context.shape) else 300
    return KernelSVM(**settings, components=components, random_state=context.seed)


def _svm_seconds(settings: Settings, shape: Shape) -> float:
    if _svm_is_exact(shape):
        return shape.rows**2 / math.sqrt(shape.classes) * (20 + shape.width) * 1e-9
    return shape.rows * _outputs(shape) * 6e-5


def _knn(settings: Settings, context: Context) -> Any:
    from tenfold.learners.neighbours import Neighbours

    return Neighbours(**settings)


def _tree(settings: Settings, context: Context) -> Any:
    from tenfold.learners.pruned_tree import PrunedTree

    return PrunedTree(**settings, random_state=context.seed)


def _forest_settings(settings: Settings, context: Context) -> dict[str, Any]:
    return {
        "n_estimators": settings["trees"],
        "max_depth": settings["max_depth"],
        # Leaves grow with the table, which bounds the time and the size of the model file.
        "min_samples_leaf": settings["min_leaf"] or 1 + context.shape.rows // 20_000,
        "max_features": settings["features"] or "sqrt",
        "random_state": context.seed,
    }


def _forest(settings: Settings, context: Context) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(**_forest_settings(settings, context))


def _extra_trees(settings: Settings, context: Context) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(**_forest_settings(settings, context))


def _forest_seconds(settings: Settings, shape: Shape) -> float:
    return settings["trees"] * (1e-3 + shape.rows * math.log2(shape.rows + 1) * math.sqrt(shape.width) * 2e-8)


def _boosting_settings(settings: Settings, shape: Shape) -> dict[str, Any]:
    large = shape.rows >= 10_000
    by_shape = {
        "rounds": 200 if large else 120,
        "leaves": 31 if large else 16 if shape.rows >= 1000 else 8,
        "min_leaf": min(max(shape.rows // 25, 2), 20),
    }
    return {name: by_shape[name] if value is None else value for name, value in settings.items()}


def _boosting(settings: Settings, context: Context) -> Any:
    from tenfold.learners.boosting import make_boosting

    return make_boosting(_boosting_settings(settings, context.shape), context.kinds, context.seed)


def _boosting_seconds(settings: Settings, shape: Shape) -> float:
    trees = _boosting_settings(settings, shape)["rounds"] * _outputs(shape)
    return trees * (2e-4 + shape.rows * (20 + shape.width) * 1.5e-9)


def _mlp_schedule(settings: Settings, shape: Shape) -> tuple[int, int]:
    """Batch size and epochs: about the same number of steps on any table, and at least a few passes."""
    batch = min(shape.rows, 64 if shape.rows < 2000 else 256)
    return batch, settings["epochs"] or min(max(1500 * batch // shape.rows, 5), 60)


def _mlp(settings: Settings, context: Context) -> Any:
    from sklearn.neural_network import MLPClassifier

    batch, epochs = _mlp_schedule(settings, context.shape)
    return MLPClassifier(
        hidden_layer_sizes=(settings["units"],) * settings["layers"],
        alpha=settings["alpha"] * batch / context.shape.rows,  # scikit-learn's penalty is per batch
        batch_size=batch,
        learning_rate_init=settings["rate"],
        max_iter=epochs,
        random_state=context.seed,
    )


def _mlp_seconds(settings: Settings, shape: Shape) -> float:
    batch, epochs = _mlp_schedule(settings, shape)
    connections = settings["units"] * (
        shape.width + shape.classes + settings["units"] * (settings["layers"] - 1)
    )
    return epochs * shape.rows * (3e-4 / batch + connections * 5e-10)


_C = Parameter(1.0, "how closely to follow the training rows; smaller is smoother")
_MAX_DEPTH = Parameter(None, "the most questions on a path (default: no limit)", low=1, whole=True)
_MIN_LEAF = Parameter(None, "the fewest rows in a leaf", low=1, whole=True)
_FOREST = {
    "trees": Parameter(100, "number of trees", low=1, high=100_000, whole=True),
    "max_depth": _MAX_DEPTH,
    "min_leaf": _MIN_LEAF,
    "features": Parameter(None, "share of the columns tried at a split (default: their square root)", high=1),
}

_LEARNERS = (
    Learner(
        "naive_bayes",
        "naive Bayes over numbers, categories and text",
        20,
        NATIVE,
        _naive_bayes,
        lambda settings, shape: _cells(shape) * 5e-8,
        {"alpha": Parameter(1.0, "added to every count")},
    ),
    Learner(
        "logistic",
        "logistic regression",
        30,
        SCALED,
        _logistic,
        lambda settings, shape: shape.rows * (20 + shape.width) * _outputs(shape) * 5e-8,
        {"C": _C, "l1_ratio": Parameter(0.0, "0 is ridge, 1 is lasso", high=1, zero=True)},
        linear=True,
    ),
    Learner(
        "tree",
        "a decision tree, pruned",
        40,
        FILLED,
        _tree,
        lambda settings, shape: _cells(shape) * math.log2(shape.rows + 1) * 3e-8,
        {
            "confidence": Parameter(0.25, "smaller prunes more", high=0.5),
            "prune": Parameter(True, "whether to prune"),
            "min_leaf": Parameter(2, "the fewest rows in a leaf", low=1, whole=True),
            "max_depth": _MAX_DEPTH,
        },
    ),
    Learner(
        "knn",
        "nearest neighbours",
        50,
        SCALED,
        _knn,
        lambda settings, shape: shape.rows**2 / 9 * (30 + shape.width) * 1e-10,
        {
            "k": Parameter(15, "number of neighbours", low=1, high=10_000, whole=True),
            "weights": Parameter(
                "uniform", "whether nearer ones count more", choices=("uniform", "distance")
            ),
        },
        embeds_rows=True,
    ),
    Learner(
        "svm",
        "support vector machine with a kernel, approximated on large tables",
        60,
        SCALED,
        _svm,
        _svm_seconds,
        {
            "C": _C,
            "kernel": Parameter("rbf", "the kernel", choices=("rbf", "linear", "poly", "polynomial")),
            "gamma": Parameter(None, "the kernel's scale (default: 1 / the columns' summed variance)"),
            "degree": Parameter(3, "of the polynomial kernel", low=1, high=10, whole=True),
        },
        costly=True,
        embeds_rows=True,
    ),
    Learner("forest", "random forest", 70, FILLED, _forest, _forest_seconds, _FOREST, costly=True),
    Learner(
        "extra_trees",
        "extremely randomized trees",
        71,
        FILLED,
        _extra_trees,
        _forest_seconds,
        _FOREST,
        costly=True,
    ),
    Learner(
        "boosting",
        "gradient-boosted trees (LightGBM)",
        80,
        NATIVE,
        _boosting,
        _boosting_seconds,
        {
            "rounds": Parameter(None, "number of boosting rounds", low=1, high=100_000, whole=True),
            "rate": Parameter(0.08, "learning rate", high=1),
            "leaves": Parameter(None, "leaves in a tree", low=2, high=4096, whole=True),
            "min_leaf": _MIN_LEAF,
        },
        costly=True,
    ),
    Learner(
        "mlp",
        "a neural network",
        90,
        SCALED,
        _mlp,
        _mlp_seconds,
        {
            "units": Parameter(64, "units in a hidden layer", low=1, high=4096, whole=True),
            "layers": Parameter(1, "hidden layers", low=1, high=10, whole=True),
            "alpha": Parameter(1.0, "weight decay", zero=True),
            "rate": Parameter(0.005, "learning rate", high=1),
            "epochs": Parameter(None, "passes over the rows", low=1, high=100_000, whole=True),
        },
        costly=True,
    ),
)

LEARNERS = {learner.name: learner for learner in _LEARNERS}
