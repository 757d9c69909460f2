"""scikit-learn's linear discriminant analysis, linear support vector machine and perceptron."""

from typing import Any

from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import SCALED, SCALED_DENSE
from tenfold.learners.learner import FitContext, Learner, Parameter, Settings, count, logs
from tenfold.runtime.operations import Node

PENALTY = Parameter(1.0, "how closely to follow the training rows; smaller is smoother")


def linear_scores(estimator: Any, matrix: EncodedMatrix) -> Node:
    return matrix.affine(estimator.coef_.T, estimator.intercept_)


def logistic_link(scores: Node) -> Node:
    if scores.width > 1:
        return scores.log_softmax()
    return logs(scores.sigmoid().affine([[-1, 1]], [1, 0]))  # 1 - p, rounded as scikit-learn rounds it


def log_probabilities(estimator: Any, matrix: EncodedMatrix) -> Node:
    return logistic_link(linear_scores(estimator, matrix))


def _lda(settings: Settings, context: FitContext) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    shrinkage = settings["shrinkage"]
    # Shrinkage needs the whole covariance matrix, which is slow on a wide table.
    if shrinkage == 0 or (shrinkage is None and context.shape.columns > 500):
        return LinearDiscriminantAnalysis()
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage or "auto")


def _linear_svm(settings: Settings, context: FitContext) -> Any:
    from sklearn.svm import LinearSVC

    return LinearSVC(**settings, random_state=context.seed)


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


LEARNERS = [
    Learner(
        "lda",
        "linear discriminant analysis",
        simplicity=31,
        style=SCALED_DENSE,
        parameters={"shrinkage": Parameter(None, "of the covariance towards a sphere", high=1, zero=True)},
        build=_lda,
        operations=log_probabilities,
        probabilistic=True,
        linear=True,
        readable=True,
    ),
    Learner(
        "linear_svm",
        "linear support vector machine",
        simplicity=32,
        style=SCALED,
        parameters={"C": PENALTY},
        build=_linear_svm,
        operations=linear_scores,
        linear=True,
        readable=True,
    ),
    Learner(
        "perceptron",
        "the perceptron",
        simplicity=33,
        style=SCALED,
        parameters={
            "epochs": count(20, "passes over the rows"),
            "averaged": Parameter(True, "use the mean of the weights over time"),
        },
        build=_perceptron,
        operations=linear_scores,
        linear=True,
        readable=True,
        steps=("epochs", 20),
    ),
]
