"""The options of a comparison, checked before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from tenfold.errors import TenfoldError, suggestion

EFFORTS = ("quick", "normal", "thorough")


@dataclass(frozen=True, eq=False)
class Options:
    models: Any = None
    effort: str = "normal"
    race: bool = True
    calibrate: bool = True
    deliver: str = "best"
    folds: int | None = None
    repeats: int | None = None
    splits: Any = None
    metric: str | None = None
    out: Path | None = None
    out_is_parent: bool = False  # put the run in a folder of its own, named for its data, under `out`
    overwrite: bool = False
    jobs: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice(self.effort, EFFORTS, "--effort")
        check_whole(self.folds, "--folds", 2)
        check_whole(self.repeats, "--repeats", 1)
        check_whole(self.jobs, "--jobs", 1)
        check_whole(self.seed, "--seed", 0)


def check_choice(value: str | None, choices: Sequence[str], option: str) -> None:
    if value is not None and value not in choices:
        raise TenfoldError(f'{option} cannot be "{value}". {suggestion(str(value), choices, option)}')


def check_whole(value: object, option: str, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= int(value) < 2**31):
        raise TenfoldError(f"{option} must be a whole number from {least} up to 2 billion, not {value!r}.")
