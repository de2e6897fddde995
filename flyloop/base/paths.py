"""Where users' files and the cache are."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import platformdirs

from .errors import StorageError
from .state import replacing

_base: ContextVar[Path] = ContextVar("base", default=Path())


def cache_folder() -> Path:
    """Holds downloads and compiled graphs. Set FLYLOOP_CACHE to move it."""
    return Path(os.environ.get("FLYLOOP_CACHE") or platformdirs.user_cache_dir("flyloop")).absolute()


def writable(folder: Path) -> Path:
    """`folder`, which is in the cache, made if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise StorageError(
            f"cannot write in the cache, {cache_folder()}: {error.strerror}. "
            "Set FLYLOOP_CACHE to a folder that you can write in."
        ) from None
    return folder


def cached_file(pattern: str, content: bytes) -> Path:
    """A file in the cache that holds `content`, whose hash fills the `{}` of `pattern`."""
    path = cache_folder() / pattern.format(hashlib.sha256(content).hexdigest()[:20])
    if not path.exists():
        writable(path.parent)
        with replacing(path) as draft:
            draft.write_bytes(content)
    return path


def user_path(path: str | Path) -> Path:
    """An absolute path. A relative one starts at the experiment file being read, if there is one."""
    return (_base.get() / Path(path).expanduser()).resolve()


@contextmanager
def paths_from(folder: Path) -> Iterator[None]:
    token = _base.set(folder)
    try:
        yield
    finally:
        _base.reset(token)
