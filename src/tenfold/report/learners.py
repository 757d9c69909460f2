"""What `tenfold models` prints: the learners and their parameters."""

from collections.abc import Mapping

from tenfold.learners.catalog import BASELINE, BLEND, LEARNERS
from tenfold.learners.hierarchical import TOP_DOWN
from tenfold.learners.learner import Parameter
from tenfold.report.blocks import Block, Grid, Row, Text


def learner_blocks() -> list[Block]:
    return [
        *_entry(BASELINE, "guesses from the class shares; always added", {}),
        *(block for each in LEARNERS.values() for block in _entry(each.name, each.about, each.parameters)),
        *_entry(BLEND, "a weighted mix of the other models", {}),
        *_entry("any learner", "also takes", {"top_down": TOP_DOWN}),
        Text(
            "Use them like `--models 'logistic,knn(k=1),svm(C=[1,10])'`, or give `--models all`.", "heading"
        ),
    ]


def _entry(name: str, about: str, parameters: Mapping[str, Parameter]) -> list[Block]:
    rows = []
    for setting, parameter in parameters.items():
        default = "auto" if parameter.default is None else str(parameter.default).lower().removesuffix(".0")
        rows.append(Row([f"{setting}={default}", f"{parameter.about}; {parameter.allowed}"]))
    return [Text(f"{name}: {about}", "heading"), Grid([], rows, left=(0, 1), cut=None)]
