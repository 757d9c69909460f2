"""A pretrained sentence encoder in ONNX, from a folder or the Hugging Face Hub."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError

GRAPHS, TOKENIZER = ("onnx/model.onnx", "model.onnx"), "tokenizer.json"
CONVERTED_BY = "Xenova"  # publishes in ONNX the models whose own repositories lack it
MOST_TOKENS = 256  # of a text; all-MiniLM-L6-v2's own limit
BATCH_TOKENS = 1024


@dataclass(frozen=True)
class SentenceEncoder:
    """A model file holds the name and the hash, and not the encoder."""

    name: str  # of a repository of the Hub, or of a folder
    sha256: str  # of its graph and then its tokenizer
    folder: str = ""  # the path on this machine, which is never sent on

    @classmethod
    def named(cls, typed: str) -> "SentenceEncoder":
        """The only place that downloads anything, and only what is not here already."""
        folder = Path(typed).expanduser()
        names = [str(folder.resolve())] if folder.is_dir() else [typed, f"{CONVERTED_BY}/{folder.name}"]
        if not folder.is_dir() and not typed.startswith("sentence-transformers/"):
            del names[1]
        for download in (False, True):
            for name in names:
                if files := _files(name, download):
                    if folder.is_dir():
                        return cls(Path(name).name, _digest(files), name)
                    return cls(name, _digest(files))
        raise TenfoldError(
            f'--embed finds no sentence encoder at "{typed}". Give a folder that holds {GRAPHS[1]} and '
            f"{TOKENIZER}, or, with a connection, a model of the Hugging Face Hub that has them, "
            "such as sentence-transformers/all-MiniLM-L6-v2."
        )

    def without_folder(self) -> "SentenceEncoder":
        return replace(self, folder="")

    def found_in(self, parents: Iterable[Path]) -> "SentenceEncoder":
        """With the first folder of its name among these that holds an encoder."""
        folders = (parent / Path(self.name).name for parent in parents)
        found = (str(each.absolute()) for each in folders if (each / TOKENIZER).is_file())
        return replace(self, folder=next(found, ""))

    def vectors(self, texts: Sequence[str]) -> Array:
        """The mean of each text's token vectors, at length 1."""
        from joblib import cpu_count

        session, tokenize = _opened(self)
        distinct = {text: at for at, text in enumerate(dict.fromkeys([*texts, ""]))}
        tokens = [list(each.ids) for each in tokenize(list(distinct))]
        # Texts of one length need no padding, so a vector does not depend on its batch.
        by_length = defaultdict(list)
        for at, ids in enumerate(tokens):
            by_length[len(ids)].append(at)
        batches = [
            batch
            for length, rows in by_length.items()
            for batch in np.array_split(rows, min(len(rows) * length // BATCH_TOKENS + 1, len(rows)))
        ]

        def encode(batch: Array) -> Array:
            ids = np.array([tokens[at] or [0] for at in batch], np.int64)
            given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            states = session.run(None, {each.name: given[each.name] for each in session.get_inputs()})[0]
            return np.asarray(states.mean(axis=1, dtype=float) if states.ndim == 3 else states.astype(float))

        try:
            with ThreadPoolExecutor(cpu_count()) as threads:
                means = np.vstack(list(threads.map(encode, batches)))[np.concatenate(batches).argsort()]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise _unusable(self, error) from error
        means /= np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-12)
        return means[[distinct[text] for text in texts]]


def _files(name: str, download: bool) -> tuple[Path, Path] | None:
    if not (find_spec("tokenizers") and find_spec("huggingface_hub")):
        raise TenfoldError(
            "A sentence encoder needs the `text` extra. Run `pip install tokenizers huggingface_hub`."
        )

    def find(file: str) -> Path | None:
        if (Path(name) / file).is_file():
            return Path(name) / file
        if Path(name).is_absolute():
            return None
        from huggingface_hub import hf_hub_download

        with suppress(Exception):  # a bad name, no such file and no connection share no base class
            return Path(hf_hub_download(name, file, local_files_only=not download))
        return None

    graph = next(filter(None, map(find, GRAPHS)), None)
    return (graph, tokenizer) if graph and (tokenizer := find(TOKENIZER)) else None


def _digest(files: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _opened(encoder: SentenceEncoder) -> tuple[Any, Any]:
    files, name = _files(encoder.folder or encoder.name, download=False), encoder.name
    if files is None or _digest(files) != encoder.sha256:
        fault = "is not on this machine" if files is None else "has changed since the model was fitted"
        remedy = (
            f"Run `hf download {name} {GRAPHS[0]} {TOKENIZER}`, or put"
            if "/" in name and not Path(name).is_absolute()
            else "Put"
        )
        raise TenfoldError(
            f'The sentence encoder "{name}" {fault}. {remedy} the files that the model was fitted with in a '
            f'folder "{Path(name).name}", here or beside the model.'
        )
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # batches run side by side instead
    try:
        session = onnxruntime.InferenceSession(files[0], options, ["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(str(files[1])).compile()
    except Exception as error:
        raise _unusable(encoder, error) from error
    return session, partial(tokenizer.encode_batch, padding=None, truncation=Truncation(MOST_TOKENS))


def _unusable(encoder: SentenceEncoder, error: Exception) -> TenfoldError:
    return TenfoldError(
        f'"{encoder.name}" does not work as a sentence encoder ({str(error)[:150]}). Give --embed another, '
        "such as sentence-transformers/all-MiniLM-L6-v2."
    )
