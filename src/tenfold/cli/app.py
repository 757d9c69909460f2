"""The `tenfold` command and its subcommands."""

import _thread
import atexit
import gc
import io
import os
import sys
import threading
import warnings
from typing import Annotated, Any

import typer

from tenfold._version import __version__
from tenfold.cli import compare, evaluate, inspect, models, predict, rank, report, significance, simulate
from tenfold.cli.output import fail, warn
from tenfold.errors import TenfoldError, TenfoldWarning

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with: tenfold compare example:credit",
)
for command in (
    compare.compare,
    inspect.inspect,
    report.report,
    predict.predict,
    predict.predictions,
    evaluate.evaluate,
    significance.test,
    rank.rank,
    simulate.simulate,
    models.describe,
    models.models,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tenfold {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version.", metavar=""
        ),
    ] = False,
) -> None:
    """Which classifier to use, how good it will really be, and a file that predicts."""


def main() -> None:
    # Importing the libraries makes many objects and no garbage, and exiting need not look for any.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.unraisablehook = _keep_interrupts
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", TenfoldWarning)
        warnings.showwarning = _show_warning
        try:
            app(prog_name="tenfold")
        except TenfoldError as error:
            fail(str(error))
        except MemoryError:
            fail("There is not enough memory for this table. Try fewer rows or columns, or `--jobs 1`.")
        except BrokenPipeError:
            os._exit(1)  # the reader, such as `head`, has had enough


def _keep_interrupts(lost: "sys.UnraisableHookArgs") -> None:
    """Python prints and drops a Ctrl-C that lands in a finalizer, so it is sent again."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        again = threading.Timer(0.01, _thread.interrupt_main)
        again.daemon = True
        again.start()
    else:
        sys.__unraisablehook__(lost)


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    warn([str(message)])
