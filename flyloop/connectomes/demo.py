"""`demo`: a small synthetic circuit. It borrows real cell-type names, and nothing in it was measured."""

import functools
from typing import NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from .graph import Connectome


class _CellType(NamedTuple):
    cells_per_side: int
    super_class: str
    transmitter: str


class _Projection(NamedTuple):
    source: str
    target: str
    share: float  # of the pairs of cells that connect
    mean_synapses: int  # of a pair that does
    crosses_midline: bool = False


_SEED = 783
_FIRST_ID = 10_000  # above every index, so that an index given for an id is an error
_GLOMERULI = ("DM1", "DM2", "DM4", "DL5", "VA2", "DC2")
_TYPES = {
    "LC10a": _CellType(60, "visual_projection", "acetylcholine"),
    "AOTU025": _CellType(6, "central", "acetylcholine"),
    "AOTU019": _CellType(4, "central", "gaba"),
    "DNa02": _CellType(1, "descending", "acetylcholine"),
    "DNa01": _CellType(1, "descending", "acetylcholine"),
    "LC4": _CellType(25, "visual_projection", "acetylcholine"),
    "LPLC2": _CellType(40, "visual_projection", "acetylcholine"),
    "DNp01": _CellType(1, "descending", "acetylcholine"),
    "LB3": _CellType(20, "sensory", "acetylcholine"),
    "LB1": _CellType(15, "sensory", "acetylcholine"),
    "sugar_relay": _CellType(8, "central", "acetylcholine"),
    "bitter_relay": _CellType(6, "central", "gaba"),
    "CB0701": _CellType(1, "motor", "acetylcholine"),
    "JO-B": _CellType(10, "sensory", "acetylcholine"),
    **{f"ORN_{name}": _CellType(8, "sensory", "acetylcholine") for name in _GLOMERULI},
    **{f"{name}_lPN": _CellType(2, "central", "acetylcholine") for name in _GLOMERULI},
    "KCab": _CellType(100, "central", "acetylcholine"),
    "APL": _CellType(1, "central", "gaba"),
    "background_E": _CellType(300, "central", "acetylcholine"),
    "background_I": _CellType(100, "central", "gaba"),
}
# They draw their random numbers in this order.
_PROJECTIONS = (
    _Projection("LC10a", "AOTU025", share=0.5, mean_synapses=9),
    _Projection("LC10a", "AOTU019", share=0.5, mean_synapses=8),
    _Projection("AOTU025", "DNa02", share=1.0, mean_synapses=60),
    _Projection("AOTU025", "DNa01", share=1.0, mean_synapses=25),
    _Projection("AOTU019", "DNa02", share=1.0, mean_synapses=10, crosses_midline=True),
    _Projection("LC4", "DNp01", share=1.0, mean_synapses=12),
    _Projection("LPLC2", "DNp01", share=1.0, mean_synapses=8),
    _Projection("LB3", "sugar_relay", share=0.7, mean_synapses=16),
    _Projection("LB1", "bitter_relay", share=0.8, mean_synapses=30),
    _Projection("sugar_relay", "CB0701", share=1.0, mean_synapses=35),
    _Projection("bitter_relay", "sugar_relay", share=1.0, mean_synapses=50),
    _Projection("bitter_relay", "CB0701", share=1.0, mean_synapses=50),
    *(_Projection(f"ORN_{name}", f"{name}_lPN", share=1.0, mean_synapses=30) for name in _GLOMERULI),
    *(_Projection(f"{name}_lPN", "KCab", share=0.25, mean_synapses=30) for name in _GLOMERULI),
    _Projection("KCab", "APL", share=1.0, mean_synapses=10),
    _Projection("APL", "KCab", share=1.0, mean_synapses=10),
    _Projection("LC10a", "background_E", share=0.05, mean_synapses=8),
    _Projection("background_E", "background_E", share=0.03, mean_synapses=6),
    _Projection("background_E", "background_I", share=0.06, mean_synapses=8),
    _Projection("background_I", "background_E", share=0.08, mean_synapses=8),
)


@functools.cache
def demo() -> Connectome:
    """The graph. Its left cells come first, and its right side mirrors the left."""
    left_types = np.repeat(list(_TYPES), [cell_type.cells_per_side for cell_type in _TYPES.values()])
    n_per_side = len(left_types)
    types = np.tile(left_types, 2)
    annotations = {
        "cell_type": types,
        "side": np.repeat(["left", "right"], n_per_side),
        "super_class": np.array([_TYPES[name].super_class for name in types]),
        "transmitter": np.array([_TYPES[name].transmitter for name in types]),
    }

    generator = np.random.PCG64(_SEED)
    edges = []
    for projection in _PROJECTIONS:
        pre, post, synapses = _draw_edges(projection, left_types, generator)
        target_of_left = post
        target_of_right = post + n_per_side
        if projection.crosses_midline:
            target_of_left, target_of_right = target_of_right, target_of_left
        edges.append(np.stack([pre, target_of_left, synapses]))
        edges.append(np.stack([pre + n_per_side, target_of_right, synapses]))

    ids = _FIRST_ID + np.arange(len(types))
    graph = Connectome.from_edges(*np.hstack(edges), ids=ids, annotations=pa.table(annotations), name="demo")
    notes = ("demo is synthetic: it borrows real cell-type names, and none of its wiring was measured.",)
    return attrs.evolve(graph, synthetic=True, notes=notes, source={"source": "demo"})


def _draw_edges(
    projection: _Projection, types: np.ndarray, generator: np.random.PCG64
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sources, targets and signed counts of a projection among the cells of one side, which have these `types`."""
    sources = np.flatnonzero(types == projection.source)
    targets = np.flatnonzero(types == projection.target)
    pre = np.tile(sources, len(targets))
    post = np.repeat(targets, len(sources))
    # Two numbers from 0 to 1 for each pair. Only a generator's raw output is the same in every version of NumPy.
    chance, size = generator.random_raw((2, len(pre))) / 2.0**64
    sign = -1 if _TYPES[projection.source].transmitter == "gaba" else 1
    synapses = sign * np.ceil(projection.mean_synapses * (0.5 + size))
    connects = chance < projection.share
    return pre[connects], post[connects], synapses[connects]
