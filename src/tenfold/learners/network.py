"""A small neural network in the manner of RealMLP (Holzmüller and others, 2024), trained in NumPy.

Matrices have a column for each row of the batch, since NumPy is fastest along a long last axis.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import SCALED_TARGETS
from tenfold.learners.learner import FitContext, FitSize, Learner, Parameter, Settings, count
from tenfold.runtime.operations import Node, concat, total

# After RealMLP's tuned defaults, made smaller for tables of thousands of rows.
SOFT_CLIP = 3.0  # standard deviations, which the network's inputs approach and never reach
MOST_EMBEDDED = 64  # with more numeric columns, none gets a periodic embedding
COSINES, EMBEDDING = 8, 3  # for each numeric column: learned cosines, and the values made of them
FREQUENCY = 0.15 * 2 * np.pi  # the spread of the first frequencies
WARM_UP = 20  # steps
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.95
SMOOTHING = 0.02  # of the labels
SLOW, FAST = 0.1, 2.0  # times the learning rate: for biases and embeddings, and for the inputs' scales
SCORED_ROWS = 2000  # at once


@dataclass(eq=False)
class Network:
    """Takes standardized columns. The scores are the mean of those of `networks` differently seeded fits."""

    units: int = 96
    layers: int = 2
    updates: int = 400
    batch: int = 128
    rate: float = 0.12
    dropout: float = 0.15
    decay: float = 0.02
    networks: int = 1
    random_state: int = 0

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> "Network":
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        # Standardized numbers are seldom 0 or 1, unlike flags and terms.
        some = X[:: len(X) // SCORED_ROWS + 1]
        numeric = np.flatnonzero(((some != 0) & (some != 1)).mean(axis=0) > 0.5)
        self.embedded_ = numeric if len(numeric) <= MOST_EMBEDDED else numeric[:0]
        rng = np.random.default_rng(self.random_state)
        self.networks_ = [
            self._train(X, codes, weights.astype(np.float32), rng) for _ in range(self.networks)
        ]
        return self

    def decision_function(self, X: Array) -> Array:
        batches = (X[start : start + SCORED_ROWS] for start in range(0, len(X), SCORED_ROWS))
        return np.vstack([self._scores(_softly_clipped(batch)) for batch in batches])

    def _scores(self, values: Array) -> Array:
        """In the precision of the rows: a cosine takes ten times as long in double."""
        scores, like = np.zeros((len(values), len(self.classes_))), partial(np.asarray, dtype=values.dtype)
        for frequencies, phases, layers in self.networks_:
            cosines = np.cos(values[:, self.embedded_.repeat(COSINES)] * like(frequencies) + like(phases))
            sums = np.hstack([values, cosines]) @ like(layers[0][0]) + like(layers[0][1])
            for weights, bias in layers[1:]:
                sums = (sums * _sigmoid(sums)) @ like(weights) + like(bias)
            scores += sums / len(self.networks_)
        return scores

    def _train(
        self, values: Array, codes: Array, row_weights: Array, rng: np.random.Generator
    ) -> tuple[Array, Array, list[tuple[Array, Array]]]:
        rows, batch = len(values), min(self.batch, len(values))
        shares = (np.bincount(codes, row_weights) + 0.5) / (rows + 0.5 * len(self.classes_))
        targets = (np.eye(len(shares)) * (1 - SMOOTHING) + SMOOTHING * shares).astype(np.float32)
        sizes = [values.shape[1] + EMBEDDING * len(self.embedded_), *[self.units] * self.layers, len(shares)]
        net = _Parameters(sizes, self.embedded_, np.log(shares), rng)
        order = np.concatenate([rng.permutation(rows) for _ in range(self.updates * batch // rows + 1)])
        # Drawing masks would take longer than the step, so each is a random stretch of one long mask.
        cells = self.units * batch
        masks = ((rng.random(8 * cells) >= self.dropout) / (1 - self.dropout)).astype(np.float32)
        mean, square = np.zeros_like(net.flat), np.zeros_like(net.flat)
        for step, starts in enumerate(rng.integers(7 * cells, size=(self.updates, self.layers)), 1):
            drawn = order[(step - 1) * batch : step * batch]
            kept = [masks[start : start + cells].reshape(self.units, batch) for start in starts]
            inputs = _softly_clipped(values[drawn].astype(np.float32))  # a copy of all rows could be vast
            gradient = net.gradient(inputs.T, targets[codes[drawn]].T, row_weights[drawn] / batch, kept)
            # Adam, with a warm-up and then a cosine schedule.
            rate = (
                self.rate * min(step / WARM_UP, 1) * (1 + math.cos(math.pi * step / (self.updates + 1))) / 2
            )
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - SQUARES_MOMENTUM) * (gradient * gradient + 1e-16 - square)
            unbiased = math.sqrt(1 - SQUARES_MOMENTUM**step) / (1 - MOMENTUM**step)
            change = mean / np.sqrt(square) + self.decay / unbiased * net.flat * net.decayed
            net.flat -= rate * unbiased * net.rates * change
        return net.folded()


def _softly_clipped(values: Array) -> Array:
    return values / np.sqrt(1 + (values / SOFT_CLIP) ** 2)


def _sigmoid(sums: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * sums)  # which cannot overflow


class _Parameters:
    """Views of one flat array, so that Adam updates them all at once. A layer's sums are over √fan-in."""

    def __init__(self, sizes: list[int], embedded: Array, prior: Array, rng: np.random.Generator) -> None:
        self.embedded, columns = embedded, len(embedded)
        weights = [rng.normal(size=(after, before)) for before, after in pairwise(sizes)]
        biases = [np.zeros((size, 1)) for size in sizes[1:]]
        weights[-1], biases[-1] = 0 * weights[-1], prior[:, None]
        starts = [
            (rng.normal(0, FREQUENCY, (columns, COSINES, 1)), SLOW),
            (rng.uniform(-np.pi, np.pi, (columns, COSINES, 1)), SLOW),
            (rng.normal(0, COSINES**-0.5, (columns, EMBEDDING, COSINES)), SLOW),
            (np.ones(sizes[0]), FAST),
            *((each, 1.0) for each in weights),
            *((each, SLOW) for each in biases),
        ]
        self.flat = np.concatenate([each.ravel() for each, _ in starts], dtype=np.float32)
        self.rates = np.concatenate([np.full(each.size, rate, np.float32) for each, rate in starts])
        self.decayed = (self.rates > SLOW * 2).astype(np.float32)
        parts = np.split(self.flat, np.cumsum([each.size for each, _ in starts])[:-1])
        views = [part.reshape(each.shape) for part, (each, _) in zip(parts, starts, strict=True)]
        self.frequencies, self.phases, self.mixes, self.scales = views[:4]
        self.weights, self.biases = views[4 : 4 + len(weights)], views[4 + len(weights) :]
        self.gains = [size**-0.5 for size in sizes[:-1]]

    def _scaled_weights(self) -> list[Array]:
        gains = [self.scales * self.gains[0], *self.gains[1:]]
        return [weights * gain for weights, gain in zip(self.weights, gains, strict=True)]

    def gradient(self, values: Array, targets: Array, row_weights: Array, masks: list[Array]) -> Array:
        """Of the weighted cross-entropy, in the order of `flat`."""
        numbers, weights = values[self.embedded], self._scaled_weights()
        angles = self.frequencies * numbers[:, None] + self.phases
        cosines = np.cos(angles)
        inputs, slopes = [np.vstack([values, (self.mixes @ cosines).reshape(-1, values.shape[1])])], []
        for layer, mask in enumerate(masks):
            sums = weights[layer] @ inputs[-1] + self.biases[layer]
            gate = _sigmoid(sums)
            kept = gate * mask
            inputs.append(sums * kept)
            slopes.append(kept + inputs[-1] * (1 - gate))
        scores = weights[-1] @ inputs[-1] + self.biases[-1]
        powers = np.exp(scores - scores.max(axis=0))
        errors = [(powers / powers.sum(axis=0) - targets) * row_weights]
        for layer in reversed(range(len(masks))):
            errors.insert(0, (weights[layer + 1].T @ errors[0]) * slopes[layer])
        of_weights = [e @ each.T * gain for e, each, gain in zip(errors, inputs, self.gains, strict=True)]
        of_scales = np.einsum("ui,ui->i", of_weights[0], self.weights[0])
        of_weights[0] *= self.scales
        of_embedding = (weights[0][:, len(values) :].T @ errors[0]).reshape(-1, EMBEDDING, values.shape[1])
        of_angles = (-self.mixes.transpose(0, 2, 1) @ of_embedding) * np.sin(angles)
        parts = [
            of_angles @ numbers[:, :, None],
            of_angles.sum(axis=2),
            of_embedding @ cosines.transpose(0, 2, 1),
            of_scales,
            *of_weights,
            *(each.sum(axis=1) for each in errors),
        ]
        return np.concatenate([part.ravel() for part in parts])

    def folded(self) -> tuple[Array, Array, list[tuple[Array, Array]]]:
        """Frequencies, phases, and plain layers, of which the first takes the columns and their cosines."""
        weights = [each.T.astype(float) for each in self._scaled_weights()]
        units = weights[0].shape[1]
        plain, embedded = np.split(weights[0], [len(weights[0]) - EMBEDDING * len(self.embedded)])
        of_cosines = self.mixes.transpose(0, 2, 1) @ embedded.reshape(-1, EMBEDDING, units)
        weights[0] = np.vstack([plain, of_cosines.reshape(-1, units)])
        frequencies, phases, *biases = (
            each.ravel().astype(float) for each in (self.frequencies, self.phases, *self.biases)
        )
        return frequencies, phases, list(zip(weights, biases, strict=True))


