"""The engine's memory.

Cells are dealt to *shards*, which share nothing but the spike log, so threads can run them side by side.
A cell is *parked* while a tick would leave it as it is, and costs nothing. When input first reaches it, it
wakes into its shard's next *slot*. Slots are grouped in *tiles* that fit the L1 cache. No spike arrives
within a delay of its firing, so a tile runs a whole *block* of ticks before the next tile starts.

Arrays are sized for the worst case, every cell firing on every tick. Pages that a run never touches
take no memory.
"""

from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

import attrs
import numpy as np

from flyloop.ports import Connectome, InputError, State

from ..kernels import Rules, initial_table, rules_of
from ..model import Model, Plan, weights
from .lanes import LANES

TILE_BITS = 11
TILE = 1 << TILE_BITS
MAX_BLOCK = 20
CHUNK = 4  # edges are delivered four at a time, each a word of (weight code << TILE_BITS | place in the tile)
PADDING, MUTE, FIRST_CODE = 0, 1, 2  # weight codes: -0.0, which changes no sum; zero; the graph's
BUCKETS = 32  # per tile: one for each tick and two more, in whole cache lines
SPARE = BUCKETS - 1  # a bucket that no tick uses; `wire` counts in it
TWIN_CODES = 64  # how many weights of one source can gather twins at a time
COUPLED = 0  # the shard of the plan's coupled cells
LINE = 16  # int64s that keep two threads' flags apart
TICK, NEURON, HEARD = range(3)  # rows of the log

SHARD = np.dtype(
    {
        "names": ["first_slot", "n_awake", "first_chunk", "end_chunk", "first_record", "full_at", "n_fired"],
        "formats": [np.int64] * 7,
        "itemsize": 8 * LINE,
    }
)
TWINS = np.dtype([(name, np.int32) for name in ("others", "source", "code")])
INPUT = np.dtype([(name, np.uint32) for name in ("tick", "slot", "next", "number")])
_BLOCK_FIELDS = ("start", "ticks", "first_due", "end_due", "n_inputs", "next_input", "is_open", "n_sorted", "end_log")
BLOCK = np.dtype([(name, np.int64) for name in _BLOCK_FIELDS])


class Cells(NamedTuple):
    state: np.ndarray  # [field, slot]
    parked: np.ndarray  # [field, neuron]
    slot_of: np.ndarray  # per neuron: its slot + 1, or 0 while parked
    neuron_at: np.ndarray  # per slot that has one cell
    twins: np.ndarray  # per slot: how many more cells share it, and the edge that they all have
    free_at: np.ndarray  # per slot: the first tick on which it is not refractory
    held: np.ndarray  # per tile, from its first slot on: its refractory slots
    n_held: np.ndarray  # per tile, a cache line apart
    stash: np.ndarray  # [field, shard × TILE]
    is_driven: np.ndarray
    takes_input: np.ndarray
    is_silenced: np.ndarray


class Edges(NamedTuple):
    """The graph. It depends on no run, so runtimes share it."""

    offsets: np.ndarray
    targets: np.ndarray
    codes: np.ndarray
    code_shift: int
    is_mute: np.ndarray
    shard_of: np.ndarray


class Wiring(NamedTuple):
    """The edges of sources that have fired, by slot and tile."""

    spans: np.ndarray  # [shard, source]: its first chunk and the end, or zeros before its first spike
    chunks: np.ndarray  # [chunk, CHUNK]
    chunk_tiles: np.ndarray
    scratch: np.ndarray  # [2, slot]
    twin_by_code: np.ndarray  # [shard, code]: the newest slot that an edge of that weight woke


class Mail(NamedTuple):
    """What reaches the cells in this block, by tile and then by tick."""

    input_keys: np.ndarray  # tick in the block << neuron_bits | neuron
    input_amounts: np.ndarray
    inputs: np.ndarray  # [shard, link]: a linked list for each tile. All end at link 0, which is on no tick
    next_input: np.ndarray  # per tile, a cache line apart: where its list goes on
    ends: np.ndarray  # [tile, bucket]: where in `records` each bucket ends
    records: np.ndarray  # [record, CHUNK]: the chunks that arrive
    weights: np.ndarray  # by code


class Spikes(NamedTuple):
    log: np.ndarray  # [TICK/NEURON/HEARD, spike] in order: those in flight, then this call's
    fired: np.ndarray  # keys like the input's; each shard's start at its first slot × MAX_BLOCK
    sorting: np.ndarray  # [3, spike]
    radix: np.ndarray


class Engine(NamedTuple):
    kernel: Any
    like: Any  # a cell, for its type
    rules: Rules
    cells: Cells
    edges: Edges
    wiring: Wiring
    mail: Mail
    spikes: Spikes
    shards: np.ndarray
    block: np.ndarray
    flags: np.ndarray


@attrs.frozen
class Layout:
    """All that depends only on the graph, the model and the number of threads."""

    plan: Plan
    rules: Rules
    edges: Edges
    weights: np.ndarray
    initial: np.ndarray  # [field, neuron]
    shard_cells: np.ndarray
    shard_edges: np.ndarray


def make_layout(graph: Connectome, model: Model, plan: Plan, initial_state: State, threads: int) -> Layout:
    n, initial = graph.n_neurons, initial_table(model, plan, initial_state, graph.n_neurons)
    # A hash, since what is active often follows the order of the cells.
    shard_of = (1 + (np.arange(n) * 0x9E3779B1 >> 16) % threads).astype(np.uint8)
    shard_of[plan.coupled] = COUPLED
    is_mute = np.zeros(n, bool)
    is_mute[plan.mute] = True
    codes, lowest, values = _coded(graph.synapses)
    return Layout(
        plan,
        rules_of(model, plan, n),
        Edges(graph.offsets, graph.targets, codes, FIRST_CODE - lowest, is_mute, shard_of),
        np.r_[-0.0, 0.0, weights(values, plan.weight_per_synapse, initial.dtype)].astype(initial.dtype),
        initial,
        shard_cells=np.bincount(shard_of, minlength=threads + 1),
        shard_edges=np.bincount(shard_of, graph.in_degrees, threads + 1).astype(np.int64),
    )


