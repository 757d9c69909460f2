"""Opening a run or a model file for the app, which follows no path in it and trusts no type."""

import zipfile
from contextlib import suppress
from functools import lru_cache

from tenfold.api.comparing import Result, load_run
from tenfold.api.model import Model, load_model
from tenfold.app.folder import Saved
from tenfold.app.pages import caught_warnings
from tenfold.comparison.run import read_run
from tenfold.data.files import Stamp, stamp_of
from tenfold.errors import TenfoldError
from tenfold.store.model_file import ESTIMATORS, read_manifest
from tenfold.store.run_folder import RESULTS, RunFolder


class _WithoutModel(Result):
    def _saved_model(self) -> None:
        return None


def result_of(saved: Saved) -> Result:
    return _result(saved, stamps_of(saved))


def model_of(saved: Saved) -> Model:
    return _model(saved, stamps_of(saved))


def stamps_of(saved: Saved) -> tuple[Stamp, Stamp]:
    """They change when a command in the terminal replaces the run."""
    return stamp_of(saved.path / RESULTS), stamp_of(saved.model_file)


@lru_cache(3)
def _result(saved: Saved, stamps: object) -> Result:
    if _has_encoder(saved):
        folder = RunFolder(saved.path)
        return _WithoutModel(read_run(folder), (folder, ()))
    return load_run(saved.path)


@lru_cache(3)
def _model(saved: Saved, stamps: object) -> Model:
    if _has_encoder(saved):
        raise TenfoldError(
            "This model needs a sentence encoder, which lies outside the app's folder. Use it with "
            "`tenfold predict`."
        )
    if not saved.is_run and _has_estimators(saved):
        raise TenfoldError(
            f"{saved.path.name} holds Python objects, and loading those of a stranger is not safe. If you "
            "trust it, use it with `tenfold predict`."
        )
    with caught_warnings():
        return load_model(saved.path)


def _has_encoder(saved: Saved) -> bool:
    with suppress(TenfoldError):  # loading then says what is wrong
        return bool(read_manifest(saved.model_file).get("embedding"))
    return False


def _has_estimators(saved: Saved) -> bool:
    read_manifest(saved.path)  # which refuses what is no model file
    with zipfile.ZipFile(saved.path) as archive:
        return ESTIMATORS in archive.namelist()
