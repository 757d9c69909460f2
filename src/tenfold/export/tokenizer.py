"""How a text becomes terms, in patterns that Python's `re`, JavaScript and Rust read alike."""

import re
from functools import cache

import numpy as np
import polars as pl

from tenfold.data.columns import Column
from tenfold.data.spellings import MISSING_TOKENS
from tenfold.runtime.schema import LONG_NUMBER, TERM, UNSPACED_TERM

_CLASS = re.compile(r"\[(?:[^][]|\[[^][]*\])*\]|\\p\{\w+\}|\\[dsw]")


def tokenizer() -> dict[str, str]:
    return {
        "steps": "Normalize to NFC. A text that matches its input's gap has no terms. Put any other in lower "
        "case, replace each match of long_number, and find all of term: the input's own, if it has one. "
        "JavaScript needs the flag u.",
        "long_number": portable(LONG_NUMBER),
        "replacement": "00000",
        "term": portable(TERM),
    }


def column_patterns(column: Column) -> dict[str, str]:
    """Those that are the text column's own."""

    def either(texts: tuple[str, ...]) -> str:
        return "|".join("".join(_character(ord(each)) for each in text.strip()) for text in texts)

    any_case = "|".join(
        "".join(f"[{each}{each.upper()}]" if each.isalpha() else _character(ord(each)) for each in token)
        for token in MISSING_TOKENS
    )
    spaces = portable(r"\s*")
    unless_kept = f"(?!(?:{either(column.kept)}){spaces}$)" if column.kept else ""
    patterns = {"gap": f"^{spaces}(?:{unless_kept}(?:{any_case})|{either(column.missing)}){spaces}$"}
    return patterns | ({"term": portable(UNSPACED_TERM)} if column.spelling == "unspaced" else {})


@cache
def portable(pattern: str) -> str:
    """Each class is written out as ranges, since languages differ on what is a letter, a digit or a space."""
    return _CLASS.sub(lambda found: _ranges(found[0]), pattern)


def _ranges(members: str) -> str:
    codes = np.r_[0:0xD800, 0xE000:0x110000].astype("<u4")
    runs = pl.Series([codes.tobytes().decode("utf-32-le")]).str.extract_all(f"{members}+")[0]
    ends = [(ord(run[0]), ord(run[-1])) for run in runs]
    parts = (
        _character(low) if low == high else f"{_character(low)}-{_character(high)}" for low, high in ends
    )
    return f"[{''.join(parts)}]"


def _character(code: int) -> str:
    """Past U+FFFF, the languages share no escape."""
    return chr(code) if code > 0xFFFF or (code < 128 and chr(code).isalnum()) else f"\\u{code:04x}"
