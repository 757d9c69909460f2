"""The `tenfold` command: its process, and the flags that it builds from the declared options."""

import atexit
import errno
import gc
import inspect
import io
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import MISSING
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from tenfold._declaring import Option, options_of, reading_last
from tenfold._version import __version__
from tenfold.cli.commands import COMMANDS
from tenfold.cli.output import discard_output, fail, until_reader_leaves, warn
from tenfold.data.addresses import concealed
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.options import COMMA_SEPARATED, names


def _hide_types(parameters: list[Any]) -> list[Any]:
    """Typer shows "<str>" beside an argument and "<bool>" beside --help, with no setting to hide them."""
    for parameter in parameters:
        if isinstance(parameter, TyperArgument) or not parameter.metavar:
            vars(parameter)["display_type_rich"] = lambda ctx: None
    return parameters


@contextmanager
def _concealing_passwords() -> Iterator[None]:
    """Typer's complaint about a word quotes it."""
    try:
        yield
    except Exception as error:
        if isinstance(message := vars(error).get("message"), str):
            vars(error)["message"] = concealed(message, sys.argv[1:])
        raise


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_types(super().get_params(ctx))


class _Group(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with _concealing_passwords():
            return super().invoke(ctx)

    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_types(super().get_params(ctx))


app = typer.Typer(
    cls=_Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with: tenfold compare example:credit",
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tenfold {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version."),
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
    with warnings.catch_warnings(), _exiting_on_signals():
        warnings.simplefilter("always", TenfoldWarning)
        warnings.showwarning = lambda message, *_, **__: warn([str(message)])
        try:
            app(prog_name="tenfold")
        except TenfoldError as error:
            fail(concealed(str(error), sys.argv[1:]))
        except MemoryError:
            fail("There is not enough memory for this table. Try fewer rows or columns, or `--jobs 1`.")
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF):
                raise
            discard_output()
            fail(f"Cannot write the output: {error.strerror}. Make room, or send it elsewhere.")


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """As an exception, so that temporary files are removed. One that is ignored, as by nohup, stays so."""
    wanted = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    in_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in wanted if in_main and signal.getsignal(each) is signal.SIG_DFL]
    for each in taken:
        signal.signal(each, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)


def _keep_interrupts(lost: "sys.UnraisableHookArgs") -> None:
    """Python prints and drops a Ctrl-C that lands in a finalizer, so it is sent again."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        again = threading.Timer(0.01, signal.raise_signal, [signal.SIGINT])
        again.daemon = True
        again.start()
    else:
        sys.__unraisablehook__(lost)


def _for_typer(command: Callable[..., None]) -> Callable[..., None]:
    """From a function of groups of options, to one with a parameter for each option."""
    groups = [parameter.annotation for parameter in inspect.signature(command).parameters.values()]
    flags = {group: [each for each in options_of(group) if each.cli is not False] for group in groups}

    def run(**typed: Any) -> None:
        values = [{each.name: _value(each, typed[each.name]) for each in flags[group]} for group in groups]
        with until_reader_leaves():
            command(*(group(**own) for group, own in zip(groups, values, strict=True)))

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    declared = reading_last([each for group in groups for each in flags[group]])
    parameters = [_parameter(each) for each in sorted(declared, key=lambda each: not each.argument)]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    return run


def _parameter(option: Option) -> inspect.Parameter:
    kind, default, about = _type(option), option.default, option.worded(option.help)
    if kind is bool:
        default = False
    elif default is not None and default is not MISSING:
        about = f"{about.removesuffix('.')} (default {str(default).removesuffix('.0')})."
    shown: dict[str, Any] = {"help": about, "metavar": option.metavar, "show_default": False}
    if option.argument:
        info = typer.Argument(**shown)
    else:
        info = typer.Option(option.flag, rich_help_panel=option.panel, **shown)
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if default is MISSING else default,
        annotation=Annotated[kind, info],
    )


def _type(option: Option) -> Any:
    if option.cli or option.parse in COMMA_SEPARATED:
        return option.cli or list[str]
    return next((kind for kind in (bool, int, float, Path) if option.type in (kind, kind | None)), str)


def _value(option: Option, typed: Any) -> Any:
    if option.parse in COMMA_SEPARATED and typed:  # comma-separated, repeated, or both
        return [item for text in typed for item in names(text)]
    return not typed if option.default is True else typed


for _name in COMMANDS:
    app.command(cls=_Command)(_for_typer(getattr(import_module(f"tenfold.cli.commands.{_name}"), _name)))
