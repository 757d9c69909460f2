"""`model.tenfold`: a zip of a JSON manifest and the arrays of the model's operations.

docs/model-file.md describes the format. Nothing in a file is used before it has been checked.
"""

import hashlib
import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from tenfold._lazy import pl
from tenfold.arrays import Array
from tenfold.data.columns import KINDS, KINDS_WITH_LEVELS, Column
from tenfold.data.records import RecordParser
from tenfold.data.relations import Relations
from tenfold.data.table import ReadOptions, Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.runtime.card import Card
from tenfold.runtime.decisions import GOAL_METRICS
from tenfold.runtime.embedding import SentenceEncoder
from tenfold.runtime.frame_adapter import FrameAdapter
from tenfold.runtime.memory import SCORE_BINS, Histogram, Memory
from tenfold.runtime.model import FittedModel, Program
from tenfold.runtime.operations import Operation, output_width, require
from tenfold.runtime.recalibration import Recalibration
from tenfold.runtime.schema import InputSchema
from tenfold.runtime.sums import Points
from tenfold.runtime.unknowns import Unknowns
from tenfold.scoring.decisions import Costs, DecisionRule
from tenfold.scoring.metrics import METRICS
from tenfold.store import estimators, old_formats
from tenfold.store.files import LIBRARIES, check_format, library_versions
from tenfold.store.run_folder import RunFolder

MODEL_FORMAT = 3
KIND = "tenfold model"
MANIFEST = "manifest.json"
ARRAYS = "arrays.bin"
ESTIMATORS = "estimators.skops"
EQUATION = "equation.json"
MOST_BYTES = {MANIFEST: 2**28, EQUATION: 2**30, ARRAYS: 2**31, ESTIMATORS: 2**31}
MOST_CELLS = 2**27  # that the operations make for one row: a gigabyte
PROBES = 4
MOST_MADE_UP_ROWS = 1000  # of the background, and of stand-ins
_DTYPES = {"f": "<f8", "i": "<i4"}


class Unsavable(TenfoldError):
    """The model is too large, or the user's own estimator cannot be written."""


@dataclass(frozen=True)
class _SavedColumn:
    column: Column
    terms: tuple[str, ...] | None


@dataclass(frozen=True)
class _Probes:
    """Made-up rows and their scores, to check on loading that the model still gives them."""

    rows: dict[str, Annotated[list[str | float], msgspec.Meta(max_length=PROBES)]]
    scores: list[list[float]]


@dataclass(frozen=True)
class _SavedOperation:
    name: str
    inputs: tuple[int, ...]
    arrays: dict[str, tuple[Literal["<f8", "<i4"], tuple[Annotated[int, msgspec.Meta(ge=0)], ...]]]


@dataclass(frozen=True)
class _Manifest:
    kind: str
    format: int
    versions: dict[str, str]
    name: str
    origin: str
    embeds_training_rows: bool
    target: Target
    rule: dict[str, Any]
    operating_points: tuple[dict[str, list[float]], ...]
    columns: tuple[_SavedColumn, ...]
    handover: FrameAdapter | None
    trust: list[str]
    probes: _Probes | None
    profile: tuple[Histogram, ...]
    descriptions: dict[str, list[str]]
    member_scores: dict[str, int]
    operations: tuple[_SavedOperation, ...]
    embedding: SentenceEncoder | None
    memory: Memory | None
    has_equation: bool
    unknowns: Unknowns | None
    holds_rare_values: bool
    recalibration: Recalibration | None = None
    relations: Relations | None = None
    scorecard: Card | None = None
    reason_texts: dict[str, str] = field(default_factory=dict)


