"""`flyloop resume`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from .console import print_summary, progress_bar


def resume(folder: Annotated[Path, Argument(metavar="DIR", help="The run's folder.")]) -> None:
    """Go on with a run that was stopped or killed."""
    from flyloop.runs import durable

    with progress_bar(folder.name) as progress:
        result = durable.resume(folder, progress=progress)
    print_summary(result)
