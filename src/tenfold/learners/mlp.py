"""scikit-learn's neural network."""

from typing import Any

from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import SCALED
from tenfold.learners.learner import FitContext, FitSize, Learner, Parameter, Settings, count
from tenfold.learners.linear import logistic_link
from tenfold.runtime.operations import Node


def _schedule(settings: Settings, shape: FitSize) -> tuple[int, int]:
    """Batch size and epochs: about the same number of steps on any table, and at least a few passes."""
    batch = min(shape.rows, 256)
    return batch, settings["epochs"] or min(max(400 * batch // shape.rows, 8), 50)


def _seconds(settings: Settings, shape: FitSize) -> float:
    batch, epochs = _schedule(settings, shape)
    inner = shape.classes + settings["units"] * (settings["layers"] - 1)
    step = 3e-4 + settings["units"] * (batch * (shape.width + inner) * 5e-10 + (shape.columns + inner) * 2e-8)
    return epochs * shape.rows / batch * step


def _build(settings: Settings, context: FitContext) -> Any:
    from sklearn.neural_network import MLPClassifier

    batch, epochs = _schedule(settings, context.shape)
    return MLPClassifier(
        hidden_layer_sizes=(settings["units"],) * settings["layers"],
        alpha=settings["alpha"] * batch / context.shape.rows,  # scikit-learn's penalty is per batch
        batch_size=batch,
        shuffle=batch < context.shape.rows,
        learning_rate_init=settings["rate"] or (0.02 if context.shape.columns < 300 else 0.005),
        max_iter=epochs,
        random_state=context.seed,
    )


def _operations(network: Any, matrix: EncodedMatrix) -> Node:
    scores = matrix.affine(network.coefs_[0], network.intercepts_[0])
    for weights, bias in zip(network.coefs_[1:], network.intercepts_[1:], strict=True):
        scores = Node("relu", scores).affine(weights, bias)
    return logistic_link(scores)


LEARNERS = [
    Learner(
        "mlp",
        "a neural network",
        simplicity=90,
        style=SCALED,
        parameters={
            "units": count(64, "units in a hidden layer", most=4096),
            "layers": count(1, "hidden layers", most=10),
            "alpha": Parameter(1.0, "weight decay", zero=True),
            "rate": Parameter(None, "learning rate", high=1),
            "epochs": count(None, "passes over the rows"),
        },
        build=_build,
        operations=_operations,
        probabilistic=True,
        seconds=_seconds,
        sql_size=None,
        costly=True,
        steps=("epochs", 100),
    ),
]