def _operations(network: Any, matrix: EncodedMatrix) -> Node:
    values = matrix.whole()
    values = values / Node("sqrt", 1 + Node("square", values / SOFT_CLIP))
    scores = []
    for frequencies, phases, layers in network.networks_:
        inputs = [values]
        if len(frequencies):
            numbers = values[network.embedded_.repeat(len(frequencies) // len(network.embedded_))]
            inputs.append(Node("cos", numbers * frequencies + phases))
        sums = concat(inputs).affine(*layers[0])
        for weights, bias in layers[1:]:
            sums = Node("silu", sums).affine(weights, bias)
        scores.append(sums)
    return total(scores) / len(scores)


def _schedule(settings: Settings, shape: FitSize) -> dict[str, Any]:
    """An epoch counts as 2 to 50 batches, whatever the table's length."""
    chosen, batch = dict(settings), 128 if shape.rows < 5000 else 256
    updates = round(chosen.pop("epochs") * min(max(shape.rows / batch, 2), 50))
    return chosen | {"batch": batch, "updates": updates}


def _seconds(settings: Settings, shape: FitSize) -> float:
    chosen = _schedule(settings, shape)
    weights = settings["units"] * (
        shape.columns + 3 * min(shape.columns, 64) + settings["units"] * settings["layers"]
    )
    return float(settings["networks"] * chosen["updates"] * (2e-4 + weights * (chosen["batch"] + 50) * 8e-11))


def _build(settings: Settings, context: FitContext) -> Any:
    return Network(**_schedule(settings, context.shape), random_state=context.seed)


LEARNERS = [
    Learner(
        "network",
        "a neural network with periodic embeddings, in the manner of RealMLP",
        simplicity=91,
        style=SCALED_TARGETS,
        parameters={
            "units": count(96, "units in a hidden layer", most=4096),
            "layers": count(2, "hidden layers", most=10),
            "epochs": count(
                30, "passes over the rows; more on a tiny table, and fewer on a long one", most=5000
            ),
            "rate": Parameter(0.12, "learning rate", high=1),
            "dropout": Parameter(0.15, "share of the units left out at a step", high=0.9, zero=True),
            "decay": Parameter(0.02, "weight decay", high=1, zero=True),
            "networks": count(1, "how many to average, each from another seed", most=100),
        },
        build=_build,
        operations=_operations,
        seconds=_seconds,
        sql_size=None,
        costly=True,
        steps=("epochs", 60),
    ),
]
