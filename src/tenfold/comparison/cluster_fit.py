"""Boosting fitted to a whole Parquet table by LightGBM's Dask estimator. Each worker holds only its share."""

import io
import math
import threading
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from tenfold.arrays import Array
from tenfold.comparison.sample import Design, Placement, uniform
from tenfold.data.parquet import Part
from tenfold.data.table import ReadOptions
from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.evaluation.labels import read_truth
from tenfold.features.encoder import Encoder
from tenfold.learners.boosting import Boosting
from tenfold.runtime.schema import InputReader, InputSchema, with_matrices
from tenfold.training.fit import EncodedRows
from tenfold.validation.cluster import as_finished, failure_of, free_lightgbm_network, on_every_worker

# A worker's memory, as a rule of thumb: at the start; a cell and its bin; a row; and a row for each class.
BASE_BYTES, CELL_BYTES, ROW_BYTES, CLASS_BYTES = 500_000_000, 5, 40, 20
TASKS_A_SHARE = 4
PEER_MINUTES = 5  # that LightGBM waits for another worker
LOST_WORKER = "a worker was lost during the fit, from a crash or for lack of memory"


@dataclass(frozen=True, eq=False)
class Recipe:
    """How a worker makes training rows of a part."""

    design: Design
    kept_out: float  # the share of the rows, or groups, that are held for the three parts
    options: ReadOptions
    schema: InputSchema
    encoder: Encoder
    target: Target

    def turns(self, placed: Placement) -> Array:
        """Below 1 for what is kept out. It is drawn anew, so that it does not depend on the sample."""
        return uniform(placed.keys.view(np.uint64), self.design.seed + 1) / self.kept_out

    def fitted(self, placed: Placement) -> Array:
        """The rows to learn from, beyond the sample's. In time order, only late rows are kept out."""
        by_unit = self.design.clock is None or self.design.roles.group is not None
        return placed.labelled & ~placed.sampled & ~placed.late & ~(by_unit & (self.turns(placed) < 1))


class _Share(np.ndarray):
    """A worker's matrix, which must never be copied."""

    def __array_function__(self, function: Any, types: Any, arguments: Any, named: Any) -> Any:
        if function is np.concatenate and len(arguments[0]) == 1:  # as LightGBM does even with one part
            return np.asarray(self)
        return super().__array_function__(function, types, arguments, named)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Dask pickles what it spills to disk, and only a plain array is pickled without a copy."""
        return np.asarray(self).__reduce_ex__(protocol)


@sizeof.register(_Share)
def _counted_bytes(share: _Share) -> int:
    """Dask counts it for each task that refers to it, and would then spill it and read back a copy."""
    return share.nbytes // TASKS_A_SHARE


def fit_on_cluster(
    client: Any,
    recipe: Recipe,
    parts: Sequence[Part],
    sample: EncodedRows,
    boosting: Boosting,
    deadline: float,
) -> int:
    """Fits `boosting` in place, and gives the number of rows. The sample's rows come cross-fitted."""
    import dask.array
    from distributed import fire_and_forget
    from lightgbm import DaskLGBMClassifier

    workers, classes = sorted(client.nthreads())[: len(parts)], len(recipe.target.classes)
    rows, width = sum(part.rows for part in parts), sample.matrix.shape[1]
    _check_room(client, workers, rows * (width * CELL_BYTES + ROW_BYTES + CLASS_BYTES * (classes - 1)))
    assert sample.weights is not None
    with on_every_worker(client, recipe) as submit, warnings.catch_warnings():
        # The sample travels in the tasks, and the fit's threads are the workers' own.
        warnings.filterwarnings("ignore", "Sending large graph|Parameter n_jobs")
        shares = [
            submit(
                _share,
                parts[at :: len(workers)],
                [each[at :: len(workers)] for each in (sample.matrix, sample.truth, sample.weights)],
                sample.weights.mean(),
                workers=[worker],
            )
            for at, worker in enumerate(workers)
        ]

        def fit() -> tuple[Any, int]:
            for future in as_finished(client, shares, math.inf):
                if future.status == "error":
                    error = future.exception()
                    raise error if isinstance(error, TenfoldError) else TenfoldError(failure_of(future))
            pieces = [
                [
                    client.submit(_item, share, item, workers=[worker])
                    for share, worker in zip(shares, workers, strict=True)
                ]
                for item in range(4)
            ]
            sizes = client.gather(pieces[3])
            arrays = [
                dask.array.concatenate(
                    [
                        dask.array.from_delayed(piece, (size, *rest), np.float32)
                        for piece, size in zip(of_workers, sizes, strict=True)
                    ]
                )
                for of_workers, rest in zip(pieces, [(width,), (), ()], strict=False)
            ]
            settings = boosting.parameters(sum(sizes), width, classes, sample.signs)
            del settings["num_threads"]  # each worker uses its own
            estimator = DaskLGBMClassifier(
                client=client, n_estimators=boosting.rounds, time_out=PEER_MINUTES, **settings
            )
            with client.as_current():
                estimator.fit(*arrays, categorical_feature=list(boosting.categorical))
            return estimator.booster_, sum(sizes) - classes * len(sizes)

        with redirect_stdout(io.StringIO()):  # LightGBM prints its steps
            try:
                booster, fitted_rows = _watched(client, workers, fit, deadline)
            except TenfoldError:
                if client.status == "running":  # for the cluster's other users
                    for worker in set(workers) & set(client.nthreads()):
                        fire_and_forget(client.submit(free_lightgbm_network, workers=[worker], pure=False))
                raise
    boosting.classes_, boosting.booster_ = np.arange(classes), booster.model_to_string()
    return int(fitted_rows)


