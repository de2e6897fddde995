"""The cache of imports, so that a graph's files are read only once."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa

from flyloop.base.errors import InputError
from flyloop.base.paths import cached_file
from flyloop.connectomes import storage
from flyloop.connectomes.graph import Connectome, open_stored


def compiled(source: dict[str, Any], files: Iterable[Path], make: Callable[[], Connectome]) -> Connectome:
    """A graph from the cache. It is imported again only when one of its files has changed.

    Args:
        source: The arguments of `load_connectome` that it stands for.
        files: All that the import reads.
        make: Does the import.
    """
    stats = {str(file): file.stat() for file in files}
    version = {file: (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats.items()}
    folder = storage.folder_for(source, version)
    storage.write_once(folder, lambda: attrs.evolve(make(), source=source))
    return open_stored(folder)


def keep_table(frame: Any) -> Path:
    """Store the DataFrame or Arrow table `frame` as a file, from which it can be imported and a run resumed."""
    try:
        content = storage.feather_bytes(pa.table(frame))
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"the table cannot be read: {error}") from None
    return cached_file("tables/{}/table.feather", content)
