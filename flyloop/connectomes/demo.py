"""`demo`: a small synthetic circuit. It borrows real cell-type names, and nothing in it was measured."""

import functools

import attrs
import numpy as np
import pyarrow as pa

from .graph import Connectome

_FIRST_ID = 10_000  # above every index, so that an index given for an id is an error
_GLOMERULI = ("DM1", "DM2", "DM4", "DL5", "VA2", "DC2")
# Cell type: cells per side, super class, transmitter.
_TYPES = {
    "LC10a": (60, "visual_projection", "acetylcholine"),
    "AOTU025": (6, "central", "acetylcholine"),
    "AOTU019": (4, "central", "gaba"),
    "DNa02": (1, "descending", "acetylcholine"),
    "DNa01": (1, "descending", "acetylcholine"),
    "LC4": (25, "visual_projection", "acetylcholine"),
    "LPLC2": (40, "visual_projection", "acetylcholine"),
    "DNp01": (1, "descending", "acetylcholine"),
    "LB3": (20, "sensory", "acetylcholine"),
    "LB1": (15, "sensory", "acetylcholine"),
    "sugar_relay": (8, "central", "acetylcholine"),
    "bitter_relay": (6, "central", "gaba"),
    "CB0701": (1, "motor", "acetylcholine"),
    "JO-B": (10, "sensory", "acetylcholine"),
    **{f"ORN_{name}": (8, "sensory", "acetylcholine") for name in _GLOMERULI},
    **{f"{name}_lPN": (2, "central", "acetylcholine") for name in _GLOMERULI},
    "KCab": (100, "central", "acetylcholine"),
    "APL": (1, "central", "gaba"),
    "background_E": (300, "central", "acetylcholine"),
    "background_I": (100, "central", "gaba"),
}
# Source, target, whether it crosses the midline, the share of pairs that connect, and their mean synapses.
_PROJECTIONS = (
    ("LC10a", "AOTU025", False, 0.5, 9),
    ("LC10a", "AOTU019", False, 0.5, 8),
    ("AOTU025", "DNa02", False, 1.0, 60),
    ("AOTU025", "DNa01", False, 1.0, 25),
    ("AOTU019", "DNa02", True, 1.0, 10),
    ("LC4", "DNp01", False, 1.0, 12),
    ("LPLC2", "DNp01", False, 1.0, 8),
    ("LB3", "sugar_relay", False, 0.7, 16),
    ("LB1", "bitter_relay", False, 0.8, 30),
    ("sugar_relay", "CB0701", False, 1.0, 35),
    ("bitter_relay", "sugar_relay", False, 1.0, 50),
    ("bitter_relay", "CB0701", False, 1.0, 50),
    *((f"ORN_{name}", f"{name}_lPN", False, 1.0, 30) for name in _GLOMERULI),
    *((f"{name}_lPN", "KCab", False, 0.25, 30) for name in _GLOMERULI),
    ("KCab", "APL", False, 1.0, 10),
    ("APL", "KCab", False, 1.0, 10),
    ("LC10a", "background_E", False, 0.05, 8),
    ("background_E", "background_E", False, 0.03, 6),
    ("background_E", "background_I", False, 0.06, 8),
    ("background_I", "background_E", False, 0.08, 8),
)


@functools.cache
def demo() -> Connectome:
    cells = [
        (name, side, *_TYPES[name][1:]) for side in ("left", "right") for name in _TYPES for _ in range(_TYPES[name][0])
    ]
    types, sides, classes, transmitters = map(np.array, zip(*cells, strict=True))
    bits, edges, half = np.random.PCG64(783), [], len(cells) // 2  # raw bits are the same in every NumPy
    for source, target, crosses, share, mean in _PROJECTIONS:
        pre, post = (
            grid.ravel() for grid in np.meshgrid(*(np.flatnonzero(types[:half] == name) for name in (source, target)))
        )
        chance, size = bits.random_raw((2, len(pre))) / 2.0**64
        synapses = np.ceil(mean * (0.5 + size)) * np.where(transmitters[pre] == "gaba", -1, 1)
        for side in (0, 1):  # the right side mirrors the left
            edges.append(np.stack([pre + side * half, post + (side ^ crosses) * half, synapses])[:, chance < share])
    columns = {"cell_type": types, "side": sides, "super_class": classes, "transmitter": transmitters}
    graph = Connectome.from_edges(
        *np.hstack(edges), ids=np.arange(len(cells)) + _FIRST_ID, annotations=pa.table(columns), name="demo"
    )
    notes = ("demo is synthetic: it borrows real cell-type names, and none of its wiring was measured.",)
    return attrs.evolve(graph, synthetic=True, notes=notes, source={"source": "demo"})
