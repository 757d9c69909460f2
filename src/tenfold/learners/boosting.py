"""Boosted trees: LightGBM, or scikit-learn's gradient boosting where LightGBM cannot load."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import CROSSED, NATIVE_TARGETS
from tenfold.learners.learner import FitContext, FitSize, Learner, Parameter, Settings, count
from tenfold.learners.trees import MIN_LEAF
from tenfold.runtime.operations import Node, Tree, concat, sum_of_trees

FEWEST_HELD_BACK = 30  # rows by which to stop early
LEAST_GAIN = 0.001  # of the held-back loss, within the patience
CLOSING_SHARE = 0.25  # so many more rounds then use all the rows, which is cheaper than starting again


@cache
def lightgbm_loads() -> bool:
    try:
        import lightgbm  # noqa: F401
    except (ImportError, OSError):
        return False
    return True


@dataclass(eq=False)
class _Booster:
    rounds: int = 120
    rate: float = 0.08
    leaves: int = 16
    min_leaf: int = 20
    randomized: bool = False
    row_share: float | None = None
    column_share: float | None = None
    l1: float = 0.0
    l2: float = 1.0
    patience: int = 0
    categorical: Sequence[int] = ()
    random_state: int = 0


class Boosting(_Booster):
    """It passes between processes in LightGBM's text format, which is parsed only to predict."""

    def fit(
        self,
        X: Matrix,
        y: Array,
        sample_weight: Array | None = None,
        held_back: Array | None = None,
        signs: Array | None = None,
    ) -> "Boosting":
        """With `patience`, boosting stops once it no longer helps on the `held_back` rows."""
        import lightgbm

        self.classes_, codes = np.unique(y, return_inverse=True)
        settings = self.parameters(X.shape[0], X.shape[1], len(self.classes_), signs)
        data = lightgbm.Dataset(
            X, codes, weight=sample_weight, categorical_feature=list(self.categorical), params=settings
        )
        if not self.patience or held_back is None or not FEWEST_HELD_BACK <= held_back.sum() < len(y):
            # Otherwise LightGBM ends by printing the model and parsing it again, which slows small fits.
            self.booster_: Any = lightgbm.train(settings, data, self.rounds, keep_training_booster=True)
            return self
        kept, held = (data.subset(np.flatnonzero(rows).tolist()) for rows in (~held_back, held_back))
        self.booster_ = lightgbm.Booster(settings, kept).add_valid(held, "held back")
        losses: list[float] = []
        while len(losses) * (1 + CLOSING_SHARE) < self.rounds and not self._stalled(losses):
            self.booster_.update()
            losses.append(self.booster_.eval_valid()[0][2])
        for _ in range(min(math.ceil(CLOSING_SHARE * len(losses)), self.rounds - len(losses))):
            self.booster_.update(data)
        return self

    def parameters(self, rows: int, columns: int, classes: int, signs: Array | None) -> dict[str, Any]:
        """Under LightGBM's names."""
        many = classes > 2
        settings = {
            "objective": "multiclass" if many else "binary",
            "num_class": classes if many else 1,
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf,
            "min_data_in_bin": 1,
            "min_data_per_group": self.min_leaf,
            "max_bin": min(max(rows // 4, 15), 63) if rows < 10_000 else 255,
            "lambda_l1": self.l1,
            "lambda_l2": self.l2,
            "feature_fraction": self.column_share or min(max(3 / np.sqrt(columns), 0.1), 0.8),
            "extra_trees": self.randomized,
            "bagging_fraction": self.row_share or (1.0 if self.randomized else 0.7),
            "bagging_freq": int(rows >= 30),
            "max_cat_to_onehot": 12,
            "seed": self.random_state,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,  # or LightGBM times both ways, and results vary
            "verbosity": -1,
        }
        if signs is not None:
            settings["monotone_constraints"] = signs.tolist()
        return settings

    def _stalled(self, losses: list[float]) -> bool:
        earlier, recent = losses[: -self.patience], losses[-self.patience :]
        return bool(earlier) and min(recent) > min(earlier) * (1 - LEAST_GAIN)

    def decision_function(self, X: Matrix) -> Array:
        if isinstance(self.booster_, str):
            import lightgbm

            self.booster_ = lightgbm.Booster(model_str=self.booster_)
        return np.asarray(self.booster_.predict(X, raw_score=True, num_threads=1))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if not isinstance(state.get("booster_", ""), str):
            state["booster_"] = state["booster_"].model_to_string()
        return state


class HistogramBoosting(_Booster):
    """The fallback. It has no row shares, L1 penalty, random cuts or early stopping."""

    caveat = (
        "LightGBM cannot load, so scikit-learn's slower boosting stands in. To mend that, "
        "install the OpenMP library (`apt install libgomp1`, or `brew install libomp` on macOS)."
    )

    def fit(
        self,
        X: Matrix,
        y: Array,
        sample_weight: Array | None = None,
        held_back: Array | None = None,
        signs: Array | None = None,
    ) -> "HistogramBoosting":
        from sklearn.ensemble import HistGradientBoostingClassifier

        self.booster_ = HistGradientBoostingClassifier(
            learning_rate=self.rate,
            max_iter=self.rounds,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=self.min_leaf,
            l2_regularization=self.l2,
            max_features=self.column_share or 1.0,
            early_stopping=False,
            monotonic_cst=signs,
            random_state=self.random_state,
        ).fit(X, y, sample_weight=sample_weight)
        self.classes_ = self.booster_.classes_
        return self

    def decision_function(self, X: Matrix) -> Array:
        return self.booster_.decision_function(X)


def _lightgbm_operations(boosting: Any, matrix: EncodedMatrix) -> Node:
    """From LightGBM's text format. A split on a set of categories tests a column that says who is in it."""
    text = boosting.booster_ if isinstance(boosting.booster_, str) else boosting.booster_.model_to_string()
    outputs = len(boosting.classes_) if len(boosting.classes_) > 2 else 1
    sets: dict[tuple[int, bytes], int] = {}  # by column and bit set, the number of the new column
    trees = []
    for at, listing in enumerate(text.partition("end of trees")[0].split("\nTree=")[1:]):
        fields = {key: np.array(items.split(), float) for key, items in re.findall(r"(\w+)=(.*)", listing)}
        columns, kinds, left, right = (
            fields[key].astype(int) for key in ("split_feature", "decision_type", "left_child", "right_child")
        )
        thresholds, leaves = fields["threshold"], fields["leaf_value"]
        # Bit 0 marks a set of categories, bit 1 sends gaps left, and without bit 3 a gap is read as zero.
        missing_left = np.where(kinds & 8, kinds & 2 > 0, thresholds >= 0)
        for node in np.flatnonzero(kinds & 1):
            start, stop = fields["cat_boundaries"][int(thresholds[node]) :][:2].astype(int)
            members = fields["cat_threshold"][start:stop].astype("<u4").tobytes()
            columns[node] = matrix.width + sets.setdefault((columns[node], members), len(sets))
            thresholds[node] = 0.5
        left, right = (np.where(side < 0, len(side) + ~side, side) for side in (left, right))
        left, right, columns, thresholds, missing_left = (
            np.append(array, np.full(len(leaves), -1))
            for array in (left, right, columns, thresholds, missing_left)
        )
        values = np.append(np.zeros(len(kinds)), leaves)
        trees.append(Tree(left, right, columns, thresholds, values, missing_left, at % outputs))

    def take(used: Array) -> Node:
        plain, by_column = used[used < matrix.width], sorted(sets, key=lambda key: key[0])
        pieces = [matrix.take(plain)] if len(plain) else []
        for column in dict.fromkeys(column for column, _ in by_column):
            pieces.append(_outside(matrix.take([column]), [bits for of, bits in by_column if of == column]))
        order = np.argsort([sets[key] for key in by_column])
        return concat(pieces)[np.append(np.arange(len(plain)), len(plain) + order).astype(int)]

    return sum_of_trees(trees, take)


def _outside(codes: Node, sets: list[bytes]) -> Node:
    """For each bit set, 1 unless the category is in it. A gap is in none."""
    size = max(map(len, sets))
    bits = np.frombuffer(b"".join(each.ljust(size + 1, b"\0") for each in sets), np.uint8).reshape(
        len(sets), -1
    )
    table = 1 - np.unpackbits(bits, axis=1, count=8 * size + 1, bitorder="little").T
    return Node("embed", codes.filled(8 * size).clip(0, 8 * size), table=table)


def histogram_operations(boosting: Any, matrix: EncodedMatrix) -> Node:
    """scikit-learn shows these trees and their starting score through no public attribute."""
    trees = []
    for predictors in boosting.booster_._predictors:
        for target, nodes in enumerate(predictor.nodes for predictor in predictors):
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
            test = nodes["feature_idx"], nodes["num_threshold"]
            trees.append(
                Tree(left, nodes["right"], *test, nodes["value"], nodes["missing_go_to_left"], target)
            )
    return sum_of_trees(trees, matrix.take) + boosting.booster_._baseline_prediction.ravel()


def _operations(boosting: _Booster, matrix: EncodedMatrix) -> Node:
    if isinstance(boosting, HistogramBoosting):
        return histogram_operations(boosting, matrix)
    return _lightgbm_operations(boosting, matrix)


def _chosen_settings(settings: Settings, shape: FitSize) -> dict[str, Any]:
    """The settings, with those that the user left open chosen from the table's shape."""
    large = shape.rows >= 10_000
    patience = (10 if shape.rows >= 1500 else 0) if settings["patience"] is None else settings["patience"]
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


def _seconds(settings: Settings, shape: FitSize) -> float:
    trees = _chosen_settings(settings, shape)["rounds"] * shape.outputs
    return trees * (2e-4 + shape.columns * 1e-6 + shape.rows * (20 + shape.width) * 1.5e-9)


def _sql_size(settings: Settings, shape: FitSize) -> float:
    chosen = _chosen_settings(settings, shape)
    return chosen["rounds"] * shape.outputs * (chosen["leaves"] - 1)


def _build(settings: Settings, context: FitContext) -> Any:
    # The settings change in steps, and the final fit must have those that were calibrated and scored.
    shape = replace(context.shape, rows=round(context.shape.rows * context.split_share))
    categorical = [at for at, kind in enumerate(context.kinds) if kind == "categorical"]
    booster = Boosting if lightgbm_loads() else HistogramBoosting
    return booster(**_chosen_settings(settings, shape), categorical=categorical, random_state=context.seed)


_PARAMETERS = {
    "rounds": count(None, "number of boosting rounds"),
    "rate": Parameter(None, "learning rate", high=1),
    "leaves": count(None, "leaves in a tree", least=2, most=4096),
    "min_leaf": MIN_LEAF,
    "randomized": Parameter(False, "try one random cut for each column, which smooths the model"),
    "row_share": Parameter(None, "share of the rows for each tree", low=0.1, high=1),
    "column_share": Parameter(None, "share of the columns for each tree", high=1),
    "l1": Parameter(0.0, "L1 penalty on the leaves", zero=True),
    "l2": Parameter(1.0, "L2 penalty on the leaves", zero=True),
    "patience": Parameter(0, "stop after so many rounds with no gain; 0 never stops", whole=True, zero=True),
}
_ARITHMETIC_DEFAULTS = {"randomized": True, "l1": 0.35, "l2": 2.0, "min_leaf": 3, "patience": None}
_BOOSTING = Learner(
    "boosting",
    "gradient-boosted trees (LightGBM)",
    simplicity=80,
    style=NATIVE_TARGETS,
    parameters=_PARAMETERS,
    build=_build,
    operations=_operations,
    seconds=_seconds,
    sql_size=_sql_size,
    costly=True,
    memorizes=True,
    stops_early=True,
    monotone=True,
    steps=("rounds", 400),
)
LEARNERS = [
    _BOOSTING,
    replace(
        _BOOSTING,
        name="arithmetic_boosting",
        about="randomized boosting, also on ratios, differences, products and pairs of columns",
        simplicity=82,
        style=CROSSED,
        parameters={
            name: replace(each, default=_ARITHMETIC_DEFAULTS.get(name, each.default))
            for name, each in _PARAMETERS.items()
        },
        seconds=lambda settings, shape: 2 * _seconds(settings, shape),
        sql_size=None,
    ),
]
