"""What `fill` adds to a table. It follows from the labels, so a later run must not learn from it."""

from collections.abc import Collection, Sequence

ADDED_BY_FILL = "added by fill"
FILLED = "_filled"  # after the name of a label column
MEASURES = CONFIDENCE, LABEL_NEXT, DOUBT = ("confidence", "label_next", "doubt")
PREFIX = "fill_"  # before a measure, where the table has a column of its own by that name
LISTED_NEXT = 50  # rows, on the sheet of those to label next
ADDED_SHEETS = NEXT_SHEET, DOUBT_SHEET, VERDICT_SHEET = (
    "tenfold label next",
    "tenfold doubts",
    "tenfold verdict",
)


def added_columns(names: Sequence[str], labels: Collection[str]) -> list[str]:
    """Told by their names, since the user may have moved or deleted some. `labels` are the label columns."""
    present = set(names)
    measures = [own for name in MEASURES if (own := PREFIX + name) in present or (own := name) in present]
    # A table may well have its own "confidence", or an "age_filled" beside "age".
    was_filled = len(measures) > 1 and any(name.endswith(LABEL_NEXT) for name in measures)
    filled = [name + FILLED for name in (names if was_filled else labels) if name + FILLED in present]
    if of_labels := [name for name in filled if name.removesuffix(FILLED) in labels]:
        filled = of_labels
    return [*filled, *measures] if filled or was_filled else []


def measure_names(own: Collection[str]) -> dict[str, str]:
    """What each measure is called beside the table's `own` columns."""
    taken = {name.casefold() for name in own}
    return {name: PREFIX + name if name in taken else name for name in MEASURES}
