"""The learners that can be named, one entry each.

Each builder imports its library late, to keep start-up short. The costs are rough seconds on a typical core.
They order the fits and gate the slow ones, by the table's shape alone.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenfold.features.encoder import FILLED, NATIVE, NATIVE_DENSE, SCALED, SCALED_DENSE, EncodingStyle

Value = int | float | str | bool | None
Settings = Mapping[str, Any]
MOST_SHRUNK_COLUMNS = 500  # shrinkage needs the whole covariance matrix


_EPOCHS = "passes over the rows"

EXACT_SVM_EFFORT = 2e7  # the most rows x rows / classes for which the kernel is exact

BASELINE = "baseline"
BLEND = "blend"


@dataclass(frozen=True)
class Parameter:
    default: Value  # None: chosen from the table's shape
    about: str
    low: float = 0
    high: float = math.inf
    whole: bool = False
    zero: bool = False  # whether a low bound of 0 is itself allowed
    choices: tuple[str, ...] = ()

    @property
    def allowed(self) -> str:
        if self.choices:
            return " or ".join(self.choices)
        if isinstance(self.default, bool):
            return "true or false"
        start = f"from {self.low:g}" if self.low or self.zero else "above 0"
        end = "" if math.isinf(self.high) else f" up to {self.high:g}"
        return f"a {'whole ' if self.whole else ''}number {start}{end}"

    def read(self, text: str) -> Value:
        """The typed value, or None if it is not allowed."""
        word = text.casefold()
        if self.choices:
            return word if word in self.choices else None
        if isinstance(self.default, bool):
            return {"true": True, "yes": True, "false": False, "no": False}.get(word)
        try:
            number = float(text)
        except ValueError:
            return None
        if not (math.isfinite(number) and self.low <= number <= self.high) or (number == 0 and not self.zero):
            return None
        if self.whole:
            return int(number) if number.is_integer() and number < 2**31 else None
        return number


def count(default: int | None, about: str, least: int = 1, most: int = 100_000) -> Parameter:
    return Parameter(default, about, least, most, whole=True)


@dataclass(frozen=True)
class FitSize:
    """The size of one fit."""

    rows: int
    width: float  # cells that are not zero in an encoded row
    columns: int
    classes: int

    @property
    def cells(self) -> float:
        return self.rows * self.width

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes


@dataclass(frozen=True)
class FitContext:
    """What a learner may know, besides its settings, when it is built for one fit."""

    shape: FitSize
    seed: int
    kinds: Sequence[str] = ()  # of the encoded columns, for learners that take them unfilled


@dataclass(frozen=True)
class Learner:
    name: str
    about: str
    simplicity: int  # lower is easier to read and to run
    style: EncodingStyle | None  # None: the caller's frame as it is
    build: Callable[[Settings, FitContext], Any]
    seconds: Callable[[Settings, FitSize], float]  # a rough cost of one fit, for gates and scheduling
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    costly: bool = False  # only these are raced
    embeds_rows: bool = False
    memorizes: bool = False  # it gets its own rows right by design, however well it does on others
    linear: bool = False
    readable: bool = False  # its rules, tree or weights can be printed
    steps: tuple[str, int] | None = None  # the parameter that counts its training steps, and a large value
    inner_splits: bool = False  # it splits its training rows, so its fit takes groups


def _oner(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.oner import OneR

    return OneR(kinds=list(context.kinds), **settings)


def _naive_bayes(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.naive_bayes import MixedNaiveBayes

    return MixedNaiveBayes(kinds=list(context.kinds), **settings)


def _ripper(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.ripper import Ripper

    return Ripper(kinds=list(context.kinds), **settings, random_state=context.seed)


def _tree(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.pruned_tree import PrunedTree

    return PrunedTree(**settings, random_state=context.seed)


MAX_DEPTH = count(None, "the most questions on a path")

_READABLE = (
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

C = Parameter(1.0, "how closely to follow the training rows; smaller is smoother")


def _logistic(settings: Settings, context: FitContext) -> Any:
    from sklearn.linear_model import LogisticRegression

    solver = "saga" if settings["l1_ratio"] else "lbfgs"
    return LogisticRegression(**settings, solver=solver, max_iter=200, random_state=context.seed)


def _lda(settings: Settings, context: FitContext) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    shrinkage = settings["shrinkage"]
    if shrinkage == 0 or (shrinkage is None and context.shape.columns > MOST_SHRUNK_COLUMNS):
        return LinearDiscriminantAnalysis()
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage or "auto")


def _perceptron(settings: Settings, context: FitContext) -> Any:
    from sklearn.linear_model import SGDClassifier

    # From zero weights the rate changes no decision. It only sets the scale of the scores.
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


def _linear_svm(settings: Settings, context: FitContext) -> Any:
    from sklearn.svm import LinearSVC

    return LinearSVC(**settings, random_state=context.seed)


def _winnow(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.winnow import Winnow

    return Winnow(kinds=list(context.kinds), **settings, random_state=context.seed)


def _seconds(settings: Settings, shape: FitSize) -> float:
    return 0.005 + shape.rows * (20 + shape.width) * shape.outputs * 5e-8


def _linear(
    name: str, about: str, simplicity: int, build: Any, parameters: Any, style: Any = SCALED
) -> Learner:
    steps = ("epochs", 20) if "epochs" in parameters else None
    return Learner(
        name, about, simplicity, style, build, _seconds, parameters, readable=True, linear=True, steps=steps
    )


_LINEAR = (
    _linear(
        "logistic",
        "logistic regression",
        30,
        _logistic,
        {"C": C, "l1_ratio": Parameter(0.0, "0 is ridge, 1 is lasso", high=1, zero=True)},
    ),
    _linear(
        "lda",
        "linear discriminant analysis",
        31,
        _lda,
        {"shrinkage": Parameter(None, "of the covariance towards a sphere", high=1, zero=True)},
        SCALED_DENSE,
    ),
    _linear("linear_svm", "linear support vector machine", 32, _linear_svm, {"C": C}),
    _linear(
        "perceptron",
        "the perceptron",
        33,
        _perceptron,
        {"epochs": count(20, _EPOCHS), "averaged": Parameter(True, "use the mean of the weights over time")},
    ),
    Learner(
        "winnow",
        "Winnow: multiplicative updates on binarized columns",
        34,
        NATIVE,
        _winnow,
        lambda settings, shape: shape.rows * settings["epochs"] * 8e-6,
        {
            "balanced": Parameter(True, "keep weights against a class as well as for it"),
            "alpha": Parameter(1.2, "what a mistake multiplies weights by", low=1.001, high=100),
            "epochs": count(10, _EPOCHS),
            "bins": count(8, "ranges into which a number is cut", least=2, most=250),
        },
        readable=True,
        steps=("epochs", 10),
    ),
)


def _knn(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.neighbours import Neighbours

    return Neighbours(**settings)


def _svm_is_exact(shape: FitSize) -> bool:
    return shape.rows**2 / shape.classes <= EXACT_SVM_EFFORT and shape.rows <= 30_000


def _svm(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.svm import KernelSVM

    components = None if _svm_is_exact(context.shape) else 300
    return KernelSVM(**settings, components=components, random_state=context.seed)


def _svm_seconds(settings: Settings, shape: FitSize) -> float:
    if _svm_is_exact(shape):
        return 0.005 + shape.rows**2 / math.sqrt(shape.classes) * (20 + min(shape.width, 60)) * 1e-9
    # On very many rows the approximation is held back by memory more than by time.
    return shape.rows * shape.outputs * 6e-5 * max(shape.rows / 100_000, 1)


def _mlp_schedule(settings: Settings, shape: FitSize) -> tuple[int, int]:
    """Batch size and epochs: about the same number of steps on any table, and at least a few passes."""
    batch = min(shape.rows, 256)
    return batch, settings["epochs"] or min(max(400 * batch // shape.rows, 8), 50)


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


def _mlp_seconds(settings: Settings, shape: FitSize) -> float:
    batch, epochs = _mlp_schedule(settings, shape)
    inner = shape.classes + settings["units"] * (settings["layers"] - 1)
    step = 3e-4 + settings["units"] * (batch * (shape.width + inner) * 5e-10 + (shape.columns + inner) * 2e-8)
    return epochs * shape.rows / batch * step


_SMOOTH = (
    Learner(
        "knn",
        "nearest neighbours",
        50,
        SCALED,
        _knn,
        lambda settings, shape: 0.005 + shape.rows**2 / 9 * (30 + shape.width) * 1e-10,
        {
            "k": count(15, "number of neighbours", most=10_000),
            "weights": Parameter(
                "uniform", "whether nearer ones count more", choices=("uniform", "distance")
            ),
        },
        embeds_rows=True,
        memorizes=True,
    ),
    Learner(
        "svm",
        "support vector machine with a kernel, approximated on large tables",
        60,
        SCALED,
        _svm,
        _svm_seconds,
        {
            "C": C,
            "kernel": Parameter("rbf", "the kernel", choices=("rbf", "linear", "poly", "polynomial")),
            "gamma": Parameter(None, "the kernel's scale; auto is sharpness over the summed variance"),
            "sharpness": Parameter(1.0, "larger makes an automatic gamma more local"),
            "degree": count(3, "of the polynomial kernel", most=10),
        },
        costly=True,
        embeds_rows=True,
        memorizes=True,
    ),
    Learner(
        "mlp",
        "a neural network",
        90,
        SCALED,
        _mlp,
        _mlp_seconds,
        {
            "units": count(64, "units in a hidden layer", most=4096),
            "layers": count(1, "hidden layers", most=10),
            "alpha": Parameter(1.0, "weight decay", zero=True),
            "rate": Parameter(None, "learning rate", high=1),
            "epochs": count(None, "passes over the rows"),
        },
        costly=True,
        steps=("epochs", 100),
    ),
)


def _forest(settings: Settings, context: FitContext, extra: bool = False) -> Any:
    from tenfold.learners.forest import Forest

    # Leaves grow with the table, which bounds the time and the size of the model file.
    min_leaf = settings["min_leaf"] or 1 + context.shape.rows // 20_000
    features = settings["features"] or "sqrt"
    return Forest(settings["trees"], features, settings["max_depth"], min_leaf, extra, context.seed)


def _extra_trees(settings: Settings, context: FitContext) -> Any:
    # Random cuts are cheap and weak, so more columns are tried than in a forest.
    share = settings["features"] or min(2 / math.sqrt(context.shape.columns), 0.7)
    return _forest({**settings, "features": share}, context, extra=True)


def _bagging(settings: Settings, context: FitContext) -> Any:
    """Bagged trees are a forest that tries every column at every split."""
    return _forest({**settings, "features": 1.0}, context)


def _tree_seconds(shape: FitSize, columns_tried: float) -> float:
    return 4e-4 + shape.rows * math.log2(shape.rows + 1) * columns_tried * 2e-8


def _forest_seconds(settings: Settings, shape: FitSize) -> float:
    share = settings.get("features", 1.0)
    return settings["trees"] * _tree_seconds(
        shape, share * shape.width if share else math.sqrt(shape.columns)
    )


def _adaboost(settings: Settings, context: FitContext) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    from tenfold.learners.adaboost import AdaBoost

    # A tree needs about a leaf for each class to do better than chance.
    tree = DecisionTreeClassifier(
        max_depth=settings["max_depth"] or math.ceil(math.log2(context.shape.classes)) or 1
    )
    return AdaBoost(
        tree, n_estimators=settings["rounds"], learning_rate=settings["rate"], random_state=context.seed
    )


def _boosting_settings(settings: Settings, shape: FitSize) -> dict[str, Any]:
    large = shape.rows >= 10_000
    rate = 0.15 if settings["randomized"] else 0.08
    by_shape = {
        "rate": rate,
        "rounds": 200 if large else 120,
        "leaves": 31 if large else 16 if shape.rows >= 1000 else 8,
        "min_leaf": min(max(shape.rows // 25, 2), 20 if shape.width == shape.columns else 5),
    }
    return {name: by_shape[name] if value is None else value for name, value in settings.items()}


def _boosting(settings: Settings, context: FitContext) -> Any:
    from tenfold.learners.boosting import make_boosting

    return make_boosting(_boosting_settings(settings, context.shape), context.kinds, context.seed)


def _boosting_seconds(settings: Settings, shape: FitSize) -> float:
    trees = _boosting_settings(settings, shape)["rounds"] * shape.outputs
    return trees * (2e-4 + shape.columns * 1e-6 + shape.rows * (20 + shape.width) * 1.5e-9)


_MIN_LEAF = count(None, "the fewest rows in a leaf")
_TREES = {"trees": count(50, "number of trees"), "max_depth": MAX_DEPTH, "min_leaf": _MIN_LEAF}
_FOREST = _TREES | {"features": Parameter(None, "share of the columns tried at a split", high=1)}

_ENSEMBLES = (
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

_ALL = (*_READABLE, *_LINEAR, *_SMOOTH, *_ENSEMBLES)
LEARNERS = {learner.name: learner for learner in sorted(_ALL, key=lambda learner: learner.simplicity)}
