from pathlib import Path

import tenfold
from tenfold._declaring import Declared, option
from tenfold.cli.output import show, tell
from tenfold.errors import TenfoldError
from tenfold.options import JsonOutput, RecalibrateOptions


class ModelOutput(Declared):
    out: Path | None = option("The new model's file, such as local.tenfold. It must be given.", None, "FILE")


def recalibrate(options: RecalibrateOptions, file: ModelOutput, output: JsonOutput) -> None:
    """Fit a model's probabilities to the rows of a new place or time.

    The new file replaces only an earlier recalibration, and never MODEL.
    """
    from tenfold.api.recalibrating import Recalibrated
    from tenfold.store.files import check_kind
    from tenfold.store.model_file import read_manifest
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_apart

    if (out := file.out) is None:
        raise TenfoldError("The new model needs a file. Name it, as in `--out local.tenfold`.")
    model = Path(options.model).expanduser()
    check_apart(out, [Path(options.data), model, *RunFolder(model).own_files()])
    check_kind(out, "a tenfold model")
    if out.is_file() and out.stat().st_size and not read_manifest(out).get("recalibration"):
        raise TenfoldError(
            f"{out} holds a model that is no recalibration, so it was left as it is. Choose another name."
        )

    def job() -> Recalibrated:
        result = tenfold.recalibrate(**options.values())
        result.model.save(out)
        tell(f"Wrote {out}")
        return result

    show(job, output.json)
