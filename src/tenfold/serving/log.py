"""The log of served rows: JSON Lines that `check` reads as a table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from tenfold.api.answering import needed_columns
from tenfold.api.model import Model
from tenfold.errors import TenfoldError
from tenfold.store.files import cannot_write

START = b'{"predicted_at'


@dataclass(frozen=True)
class Log:
    path: Path

    @classmethod
    def opened(cls, path: Path) -> "Log":
        """Refuses a file that is not a log, or cannot be written."""
        log = cls(path)
        try:
            if path.is_file() and path.stat().st_size:
                with path.open("rb") as file:
                    if file.read(len(START)) != START:
                        raise TenfoldError(
                            f"{path} exists and is not a log of served rows, so it was left as it is. "
                            "Choose another name."
                        )
            elif path.is_file():
                path.chmod(0o600)
            log._open().close()
        except OSError as error:
            raise cannot_write(path, error) from None
        return log

    def add(self, model: Model, rows: Sequence[Mapping[str, Any]], answers: Sequence[dict[str, Any]]) -> None:
        """All the rows or none, in one write, so that the lines of several workers never mix."""
        target, now = model._fitted.target, datetime.now(UTC).isoformat(timespec="milliseconds")
        # `check` must never take an answer for a feature, or for the truth.
        taken = {name.casefold() for name in (*needed_columns(model._fitted), *target.columns)}
        names = ["predicted_at", "model_id", "prediction", *(f"p_{name}" for name in target.names)]
        for at in range(len(names)):
            while names[at].casefold() in taken or names[at] in names[:at]:
                names[at] += "_"
        lines = []
        for row, answer in zip(rows, answers, strict=True):
            values = now, model.id, answer["prediction"], *answer["probabilities"].values()
            line = dict(zip(names, values, strict=True))
            for name, cell in row.items():
                while name in line:
                    name += "_input"
                line[name] = cell
            lines.append(line)
        content = msgspec.json.Encoder().encode_lines(lines)
        with self._open() as file:
            if (written := file.write(content)) < len(content):
                file.truncate(file.tell() - written)
                raise OSError("There is no room for it")

    def _open(self) -> BinaryIO:
        """Anew for each request, so that the log can be moved away while the server runs."""
        return open(self.path, "ab", buffering=0, opener=partial(os.open, mode=0o600))
