"""The text of `tenfold test`."""

from collections.abc import Iterable, Mapping
from typing import Any

from tenfold.errors import counted
from tenfold.report.text import paragraphs, table, wrapped
from tenfold.report.wording import UNDEFINED, joined, label
from tenfold.scoring.metrics import METRICS

Summary = Mapping[str, Any]

LEVEL = 0.05
SURE = 0.95
TITLES = {
    "corrected_t": "Corrected t-test",
    "paired_t": "Paired t-test",
    "mcnemar": "McNemar's exact test",
    "bayes": "Bayesian correlated t-test",
}
SIDES = {"less": "lower", "greater": "higher"}


def p_cell(p_value: float | None) -> str:
    if p_value is None:
        return UNDEFINED
    # Rounding must not carry a value across the usual level.
    return "<0.001" if p_value < 0.001 else f"{0.049 if 0.049 < p_value < LEVEL else p_value:.3f}"


def p_clause(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_cell(p_value)}"


def note_lines(notes: Iterable[str]) -> list[str]:
    return [line for note in notes for line in wrapped(note, "Note: ", "  ")]


def pair_text(pair: Summary) -> str:
    a, b, gap = pair["a"], pair["b"], pair["difference"]
    sentences = [
        f"The gap in {label(pair['metric'])}, {a} minus {b}, is {_signed(gap['value'])} "
        f"(95% interval {_interval(gap)}). {METRICS[pair['metric']].better.capitalize()} is better."
    ]
    over = f"{TITLES[pair['test']]} over {pair['count']:,} {pair['over']}"
    if pair["test"] == "bayes":
        chances = pair["probabilities"]
        rows = [
            [f"{a} is better", _chance(chances["a_better"])],
            [f"they are within {pair['rope']:g} of each other", _chance(chances["equivalent"])],
            [f"{b} is better", _chance(chances["b_better"])],
        ]
        answer, details = _bayes_answer(pair), [*wrapped(f"{over}. The chance that:"), *table(rows)]
    else:
        answer, details = _answer(pair), wrapped(f"{over}: {_working(pair)}")
    return paragraphs(wrapped(answer), wrapped(" ".join(sentences)), details, note_lines(pair["notes"]))


def family_text(family: Summary) -> str:
    a, pairs, metric = family["a"], family["tests"], family["metric"]
    heading = (
        f"{TITLES[family['test']]} of {a} against {counted(len(pairs), 'model')}, on {label(metric)} "
        f"({METRICS[metric].better} is better). Each gap is {a} minus the other."
    )
    if family["alternative"] in SIDES and family["test"] != "bayes":
        heading += f" One-sided: is that of {a} {SIDES[family['alternative']]}?"
    notes = [*family["notes"], *dict.fromkeys(note for pair in pairs for note in pair["notes"])]
    if untested := [f"{name} ({status})" for name, status in family["untested"].items()]:
        notes.append(f"Not tested: {joined(untested)}.")
    body = _bayes_family(family) if family["test"] == "bayes" else _holm_family(family)
    return paragraphs(wrapped(heading), *body, note_lines(notes))


def _holm_family(family: Summary) -> list[list[str]]:
    rows = [["against", "gap", "95% interval", "p", "Holm's p"]]
    by_claim: dict[str, list[str]] = {"is better than": [], "is worse than": [], "": []}
    for pair in family["tests"]:
        gap = pair["difference"]
        rows.append(
            [
                pair["b"],
                _signed(gap["value"]),
                _interval(gap),
                *map(p_cell, (pair["p_value"], pair["p_holm"])),
            ]
        )
        if pair["p_holm"] is not None:
            claim = "is better than" if _leader(pair) == pair["a"] else "is worse than"
            by_claim[claim if pair["p_holm"] < LEVEL else ""].append(pair["b"])
    side = SIDES.get(family["alternative"])
    unshown = f"is not shown to score {side} than" if side else "cannot be told apart from"
    claims = [f"{family['a']} {claim or unshown} {joined(b)}." for claim, b in by_claim.items() if b]
    basis = "These claims rest on Holm's p, which allows for making several. The intervals do not."
    return [table(rows), wrapped(" ".join([*claims, basis]))]


def _bayes_family(family: Summary) -> list[list[str]]:
    rows = [["against", "gap", "better", "equivalent", "worse"]]
    for pair in family["tests"]:
        chances = pair.get("probabilities")
        cells = map(_chance, chances.values()) if chances else [""] * 3
        rows.append([pair["b"], _signed(pair["difference"]["value"]), *cells])
    rope = next(pair["rope"] for pair in family["tests"] if "rope" in pair)
    key = f"The chances that {family['a']} is better by over {rope:g}, within that, or worse by more."
    return [table(rows), wrapped(key)]


def _leader(pair: Summary) -> str:
    higher_is_better = METRICS[pair["metric"]].better == "higher"
    return str(pair["a"] if (pair["difference"]["value"] > 0) == higher_is_better else pair["b"])


def _answer(pair: Summary) -> str:
    a, b, metric, p = pair["a"], pair["b"], label(pair["metric"]), p_clause(pair["p_value"])
    if pair["p_value"] < LEVEL:
        leader = _leader(pair)
        return f"{leader} is better than {b if leader == a else a} on {metric} ({p})."
    if side := SIDES.get(pair["alternative"]):
        return f"There is no evidence that {a} has {side} {metric} than {b} ({p})."
    return f"There is no evidence that {a} and {b} differ in {metric} ({p}). That does not make them equal."


def _bayes_answer(pair: Summary) -> str:
    a, b, metric = pair["a"], pair["b"], label(pair["metric"])
    answers = {
        "a_better": f"{a} is very probably better than {b} on {metric}.",
        "equivalent": f"{a} and {b} are very probably equivalent in practice, on {metric}.",
        "b_better": f"{b} is very probably better than {a} on {metric}.",
    }
    sure = (answers[key] for key, chance in pair["probabilities"].items() if chance >= SURE)
    return next(sure, f"This data does not settle how {a} and {b} compare on {metric}.")


def _working(pair: Summary) -> str:
    side = SIDES.get(pair["alternative"])
    sides = f"one-sided ({pair['a']} {side})" if side else "two-sided"
    if pair["test"] == "mcnemar":
        return (
            f"where just one was right, it was {pair['a']} on {counted(pair['only_a'], 'row')} "
            f"and {pair['b']} on {pair['only_b']:,}; {sides}."
        )
    statistic = "t is undefined" if pair["statistic"] is None else f"t = {pair['statistic']:.3f}"
    return f"{statistic}, {counted(pair['freedom'], 'degree')} of freedom, {sides}."


def _signed(gap: float | None) -> str:
    return UNDEFINED if gap is None else f"{gap:+,.4f}" if abs(gap) < 100 else f"{gap:+,.0f}"


def _interval(gap: Summary) -> str:
    return "" if gap["low"] is None else f"{_signed(gap['low'])} to {_signed(gap['high'])}"


def _chance(share: float) -> str:
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"
