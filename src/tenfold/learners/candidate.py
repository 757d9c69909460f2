"""A candidate: a learner with its settings, under the name that the user typed."""

import uuid
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.features.steps import Steps
from tenfold.features.styles import SCALED_DENSE
from tenfold.learners.catalog import LEARNERS
from tenfold.learners.learner import Context, Learner, Settings

OWN = "own"


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    kind: str  # a learner's name, or OWN for the user's estimator
    settings: Settings = field(default_factory=dict)  # every parameter, defaults included
    estimator: Any = None
    top_down: bool = False  # in a hierarchy: one classifier for each parent
    steps: Steps = field(default_factory=Steps)
    balance: str | None = None

    @property
    def learner(self) -> Learner:
        if self.kind != OWN:
            return LEARNERS[self.kind]
        style = None if hasattr(self.estimator, "steps") else SCALED_DENSE
        build = partial(_seeded_copy, self.estimator)
        return Learner(OWN, "your own estimator", 95, style, build, lambda settings, shape: 0.0)

    def identity(self) -> dict[str, Any]:
        """All that decides the candidate's scores. The name is only a label."""
        own = _estimator_identity(self.estimator) if self.kind == OWN else None
        return self.to_json() | {"name": None, "estimator": own}

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "learner": self.kind,
            "settings": dict(self.settings),
            "top_down": self.top_down,
            "steps": asdict(self.steps),
            "balance": self.balance,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Candidate":
        """A parameter that the learner has gained since takes its default."""
        parameters = LEARNERS[saved["learner"]].parameters if saved["learner"] in LEARNERS else {}
        defaults = {name: parameter.default for name, parameter in parameters.items()}
        return cls(
            saved["name"],
            saved["learner"],
            defaults | saved["settings"],
            top_down=saved["top_down"],
            steps=Steps(**saved["steps"]),
            balance=saved["balance"],
        )


def own_candidate(name: str, estimator: Any, target: Target) -> Candidate:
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
    return Candidate(name, OWN, estimator=clone(estimator).set_params(**class_weights))


def _seeded_copy(estimator: Any, settings: Settings, context: Context) -> Any:
    from sklearn.base import clone

    copy = clone(estimator)
    parameters = copy.get_params()
    unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    return copy.set_params(**dict.fromkeys(unseeded, context.seed))


def _estimator_identity(estimator: Any) -> str:
    """The user's own code may change between runs unseen, so scores that depend on it are never reused."""
    import joblib

    def from_library(part: Any) -> bool:
        if isinstance(part, list | tuple):
            return all(map(from_library, part))
        module = getattr(part, "__module__", None) or type(part).__module__
        return module.split(".")[0] in ("builtins", "numpy", "sklearn", "tenfold")

    known = from_library([estimator, *estimator.get_params().values()])
    return str(joblib.hash(estimator)) if known else uuid.uuid4().hex
