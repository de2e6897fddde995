"""What a kind of run must be able to do, and the options under which it is carried out."""

from collections.abc import Callable
from typing import Any, Protocol

import attrs

from .folder import Folder


@attrs.define(kw_only=True)
class Options:
    """How a run is carried out. None of this changes its results."""

    report: bool = True
    workers: int | None = None
    progress: Callable[[int, int], None] = lambda done, total: None
    watch: bool = False
    before_start: Callable[[], None] = lambda: None  # once everything is built and every file has been read
    stop_asked: bool = attrs.field(default=False, init=False)


class Job(Protocol):
    """One kind of run. Making it checks everything, and writes nothing."""

    identity: dict[str, Any]

    def __init__(self, study: Any, folder: Folder, options: Options): ...

    def check_identity(self, saved: dict[str, Any]) -> None:
        """Refuse to go on with a run that has this identity, unless it is the job's own."""

    def describe(self) -> dict[str, Any]:
        """Fields for the manifest."""

    def simulate(self) -> bool:
        """Go on from what the folder holds. Returns whether it got to the end, and was not asked to stop."""

    def finish(self, status: str) -> dict[str, Any]:
        """Write the result files from the parts, and return fields for the manifest."""

    def close(self) -> None:
        """Free its backend."""
