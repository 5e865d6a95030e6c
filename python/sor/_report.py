"""Pages of figures and tables."""

import html
import pathlib

from . import _sor
from ._data import Path


class Report:
    """One HTML page, which draws itself in a notebook."""

    def __init__(self, page: str) -> None:
        self.html = page

    def save(self, path: Path) -> None:
        """Write the page, which needs no other file."""
        pathlib.Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # In a frame of its own, so that its styles and the notebook's leave each other alone.
        style = "width: 100%; height: 36em; border: 0; resize: vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def report(*paths: Path) -> Report:
    """Draw files, as `sor report` does. An estimator's own `report` draws its predictions."""
    return Report(_sor.report(paths))
