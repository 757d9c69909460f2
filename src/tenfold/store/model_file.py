"""`model.tenfold`: a zip of a JSON manifest and the fitted estimators."""

import json
import zipfile
import zlib
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.data.table import ReadOptions, Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.runtime.frame_adapter import FrameAdapter
from tenfold.runtime.model import FittedModel, Member, Profile
from tenfold.runtime.schema import InputSchema
from tenfold.runtime.scores import LogPool
from tenfold.scoring.decisions import DecisionRule
from tenfold.store import estimators
from tenfold.store.files import check_format, library_versions, replacing

MODEL_FORMAT = 1
KIND = "tenfold model"
MANIFEST = "manifest.json"
ESTIMATORS = "estimators.skops"
MOST_BYTES = {MANIFEST: 2**28, ESTIMATORS: 2**31}
PROBE_TOLERANCE = 1e-5

PROBES = 4


class Unsavable(TenfoldError):
    """The model is too large, or the user's own estimator cannot be written."""


def save_model(model: FittedModel, path: Path, origin: str = "", foreign: bool = False) -> list[str]:
    """Returns the types that a loader has to trust. A `foreign` model holds the user's own estimators."""
    fitted = [list(member.models) for member in model.members]
    manifest: dict[str, Any] = _manifest(model) | {"origin": origin, "trust": [], "probes": None}
    try:
        content = estimators.to_bytes(fitted)
        if foreign:  # skops writes some things, such as lambdas, that it cannot read
            manifest["trust"] = estimators.foreign_types(content)
            estimators.from_bytes(content, manifest["trust"], path.name)
    except Exception as error:
        raise Unsavable(
            f"{model.name} cannot be saved ({type(error).__name__}: {str(error)[:200]}). Build it from "
            "classes and functions that can be imported by name, with no lambdas or enums."
        ) from error
    if len(content) > MOST_BYTES[ESTIMATORS]:
        raise Unsavable(
            f"{model.name} is larger than the limit of 2 GiB. Deliver a smaller model with --deliver."
        )
    probes = make_probes(model)
    try:
        manifest["probes"] = {"rows": probes, "scores": probe_scores(model, probes).tolist()}
    except Exception:
        if not foreign:  # the user's pipeline is free to refuse made-up rows
            raise
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(MANIFEST, json.dumps(manifest))
        archive.writestr(ESTIMATORS, content)
    return list(manifest["trust"])


def read_manifest(path: Path) -> dict[str, Any]:
    content = _entry(path, MANIFEST)
    try:
        manifest = json.loads(content)
        if manifest["kind"] != KIND or not isinstance(manifest["format"], int):
            raise ValueError
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _not_a_model(path) from None
    check_format(manifest, MODEL_FORMAT, path)
    return dict(manifest)


def load_model(path: Path, trusted: Iterable[str | type] = ()) -> FittedModel:
    manifest = read_manifest(path)
    content = _entry(path, ESTIMATORS)
    try:
        model = _assemble(manifest, estimators.from_bytes(content, trusted, str(path)))
        if probes := manifest["probes"]:
            scores = probe_scores(model, probes["rows"])
            if not np.allclose(scores, probes["scores"], rtol=0, atol=PROBE_TOLERANCE):
                raise ValueError("it no longer gives the scores that were saved with it")
    except TenfoldError:
        raise
    except Exception as error:  # another library version can break an estimator in any way
        raise _broken(path, manifest, error) from error
    return model


def _manifest(model: FittedModel) -> dict[str, Any]:
    return {
        "kind": KIND,
        "format": MODEL_FORMAT,
        "versions": library_versions(),
        "name": model.name,
        "embeds_training_rows": model.embeds_rows,
        "target": model.target.to_json(),
        "rule": model.rule.to_json(),
        "operating_points": model.operating_points,
        "columns": model.schema.to_json(),
        "profile": model.profile.to_json(),
        "handover": model.frame_adapter and model.frame_adapter.to_json(),
        "shares": model.class_shares.tolist(),
        "members": [
            {
                "name": m.name,
                "shares": m.shares,
                "linear": m.linear,
                "calibrator": m.calibrator and m.calibrator.to_json(),
            }
            for m in model.members
        ],
        "blend": model.blend and model.blend.to_json(),
    }


