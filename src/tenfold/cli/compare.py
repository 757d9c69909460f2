"""`tenfold compare`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from tenfold.cli import options as shared
from tenfold.cli.options import flattened, option, switch
from tenfold.cli.output import show, tell, warn
from tenfold.validation.launching import fork_server


def compare(
    data: shared.Data,
    target: shared.TargetColumn = None,
    labels: shared.Labels = None,
    hierarchy: shared.Hierarchy = None,
    positive: shared.Positive = None,
    weight: shared.Weight = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
    drop: shared.Drop = None,
    kind: shared.Kind = None,
    order: shared.Order = None,
    models: Annotated[
        list[str] | None,
        option("Such as 'logistic,knn(k=1)', or all. See `tenfold models`.", "Models", "LIST"),
    ] = None,
    effort: Annotated[str, option("quick, normal (default) or thorough.", "Models", "LEVEL")] = "normal",
    no_race: Annotated[bool, switch("--no-race", "Let clear losers finish.", "Models")] = False,
    no_calibrate: Annotated[
        bool, switch("--no-calibrate", "Keep the learners' own probabilities.", "Models")
    ] = False,
    deliver: Annotated[
        str, option("Save the best (default), the simplest, or this one.", "Models", "NAME")
    ] = "best",
    final: Annotated[
        str, option("refit on all rows (default), or average the splits' models.", "Models", "HOW")
    ] = "refit",
    select: Annotated[
        str | None,
        option(
            "Keep N columns by chi2, mutual_info or correlation; add :diverse to avoid repeats.",
            "Features",
            "METHOD:N",
        ),
    ] = None,
    discretize: Annotated[
        str | None, option("width, frequency, mdl or chimerge.", "Features", "METHOD")
    ] = None,
    balance: Annotated[
        str | None, option("weights, oversample or undersample.", "Features", "METHOD")
    ] = None,
    validation: Annotated[
        str, option("kfold (default), loo, bootstrap or holdout.", "Validation", "SCHEME")
    ] = "kfold",
    folds: Annotated[int | None, option("Number of folds (default 10).", "Validation", "N")] = None,
    repeats: Annotated[
        int | None, option("Repeat with new folds (default 1; bootstrap: 50).", "Validation", "N")
    ] = None,
    group: shared.Group = None,
    time: Annotated[
        str | None, option("Always train on rows earlier in this column.", "Validation", "COL")
    ] = None,
    fold_column: Annotated[
        str | None, option("Take the folds from this column.", "Validation", "COL")
    ] = None,
    test_share: Annotated[
        float | None, option("The share of rows in a holdout (default 0.3).", "Validation", "SHARE")
    ] = None,
    test: Annotated[
        str | None, option("Rows to score once, after the winner is chosen.", "Validation", "FILE")
    ] = None,
    metric: Annotated[
        str | None, option("What to rank by (default log_loss, or cost).", "Question", "NAME")
    ] = None,
    beta: shared.Beta = 2.0,
    cost: shared.Cost = None,
    threshold: shared.Threshold = None,
    by: shared.By = None,
    out: Annotated[
        Path | None, option("The run folder (default: under tenfold-runs).", "Running", "DIR")
    ] = None,
    overwrite: Annotated[bool, switch("--overwrite", "Replace another run in --out.", "Running")] = False,
    jobs: Annotated[int | None, option("Fits at once (default: all cores).", "Running", "N")] = None,
    scheduler: Annotated[str | None, option("Fit on this Dask cluster.", "Running", "ADDRESS")] = None,
    time_limit: Annotated[
        float | None, option("Stop fitting, and use what has finished.", "Running", "SECONDS")
    ] = None,
    seed: shared.Seed = 0,
    curves: Annotated[bool, switch("--curves", "Add learning curves to the report.", "Running")] = False,
    as_json: shared.Json = False,
) -> None:
    """Compare classifiers on a labelled table, give the verdict and save a model."""
    given = dict(locals())
    del given["as_json"]
    given |= {"race": not given.pop("no_race"), "calibrate": not given.pop("no_calibrate")}
    given |= {
        name: flattened(given[name]) for name in ("labels", "hierarchy", "missing", "drop", "kind", "by")
    }
    with fork_server() if scheduler is None and jobs != 1 else nullcontext():
        _run(given, as_json)


def _run(given: dict[str, Any], as_json: bool) -> None:
    from tenfold.api.comparing import compare_with
    from tenfold.report.progress import ProgressBar
    from tenfold.report.terminal import comparison_text

    class EarlyWarnings(ProgressBar):
        told = 0

        def found(self, findings: Any) -> None:
            warn(finding.message for finding in findings)
            self.told = len(findings)

    observer = EarlyWarnings()
    try:
        summary = compare_with(given, observer, default_folder=True).summary
    except KeyboardInterrupt:
        tell("Stopped. The finished fits are kept: run the same command again to resume.")
        raise SystemExit(130) from None
    show(summary, as_json, comparison_text, observer.told)
