"""The verdict of `fill`, in a few lines for someone who does not program."""

import math

from tenfold.comparison.filling import FillSummary
from tenfold.errors import counted, listing
from tenfold.report.blocks import Text


def fill_blocks(summary: FillSummary) -> list[Text]:
    column, right = listing(summary.target, 3), summary.expected_right
    lead = f"Every row of {summary.data} has a label, so there was nothing to fill in."
    if summary.filled:
        rows = f"{summary.filled:,} of the {summary.rows:,} rows"
        lead = f"Filled in {rows} of {summary.data}, with the model {summary.model}."
    blocks = [Text(lead, "lead")]
    if right and right.value is not None and right.low is not None and right.high is not None:
        blocks.append(
            Text(
                f"Expect about {right.value:,.0f} of them to be right ({math.floor(right.low):,} to "
                f"{min(math.ceil(right.high), summary.filled):,}), going by the model's confidence in each."
            )
        )
    if summary.judged:
        some = "given" if summary.judged == summary.labelled else "that could be judged"
        found = f"{summary.doubtful:,} {'looks' if summary.doubtful == 1 else 'look'}"
        found = f"{found} wrong. A doubt is a reason to look again, and no proof."
        labels = f"{counted(summary.judged, 'label')} {some}"
        blocks.append(Text(f"Of the {labels}, {found if summary.doubtful else 'none looks wrong.'}"))
    steps = ['label the rows with the lowest "label_next"'] * bool(summary.filled)
    steps += ['settle those with a "doubt"'] * bool(summary.doubtful)
    if steps:
        blocks.append(
            Text(
                f"To do better, {' and '.join(steps)}. In the sheet, type in {column} itself, since the "
                "added columns are replaced. Then compare and fill again."
            )
        )
    return blocks
