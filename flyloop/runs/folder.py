"""A run's folder: its manifest, and the lock that keeps two processes out of it."""

import datetime
import functools
import json
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from flyloop.base.errors import InputError, MissingFileError, OutputExistsError, StorageError
from flyloop.base.state import is_draft, replacing
from flyloop.connectomes.graph import Connectome
from flyloop.studies.study import Study

SCHEMA = "flyloop.run/v1"
MANIFEST, CHECKPOINT, LOCK = "manifest.json", "checkpoint.npz", ".lock"
Status = Literal["queued", "validating", "running", "checkpointing", "completed", "failed", "cancelled", "suspended"]


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text("utf-8"))
    except (FileNotFoundError, NotADirectoryError):
        raise MissingFileError(f"{folder} is no run: it has no {MANIFEST}.") from None
    except ValueError as error:
        raise InputError(f"{folder / MANIFEST} is damaged: {error}.") from None
    if not isinstance(manifest, dict) or manifest.get("schema") != SCHEMA:
        raise InputError(f"{folder / MANIFEST} is not of the schema {SCHEMA}. A later flyloop may have written it.")
    return manifest


class Folder:
    """A folder that this process holds."""

    def __init__(self, path: Path, manifest: dict[str, Any]):
        self.path, self.manifest = path, manifest

    def update(self, status: Status, **fields: Any) -> None:
        self.manifest |= {"status": status, **fields}
        with replacing(self.path / MANIFEST) as draft:
            draft.write_text(json.dumps(self.manifest, indent=1, ensure_ascii=False) + "\n", "utf-8")


@contextmanager
def held(path: Path) -> Iterator[None]:
    """The system frees the lock when its process dies, however it dies."""
    lock = FileLock(path / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise OutputExistsError(f"{path} is in use by a running process.") from None
    except OSError as error:
        raise StorageError(f"cannot write in {path}: {error.strerror}.") from None
    try:
        for draft in filter(is_draft, (*path.glob(".*"), *path.glob("parts/.*"))):
            draft.unlink()
        yield
    finally:
        lock.release()


def require_empty(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(not _is_ours(entry) for entry in path.iterdir())):
        advice = f" `flyloop resume {path}` goes on with it." if (path / MANIFEST).exists() else ""
        if (path / "rates.parquet").exists() and not (path / "parts").exists():
            advice = " flyloop.Run reads the run that is in it."
        raise OutputExistsError(
            f"{path} exists and is no empty folder, so it is never overwritten. Choose another folder.{advice}"
        )


def _is_ours(entry: Path) -> bool:
    return entry.name == LOCK or is_draft(entry)


@contextmanager
def new_folder(path: Path, study: Study, kind: str) -> Iterator[Folder]:
    """A run that turns out to be wrong before it starts leaves nothing behind."""
    require_empty(path)
    existed = path.exists()
    manifest = {"schema": SCHEMA, "status": "queued", "kind": kind, "seed": study.seed, "experiment": study.to_dict()}
    folder = Folder(path, manifest | {"created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")})
    with held(path):
        require_empty(path)
        try:
            folder.update("queued")
            yield folder
        finally:
            if folder.manifest["status"] in ("queued", "validating"):
                with suppress(OSError):
                    for name in (MANIFEST, LOCK):
                        (path / name).unlink(missing_ok=True)
                    if not existed:
                        path.rmdir()


def default_path(name: str) -> Path:
    """A new folder under runs/."""
    stem = f"{Path(name).name}-{datetime.datetime.now():%Y%m%d-%H%M%S}"
    return next(path for k in range(10**6) if not (path := Path("runs") / (f"{stem}-{k + 1}" if k else stem)).exists())


def provenance(
    study: Study, graph: Connectome, *, wiring: Connectome | None = None, notes: Sequence[str] = ()
) -> dict[str, Any]:
    """The manifest's account of what was run.

    Args:
        study: The experiment or activation study.
        graph: Its graph.
        wiring: The graph that the brain ran on, if a control has changed it.
        notes: Further things to tell the user.
    """
    wiring = wiring or graph
    facts = {"name": graph.name, "hash": wiring.digest, "synthetic": graph.synthetic, "w_syn_mv": graph.w_syn_mv}
    facts |= {"neurons": graph.n_neurons, "edges": graph.n_edges, "synapses": graph.n_synapses}
    if wiring is not graph:
        facts["intact_hash"] = graph.digest
    return {
        "graph": facts,
        "semantics": study.model.semantics,
        "backend": study.backend.name,
        "tick_s": study.tick.tick_s,
        "versions": versions(),
        "notes": [*study.notes(wiring), *notes],
    }


@functools.cache
def versions() -> dict[str, str]:
    packages = {name: metadata.version(name) for name in ("flyloop", "numpy", "numba", "mujoco")}
    return packages | {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
