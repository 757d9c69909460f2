"""The user's own scikit-learn estimator as a learner."""

import uuid
from functools import partial
from typing import Any

from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.features.styles import SCALED_DENSE
from tenfold.learners.learner import FitContext, Learner, Settings

OWN = "own"


def own_learner(estimator: Any) -> Learner:
    """A pipeline gets the caller's frame as it is."""
    return Learner(
        OWN,
        "your own estimator",
        simplicity=95,
        style=None if hasattr(estimator, "steps") else SCALED_DENSE,
        build=partial(_seeded_copy, estimator),
        seconds=lambda settings, shape: 0.0,
        embeds_rows=True,
    )


def checked_copy(name: str, estimator: Any, target: Target) -> Any:
    from sklearn.base import clone, is_regressor

    usable = all(hasattr(estimator, method) for method in ("fit", "predict", "get_params"))
    if (
        not usable
        or isinstance(estimator, type)
        or (hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator))
    ):
        raise TenfoldError(
            f'The model "{name}" is not a scikit-learn classifier. Pass an instance of one, '
            f'such as `{{"{name}": LogisticRegression()}}`, or a pipeline that ends in one.'
        )
    # The estimator is given class codes, so weights by class are keyed by code too.
    class_weights = {
        parameter: {target.code(label, parameter): weight for label, weight in value.items()}
        for parameter, value in estimator.get_params().items()
        if parameter.endswith("class_weight") and isinstance(value, dict) and not target.any_of
    }
    return clone(estimator).set_params(**class_weights)


def _seeded_copy(estimator: Any, settings: Settings, context: FitContext) -> Any:
    from sklearn.base import clone

    copy = clone(estimator)
    parameters = copy.get_params()
    unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    return copy.set_params(**dict.fromkeys(unseeded, context.seed))


def estimator_identity(estimator: Any) -> str:
    """A hash of the estimator. If it runs the user's code, which may have changed, a unique key."""
    import joblib

    def from_library(part: Any) -> bool:
        if isinstance(part, list | tuple):
            return all(map(from_library, part))
        module = getattr(part, "__module__", None) or type(part).__module__
        return module.split(".")[0] in ("builtins", "numpy", "sklearn", "tenfold")

    known = from_library([estimator, *estimator.get_params().values()])
    return str(joblib.hash(estimator)) if known else uuid.uuid4().hex
