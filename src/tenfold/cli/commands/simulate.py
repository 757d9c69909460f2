from tenfold.cli.output import show
from tenfold.options import DistributionOptions, JsonOutput, PageOutput, SimulateOptions


def simulate(
    distribution: DistributionOptions, options: SimulateOptions, page: PageOutput, output: JsonOutput
) -> None:
    """Measure learners against the best possible classifier, on synthetic data."""
    from tenfold.api import simulating

    show(lambda: simulating.simulate(distribution, options), output.json, page.html)
