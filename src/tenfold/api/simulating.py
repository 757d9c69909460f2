"""What `tenfold simulate` runs. From Python, the same is `tenfold.theory`."""

from functools import partial
from typing import TYPE_CHECKING

from tenfold import theory
from tenfold.api.results import Summarized
from tenfold.errors import TenfoldError, suggestion
from tenfold.options import DistributionOptions, SimulateOptions
from tenfold.report.progress import ProgressBar
from tenfold.report.simulation_text import simulation_text

if TYPE_CHECKING:
    from tenfold.report.blocks import Report

SIMULATIONS = ("gaussians", "xor", "dimensions")


def simulate(distribution: DistributionOptions, options: SimulateOptions) -> "SimulationResult":
    source, learning = (
        {name: value for name, value in group.values().items() if value is not None}
        for group in (distribution, options)
    )
    simulation = learning.pop("simulation")
    if simulation not in SIMULATIONS:
        raise TenfoldError(f'There is no simulation "{simulation}". {suggestion(simulation, SIMULATIONS)}')
    if options.shell is not None and simulation != "dimensions":
        raise TenfoldError(f"--shell does not apply to {simulation}. Use `tenfold simulate dimensions`.")
    bar = ProgressBar()
    learning["progress"] = partial(bar.working, "Training sets")
    try:
        if simulation == "dimensions":
            return SimulationResult(theory.curse_of_dimensionality(**source, **learning))
        kind = theory.Xor if simulation == "xor" else theory.Gaussians
        return SimulationResult(theory.simulate(kind(**source), **learning))
    finally:
        bar.finished()


class SimulationResult(Summarized):
    def _text(self) -> str:
        return simulation_text(self._summary)

    def _page(self) -> "Report":
        from tenfold.report.simulation import simulation_page

        return simulation_page(self._summary)
