"""What a `Model` must know about a scikit-learn tool that calls it. This imports no scikit-learn.

The tools never show an estimator their `y`. They assume that `classes_` is `np.unique(y)`, and where it is
not they can give wrong numbers with no error. A model's classes are text if it learned from a text file, and
"2" comes before "10". No order suits both a `y` of text and a `y` of numbers, so the model finds the tool's
`y` on the call stack, under its documented name. Calls from any other code are not affected.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from types import FrameType
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, listing


def classes_for(caller: FrameType, target: Target) -> tuple[Array, Array | slice]:
    """The classes as the caller spells them, and the order in which it expects them."""
    classes, as_saved = _array(target.classes), slice(None)
    if target.any_of or not _in(caller, "sklearn."):
        return classes, as_saved
    if _in(caller, "sklearn.inspection."):
        return classes.view(_Unsorted), as_saved
    _check_fitting(caller, target)
    for frame in takewhile(lambda frame: _in(frame, "sklearn."), _stack(caller)):
        if _in(frame, "sklearn.metrics.") and "y_true" in frame.f_locals:  # a scorer
            labels = spelled_as(frame.f_locals["y_true"], target)
            return labels, np.argsort(labels)
        if frame.f_code.co_name == "from_estimator" and "y" in frame.f_locals:  # a display
            return spelled_as(frame.f_locals["y"], target), as_saved  # it finds its class by name
    return classes, as_saved


def inspecting() -> bool:
    """Whether the rows come from partial dependence or permutation importance, which alter them."""
    return any(_in(frame, "sklearn.inspection.") for frame in _stack(sys._getframe()))


def spelled_as(y: Any, target: Target) -> Array:
    """The classes as `y` spells them, such as 1 for "1"."""
    seen = list(dict.fromkeys(np.ravel(y).tolist()))
    if any(label in target.classes for label in seen):
        return _array(target.classes)
    spelled = {code: label for label in seen if (code := target.match(label)) is not None}
    absent = str if all(isinstance(label, str) for label in seen) else float
    with suppress(ValueError):
        labels = [spelled[at] if at in spelled else absent(name) for at, name in enumerate(target.names)]
        if spelled and len(set(labels)) == len(labels):
            return _array(labels)
    raise TenfoldError(
        f"The model's classes are {listing(target.names)}, but y holds {listing(seen)}. "
        "Give y in the model's own labels."
    )


def _check_fitting(caller: FrameType, target: Target) -> None:
    """A tool that is fitted around the model later calls it with no `y`, and so gets the saved classes."""
    fits = [frame for frame in _stack(caller) if _in(frame, "sklearn.") and frame.f_code.co_name == "fit"]
    if not fits:
        return
    try:
        expected = np.sort(spelled_as(fits[-1].f_locals.get("y"), target)).tolist()  # inner fits get codes
    except TenfoldError:
        return  # another target, for which the model's scores are features
    if expected != list(target.classes):
        raise TenfoldError(
            f"The model's classes are {list(target.classes)}, and scikit-learn takes them to be {expected}, "
            "as in y. Train the model on labels of y's type that sort in that order, or use "
            "tenfold.Classifier."
        )


def _array(labels: Any) -> Array:
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


class _Unsorted(np.ndarray):
    """`PartialDependenceDisplay` finds its class by bisection, which needs sorted classes."""

    def searchsorted(self, label: Any, *_: Any, **__: Any) -> Any:
        return next((at for at, each in enumerate(self) if each == label), len(self))


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _in(frame: FrameType, package: str) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(package)
