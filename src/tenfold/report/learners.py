"""What `tenfold models` prints: the learners and their parameters."""

from collections.abc import Iterator, Mapping

from tenfold.learners.catalog import BASELINE, BLEND, LEARNERS
from tenfold.learners.hierarchical import TOP_DOWN
from tenfold.learners.learner import Parameter
from tenfold.report.blocks import Block, Grid, Row, Text


def learner_entries() -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """Each one's name, what it is, and its parameters with their meanings. The manual lists them too."""
    yield BASELINE, "guesses from the class shares; always added", []
    for each in LEARNERS.values():
        yield each.name, each.about, _explained(each.parameters)
    yield BLEND, "a weighted mix of the other models", []
    yield "any learner", "also takes", _explained({"top_down": TOP_DOWN})


def learner_blocks() -> list[Block]:
    blocks: list[Block] = []
    for name, about, parameters in learner_entries():
        rows = [Row(list(each)) for each in parameters]
        blocks += [Text(f"{name}: {about}", "heading"), Grid([], rows, left=(0, 1), cut=None)]
    usage = "Use them like `--models 'logistic,knn(k=1),svm(C=[1,10])'`, or give `--models all`."
    return [*blocks, Text(usage, "heading")]


def _explained(parameters: Mapping[str, Parameter]) -> list[tuple[str, str]]:
    rows = []
    for setting, parameter in parameters.items():
        default = "auto" if parameter.default is None else str(parameter.default).lower().removesuffix(".0")
        rows.append((f"{setting}={default}", f"{parameter.about}; {parameter.allowed}"))
    return rows
