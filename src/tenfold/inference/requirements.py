"""Requirements such as `auc>=0.8`: reading them, and whether a model meets them."""

import operator
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from msgspec import UNSET, UnsetType

from tenfold.errors import TenfoldError, suggestion
from tenfold.inference.intervals import UNDEFINED, Estimate
from tenfold.scoring.metrics import METRICS, named_metric

TESTS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
BEATS_BASELINE, NO_DRIFT = FACTS = ("beats_baseline", "no_drift")
BETTER, NOT_WORSE = PAIRED_FACTS = ("better", "not_worse")  # of one model against another
ALL_FACTS = FACTS + PAIRED_FACTS
FORM = re.compile(
    r"(\w+)(?:\.(low|high|value))?\s*(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)"
)


@dataclass(frozen=True)
class Requirement:
    text: str
    name: str  # a metric, or one of ALL_FACTS
    end: str = "value"
    test: str = ""
    limit: float = 0.0


@dataclass(frozen=True)
class Judgement:
    """The fields are the keys of an entry of `requirements` in the JSON."""

    requirement: str
    met: bool
    value: float | bool | None
    model: str | UnsetType = UNSET  # in `evaluate`
    reason: str | UnsetType = UNSET  # in `check`, why there is no value


def read_requirements(texts: Iterable[str], facts: Collection[str]) -> list[Requirement]:
    """`facts` are those that the command can tell."""
    return [_read(text.strip(), facts) for text in dict.fromkeys(texts)]


def required_metrics(requirements: Iterable[Requirement]) -> list[str]:
    return [each.name for each in requirements if each.name not in ALL_FACTS]


def judge(
    requirements: Iterable[Requirement],
    estimates: Mapping[str, Estimate],
    facts: Mapping[str, bool | None],
    model: str | UnsetType = UNSET,
) -> list[Judgement]:
    """What is undefined meets nothing."""
    found = []
    for each in requirements:
        if each.name in ALL_FACTS:
            value = met = facts[each.name]
        else:
            value = getattr(estimates.get(each.name, UNDEFINED), each.end)
            met = value is not None and TESTS[each.test](value, each.limit)
        found.append(Judgement(each.text, bool(met), value, model))
    return found


def _read(text: str, facts: Collection[str]) -> Requirement:
    folded = text.casefold()
    if folded in ALL_FACTS:
        if folded not in facts:
            needs = (
                "another model. Use it with `tenfold check --against MODEL`."
                if folded in PAIRED_FACTS
                else "new rows. Use it with `tenfold check`, or `compare --test`."
            )
            raise TenfoldError(f"--require {folded} needs {needs}")
        return Requirement(text, folded)
    if (match := FORM.fullmatch(folded)) is None:
        raise TenfoldError(
            f"Cannot read --require \"{text}\". Write it like `--require 'auc>=0.8'` or `--require "
            "'auc.low>0.7'`, in quotes so that the shell leaves > and < alone, or give "
            f"{' or '.join(facts)}."
        )
    name, end, test, number, percent = match.groups()
    if (metric := named_metric(name)) is None:
        usual = [each for each in METRICS if not each.startswith("accuracy_level_")]
        raise TenfoldError(
            f'--require names "{name}", which is not a metric. {suggestion(name, usual, most=20)}'
        )
    limit = float(number) / (100 if percent else 1)
    if not metric.bounds[0] <= limit <= metric.bounds[1] and metric.bounds[1] == 1:
        raise TenfoldError(
            f'--require "{text}" is out of range: {metric.name} runs from {metric.bounds[0]:g} to 1. '
            "Write a share as 0.8 or as 80%."
        )
    return Requirement(text, metric.name, end or "value", test, limit)
