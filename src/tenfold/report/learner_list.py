"""The learners and their parameters, as terminal text."""

from collections.abc import Mapping

from tenfold.learners.candidate import TOP_DOWN
from tenfold.learners.catalog import BASELINE, BLEND, LEARNERS, Parameter
from tenfold.report.text import paragraphs, wrapped


def learner_list() -> str:
    return paragraphs(
        _entry(BASELINE, "guesses from the class shares; always added", {}),
        *(_entry(learner.name, learner.about, learner.parameters) for learner in LEARNERS.values()),
        _entry(BLEND, "a weighted mix of the other models", {}),
        _entry("any learner", "also takes", {"top_down": TOP_DOWN}),
        wrapped("Use them like `--models 'logistic,knn(k=1),svm(C=[1,10])'`, or give `--models all`."),
    )


def _entry(name: str, about: str, parameters: Mapping[str, Parameter]) -> list[str]:
    lines = wrapped(about, f"{name}: ", "  ")
    for setting, parameter in parameters.items():
        default = "auto" if parameter.default is None else str(parameter.default).lower().removesuffix(".0")
        lines += wrapped(f"{parameter.about}; {parameter.allowed}", f"  {f'{setting}={default}':<19} ")
    return lines
