"""`--html`, which several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tenfold.cli.options import option
from tenfold.cli.output import tell

if TYPE_CHECKING:
    from tenfold.report.blocks import Report as Page

Html = Annotated[Path | None, option("Also write a page with charts to this .html file.", None, "FILE")]


def checked(path: Path | None) -> Path | None:
    """A bad name is refused before the work begins."""
    if path is None:
        return None
    from tenfold.api.pages import page_path

    return page_path(path)


def save(path: Path, page: "Page") -> None:
    from tenfold.api.pages import write_page

    tell(f"Wrote {write_page(path, page)}")