def _coded(synapses: np.ndarray) -> tuple[np.ndarray, int, np.ndarray]:
    """A small integer for each edge, the lowest of them, and the value that each stands for."""
    most = (1 << 32 - TILE_BITS) - FIRST_CODE
    lowest, highest = int(synapses.min(initial=0)), int(synapses.max(initial=0))
    if synapses.dtype == np.int32 and highest - lowest < most:
        return synapses, lowest, np.arange(lowest, highest + 1)
    values = np.unique(synapses)
    if len(values) > most:
        raise InputError(f"the graph has {len(values):,} different weights; the CPU runtime takes {most:,}.")
    codes = np.searchsorted(values, synapses).astype(np.int32)
    codes.flags.writeable = False
    return codes, 0, values


def engine_for(
    layout: Layout,
    kernel: Any,
    is_driven: np.ndarray,
    takes_input: np.ndarray,
    is_silenced: np.ndarray,
    spare: deque[Engine],
) -> Engine:
    """A `spare` one if it fits, since touching fresh memory can take as long as a light trial. Others are dropped."""
    with suppress(IndexError):
        while True:
            old = spare.pop()
            if old.edges is layout.edges and np.array_equal(old.cells.takes_input, takes_input):
                old.block[:] = old.flags[:] = old.mail.next_input[:] = 0
                return old._replace(
                    kernel=kernel, cells=old.cells._replace(is_driven=is_driven, is_silenced=is_silenced)
                )
    return _new_engine(layout, kernel, is_driven, takes_input, is_silenced)


def _new_engine(
    layout: Layout, kernel: Any, is_driven: np.ndarray, takes_input: np.ndarray, is_silenced: np.ndarray
) -> Engine:
    (n_fields, n), dtype = layout.initial.shape, layout.initial.dtype
    shards = np.zeros(len(layout.shard_cells), SHARD)
    # The tiles are never full, since `wire` writes one past the last slot.
    tiles = np.where(layout.shard_cells, layout.shard_cells // TILE + 1, 0)
    # A shard sorts the mail of several ticks at once, until it has this many records or more.
    enough = np.where(layout.shard_cells, 8 * layout.shard_cells + 1024, 0)
    records = enough + layout.shard_edges
    shards["first_slot"] = (np.cumsum(tiles) - tiles) * TILE
    shards["first_chunk"] = shards["end_chunk"] = 1 + np.cumsum(layout.shard_edges) - layout.shard_edges
    shards["first_record"], shards["full_at"] = np.cumsum(records) - records, enough
    n_tiles, n_chunks = int(tiles.sum()), int(layout.shard_edges.sum()) + 1
    slots, most_inputs = n_tiles * TILE, int(np.count_nonzero(takes_input)) * MAX_BLOCK
    cells = Cells(
        # The extra columns keep the rows from sharing cache sets.
        state=_aligned_zeros((n_fields, slots + 5 * LANES), dtype),
        parked=layout.initial,
        slot_of=np.zeros(n, np.int32),
        neuron_at=np.empty(slots, np.int32),
        twins=np.empty(slots, TWINS),
        free_at=np.empty(slots, np.int64),
        held=np.empty(slots, np.uint32),
        n_held=np.zeros((n_tiles, LINE), np.int64),
        stash=np.empty((n_fields, len(shards) * TILE + LANES), dtype),
        is_driven=is_driven,
        takes_input=takes_input,
        is_silenced=is_silenced,
    )
    wiring = Wiring(
        spans=np.zeros((len(shards), n, 2), np.uint32),
        chunks=np.empty((n_chunks, CHUNK), np.uint32),
        chunk_tiles=np.empty(n_chunks, np.uint16),
        scratch=np.empty((2, slots), np.uint32),
        twin_by_code=np.zeros((len(shards), TWIN_CODES), np.int64),
    )
    mail = Mail(
        input_keys=np.empty(most_inputs, np.uint32),
        input_amounts=np.empty(most_inputs),
        inputs=np.empty((len(shards), most_inputs + 1), INPUT),
        next_input=np.zeros((n_tiles, LINE), np.int64),
        ends=_aligned_zeros((n_tiles, BUCKETS), np.dtype(np.uint32)),
        records=np.empty((records.sum(), CHUNK), np.uint32),
        weights=layout.weights,
    )
    mail.inputs["tick"][:, 0] = MAX_BLOCK
    spikes = Spikes(
        log=make_log(n, 0),
        fired=np.empty(slots * MAX_BLOCK, np.uint32),
        sorting=np.empty((3, n * MAX_BLOCK), np.uint32),
        radix=np.empty(256, np.uint32),
    )
    like = layout.plan.cell_class(*layout.initial[:, 0])
    flags = np.zeros((len(shards) + 1) * 2 * LINE, np.int64)
    return Engine(
        kernel, like, layout.rules, cells, layout.edges, wiring, mail, spikes, shards, np.zeros(1, BLOCK), flags
    )


def make_log(n_neurons: int, in_flight: int) -> np.ndarray:
    """Room for the worst block, the spikes in flight, and enough others that calls seldom break off."""
    return np.empty((3, n_neurons * MAX_BLOCK + 4 * in_flight + 2**16), np.int64)


def _aligned_zeros(shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    size = shape[0] * shape[1] * dtype.itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
