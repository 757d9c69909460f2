"""MLflow: a model in its format, and a comparison as one of its runs."""

import logging
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from tenfold._version import __version__
from tenfold.api.answering import needed_columns
from tenfold.data.addresses import is_address, without_password
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.runtime.model import FittedModel, prediction_columns, side_by_side
from tenfold.store.files import cannot_write
from tenfold.store.model_file import model_bytes, model_id
from tenfold.store.run_folder import MODEL, REPORT

# MLflow's defaults would copy the files of a uv project that happens to be here into the model, and
# wait four minutes for a server that is down.
SETTINGS = {
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
MAY_HOLD_ROWS = ("data", "test", "target", "splits")  # the options that Python may give as values
LONGEST_PARAMETER = 6000  # that MLflow stores


def save_model(model: FittedModel, folder: Path) -> None:
    """Whole or not at all, and over nothing but an earlier export."""
    folder = Path(os.path.realpath(folder))
    try:
        with (
            _mlflow() as mlflow,
            _model_arguments(model) as arguments,
            tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name[:100]}.") as beside,
        ):
            mlflow.pyfunc.save_model(new := Path(beside, "new"), **arguments)
            if folder.exists():
                if not _is_replaceable(folder, new):
                    raise TenfoldError(
                        f"{folder.name} exists and is not just an exported MLflow model, so it was left as "
                        "it is. Choose another name, or delete it."
                    )
                folder.rename(Path(beside, "old"))
            new.rename(folder)
    except OSError as error:
        raise cannot_write(folder, error) from None


def _is_replaceable(folder: Path, new: Path) -> bool:
    if not folder.is_dir():
        return False
    held, ours = ({each.name for each in place.iterdir()} for place in (folder, new))
    return not held or (held <= ours and (folder / "artifacts" / MODEL).is_file())


def open_experiment(name: str) -> str:
    """Its id. It is made if there is none, so a store that does not work is found before any fitting."""
    with _mlflow() as mlflow:
        try:
            client = mlflow.MlflowClient()
            found = client.get_experiment_by_name(name)
            if found is None:
                return str(client.create_experiment(name))
        except Exception as error:  # each kind of store has its own
            raise TenfoldError(
                f'MLflow cannot open the experiment "{name}" ({_cause(mlflow, error)}). Check the variable '
                "MLFLOW_TRACKING_URI, or leave out --mlflow."
            ) from None
    if found.lifecycle_stage != "active":
        raise TenfoldError(f'The MLflow experiment "{name}" was deleted. Restore it, or name another.')
    return str(found.experiment_id)


def log_run(experiment: str, summary: Mapping[str, Any], model: FittedModel, page: bytes) -> None:
    """A failure is a warning, since the comparison is done."""
    verdict = summary["verdict"]
    metrics = _metrics(verdict["estimates"]) | _metrics((verdict["test"] or {}).get("estimates", {}), "test_")
    parameters = {name: _parameter(name, value) for name, value in summary["arguments"].items()}
    parameters |= {"metric": summary["metric"], "seed": summary["seed"]}
    with _mlflow() as mlflow:
        try:
            tags = {"tenfold.version": __version__, "tenfold.model_id": model_id(model)}
            nested = mlflow.active_run() is not None
            with mlflow.start_run(experiment_id=experiment, run_name=model.name, nested=nested, tags=tags):
                mlflow.log_params(parameters)
                mlflow.log_metrics(metrics)
                mlflow.log_text(page.decode(), REPORT)
                with _model_arguments(model) as arguments:
                    mlflow.pyfunc.log_model(name="model", **arguments)
        except Exception as error:
            message = (
                f"The run was not logged whole to MLflow ({_cause(mlflow, error)}). The result itself is "
                "kept. With a run folder, the same command logs it again, and reuses the fits."
            )
        else:
            message = model.disclosure or ""
    if message:
        warnings.warn(message, TenfoldWarning, stacklevel=4)


