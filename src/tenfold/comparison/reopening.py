"""The model of a stored run: its file where that works, and otherwise a refit from the stored data."""

import warnings
from collections.abc import Iterable

from tenfold.comparison.final import assemble, final_jobs
from tenfold.comparison.run import Run
from tenfold.comparison.setup import make_problem
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.features.codebook import Codebook
from tenfold.learners.candidate import OWN
from tenfold.model.delivered import Delivered
from tenfold.store.model_file import load_model, read_manifest
from tenfold.store.run_folder import MODEL, RunFolder
from tenfold.validation.executors import InProcess


def model_of_run(folder: RunFolder, run: Run, trusted: Iterable[str | type]) -> Delivered:
    path = folder.path / MODEL
    try:
        if read_manifest(path).get("origin") != run.origin:
            raise TenfoldError(f"{path} belongs to another result. Run the same `tenfold compare` again.")
        return load_model(path, trusted)
    except TenfoldError as error:
        if any(candidate.kind == OWN for candidate in run.recipe.candidates):
            raise
        cause = str(error).split(". ")[0]
        message = f"{cause}. Refitting {run.recipe.name} from the data in the run folder."
        warnings.warn(message, TenfoldWarning, stacklevel=4)
    task = run.held.task
    codebook = Codebook.of(task.frame, task.columns)
    block = codebook.encode(task.frame)
    problem = make_problem(task, block, run.summary["seed"])
    fits = dict(InProcess(problem).run(final_jobs(run.recipe, run.held.plan)))
    return assemble(run.recipe, fits, run.held, run.question, run.outcomes[run.recipe.name], codebook, block)
