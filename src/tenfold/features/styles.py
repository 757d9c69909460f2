"""The forms in which learners want their columns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    filled: bool  # gaps filled and flagged, and a 0/1 column for each category; otherwise NaN and codes
    scaled: bool  # standardized numbers and tf-idf; otherwise the user's units and term counts
    sparse: bool = True  # whether the learner takes a sparse matrix

    @property
    def most_terms(self) -> int:
        return 20_000 if self.sparse else 300

    @property
    def most_levels(self) -> int:
        return 250 if self.sparse else 60


SCALED = Style(filled=True, scaled=True)
SCALED_DENSE = Style(filled=True, scaled=True, sparse=False)
FILLED = Style(filled=True, scaled=False)
NATIVE = Style(filled=False, scaled=False)
NATIVE_DENSE = Style(filled=False, scaled=False, sparse=False)
