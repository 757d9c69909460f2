import tenfold
from tenfold.cli.output import show, tell
from tenfold.errors import TenfoldError
from tenfold.options import FillOptions, JsonOutput


def fill(options: FillOptions, output: JsonOutput) -> None:
    """Give a partly labelled table back, filled in, with the rows to label next and the doubtful labels."""
    if options.out is None:
        raise TenfoldError("The filled table needs a file. Name it, as in `--out filled.xlsx`.")
    given = options.arguments()

    def job() -> "tenfold.Filled":
        result = tenfold.fill(**{name: value for name, value in options.values().items() if name in given})
        tell(f"Wrote {options.out}")
        return result

    show(job, output.json)