def _metrics(estimates: Mapping[str, Mapping[str, float | None]], prefix: str = "") -> dict[str, float]:
    return {
        f"{prefix}{name}" + ("" if end == "value" else f"_{end}"): number
        for name, estimate in estimates.items()
        for end, number in estimate.items()
        if number is not None
    }


def _parameter(name: str, value: Any) -> str:
    if name in MAY_HOLD_ROWS and isinstance(value, list | dict):
        return f"<{type(value).__name__}>"
    text = str(value)
    return (without_password(text) if is_address(text) else text)[:LONGEST_PARAMETER]


def _cause(mlflow: Any, error: Exception) -> str:
    """MLflow's messages may quote the store's address."""
    text = " ".join(str(error).split()) or type(error).__name__
    if secret := re.search(r"://[^:/@]*:(.+)@", mlflow.get_tracking_uri()):
        text = text.replace(secret[1], "...")
    return re.sub(r"[\w+]+://\S+", lambda found: without_password(found[0]), text)[:300].rstrip(".")


@contextmanager
def _model_arguments(model: FittedModel) -> Iterator[dict[str, Any]]:
    """tenfold's own code goes into the model, since a package of that name on an index is someone else's."""
    content, trusted = model_bytes(model)
    encoder = model.schema.embedding
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, MODEL)).write_bytes(content)
        artifacts = {"model": str(file)}
        if encoder and encoder.folder:  # it is looked for beside the model file
            artifacts["encoder"] = encoder.folder
        yield {
            "python_model": str(Path(__file__).with_name("mlflow_model.py")),
            "code_paths": [str(Path(__file__).parents[1])],
            "artifacts": artifacts,
            "model_config": {"trusted": trusted},
            "signature": _signature(model),
            "pip_requirements": _requirements(bool(encoder)),
            "metadata": {
                "model_id": model_id(model),
                "kinds": {column.name: column.kind for column in model.read_columns},
            },
        }


def _signature(model: FittedModel) -> Any:
    """The inputs are of any type, and are read as `predict` reads them.

    As double, MLflow would refuse a column of integers; as long, one with a gap; as string, one of only gaps.
    """
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    scores = np.zeros((1, len(model.target.classes)))
    decisions = scores if model.target.any_of else np.zeros(1, int)
    table = side_by_side(prediction_columns(model.target, scores, decisions.astype(int)), "_input")
    types = {str: "string", float: "double", int: "long", bool: "boolean"}
    outputs = {name: types[dtype.to_python()] for name, dtype in table.schema.items()}
    outputs |= {"points": "long"} if model.card else {}
    return ModelSignature(
        Schema([ColSpec(AnyType(), name) for name in needed_columns(model)]),
        Schema([ColSpec(kind, name) for name, kind in outputs.items()]),
    )


def _requirements(embeds_text: bool) -> list[str]:
    """tenfold's own dependencies, in the versions that are installed."""
    lines = [
        line
        for line in metadata.requires("tenfold") or ()
        if "extra ==" not in line or (embeds_text and re.search("extra == .text.", line))
    ]
    names = ["mlflow", "pandas", *(re.split(r"[^\w.-]", line)[0] for line in lines)]
    return [f"{name}=={metadata.version(name)}" for name in names]


@contextmanager
def _mlflow() -> Iterator[Any]:
    """The library, with `SETTINGS` where the user has none, and with no advice of its own."""
    try:
        import mlflow
    except ImportError:
        raise TenfoldError(
            'This needs the `mlflow` extra. In tenfold\'s folder, run `pip install ".[mlflow]"`.'
        ) from None
    added = {name: value for name, value in SETTINGS.items() if name not in os.environ}
    logger = logging.getLogger("mlflow")
    level = logger.level
    os.environ.update(added)
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield mlflow
    finally:
        logger.setLevel(level)
        for name in added:
            del os.environ[name]
