"""`flyloop verify`."""

import json
from typing import Annotated

from typer import Exit, Option

from .console import print_table, progress_bar

_COLUMNS = ("model", "case", "spikes", "equals_reference", "equals_pinned")


def verify(
    backend: Annotated[str, Option(metavar="NAME", help="The backend to check: cpu, gpu or reference.")] = "cpu",
) -> None:
    """Check that a backend and the reference agree to the last bit on this machine."""
    from flyloop.testing import verify as verifying

    with progress_bar("verify"):
        record = verifying.verify(backend)
    rows = [[case[column] for column in _COLUMNS] for case in record["cases"]]
    print_table(_COLUMNS, rows)
    print(json.dumps(record))
    raise Exit(0 if record["passed"] else 1)