def model_bytes(model: FittedModel, origin: str = "") -> tuple[bytes, list[str]]:
    """The file, and the types that a loader has to trust."""
    program, schema = model.program, model.schema
    arrays = [
        each.astype(_DTYPES[each.dtype.kind]) for op in program.operations for each in op.arrays.values()
    ]
    entries, trust = {ARRAYS: b"".join(each.tobytes() for each in arrays)}, []
    if equation := model.equation():
        entries[EQUATION] = equation
    if program.estimators:
        try:  # skops writes some things, such as lambdas, that it cannot read
            entries[ESTIMATORS] = estimators.to_bytes(list(program.estimators))
            trust = estimators.foreign_types(entries[ESTIMATORS])
            estimators.from_bytes(entries[ESTIMATORS], trust, model.name)
        except Exception as error:
            raise Unsavable(
                f"{model.name} cannot be saved ({type(error).__name__}: {str(error)[:200]}). Build it from "
                "classes and functions that can be imported by name, with no lambdas or enums."
            ) from error
    manifest = _Manifest(
        kind=KIND,
        format=MODEL_FORMAT,
        versions=library_versions(),
        name=model.name,
        origin=origin,
        embeds_training_rows=model.embeds_rows,
        target=model.target,
        rule=model.rule.to_json(),
        operating_points=model.operating_points,
        columns=tuple(_SavedColumn(column, schema.terms.get(at)) for at, column in enumerate(schema.columns)),
        handover=model.frame_adapter,
        trust=trust,
        probes=_make_probes(model),
        profile=model.profile,
        descriptions=model.descriptions(),
        member_scores=program.members,
        operations=tuple(map(_saved_operation, program.operations)),
        embedding=schema.embedding and schema.embedding.without_folder(),
        memory=model.memory,
        has_equation=EQUATION in entries,
        unknowns=model.unknowns,
        holds_rare_values=model.holds_rare_values,
        scorecard=model.card,
        reason_texts=model.reason_texts,
        recalibration=model.recalibration,
        relations=model.relations,
    )
    entries = {MANIFEST: msgspec.json.encode(manifest), **entries}
    too_wide = sum(operation.width for operation in program.operations) > MOST_CELLS
    if too_wide or any(len(content) > MOST_BYTES[name] for name, content in entries.items()):
        raise Unsavable(
            f"{model.name} is larger than the limit of 2 GiB. Deliver a smaller model with --deliver."
        )
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file.getvalue(), trust


def model_id(model: FittedModel) -> str:
    """Of the model as its file holds it, without what only describes it."""
    program, schema = model.program, model.schema
    parts = [
        model.target,
        model.rule.to_json(),
        model.read_columns,
        sorted(schema.terms.items()),
        schema.embedding and schema.embedding.without_folder(),
        model.unknowns,
        model.relations,
        model.recalibration,
        tuple(map(_saved_operation, program.operations)),
    ]
    if program.estimators:  # no two dumps of one are alike, so it is known by what it answers
        probes = _make_probes(model)
        parts += [model.name, model.operating_points, probes and np.round(probes.scores, 6).tolist()]
    # As floats, since a whole number may be saved as an int and loaded as a float.
    described = json.loads(msgspec.json.encode(parts), parse_int=float)
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for operation in program.operations:
        for each in operation.arrays.values():
            digest.update(each.astype(_DTYPES[each.dtype.kind]).tobytes())
    return digest.hexdigest()[:12]


