"""How many processor cores a piece of work may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_share: ContextVar[int | None] = ContextVar("cores for this job", default=None)


def usable_cores() -> int:
    """The cores that the caller should use: inside a job, only that job's share."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _share.get() or allowed or 1


@contextmanager
def share_of(cores: int) -> Iterator[None]:
    """Let the work that is done inside use only that many `cores`."""
    token = _share.set(cores)
    try:
        yield
    finally:
        _share.reset(token)
