"""The model that is being served, which follows its file."""

import gc
import sys
from pathlib import Path
from typing import Any

from tenfold.api.model import Model
from tenfold.errors import listing
from tenfold.report.text import printable
from tenfold.store.model_file import load_model
from tenfold.store.run_folder import MODEL


class WatchedModel:
    """A request reads `model` once, so that one model answers all of it."""

    def __init__(self, path: Path, trusted: tuple[str, ...] = ()) -> None:
        # A folder's file is opened as it is, since `tenfold.load_model` would refit a damaged one.
        self._path, self._trusted = path / MODEL if path.is_dir() else path, trusted
        self._stamp = self._stamp_now()
        self.model = self._load()
        self.fault: str | None = None  # why the file is not the model that answers

    def __reduce__(self) -> tuple[Any, ...]:
        return WatchedModel, (self._path, self._trusted)  # each worker opens the file itself

    def refresh(self) -> None:
        if (stamp := self._stamp_now()) == self._stamp:
            return
        self._stamp, old, fault = stamp, self.model, None
        try:
            new = self._load()
        except Exception as error:  # whatever the file holds, the next one must be looked at
            new, fault = old, f"Model {old.id} goes on serving. {str(error) or type(error).__name__}"
        if self._stamp_now() != stamp:  # it was still being written, and is read again next time
            return
        self.model, self.fault = new, fault
        if fault:
            tell(fault)
        elif new.id != old.id:
            added = [name for name in new.features if name not in old.features]
            tell(f"Now serving model {new.id}." + f" Each row now needs {listing(added)}." * bool(added))
        del old
        gc.collect()

    def _load(self) -> Model:
        return Model(load_model(self._path, self._trusted))

    def _stamp_now(self) -> tuple[int, ...] | None:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