def _assemble(manifest: dict[str, Any], fitted: list[Any]) -> FittedModel:
    target = Target.from_json(manifest["target"])
    members = tuple(
        Member(
            saved["name"],
            tuple(fit),
            tuple(saved["shares"]),
            saved["linear"],
            saved["calibrator"] and LogPool.from_json(saved["calibrator"]),
        )
        for saved, fit in zip(manifest["members"], fitted, strict=True)
    )
    blend = manifest["blend"] and LogPool.from_json(manifest["blend"])
    return FittedModel(
        manifest["name"],
        target,
        InputSchema.from_json(manifest["columns"]),
        np.array(manifest["shares"]),
        members,
        blend,
        DecisionRule.from_json(manifest["rule"]),
        manifest["embeds_training_rows"],
        manifest["handover"] and FrameAdapter.from_json(manifest["handover"]),
        tuple(manifest["operating_points"]),
        Profile.from_json(manifest.get("profile", [])),
    )


def _entry(path: Path, name: str) -> bytes:
    if not path.exists():
        raise TenfoldError(f"There is no model at {path}. Give a model.tenfold file, or a run folder.")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(name).file_size > MOST_BYTES[name]:
                raise TenfoldError(
                    f"{path} unpacks to more than the limit of {MOST_BYTES[name] / 2**30:g} GiB. "
                    "Deliver a smaller model with --deliver."
                )
            return archive.read(name)
    except (OSError, KeyError, EOFError, RuntimeError, UnicodeError, zipfile.BadZipFile, zlib.error):
        raise _not_a_model(path) from None


def _not_a_model(path: Path) -> TenfoldError:
    return TenfoldError(
        f"{path} is not a whole tenfold model file. Copy it again, or give the run folder that it came from."
    )


def _broken(path: Path, manifest: dict[str, Any], error: Exception) -> TenfoldError:
    here, saved = library_versions(), manifest.get("versions", {})
    pins = [
        f"{name}=={version}"
        for name, version in saved.items()
        if name != "tenfold" and here.get(name) != version
    ]
    remedy = (
        f"It was saved with other library versions: run `pip install {' '.join(pins)}`"
        if pins
        else "Copy it again"
    )
    return TenfoldError(
        f"{path} does not work here ({str(error)[:150] or type(error).__name__}). {remedy}, "
        "or give its run folder instead, which refits the model from the data that it holds."
    )


def make_probes(model: FittedModel) -> dict[str, list[Any]]:
    """From the columns' descriptions alone, so that no one's row is among them."""
    rng = np.random.default_rng(0)
    terms = {model.schema.columns[position].name: words for position, words in model.schema.terms.items()}
    columns = model.schema.columns if model.frame_adapter is None else model.frame_adapter.columns
    return {column.name: _cells(column, terms.get(column.name, ()), rng) for column in columns}


def probe_scores(model: FittedModel, probes: dict[str, list[Any]]) -> Array:
    return model.probabilities(
        model.read(Table("the probe rows", pl.DataFrame(probes), ReadOptions(decimal=".")))
    )


def _cells(column: Column, terms: tuple[str, ...], rng: np.random.Generator) -> list[Any]:
    if column.kind == "continuous":
        return [float(f"{share * (column.largest or 1):.2g}") for share in rng.random(PROBES) ** 2]
    if column.kind == "date":
        return [
            str(datetime(2020, 1, 1) + timedelta(hours=int(hours)))
            for hours in rng.integers(9000, size=PROBES)
        ]
    words = terms or column.levels or ("probe",)
    length = 8 if terms else 1
    return [" ".join(words[at] for at in rng.integers(len(words), size=length)) for _ in range(PROBES)]
