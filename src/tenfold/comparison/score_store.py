"""Fits kept in the run folder, under a hash of all that decides their scores."""

import hashlib
import json

import polars as pl

from tenfold.errors import TenfoldError
from tenfold.store.files import library_versions
from tenfold.store.run_folder import SCORES, RunFolder
from tenfold.validation.fitting import Fit, Job, Problem

# Raise this when a change to learners or preprocessing changes scores within one version of tenfold.
RECIPE_REVISION = 1


class ScoreStore:
    def __init__(self, folder: RunFolder | None, problem: Problem, fingerprint: str) -> None:
        self._folder = folder
        self._common = [fingerprint, int(problem.seed), library_versions(), RECIPE_REVISION]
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
        return (
            f"{SCORES}/{hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]}.parquet"
        )
