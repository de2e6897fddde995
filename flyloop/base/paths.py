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

_start_of_paths: ContextVar[Path] = ContextVar("start_of_paths", default=Path())


def cache_folder() -> Path:
    """The folder that holds downloads and compiled graphs. Set FLYLOOP_CACHE to move it."""
    return Path(os.environ.get("FLYLOOP_CACHE") or platformdirs.user_cache_dir("flyloop")).absolute()


def writable(folder: Path) -> Path:
    """Make `folder`, which is in the cache, check that it can be written in, and return it."""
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
    content_hash = hashlib.sha256(content).hexdigest()[:20]
    path = cache_folder() / pattern.format(content_hash)
    if not path.exists():
        writable(path.parent)
        with replacing(path) as draft:
            draft.write_bytes(content)
    return path


def user_path(path: str | Path) -> Path:
    """`path` made absolute. A relative one starts at the folder of the experiment file being read, if there is one."""
    return (_start_of_paths.get() / Path(path).expanduser()).resolve()


@contextmanager
def paths_from(folder: Path) -> Iterator[None]:
    """Inside, `user_path` starts relative paths at `folder`."""
    token = _start_of_paths.set(folder)
    try:
        yield
    finally:
        _start_of_paths.reset(token)
