"""The labels that are typed for a table. They lie in a log beside its file, which only ever grows."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

import tenfold
from tenfold.app import form as forms
from tenfold.app.folder import Form, Saved, Upload
from tenfold.app.opening import model_of, result_of
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, listing, suggestion
from tenfold.options import names

LOG = ".labels.jsonl"
NO_LABEL = "(none)"  # of an any-of task, as `fill` writes it
# How a table is laid out, which a copy in another format no longer is.
LAYOUT = ("sheet", "table", "encoding", "separator", "header", "skip")


@dataclass(frozen=True)
class Entry:
    sheet: str
    target: list[str]
    row: int
    label: str  # an empty one takes back what was typed
    run: str  # the key of the run in which it was typed


@dataclass(frozen=True, eq=False)
class Labels:
    upload: Upload
    form: Form
    table: Table
    target: Sequence[str]  # its columns

    @property
    def sheet(self) -> str:
        return (self.table.sheet and self.table.sheet.name) or forms.entered(self.form, "table").casefold()

    def entries(self) -> list[Entry]:
        found = []
        with suppress(FileNotFoundError):
            for line in self.upload.beside(LOG).read_bytes().splitlines():
                with suppress(msgspec.MsgspecError):  # a write that was cut short, and so reported as failed
                    found.append(msgspec.json.decode(line, type=Entry))
        return [each for each in found if (each.sheet, each.target) == (self.sheet, list(self.target))]

    def current(self) -> dict[int, str]:
        latest = {each.row: each.label for each in self.entries()}
        return {row: label for row, label in latest.items() if label}

    def add(self, row: int, label: str, seen: str, run: str) -> None:
        """It is on the disk when this returns. `seen` is the typed label that it is meant to replace."""
        path, entry = self.upload.beside(LOG), Entry(self.sheet, list(self.target), row, label, run)
        with self.upload.folder.lock:
            if (now := self.current().get(row, "")) not in (seen, label):
                what = f'set it to "{now}"' if now else "took its label back"
                raise TenfoldError(f"Another window {what}. Choose again to change that.")
            try:
                with open(path, "ab", opener=partial(os.open, mode=0o600)) as file:
                    file.write(b"\n" + msgspec.json.encode(entry))
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                raise TenfoldError(f"{error.strerror}. Mend that, and choose it again.") from None

    def reading(self, saved: Saved) -> dict[str, Any]:
        """The options by which `fill` reads the table."""
        reading = forms.arguments_of(self.form, forms.READING)
        reading.pop("missing", None)  # the run knows them, also those of single columns
        if relations := model_of(saved)._fitted.relations:
            needed = {each.name.casefold() for each in relations.tables}
            related = forms.kept(self.upload, "related", self.form)
            reading["join"] = [each.data for each in related if each.stem.casefold() in needed]
            reading |= forms.arguments_of(self.form, ["as_of"])
        return reading

    def fill(self, saved: Saved, out: Path | None = None) -> "tenfold.Filled":
        target, result = model_of(saved)._fitted.target, result_of(saved)
        if "query" in result._run.summary.arguments:  # `fill` would run it again, or read its file
            raise TenfoldError("This run came from a query. Fill its table with `tenfold fill`.")
        typed = {row: _answer(label, target) for row, label in self.current().items()}
        return tenfold.fill(result, self.upload.data, out, typed, **self.reading(saved))

    def copy(self) -> Upload | None:
        """The filled table with the typed labels in it, for `compare` to read. None if there are none."""
        if not self.current():
            return None
        folder, entries = self.upload.folder, self.entries()
        mark = {"holds": [str(len(entries)), self.sheet, *self.target]}
        for earlier in self.upload.attached("labelled"):
            if earlier.form == mark:
                return earlier
        runs = (folder.find(key) for key in dict.fromkeys(each.run for each in reversed(entries)))
        if (saved := next(filter(None, runs), None)) is None:
            raise TenfoldError(
                f"The run in which labels were typed is gone. They are kept in {self.upload.beside(LOG)}. "
                "Put its folder back, or drop the file in again to start without them."
            )
        copy = folder.add("labelled", self._copy_name(), of=self.upload.number)
        try:
            self.fill(saved, copy.beside(copy.name))
        except TenfoldError:
            folder.discard(copy)
            raise
        copy.beside(copy.name).chmod(0o600)
        copy.enter(mark)
        return copy

    def _copy_name(self) -> str:
        """Under its own name the layout is kept, and with it the numbers of the rows."""
        sheet, name = self.table.sheet, self.upload.name
        in_place = sheet and sheet.header and self.table.separator != " "
        if in_place and name.lower().endswith((".xlsx", ".csv", ".tsv")):
            return name
        return f"{self.upload.stem}-labelled.{'csv' if sheet else 'parquet'}"


def spelt(typed: str, target: Target) -> str:
    """As the model spells it. A plain task may be given a new class."""
    if not typed or (target.any_of and typed == NO_LABEL):
        return typed
    found = []
    for text in names(typed) if target.any_of else [typed]:
        if (code := target.match(text)) is None and (target.any_of or target.paths):
            raise TenfoldError(f"There is no {listing([text])}. {suggestion(text, target.names)}")
        found.append(text if code is None else target.names[code])
    return ", ".join(found)


def _answer(label: str, target: Target) -> Any:
    if not target.any_of:
        return label
    return {
        column: int(name in names(label)) for column, name in zip(target.columns, target.names, strict=True)
    }
