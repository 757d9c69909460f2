"""Boosted trees: LightGBM, or scikit-learn's gradient boosting where LightGBM cannot load."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.errors import TenfoldError
from tenfold.learners.base import Classifier
from tenfold.learners.learner import Settings

# Rules of thumb for stopping early.
FEWEST_HELD_BACK = 30  # rows
LEAST_GAIN = 0.001  # of the held-back loss, within the patience
CLOSING_SHARE = 0.25  # so many more rounds then use all the rows, which is cheaper than starting again
REMEDY = "install the OpenMP library (`apt install libgomp1`, or `brew install libomp` on macOS)"


@cache
def lightgbm_loads() -> bool:
    try:
        import lightgbm  # noqa: F401
    except (ImportError, OSError):
        return False
    return True


def make_boosting(settings: Settings, kinds: Sequence[str], seed: int) -> Any:
    categorical = [position for position, kind in enumerate(kinds) if kind == "categorical"]
    booster = Boosting if lightgbm_loads() else HistogramBoosting
    return booster(**settings, categorical=categorical, random_state=seed)


class _Booster(Classifier):
    def __init__(
        self,
        rounds: int = 120,
        rate: float = 0.08,
        leaves: int = 16,
        min_leaf: int = 20,
        randomized: bool = False,
        row_share: float | None = None,
        column_share: float | None = None,
        l1: float = 0.0,
        l2: float = 1.0,
        patience: int = 0,
        categorical: Sequence[int] = (),
        random_state: int = 0,
    ) -> None:
        self.rounds = rounds
        self.rate = rate
        self.leaves = leaves
        self.min_leaf = min_leaf
        self.randomized = randomized
        self.row_share = row_share
        self.column_share = column_share
        self.l1 = l1
        self.l2 = l2
        self.patience = patience
        self.categorical = categorical
        self.random_state = random_state


class Boosting(_Booster):
    """Saved as LightGBM's own text format, which later versions of LightGBM read."""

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
            if not lightgbm_loads():
                raise TenfoldError(f"This model needs LightGBM, which cannot load here: {REMEDY}.")
            import lightgbm

            self.booster_ = lightgbm.Booster(model_str=self.booster_)
        return np.asarray(self.booster_.predict(X, raw_score=True, num_threads=1))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if not isinstance(state.get("booster_", ""), str):
            state["booster_"] = state["booster_"].model_to_string()
        return state


class HistogramBoosting(_Booster):
    """The fallback. It has no row shares, L1 penalty, random cuts or early stopping."""

    caveat = f"LightGBM cannot load, so scikit-learn's slower boosting stands in. To mend that, {REMEDY}."

    def fit(
        self,
        X: Matrix,
        y: Array,
        sample_weight: Array | None = None,
        held_back: Array | None = None,
        signs: Array | None = None,
    ) -> "HistogramBoosting":
        from sklearn.ensemble import HistGradientBoostingClassifier

        self.kept_ = np.arange(X.shape[1])  # in format 1, some columns of a sparse matrix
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
