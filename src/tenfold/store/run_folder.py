"""The run folder: claiming it, and the files in it."""

from __future__ import annotations

import hashlib
import io
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from tenfold._lazy import pl
from tenfold.errors import TenfoldError
from tenfold.store.files import (
    TEMPORARY_SUFFIX,
    NewerFormat,
    cannot_write,
    check_format,
    json_text,
    library_versions,
    move,
    replacing,
)

RUN_FORMAT = 1
KIND = "tenfold run"
MANIFEST = "manifest.json"
SUMMARY = "summary.json"
MODEL = "model.tenfold"
REPORT = "report.html"
DATA = "data.parquet"
ROWS = "rows.parquet"
SPLITS = "splits.parquet"
RESULTS = "results.parquet"
TEST = "test.parquet"
SCORES = "scores"
LOCK = ".lock"
NEXT = ".next"  # holds a run that is to replace the folder's own, until it is whole
WHOLE = ".whole"  # and then, while its files are moved up
EARLIER = "earlier"  # a numbered folder for each result that a later command replaced
IGNORED = ".gitignore"
NOTES_KEY = "tenfold"
# These hold rows, or quote cells.
PRIVATE = (MANIFEST, SUMMARY, DATA, ROWS, SPLITS, RESULTS, TEST, SCORES, EARLIER, NEXT, WHOLE, LOCK)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @contextmanager
    def claimed(self, fingerprint: str, options: dict[str, Any], overwrite: bool) -> Iterator[RunFolder]:
        """Hold the folder for one run, keeping what an earlier run of the same data and splits stored.

        Gives the folder to write to. Another run's files stay as they are until the new run is whole.
        """
        from filelock import FileLock, Timeout  # predicting from a folder does without it

        try:
            self._check_claim(fingerprint, overwrite or (self.path / WHOLE).exists())
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / LOCK, blocking=False).acquire()
        except Timeout:
            raise TenfoldError(
                f"Another run is using {self.path}. Wait for it to end, or choose another --out."
            ) from None
        except OSError as error:
            raise cannot_write(self.path, error) from None
        with lock:
            try:
                for name in (SCORES, EARLIER, NEXT, WHOLE):
                    if (self.path / name).is_symlink():
                        (self.path / name).unlink()
                    elif (self.path / name).is_dir():
                        (self.path / name).chmod(0o700)  # it holds rows, whoever made it
                self._move_up()  # a run may have been killed while it did so
                for leftover in self.path.glob(f"**/.*{TEMPORARY_SUFFIX}"):
                    leftover.unlink()
                self._ignore(*PRIVATE)
                folder = self._next(fingerprint) if self._check_claim(fingerprint, overwrite) else self
            except OSError as error:
                raise cannot_write(self.path, error) from None
            manifest = {"kind": KIND, "format": RUN_FORMAT, "fingerprint": fingerprint}
            folder.write_json(MANIFEST, manifest | {"options": options, "versions": library_versions()})
            yield folder
            if folder is not self:
                self._give_way(folder)
            shutil.rmtree(self.path / NEXT, ignore_errors=True)

    def manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            if manifest["kind"] == KIND:
                check_format(manifest, RUN_FORMAT, self.path)
                return dict(manifest)
        except TenfoldError:
            raise
        except (OSError, ValueError, KeyError, TypeError):
            pass
        fault = "is not a tenfold run folder" if self.path.exists() else "does not exist"
        raise TenfoldError(f"{self.path} {fault}. Give the folder that `tenfold compare` wrote.")

    def origin(self) -> str:
        self.manifest()
        return origin_of(self.read_table(RESULTS, rows=0)[1]["recipe"])

    def own_files(self) -> list[Path]:
        return [
            self.path / name for name in (RESULTS, TEST, SUMMARY, REPORT, MODEL, DATA, ROWS, SPLITS, MANIFEST)
        ]

    def write(self, name: str, content: bytes, private: bool = True) -> None:
        """Never through a link, which in a folder from elsewhere could point at any file."""
        path = self.path / name
        try:
            path.parent.mkdir(0o700, exist_ok=True)
            if private and name in (MODEL, REPORT):
                RunFolder(self.path.parent if self.path.name == NEXT else self.path)._ignore(name)
        except OSError as error:
            raise cannot_write(path, error) from None
        with replacing(path, follow=False, private=private) as file:
            file.write(content)

    def write_json(self, name: str, document: Any) -> None:
        self.write(name, json_text(document).encode())

    def keep_earlier(
        self, origin: str, asked: Callable[[dict[str, Any]], object], summary: Any
    ) -> Path | None:
        """Copies the folder's result aside, unless it has this origin and was `asked` for alike."""
        files = [self.path / name for name in (MODEL, SUMMARY, REPORT) if (self.path / name).is_file()]
        with suppress(OSError, ValueError, KeyError, TypeError):
            if self.origin() == origin and asked(json.loads((self.path / SUMMARY).read_bytes())) == asked(
                summary
            ):
                return None
        if not files:
            return None
        folders = (self.path / EARLIER / str(number) for number in count(1))
        kept = next(folder for folder in folders if not os.path.lexists(folder))
        try:
            kept.parent.mkdir(0o700, exist_ok=True)
            kept.mkdir()
            for file in files:
                shutil.copy2(file, kept, follow_symlinks=False)
        except OSError as error:
            raise cannot_write(kept, error) from None
        return kept

    def _ignore(self, *names: str) -> None:
        """Adds to the folder's .gitignore, and keeps the user's own lines."""
        path = self.path / IGNORED
        lines = path.read_bytes().splitlines() if path.is_file() and not path.is_symlink() else []
        if new := [line for name in names if (line := f"/{name}".encode()) not in lines]:
            self.write(IGNORED, b"\n".join([*lines, *new, b""]), private=False)

    def write_table(self, name: str, table: pl.DataFrame, notes: Any = None) -> None:
        """The notes travel in the same file, so that the two can never disagree."""
        buffer = io.BytesIO()
        table.write_parquet(buffer, metadata={NOTES_KEY: json.dumps(notes)}, statistics=False)
        self.write(name, buffer.getvalue())

    def read_table(self, name: str, rows: int | None = None) -> tuple[pl.DataFrame, Any]:
        try:
            content = (self.path / name).read_bytes()
            notes = json.loads(pl.read_parquet_metadata(io.BytesIO(content))[NOTES_KEY])
            return pl.read_parquet(content, n_rows=rows), notes
        except (OSError, ValueError, KeyError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            fault = "is damaged" if (self.path / name).exists() else "is missing, so the run did not finish"
            raise TenfoldError(
                f"{self.path / name} {fault}. Run the same `tenfold compare` again: it keeps finished fits."
            ) from None

    def _check_claim(self, fingerprint: str, overwrite: bool) -> bool:
        """Whether another run has to make way."""
        if not self.path.exists():
            return False
        if self.path.is_dir() and all(_is_scaffolding(entry) for entry in self.path.iterdir()):
            return False
        try:
            manifest = self.manifest()
        except NewerFormat:
            raise
        except TenfoldError:
            raise TenfoldError(
                f"{self.path} holds something that is not a tenfold run. "
                "Choose a new or empty folder for --out."
            ) from None
        if manifest["fingerprint"] != fingerprint and not overwrite:
            raise TenfoldError(
                f"{self.path} holds a run on other data or other splits. "
                "Choose another --out, or add --overwrite to replace it."
            )
        return bool(manifest["fingerprint"] != fingerprint)

    def _next(self, fingerprint: str) -> RunFolder:
        """It keeps the fits of an interrupted attempt at the same run."""
        folder, resumed = RunFolder(self.path / NEXT), False
        with suppress(TenfoldError):
            resumed = folder.manifest()["fingerprint"] == fingerprint
        if not resumed:
            shutil.rmtree(folder.path, ignore_errors=True)
            folder.path.mkdir()
        return folder

    def _give_way(self, new: RunFolder) -> None:
        """Only our own files go."""
        try:
            shutil.rmtree(self.path / SCORES, ignore_errors=True)
            try:
                for path in self.own_files():
                    if not (new.path / path.name).exists():
                        path.unlink(missing_ok=True)
                new.path.rename(self.path / WHOLE)
                self._move_up()
            finally:
                self._move_up()  # Ctrl-C must not leave half of each run
        except OSError as error:
            raise cannot_write(self.path, error) from None

    def _move_up(self) -> None:
        whole = self.path / WHOLE
        for path in self.own_files():
            if (whole / path.name).exists():
                move(whole / path.name, path)
        with suppress(OSError):  # the scores only save time
            (whole / SCORES).rename(self.path / SCORES)
        shutil.rmtree(whole, ignore_errors=True)


def origin_of(spec: dict[str, Any]) -> str:
    """Ties a model file to the result that describes it."""
    return hashlib.sha256(json.dumps(spec).encode()).hexdigest()


def _is_scaffolding(entry: Path) -> bool:
    return entry.name in (LOCK, IGNORED) or (
        entry.name.startswith(".") and entry.name.endswith(TEMPORARY_SUFFIX)
    )
