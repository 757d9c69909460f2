"""One fit: a pure function of the problem, the candidate and the split."""

import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.learners.candidate import Candidate
from tenfold.model.fitted import Fitted
from tenfold.model.scores import Link
from tenfold.model.training import Prepared, Rows, preparation, prepare, train
from tenfold.validation.plan import Split

LARGE_CELLS = 3_000_000


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a worker needs, sent to it once."""

    rows: Rows
    link: Link
    paths: Array | None
    seed: int

    @property
    def large(self) -> bool:
        return self.rows.block.values.size > LARGE_CELLS


@dataclass(frozen=True, eq=False)
class Job:
    candidate: Candidate
    split: Split | None  # None: fit to every row
    keep: bool = False  # return the fitted model
    shuffled: tuple[int, ...] = ()  # score the held-out rows again with each of these columns shuffled


@dataclass(frozen=True, eq=False)
class Fit:
    # The held-out rows, then the training sample, then the held-out rows for each shuffled column.
    scores: Array = field(default_factory=lambda: np.empty((0, 0)))
    seconds: float = 0.0
    warnings: tuple[str, ...] = ()
    extras: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None
    fitted: Fitted | None = None
    out_of_time: bool = False


class Fitter:
    """Runs jobs on one problem. Jobs come split by split, so it keeps the current split's encoded rows."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._rows: object = None
        self._prepared: dict[object, tuple[Prepared, Matrix]] = {}

    def __call__(self, job: Job) -> Fit:
        import sklearn  # before the clock starts

        started = time.perf_counter()
        ours = job.candidate.estimator is None  # whose input and settings have been checked already
        unchecked = sklearn.config_context(assume_finite=ours, skip_parameter_validation=ours)
        try:
            with _recorded_warnings() as messages, unchecked:
                prepared, to_score = self._prepare(job)
                fitted = train(job.candidate, prepared, self.problem.seed, self.problem.paths)
                scores = np.empty((0, 0)) if to_score is None else fitted.scores(to_score, self.problem.link)
        except Exception as error:  # a failure is a result: the other candidates go on
            return Fit(seconds=time.perf_counter() - started, failure=_describe(error))
        messages += {head.estimator.caveat for head in fitted.heads if hasattr(head.estimator, "caveat")}
        selected = fitted.encoder and fitted.encoder.selected()
        extras = {} if selected is None else {"selected": selected}
        kept = fitted if job.keep else None
        return Fit(scores, time.perf_counter() - started, tuple(dict.fromkeys(messages)), extras, fitted=kept)

    def _prepare(self, job: Job) -> tuple[Prepared, Matrix]:
        rows, key = (job.split and job.split.fingerprint, job.shuffled), preparation(job.candidate)
        if rows != self._rows or (key not in self._prepared and self.problem.large):
            self._rows, self._prepared = rows, {}
        if key not in self._prepared:
            self._prepared[key] = self._prepare_anew(job)
        return self._prepared[key]

    def _prepare_anew(self, job: Job) -> tuple[Prepared, Matrix]:
        every, split = self.problem.rows, job.split
        if split is None:
            return prepare(job.candidate, every), None
        prepared = prepare(job.candidate, every.take(split.training_rows(len(every.truth))))
        scored = np.concatenate([split.test, split.sampled_rows(len(every.truth))])
        block = every.block.take(np.concatenate([scored, np.tile(split.test, len(job.shuffled))]))
        order = np.random.default_rng(self.problem.seed).permutation(len(split.test))
        starts = range(len(scored), len(block), len(order))
        block = block.reordered(
            {position: (start, order) for position, start in zip(job.shuffled, starts, strict=True)}
        )
        return prepared, block.frame if prepared.encoder is None else prepared.encoder.transform(block)


def single_threaded() -> AbstractContextManager[object]:
    """With more threads, sums and tied neighbours come in another order."""
    import sklearn  # noqa: F401 (only thread pools that are loaded can be limited)
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1)
    return limits


@contextmanager
def _recorded_warnings() -> Iterator[list[str]]:
    from sklearn.exceptions import ConvergenceWarning

    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # Iterations are capped on purpose; the held-out score says whether they were enough.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes|Only one sample available")
        yield messages
    messages += [_describe(warning.message) for warning in caught]
    if any("interrupted by user" in message for message in messages):
        raise KeyboardInterrupt  # scikit-learn's network swallows Ctrl-C and keeps a half-trained model


def _describe(error: object) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}".removesuffix(": ")
