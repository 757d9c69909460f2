"""The app's folder: the uploaded files and the runs in it. No path that it gives leads outside.

A request names an upload by its number and a run by a hash, so no part of an address becomes a path.
"""

import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgspec

from tenfold.data.connections import DuckDB, kind_of
from tenfold.errors import TenfoldError
from tenfold.options import DEFAULT_PARENT
from tenfold.store.files import cannot_write, json_text, replacing
from tenfold.store.run_folder import IGNORED, MANIFEST, MODEL, RESULTS, SCORES, RunFolder

OWN = "tenfold-app"  # holds all but the runs
MOST_UPLOAD_BYTES = 200_000_000
EXAMPLES = {
    "example:credit": ("Loans", "Which borrowers will not pay back? 1,000 synthetic rows."),
    "example:patients": ("Patients", "Who will be back in hospital? 2,000 synthetic rows."),
    "example:expenses": ("Expenses", "Fill in the missing categories. 600 synthetic rows."),
    "example:iris": ("Flowers", "Which species of iris is it? Fisher's 150 flowers."),
}
_RECORD, _FORM = ".upload.json", ".form.json"

Role = Literal["table", "related", "test", "labelled", "rows", "model"]
Form = dict[str, list[str]]  # as it was entered


class NotFound(TenfoldError):
    def __init__(self) -> None:
        super().__init__("There is no such page. Its file may have been moved or deleted.")


@dataclass(frozen=True)
class _Record:
    role: Role
    name: str
    of: int | None = None  # the upload that it belongs to


@dataclass(frozen=True)
class Upload:
    """A file as it was given, in a folder of its own with what was entered about it. Or else an example."""

    folder: "Folder"
    number: int
    role: Role
    name: str
    of: int | None

    def beside(self, name: str) -> Path:
        return self.folder.inside(OWN, str(self.number), name)

    @property
    def data(self) -> str:
        """As DATA."""
        return self.name if self.name in EXAMPLES else str(self.beside(self.name))

    @property
    def stem(self) -> str:
        return self.name.removeprefix("example:").partition(".")[0]

    @property
    def saved(self) -> "Saved":
        """Of a model file."""
        return Saved(self.beside(self.name), f"{OWN}/{self.number}/{self.name}", is_run=False)

    @property
    def added(self) -> datetime:
        return datetime.fromtimestamp(self.beside(_RECORD).stat().st_mtime)

    @property
    def form(self) -> Form:
        return self.folder.read(self.beside(_FORM), Form) or {}

    def enter(self, fields: Form) -> Form:
        """Fields that are not given keep their values."""
        with self.folder.lock:
            form = self.form | fields
            self.folder.write(self.beside(_FORM), form)
        return form

    def attached(self, role: Role) -> list["Upload"]:
        return [each for each in self.folder.uploads() if (each.of, each.role) == (self.number, role)]


@dataclass(frozen=True)
class Saved:
    """A run folder, or an uploaded model file."""

    path: Path
    relative: str
    is_run: bool = True

    @property
    def key(self) -> str:
        return key_of(self.relative)

    @property
    def model_file(self) -> Path:
        return self.path / MODEL if self.is_run else self.path

    @property
    def finished(self) -> bool:
        return not self.is_run or (self.path / RESULTS).is_file()


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.lock = path.expanduser().resolve(), threading.RLock()
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            own = self.inside(OWN)
            own.mkdir(0o700, exist_ok=True)
            own.chmod(0o700)
        except OSError as error:
            raise cannot_write(self.path, error) from None
        with replacing(own / IGNORED, follow=False, private=True) as file:
            file.write(b"*\n")

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.path)

    def inside(self, *parts: str) -> Path:
        if not self.holds(path := self.path.joinpath(*parts)):
            raise TenfoldError(f"{Path(*parts)} leads out of {self.path}. Put a copy in place of the link.")
        return path

    def relative(self, text: str) -> str:
        """With the paths in it as they are from the folder."""
        return text.replace(f"{self.path}{os.sep}", "")

    def read(self, path: Path, kind: Any) -> Any:
        """None if the file is absent or damaged."""
        with suppress(OSError, ValueError, msgspec.MsgspecError):
            return msgspec.convert(json.loads(path.read_bytes()), kind)
        return None

    def write(self, path: Path, document: Any) -> None:
        with self.lock, replacing(path, follow=False, private=True) as file:
            file.write(json_text(msgspec.to_builtins(document)).encode())

    def add(self, role: Role, name: str, content: BinaryIO | None = None, of: int | None = None) -> Upload:
        """An example has no content."""
        if content is not None:
            name = file_name(name)
            if kind_of(content.read(16)) is DuckDB:
                raise TenfoldError(
                    f"{name} is a DuckDB file, whose views can read other files, so the app does not open "
                    "it. Save its table as Parquet or CSV."
                )
            content.seek(0)
        with self.lock:
            upload = Upload(self, max(self._numbers(), default=0) + 1, role, name, of)
            home = self.inside(OWN, str(upload.number))
            try:
                home.mkdir(0o700)
            except OSError as error:
                raise cannot_write(home, error) from None
        if content is not None:
            with replacing(upload.beside(name), follow=False, private=True) as file:
                shutil.copyfileobj(content, file)
        self.write(upload.beside(_RECORD), _Record(role, name, of))
        return upload

    def discard(self, upload: Upload) -> None:
        shutil.rmtree(self.inside(OWN, str(upload.number)))

    def upload(self, number: int, *roles: Role) -> Upload:
        record = self.read(self.inside(OWN, str(number), _RECORD), _Record)
        if not record or (roles and record.role not in roles):
            raise NotFound
        if record.name not in (*EXAMPLES, file_name(record.name)):
            raise NotFound
        return Upload(self, number, record.role, record.name, record.of)

    def uploads(self) -> Iterator[Upload]:
        for number in sorted(self._numbers()):
            with suppress(TenfoldError):
                yield self.upload(number)

    def _numbers(self) -> list[int]:
        return [int(each.name) for each in self.inside(OWN).iterdir() if re.fullmatch("[0-9]+", each.name)]

    def saved(self) -> Iterator[Saved]:
        """Runs lie in the folder, or where `tenfold compare` puts them when it is run there."""
        for pattern in (f"*/{MANIFEST}", f"{DEFAULT_PARENT}/*/{MANIFEST}"):
            for manifest in self.path.glob(pattern):
                run = RunFolder(manifest.parent)
                if all(map(self.holds, [*run.own_files(), run.path / SCORES])):
                    with suppress(TenfoldError):
                        run.manifest()
                        yield Saved(run.path, run.path.relative_to(self.path).as_posix())
        for upload in self.uploads():
            if upload.role == "model":
                with suppress(TenfoldError):
                    yield upload.saved

    def find(self, key: str) -> Saved | None:
        return next((each for each in self.saved() if each.key == key), None)

    def new_run(self, stem: str, taken: set[str]) -> str:
        stem = re.sub(r"\W+", "_", stem)[:24] or "run"
        names = (f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name not in taken and not os.path.lexists(self.path / name))


def key_of(relative: str) -> str:
    return hashlib.sha256(os.fsencode(relative)).hexdigest()[:12]


def file_name(given: str) -> str:
    """One that is plain on every system, and neither hidden nor a device's."""
    name = re.sub(r'[\x00-\x1f\x7f:*?"<>|]', "_", re.split(r"[/\\]", given)[-1])
    name = name.encode(errors="replace")[-150:].decode(errors="ignore").strip(". ") or "table"
    return f"_{name}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", name) else name