def _check_room(client: Any, workers: Sequence[str], needed: float) -> None:
    known = client.scheduler_info(n_workers=-1)["workers"]
    limit = min(known[worker]["memory_limit"] or math.inf for worker in workers)
    if (each := BASE_BYTES + needed / len(workers)) > 0.9 * limit:
        raise TenfoldError(
            f"each worker would need about {each / 2**30:,.1f} GiB, and one has {limit / 2**30:,.1f} GiB"
        )


def _watched(client: Any, workers: Sequence[str], work: Any, deadline: float) -> Any:
    """The work runs in a thread, since it would wait for ever for a worker that is gone."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:  # LightGBM and Dask share no base class
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], 0.5).done:
        if time.monotonic() > deadline:
            raise TenfoldError("the time limit stopped it")
        if client.status != "running" or not set(workers) <= set(client.nthreads()):
            raise TenfoldError(LOST_WORKER)
    if (error := outcome.exception()) is None:
        return outcome.result()
    if isinstance(error, TenfoldError):
        raise error
    lost = "socket" in str(error).lower() or not set(workers) <= set(client.nthreads())
    raise TenfoldError(LOST_WORKER if lost else f"{type(error).__name__}: {str(error)[:200]}")


def _share(
    recipe: Recipe, parts: Sequence[Part], sample: Sequence[Array], mean_weight: float
) -> tuple[Array, Array, Array, int]:
    """A worker's matrix, classes and weights, and their length."""
    classes, design = len(recipe.target.classes), recipe.design
    room = classes + len(sample[0]) + sum(part.rows for part in parts)
    arrays = [np.empty((room, *each.shape[1:]), np.float32) for each in sample]
    filled = 0

    def add(*values: Array) -> None:
        nonlocal filled
        for array, each in zip(arrays, values, strict=True):
            array[filled : filled + len(each)] = each
        filled += len(values[0])

    # Each worker numbers the classes that it has, so each gets a row of every class, with no weight.
    add(sample[0][:1].repeat(classes, axis=0), np.arange(classes), np.zeros(classes))
    add(sample[0], sample[1], sample[2] / mean_weight)
    for part in parts:
        if not all(piece.path.exists() for piece in part.pieces):
            raise TenfoldError(f"the workers cannot read {part.pieces[0].path}")
        table = part.read(recipe.options)
        wanted = np.flatnonzero(recipe.fitted(design.place(part.first, table)))
        if len(wanted):
            weights, table = (
                design.own_weights(table, wanted, part.first),
                replace(table, frame=table.frame[wanted]),
            )
            rows, truth, _ = read_truth(table, recipe.target)
            rows, truth = rows[truth < classes], truth[truth < classes]
            block = with_matrices(InputReader(recipe.schema).read(table)).take(rows)
            add(recipe.encoder.transform(block), truth, weights[rows] / mean_weight)
    return arrays[0][:filled].view(_Share), arrays[1][:filled], arrays[2][:filled], filled


def _item(share: Sequence[Any], item: int) -> Any:
    return share[item]
