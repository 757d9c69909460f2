"""The models that take part in a simulation."""

from collections.abc import Mapping
from typing import Any

from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.learners.candidate import Candidate, own_candidate
from tenfold.learners.catalog import BLEND
from tenfold.learners.model_list import parse_models


def read_entrants(models: Any, target: Target) -> list[Candidate]:
    """From names, estimators, dicts of estimators, or a list of any of these."""
    found: dict[str, Candidate] = {}
    for entry in models if isinstance(models, list | tuple) else [models]:
        if isinstance(entry, str):
            found |= {each.name: each for each in parse_models(entry) if _is_new(each, found)}
            continue
        for name, estimator in (entry if isinstance(entry, Mapping) else {_class_name(entry): entry}).items():
            if _is_new(own := own_candidate(str(name), estimator, target), found):
                found[own.name] = own
    if name := next((each.name for each in found.values() if each.top_down), None):
        raise TenfoldError(f"{name} needs classes that form a tree, and these do not. Leave out top_down.")
    if all(each.kind == BLEND for each in found.values()):
        raise TenfoldError("--models names no learner to simulate. Write it like `--models logistic,knn`.")
    return list(found.values())


def _class_name(estimator: Any) -> str:
    return estimator.__name__ if isinstance(estimator, type) else type(estimator).__name__


def _is_new(candidate: Candidate, found: Mapping[str, Candidate]) -> bool:
    earlier = found.get(candidate.name)
    if earlier is not None and not (earlier.estimator is None and candidate.estimator is None):
        raise TenfoldError(
            f'Two models are named "{candidate.name}". Give yours a name of its own in a dict.'
        )
    return earlier is None
