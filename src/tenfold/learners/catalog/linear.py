"""Learners whose score is a weighted sum of the columns."""

from typing import Any

from tenfold.features.styles import NATIVE, SCALED, SCALED_DENSE
from tenfold.learners.learner import Context, Learner, Parameter, Settings, Shape, count

C = Parameter(1.0, "how closely to follow the training rows; smaller is smoother")
MOST_SHRUNK_COLUMNS = 500  # shrinkage needs the whole covariance matrix


def _logistic(settings: Settings, context: Context) -> Any:
    from sklearn.linear_model import LogisticRegression

    solver = "saga" if settings["l1_ratio"] else "lbfgs"
    return LogisticRegression(**settings, solver=solver, max_iter=200, random_state=context.seed)


def _lda(settings: Settings, context: Context) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    shrinkage = settings["shrinkage"]
    if shrinkage == 0 or (shrinkage is None and context.shape.columns > MOST_SHRUNK_COLUMNS):
        return LinearDiscriminantAnalysis()
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage or "auto")


def _perceptron(settings: Settings, context: Context) -> Any:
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


def _linear_svm(settings: Settings, context: Context) -> Any:
    from sklearn.svm import LinearSVC

    return LinearSVC(**settings, random_state=context.seed)


def _winnow(settings: Settings, context: Context) -> Any:
    from tenfold.learners.winnow import Winnow

    return Winnow(kinds=list(context.kinds), **settings, random_state=context.seed)


def _seconds(settings: Settings, shape: Shape) -> float:
    return 0.005 + shape.rows * (20 + shape.width) * shape.outputs * 5e-8


def _linear(
    name: str, about: str, simplicity: int, build: Any, parameters: Any, style: Any = SCALED
) -> Learner:
    steps = ("epochs", 20) if "epochs" in parameters else None
    return Learner(
        name, about, simplicity, style, build, _seconds, parameters, readable=True, linear=True, steps=steps
    )


_EPOCHS = "passes over the rows"

LEARNERS = (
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
