"""A model's validation: its calibration, the use of acting on it, and the same for a test file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tenfold.comparison.summary import Summary
from tenfold.errors import counted
from tenfold.inference.intervals import Estimate
from tenfold.inference.requirements import TESTS, Judgement, read_requirements
from tenfold.report import performance, plots
from tenfold.report.blocks import Block, Chart, Charts, Figure, Grid, OnPage, Row, Text, capital, in_full
from tenfold.report.wording import UNDEFINED, label, meaning, shown, span, with_span
from tenfold.scoring.metrics import METRICS

GAINS_AT = (1, 5, 10, 20, 30, 50, 75)  # per cent of the rows


def calibration_blocks(
    estimates: Mapping[str, Estimate], positive: str | None, note: str = ""
) -> list[Block]:
    rows = [
        Row([capital(label(name)), shown(name, each.value), span(name, each), meaning(name, positive)])
        for name, each in estimates.items()
        if not METRICS[name].brief
    ]
    grid = Grid(["Measure", "Value", "95% interval", "Meaning"], rows, (0, 3), cut=None)
    notes = [Text(note, "note")] if note else []
    return [Text("Calibration and separation", "heading"), grid, *notes] if rows else []


def use_blocks(view: performance.View, prefix: str = "") -> Iterator[Block]:
    """The gains and the decision curve of each model of the view, and the first one's table."""
    uses = {name: each for name, each in view["uses"].items() if each["gains"]["share"]}
    if not uses:
        return
    (model, first), positive = next(iter(uses.items())), next(iter(view["curves"]))
    lines = [
        plots.line(name, [0, *each["gains"]["share"]], [0, *each["gains"]["gain"]], at)
        for at, (name, each) in enumerate(uses.items())
    ]
    x, y = (
        plots.share_axis("Rows taken, highest scores first", whole=True),
        plots.share_axis(f"{plots.class_name(positive)} rows found", whole=True),
    )
    figure = plots.figure(lines, x, y, 350, shapes=[plots.guide(0, 0, 1, 1)])
    charts = [
        Chart(
            f"{prefix}gains",
            "Cumulative gains: what the top rows hold",
            "The steeper the start, the better. The dotted diagonal is picking rows at random.",
            [figure],
        )
    ]
    if benefits := {name: each["net_benefit"] for name, each in uses.items() if "net_benefit" in each}:
        aid = (
            "Net benefit is the cases found a row, less false alarms. A model is worth using where it lies "
            "above acting on all and on none. The band is a 95% interval."
        )
        charts.append(
            Chart(
                f"{prefix}net_benefit",
                "Decision curve: is it worth using?",
                aid,
                [_decision_curve(benefits, positive)],
            )
        )
    gains = first["gains"]
    rows = [
        Row(
            [
                f"Top {at}%",
                *(shown("recall", gains[name][at - 1]) for name in ("gain", "precision")),
                f"{gains['lift'][at - 1]:.2f}",
                f"{gains['threshold'][at - 1]:.3g}" if gains["threshold"][at - 1] is not None else UNDEFINED,
            ]
        )
        for at in GAINS_AT
    ]
    yield Charts(charts)
    yield Text(f"If you can act on only some rows: gains and lift of {model}", "heading")
    yield Grid(["Rows taken", f'Share of "{positive}" found', "Precision", "Lift", "Threshold"], rows)
    yield Text(
        "Lift is how many times more often these rows are true cases than rows picked at random.", "note"
    )


def _decision_curve(benefits: Mapping[str, Mapping[str, Any]], positive: str) -> Figure:
    first = next(iter(benefits.values()))
    cuts, highest = first["threshold"], max(first["high"])
    traces = [
        plots.band(cuts, first["low"], first["high"]),
        *(
            plots.line(name, cuts, each["net_benefit"], at)
            for at, (name, each) in enumerate(benefits.items())
        ),
        plots.line("Act on all", cuts, first["treat_all"], line={"color": plots.GREY, "width": 2}),
        plots.line(
            "Act on none", cuts, first["treat_none"], line={"color": plots.GREY, "width": 2, "dash": "dot"}
        ),
    ]
    y = plots.axis(
        f"Net benefit of acting on {plots.class_name(positive)}", range=[-highest / 5, highest * 1.05]
    )
    return plots.figure(traces, plots.share_axis(performance.THRESHOLD, whole=True), y, 350)


def test_estimate_blocks(summary: Summary) -> list[Block]:
    test = summary.verdict.test
    rows = [
        Row([capital(label(name, summary.task.target)), with_span(name, each)])
        for name, each in (test.estimates if test else {}).items()
    ]
    return [Text("On the test rows, with 95% intervals", "heading"), Grid([], rows, (0, 1), cut=None)]


def test_blocks(summary: Summary, view: Callable[[], performance.View | None]) -> list[Block]:
    if (test := summary.verdict.test) is None:
        return []

    def page() -> Iterator[Block]:
        yield Text(
            f"Everything in this section comes from the {counted(test.rows, 'test row')} alone, as "
            f"predicted by the delivered model, {summary.verdict.delivered}. They had no part in fitting "
            "or choosing it."
        )
        yield from calibration_blocks(test.estimates, summary.task.positive)
        if (seen := view()) is None:
            yield Text(
                "This run did not store its predictions of the test rows. For their curves, compare again.",
                "note",
            )
            return
        blocks = [
            *performance.confusion_blocks([seen], "test:confusion"),
            *performance.class_blocks(seen),
            *performance.curve_blocks([seen], "label" if seen["cells"] else "class", "test:"),
            *use_blocks(seen, "test:"),
        ]
        yield from map(_labelled_as_test, blocks)

    subgroups = performance.subgroup_blocks(test.by, caution=False, levels=summary.task.target)
    return [OnPage(page), *in_full(list(map(_labelled_as_test, subgroups)))]


def _labelled_as_test(block: Block) -> Block:
    """So that a figure or a table that is copied out still says where it is from."""
    if isinstance(block, Charts):
        return replace(
            block, charts=[replace(each, title=f"Test rows. {each.title}") for each in block.charts]
        )
    if isinstance(block, Text) and block.style == "heading":
        return replace(block, text=f"Test rows. {block.text}")
    return block


def requirement_blocks(judgements: Sequence[Judgement]) -> list[Block]:
    def found(each: Judgement) -> str:
        if each.value is None or isinstance(each.value, bool):
            return UNDEFINED if each.value is None else str(each.value).lower()
        # Rounding must not carry a value across its limit.
        [asked] = read_requirements([each.requirement], ())
        spellings = (f"{each.value:.{digits}g}" for digits in range(4, 18))
        return next(text for text in spellings if TESTS[asked.test](float(text), asked.limit) == each.met)

    rows = [
        Row(
            [
                each.requirement + (f" ({each.model})" if each.model else ""),
                found(each),
                "met" if each.met else "NOT MET",
            ]
        )
        for each in judgements
    ]
    return [Text("Requirements", "heading"), Grid([], rows, (0, 2), cut=None)] if rows else []
