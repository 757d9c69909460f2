"""What `tenfold test` prints, for one pair of models or for one model against the rest."""

from msgspec import UNSET

from tenfold.comparison.significance import FamilyOfTests, PairTest
from tenfold.errors import counted
from tenfold.inference.intervals import Estimate
from tenfold.inference.paired import LEVEL
from tenfold.report.blocks import Block, Grid, Row, Text, capital, note_blocks
from tenfold.report.wording import better, gap_texts, joined, label, leads, p_cell, p_clause, side_of_zero

TITLES = {
    "corrected_t": "Corrected t-test",
    "paired_t": "Paired t-test",
    "mcnemar": "McNemar's exact test",
    "bayes": "Bayesian correlated t-test",
}
SIDES = {"less": "lower", "greater": "higher"}


def pair_blocks(pair: PairTest) -> list[Block]:
    a, b, gap = pair.a, pair.b, pair.difference
    size = Text(
        f"The gap in {label(pair.metric)}, {a} minus {b}, is {_signed(gap)[0]} "
        f"(95% interval {_interval(gap)}). {capital(better(pair.metric))} is better."
    )
    over = f"{TITLES[pair.test]} over {pair.count:,} {pair.over}"
    if not pair.probabilities:
        return [
            Text(_answer(pair), "lead"),
            size,
            Text(f"{over}: {_working(pair)}{_beside_the_interval(pair)}"),
            *note_blocks(pair.notes),
        ]
    claims = [f"{a} is better", f"they are within {pair.rope:g} of each other", f"{b} is better"]
    rows = zip(claims, map(_chance, pair.probabilities.values()), strict=True)
    return [
        Text(_bayes_answer(pair, pair.probabilities), "lead"),
        size,
        Text(f"{over}. The chance that:", "heading"),
        Grid([], list(map(Row, rows)), cut=None),
        *note_blocks(pair.notes),
    ]


def family_blocks(family: FamilyOfTests) -> list[Block]:
    a, pairs, metric = family.a, family.tests, family.metric
    opening = (
        f"{TITLES[family.test]} of {a} against {counted(len(pairs), 'model')}, on {label(metric)} "
        f"({better(metric)} is better). Each gap is {a} minus the other."
    )
    if family.alternative in SIDES and family.test != "bayes":
        opening += f" One-sided: is that of {a} {SIDES[family.alternative]}?"
    notes = [*family.notes, *dict.fromkeys(note for pair in pairs for note in pair.notes)]
    if untested := [f"{name} ({status})" for name, status in family.untested.items()]:
        notes.append(f"Not tested: {joined(untested)}.")
    body = _bayes_family(family) if family.test == "bayes" else _holm_family(family)
    return [Text(opening), *body, *note_blocks(notes)]


def _holm_family(family: FamilyOfTests) -> list[Block]:
    rows = []
    by_claim: dict[str, list[str]] = {"is better than": [], "is worse than": [], "": []}
    for pair in family.tests:
        gap, p_holm = pair.difference, None if pair.p_holm is UNSET else pair.p_holm
        rows.append(Row([pair.b, _signed(gap)[0], _interval(gap), p_cell(pair.p_value), p_cell(p_holm)]))
        if p_holm is not None:
            claim = "is better than" if leads(pair.metric, gap) else "is worse than"
            by_claim[claim if p_holm < LEVEL else ""].append(pair.b)
    side = SIDES.get(family.alternative)
    unshown = f"is not shown to score {side} than" if side else "cannot be told apart from"
    claims = [f"{family.a} {claim or unshown} {joined(b)}." for claim, b in by_claim.items() if b]
    basis = "These claims rest on Holm's p, which allows for making several. The intervals do not."
    return [Grid(["Against", "Gap", "95% interval", "p", "Holm's p"], rows), Text(" ".join([*claims, basis]))]


def _bayes_family(family: FamilyOfTests) -> list[Block]:
    rows = []
    for pair in family.tests:
        chances = map(_chance, pair.probabilities.values()) if pair.probabilities else [""] * 3
        rows.append(Row([pair.b, _signed(pair.difference)[0], *chances]))
    rope = next(pair.rope for pair in family.tests if pair.probabilities)
    key = f"The chances that {family.a} is better by over {rope:g}, within that, or worse by more."
    return [Grid(["Against", "Gap", "Better", "Equivalent", "Worse"], rows), Text(key)]


def _answer(pair: PairTest) -> str:
    assert pair.p_value is not None
    a, b, metric, p = pair.a, pair.b, label(pair.metric), p_clause(pair.p_value)
    if pair.p_value < LEVEL:
        ahead, behind = (a, b) if leads(pair.metric, pair.difference) else (b, a)
        return f"{ahead} is better than {behind} on {metric} ({p})."
    if side := SIDES.get(pair.alternative):
        return f"There is no evidence that {a} has {side} {metric} than {b} ({p})."
    return f"There is no evidence that {a} and {b} differ in {metric} ({p}). That does not make them equal."


def _beside_the_interval(pair: PairTest) -> str:
    if bool(side_of_zero(pair.difference)) == ((pair.p_value or 0) < LEVEL):
        return ""
    why = "two-sided" if pair.alternative in SIDES else "approximate"
    return f" The answer follows the test, since the interval is {why}."


def _bayes_answer(pair: PairTest, chances: dict[str, float]) -> str:
    a, b, metric = pair.a, pair.b, label(pair.metric)
    answers = {
        "a_better": f"{a} is very probably better than {b} on {metric}.",
        "equivalent": f"{a} and {b} are very probably equivalent in practice, on {metric}.",
        "b_better": f"{b} is very probably better than {a} on {metric}.",
    }
    sure = (answers[key] for key, chance in chances.items() if round(chance, 3) >= 1 - LEVEL)
    return next(sure, f"This data does not settle how {a} and {b} compare on {metric}.")


def _working(pair: PairTest) -> str:
    side = SIDES.get(pair.alternative)
    sides = f"one-sided ({pair.a} {side})" if side else "two-sided"
    if pair.only_a is not UNSET:
        return (
            f"where just one was right, it was {pair.a} on {counted(pair.only_a, 'row')} "
            f"and {pair.b} on {pair.only_b:,}; {sides}."
        )
    assert pair.freedom is not UNSET
    statistic = "t is undefined" if pair.statistic is None else f"t = {pair.statistic:.3f}"
    return f"{statistic}, {counted(int(pair.freedom), 'degree')} of freedom, {sides}."


def _signed(gap: Estimate) -> list[str]:
    return gap_texts(gap, 4 if abs(gap.value or 0) < 100 else 0, "+")


def _interval(gap: Estimate) -> str:
    return "" if gap.low is None else " to ".join(_signed(gap)[1:])


def _chance(share: float) -> str:
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"
