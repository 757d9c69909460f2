"""The table of learners that can be named: one `@entry` each, simplest first.

An entry gives the learner's name, description, simplicity, encoding style and parameters, and decorates the
function that builds its estimator. A builder imports its library late, to keep start-up short.

The cost estimates are rough seconds on a typical core. They only order the fits and decide which are too
slow to try. They depend on the table's shape alone, so every machine decides alike. The defaults that depend
on the shape are rules of thumb, and so are the sizes in SQL, which count a query's tests and products.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tenfold.data.privacy import fewest_rows
from tenfold.features.styles import (
    CROSSED,
    FILLED,
    FILLED_DENSE,
    FILLED_TARGETS,
    NATIVE,
    NATIVE_DENSE,
    NATIVE_TARGETS,
    SCALED,
    SCALED_DENSE,
    SCALED_TARGETS,
    EncodingStyle,
)
from tenfold.learners.learner import (
    INFINITE,
    Builder,
    FitContext,
    FitSize,
    Learner,
    Parameter,
    Settings,
    count,
)

# Names that `--models` also takes, though no estimator is built for them.
BASELINE = "baseline"
BLEND = "blend"

# The most training rows for which `svm` computes its whole kernel matrix; a rule of thumb for memory.
PRECOMPUTED_ROWS = 6000


LEARNERS: dict[str, Learner] = {}


def entry(
    name: str,
    about: str,
    simplicity: int,
    style: EncodingStyle,
    parameters: Mapping[str, Parameter],
    **traits: Any,
) -> Callable[[Builder], Builder]:
    """Add a learner, built by the decorated function. `traits` are the other fields of `Learner`."""

    def add(build: Builder) -> Builder:
        LEARNERS[name] = Learner(name, about, simplicity, style, build, parameters=parameters, **traits)
        return build

    return add


# Parameters that several learners share.
_C = Parameter(1.0, "how closely to follow the training rows; smaller is smoother")
_MAX_DEPTH = count(None, "the most questions on a path")
_MIN_LEAF = count(None, "the fewest rows in a leaf")
_TREES = {"trees": count(50, "number of trees"), "max_depth": _MAX_DEPTH, "min_leaf": _MIN_LEAF}
_FOREST = _TREES | {"features": Parameter(None, "share of the columns tried at a split", high=1)}


@entry(
    "oner",
    "OneR: one rule on the single best column",
    10,
    NATIVE_DENSE,
    {"min_bucket": count(6, "the fewest rows of its class in an interval")},
    seconds=lambda settings, shape: shape.cells * 4e-7,
    sql_size=lambda settings, shape: 1,
    readable=True,
)
def _oner(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.oner import OneR

    return OneR(kinds=list(context.kinds), **settings)


@entry(
    "logistic",
    "logistic regression",
    30,
    SCALED,
    {
        "C": replace(_C, infinite=True),
        "l1_ratio": Parameter(0.0, "0 is ridge, 1 is lasso", high=1, zero=True),
    },
    monotone=True,
    linear=True,
    readable=True,
)
def _logistic(settings: Settings, context: FitContext) -> Any:
    from sklearn.linear_model import LogisticRegression

    solver = "saga" if settings["l1_ratio"] else "lbfgs"
    model = LogisticRegression(
        l1_ratio=settings["l1_ratio"], solver=solver, max_iter=200, random_state=context.seed
    )
    if hasattr(model, "alpha"):  # scikit-learn 1.10 deprecates C for its inverse
        return model.set_params(alpha=1 / settings["C"])
    return model.set_params(C=settings["C"])


def _plain_logistic(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.logistic import PlainLogistic

    return PlainLogistic()


def _newton_seconds(settings: Settings, shape: FitSize) -> float:
    terms = shape.columns * (shape.classes - 1)
    return 0.005 + (shape.rows + 10 * terms) * (100 + terms**2) * 1e-9


_PLAIN_LOGISTIC = replace(
    LEARNERS["logistic"],
    style=FILLED_DENSE,
    build=_plain_logistic,
    seconds=_newton_seconds,
    inner_splits=True,
    textbook=True,
)


def learner_of(name: str, settings: Settings) -> Learner:
    """`logistic(C=inf)`, the model of the textbooks, and `svm(mixed=true)` have encodings of their own."""
    if settings.get("mixed"):
        return _MIXED_SVM
    return _PLAIN_LOGISTIC if settings.get("C") == INFINITE else LEARNERS[name]


@entry(
    "lda",
    "linear discriminant analysis",
    31,
    SCALED_DENSE,
    {"shrinkage": Parameter(None, "of the covariance towards a sphere", high=1, zero=True)},
    linear=True,
    readable=True,
)
def _lda(settings: Settings, context: FitContext) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    shrinkage = settings["shrinkage"]
    # Shrinkage needs the whole covariance matrix, which is slow on a wide table.
    if shrinkage == 0 or (shrinkage is None and context.shape.columns > 500):
        return LinearDiscriminantAnalysis()
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage or "auto")


@entry("linear_svm", "linear support vector machine", 32, SCALED, {"C": _C}, linear=True, readable=True)
def _linear_svm(settings: Settings, context: FitContext) -> Any:
    from sklearn.svm import LinearSVC

    return LinearSVC(**settings, random_state=context.seed)


@entry(
    "perceptron",
    "the perceptron",
    33,
    SCALED,
    {
        "epochs": count(20, "passes over the rows"),
        "averaged": Parameter(True, "use the mean of the weights over time"),
    },
    linear=True,
    readable=True,
    steps=("epochs", 20),
)
def _perceptron(settings: Settings, context: FitContext) -> Any:
    from sklearn.linear_model import SGDClassifier

    # The weights start at zero, so the learning rate changes no decision, only the scale of the scores.
    return SGDClassifier(
        loss="perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=min(5 / context.shape.width, 1),
        average=settings["averaged"],
        max_iter=settings["epochs"],
        tol=None,
        random_state=context.seed,
    )


@entry(
    "winnow",
    "Winnow: multiplicative updates on binarized columns",
    34,
    NATIVE,
    {
        "balanced": Parameter(True, "keep weights against a class as well as for it"),
        "alpha": Parameter(1.2, "what a mistake multiplies weights by", low=1.001, high=100),
        "epochs": count(10, "passes over the rows"),
        "bins": count(8, "ranges into which a number is cut", least=2, most=250),
    },
    seconds=lambda settings, shape: shape.rows * settings["epochs"] * 8e-6,
    sql_size=lambda settings, shape: shape.columns * shape.classes * settings["bins"],
    readable=True,
    steps=("epochs", 10),
)
def _winnow(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.winnow import Winnow

    return Winnow(kinds=list(context.kinds), **settings, random_state=context.seed)


@entry(
    "ripper",
    "RIPPER: a short list of rules",
    38,
    NATIVE_DENSE,
    {
        "optimizations": Parameter(2, "passes that revise the rules", high=100, whole=True, zero=True),
        "min_rows": count(2, "the fewest rows that a rule must get right"),
    },
    seconds=lambda settings, shape: 0.05 + shape.cells * math.sqrt(shape.classes) * 1.5e-6,
    sql_size=lambda settings, shape: shape.rows / 10,
    readable=True,
    inner_splits=True,
)
def _ripper(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.ripper import Ripper

    return Ripper(kinds=list(context.kinds), **settings, random_state=context.seed)


def _splits(settings: Settings, shape: FitSize, share: float) -> float:
    """Of one tree, which with no limits would have that share of the rows as its leaves."""
    return min(
        shape.rows * share / math.sqrt(settings["min_leaf"] or 1), 2 ** min(settings["max_depth"] or 40, 40)
    )


@entry(
    "tree",
    "a decision tree, pruned",
    40,
    FILLED,
    {
        "confidence": Parameter(0.25, "smaller prunes more", high=0.5),
        "prune": Parameter(True, "whether to prune"),
        "min_leaf": count(2, "the fewest rows in a leaf"),
        "max_depth": _MAX_DEPTH,
    },
    seconds=lambda settings, shape: shape.cells * math.log2(shape.rows + 1) * 5e-8,
    sql_size=lambda settings, shape: _splits(settings, shape, 0.1),
    readable=True,
)
def _tree(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.pruned_tree import PrunedTree

    return PrunedTree(**settings, random_state=context.seed)


def _bayes_seconds(settings: Settings, shape: FitSize) -> float:
    """It holds all but the terms densely, so a category's zeros cost as much as its other cells."""
    zeros = max(shape.columns - shape.terms - shape.width, 0)
    return shape.cells * 5e-8 + zeros * (5e-5 + shape.rows * 5e-8)


