import tenfold
from tenfold.options import ServeOptions


def serve(options: ServeOptions) -> None:
    """Answer POST /predict over HTTP. A replaced model file is taken up with no restart."""
    tenfold.serve(**options.values())
