"""Work that is the same for each label of an any-of task, such as a kernel matrix, done once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_latest: ContextVar[dict[object, tuple[tuple[Any, ...], Any]] | None] = ContextVar("latest", default=None)


@contextmanager
def among_labels(labels: int) -> Iterator[None]:
    """No matrix may be changed in here. With one label nothing is kept, which spares the memory."""
    token = _latest.set({} if labels > 1 else None)
    try:
        yield
    finally:
        _latest.reset(token)


def shared(function: Function) -> Function:
    """Within `among_labels`, the last result stands while the very same matrices are passed."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if (latest := _latest.get()) is None:
            return function(*arguments)
        if function not in latest or not all(map(_same, arguments, latest[function][0])):
            latest[function] = arguments, function(*arguments)
        return latest[function][1]

    return cast(Function, call)


def _same(first: Any, second: Any) -> bool:
    return first is second or (isinstance(first, str | int | float) and first == second)
