"""`tenfold test`."""

from typing import Annotated

from tenfold.cli import options as shared
from tenfold.cli.options import argument, option
from tenfold.cli.output import print_json


def test(
    run: shared.RunPath,
    a: Annotated[str | None, argument("A model of the run (default: the best).", "A")] = None,
    b: Annotated[str | None, argument("Another (default: each, with Holm's adjustment).", "B")] = None,
    method: Annotated[
        str, option("corrected_t (default), paired_t, mcnemar or bayes.", None, "NAME")
    ] = "corrected_t",
    alternative: Annotated[
        str, option("two-sided (default), less (A's metric is lower) or greater.", None, "SIDE")
    ] = "two-sided",
    metric: Annotated[str | None, option("What to compare (default: the run's).", None, "NAME")] = None,
    rope: Annotated[
        float | None, option("For bayes: a gap too small to matter (default 0.01).", None, "GAP")
    ] = None,
    freedom: Annotated[
        str | None, option("Degrees of freedom from the folds (default) or all splits.", None, "folds|splits")
    ] = None,
    as_json: shared.Json = False,
) -> None:
    """Test whether the gap between two models of a run is real."""
    from tenfold.comparison.run import read_run
    from tenfold.comparison.significance import TestOptions, family_summary, pair_summary
    from tenfold.report.test_text import family_text, pair_text
    from tenfold.store.run_folder import RunFolder

    asked = TestOptions(method, alternative, metric, rope, freedom)
    stored = read_run(RunFolder(run))
    summary = (
        family_summary(stored, a, asked) if a is None or b is None else pair_summary(stored, a, b, asked)
    )
    if as_json:
        print_json(summary)
    else:
        print(family_text(summary) if b is None else pair_text(summary))
