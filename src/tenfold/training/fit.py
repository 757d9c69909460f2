"""One fit: a pure function of the rows, the candidate, the split and the seed."""

import hashlib
import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from tenfold.arrays import Array, Matrix
from tenfold.data.task import Task
from tenfold.features.encoder import Encoder
from tenfold.features.outputs import EncodedColumn
from tenfold.features.target_encoding import InnerSplits
from tenfold.learners.candidate import Candidate
from tenfold.learners.hierarchical import TopDown
from tenfold.learners.learner import FitContext, FitSize, fit_keyword
from tenfold.learners.sharing import among_labels
from tenfold.runtime.schema import FeatureBlock, take_rows
from tenfold.runtime.scores import Link, log_softmax, margins_of

CHECKED_ROWS = 200  # on which a delivered model's operations must agree with its estimators
TRAINING_SAMPLE = 300  # rows a split: ten splits then give the training error to about a point
LARGE_CELLS = 1_000_000  # 8 MB: beyond it, workers share one copy and keep one encoding at a time
SHUFFLED_CELLS = 500_000  # that are encoded and scored at once
LEARNER_KINDS = {"categorical": "categorical", "flag": "categorical", "text": "text"}


@dataclass(frozen=True, eq=False)
class Split:
    test: Array
    train: Array | None = None  # None: every other row, which saves n squared numbers under leave-one-out
    repeat: int = 0
    fold: int = 0

    def training_rows(self, rows: int) -> Array:
        return np.delete(np.arange(rows), self.test) if self.train is None else self.train

    def sampled_rows(self, rows: int) -> Array:
        """The training rows at which the training error is measured."""
        training = self.training_rows(rows)
        return np.random.default_rng(self.fold).choice(
            training, min(len(training), TRAINING_SAMPLE), replace=False
        )

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.fold},{len(self.test)}".encode())
        for side in (self.test, self.train):
            digest.update(b"rest" if side is None else side.astype("<i8").tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class LabelledRows:
    block: FeatureBlock
    truth: Array
    weights: Array | None
    units: Array  # rows of one group, and copies of one row, share a number
    times: Array | None = None
    train_before: Array | None = None  # with a gap: the first time that is too recent for each row's model

    def take(self, rows: Array) -> "LabelledRows":
        weights, *timing = (
            None if each is None else each[rows] for each in (self.weights, self.times, self.train_before)
        )
        return LabelledRows(self.block.take(rows), self.truth[rows], weights, self.units[rows], *timing)


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Training rows, encoded. Candidates that want the same preparation share one."""

    encoder: Encoder | None
    matrix: Matrix
    truth: Array
    weights: Array | None
    inner: InnerSplits
    kinds: tuple[str, ...] = ()
    signs: Array | None = None  # of the monotone columns, towards the second class
    split_share: float = 1.0  # of these rows, that a split trains on
    outputs: tuple[EncodedColumn, ...] = ()  # of a formula's terms, or of cells


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """One estimator. Its class i is `present[i]`; with one class present there is nothing to estimate."""

    estimator: Any
    present: Array
    shift: Array | None = None  # from balanced training rows back to the true class shares

    def log_probabilities(self, matrix: Matrix, classes: int) -> Array:
        logs = np.full((matrix.shape[0], classes), -np.inf)
        logs[:, self.present] = 0
        if self.estimator is not None:
            margins = margins_of(self.estimator, matrix, self.present)
            logs[:, self.present] = log_softmax(margins + (0 if self.shift is None else self.shift))
        return logs


@dataclass(frozen=True, eq=False)
class FittedPipeline:
    encoder: Encoder | None  # None where the estimator takes the caller's frame
    heads: list[FittedEstimator]  # one, or one for each label of an any-of task
    # Its scores of the `checked_rows`, taken by the worker, so that the caller loads no library that trains.
    checked: Array | None = None

    def scores(self, matrix: Matrix, link: Link) -> Array:
        if not link.odds:
            return self.heads[0].log_probabilities(matrix, link.classes)
        with among_labels(len(self.heads)):
            return np.hstack([np.diff(head.log_probabilities(matrix, 2), axis=1) for head in self.heads])


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a worker needs, sent to it once."""

    rows: LabelledRows
    link: Link
    paths: Array | None
    seed: int
    split_share: float = 1.0  # of the rows, that a split trains on
    positions: Array | None = None  # of the rows in their source, if it has them in another order

    @property
    def large(self) -> bool:
        return self.rows.block.values.size > LARGE_CELLS


@dataclass(frozen=True)
class Job:
    candidate: Candidate
    split: Split | None  # None: fit to every row
    keep: bool = False  # return the fitted model
    shuffled: tuple[int, ...] = ()  # score the held-out rows again with each of these columns shuffled
    without: tuple[int, ...] = ()  # fit and score with these columns empty


@dataclass(frozen=True, eq=False)
class Fit:
    # The held-out rows, then the training sample, then the held-out rows for each shuffled column.
    scores: Array = field(default_factory=lambda: np.empty((0, 0)))
    seconds: float = 0.0
    warnings: tuple[str, ...] = ()
    extras: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None
    fitted: FittedPipeline | None = None
    out_of_time: bool = False


class Fitter:
    """Runs jobs on one problem. Jobs come split by split, so it keeps the current split's encoded rows."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._rows: object = None
        self._prepared: dict[object, tuple[EncodedRows, Matrix]] = {}

    def __call__(self, job: Job) -> Fit:
        import sklearn  # before the clock starts

        started = time.perf_counter()
        ours = job.candidate.estimator is None  # whose input and settings have been checked already
        unchecked = sklearn.config_context(assume_finite=ours, skip_parameter_validation=ours)
        try:
            with _recorded_warnings() as messages, unchecked:
                fitted, to_score = self._fit(job)
                scores = np.empty((0, 0))
                if job.split is not None:
                    shuffled = (
                        _encoded(block, fitted.encoder) for block in self._shuffled(job.split, job.shuffled)
                    )
                    matrices = chain([to_score], shuffled)
                    scores = np.concatenate([fitted.scores(each, self.problem.link) for each in matrices])
                if job.keep and fitted.encoder and job.candidate.learner.operations:
                    matrix = fitted.encoder.in_double().transform(checked_rows(self.problem.rows.block))
                    fitted = replace(fitted, checked=fitted.scores(matrix, self.problem.link))
        except Exception as error:  # a failure is a result: the other candidates go on
            return Fit(seconds=time.perf_counter() - started, failure=_describe(error))
        messages += {head.estimator.caveat for head in fitted.heads if hasattr(head.estimator, "caveat")}
        selected = fitted.encoder and fitted.encoder.selected()
        extras = {} if selected is None else {"selected": selected}
        kept = fitted if job.keep else None
        return Fit(scores, time.perf_counter() - started, tuple(dict.fromkeys(messages)), extras, fitted=kept)

    def _fit(self, job: Job) -> tuple[FittedPipeline, Matrix]:
        """With the split's rows to score, encoded."""
        if pretrained := job.candidate.pretrained:
            times, split = self.problem.rows.times, job.split
            fitted = pretrained.at(np.inf if split is None or times is None else times[split.test].min())
            return fitted, _to_score(self.problem.rows.block, split, fitted.encoder)
        prepared, to_score = self._prepare(job)
        return train(job.candidate, prepared, self.problem.seed, self.problem.paths), to_score

    def _prepare(self, job: Job) -> tuple[EncodedRows, Matrix]:
        rows, key = job.split and job.split.fingerprint, (job.candidate.learner.style, job.candidate.steps)
        if job.without:
            return self._prepare_anew(job)
        if rows != self._rows or (key not in self._prepared and self.problem.large):
            self._rows, self._prepared = rows, {}
        if key not in self._prepared:
            self._prepared[key] = self._prepare_anew(job)
        return self._prepared[key]

    def _prepare_anew(self, job: Job) -> tuple[EncodedRows, Matrix]:
        every, split = self.problem.rows, job.split
        if job.without:
            every = replace(every, block=every.block.blanked(job.without))
        rows = None if split is None else split.training_rows(len(every.truth))
        # A user's pipeline may rely on the order of its frame.
        if job.candidate.learner.style is None and (positions := self.problem.positions) is not None:
            rows = np.argsort(positions) if rows is None else rows[np.argsort(positions[rows])]
        prepared = prepare(job.candidate, every if rows is None else every.take(rows))
        if split is None:
            return replace(prepared, split_share=self.problem.split_share), None
        return prepared, _to_score(every.block, split, prepared.encoder)

    def _shuffled(self, split: Split, columns: tuple[int, ...]) -> Iterator[FeatureBlock]:
        """The held-out rows once for each column, with that column shuffled, a few copies at a time."""
        block, rows = self.problem.rows.block, len(split.test)
        order = np.random.default_rng(self.problem.seed).permutation(rows)
        step = max(SHUFFLED_CELLS // (rows * len(block.columns)), 1)
        for start in range(0, len(columns), step):
            some = columns[start : start + step]
            copies = block.take(np.tile(split.test, len(some)))
            yield copies.reordered({position: (at * rows, order) for at, position in enumerate(some)})


def checked_rows(block: FeatureBlock) -> FeatureBlock:
    return block.take(
        np.random.default_rng(0).choice(len(block), min(len(block), CHECKED_ROWS), replace=False)
    )


def _to_score(block: FeatureBlock, split: Split | None, encoder: Encoder | None) -> Matrix:
    return split and _encoded(block.take(np.append(split.test, split.sampled_rows(len(block)))), encoder)


def _encoded(block: FeatureBlock, encoder: Encoder | None) -> Matrix:
    return block.frame if encoder is None else encoder.transform(block)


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


def make_problem(task: Task, block: FeatureBlock, seed: int, split_share: float = 1.0) -> Problem:
    link = Link(len(task.target.classes), task.target.any_of)
    units = np.arange(len(block)) if task.groups is None else task.groups
    return Problem(
        LabelledRows(block, task.truth, task.weights, units, task.times, task.train_before),
        link,
        task.target.path_codes(),
        int(seed),
        split_share,
        task.rows,
    )


def prepare(candidate: Candidate, rows: LabelledRows) -> EncodedRows:
    style, inner = candidate.learner.style, InnerSplits(rows.units, rows.times, rows.train_before)
    if style is None:
        return EncodedRows(None, rows.block.frame, rows.truth, rows.weights, inner)
    encoder = Encoder(style, candidate.steps.build(), candidate.steps.monotone)
    matrix = encoder.fit_transform(rows.block, rows.truth, rows.weights, inner)
    outputs = () if style.filled else encoder.outputs(rows.block)
    kinds = tuple(LEARNER_KINDS.get(output.kind, "continuous") for output in outputs)
    terms = tuple(encoder.outputs(rows.block)) if style.formula or style.cells else ()
    signs = encoder.signs(rows.block) if encoder.monotone else None
    return EncodedRows(encoder, matrix, rows.truth, rows.weights, inner, kinds, signs, outputs=terms)


def train(
    candidate: Candidate, prepared: EncodedRows, seed: int, paths: Array | None = None
) -> FittedPipeline:
    """`paths` are the classes' nodes in a hierarchy."""
    columns = prepared.truth.T.astype(np.int64) if prepared.truth.ndim == 2 else [prepared.truth]
    with among_labels(len(columns)):
        heads = [_train_head(candidate, prepared, truth, seed, paths) for truth in columns]
    return FittedPipeline(prepared.encoder, heads)


def _train_head(
    candidate: Candidate, prepared: EncodedRows, truth: Array, seed: int, paths: Array | None
) -> FittedEstimator:
    learner, rng = candidate.learner, np.random.default_rng(seed)
    draw = whole = Resample(np.arange(len(truth)), prepared.weights)
    if candidate.balance is not None:
        draw = balanced(candidate.balance, truth, prepared.weights, rng)
    matrix = prepared.matrix
    filled = matrix.nnz / len(truth) if sparse.issparse(matrix) else matrix.shape[1]
    shape = FitSize(len(draw.rows), filled, matrix.shape[1], len(np.unique(truth)))
    context = FitContext(shape, seed, prepared.kinds, prepared.split_share, prepared.outputs)
    estimator = learner.build(candidate.settings, context)
    weight_name = fit_keyword(estimator, "sample_weight")
    if draw.weights is not None and weight_name is None:
        drawn = rng.choice(draw.rows, len(draw.rows), p=draw.weights / draw.weights.sum())
        draw = Resample(np.sort(drawn), None)
    elif draw.weights is not None and not draw.weights.all():  # or a class could be present with no weight
        draw = Resample(draw.rows[draw.weights > 0], draw.weights[draw.weights > 0])
    present, codes = _coded(truth[draw.rows], in_order=candidate.estimator is not None or learner.textbook)
    if len(present) == 1:
        return FittedEstimator(None, present)
    arguments: dict[str, Any] = {} if draw.weights is None else {str(weight_name): draw.weights}
    if candidate.top_down and paths is not None:
        lineages = [[f"node {node}" for node in path if node >= 0] for path in paths[present]]
        estimator = TopDown(estimator, dict(enumerate(lineages)))
    elif learner.inner_splits:
        arguments["groups"] = prepared.inner.units[draw.rows]
        if fit_keyword(estimator, "inner"):
            arguments["inner"] = prepared.inner.take(draw.rows)
    elif learner.stops_early:
        arguments["held_back"] = (prepared.inner.folds == prepared.inner.folds.max())[draw.rows]
    # The user's estimator gets a copy, since it may write to it and other candidates share it.
    shared = draw is whole and candidate.estimator is None
    fit = estimator.fit
    if prepared.signs is not None:
        arguments["signs"] = prepared.signs * (1 if present[1] else -1)
        if learner.fit_with_signs:
            fit = partial(learner.fit_with_signs, estimator)
    fit(matrix if shared else take_rows(matrix, draw.rows), codes, **arguments)
    shift = None if candidate.balance is None else prior_shift(truth, prepared.weights, draw, present)
    return FittedEstimator(estimator, present, shift)


def _coded(truth: Array, in_order: bool) -> tuple[Array, Array]:
    """Codes in order of first appearance, so that renaming a class changes no score.

    `in_order` leaves them as they are, for an estimator that may count on their sorted order.
    """
    classes, first, codes = np.unique(truth, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return (classes, truth) if in_order else (classes[order], np.argsort(order)[codes])


@dataclass(frozen=True, eq=False)
class Resample:
    """The rows that an estimator is fitted to. They may repeat."""

    rows: Array
    weights: Array | None


def balanced(method: str, truth: Array, weights: Array | None, rng: np.random.Generator) -> Resample:
    _, codes, counts = np.unique(truth, return_inverse=True, return_counts=True)
    if method == "weights":
        given = np.ones(len(truth)) if weights is None else weights
        evened = given / np.maximum(np.bincount(codes, given), 1e-12)[codes]
        return Resample(np.arange(len(truth)), evened / evened.mean())
    size = counts.max() if method == "oversample" else counts.min()
    # In a shuffled class repeated to the wanted size, every row is used before any is used twice.
    order = rng.permutation(len(truth))
    rows = np.sort(
        np.concatenate([np.resize(order[codes[order] == code], size) for code in range(len(counts))])
    )
    return Resample(rows, None if weights is None else weights[rows])


def prior_shift(truth: Array, weights: Array | None, draw: Resample, present: Array) -> Array:
    """What to add to log-probabilities learned on the draw, to put them back on the true class shares."""
    true, drawn = (
        np.bincount(labels, each, minlength=truth.max() + 1)[present]
        for labels, each in ((truth, weights), (truth[draw.rows], draw.weights))
    )
    return np.log(np.maximum(true, 1e-12) / np.maximum(drawn, 1e-12))
