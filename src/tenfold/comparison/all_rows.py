"""The candidate that a cluster fits to the rows outside the sample, by LightGBM's distributed training.

Neither it nor its encoder sees a row of the sample, so the sample's splits score it as they do the others.
"""

import math
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.sample import LATEST_SHARE, Design, Sample, usual_rows
from tenfold.comparison.setup import Setup
from tenfold.comparison.unsampled import taken_outside
from tenfold.data.parquet import ParquetFiles, Part
from tenfold.data.source import copied, stacked
from tenfold.data.table import ReadOptions, Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.evaluation.labels import read_truth
from tenfold.learners.boosting import Boosting
from tenfold.learners.candidate import Candidate, Pretrained
from tenfold.learners.catalog import LEARNERS
from tenfold.learners.learner import FitContext, FitSize
from tenfold.runtime.schema import InputReader, InputSchema, with_matrices
from tenfold.training.fit import EncodedRows, FittedEstimator, FittedPipeline, LabelledRows, prepare
from tenfold.workers.cluster import connected, failure_of, on_every_worker

NAME = "boosting(all rows)"
# A worker's memory: at the start; a cell and its bin; a row; and a row for each class.
BASE_BYTES, CELL_BYTES, ROW_BYTES, CLASS_BYTES = 500_000_000, 5, 40, 20


@dataclass(frozen=True, eq=False)
class RowReader:
    """Makes training rows of a batch, here or on a worker."""

    design: Design
    options: ReadOptions
    schema: InputSchema
    target: Target
    encoder_share: float  # of the spare rows, to which the encoder is fitted
    before: float = math.inf  # in time order, the first time that it may not learn from

    def taken(self, first: int, table: Table, for_encoder: bool) -> tuple[Table, dict[str, Array]]:
        placed = self.design.place(first, table)
        wanted = placed.spare & ((placed.draws > 1 - self.encoder_share) == for_encoder)
        if self.design.clock:
            wanted &= self.design.times(table) < self.before
        return taken_outside(self.design, table, placed, wanted)

    def labelled(self, table: Table, facts: dict[str, Array]) -> LabelledRows:
        rows, truth, _ = read_truth(table, self.target)
        rows, truth = (each[truth < len(self.target.classes)] for each in (rows, truth))
        block = with_matrices(InputReader(self.schema).read(table)).take(rows)
        times = self.design.times(table)[rows] if self.design.clock else None
        before = self.design.train_before(times) if self.design.gap else None
        units = facts["groups"][rows] if "groups" in facts else rows
        return LabelledRows(block, truth, facts["weights"][rows], units, times, before)


def with_all_rows(setup: Setup, sample: Sample, deadline: float) -> Setup:
    """With that candidate in its line-up. A TenfoldError says, as a clause, why it could not be fitted."""
    task, files, started = setup.task, sample.source, time.monotonic()
    assert isinstance(files, ParquetFiles)
    refusals = {
        "it needs one class a row": task.target.any_of,
        "it would be too long as SQL": setup.options.deploy == "sql",
        "your splits say nothing of the other rows": setup.plan.scheme == "given",
        "the table has too few times": task.times is not None and sample.design.clock is None,
    }
    if reason := next((reason for reason, holds in refusals.items() if holds), None):
        raise TenfoldError(reason)
    outside = max(sample.table_rows - sample.unlabelled - len(sample.positions), 1)
    scorable = outside if sample.design.clock is None else LATEST_SHARE * sample.table_rows
    design = replace(sample.design, kept_out=min(usual_rows(sample.size) / scorable, 0.1))
    share = min(usual_rows(sample.size) / outside, 0.3)
    reader = RowReader(design, files.options, setup.schema, task.target, share)

    # In time order each split gets its own fit, to the rows before it. The last fit is the final one.
    ends = {math.inf: math.inf}
    if task.times is not None:
        before = design.train_before(design.times(Table(task.name, task.frame, files.options)))
        ends = {task.times[each.test].min(): before[each.test].min() for each in setup.plan.splits} | ends
    candidate, pipelines = _candidate(setup, sample.table_rows), {}
    with connected(setup.options.scheduler) as client:
        for start, end in ends.items():
            pipelines[start], rows = _fit(
                client, candidate, replace(reader, before=end), files, setup.problem.seed, deadline
            )
    candidate = replace(candidate, pretrained=Pretrained(pipelines, rows, time.monotonic() - started))
    lineup = replace(
        setup.lineup,
        candidates=(*setup.lineup.candidates, candidate),
        seconds=setup.lineup.seconds | {NAME: 0.0},
    )
    return replace(setup, lineup=lineup, sample=replace(sample, design=design))


