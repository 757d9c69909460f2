"""`tenfold simulate`."""

from functools import partial
from typing import Annotated, Any

from tenfold.cli import options as shared
from tenfold.cli import pages
from tenfold.cli.options import argument, flattened, option
from tenfold.cli.output import print_json, warn
from tenfold.errors import TenfoldError, suggestion

SIMULATIONS = ("gaussians", "xor", "dimensions")
Texts = list[str] | None


def simulate(
    simulation: Annotated[str, argument("gaussians, xor or dimensions.", "SIMULATION")],
    separation: Annotated[
        float | None, option("Standard deviations between clusters (default 2).", "Distribution", "X")
    ] = None,
    dimensions: Annotated[
        Texts, option("Columns (default 2). For dimensions: a list, or the most (200).", "Distribution", "N")
    ] = None,
    shares: Annotated[
        Texts, option("Shares of the classes a, b, ... (default 0.5,0.5).", "Distribution", "LIST")
    ] = None,
    shell: Annotated[
        float | None, option("For dimensions: the shell's thickness (default 0.1).", "Distribution", "X")
    ] = None,
    models: Annotated[Texts, option("Such as 'logistic,knn(k=[1,15])'.", "Learning", "LIST")] = None,
    rows: Annotated[Texts, option("Training rows: a size or a list (default 200).", "Learning", "N")] = None,
    repeats: Annotated[
        int | None, option("Fresh training sets (default 30; for dimensions, 10).", "Learning", "N")
    ] = None,
    cost: shared.Cost = None,
    seed: shared.Seed = 0,
    html: pages.Html = None,
    as_json: shared.Json = False,
) -> None:
    """Measure learners against the best possible classifier, on synthetic data."""
    if simulation not in SIMULATIONS:
        raise TenfoldError(f'There is no simulation "{simulation}". {suggestion(simulation, SIMULATIONS)}')
    if shell is not None and simulation != "dimensions":
        raise TenfoldError(f"--shell does not apply to {simulation}. Use `tenfold simulate dimensions`.")
    source = _given(separation=separation, dimensions=_numbers(dimensions), shares=_numbers(shares))
    learning = _given(models=models, rows=_numbers(rows), repeats=repeats, cost=cost, seed=seed, shell=shell)

    from tenfold import theory
    from tenfold.report.progress import ProgressBar
    from tenfold.report.simulation_text import simulation_text

    html = pages.checked(html)
    bar = ProgressBar()
    learning["progress"] = partial(bar.working, "Training sets")
    try:
        if simulation == "dimensions":
            summary = theory.curse_of_dimensionality(**source, **learning)
        else:
            kind = theory.Xor if simulation == "xor" else theory.Gaussians
            summary = theory.simulate(kind(**source), **learning)
    finally:
        bar.finished()
    if html:
        from tenfold.report.simulation import simulation_page

        pages.save(html, simulation_page(summary))
    warn(finding["message"] for finding in summary["findings"])
    if as_json:
        print_json(summary)
    else:
        print(simulation_text(summary))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _numbers(texts: Texts) -> Any:
    """One number or a list of them. What is no number stays as typed, for the library to refuse."""
    items = flattened(texts)
    if items is None:
        return None
    return _number(items[0]) if len(items) == 1 else [_number(item) for item in items]


def _number(text: str) -> int | float | str:
    try:
        value = float(text)
    except ValueError:
        return text
    return int(value) if value.is_integer() and abs(value) < 1e15 else value
