import sys

import tenfold
from tenfold.cli.output import for_terminal, tell
from tenfold.options import ExportOptions, StoredModel


def export(stored: StoredModel, options: ExportOptions) -> None:
    """Write a model as ONNX, as SQL or for MLflow, to predict without tenfold."""
    from tenfold.api.model import export_model
    from tenfold.store.run_folder import RunFolder
    from tenfold.store.spreadsheet import check_apart

    check_apart(options.out, [stored.model, *RunFolder(stored.model).own_files()])
    content = export_model(tenfold.load_model(stored.model, trusted=stored.trust), options)
    if options.out is None and sys.stdout.isatty():
        print(for_terminal(content.decode()), end="")
    elif options.out is None:
        sys.stdout.buffer.write(content)  # in UTF-8 whatever the locale, as a changed letter is another name
    else:
        tell(f"Wrote {options.out}")
