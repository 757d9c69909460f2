"""The usual spellings of missing values and of booleans."""

import re
from collections.abc import Collection, Sequence

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#na")
_PLACEHOLDERS = frozenset({"n/a", "n.a.", "<na>", "null", "(null)", "\\n", "?", *_SPREADSHEET_ERRORS})
_DASHES = ("-", "--", "\N{EN DASH}", "\N{EM DASH}")
# In lower case. Each is missing among numbers and dates; among categories, `is_category` decides.
MISSING_TOKENS = sorted({*_PLACEHOLDERS, *_DASHES, "na", "nan", "nat", "none", "nil", "missing", "."})

_CODE_LIKE_NA = re.compile(r"[A-Z]{2}|EMEA|APAC|LATAM")
TRUTH = dict.fromkeys(("true", "t", "yes", "y"), True) | dict.fromkeys(("false", "f", "no", "n"), False)
_BOOLEAN_FAMILIES = ({"true", "false", "t", "f"}, {"yes", "no", "y", "n"}, {"true", "false", "yes", "no"})


def is_category(token: str, others: Sequence[str]) -> bool:
    """Whether a token that could mean missing is a value, judging by the column's other distinct values."""
    if token == "NA":
        return sum(bool(_CODE_LIKE_NA.fullmatch(other)) for other in others) * 2 >= max(len(others), 1)
    if token in _DASHES:
        return "+" in others or len(others) == 1
    return token.lower() not in _PLACEHOLDERS and token not in ("NaN", "nan", "NaT", ".")


def boolean_levels(cells: Collection[str]) -> tuple[str, str] | None:
    """The levels for false and for true, if these distinct cells are all spellings of booleans."""
    words = {cell.lower() for cell in cells}
    if not words or not any(words <= family for family in _BOOLEAN_FAMILIES):
        return None
    if len(words) == 1 and len(min(words)) == 1:
        return None  # a lone F is as likely to mean female
    return ("no", "yes") if words <= {"yes", "no", "y", "n"} else ("false", "true")