@entry(
    "naive_bayes",
    "naive Bayes over numbers, categories and text",
    45,
    NATIVE,
    {"alpha": Parameter(1.0, "added to every count")},
    seconds=_bayes_seconds,
    sql_size=lambda settings, shape: 3 * shape.columns * shape.classes,
)
def _naive_bayes(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.naive_bayes import MixedNaiveBayes

    return MixedNaiveBayes(kinds=list(context.kinds), min_rows=fewest_rows(context.shape.rows), **settings)


@entry(
    "knn",
    "nearest neighbours",
    50,
    SCALED,
    {
        "k": count(15, "number of neighbours", most=10_000),
        "weights": Parameter("uniform", "whether nearer ones count more", choices=("uniform", "distance")),
    },
    seconds=lambda settings, shape: (
        0.005 + shape.rows**2 * (200 if shape.sparse else 30 + shape.width) * 2.5e-11
    ),
    sql_size=None,
    embeds_rows=True,
    memorizes=True,
)
def _knn(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.neighbours import Neighbours

    return Neighbours(**settings)


def _svm_is_exact(settings: Settings, shape: FitSize) -> bool:
    """Its cost grows with the square of the rows, and if it is mixed, with that of the classes."""
    if settings.get("mixed") and shape.classes > 40:
        return False
    return shape.rows**2 / shape.classes <= 2e7 and shape.rows <= 30_000


def _svm_seconds(settings: Settings, shape: FitSize) -> float:
    if _svm_is_exact(settings, shape):
        loops = 3 if shape.sparse and shape.rows > PRECOMPUTED_ROWS else 1  # libsvm's own are slower
        return 0.005 + loops * shape.rows**2 / math.sqrt(shape.classes) * (20 + min(shape.width, 60)) * 1e-9
    # Beyond 100,000 rows memory is the limit, so the estimate is inflated to keep the learner out.
    return shape.rows * shape.outputs * 6e-5 * max(shape.rows / 100_000, 1)


@entry(
    "svm",
    "support vector machine with a kernel, approximated on large tables",
    60,
    SCALED,
    {
        "C": _C,
        "kernel": Parameter("rbf", "the kernel", choices=("rbf", "linear", "poly", "polynomial")),
        "gamma": Parameter(None, "the kernel's scale; auto is sharpness over the summed variance"),
        "sharpness": Parameter(1.0, "larger makes an automatic gamma more local"),
        "degree": count(3, "of the polynomial kernel", most=10),
        "mixed": Parameter(False, "keep no training row, but mixes of five"),
    },
    seconds=_svm_seconds,
    sql_size=None,
    costly=True,
    embeds_rows=True,
    memorizes=True,
)
def _svm(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.svm import KernelSVM

    components = None if _svm_is_exact(settings, context.shape) else 300
    return KernelSVM(**settings, components=components, random_state=context.seed)


# Mixes of sparse rows could be taken apart, so it has the dense encoding of `kernel_ridge`.
_MIXED_SVM = replace(LEARNERS["svm"], style=SCALED_TARGETS, embeds_rows=False)


def _centres(settings: Settings, shape: FitSize) -> int:
    """The work grows with the rows times the square of the centres."""
    return min(settings["centres"] or (1500 if shape.rows <= 3000 else 1000), shape.rows)


def _kernel_seconds(settings: Settings, shape: FitSize) -> float:
    centres = _centres(settings, shape)
    return 0.03 + shape.rows * centres * (6 * centres + 4 * shape.columns + 1000) * 6e-12


@entry(
    "kernel_ridge",
    "ridge regression on a Laplace kernel, with learned column weights",
    62,
    SCALED_TARGETS,
    {
        "ridge": Parameter(0.05, "larger is smoother", low=0.001),
        "bandwidth": Parameter(1.5, "the kernel's reach, in median distances", low=0.01, high=100),
        "passes": Parameter(1, "times that the columns are reweighted", high=10, whole=True, zero=True),
        "centres": count(None, "the most points that the kernel is centred on", most=20_000),
    },
    seconds=_kernel_seconds,
    sql_size=None,
    costly=True,
    memorizes=True,
)
def _kernel_ridge(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.kernel_ridge import KernelRidge

    return KernelRidge(
        **{**settings, "centres": _centres(settings, context.shape)}, random_state=context.seed
    )


def _tree_seconds(shape: FitSize, columns_tried: float) -> float:
    return 4e-4 + shape.rows * math.log2(shape.rows + 1) * columns_tried * 2e-8


def _forest_seconds(settings: Settings, shape: FitSize) -> float:
    share = settings.get("features", 1.0)
    columns_tried = share * shape.width if share else math.sqrt(shape.columns)
    return settings["trees"] * _tree_seconds(shape, columns_tried)


_FOREST_TRAITS = {
    "seconds": _forest_seconds,
    "sql_size": lambda settings, shape: settings["trees"] * _splits(settings, shape, 0.15),
    "costly": True,
    "monotone": True,
    "memorizes": True,
}
_EXTRA_TRAITS = _FOREST_TRAITS | {
    "sql_size": lambda settings, shape: settings["trees"] * _splits(settings, shape, 0.35)
}


@entry("bagging", "trees on bootstrap samples", 68, FILLED, _TREES, **_FOREST_TRAITS)
def _bagging(settings: Settings, context: FitContext) -> Any:
    # Bagged trees are a forest that tries every column at every split.
    return _forest({**settings, "features": 1.0}, context)


@entry("forest", "random forest", 70, FILLED, _FOREST, **_FOREST_TRAITS)
def _forest(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.forest import Forest

    # Leaves grow with the table, which bounds the time and the size of the model file.
    min_leaf = settings["min_leaf"] or 1 + context.shape.rows // 20_000
    features = settings["features"] or "sqrt"
    return Forest(settings["trees"], features, settings["max_depth"], min_leaf, random_state=context.seed)


@entry("extra_trees", "extremely randomized trees", 71, FILLED_TARGETS, _FOREST, **_EXTRA_TRAITS)
def _extra_trees(settings: Settings, context: FitContext) -> Any:
    # Random thresholds are cheap and weak, so more columns are tried than in a forest.
    share = settings["features"] or min(2 / math.sqrt(context.shape.columns), 0.7)
    return _forest({**settings, "features": share}, context).set_params(extra=True)


@entry(
    "adaboost",
    "AdaBoost on small trees",
    75,
    FILLED,
    {
        "rounds": count(100, "number of trees"),
        "rate": Parameter(0.5, "learning rate", high=2),
        "max_depth": _MAX_DEPTH,
    },
    seconds=lambda settings, shape: settings["rounds"] * _tree_seconds(shape, shape.width / 3),
    sql_size=lambda settings, shape: (
        settings["rounds"] * min(2 ** min(settings["max_depth"] or 1, 40) * shape.classes, shape.rows)
    ),
    costly=True,
    memorizes=True,
    steps=("rounds", 100),
)
def _adaboost(settings: Settings, context: FitContext) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    from tenfold.learners.adaboost import AdaBoost

    # A tree needs about a leaf for each class to do better than chance.
    depth = settings["max_depth"] or math.ceil(math.log2(context.shape.classes)) or 1
    return AdaBoost(
        DecisionTreeClassifier(max_depth=depth),
        n_estimators=settings["rounds"],
        learning_rate=settings["rate"],
        random_state=context.seed,
    )


def _boosting_settings(settings: Settings, shape: FitSize) -> dict[str, Any]:
    """The settings, with those that the user left open chosen from the table's shape."""
    large = shape.rows >= 10_000
    patience = 10 * (shape.rows >= 1500) if settings["patience"] is None else settings["patience"]
    rounds = 200 if large or patience else 120 if shape.rows >= 1000 or settings["randomized"] else 80
    # Each class has its own tree in a round, so many classes take fewer and longer steps.
    fewer = min(max(math.sqrt(shape.outputs / 4), 1), 2.5)
    by_shape = {
        "rate": 0.12 * fewer if settings["randomized"] else (0.08 if large else 0.1) * math.sqrt(fewer),
        "rounds": round(rounds / fewer ** (1 + settings["randomized"] / 2)),
        "patience": patience,
        "leaves": 31 if large else 16 if shape.rows >= 1000 else 8,
        "min_leaf": min(max(shape.rows // 25, 2), 20 if shape.width == shape.columns else 5),
    }
    return {name: by_shape.get(name) if value is None else value for name, value in settings.items()}


def _boosting_seconds(settings: Settings, shape: FitSize) -> float:
    trees = _boosting_settings(settings, shape)["rounds"] * shape.outputs
    return trees * (2e-4 + shape.columns * 1e-6 + shape.rows * (20 + shape.width) * 1.5e-9)


def _boosting_size(settings: Settings, shape: FitSize) -> float:
    chosen = _boosting_settings(settings, shape)
    return chosen["rounds"] * shape.outputs * (chosen["leaves"] - 1)


_BOOSTING = {
    "rounds": count(None, "number of boosting rounds"),
    "rate": Parameter(None, "learning rate", high=1),
    "leaves": count(None, "leaves in a tree", least=2, most=4096),
    "min_leaf": _MIN_LEAF,
    "randomized": Parameter(False, "try one random cut for each column, which smooths the model"),
    "row_share": Parameter(None, "share of the rows for each tree", low=0.1, high=1),
    "column_share": Parameter(None, "share of the columns for each tree", high=1),
    "l1": Parameter(0.0, "L1 penalty on the leaves", zero=True),
    "l2": Parameter(1.0, "L2 penalty on the leaves", zero=True),
    "patience": Parameter(0, "stop after so many rounds with no gain; 0 never stops", whole=True, zero=True),
}
_BOOSTING_TRAITS = {
    "costly": True,
    "memorizes": True,
    "stops_early": True,
    "monotone": True,
    "steps": ("rounds", 400),
}
_ARITHMETIC = _BOOSTING | {
    name: replace(_BOOSTING[name], default=default)
    for name, default in {"randomized": True, "l1": 0.35, "l2": 2.0, "min_leaf": 3, "patience": None}.items()
}


@entry(
    "boosting",
    "gradient-boosted trees (LightGBM)",
    80,
    NATIVE_TARGETS,
    _BOOSTING,
    seconds=_boosting_seconds,
    sql_size=_boosting_size,
    **_BOOSTING_TRAITS,
)
def _boosting(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.boosting import make_boosting

    # The settings change in steps, and the final fit must have those that were calibrated and scored.
    shape = replace(context.shape, rows=round(context.shape.rows * context.split_share))
    return make_boosting(_boosting_settings(settings, shape), context.kinds, context.seed)


@entry(
    "arithmetic_boosting",
    "randomized boosting, also on ratios, differences, products and pairs of columns",
    82,
    CROSSED,
    _ARITHMETIC,
    seconds=lambda settings, shape: 2 * _boosting_seconds(settings, shape),
    sql_size=None,
    **_BOOSTING_TRAITS,
)
def _arithmetic_boosting(settings: Settings, context: FitContext) -> Any:
    return _boosting(settings, context)


def _mlp_schedule(settings: Settings, shape: FitSize) -> tuple[int, int]:
    """Batch size and epochs: about the same number of steps on any table, and at least a few passes."""
    batch = min(shape.rows, 256)
    return batch, settings["epochs"] or min(max(400 * batch // shape.rows, 8), 50)


def _mlp_seconds(settings: Settings, shape: FitSize) -> float:
    batch, epochs = _mlp_schedule(settings, shape)
    inner = shape.classes + settings["units"] * (settings["layers"] - 1)
    step = 3e-4 + settings["units"] * (batch * (shape.width + inner) * 5e-10 + (shape.columns + inner) * 2e-8)
    return epochs * shape.rows / batch * step


@entry(
    "mlp",
    "a neural network",
    90,
    SCALED,
    {
        "units": count(64, "units in a hidden layer", most=4096),
        "layers": count(1, "hidden layers", most=10),
        "alpha": Parameter(1.0, "weight decay", zero=True),
        "rate": Parameter(None, "learning rate", high=1),
        "epochs": count(None, "passes over the rows"),
    },
    seconds=_mlp_seconds,
    sql_size=None,
    costly=True,
    steps=("epochs", 100),
)
def _mlp(settings: Settings, context: FitContext) -> Any:
    from sklearn.neural_network import MLPClassifier

    batch, epochs = _mlp_schedule(settings, context.shape)
    return MLPClassifier(
        hidden_layer_sizes=(settings["units"],) * settings["layers"],
        alpha=settings["alpha"] * batch / context.shape.rows,  # scikit-learn's penalty is per batch
        batch_size=batch,
        shuffle=batch < context.shape.rows,
        learning_rate_init=settings["rate"] or (0.02 if context.shape.columns < 300 else 0.005),
        max_iter=epochs,
        random_state=context.seed,
    )


def _network_settings(settings: Settings, shape: FitSize) -> dict[str, Any]:
    """An epoch counts as 2 to 50 batches, whatever the table's length."""
    chosen, batch = dict(settings), 128 if shape.rows < 5000 else 256
    updates = round(chosen.pop("epochs") * min(max(shape.rows / batch, 2), 50))
    return chosen | {"batch": batch, "updates": updates}


def _network_seconds(settings: Settings, shape: FitSize) -> float:
    chosen = _network_settings(settings, shape)
    weights = settings["units"] * (
        shape.columns + 3 * min(shape.columns, 64) + settings["units"] * settings["layers"]
    )
    return float(settings["networks"] * chosen["updates"] * (2e-4 + weights * (chosen["batch"] + 50) * 8e-11))


@entry(
    "network",
    "a neural network with periodic embeddings, in the manner of RealMLP",
    91,
    SCALED_TARGETS,
    {
        "units": count(96, "units in a hidden layer", most=4096),
        "layers": count(2, "hidden layers", most=10),
        "epochs": count(30, "passes over the rows; more on a tiny table, and fewer on a long one", most=5000),
        "rate": Parameter(0.12, "learning rate", high=1),
        "dropout": Parameter(0.15, "share of the units left out at a step", high=0.9, zero=True),
        "decay": Parameter(0.02, "weight decay", high=1, zero=True),
        "networks": count(1, "how many to average, each from another seed", most=100),
    },
    seconds=_network_seconds,
    sql_size=None,
    costly=True,
    steps=("epochs", 60),
)
def _network(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.network import Network

    return Network(**_network_settings(settings, context.shape), random_state=context.seed)
