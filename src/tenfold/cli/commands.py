"""The subcommands. Each takes groups of options, and imports the API only when it runs."""

import sys
from contextlib import nullcontext
from pathlib import Path

import tenfold
from tenfold.cli.output import for_terminal, print_json, show, tell, warn, write_rows
from tenfold.options import (
    CheckOptions,
    CompareOptions,
    DistributionOptions,
    EvaluateOptions,
    ExportOptions,
    InspectOptions,
    JsonOutput,
    ModelPair,
    PageOfRows,
    PageOutput,
    PredictedColumns,
    PredictOptions,
    RankOptions,
    Reading,
    ReportOptions,
    SimulateOptions,
    StoredModel,
    StoredRun,
    TableOutput,
    TestOptions,
)
from tenfold.report.text import blocks_text, printable


def compare(options: CompareOptions, output: JsonOutput) -> None:
    """Compare classifiers on a labelled table, give the verdict and save a model."""
    from tenfold.validation.launching import started_early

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


def inspect(options: InspectOptions, page: PageOfRows, output: JsonOutput) -> None:
    """Show how a table is read, what its columns hold, and which say most about the class."""
    show(lambda: tenfold.inspect(**options.values()), output.json, page.html, page.show_rows)


def report(options: ReportOptions) -> None:
    """Write a run's report again, with no fitting."""
    from tenfold.report.html import page_bytes
    from tenfold.store.run_folder import REPORT, RunFolder

    result = tenfold.load_run(options.run)
    if options.out is None:
        written, page = options.run / REPORT, page_bytes(result._page(options.show_rows))
        RunFolder(options.run).write(REPORT, page, private=options.show_rows)
    else:
        written = result.report(options.out, options.show_rows)
    print(printable(str(written)))


def predict(stored: StoredModel, options: PredictOptions, wanted: PredictedColumns, reading: Reading) -> None:
    """Predict the class of each row of a table."""
    from tenfold.api.predicting import prediction_batches
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_destination

    if options.scheduler is None:
        check_destination(
            options.out, [Path(options.data), stored.model, *RunFolder(stored.model).own_files()]
        )
    model = tenfold.load_model(stored.model, trusted=stored.trust)
    model = model.with_rule(cost=options.cost, threshold=options.threshold)
    if options.scheduler is None:
        write_rows(prediction_batches(model._fitted, options.data, wanted, reading.values()), options.out)
    else:
        from tenfold.api.cluster_predicting import predict_on_cluster

        tell(
            f"Wrote {predict_on_cluster(model._fitted, options, wanted, reading.values()):,} rows to "
            f"{options.out}"
        )
    if wanted.coverage is not None and model._fitted.remembered("Sets of classes").class_thresholds:
        tell(
            f"In each class, the sets hold the true class for about {wanted.coverage * 100:g}% or more of "
            "rows like those of training. A subgroup may be covered less, and drift voids it."
        )
    if wanted.top is not None and not wanted.copy:
        tell("`row` counts the rows of data from 0. To name them by a column, add `--copy COL`.")


def check(options: CheckOptions, page: PageOfRows, output: JsonOutput) -> None:
    """Is a model still right for these rows? They need no labels."""
    show(lambda: tenfold.check(**options.values()), output.json, page.html, page.show_rows)


def export(stored: StoredModel, options: ExportOptions) -> None:
    """Write a model as ONNX or SQL, to predict without tenfold."""
    from tenfold.api.model import export_model
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_apart

    check_apart(options.out, [stored.model, *RunFolder(stored.model).own_files()])
    content = export_model(tenfold.load_model(stored.model, trusted=stored.trust), options)
    if options.out is None and sys.stdout.isatty():
        print(for_terminal(content.decode()), end="")
    elif options.out is None:
        sys.stdout.buffer.write(content)  # in UTF-8 whatever the locale, as a changed letter is another name
    else:
        tell(f"Wrote {options.out}")


def predictions(stored: StoredRun, output: TableOutput) -> None:
    """Write every model's held-out predictions from a run. Rows count from 0."""
    from tenfold.api.comparing import held_out_tables
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_destination

    check_destination(output.out, RunFolder(stored.run).own_files())
    write_rows(held_out_tables(tenfold.load_run(stored.run)), output.out)


def evaluate(options: EvaluateOptions, page: PageOfRows, output: JsonOutput) -> None:
    """Score and compare predictions made by any tool. Repeat an option for each model."""
    show(lambda: tenfold.evaluate(**options.values()), output.json, page.html, page.show_rows)


def test(pair: ModelPair, options: TestOptions, output: JsonOutput) -> None:
    """Test whether the gap between two models of a run is real."""
    from tenfold.api.comparing import Significance

    show(lambda: Significance(tenfold.load_run(pair.run), pair.a, pair.b, options), output.json)


def rank(options: RankOptions, page: PageOutput, output: JsonOutput) -> None:
    """Rank models over many data sets, and test whether they differ."""
    show(lambda: tenfold.rank(**options.values()), output.json, page.html)


def simulate(
    distribution: DistributionOptions, options: SimulateOptions, page: PageOutput, output: JsonOutput
) -> None:
    """Measure learners against the best possible classifier, on synthetic data."""
    from tenfold.api import simulating

    show(lambda: simulating.simulate(distribution, options), output.json, page.html)


def describe(stored: StoredModel, output: JsonOutput) -> None:
    """Print the rules, trees and weights of a run's readable models, or of a model file."""
    if output.json:
        from tenfold.explain.coefficients import whole_model

        print_json(whole_model(tenfold.load_model(stored.model, trusted=stored.trust)._fitted))
        return
    load = tenfold.load_run if stored.model.is_dir() else tenfold.load_model
    print(load(stored.model, trusted=stored.trust).describe())


def models() -> None:
    """List the learners and their parameters, simplest first."""
    from tenfold.report.learners import learner_blocks

    print(blocks_text(learner_blocks()))


COMMANDS = (
    compare,
    inspect,
    report,
    predict,
    check,
    export,
    predictions,
    evaluate,
    test,
    rank,
    simulate,
    describe,
    models,
)
