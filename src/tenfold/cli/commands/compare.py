from contextlib import nullcontext

from tenfold.cli.output import show, tell, warn
from tenfold.options import CompareOptions, JsonOutput


def compare(options: CompareOptions, output: JsonOutput) -> None:
    """Compare classifiers on a labelled table, give the verdict and save a model.

    A column with a role (target, weight, group, time or fold) is not a feature.
    """
    from tenfold.workers.supervisor import started_early

    told: list[str] = []
    options = options.starting_now()  # loading the libraries counts towards a time limit

    def warn_early(messages: list[str]) -> None:
        warn(messages)
        told.extend(messages)

    with started_early() if options.scheduler is None and options.jobs != 1 else nullcontext():
        from tenfold.api.comparing import compare_with

        try:
            show(lambda: compare_with(options, warn_early, default_folder=True), output.json, told=told)
        except KeyboardInterrupt:
            tell("Stopped. The finished fits are kept: run the same command again to resume.")
            raise SystemExit(130) from None