def load_model(path: Path, trusted: Iterable[str | type] = (), origin: str | None = None) -> FittedModel:
    """`origin` is that of the run which the file must belong to."""
    document = read_manifest(path)
    if origin not in (None, document.get("origin")):
        raise TenfoldError(f"{path} belongs to another result. Run the same `tenfold compare` again.")
    try:
        manifest = msgspec.convert(old_formats.upgraded(document), _Manifest)
        terms = {at: each.terms for at, each in enumerate(manifest.columns) if each.terms is not None}
        embedding = manifest.embedding and manifest.embedding.found_in(_encoder_folders(path))
        schema = InputSchema(tuple(each.column for each in manifest.columns), terms, embedding)
        rule = DecisionRule.from_json(manifest.rule)
        _check_manifest(manifest, schema, rule)
        load_own = partial(estimators.from_bytes, trusted=trusted, subject=str(path))
        if manifest.format == 1:
            program, descriptions, equation = old_formats.converted(
                document, _entry(path, ESTIMATORS), schema, manifest.target, load_own
            )
        else:
            operations = _read_operations(manifest.operations, _entry(path, ARRAYS))
            own = any(operation.name == "estimator" for operation in operations)
            loaded = load_own(_entry(path, ESTIMATORS)) if own else ()
            program = Program(operations, manifest.member_scores, tuple(loaded))
            descriptions = partial(dict, manifest.descriptions)
            equation = partial(bytes, _entry(path, EQUATION) if manifest.has_equation else b"")
        _check_program(program, schema, manifest.target)
    except TenfoldError:
        raise
    except Exception as error:  # a file can be wrong in any way
        raise _broken(path, document, error, own=isinstance(error, estimators.Unloadable)) from error
    model = FittedModel(
        manifest.name,
        manifest.target,
        schema,
        program,
        rule,
        descriptions,
        manifest.embeds_training_rows,
        manifest.handover,
        manifest.operating_points,
        manifest.profile,
        manifest.memory,
        equation,
        manifest.unknowns,
        manifest.holds_rare_values,
        manifest.relations,
        recalibration=manifest.recalibration,
        card=manifest.scorecard,
        reason_texts=manifest.reason_texts,
    )
    if schema.embedding:
        schema.embedding.vectors([])  # which says so if the encoder is absent, or is another
    try:
        _check_probes(model, manifest)
        _check_card(model)
    except TenfoldWarning:
        raise
    except Exception as error:  # another library version can break the user's estimator in any way
        raise _broken(path, document, error, own=bool(program.estimators)) from error
    return model


def _encoder_folders(path: Path) -> Iterator[Path]:
    """Where an `--embed` folder may lie: where the model's run had it, beside the model, or here."""
    with suppress(TenfoldError, KeyError, TypeError):
        yield Path(RunFolder(path.parent).manifest()["options"]["embed"]).parent
    yield from (path.parent, Path())


def read_manifest(path: Path) -> dict[str, Any]:
    content = _entry(path, MANIFEST)
    try:
        manifest = json.loads(content)
        require(manifest["kind"] == KIND and isinstance(manifest["format"], int), "")
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _not_a_model(path) from None
    check_format(manifest, MODEL_FORMAT, path)
    return dict(manifest)


def _saved_operation(operation: Operation) -> _SavedOperation:
    arrays: Any = {name: (_DTYPES[each.dtype.kind], each.shape) for name, each in operation.arrays.items()}
    return _SavedOperation(operation.name, operation.inputs, arrays)


def _read_operations(saved: Iterable[_SavedOperation], content: bytes) -> tuple[Operation, ...]:
    """The arrays follow one another, so a file cannot ask for more than it holds."""
    operations: list[Operation] = []
    offset = 0
    for each in saved:
        require(all(0 <= at < len(operations) for at in each.inputs), "an operation uses a later one")
        arrays = {}
        for name, (dtype, shape) in each.arrays.items():
            size = math.prod(shape[:3]) * np.dtype(dtype).itemsize
            require(len(shape) <= 2 and offset + size <= len(content), "its arrays are cut short")
            array = np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape)
            arrays[name], offset = array.astype(np.float64 if dtype == "<f8" else np.int64), offset + size
        width = output_width(each.name, [operations[at].width for at in each.inputs], arrays)
        operations.append(Operation(each.name, each.inputs, arrays, width))
    require(offset == len(content), "its arrays are too long")
    return tuple(operations)


