"""Tables that link neurons to commands."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from flyloop.ports import ID_COLUMNS, Connectome, InputError, Table, blame, read_table


def read_links(path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()) -> Table:
    """Rows of a neuron and these further columns."""
    table = read_table(path, {"neuron": ID_COLUMNS, **columns}, optional)
    if not len(table.rows):
        raise InputError(f"{path} has no rows.")
    return table


def summed(
    table: Table, graph: Connectome, names: list[str], values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each row's command name and value: the commands, the cells that are read, and sums by [command, cell]."""
    ids = table.integers("neuron")
    with blame(str(table.path)):
        sources, places = np.unique(graph.indices_of(ids, table.rows), return_inverse=True)
    commands, rows = np.unique(names, return_inverse=True)
    sums = np.zeros((len(commands), len(sources)))
    np.add.at(sums, (rows, places), values)
    return commands, sources, sums
