"""A fitted model's equation for its users: whole as JSON, or as a table of coefficients and odds ratios."""

import warnings
from collections import defaultdict
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tenfold.arrays import Array, to_json
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.explain.curves import Curve
from tenfold.explain.description import INTERCEPT, separation_message
from tenfold.explain.equation import Equation, named_pool
from tenfold.explain.scorecard import card_json
from tenfold.runtime.model import FittedModel
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.decisions import Costs

NUMBERS = ("coefficient", "odds_ratio", "low", "high", "standard_error")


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
        "recalibration": model.recalibration and to_json(named_pool(model.recalibration.pool, target)),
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
        "scorecard": card_json(model),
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


def fitted_curves(model: FittedModel) -> list[tuple[str, Curve]]:
    """With the class of each. Empty unless the model is one fit of splines. A new slope leaves no errors."""
    equation = read_equation(model)
    fits = [fit for member in (equation.members if equation else ()) for fit in member.fits]
    curves = [
        (score.of, each) for score in (fits[0].scores if len(fits) == 1 else ()) for each in score.curves
    ]
    slope = float(model.recalibration.pool.weights[0]) if model.recalibration else 1
    if slope == 1:
        return curves
    return [
        (of, msgspec.structs.replace(each, log_odds=[slope * value for value in each.log_odds], errors=None))
        for of, each in curves
    ]


def curve_ratios(curve: Curve) -> Array:
    """The odds ratios, and the two ends of their intervals. NaN where there is none."""
    reach = Z * np.array(curve.errors or [None] * len(curve.values), dtype=float)
    with np.errstate(over="ignore"):
        ratios = np.exp(np.add(curve.log_odds, [np.zeros(len(reach)), -reach, reach]))
    return np.where(np.isinf(ratios), np.nan, ratios)


def curve_table(model: FittedModel) -> pl.DataFrame:
    if not (curves := fitted_curves(model)):
        raise TenfoldError(
            f"{model.name} is not one fit of splines, so it has no curves. Compare again with `--deliver "
            "splines`. For any model, `Result.effects` gives the partial dependence."
        )
    rows = [
        (of, each.column, each.given, *((None, value) if isinstance(value, str) else (value, None)), *ratios)
        for of, each in curves
        for value, ratios in zip(each.values, curve_ratios(each).T.tolist(), strict=True)
    ]
    names = ("class", "column", "given", "value", "level", *NUMBERS[1:4])
    schema = {name: pl.Float64 if name in ("value", *NUMBERS) else pl.String for name in names}
    return pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None)


def _recalibrate(
    weights: dict[tuple[str, str], float],
    errors: dict[tuple[str, str], Any],
    model: FittedModel,
    calibrated: bool,
) -> None:
    """A coefficient that changes loses its error, which would leave out that of the recalibration."""
    pool = named_pool(model.recalibration.pool if model.recalibration else None, model.target)
    assert pool is not None
    if calibrated:
        message = (
            f"These give the score of {model.name} before it is calibrated, which is no linear step, and "
            "then recalibrated. `describe` has both steps."
        )
        warnings.warn(message, TenfoldWarning, stacklevel=4)
        return
    # With many classes, one that has no coefficients is the reference.
    classes = {of for of, _ in weights}
    reference = 0 if model.link.odds else next((b for of, b in pool.bias.items() if of not in classes), 0)
    for of, name in weights:
        shift = pool.bias[of] - reference if name == INTERCEPT else 0
        if shift or pool.weights[0] != 1:
            weights[of, name], errors[of, name] = pool.weights[0] * weights[of, name] + shift, None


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
    errors: dict[tuple[str, str], float | None] = {}
    separated = []
    paired = {each.column for term in fits[0].terms if term.times for each in (term, term.times)}
    joint = {term.name for fit in fits for term in fit.terms if term.spline or term.column in paired}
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
    if model.recalibration and model.recalibration.changes:
        _recalibrate(weights, errors, model, calibrated=bool(equation.members[0].calibrator))
    if terms := [name for _, name in separated if name != INTERCEPT]:
        warnings.warn(separation_message(model.name, terms), TenfoldWarning, stacklevel=3)
    values = np.array([np.nan if key in separated else weight for key, weight in weights.items()])
    reach = Z * np.array([errors[key] for key in weights], dtype=float)
    with np.errstate(over="ignore"):
        ratios = np.exp([values, values - reach, values + reach]) * (1 if fits[0].log_odds else np.nan)
    ratios[:, [name in joint for _, name in weights]] = np.nan  # such a term cannot change alone
    numbers = np.column_stack([values, *ratios, np.where(np.isnan(values), np.nan, reach / Z)])
    table = pl.DataFrame(list(weights), schema={"class": pl.String, "term": pl.String}, orient="row")
    return table.hstack(
        pl.DataFrame(np.where(np.isinf(numbers), np.nan, numbers), NUMBERS, orient="row").fill_nan(None)
    )