def _check_manifest(manifest: _Manifest, schema: InputSchema, rule: DecisionRule) -> None:
    target, columns = manifest.target, schema.columns
    classes, binary = len(target.classes), len(target.classes) == 2 and not target.any_of
    require(manifest.format >= 1, "its format is unknown")
    require(_distinct(target.names) and len(set(map(type, target.classes))) == 1, "its classes are malformed")
    require(target.positive in ((0, 1) if binary else (None,)), "its positive class is malformed")
    paths_fit = len(target.paths) == classes and {len(path) for path in target.paths} == {len(target.columns)}
    require(paths_fit or not target.paths, "its hierarchy is malformed")

    adapted = manifest.handover.columns if manifest.handover else ()
    require(not manifest.handover or len(manifest.handover.types) == len(adapted), "its frame is malformed")
    require(columns and _distinct(column.name for column in columns), "its columns are malformed")
    for column in (*columns, *adapted):
        require(column.kind in KINDS and column.decimal in (".", ","), "a column is malformed")
        require(_distinct(column.levels) and "" not in column.levels, "a column's levels are malformed")
    texts = {at for at, column in enumerate(columns) if column.kind == "text"}
    named = {at for at, each in enumerate(columns) if (each.kind, each.spelling) == ("categorical", "text")}
    terms_fit = texts <= schema.terms.keys() <= texts | named
    require(terms_fit and all(map(_distinct, schema.terms.values())), "its terms are malformed")

    thresholds = classes if target.any_of else int(binary)
    for array, shape in ((rule.costs, (classes, classes)), (rule.thresholds, (thresholds,))):
        require(array is None or (array.shape == shape and np.isfinite(array).all()), "its rule is malformed")
    if costs := rule.row_costs:
        require(costs.columns and rule.costs is not None, "its rule is malformed")
        _check_costs(costs, classes)
    same_task = type(rule.positive) is type(target.positive) and rule.positive == target.positive
    require(same_task and rule.any_of is target.any_of, "its rule is for other classes")
    require(len(manifest.operating_points) == thresholds, "its operating points are malformed")
    for points in manifest.operating_points:
        lengths = {len(points.get(name, "")) for name in ("threshold", "recall", "specificity", *points)}
        require(len(lengths) == 1 and 0 not in lengths, "its operating points are malformed")

    for each in manifest.profile:
        require(0 <= each.position < len(columns), "its profile is malformed")
        levels_fit = all(0 <= level < len(columns[each.position].levels) for level in each.levels)
        bins_fit = len(each.counts) == len(each.levels or each.cuts) + 2 and not (each.levels and each.cuts)
        counts_fit = bins_fit and min(each.counts) >= 0 and 0 < sum(each.counts) < 2**31
        counts_fit = counts_fit and 0 <= (each.unlisted or 0) <= each.counts[-2]
        require(
            levels_fit and counts_fit and np.isfinite([*each.cuts, each.median or 0]).all(),
            "its profile is malformed",
        )
    require(manifest.relations is None or manifest.relations.is_whole(), "its related tables are malformed")
    if step := manifest.recalibration:
        fits = len(step.intercepts) == (1 if binary else classes) and step.slope > 0
        require(fits and np.isfinite([step.slope, *step.intercepts]).all(), "its recalibration is malformed")
    if aim := manifest.memory and manifest.memory.threshold:
        require(
            thresholds and 0 <= aim.value <= 1 and aim.goal in (None, *GOAL_METRICS), "its aim is malformed"
        )
    if manifest.unknowns is not None:
        _check_unknowns(manifest.unknowns, columns)
    if manifest.memory is not None:
        _check_memory(manifest.memory, schema, classes)


def _check_unknowns(unknowns: Unknowns, columns: tuple[Column, ...]) -> None:
    fault, rows = "its stand-ins are malformed", np.array(unknowns.stand_ins)
    require(rows.shape[1:] == (len(columns),) and len(rows) <= MOST_MADE_UP_ROWS, fault)
    require(np.isfinite(rows).all(), fault)
    for at in {*unknowns.gaps, *unknowns.levels}:
        require(0 <= at < len(columns) and columns[at].kind != "text", fault)
        if at in unknowns.levels or columns[at].kind in KINDS_WITH_LEVELS:
            require(np.isin(rows[:, at], range(len(columns[at].levels))).all(), fault)


