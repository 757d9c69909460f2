"""The options of a comparison, checked before any work starts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

from tenfold.errors import TenfoldError, suggestion
from tenfold.features.encoder import Preprocessing
from tenfold.training.fit import BALANCING_METHODS

EFFORTS = ("quick", "normal", "thorough")


@dataclass(frozen=True, eq=False)
class Options:
    models: Any = None
    effort: str = "normal"
    race: bool = True
    calibrate: bool = True
    deliver: str = "best"
    final: str = "refit"
    select: str | None = None
    discretize: str | None = None
    balance: str | None = None
    validation: str = "kfold"
    test_share: float | None = None
    folds: int | None = None
    repeats: int | None = None
    splits: Any = None
    metric: str | None = None
    beta: float = 2.0
    cost: Any = None
    threshold: float | str | None = None
    by: tuple[str, ...] = ()
    out: Path | None = None
    out_is_parent: bool = False  # put the run in a folder of its own, named for its data, under `out`
    overwrite: bool = False
    jobs: int | None = None
    scheduler: Any = None
    time_limit: float | None = None
    started: float = field(default_factory=time.monotonic)
    curves: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice(self.effort, EFFORTS, "--effort")
        check_choice(self.balance, BALANCING_METHODS, "--balance")
        check_choice(self.final, ("refit", "average"), "--final")
        check_choice(self.validation, ("kfold", "loo", "bootstrap", "holdout"), "--validation")
        if self.test_share is not None and not 0 < self.test_share < 1:
            raise TenfoldError(f"--test-share must lie between 0 and 1, such as 0.3, not {self.test_share}.")
        if self.time_limit is not None and not self.time_limit > 0:
            raise TenfoldError(f"--time-limit must be a number of seconds above 0, not {self.time_limit}.")
        self.steps.build()
        check_whole(self.folds, "--folds", 2)
        check_whole(self.repeats, "--repeats", 1)
        check_whole(self.jobs, "--jobs", 1)
        check_whole(self.seed, "--seed", 0)

    @property
    def steps(self) -> Preprocessing:
        return Preprocessing(self.select, self.discretize)


def check_choice(value: str | None, choices: Sequence[str], option: str) -> None:
    if value is not None and value not in choices:
        raise TenfoldError(f'{option} cannot be "{value}". {suggestion(str(value), choices, option)}')


def check_whole(value: object, option: str, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= int(value) < 2**31):
        raise TenfoldError(f"{option} must be a whole number from {least} up to 2 billion, not {value!r}.")
