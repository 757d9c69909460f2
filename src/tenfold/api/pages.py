"""Pages as files, and their charts as Plotly figures."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from tenfold.comparison.run import Run
from tenfold.errors import TenfoldError
from tenfold.explain.performance import separate_views
from tenfold.report.blocks import Chart, Text
from tenfold.report.blocks import Report as Page
from tenfold.report.comparison import comparison_page
from tenfold.report.evaluation import evaluation_page
from tenfold.report.html import fragment, page_bytes
from tenfold.report.leaderboard import leaderboard_table
from tenfold.report.plots import THEME, literal
from tenfold.report.run_details import page_data
from tenfold.report.sentences import verdict_sentences
from tenfold.store.files import write_bytes

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from tenfold.evaluation.job import Evaluated


def page_of(run: Run, show_rows: bool = False) -> Page:
    return comparison_page(run.summary.to_json(), page_data(run, show_rows))


def page_of_evaluation(evaluated: "Evaluated") -> Page:
    summary = evaluated.summary
    thresholds = {model: details["cutoff"] for model, details in summary["details"].items()}
    names = list(summary["task"]["classes"])
    return evaluation_page(summary, separate_views(evaluated.outcomes, evaluated.weights, names, thresholds))


def page_path(path: str | os.PathLike[str]) -> Path:
    """Checked before the work, and so that a slip cannot overwrite a table or a model."""
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".html", ".htm"):
        raise TenfoldError(f'A page cannot be named "{file}". End its name in .html, like report.html.')
    if not os.path.isdir(file.parent):  # noqa: PTH112 (this never raises)
        raise TenfoldError(
            f"Cannot write {file}: there is no folder {file.parent}. Make it, or name another."
        )
    return file


def write_page(path: Path, page: Page) -> Path:
    write_bytes(path, page_bytes(page))
    return path


def notebook_html(run: Run) -> str:
    summary = run.summary.to_json()
    blocks = [Text(" ".join(verdict_sentences(summary))), *leaderboard_table(summary)]
    return fragment(blocks, [finding["message"] for finding in summary["findings"]])


def figure_of(chart: Chart) -> "Figure":
    """As the page first shows it."""
    from plotly.graph_objects import Figure

    first = chart.figures[0]
    title = {
        "text": literal(chart.title, 90),
        "yref": "container",
        "y": 1,
        "yanchor": "top",
        "pad": {"t": 12},
    }
    layout = {
        "template": THEME,
        "title": title,
        "margin": {"t": 70},
        "height": first["layout"]["height"] + 60,
    }
    return Figure(first["data"], first["layout"] | layout)
