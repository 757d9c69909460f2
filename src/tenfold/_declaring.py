"""How a declared option becomes a dataclass field, a keyword of a function and a part of its docstring.

The declarations are in `options.py`, and `cli/app.py` turns them into flags.
"""

import inspect
import os
import textwrap
from collections.abc import Callable, Container, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import wraps
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, dataclass_transform, get_args, get_origin

from tenfold.errors import TenfoldError, suggestion

P = ParamSpec("P")
Given = TypeVar("Given")
Held = TypeVar("Held")
Returned = TypeVar("Returned")
Function = TypeVar("Function", bound=Callable[..., Any])

_TYPE_WORDS = {"Iterable": "list", "Sequence": "list", "Mapping": "dict", "PathLike": "path"}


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
    # These three come from the field.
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


class Parsed(Generic[Given, Held]):
    """Tells type checkers that a field is given as one type and read as another."""

    def __get__(self, instance: object, owner: type) -> Held:
        raise NotImplementedError

    def __set__(self, instance: object, value: Given) -> None:
        raise NotImplementedError


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(argument,))
class Declared:
    """A subclass is a frozen dataclass of options, checked and parsed as it is built.

    `Annotated[type, function]` names a field's parser. The fields of the last base come first.
    """

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        for name, hint in inspect.get_annotations(cls).items():
            if isinstance(declared := vars(cls).get(name), Option):
                hint, parse = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
                given = get_args(hint)[0] if get_origin(hint) is Parsed else hint
                declared = replace(declared, name=name, type=given, parse=parse)
                setattr(cls, name, field(default=declared.default, metadata={"option": declared}))
        dataclass(frozen=True, eq=False, kw_only=kw_only)(cls)

    def __post_init__(self) -> None:
        state = vars(self)
        state["_given"] = dict(state)
        state.update({each.name: each.checked(state[each.name]) for each in options_of(self)})

    def values(self) -> dict[str, Any]:
        return {each.name: vars(self)[each.name] for each in options_of(self)}

    def build(self, kind: Callable[..., Held], **others: Any) -> Held:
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


def takes(group: Callable[P, Held]) -> Callable[[Callable[[Held], Returned]], Callable[P, Returned]]:
    """Turn a function of one options object into a function of the options themselves."""

    def decorate(function: Callable[[Held], Returned]) -> Callable[P, Returned]:
        types = {each.name: each.type for each in options_of(group)}
        returns = function.__annotations__["return"]
        parameters = inspect.signature(group).parameters.values()
        signature = inspect.Signature(
            [each.replace(annotation=types[each.name]) for each in parameters], return_annotation=returns
        )

        @wraps(function)
        def public(*args: P.args, **kwargs: P.kwargs) -> Returned:
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{function.__name__}() {error}") from None
            return function(group(*args, **kwargs))

        vars(public)["__signature__"] = signature
        public.__annotations__ = types | {"return": returns}
        return documents(group)(public)

    return decorate


def documents(group: Any, without: Container[str] = ()) -> Callable[[Function], Function]:
    """Replace "{options}" in a docstring by an entry for each option, in the NumPy style."""

    def decorate(function: Function) -> Function:
        entries = "\n".join(_entry(each) for each in options_of(group) if each.name not in without)
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("{options}", entries)
        return function

    return decorate


def _entry(option: Option) -> str:
    types = [each for each in get_args(option.type) or [option.type] if each is not type(None)]
    kind = option.accepts or " or ".join(
        dict.fromkeys(_TYPE_WORDS.get(each.__name__, each.__name__) for each in types)
    )
    if option.choices:
        kind = "{" + ", ".join(map(repr, option.choices)) + "}"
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
