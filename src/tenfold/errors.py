"""The one error and the one warning that tenfold raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class TenfoldError(ValueError):
    """Bad input or usage. The message gives the subject, the evidence and the remedy."""


class TenfoldWarning(UserWarning):
    """Something about the input changed the result, and the user should know."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names in quotes, cut short where there are many."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(typed: str, choices: Iterable[str], option: str = "", most: int = 12) -> str:
    """The remedy for a name that matches nothing: the nearest choice, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(typed.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean `{f'{option} {by_folded[close[0]]}'.strip()}`?"
    return f"Choose from {listing(by_folded.values(), most)}."


def counted(number: int, noun: str, plural: str = "") -> str:
    """A count with its noun: "1 row", "2,000 rows"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
