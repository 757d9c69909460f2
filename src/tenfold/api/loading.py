"""`tenfold.load_run` and `tenfold.load_model`."""

import os
from collections.abc import Iterable
from pathlib import Path

from tenfold.api.model import Model
from tenfold.api.result import Result
from tenfold.comparison.reopening import model_of_run
from tenfold.comparison.storing import read_run
from tenfold.store import model_file
from tenfold.store.run_folder import RunFolder


def load_run(folder: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> Result:
    """Open a run folder, with no fitting. Its model is loaded when it is first used."""
    stored = RunFolder(Path(folder).expanduser())
    run = read_run(stored)
    return Result(run, lambda: model_of_run(stored, run, trusted))


def load_model(file: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> Model:
    """Open a model file, or a run folder's model. Types of your own load only if named in `trusted`."""
    path = Path(file).expanduser()
    return (
        load_run(path, trusted=trusted).model
        if path.is_dir()
        else Model(model_file.load_model(path, trusted))
    )
