"""Comparing what a command printed with a stored copy of it."""

import math
import re

DECIMAL = r"[-+]?\d+\.\d+(?:e[-+]?\d+)?%?"


def words(text):
    """Decimals as floats, and the rest as text. Seconds are the only lone tenths that end a line."""
    text = re.sub(r"(?m) \d+\.\d *$", "", re.sub("[\u2500-\u257f]", " ", text))
    return [
        float(word.rstrip("%")) / (100 if "%" in word else 1) if re.fullmatch(DECIMAL, word) else word
        for word in re.findall(rf"{DECIMAL}|\w+|\S", text)
    ]


def same(shown, printed):
    """Fits vary with processors and library versions, so a decimal may be off by 0.01 or by 2%."""
    return len(shown) == len(printed) and all(
        math.isclose(a, b, rel_tol=0.02, abs_tol=0.01) if type(a) is type(b) is float else a == b
        for a, b in zip(shown, printed, strict=True)
    )
