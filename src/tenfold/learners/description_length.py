"""The bits needed to send a set of rules and its exceptions (Quinlan 1995; Cohen 1995)."""

import math

REDUNDANCY = 0.5  # many conditions say nearly the same, so a rule is charged only this share


def subset_bits(size: float, chosen: float, expected_share: float) -> float:
    """Bits to point out `chosen` of `size` things to someone who expects that share of them."""
    share = min(max(expected_share, 1e-12), 1 - 1e-12)
    return -chosen * math.log2(share) - (size - chosen) * math.log2(1 - share)


def rule_bits(conditions: int, possible: int) -> float:
    if not conditions:
        return 0.0
    length = math.log2(conditions)
    if conditions > 1:
        length += 2 * math.log2(length)
    return REDUNDANCY * (length + subset_bits(possible, conditions, conditions / possible))


def exception_bits(
    covered: float, uncovered: float, false_positives: float, false_negatives: float, positive_share: float
) -> float:
    """Bits to correct the rules' mistakes.

    The larger side is coded as if `positive_share` of all mistakes were false positives, so that rules
    which err only one way gain nothing by it.
    """
    mistakes = false_positives + false_negatives
    if covered > uncovered:
        expected = (positive_share * mistakes, false_negatives)
    else:
        expected = (false_positives, (1 - positive_share) * mistakes)
    sides = zip((covered, uncovered), (false_positives, false_negatives), expected, strict=True)
    return math.log2(covered + uncovered + 1) + sum(
        subset_bits(size, wrong, guess / size) for size, wrong, guess in sides if size > 0
    )
