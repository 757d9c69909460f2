"""A scorecard: what its points mean, the card with each column's evidence, and the bands of points."""

from collections.abc import Sequence

from tenfold.report import plots
from tenfold.report.blocks import Block, Chart, Charts, Grid, OnPage, Row, Text
from tenfold.runtime.card import Band, Bin
from tenfold.runtime.sums import Points

MOST_CHARTS = 24


def scale_blocks(points: Points) -> list[Block]:
    target, (low, high) = points.total.model.target, points.card.extremes.sum(axis=1)
    positive, scale, threshold = _positive(points), points.scale, points.threshold
    other = next(name for name in target.names if name != positive)
    sentences = [f"Add up a row's points, one bin for each column. The total runs from {low} to {high}."]
    if scale is not None:
        sentences.append(
            f'At {scale.points:g} points the odds are {scale.odds:.4g} to 1 against "{positive}", and every '
            f"{scale.pdo:.4g} points more double them."
        )
    if (step := points.total.model.recalibration) and step.changes:
        sentences.append("The odds were recalibrated to new rows. The rates below are of the training rows.")
    if threshold is None:
        sentences.append("The decision follows the costs, so it has no one threshold in points.")
    elif low <= threshold < high:
        sentences.append(
            f'It answers "{positive}" at {threshold} points or fewer, and "{other}" from {threshold + 1} up.'
        )
    else:
        sentences.append(f'At its threshold, every total gets "{other if threshold < low else positive}".')
    return [Text(" ".join(sentences))]


def card_blocks(points: Points) -> list[Block]:
    columns, positive, rows = points.card.columns, _positive(points), []
    for name, bins in columns.items():
        information = f"{sum(each.information_value for each in bins):.3f}"
        rows.append(Row([name, "", "", "", "", "", information], strong=True))
        rows += [
            Row(
                [
                    "",
                    each.bin,
                    str(each.points),
                    f"{each.rows:,}",
                    "" if each.event_rate is None else f"{each.event_rate:.1%}",
                    f"{each.woe:+.3f}" if each.woe else "0",
                    f"{each.information_value:.3f}",
                ]
            )
            for each in bins
        ]
    note = (
        f'The rows are those that the card was fitted to, and the rate is their share of "{positive}", by '
        "weight if they have weights. Weight of evidence (WoE) is the log of the bin's share of the other "
        "class over its share of this one, and IV is information value. (other) is a rare or new level. A "
        "bin of WoE 0 is neutral: it has too few rows to count either way."
    )
    if unused := len(points.total.model.schema.columns) - len(columns.keys() - {"nothing"}):
        note += f" Columns left off the card, as text or for adding nothing: {unused:,}."
    charts = [_column_chart(name, bins, positive) for name, bins in list(columns.items())[:MOST_CHARTS]]
    return [
        Text("The card", "heading"),
        Grid(["Column", "Bin", "Points", "Rows", "Rate", "WoE", "IV"], rows, (0, 1), cut=None),
        Text(note, "note"),
        OnPage(lambda: [Charts(charts)]),
        *_band_blocks(points),
    ]


def _positive(points: Points) -> str:
    target = points.total.model.target
    return target.names[target.positive or 0]


def _column_chart(name: str, bins: Sequence[Bin], positive: str) -> Chart:
    shown = [each for each in bins if each.event_rate is not None]
    aid = f"Information value {sum(each.information_value for each in bins):.3f}. Each bar shows its points."
    rates = plots.bars(
        [each.event_rate or 0 for each in shown],
        text=[str(each.points) for each in shown],
        textposition="outside",
        cliponaxis=False,
    )
    axes = plots.share_axis(f'Share of "{positive}"'), plots.listed_axis("", [each.bin for each in shown])
    figure = plots.figure([rates], *axes, plots.list_height(len(shown)))
    return Chart(f"scorecard:{name}", f"Event rate by {name}", aid, [figure])


def _band_blocks(points: Points) -> list[Block]:
    bands, positive = points.card.bands, _positive(points)
    if len(bands) < 2:
        return []

    def says(band: Band) -> str:
        ends = points.probability([each for each in (band.high, band.low) if each is not None])
        if len(ends) == 2:
            return f"{ends[0]:.1%} to {ends[1]:.1%}"
        return f"{ends[0]:.1%} or {'more' if band.low is None else 'less'}"

    names = [
        f"up to {each.high}"
        if each.low is None
        else f"from {each.low}"
        if each.high is None
        else f"{each.low} to {each.high}"
        for each in bands
    ]
    rows = [
        Row([name, f"{each.rows:,}", f"{each.event_rate:.1%}", says(each)])
        for name, each in zip(names, bands, strict=True)
    ]
    axes = plots.share_axis(f'Share of "{positive}"'), plots.listed_axis("Points", names)
    figure = plots.figure(
        [plots.bars([each.event_rate for each in bands])], *axes, plots.list_height(len(bands))
    )
    chart = Chart(
        "scorecard_bands", "Event rate by band of points", "It should fall as the points rise.", [figure]
    )
    return [
        Text("By band of points", "heading"),
        Grid(["Points", "Rows", "Rate", "The model's probability"], rows),
        Text(
            "Rows and rates are those of the comparison, where each row got its points from a card that was "
            "fitted without it.",
            "note",
        ),
        OnPage(lambda: [Charts([chart])]),
    ]
