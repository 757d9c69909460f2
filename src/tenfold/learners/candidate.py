"""Candidates, each a learner with its settings, from a list such as `logistic,svm(C=[1,10])`."""

import itertools
import math
import re
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from tenfold.data.target import Target
from tenfold.errors import TenfoldError, suggestion
from tenfold.features.encoder import Preprocessing
from tenfold.learners.catalog import BASELINE, BLEND, LEARNERS
from tenfold.learners.hierarchical import TOP_DOWN
from tenfold.learners.learner import Learner, Parameter, Settings, Value, count
from tenfold.learners.own import OWN, checked_copy, estimator_identity, own_learner

MOST_CANDIDATES = 500  # so that a mistyped grid fails at once
EXAMPLE = "Write it like `logistic,knn(k=1),svm(C=[1,10])`."
TRIES = count(10, "with ranges: how many settings to draw", most=MOST_CANDIDATES)
NAME_AND_ARGUMENTS = re.compile(r"([^()]*)(?:\((.*)\))?", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Pretrained:
    """Fits to rows that the task does not hold."""

    pipelines: dict[float, Any]  # each by the first time that it may score, in order
    rows: int
    seconds: float

    def at(self, time: float) -> Any:
        return [pipeline for start, pipeline in self.pipelines.items() if start <= time][-1]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One model to try: a learner, its settings and its preprocessing."""

    name: str
    kind: str  # a learner's name, or OWN for the user's estimator
    settings: Settings = field(default_factory=dict)  # every parameter, defaults included
    estimator: Any = None
    top_down: bool = False  # in a hierarchy: one classifier for each parent
    steps: Preprocessing = field(default_factory=Preprocessing)
    balance: str | None = None  # how the classes are evened out before the fit
    pretrained: Pretrained | None = None  # it is then only scored

    @property
    def learner(self) -> Learner:
        if self.kind == OWN:
            return own_learner(self.estimator)
        return LEARNERS[self.kind].variant(self.settings) or LEARNERS[self.kind]

    def identity(self) -> dict[str, Any]:
        """Everything that the candidate's scores depend on, as a cache key. The name is left out."""
        own = estimator_identity(self.estimator) if self.kind == OWN else None
        if self.pretrained:  # its rows are not known here, so its scores are never reused
            own = uuid.uuid4().hex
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
        """A parameter that was added after the candidate was saved takes its default."""
        defaults = LEARNERS[saved["learner"]].defaults if saved["learner"] in LEARNERS else {}
        monotone = tuple(map(tuple, saved["steps"].get("monotone", ())))
        return cls(
            saved["name"],
            saved["learner"],
            defaults | saved["settings"],
            top_down=saved["top_down"],
            steps=Preprocessing(**saved["steps"] | {"monotone": monotone}),
            balance=saved["balance"],
        )


def read_models(models: Any, target: Target, seed: int = 0) -> list[Candidate]:
    """From names, estimators, dicts of estimators, or a list of any of these."""
    by_name: dict[str, Candidate] = {}
    for entry in models if isinstance(models, list | tuple) else [models]:
        for candidate in (
            parse_models(entry, seed) if isinstance(entry, str) else _own_candidates(entry, target)
        ):
            earlier = by_name.setdefault(candidate.name, candidate)
            if earlier is not candidate and OWN in (earlier.kind, candidate.kind):
                raise TenfoldError(f'Two models are named "{candidate.name}". Give yours another name.')
            if candidate.top_down and not target.paths:
                raise TenfoldError(
                    f"{candidate.name} needs classes that form a tree (--hierarchy). Leave out top_down."
                )
    if not by_name or len(by_name) > MOST_CANDIDATES:
        raise TenfoldError(f"--models must name from 1 to {MOST_CANDIDATES} models. {EXAMPLE}")
    return list(by_name.values())


def parse_models(text: str, seed: int = 0) -> list[Candidate]:
    """Read `--models`. The baseline and the blend are candidates too, though nothing is fitted for them."""
    candidates: list[Candidate] = []
    for entry in _split(text):
        match = NAME_AND_ARGUMENTS.fullmatch(entry)
        if not match:
            raise TenfoldError(f'Cannot read the model "{entry}". {EXAMPLE}')
        kind = re.sub(r"[ -]", "_", match[1].strip().casefold())
        if kind == "all" and match[2] is None:
            candidates += parse_models(",".join([*LEARNERS, BLEND]))
        else:
            candidates += _expand(kind, match[2] or "", MOST_CANDIDATES - len(candidates), seed)
    return candidates


def _expand(kind: str, arguments: str, room: int, seed: int) -> list[Candidate]:
    """One candidate for each combination of the listed values and each try of the ranges; at most `room`."""
    if kind not in (*LEARNERS, BASELINE, BLEND):
        remedy = suggestion(kind, [BASELINE, *LEARNERS, BLEND], "--models", most=30)
        raise TenfoldError(f'There is no model "{kind}". {remedy}')
    parameters = (
        {**LEARNERS[kind].parameters, "top_down": TOP_DOWN, "tries": TRIES} if kind in LEARNERS else {}
    )
    given: dict[str, list[tuple[str, Value]]] = {}
    ranges = []
    for argument in _split(arguments):
        name, values, is_range = _read_argument(kind, argument, parameters)
        if name in given:
            raise TenfoldError(f"{kind} is given {name} twice. To try several values, write {name}=[a,b].")
        given[name] = values
        if is_range:
            ranges.append(name)
    if "tries" in given and (not ranges or len(given["tries"]) > 1):
        raise TenfoldError(
            f"tries of {kind} is one number, and needs a range, as in `svm(C=1..100,tries=5)`."
        )
    tries: Any = given.pop("tries", [("", TRIES.default if ranges else 1)])[0][1]
    if tries * math.prod(len(values) for name, values in given.items() if name not in ranges) > room:
        raise TenfoldError(f"--models expands to more than {MOST_CANDIDATES} candidates. Try fewer values.")
    rng = np.random.default_rng(seed)
    drawn = {name: _drawn(parameters[name], given[name], tries, rng) for name in sorted(ranges)}
    defaults = LEARNERS[kind].defaults if kind in LEARNERS else {}
    candidates = []
    for at in range(tries):
        tried = given | {name: [values[at]] for name, values in drawn.items()}
        for choice in itertools.product(*tried.values()):
            chosen = dict(zip(tried, choice, strict=True))
            typed = ",".join(f"{name}={text}" for name, (text, _) in chosen.items())
            settings = defaults | {name: value for name, (_, value) in chosen.items()}
            top_down = bool(settings.pop("top_down", False))
            name = f"{kind}({typed})" if typed else kind
            candidates.append(Candidate(name, kind, settings, top_down=top_down))
    return candidates


def _drawn(
    parameter: Parameter, ends: list[tuple[str, Any]], tries: int, rng: np.random.Generator
) -> list[tuple[str, Value]]:
    """One side of a Latin hypercube: a value from each equal part of the range, by ratio unless it has 0."""
    low, high = sorted(value for _, value in ends)
    shares, top = (rng.permutation(tries) + rng.random(tries)) / tries, high + parameter.whole
    values = low * (top / low) ** shares if low else top * shares
    texts = [
        str(int(value)) if parameter.whole else f"{min(max(float(f'{value:.2g}'), low), high):.12g}"
        for value in values
    ]
    return [(text, parameter.read(text)) for text in texts]


def _read_argument(
    kind: str, argument: str, parameters: Mapping[str, Parameter]
) -> tuple[str, list[tuple[str, Value]], bool]:
    """The parameter's name, each of its values as typed and as parsed, and whether they bound a range."""
    typed, equals, text = (part.strip() for part in argument.partition("="))
    if not equals:
        raise TenfoldError(f'{kind} needs name=value, not "{argument}". {EXAMPLE}')
    name = next((name for name in parameters if name.casefold() == typed.casefold()), None)
    if name is None:
        known = ", ".join(name for name in parameters if name != "tries")
        raise TenfoldError(f'{kind} has no parameter "{typed}". It takes {known or "none"}.')
    parameter, items = parameters[name], [text]
    is_range = text.count("..") == 1 and "..." not in text and "[" not in text and parameter.numeric
    if is_range:
        parameter, items = replace(parameter, infinite=False), [end.strip() for end in text.split("..")]
    elif text.startswith("[") and text.endswith("]"):
        items = _split(text[1:-1])
    values: list[tuple[str, Value]] = []
    for item in items or [""]:
        item = item.strip("'\"")
        value = parameter.read(item)
        if value is None:
            raise TenfoldError(f'{name} of {kind} must be {parameter.allowed}, not "{item}".')
        values.append((item, value))
    return name, values, is_range


def _split(text: str) -> list[str]:
    """Split at the commas that no bracket encloses."""
    parts, depth, start = [], 0, 0
    for at, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            break
        if character == "," and depth == 0:
            parts.append(text[start:at])
            start = at + 1
    if depth:
        raise TenfoldError(f'The brackets in "{text}" do not match. {EXAMPLE}')
    return [part.strip() for part in [*parts, text[start:]] if part.strip()]


def _own_candidates(entry: Any, target: Target) -> list[Candidate]:
    named = entry if isinstance(entry, Mapping) else {getattr(entry, "__name__", type(entry).__name__): entry}
    for name in named:
        if name in (BASELINE, BLEND, "best", "simplest"):
            raise TenfoldError(f'The name "{name}" has a meaning of its own. Give your model another.')
    return [
        Candidate(str(name), OWN, estimator=checked_copy(name, each, target)) for name, each in named.items()
    ]
