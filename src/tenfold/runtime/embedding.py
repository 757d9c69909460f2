"""A pretrained sentence encoder in ONNX, from a folder or the Hugging Face Hub."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError

GRAPHS, TOKENIZER = ("onnx/model.onnx", "model.onnx"), "tokenizer.json"
CONVERTED_BY = "Xenova"  # publishes in ONNX the models whose own repositories lack it
DEFAULT_TOKENS = 256  # of a text, where the encoder states no limit
BATCH_TOKENS = 1024
# Over a batch's token vectors. Since vectors are scaled to length 1, a sum is as good as a mean.
POOLINGS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda states: states.mean(axis=1, dtype=float),
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "lasttoken": lambda states: states[:, -1],
    "weightedmean": lambda states: np.average(states, axis=1, weights=np.arange(states.shape[1]) + 1.0),
}
# The prefixes for classification that only a model card gives, by a pattern for the encoder's name.
CARD_PREFIXES = {r"\be5-(small|base|large)(?!.*instruct)": "query: ", "nomic-embed-text": "classification: "}


@dataclass(frozen=True)
class SentenceEncoder:
    """A model file holds the name and the hash, and not the encoder."""

    name: str  # of a repository of the Hub, or of a folder
    sha256: str  # of its graph and then its tokenizer
    folder: str = ""  # the path on this machine, which is never sent on
    revision: str = ""  # the repository's commit
    pooling: str = "mean"
    prefix: str = ""  # of each text
    most_tokens: int = DEFAULT_TOKENS
    lower_case: bool = False  # whether a text is put in lower case before its tokenizer

    @classmethod
    def named(cls, typed: str) -> "SentenceEncoder":
        """The only place that downloads anything, and only what is not here already."""
        folder = Path(typed).expanduser()
        names = [str(folder.resolve()) if folder.is_dir() else typed]
        if not folder.is_dir() and typed.startswith("sentence-transformers/"):
            names.append(f"{CONVERTED_BY}/{folder.name}")
        for download in (False, True):
            for name in names:
                if not (files := _files(name, download)):
                    continue
                if folder.is_dir():
                    return cls(Path(name).name, _digest(files), name, **_published(name, ""))
                revision = files[1].parent.name  # the Hub's cache has a folder for each commit
                origin = _origin(name, revision) if name == typed else typed
                settings = _published(origin, revision if origin == name else "")
                return cls(name, _digest(files), revision=revision, **settings)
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
        """Each text's pooled token vectors, at length 1."""
        from joblib import cpu_count

        session, tokenize = _opened(self)
        distinct = {text: at for at, text in enumerate(dict.fromkeys([*texts, ""]))}
        given = [self.prefix + text for text in distinct]
        tokens = [
            list(each.ids)
            for each in tokenize([text.lower() for text in given] if self.lower_case else given)
        ]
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
            return np.asarray(POOLINGS[self.pooling](states) if states.ndim == 3 else states, float)

        try:
            with ThreadPoolExecutor(cpu_count()) as threads:
                pooled = np.vstack(list(threads.map(encode, batches)))[np.concatenate(batches).argsort()]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise _unusable(self.name, error) from error
        pooled /= np.linalg.norm(pooled, axis=1, keepdims=True).clip(min=1e-12)
        return pooled[[distinct[text] for text in texts]]


def _files(name: str, download: bool, revision: str = "") -> tuple[Path, Path] | None:
    if not (find_spec("tokenizers") and find_spec("huggingface_hub")):
        raise TenfoldError(
            "A sentence encoder needs the `text` extra. Run `pip install tokenizers huggingface_hub`."
        )

    def find(file: str, revision: str) -> Path | None:
        with suppress(Exception):  # a bad name, no such file and no connection share no base class
            return _file(name, file, download, revision)
        return None

    if (tokenizer := find(TOKENIZER, revision)) is None:
        return None
    graph = next(filter(None, (find(each, tokenizer.parent.name) for each in GRAPHS)), None)
    return (graph, tokenizer) if graph else None


def _file(name: str, file: str, download: bool, revision: str) -> Path | None:
    if (Path(name) / file).is_file():
        return Path(name) / file
    if Path(name).is_absolute():
        return None
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, file, revision=revision or None, local_files_only=not download))