def _check_costs(costs: Costs, classes: int) -> None:
    shape_fits = costs.matrices.shape == (len(costs.columns) + 1, classes, classes)
    columns_fit = [each.kind for each in costs.columns] == ["continuous"] * len(costs.means)
    finite = np.isfinite(costs.matrices).all() and not np.isinf(costs.means).any()
    require(shape_fits and columns_fit and finite, "its costs are malformed")


def _check_memory(memory: Memory, schema: InputSchema, classes: int) -> None:
    fault, background = "what it remembers is malformed", memory.background
    require(list(background) == [column.name for column in schema.columns], fault)
    sizes = set(map(len, background.values()))
    require(len(sizes) == 1 and 0 < min(sizes) <= MOST_MADE_UP_ROWS, fault)
    for column in schema.columns:
        cells = [cell for cell in background[column.name] if cell is not None]
        if column.kind in ("continuous", "date"):
            limit = 1e7 if column.kind == "date" else np.inf
            require(all(isinstance(cell, float) and abs(cell) < limit for cell in cells), fault)
        else:
            require(all(isinstance(cell, str) for cell in cells), fault)
    require(len(memory.class_thresholds) in (0, 1, classes) and all(memory.class_thresholds), fault)
    require(len(memory.scores) > 0, fault)
    require(all(len(counts) == SCORE_BINS and sum(counts) > 0 for counts in memory.scores), fault)
    require(all(len(counts) == classes + 1 and counts[-1] > 0 for counts in memory.decisions), fault)
    numbers = np.concatenate([*memory.class_thresholds, *memory.scores, *memory.decisions, [memory.beta]])
    require(((numbers >= 0) & (numbers < 2**53)).all(), fault)
    require({memory.metric, *memory.promised} <= METRICS.keys(), fault)
    for each in memory.promised.values():
        require(list(each) == ["value", "low", "high"], fault)
        require(all(end is None or math.isfinite(end) for end in each.values()), fault)
    if costs := Costs.from_json(memory.costs):
        _check_costs(costs, classes)


def _distinct(names: Iterable[str]) -> bool:
    return len(set(listed := list(names))) == len(listed)


def _check_program(program: Program, schema: InputSchema, target: Target) -> None:
    operations = program.operations
    require(operations and operations[-1].width == len(target.classes), "it does not score each class")
    require(sum(operation.width for operation in operations) <= MOST_CELLS, "it is too large")
    require(all(0 <= at < len(operations) for at in program.members.values()), "a member has no scores")
    for operation in operations:
        if operation.name == "columns":
            require(operation.width == len(schema.columns), "it reads other columns than it lists")
        elif operation.name in ("terms", "counts"):
            require(int(operation.arrays["column"]) in schema.terms, "it reads terms that it does not list")
        elif operation.name == "vectors":
            at = int(operation.arrays["column"])
            embedded = schema.embedding and at in schema.terms and schema.columns[at].kind == "text"
            require(embedded, "it reads vectors that it does not list")
        elif operation.name == "estimator":
            require(0 <= operation.arrays["index"] < len(program.estimators), "it lacks an estimator")


def _check_card(model: FittedModel) -> None:
    """The card that is printed must be the one that scores."""
    if (card := model.card) is None:
        return
    points, fault = Points.of(model), "its scorecard is not the one that it scores by"
    require(points and min(card.scale.odds, card.scale.pdo) > 0, fault)
    assert points is not None
    lookup = model.program.operations[points.total.addends[0].operation]
    require(lookup.arrays["table"].tolist() == [each.points for each in card.bins], fault)
    require(lookup.width == len(card.columns) and np.ptp(card.extremes.sum(axis=1)) < 1e7, fault)


def _make_probes(model: FittedModel) -> _Probes | None:
    """From the columns' descriptions alone, so that no one's row is among them."""
    rng = np.random.default_rng(0)
    terms = {model.schema.columns[position].name: words for position, words in model.schema.terms.items()}
    medians = {model.schema.columns[each.position].name: each.median for each in model.profile}
    rows = {
        column.name: _cells(column, terms.get(column.name, ()), medians.get(column.name), rng)
        for column in model.read_columns
    }
    try:
        return _Probes(rows, _probe_scores(model, rows).tolist())
    except Exception:
        if not model.program.estimators:  # the user's pipeline is free to refuse made-up rows
            raise
    return None


