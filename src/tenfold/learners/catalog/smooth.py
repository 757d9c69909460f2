"""Learners that work from distances, and the network."""

import math
from typing import Any

from tenfold.features.styles import SCALED
from tenfold.learners.catalog.linear import C
from tenfold.learners.learner import Context, Learner, Parameter, Settings, Shape, count

EXACT_SVM_EFFORT = 2e7  # the most rows x rows / classes for which the kernel is exact


def _knn(settings: Settings, context: Context) -> Any:
    from tenfold.learners.neighbours import Neighbours

    return Neighbours(**settings)


def _svm_is_exact(shape: Shape) -> bool:
    return shape.rows**2 / shape.classes <= EXACT_SVM_EFFORT and shape.rows <= 30_000


def _svm(settings: Settings, context: Context) -> Any:
    from tenfold.learners.svm import KernelSVM

    components = None if _svm_is_exact(context.shape) else 300
    return KernelSVM(**settings, components=components, random_state=context.seed)


def _svm_seconds(settings: Settings, shape: Shape) -> float:
    if _svm_is_exact(shape):
        return 0.005 + shape.rows**2 / math.sqrt(shape.classes) * (20 + min(shape.width, 60)) * 1e-9
    # On very many rows the approximation is held back by memory more than by time.
    return shape.rows * shape.outputs * 6e-5 * max(shape.rows / 100_000, 1)


def _mlp_schedule(settings: Settings, shape: Shape) -> tuple[int, int]:
    """Batch size and epochs: about the same number of steps on any table, and at least a few passes."""
    batch = min(shape.rows, 256)
    return batch, settings["epochs"] or min(max(400 * batch // shape.rows, 8), 50)


def _mlp(settings: Settings, context: Context) -> Any:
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


def _mlp_seconds(settings: Settings, shape: Shape) -> float:
    batch, epochs = _mlp_schedule(settings, shape)
    inner = shape.classes + settings["units"] * (settings["layers"] - 1)
    step = 3e-4 + settings["units"] * (batch * (shape.width + inner) * 5e-10 + (shape.columns + inner) * 2e-8)
    return epochs * shape.rows / batch * step


LEARNERS = (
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
