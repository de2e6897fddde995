"""Wakes cells into slots, and translates a source's edges to those slots when it first fires.

Most cells that activity reaches hear only one active source, through a few synapses. Those that start alike
and get the same weight from it stay alike to the bit, so these *twins* share one slot. A twin moves to a slot
of its own when a second source reaches it.
"""

import math
from typing import Any

import numpy as np

from .lanes import LANES
from .layout import CHUNK, MUTE, PADDING, SPARE, TILE, TILE_BITS, TWIN_CODES, Cells, Edges, Wiring
from .machine import compiled, inlined, pointer


@inlined
def new_slot(cells: Cells, shard: Any, neuron: int, table: np.ndarray, column: int) -> int:
    """Give the neuron the shard's next slot, with the state in that column of `table`."""
    slot = shard.first_slot + shard.n_awake
    shard.n_awake += 1
    cells.slot_of[neuron], cells.neuron_at[slot], cells.free_at[slot] = slot + 1, neuron, 0
    cells.twins[slot].others = 0
    for field in range(len(cells.state)):
        cells.state[field, slot] = value = table[field, column]
        if slot % LANES == 0:  # the sweep reads the whole vector, so its other lanes need sane values
            for spare in range(slot + 1, slot + LANES):
                cells.state[field, spare] = value
    return slot


@inlined
def joins_twin(cells: Cells, twin: int, neuron: int) -> bool:
    """Put a parked neuron in the slot `twin`, if it is alike in every bit."""
    for field in range(len(cells.state)):
        own, theirs = cells.parked[field, neuron], cells.state[field, twin]
        if own != theirs or math.copysign(1.0, own) != math.copysign(1.0, theirs):
            return False
    cells.slot_of[neuron] = twin + 1
    cells.twins[twin].others += 1
    return True


@inlined
def part_from_twins(cells: Cells, edges: Edges, wiring: Wiring, shard: Any, s: int, neuron: int, tick: int) -> int:
    """Move the neuron to a copy of its slot, and give the twins' source an edge to that."""
    shared = cells.slot_of[neuron] - 1
    twins, slot = cells.twins[shared], new_slot(cells, shard, neuron, cells.state, shared)
    twins.others -= 1
    if twins.others == 0:
        cells.neuron_at[shared] = next_in_slot(cells, edges, shared, edges.offsets[twins.source])[0]
    tile, cells.free_at[slot] = slot >> TILE_BITS, cells.free_at[shared]
    if cells.free_at[slot] > tick:
        cells.held[tile * TILE + cells.n_held[tile, 0]] = slot
        cells.n_held[tile, 0] += 1
    chunk, place = wiring.spans[s, twins.source, 1] - 1, 0
    while place < CHUNK and wiring.chunks[chunk, place] >> TILE_BITS != PADDING:
        place += 1
    if place == CHUNK or wiring.chunk_tiles[chunk] != tile:
        chunk, place = chunk + 1, 0
        wiring.spans[s, twins.source, 1] += 1
        pad(wiring, chunk, tile)
    wiring.chunks[chunk, place] = twins.code << TILE_BITS | slot % TILE
    return slot


@inlined
def next_in_slot(cells: Cells, edges: Edges, slot: int, edge: int) -> tuple[int, int]:
    """A twin in `slot`, looked for among their source's edges from `edge` on, and where to look for the next."""
    while cells.slot_of[edges.targets[edge]] != slot + 1:
        edge += 1
    return edges.targets[edge], edge + 1


@inlined
def pad(wiring: Wiring, chunk: int, tile: int) -> None:
    wiring.chunk_tiles[chunk] = tile
    for place in range(CHUNK):  # spread over slots, so that the additions do not queue
        wiring.chunks[chunk, place] = PADDING << TILE_BITS | (chunk * CHUNK + place) % LANES


@compiled
def wire(
    cells: Cells, edges: Edges, wiring: Wiring, ends: np.ndarray, shard: Any, s: int, source: int, tick: int
) -> None:
    """Translate a source's edges into shard `s` to chunks, each within one tile. The shard is at `tick`."""
    own, tiles = pointer(wiring.scratch[0], shard.first_slot), pointer(wiring.scratch[1], shard.first_slot)
    targets, shard_of = pointer(edges.targets, 0), pointer(edges.shard_of, 0)
    n_own = n_kept = n_tiles = 0
    for edge in range(edges.offsets[source], edges.offsets[source + 1]):
        own[n_own] = edge
        n_own += shard_of[targets[edge]] == s

    first_new, by_code = shard.first_slot + shard.n_awake, wiring.twin_by_code[s]
    for k in range(n_own):
        neuron, code = np.int64(targets[own[k]]), code_of(edges, source, own[k])
        slot = cells.slot_of[neuron] - 1
        if slot < 0:
            twin, may_share = by_code[code % TWIN_CODES], not cells.takes_input[neuron]
            is_ours = first_new <= twin < shard.first_slot + shard.n_awake and cells.twins[twin].source == source
            if may_share and is_ours and cells.twins[twin].code == code and joins_twin(cells, twin, neuron):
                continue
            slot = new_slot(cells, shard, neuron, cells.parked, neuron)
            cells.twins[slot].source, cells.twins[slot].code = source if may_share else -1, code
            by_code[code % TWIN_CODES] = slot
        elif cells.twins[slot].others:
            slot = part_from_twins(cells, edges, wiring, shard, s, neuron, tick)
            cells.twins[slot].source = -1
        own[n_kept], tiles[n_tiles] = own[k], slot >> TILE_BITS
        n_kept += 1
        n_tiles += ends[slot >> TILE_BITS, SPARE] == 0
        ends[slot >> TILE_BITS, SPARE] += 1

    first = shard.end_chunk
    for k in range(n_tiles):  # each tile's count becomes the place of its next word
        count, ends[tiles[k], SPARE] = ends[tiles[k], SPARE], (shard.end_chunk - first) * CHUNK
        for _ in range((count + CHUNK - 1) // CHUNK):
            pad(wiring, shard.end_chunk, np.int64(tiles[k]))
            shard.end_chunk += 1
    wiring.spans[s, source, 0], wiring.spans[s, source, 1] = first, shard.end_chunk
    shard.end_chunk += n_own - n_kept  # room for each twin to part

    words = pointer(wiring.chunks, first * CHUNK)
    for k in range(n_kept):
        slot = cells.slot_of[targets[own[k]]] - 1
        words[ends[slot >> TILE_BITS, SPARE]] = code_of(edges, source, own[k]) << TILE_BITS | slot % TILE
        ends[slot >> TILE_BITS, SPARE] += 1
    for k in range(n_tiles):
        ends[tiles[k], SPARE] = 0


@inlined
def code_of(edges: Edges, source: int, edge: int) -> int:
    return MUTE if edges.is_mute[source] else edges.codes[edge] + edges.code_shift
