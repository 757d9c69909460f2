"""A fitted model's equation for its users: whole as JSON, or as a table of coefficients and odds ratios."""

import warnings
from collections import defaultdict
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tenfold.arrays import to_json
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.explain.description import INTERCEPT, separation_message
from tenfold.explain.equation import Equation
from tenfold.runtime.model import FittedModel
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.decisions import Costs

NUMBERS = ("coefficient", "odds_ratio", "low", "high")


def read_equation(model: FittedModel) -> Equation | None:
    content = model.equation()
    try:
        return msgspec.json.decode(content, type=Equation) if content else None
    except msgspec.DecodeError as error:
        raise TenfoldError(
            f"The equation of {model.name} is damaged ({error}). Copy its file again."
        ) from None


def whole_model(model: FittedModel) -> dict[str, Any]:
    """What `describe --json` prints. A model that cannot be read has only `descriptions`."""
    target, rule = model.target, model.rule
    costs = rule.row_costs or (
        None if rule.costs is None or rule.thresholds is not None else Costs(rule.costs[None])
    )
    thresholds = rule.to_json()["cutoffs"] or [0.5] * len(target.classes)
    return {
        "model": model.name,
        "classes": list(target.names),
        "positive": None if target.positive is None else target.names[target.positive],
        "link": "softmax" if target.positive is None and not target.any_of else "logistic",
        **to_json(read_equation(model) or Equation(False, {}, [], None)),
        "unknowns": _unknowns(model),
        "decision": {
            "threshold": rule.threshold,
            "thresholds": dict(zip(target.names, thresholds, strict=True)) if target.any_of else None,
            "costs": costs and costs.matrices[0].tolist(),
            "cost_columns": [
                {"column": column.name, "factors": factors.tolist(), "missing": mean}
                for column, factors, mean in (
                    zip(costs.columns, costs.matrices[1:], costs.means, strict=True) if costs else ()
                )
            ],
        },
        "descriptions": model.descriptions(),
    }


def _unknowns(model: FittedModel) -> dict[str, Any] | None:
    if (unknowns := model.unknowns) is None:
        return None
    columns = model.schema.columns
    return {
        "gaps": [columns[at].name for at in unknowns.gaps],
        "levels": [columns[at].name for at in unknowns.levels],
        "dates": [columns[at].name for at in unknowns.gaps if columns[at].kind == "date"],
        "stand_ins": {
            column.name: [
                column.levels[int(row[at])] if column.levels else row[at] for row in unknowns.stand_ins
            ]
            for at, column in enumerate(columns)
            if at in unknowns.gaps or at in unknowns.levels
        },
    }


def coefficient_table(model: FittedModel) -> pl.DataFrame:
    """Terms with no weight, such as reference levels, are left out."""
    equation = read_equation(model)
    if equation is None or len(equation.members) > 1 or not equation.members[0].fits[0].scores:
        raise TenfoldError(
            f"{model.name} is not a linear model of tenfold's own, so it has no coefficients. Compare "
            "again with `--deliver logistic`, or for odds ratios with intervals, `--deliver "
            "'logistic(C=inf)'`."
        )
    fits = equation.members[0].fits
    weights: dict[tuple[str, str], float] = defaultdict(float)
    errors, separated = {}, []
    for fit in fits:
        for score in fit.scores:
            names = [INTERCEPT, *(term.name for term in fit.terms)]
            for at, (name, weight) in enumerate(
                zip(names, [score.intercept, *score.coefficients], strict=False)
            ):
                if weight or (not at and any(score.coefficients)):
                    weights[score.of, name] += fit.share * weight
                    errors[score.of, name] = score.errors[at] if score.errors and len(fits) == 1 else None
                    if score.separated and score.separated[at]:
                        separated.append((score.of, name))
    if terms := [name for _, name in separated if name != INTERCEPT]:
        warnings.warn(separation_message(model.name, terms), TenfoldWarning, stacklevel=3)
    values = np.array([np.nan if key in separated else weight for key, weight in weights.items()])
    reach = Z * np.array([errors[key] for key in weights], dtype=float)
    with np.errstate(over="ignore"):
        ratios = np.exp([values, values - reach, values + reach]) * (1 if fits[0].log_odds else np.nan)
    numbers = np.column_stack([values, *ratios])
    table = pl.DataFrame(list(weights), schema={"class": pl.String, "term": pl.String}, orient="row")
    return table.hstack(
        pl.DataFrame(np.where(np.isinf(numbers), np.nan, numbers), NUMBERS, orient="row").fill_nan(None)
    )