def _candidate(setup: Setup, rows: int) -> Candidate:
    """More rows bear larger trees, and more of them."""
    larger = {"rounds": 300, "rate": 0.1, "leaves": min(max(rows // 100_000, 31), 255), "min_leaf": 100}
    settings = LEARNERS["boosting"].defaults | (larger if rows >= 500_000 else {})
    steps = next((each.steps for each in setup.lineup.candidates), setup.options.steps)
    return Candidate(NAME, "boosting", settings, steps=steps)


def _encoder_rows(reader: RowReader, files: ParquetFiles) -> LabelledRows:
    frames, facts = [], []
    for first, table in files.batches():
        taken, own = reader.taken(first, table, for_encoder=True)
        frames.append(copied(taken.frame))
        facts.append(own)
    if sum(frame.height for frame in frames) < 100:
        raise TenfoldError("too few rows lie outside the sample")
    joined = {name: np.concatenate([each[name] for each in facts]) for name in facts[0]}
    return reader.labelled(replace(table, frame=stacked(table.name, frames)), joined)


def _fit(
    client: Any, candidate: Candidate, reader: RowReader, files: ParquetFiles, seed: int, deadline: float
) -> tuple[FittedPipeline, int]:
    """Also gives its number of rows. Each worker reads and holds only its share of them."""
    prepared, parts = prepare(candidate, _encoder_rows(reader, files)), files.parts()
    threads, classes = client.nthreads(), len(reader.target.classes)
    workers = sorted(threads)[: len(parts)]
    rows, width = sum(part.rows for part in parts), prepared.matrix.shape[1]
    _check_room(client, workers, rows * (width * CELL_BYTES + ROW_BYTES + CLASS_BYTES * (classes - 1)))
    context = FitContext(FitSize(rows, width, width, classes), seed, prepared.kinds)
    boosting = candidate.learner.build(candidate.settings, context)
    if not isinstance(boosting, Boosting):
        raise TenfoldError("LightGBM cannot load")

    with on_every_worker(client, (reader, prepared, boosting)) as submit:
        places = list(enumerate(workers))
        shares = [submit(_share, parts, at, len(workers), workers=[each]) for at, each in places]
        sizes = [submit(_size_and_port, shares[at], workers=[each]) for at, each in places]
        counts, ports = zip(*_gathered(client, sizes, workers, deadline), strict=True)
        settings = boosting.parameters(sum(counts), width, classes, prepared.signs) | {
            "tree_learner": "data",
            "num_machines": len(workers),
            "machines": ",".join(f"{urlsplit(each).hostname}:{ports[at]}" for at, each in places),
            "time_out": 5,  # minutes, for which one waits for another
        }
        own = [{"local_listen_port": ports[at], "num_threads": threads[each]} for at, each in places]
        fits = [submit(_train, shares[at], settings | own[at], workers=[each]) for at, each in places]
        boosting.booster_ = _gathered(client, fits, workers, deadline)[0]
    boosting.classes_ = np.arange(classes)
    return FittedPipeline(prepared.encoder, [FittedEstimator(boosting, boosting.classes_)]), sum(counts)


def _check_room(client: Any, workers: Sequence[str], needed: float) -> None:
    known = client.scheduler_info(n_workers=-1)["workers"]
    limit = min(known[worker]["memory_limit"] or math.inf for worker in workers)
    if (each := BASE_BYTES + needed / len(workers)) > 0.9 * limit:
        raise TenfoldError(
            f"each worker would need about {each / 2**30:,.1f} GiB, and one has {limit / 2**30:,.1f} GiB"
        )


def _gathered(client: Any, futures: Sequence[Any], workers: Sequence[str], deadline: float) -> list[Any]:
    """It polls, since a task would wait for ever for a worker that is gone."""
    while not all(future.status == "finished" for future in futures):
        failed = next((future for future in futures if future.status == "error"), None)
        error = failed.exception() if failed else None
        if client.status != "running" or set(workers) - set(client.nthreads()) or "Socket" in str(error):
            raise TenfoldError("a worker was lost during the fit, from a crash or for lack of memory")
        if failed:
            raise error if isinstance(error, TenfoldError) else TenfoldError(failure_of(failed))
        if time.monotonic() > deadline:
            raise TenfoldError("the time limit stopped it")
        time.sleep(0.2)
    return list(client.gather(futures))


# The rest runs on a worker.
Held = tuple[RowReader, EncodedRows, Boosting]


def _share(held: Held, parts: Sequence[Part], worker: int, workers: int) -> list[Array]:
    """The worker's matrix, classes and weights. The encoder's own rows come cross-fitted."""
    (reader, prepared, _), parts = held, parts[worker::workers]
    assert prepared.encoder is not None and prepared.weights is not None
    first = [each[worker::workers] for each in (prepared.matrix, prepared.truth, prepared.weights)]
    room, filled = len(first[0]) + sum(part.rows for part in parts), 0
    arrays = [np.empty((room, *each.shape[1:]), np.float32) for each in first]

    def add(*values: Any) -> None:
        nonlocal filled
        for array, each in zip(arrays, values, strict=True):
            array[filled : filled + len(each)] = each
        filled += len(values[0])

    add(*first)
    for part in parts:
        if not all(piece.path.exists() for piece in part.pieces):
            raise TenfoldError(f"the workers cannot read {part.pieces[0].path}")
        table, facts = reader.taken(part.first, part.read(reader.options), for_encoder=False)
        if table.frame.height:
            rows = reader.labelled(table, facts)
            add(prepared.encoder.transform(rows.block), rows.truth, rows.weights)
    arrays[2][:filled] /= prepared.weights.mean()
    return [array[:filled] for array in arrays]


def _size_and_port(held: Held, share: list[Array]) -> tuple[int, int]:
    with socket.socket() as free:
        free.bind(("", 0))
        return len(share[0]), free.getsockname()[1]


def _train(held: Held, share: list[Array], settings: dict[str, Any]) -> str:
    import lightgbm

    (matrix, truth, weights), boosting = share, held[2]
    categorical = list(boosting.categorical)
    data = lightgbm.Dataset(matrix, truth, weight=weights, categorical_feature=categorical, params=settings)
    booster = lightgbm.Booster(settings, data)
    try:
        for _ in range(boosting.rounds):
            booster.update()
        return booster.model_to_string()
    finally:
        booster.free_network()  # or this thread would try to reach the other workers in every later fit
