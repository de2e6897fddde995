"""The command line. Commands import what they need when they run, so that help is quick."""

import gc
import sys

import typer

from flyloop.base.errors import FlyloopError

from . import inspecting, running
from .console import Command

app = typer.Typer(
    help="Run a fly's connectome as a spiking network, in a closed loop with a body.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (running.run, running.resume, running.activate, running.sweep, inspecting.report, inspecting.verify):
    app.command(cls=Command)(_command)
app.add_typer(inspecting.datasets, name="datasets")


def main() -> None:
    """Exits with 2 for what the user can put right, 1 for a run that diverged, and 130 for one that was stopped."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # imports make many objects and no garbage, and looking for it takes a tenth of a run
    try:
        app()
    except (FlyloopError, OSError) as error:
        print(f"flyloop: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, FloatingPointError) else 2)
    finally:
        gc.freeze()  # likewise at exit
