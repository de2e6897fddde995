"""The cache of compiled graphs: folders of arrays that any number of processes map without copying."""

import functools
import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..paths import cache_folder, cached_file, writable
from ..state import replacing
from .graph import ARRAYS, Connectome

INDEX = "flyloop-graph.json"  # written last: a folder without it is unfinished
_VERSION = 3  # raise it when an importer's result changes
_DETAILS = ("name", "w_syn_mv", "synthetic", "notes", "source")


def _key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps([_VERSION, *parts], sort_keys=True, default=str).encode()).hexdigest()[:20]


def compiled(source: dict[str, Any], files: Iterable[Path], make: Callable[[], Connectome]) -> Connectome:
    """The graph that `make` imports from `files`, imported again only when one of them has changed."""
    stats = [(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files for stat in [file.stat()]]
    folder = cache_folder() / "graphs" / f"{_key(source)}-{_key(stats)}"
    _write_once(folder, lambda: attrs.evolve(make(), source=source))
    return open_stored(folder)


def keep(graph: Connectome) -> Path:
    """Store a graph that was made in memory."""
    details = [getattr(graph, name) for name in _DETAILS]
    folder = cache_folder() / "graphs" / f"{_key(graph.digest, graph.annotations_digest, details)}-kept"
    _write_once(folder, lambda: graph)
    return folder


def keep_table(frame: Any) -> Path:
    """Store a DataFrame or an Arrow table as a file, from which it can be imported and a run resumed."""
    try:
        content = feather_bytes(pa.table(frame))
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"the table cannot be read: {error}") from None
    return cached_file("tables/{}/table.feather", content)


def _write_once(folder: Path, make: Callable[[], Connectome]) -> None:
    if (folder / INDEX).exists():
        return
    from filelock import FileLock

    family = folder.name.partition("-")[0]
    with FileLock(writable(folder.parent) / f"{family}.lock"):
        if (folder / INDEX).exists():
            return
        graph = make()
        for outdated in folder.parent.glob(f"{family}-*"):
            shutil.rmtree(outdated, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        for name in (*ARRAYS, "in_degrees"):
            with replacing(folder / f"{name}.npy") as draft:
                np.save(draft, getattr(graph, name))
        with replacing(folder / "annotations.arrow") as draft:
            draft.write_bytes(feather_bytes(graph.annotations))
        with replacing(folder / INDEX) as draft:
            draft.write_text(json.dumps({name: getattr(graph, name) for name in (*_DETAILS, "digest", "n_synapses")}))


def feather_bytes(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return sink.getvalue()


@functools.lru_cache(4)
def open_stored(folder: Path) -> Connectome:
    try:
        index = json.loads((folder / INDEX).read_text())
        arrays = {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in (*ARRAYS, "in_degrees")}
        annotations = pa.ipc.open_file(pa.memory_map(str(folder / "annotations.arrow"))).read_all()
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"the compiled graph {folder} is damaged or gone ({error}). Delete it and load again."
        ) from None
    details: dict[str, Any] = {name: index[name] for name in _DETAILS} | {"notes": tuple(index["notes"])}
    details |= {name: arrays[name] for name in ARRAYS}
    graph = Connectome(annotations=annotations, **details)
    vars(graph).update(
        digest=index["digest"], n_synapses=index["n_synapses"], in_degrees=arrays["in_degrees"], stored_in=folder
    )
    return graph


def reduce(graph: Connectome) -> tuple:
    """How pickle takes a graph: by its place in the cache if it has one, else whole."""
    if graph.source or "stored_in" in vars(graph):
        return _reopen, (vars(graph).get("stored_in"), graph.source, graph.digest)
    return functools.partial(Connectome, **attrs.asdict(graph, recurse=False)), ()


def _reopen(folder: Path | None, source: Any, digest: str) -> Connectome:
    from .loading import load_connectome

    graph = open_stored(folder) if folder and ((folder / INDEX).exists() or not source) else load_connectome(**source)
    if graph.digest != digest:
        raise InputError(f"the graph {graph.name} has changed since it was pickled.")
    return graph
