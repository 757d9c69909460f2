"""Draws a report as one HTML file, which needs nothing else."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from tenfold._version import __version__
from tenfold.errors import TenfoldError
from tenfold.findings.finding import quoted
from tenfold.report.blocks import Block, Report, Slider, page_blocks
from tenfold.report.plots import THEME
from tenfold.report.text import command, printable

ASSETS = Path(__file__).parent / "assets"
OPTION = re.compile(r"`((?:--|tenfold )[^`]*)`")
END = b"</script>\n</body>\n</html>\n"


def page_bytes(report: Report) -> bytes:
    """The scripts come last, so that the text can be read while they load."""
    page = report.on_page()
    charts = {chart.name: chart.figures for chart in page.charts()}
    body = (
        environment()
        .get_template("page.html")
        .render(
            page=page,
            sections=page.sections,
            data={"theme": THEME, "charts": charts},
            style=Markup((ASSETS / "page.css").read_text("utf-8")),
            version=__version__,
        )
    )
    scripts = [plotly_script(), (ASSETS / "page.js").read_bytes()]
    return b"".join([body.encode(), b"\n<script>", scripts[0], b"</script>\n<script>", scripts[1], END])


def fragment(blocks: list[Block], warnings: list[str]) -> str:
    """Text and tables for a notebook, which styles them itself."""
    return environment().get_template("fragment.html").render(blocks=page_blocks(blocks), warnings=warnings)


def plotly_script() -> bytes:
    spec = find_spec("plotly")
    path = Path(spec.origin).parent / "package_data" / "plotly.min.js" if spec and spec.origin else None
    if path is None or not path.is_file():
        raise TenfoldError(
            "The page needs Plotly's script, which is not installed. Run `pip install plotly`."
        )
    return path.read_bytes()


@cache
def environment() -> Environment:
    built = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    built.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    built.filters |= {
        "prose": _prose,
        "command": command,
        "slider_options": _slider_options,
        "kind": lambda block: type(block).__name__,
    }
    return built


def _slider_options(slider: Slider) -> dict[str, str]:
    """Quoted for a shell, with a mark where the page's script puts each number."""
    costs, names = slider.counts["costs"], {"tp": slider.positive, "tn": slider.negative}
    right = [
        word
        for cell, name in names.items()
        if costs[cell]
        for word in ("--cost", f"{name}:{name}={costs[cell]:g}")
    ]
    words = ["--cost", f"{slider.positive}=@MISS@", "--cost", f"{slider.negative}=@ALARM@", *right]
    return {
        "command": " ".join(map(quoted, map(printable, slider.command))),
        "costs": " ".join(map(quoted, map(printable, words))),
    }


def _visible(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """Options and commands in backticks are set as code."""
    return Markup(OPTION.sub(r"<code>\1</code>", str(escape(printable(text)))))