def _settings_file(name: str, file: str, revision: str) -> Any:
    """Empty if the encoder has no such file. Not knowing is an error, since a guess may be wrong."""
    from huggingface_hub import try_to_load_from_cache

    try:
        # The cache gives a path, or a mark that the file is known to be absent, or None.
        cached = (
            None
            if Path(name).is_absolute()
            else try_to_load_from_cache(name, file, revision=revision or None)
        )
        if cached is not None and not isinstance(cached, str):
            return {}
        path = Path(cached) if cached else _file(name, file, True, revision)
        return json.loads(path.read_bytes()) if path else {}
    except Exception as error:
        # A mirror's answer comes wrapped in the error for no connection.
        answers = (getattr(each, "response", None) for each in (error, error.__cause__))
        if any(getattr(each, "status_code", None) == HTTPStatus.NOT_FOUND for each in answers):
            return {}
        raise TenfoldError(
            f'Cannot read {file} of the sentence encoder "{name}" ({type(error).__name__}). '
            "Try again with a connection, or give --embed a folder that holds all its files."
        ) from error


def _origin(name: str, revision: str) -> str:
    """The repository that has the settings. A conversion leaves them out, and names its source."""
    if not name.startswith(f"{CONVERTED_BY}/"):
        return name
    source = str(_settings_file(name, "config.json", revision).get("_name_or_path"))
    return source if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) else name


def _published(name: str, revision: str) -> dict[str, Any]:
    """How its publisher means an encoder to be used, from the files of Sentence Transformers."""
    read = partial(_settings_file, name, revision=revision)
    try:
        modules = {each["type"].rpartition(".")[2]: each["path"] for each in read("modules.json")}
        pooling = read(f"{modules.get('Pooling', '1_Pooling')}/config.json")
        modes = (
            {pooling["pooling_mode"]}
            if "pooling_mode" in pooling
            else {
                key.split("_")[2] for key, used in pooling.items() if key.startswith("pooling_mode_") and used
            }
        )
        lengths = read("sentence_bert_config.json")
        limit = lengths.get("max_seq_length") or read("tokenizer_config.json").get("model_max_length", 0)
        prefix = _prefix(name, read("config_sentence_transformers.json"))
        settings = {
            "pooling": min(modes, default="mean"),
            "prefix": prefix,
            "most_tokens": int(limit) if 0 < limit < 10**6 else DEFAULT_TOKENS,  # 1e30 stands for none
            "lower_case": bool(lengths.get("do_lower_case")),
        }
    except (AttributeError, KeyError, TypeError) as error:
        raise _unusable(name, f"its settings are malformed: {error}") from error
    if len(modes) > 1 or not modes <= POOLINGS.keys():
        raise _unusable(name, f"it pools by {' and '.join(sorted(modes))}")
    if prefix and not pooling.get("include_prompt", True) and settings["pooling"] not in ("cls", "lasttoken"):
        raise _unusable(name, "it leaves its prefix out of the pooling")
    return settings


def _prefix(name: str, settings: dict[str, Any]) -> str:
    """A prompt that is only for queries is for search, and not for classifying."""
    prompts = {key.lower(): prompt for key, prompt in (settings.get("prompts") or {}).items()}
    default = (settings.get("default_prompt_name") or "").lower()
    carded = (each for pattern, each in CARD_PREFIXES.items() if re.search(pattern, Path(name).name.lower()))
    return str(prompts.get("classification") or prompts.get(default) or next(carded, ""))


def _digest(files: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _opened(encoder: SentenceEncoder) -> tuple[Any, Any]:
    name, source = encoder.name, encoder.folder or encoder.name
    # The same files may be in the cache under a later commit.
    files = _files(source, False, encoder.revision) or _files(source, False)
    if files is None or _digest(files) != encoder.sha256:
        fault = "is not on this machine" if files is None else "has changed since the model was fitted"
        revision = f" --revision {encoder.revision}" if encoder.revision else ""
        remedy = (
            f"Run `hf download {name} {GRAPHS[0]} {TOKENIZER}{revision}`, or put"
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
        raise _unusable(name, error) from error
    return session, partial(tokenizer.encode_batch, padding=None, truncation=Truncation(encoder.most_tokens))


def _unusable(name: str, fault: object) -> TenfoldError:
    return TenfoldError(
        f'"{name}" does not work as a sentence encoder ({str(fault)[:150]}). Give --embed another, '
        "such as sentence-transformers/all-MiniLM-L6-v2."
    )