def _cells(
    column: Column, terms: tuple[str, ...], median: float | None, rng: np.random.Generator
) -> list[Any]:
    if column.kind == "continuous":
        return [float(f"{share * (median or 1):.2g}") for share in 0.5 + rng.random(PROBES)]
    if column.kind == "date":
        return [
            str(datetime(2020, 1, 1) + timedelta(hours=int(hours)))
            for hours in rng.integers(9000, size=PROBES)
        ]
    words = column.levels or terms or ("probe",)
    length = 8 if words is terms else 1
    return [" ".join(words[at] for at in rng.integers(len(words), size=length)) for _ in range(PROBES)]


def _probe_scores(model: FittedModel, columns: dict[str, list[Any]]) -> Array:
    if model.frame_adapter:
        table = Table("the probe rows", pl.DataFrame(columns), ReadOptions(decimal="."))
        return model.probabilities(model.read(table))
    parser = RecordParser([replace(each, decimal=".") for each in model.schema.columns])
    keys, absent = parser.keys([columns])
    require(not absent, "its probe rows are malformed")
    records = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return model.probabilities(model.schema.block(parser.parse(records, keys).rows))


def _check_probes(model: FittedModel, manifest: _Manifest) -> None:
    if manifest.probes is None:
        require(model.program.estimators, "it has no probe rows")
        return
    scores = _probe_scores(model, manifest.probes.rows)
    require(len(scores) and scores.shape == np.shape(manifest.probes.scores), "its probe rows are malformed")
    gap = np.abs(scores - manifest.probes.scores).max()
    # A sentence encoder rounds differently on another processor, which can move a row across a split.
    same = gap <= (0.05 if manifest.embedding else 1e-5) or old_formats.explains(model, manifest.format, gap)
    require(same, "it no longer gives the scores that were saved with it")


def _entry(path: Path, name: str) -> bytes:
    if not path.exists():
        raise TenfoldError(f"There is no model at {path}. Give a model.tenfold file, or a run folder.")
    try:
        with zipfile.ZipFile(path) as archive:
            entry = archive.getinfo(name)
            if entry.file_size > MOST_BYTES[name]:
                raise TenfoldError(
                    f"{path} unpacks to more than the limit of {MOST_BYTES[name] / 2**30:g} GiB. "
                    "Deliver a smaller model with --deliver."
                )
            # The other methods unpack a whole block at once, whatever size the entry claims.
            require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "")
            with archive.open(entry) as stream:
                return stream.read(entry.file_size + 1)
    except TenfoldError:
        raise
    except (OSError, KeyError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
        raise _not_a_model(path) from None


def _not_a_model(path: Path) -> TenfoldError:
    return TenfoldError(
        f"{path} is not a whole tenfold model file. Copy it again, or give the run folder that it came from."
    )


def _broken(path: Path, document: dict[str, Any], error: Exception, own: bool) -> TenfoldError:
    """Only the user's `own` estimator depends on the libraries' versions."""
    cause = str(error).partition(". ")[0][:150] or type(error).__name__
    if not own:
        return TenfoldError(
            f"{path} is damaged ({cause}). Copy it again, or give its run folder instead, "
            "which refits the model from the data that it holds."
        )
    here, saved = library_versions(), document["versions"]
    changed = [
        name
        for name in LIBRARIES
        if re.fullmatch(r"\d[\w.+]*", saved.get(name, "")) and saved[name] != here.get(name)
    ]
    pins = " ".join(f"{name}=={saved[name]}" for name in changed)
    remedy = (
        f"It was saved with other library versions: run `pip install {pins}`" if pins else "Copy it again"
    )
    return TenfoldError(
        f"The estimator of your own in {path} does not work here ({cause}). {remedy}, or fit it again."
    )
