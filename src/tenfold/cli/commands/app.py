from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from tenfold._declaring import Declared, argument, option
from tenfold.errors import TenfoldError
from tenfold.options import DEFAULT_PARENT, PORT


class AppOptions(Declared):
    folder: Path = argument("Where it keeps files, labels and runs.", "FOLDER", default=DEFAULT_PARENT)
    port: int = replace(PORT, default=0)
    browser: bool = option("Only print the address.", default=True)


def app(options: AppOptions) -> None:
    """Do the whole job in a browser, on this machine. It needs the `web` extra."""
    if not all(map(find_spec, ("starlette", "uvicorn", "python_multipart"))):
        raise TenfoldError('The app needs the `web` extra. In tenfold\'s folder, run `pip install ".[web]"`.')
    from tenfold.app.server import serve

    serve(options.folder, options.port, options.browser)
