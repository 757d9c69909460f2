import tenfold
from tenfold._declaring import argument
from tenfold.cli.output import show
from tenfold.options import JsonOutput, StoredRun, TestOptions


class ModelPair(StoredRun):
    a: str | None = argument("A model of the run (default: the best).", "A", default=None)
    b: str | None = argument("Another (default: each, with Holm's adjustment).", "B", default=None)


def test(pair: ModelPair, options: TestOptions, output: JsonOutput) -> None:
    """Test whether the gap between two models of a run is real."""
    from tenfold.api.results import Summarized
    from tenfold.arrays import to_json
    from tenfold.comparison.significance import family_summary, pair_summary
    from tenfold.report.significance import family_blocks, pair_blocks

    run = tenfold.load_run(pair.run)._run
    if pair.a is None or pair.b is None:
        family = family_summary(run, pair.a, options)
        show(lambda: Summarized(to_json(family), family_blocks(family)), output.json)
    else:
        found = pair_summary(run, pair.a, pair.b, options)
        show(lambda: Summarized(to_json(found), pair_blocks(found)), output.json)
