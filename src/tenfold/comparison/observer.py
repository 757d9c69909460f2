"""What a caller can be told while a comparison runs."""

from collections.abc import Sequence

from tenfold.findings.finding import Finding


class Observer:
    """This one ignores everything."""

    def found(self, findings: Sequence[Finding]) -> None:
        """Called with what is known before any fitting."""

    def working(self, stage: str, done: int = 0, total: int | None = None) -> None:
        pass

    def finished(self) -> None:
        pass
