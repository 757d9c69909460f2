"""What each column of an encoded matrix means, in the user's names and units."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Output:
    """One encoded column.

    Its kind is "continuous", "date" (days since 1970), "ordinal" or "categorical" (positions in `levels`),
    "flag" (1 where the value is `levels[0]`) or "text" (the weight of the term `levels[0]`).
    """

    name: str
    kind: str = "continuous"
    levels: tuple[str, ...] = ()
    source: int = 0  # position of the user's column
    scale: float = 1.0  # the user's units in one encoded unit

    @property
    def label(self) -> str:
        return self.above(0.5) if self.kind in ("flag", "text") else self.name

    def equals(self, code: float) -> str:
        shown = self.levels[int(code)] if self.levels else f"{code:.6g}"
        return f"{self.name} = {shown}"

    def above(self, cut: float) -> str:
        return self._side(cut, upper=True)

    def at_most(self, cut: float) -> str:
        return self._side(cut, upper=False)

    def _side(self, cut: float, upper: bool) -> str:
        sign = ">" if upper else "<="
        if self.kind == "flag":
            return f"{self.name} {'=' if upper else '!='} {self.levels[0]}"
        if self.kind == "text":
            return f'{self.name} {"has" if upper else "lacks"} "{self.levels[0]}"'
        if self.kind == "date":
            moment = EPOCH + timedelta(days=cut)
            return f"{self.name} {sign} {moment:%Y-%m-%d %H:%M}"
        if self.levels:
            position = min(max(math.floor(cut), 0), len(self.levels) - 1)
            if len(self.levels) == 2 and position == 0:
                return self.equals(upper)
            return f"{self.name} {sign} {self.levels[position]}"
        return f"{self.name} {sign} {cut:.6g}"
