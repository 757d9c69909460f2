"""The command that carries out each next step of a check."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import PureWindowsPath
from typing import Any

from tenfold._declaring import options_of
from tenfold.data.addresses import is_address, without_password
from tenfold.data.relations import DATA, Relations, read_join
from tenfold.monitoring.outcome import Action
from tenfold.options import COMMA_SEPARATED, CheckOptions, Reading
from tenfold.runtime.model import FittedModel
from tenfold.training.objective import Objective

READING = [each.name for each in options_of(Reading)]
SOURCES = ("model", "data", "against", "join")  # the options that name a file or an address


@dataclass(frozen=True, eq=False)
class Commands:
    options: Mapping[str, Any]  # those of the check
    model: FittedModel
    objective: Objective
    columns: Sequence[str]  # of the table, that the model neither reads nor predicts
    roles: Mapping[str, str]  # those of them that are weights or groups
    for_page: bool = False  # which may be sent on, so it names no folder and no host

    def on_page(self) -> "Commands":
        return replace(self, for_page=True)

    def words(self, action: Action) -> list[str]:
        """What was given as an object, such as a frame, is named in capitals."""
        model, data, other = (self._source(self.options.get(name), name) for name in SOURCES[:3])
        rows = [*READING, "join", "as_of", "trust"]
        match action:
            case "mend_source":
                return ["tenfold", "inspect", data, *self._given(READING)]
            case "recalibrate":
                out = _unused("recalibrated", ".tenfold")
                return ["tenfold", "recalibrate", model, data, *self._given(rows), "--out", out]
            case "compare_again":
                task = [*self._task(), *self._given([*READING, "as_of"])]
                return ["tenfold", "compare", data, *task, "--out", _unused("retrained")]
            case "replace":
                return ["tenfold", "serve", model, *self._given(["trust"])]
            case "keep_other":
                return ["tenfold", "check", other, data, *self._given([*rows, "by", "time"])]
        asked = [*rows, "against", "by", "time", "require"]
        return ["tenfold", "check", model, data, *self._given(asked)]

    def _source(self, given: Any, name: str) -> str:
        if not isinstance(given, str | os.PathLike):
            return name.upper()
        text = os.fspath(given)
        if is_address(text) and not os.path.exists(text):  # noqa: PTH110 (never raises)
            return "URL" if self.for_page else without_password(text)
        text = (PureWindowsPath(text).name or text) if self.for_page else text
        return f"./{text}" if text.startswith("-") and text != "-" else text

    def _given(self, names: Iterable[str]) -> Iterator[str]:
        declared = {each.name: each for each in options_of(CheckOptions)}
        for name in names:
            option, value = declared[name], self.options.get(name)
            if value is None or value is option.default or (isinstance(value, tuple) and not value):
                continue
            if isinstance(value, bool):
                yield option.flag
            elif name == "join":
                for join in map(read_join, value):
                    yield from (option.flag, self._source(join.source, "table"))
            elif name == "against" or (name == "query" and str(value).lower().endswith(".sql")):
                yield from (option.flag, self._source(value, "other"))
            else:
                yield from (option.flag, _listed(value) if option.parse in COMMA_SEPARATED else str(value))

    def _task(self) -> Iterator[str]:
        """The question that the model was chosen for, on the columns that it reads."""
        objective, target, relations = self.objective, self.objective.target, self.model.relations
        if target.any_of or target.paths:
            yield from ("--labels" if target.any_of else "--hierarchy", _listed(target.columns))
        else:
            yield from ("--target", target.columns[0])
        if target.positive is not None and not target.paths:
            yield from ("--positive", target.names[target.positive])
        if objective.metric_name != ("log_loss" if objective.pricing is None else "cost"):
            yield from ("--metric", objective.metric_name)
        if objective.metric.base == "f_beta":
            yield from ("--beta", f"{objective.beta:g}")
        if aim := objective.threshold:
            yield from ("--threshold", f"{aim.goal}={aim.value:g}" if aim.goal else f"{aim.value:g}")
        for cost in _costs(objective):
            yield from ("--cost", cost)
        for role, name in self.roles.items():
            yield from (f"--{role}", name)
        kept = set(self.roles.values())
        if relations:
            yield from self._joins(relations)
            kept |= {key for each in relations.tables if each.parent == DATA for key in each.ours}
            if relations.as_of and not relations.fixed and self.options.get("as_of") is None:
                yield from ("--as-of", relations.as_of.name)
                kept.add(relations.as_of.name)
        # A log holds the model's own answers, which a new one must not learn from.
        if dropped := [name for name in self.columns if name not in kept]:
            yield from ("--drop", _listed(dropped))

    def _joins(self, relations: Relations) -> Iterator[str]:
        given = (self._source(read_join(each).source, "table") for each in self.options.get("join", ()))
        files = {PureWindowsPath(each).name.partition(".")[0]: each for each in given}
        for table in relations.tables:
            pairs = zip(table.ours, table.theirs, strict=True)
            keys = ",".join(ours if ours == theirs else f"{ours}={theirs}" for ours, theirs in pairs)
            at = f" at {table.at.name}" if table.at else ""
            yield from ("--join", f'"{files.get(table.name, table.name)}" on {keys}{at}')


def _costs(objective: Objective) -> Iterator[str]:
    """Those that differ from the default, which is 1 for a mistake."""
    if (costs := objective.pricing) is None:
        return
    names = objective.target.names
    for true, predicted in product(range(len(names)), repeat=2):
        fixed, *factors = costs.matrices[:, true, predicted].tolist()
        by_row = [f"{each:.15g}*{by.name}" for each, by in zip(factors, costs.columns, strict=True) if each]
        if by_row or fixed != (true != predicted):
            yield f"{names[true]}:{names[predicted]}={by_row[0] if by_row else f'{fixed:.15g}'}"


def _listed(items: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(items)
    return line.getvalue()


def _unused(stem: str, suffix: str = "") -> str:
    """So that a pasted command replaces nothing."""
    names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
    return next(name for name in names if not os.path.lexists(name))
