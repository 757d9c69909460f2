"""`tenfold.recalibrate` and its `Recalibrated`."""

from typing import Any, Unpack

from tenfold._declaring import documents
from tenfold.api.checking import checked_rows, fitted_model, training_rows
from tenfold.api.model import Model
from tenfold.api.results import WithFindings
from tenfold.arrays import to_json
from tenfold.monitoring.check import Request, check_tables
from tenfold.monitoring.recalibration import RecalibrationSummary, recalibrated
from tenfold.options import JoiningKeywords, Names, RecalibrateOptions
from tenfold.report.recalibration import recalibration_blocks
from tenfold.runtime.decisions import Threshold
from tenfold.runtime.model import FittedModel


@documents(RecalibrateOptions)
def recalibrate(
    model: Any,
    data: Any,
    *,
    method: str = "auto",
    threshold: float | str | None = None,
    weight: str | None = None,
    group: str | None = None,
    trust: Names = None,
    seed: int = 0,
    **reading: Unpack[JoiningKeywords],
) -> "Recalibrated":
    """Fit a model's probabilities to the rows of a new place or time. The given model stays as it is.

    Returns
    -------
    Recalibrated
        The new model, and how good it was before and is after.

    Examples
    --------
    >>> import numpy as np, tenfold
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 2))
    >>> y = rng.logistic(size=2000) < X[:, 0] - np.repeat([0.5, 2], 1000)
    >>> model = tenfold.compare((X[:1000], y[:1000]), models="lda", folds=3, jobs=1).model
    >>> tenfold.recalibrate(model, (X[1000:], y[1000:])).summary.method
    'intercept'
    """
    options = RecalibrateOptions.of("recalibrate", locals())
    fitted = fitted_model(options.model, options.trust)
    roles = {role: name for role in ("weight", "group") if (name := getattr(options, role))}
    aim, training = Threshold.read(options.threshold, fitted.target), training_rows(options.model)
    request = Request(fitted, training=training, seed=options.seed, roles=roles, threshold=aim)
    checked = check_tables(*checked_rows(options, [fitted]), request)
    return Recalibrated(*recalibrated(checked, options.method, options.seed))


class Recalibrated(WithFindings):
    """A model fitted to new rows, as returned by `recalibrate`.

    Printing it gives the text of `tenfold recalibrate`.

    Attributes
    ----------
    model : Model
        The new model. `model.save` writes it.
    findings : polars.DataFrame
        The warnings.
    summary : Record
        What `tenfold recalibrate --json` prints.

    Examples
    --------
    >>> import tenfold
    >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
    >>> tenfold.recalibrate(model, "example:iris").model.name
    'lda'
    """

    def __init__(self, fitted: FittedModel, summary: RecalibrationSummary) -> None:
        super().__init__(to_json(summary), recalibration_blocks(summary, fitted.link.odds))
        self.model = Model(fitted)
