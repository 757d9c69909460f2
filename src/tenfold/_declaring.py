"""How a declared option becomes a checked field of a dataclass, and an entry in a docstring.

The declarations are in `options.py`, and `cli/app.py` turns them into flags.
"""

import inspect
import os
import re
import textwrap
from collections.abc import Callable, Container, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Annotated, Any, Self, TypeVar, dataclass_transform, get_args, get_origin

from tenfold.errors import TenfoldError, suggestion

Built = TypeVar("Built")
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Option:
    help: str  # "{choices}" stands for the choices; a default other than None is added
    panel: str | None = None  # of the command's help
    metavar: str = ""
    default: Any = None
    choices: tuple[str, ...] = ()
    check: Callable[[Any, str], None] | None = None  # is given the value and the flag, and raises
    doc: str = ""  # for Python, where `help` does not suit
    accepts: str = ""  # the type in words, where the annotation does not say it
    cli: Any = None  # the type on the command line, where the annotation does not give it; False for no flag
    argument: bool = False  # on the command line it has a position, not a flag
    # These three come from the field: its name, the type that it holds, and its parser.
    name: str = ""
    type: Any = None
    parse: Callable[[Any], Any] | None = None

    @property
    def flag(self) -> str:
        return f"--{'no-' if self.default is True else ''}{self.name.replace('_', '-')}"

    def worded(self, text: str) -> str:
        *others, last = self.choices or ("",)
        return text.replace("{choices}", f"{', '.join(others)} or {last}")

    def checked(self, value: Any) -> Any:
        if self.choices and value is None:
            return self.default
        if self.choices and value not in self.choices:
            remedy = suggestion(str(value), self.choices, self.flag)
            raise TenfoldError(f'{self.flag} cannot be "{value}". {remedy}')
        if self.check and not (value is None and self.default is None):
            self.check(value, self.flag)
        return self.parse(value) if self.parse else value


def option(help: str, panel: str | None = None, metavar: str = "", **more: Any) -> Any:
    """The keywords are the fields of `Option`."""
    return Option(help, panel, metavar, **more)


def argument(help: str, metavar: str, *, default: Any = MISSING, **more: Any) -> Any:
    return Option(help, None, metavar, default, argument=True, **more)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(argument,))
class Declared:
    """A subclass is a frozen dataclass of options, checked and parsed as it is built.

    `Annotated[type, function]` names a field's parser. The fields of the last base come first.
    """

    def __init_subclass__(cls) -> None:
        for name, hint in inspect.get_annotations(cls).items():
            if isinstance(declared := vars(cls).get(name), Option):
                hint, parse = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
                declared = replace(declared, name=name, type=hint, parse=parse)
                setattr(cls, name, field(default=declared.default, metadata={"option": declared}))
        dataclass(frozen=True, eq=False, kw_only=True)(cls)

    def __post_init__(self) -> None:
        state = vars(self)
        state["_given"] = dict(state)
        state.update({each.name: each.checked(state[each.name]) for each in options_of(self)})

    @classmethod
    def of(cls, function: str, arguments: dict[str, Any]) -> Self:
        """From the `locals()` of a public function, whose `**reading` holds any misspelt keyword."""
        known, reading = [each.name for each in options_of(cls)], arguments.get("reading", {})
        for name in reading:
            if name not in known:
                remedy = suggestion(name, known)
                raise TypeError(f"{function}() got an unexpected keyword argument {name!r}. {remedy}")
        return cls(**{name: arguments[name] for name in known if name in arguments} | reading)

    def values(self) -> dict[str, Any]:
        return {each.name: vars(self)[each.name] for each in options_of(self)}

    def build(self, kind: Callable[..., Built], **others: Any) -> Built:
        """Call `kind` with `others`, and with the options whose names it takes."""
        wanted = inspect.signature(kind).parameters
        return kind(**{name: value for name, value in self.values().items() if name in wanted} | others)

    def arguments(self) -> dict[str, Any]:
        """The options that differ from their defaults, as they were given, in a form that JSON can hold."""
        given = ((each, vars(self)["_given"][each.name]) for each in options_of(self))
        return {
            each.name: _recorded(value)
            for each, value in given
            if value is not None and not (isinstance(value, str | int | float) and value == each.default)
        }


def options_of(group: Any) -> list[Option]:
    return [each.metadata["option"] for each in fields(group)]


def documents(*groups: Any, without: Container[str] = ()) -> Callable[[Function], Function]:
    """Add an entry for each option to the Parameters of a docstring in the NumPy style."""
    options = [each for group in groups for each in options_of(group) if each.name not in without]
    entries = "\n".join(map(_entry, reading_last(options)))

    def decorate(function: Function) -> Function:
        text = inspect.cleandoc(function.__doc__ or "")
        heading = "" if "Parameters\n---" in text else "\n\nParameters\n----------"
        end = r"(?=\n\n(Returns|Attributes|Examples)\n---)"
        function.__doc__ = re.sub(end, lambda _: f"{heading}\n{entries}", text, count=1)
        return function

    return decorate


def reading_last(options: list[Option]) -> list[Option]:
    """Every command shares the options of reading, so help puts a command's own first."""
    return sorted(options, key=lambda each: each.panel == "Reading")


def _entry(option: Option) -> str:
    if option.choices:
        kind = "{" + ", ".join(map(repr, option.choices)) + "}"
    elif option.accepts:
        kind = option.accepts
    elif get_origin(option.type) is dict:
        kind = "dict, str or list"
    elif get_origin(option.type) is tuple or option.cli == list[str]:
        kind = "str or list"
    else:
        types = get_args(option.type) or [option.type]
        kind = " or ".join(each.__name__ for each in types if each is not type(None))
    if option.default is not MISSING:
        kind += ", optional" if option.default is None else f", default {option.default!r}"
    text = textwrap.fill(option.worded(option.doc or option.help), 84, break_on_hyphens=False)
    return f"{option.name} : {kind}\n{textwrap.indent(text, '    ')}"


def _recorded(value: Any) -> Any:
    """What JSON cannot hold is named by its type."""
    if isinstance(value, Mapping):
        return {str(key): _recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and len(value) <= 5000:  # a longer one is data, not a setting
        return [_recorded(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"
