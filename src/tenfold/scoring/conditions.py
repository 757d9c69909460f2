"""What a metric asks of a problem. Each condition returns what is lacking, or None."""

from collections.abc import Callable

from tenfold.scoring.outcomes import Outcomes

Condition = Callable[[Outcomes], str | None]


def decisions(outcomes: Outcomes) -> str | None:
    return "needs predicted classes" if outcomes.decisions is None else None


def probabilities(outcomes: Outcomes) -> str | None:
    return "needs probabilities" if outcomes.probabilities is None else None


def ranking(outcomes: Outcomes) -> str | None:
    unranked = outcomes.probabilities is None and outcomes.ranking is None
    return "needs probabilities or scores" if unranked else None


def one_of(outcomes: Outcomes) -> str | None:
    lack = "needs exactly one class a row, and these rows have any of several labels"
    return lack if outcomes.any_of else None


def any_of(outcomes: Outcomes) -> str | None:
    return None if outcomes.any_of else "is for rows with any of several labels (`--labels`)"


def two_classes(outcomes: Outcomes) -> str | None:
    if outcomes.positive is not None:
        return None
    kind = "labels" if outcomes.any_of else "classes"
    return f"is for one of two classes, and there are {outcomes.classes:,} {kind}"


def costs(outcomes: Outcomes) -> str | None:
    return "needs the costs of mistakes (`--cost`)" if outcomes.costs is None else None


def levels(least: int) -> Condition:
    def condition(outcomes: Outcomes) -> str | None:
        if outcomes.paths is None:
            return "needs a hierarchy of classes (`--hierarchy`)"
        depth = outcomes.paths.shape[1]
        return f"needs {least} levels, and the hierarchy has {depth}" if depth < least else None

    return condition


NEEDS: dict[str, Condition] = {"decisions": decisions, "probabilities": probabilities, "ranking": ranking}
