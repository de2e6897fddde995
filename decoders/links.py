"""Tables that link neurons to commands."""

from pathlib import Path

import numpy as np

from flyloop import ID_COLUMNS, Connectome, InputError, Table, blame, read_table

_COLUMNS = {"neuron": ID_COLUMNS, "command": ("command", "actuator"), "weight": ("weight", "gain")}


def read_links(path: Path, *, more: tuple[str, ...] = (), optional: tuple[str, ...] = ()) -> Table:
    """Rows of a neuron, a command, a weight and `more` columns."""
    table = read_table(path, _COLUMNS | {name: (name,) for name in (*more, *optional)}, optional)
    if not len(table.rows):
        raise InputError(f"{path} has no rows.")
    return table


def summed(table: Table, graph: Connectome, scale: float = 1.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The commands, the cells that are read, and the weights by [command, one of those cells]."""
    ids = table.integers("neuron")
    with blame(str(table.path)):
        sources, places = np.unique(graph.indices_of(ids, table.rows), return_inverse=True)
    commands, rows = np.unique(table.text("command"), return_inverse=True)
    weights = np.zeros((len(commands), len(sources)))
    np.add.at(weights, (rows, places), table.numbers("weight") * scale)
    return commands, sources, weights
