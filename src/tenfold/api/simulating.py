"""What `tenfold simulate` runs. From Python, the same is `tenfold.theory`."""

import msgspec

from tenfold import theory
from tenfold.api.results import Summarized
from tenfold.comparison.progress import Working
from tenfold.errors import TenfoldError, suggestion
from tenfold.options import DistributionOptions, SimulateOptions
from tenfold.report.blocks import Report
from tenfold.report.progress import progress_bar
from tenfold.report.simulation import simulation_report
from tenfold.theory.simulation import SimulationSummary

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
    with progress_bar() as draw:
        learning["progress"] = lambda done, total: draw(Working("Training sets", done, total))
        if simulation == "dimensions":
            return SimulationResult(theory.curse_of_dimensionality(**source, **learning))
        kind = theory.Xor if simulation == "xor" else theory.Gaussians
        return SimulationResult(theory.simulate(kind(**source), **learning))


class SimulationResult(Summarized):
    def _page(self, show_rows: bool = False) -> Report:
        # The functions of `tenfold.theory` are public, and return the JSON.
        return simulation_report(msgspec.convert(self._summary, SimulationSummary))
