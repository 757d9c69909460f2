"""A candidate's fits, and their store in the run folder."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.setup import Setup
from tenfold.errors import TenfoldError
from tenfold.learners.candidate import Candidate
from tenfold.store.files import library_versions
from tenfold.store.run_folder import SCORES
from tenfold.training.fit import Fit, Job, Split

SOURCE = Path(__file__).parents[1]
# training/ and all that it may import. A change to any of it makes the stored fits run again.
FITTING_CODE = (
    "arrays.py",
    "errors.py",
    "_lazy.py",
    "_version.py",
    *(f"{name}/**/*.py" for name in ("training", "learners", "features", "runtime", "scoring", "data")),
)


@dataclass(eq=False)
class Trial:
    """A candidate's fits so far, and whether it is still in: ok, dropped, failed or skipped."""

    candidate: Candidate
    fits: dict[Split, Fit] = field(default_factory=dict)
    status: str = "ok"
    reason: str | None = None
    out_of_time: bool = False

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits.values())

    @property
    def kept(self) -> Fit | None:
        """The latest fit that holds its model."""
        return next((fit for fit in reversed(self.fits.values()) if fit.fitted), None)

    def stop(self, fit: Fit) -> None:
        self.status = "skipped" if fit.out_of_time else "failed"
        self.reason, self.out_of_time = fit.failure, fit.out_of_time

    def splits_done(self, splits: Sequence[Split]) -> int:
        """How many of the first splits it has scores for."""
        return next((at for at, split in enumerate(splits) if split not in self.fits), len(splits))

    def held_out_scores(self, held: HeldOut) -> Array:
        return np.concatenate([self.fits[s].scores[: len(s.test)] for s in held.plan.splits[: held.done]])


class ScoreStore:
    """Fits kept in the run folder, each under a hash of everything that decides its scores."""

    def __init__(self, setup: Setup) -> None:
        self._folder = setup.folder
        code = [library_versions(), fitting_code_fingerprint(SOURCE)]
        self._common = [setup.data_fingerprint, setup.problem.seed, *code]
        self._source_order = hashlib.sha256(setup.task.source_order.tobytes()).hexdigest()
        self._identities: dict[str, object] = {}

    def get(self, job: Job) -> Fit | None:
        if self._folder is None:
            return None
        try:
            table, notes = self._folder.read_table(self._name(job))
        except TenfoldError:
            return None
        return Fit(table.to_numpy(order="c"), notes["seconds"], tuple(notes["warnings"]), notes["extras"])

    def put(self, job: Job, fit: Fit) -> None:
        """Failures are not kept, since their cause may be gone next time."""
        if self._folder is not None and fit.failure is None:
            notes = {"model": job.candidate.name, "seconds": fit.seconds, "warnings": fit.warnings}
            table = pl.from_numpy(fit.scores, orient="row")
            self._folder.write_table(self._name(job), table, notes | {"extras": fit.extras})

    def _name(self, job: Job) -> str:
        assert job.split is not None
        if job.candidate.name not in self._identities:
            self._identities[job.candidate.name] = job.candidate.identity()
        parts = [*self._common, self._identities[job.candidate.name], job.split.fingerprint]
        if job.candidate.learner.style is None:
            parts.append(self._source_order)
        return (
            f"{SCORES}/{hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]}.parquet"
        )


@cache
def fitting_code_fingerprint(root: Path) -> str:
    """A hash of the source that can decide a fit's scores, whatever its line endings or its folder."""
    paths = [path for pattern in FITTING_CODE for path in root.glob(pattern)]
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in paths):
        digest.update(b"\0".join([name.encode(), *(root / name).read_bytes().splitlines(), b""]))
    return digest.hexdigest()
