"""Reading a list of models such as `logistic,knn(k=1),svm(C=[1,10])`."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any

from tenfold.data.target import Target
from tenfold.errors import TenfoldError, suggestion
from tenfold.learners.candidate import OWN, Candidate, own_candidate
from tenfold.learners.catalog import BASELINE, BLEND, LEARNERS
from tenfold.learners.learner import Parameter, Value

MOST_CANDIDATES = 500
EXAMPLE = "Write it like `logistic,knn(k=1),svm(C=[1,10])`."
TOP_DOWN = Parameter(False, "with --hierarchy: one classifier for each parent")
ENTRY = re.compile(r"([^()]*)(?:\((.*)\))?", re.DOTALL)


def read_models(models: Any, target: Target) -> list[Candidate]:
    """From names, estimators, dicts of estimators, or a list of any of these."""
    by_name: dict[str, Candidate] = {}
    for entry in models if isinstance(models, list | tuple) else [models]:
        for candidate in parse_models(entry) if isinstance(entry, str) else _own(entry, target):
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


def _own(entry: Any, target: Target) -> list[Candidate]:
    named = entry if isinstance(entry, Mapping) else {getattr(entry, "__name__", type(entry).__name__): entry}
    for name in named:
        if name in (BASELINE, BLEND, "best", "simplest"):
            raise TenfoldError(f'The name "{name}" has a meaning of its own. Give your model another.')
    return [own_candidate(str(name), estimator, target) for name, estimator in named.items()]


def parse_models(text: str) -> list[Candidate]:
    """The baseline and the blend come back as candidates too, though nothing is fitted for them."""
    candidates: list[Candidate] = []
    for entry in _split(text):
        match = ENTRY.fullmatch(entry)
        if not match:
            raise TenfoldError(f'Cannot read the model "{entry}". {EXAMPLE}')
        kind = re.sub(r"[ -]", "_", match[1].strip().casefold())
        if kind == "all" and match[2] is None:
            candidates += parse_models(",".join([*LEARNERS, BLEND]))
        else:
            candidates += _expand(kind, match[2] or "", MOST_CANDIDATES - len(candidates))
    return candidates


def _expand(kind: str, arguments: str, room: int) -> list[Candidate]:
    if kind not in (*LEARNERS, BASELINE, BLEND):
        remedy = suggestion(kind, [BASELINE, *LEARNERS, BLEND], "--models", most=30)
        raise TenfoldError(f'There is no model "{kind}". {remedy}')
    parameters = {**LEARNERS[kind].parameters, "top_down": TOP_DOWN} if kind in LEARNERS else {}
    given: dict[str, list[tuple[str, Value]]] = {}
    for argument in _split(arguments):
        name, values = _read_argument(kind, argument, parameters)
        if name in given:
            raise TenfoldError(f"{kind} is given {name} twice. To try several values, write {name}=[a,b].")
        given[name] = values
    if math.prod(map(len, given.values())) > room:
        raise TenfoldError(f"--models expands to more than {MOST_CANDIDATES} candidates. Try fewer values.")
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    candidates = []
    for choice in itertools.product(*given.values()):
        chosen = dict(zip(given, choice, strict=True))
        typed = ",".join(f"{name}={text}" for name, (text, _) in chosen.items())
        settings = defaults | {name: value for name, (_, value) in chosen.items()}
        top_down = bool(settings.pop("top_down", False))
        candidates.append(Candidate(f"{kind}({typed})" if typed else kind, kind, settings, top_down=top_down))
    return candidates


def _read_argument(
    kind: str, argument: str, parameters: Mapping[str, Parameter]
) -> tuple[str, list[tuple[str, Value]]]:
    typed, equals, text = (part.strip() for part in argument.partition("="))
    if not equals:
        raise TenfoldError(f'{kind} needs name=value, not "{argument}". {EXAMPLE}')
    name = next((name for name in parameters if name.casefold() == typed.casefold()), None)
    if name is None:
        known = f"It takes {', '.join(parameters)}." if parameters else "It takes none."
        raise TenfoldError(f'{kind} has no parameter "{typed}". {known}')
    listed = text.startswith("[") and text.endswith("]")
    values: list[tuple[str, Value]] = []
    for item in (_split(text[1:-1]) if listed else [text]) or [""]:
        item = item.strip("'\"")
        value = parameters[name].read(item)
        if value is None:
            raise TenfoldError(f'{name} of {kind} must be {parameters[name].allowed}, not "{item}".')
        values.append((item, value))
    return name, values


def _split(text: str) -> list[str]:
    """At the commas that no bracket encloses."""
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
