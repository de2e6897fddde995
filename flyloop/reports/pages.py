"""Writes a report: one HTML file that works offline."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import jinja2

from flyloop.base.errors import InputError, OutputExistsError
from flyloop.base.state import replacing
from flyloop.base.text import shown
from flyloop.runs.own_files import is_report
from flyloop.runs.results import Run
from flyloop.runs.sweep import INDEX

from .compared import side_by_side_page, sweep_page
from .single import run_page


def write_report(folders: Sequence[str | Path], out: str | Path | None = None) -> Path:
    """The report of a run or a sweep, by default in its folder; or of several runs, by default comparison.html."""
    paths = [Path(folder) for folder in folders]
    if not paths:
        raise InputError("name at least one run.")
    if len(paths) > 1:
        page = side_by_side_page([Run(path, partial=True) for path in paths])
    else:
        page = sweep_page(paths[0]) if (paths[0] / INDEX).exists() else run_page(Run(paths[0], partial=True))
    out = Path(out or (paths[0] / "report.html" if len(paths) == 1 else "comparison.html"))
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report's name must end in .html, unlike {out}.")
    if out.exists() and not is_report(out):
        raise OutputExistsError(f"{out} exists and is no report of flyloop's, so it is not overwritten.")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True
    )
    environment.filters["shown"] = shown
    head, tail = environment.get_template("report.html").render(page=page).encode().split(b"<!--plotly-->")
    plotly = (resources.files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    with replacing(out) as draft:
        draft.write_bytes(head + plotly + tail)
    return out
