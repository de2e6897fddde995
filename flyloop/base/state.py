"""State is plain named arrays. This nests it, checksums it, and writes it so that no crash leaves half a file."""

import hashlib
import os
import re
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from .errors import FlyloopError, InputError, MissingFileError, StorageError, abridged

State = dict[str, np.ndarray]


def nested(prefix: str, state: Mapping[str, Any]) -> State:
    """`state` with `prefix` and a slash before each name, so that it can be merged with the states of other parts."""
    return {f"{prefix}/{name}": np.asarray(array) for name, array in state.items()}


def unnested(prefix: str, state: State) -> State:
    """The part of `state` that `nested` made with this `prefix`, under its own names again."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in state.items() if name.startswith(start)}


def digest(arrays: Mapping[str, Any]) -> str:
    """SHA-256 over the names, types, shapes and bytes of `arrays`, in name order."""
    total = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name])
        total.update(f"{name}\0{array.dtype.str}\0{array.shape}\0".encode())
        total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()


def sealed(schema: str, arrays: Mapping[str, Any]) -> State:
    """`arrays` with two more: `schema`, which names their layout and its version, and a checksum of everything."""
    state = {name: np.asarray(array) for name, array in {"schema": schema, **arrays}.items()}
    return state | {"checksum": np.asarray(digest(state))}


def check_schema(schema: str, state: State) -> None:
    """Refuse a `state` that was not `sealed` with this `schema`."""
    found = str(state.get("schema"))
    if found != schema:
        raise InputError(f"its schema is {found!r}, not {schema!r}.")


def check_checksum(state: State) -> None:
    """Refuse a `state` that has changed since it was `sealed`."""
    content = {name: array for name, array in state.items() if name != "checksum"}
    if str(state.get("checksum")) != digest(content):
        raise InputError("its checksum does not match its content, which has been changed or damaged.")


def check_layout(state: State, like: State, *, any_length: tuple[str, ...] = ()) -> None:
    """Refuse a state whose arrays have other names, types or shapes than they should.

    Args:
        state: The one to check.
        like: One that is right.
        any_length: The starts of the names of flat arrays whose length may differ.
    """
    if missing := like.keys() - state.keys():
        raise InputError(f"it lacks the fields {abridged(sorted(missing))}.")
    if extra := state.keys() - like.keys():
        raise InputError(f"it has the unknown fields {abridged(sorted(extra))}.")
    for name, expected in like.items():
        array = state[name]
        are_both_text = array.dtype.kind == expected.dtype.kind == "U"  # the dtype of text includes its length
        if array.dtype != expected.dtype and not are_both_text:
            raise InputError(f"{name} has dtype {array.dtype}, not {expected.dtype}.")
        may_differ_in_length = name.startswith(any_length) and array.ndim == 1
        if array.shape != expected.shape and not may_differ_in_length:
            raise InputError(f"{name} has shape {array.shape}, not {expected.shape}.")


def is_draft(path: Path) -> bool:
    """Whether `replacing` wrote the file `path` and was killed before it could finish."""
    return bool(re.fullmatch(r"\.[0-9a-f]{8}\.draft(\.\w+)?", path.name))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It becomes `path` only once all of it is on disk."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.draft{path.suffix}")
    try:
        yield draft
        _flush(draft, os.O_RDWR)
        draft.replace(path)
        if os.name == "posix":
            _flush(path.parent, os.O_RDONLY)
    except OSError as error:
        if isinstance(error, FlyloopError):
            raise
        cause = os.strerror(error.errno) if error.errno else error
        raise StorageError(f"cannot write {path}: {cause}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_archive(path: str | Path, state: State) -> None:
    """Write `state` to `path` as NPZ without pickle. After a crash, the file is either as it was or complete."""
    if objects := [name for name, array in state.items() if np.asarray(array).dtype.hasobject]:
        raise InputError(f"{objects[0]} is no plain array, so it cannot be saved.")
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, **state)  # type: ignore[arg-type]


def read_archive(path: str | Path, prefix: str = "") -> State:
    """Those arrays in the NPZ file `path` whose names start with `prefix`."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            # Under NumPy 2.0 and 2.1, flyloop 0.1.0 saved this argument of savez as one more array.
            names = [name for name in archive if name.startswith(prefix) and name != "allow_pickle"]
            return {name: np.asarray(archive[name]) for name in names}
    except FileNotFoundError:
        raise MissingFileError(f"there is no file {path}.") from None
    except (zipfile.BadZipFile, OSError, EOFError, ValueError, RuntimeError, SyntaxError, TokenError) as error:
        raise InputError(f"{path} is cut short, damaged or no checkpoint ({error}).") from error
