"""Wakes cells, and translates a source's edges into the engine's own form when it first fires.

A cell wakes into the next free *slot* of its *shard*, one thread's share of the cells. So awake cells lie side by side
however few they are, but edges must be translated from neurons to slots. They become *chunks*: four edges that end in
one *tile*, a run of slots that fits the cache. Each edge is a *word* with its weight's *code* and its target's place.

Most cells that activity reaches get spikes from only one source, through a few synapses. Those that start alike and
get the same weight from it stay alike to the last bit, so these *twins* share one slot, and one edge. A twin moves to
a slot of its own when a second source reaches it.
"""

import math
from typing import Any

import numpy as np

from .lanes import LANES
from .layout import (
    CHUNK,
    END,
    FIRST,
    MUTE,
    NO_SOURCE,
    PADDING,
    SPARE_BUCKET,
    TILE,
    TILE_BITS,
    TWIN_CODES,
    Cells,
    Edges,
    Wiring,
)
from .machine import compiled, inlined, pointer


@compiled
def wire(
    cells: Cells, edges: Edges, wiring: Wiring, ends: np.ndarray, shard: Any, shard_index: int, source: int, tick: int
) -> None:
    """Wake the targets that `source` has in a shard which is at `tick`, and make the chunks of those edges.

    The spare bucket of each tile in `ends` serves as a counter, and is left at zero. Two counts grow by a comparison,
    and not under an `if`, because the processor could not predict that branch.
    """
    own_edges = pointer(wiring.scratch[0], shard.first_slot)
    tiles = pointer(wiring.scratch[1], shard.first_slot)
    targets = pointer(edges.targets, 0)
    shard_of = pointer(edges.shard_of, 0)

    # List the edges that end in this shard.
    n_own = 0
    for edge in range(edges.offsets[source], edges.offsets[source + 1]):
        own_edges[n_own] = edge
        n_own += shard_of[targets[edge]] == shard_index

    # Give each target a slot. Keep the edges of all but those that join a twin, and count them for each tile.
    n_kept = 0
    n_tiles = 0
    first_new_slot = shard.first_slot + shard.n_awake
    twin_by_code = wiring.twin_by_code[shard_index]
    for k in range(n_own):
        neuron = np.int64(targets[own_edges[k]])
        code = code_of(edges, source, own_edges[k])
        slot = cells.slot_of[neuron] - 1
        if slot < 0:
            twin = twin_by_code[code % TWIN_CODES]
            may_share = not cells.takes_input[neuron]
            is_ours = first_new_slot <= twin < shard.first_slot + shard.n_awake and cells.twins[twin].source == source
            if may_share and is_ours and cells.twins[twin].code == code and joins_twin(cells, twin, neuron):
                continue
            slot = new_slot(cells, shard, neuron, cells.parked, neuron)
            cells.twins[slot].source = source if may_share else NO_SOURCE
            cells.twins[slot].code = code
            twin_by_code[code % TWIN_CODES] = slot
        elif cells.twins[slot].others:
            slot = leave_twins(cells, edges, wiring, shard, shard_index, neuron, tick)
            cells.twins[slot].source = NO_SOURCE
        tile = slot >> TILE_BITS
        own_edges[n_kept] = own_edges[k]
        n_kept += 1
        tiles[n_tiles] = tile
        n_tiles += ends[tile, SPARE_BUCKET] == 0  # so each tile is listed once
        ends[tile, SPARE_BUCKET] += 1

    # Give each tile its chunks. Its counter now becomes the place of its next word.
    first_chunk = shard.end_chunk
    for k in range(n_tiles):
        n_words = ends[tiles[k], SPARE_BUCKET]
        ends[tiles[k], SPARE_BUCKET] = (shard.end_chunk - first_chunk) * CHUNK
        for _ in range((n_words + CHUNK - 1) // CHUNK):
            clear_chunk(wiring, shard.end_chunk, np.int64(tiles[k]))
            shard.end_chunk += 1
    wiring.spans[shard_index, source, FIRST] = first_chunk
    wiring.spans[shard_index, source, END] = shard.end_chunk
    shard.end_chunk += n_own - n_kept  # Each twin may need a chunk when it leaves.

    # Write the words.
    words = pointer(wiring.chunks, first_chunk * CHUNK)
    for k in range(n_kept):
        slot = cells.slot_of[targets[own_edges[k]]] - 1
        word = (code_of(edges, source, own_edges[k]) << TILE_BITS) | (slot % TILE)
        words[ends[slot >> TILE_BITS, SPARE_BUCKET]] = word
        ends[slot >> TILE_BITS, SPARE_BUCKET] += 1
    for k in range(n_tiles):
        ends[tiles[k], SPARE_BUCKET] = 0


@inlined
def code_of(edges: Edges, source: int, edge: int) -> int:
    """The code of the weight of an `edge` of `source`."""
    return MUTE if edges.is_mute[source] else edges.codes[edge] + edges.code_shift


@inlined
def clear_chunk(wiring: Wiring, chunk: int, tile: int) -> None:
    """Give `chunk` to `tile`, and fill it with edges that change nothing."""
    wiring.chunk_tiles[chunk] = tile
    for place in range(CHUNK):  # They go to different slots, so that the additions do not wait for each other.
        wiring.chunks[chunk, place] = (PADDING << TILE_BITS) | ((chunk * CHUNK + place) % LANES)


@inlined
def new_slot(cells: Cells, shard: Any, neuron: int, table: np.ndarray, column: int) -> int:
    """Give `neuron` the next slot of `shard`, with the state in that `column` of `table`."""
    slot = shard.first_slot + shard.n_awake
    shard.n_awake += 1
    cells.slot_of[neuron] = slot + 1
    cells.neuron_at[slot] = neuron
    cells.free_at[slot] = 0
    cells.twins[slot].others = 0
    for field in range(len(cells.state)):
        value = table[field, column]
        cells.state[field, slot] = value
        if slot % LANES == 0:  # The sweep reads the whole vector, so its other lanes need sane values.
            for unused in range(slot + 1, slot + LANES):
                cells.state[field, unused] = value
    return slot


@inlined
def joins_twin(cells: Cells, twin: int, neuron: int) -> bool:
    """Put a parked `neuron` in the slot `twin` if their states agree to the last bit, and say whether they do."""
    for field in range(len(cells.state)):
        own = cells.parked[field, neuron]
        theirs = cells.state[field, twin]
        if own != theirs or math.copysign(1.0, own) != math.copysign(1.0, theirs):  # 0.0 is not -0.0
            return False
    cells.slot_of[neuron] = twin + 1
    cells.twins[twin].others += 1
    return True


@inlined
def leave_twins(
    cells: Cells, edges: Edges, wiring: Wiring, shard: Any, shard_index: int, neuron: int, tick: int
) -> int:
    """Move `neuron` to a copy of the slot that it shares, give the twins' source an edge to that, and return it."""
    shared_slot = cells.slot_of[neuron] - 1
    twins = cells.twins[shared_slot]
    slot = new_slot(cells, shard, neuron, cells.state, shared_slot)
    twins.others -= 1
    if twins.others == 0:
        last_twin, _ = next_in_slot(cells, edges, shared_slot, edges.offsets[twins.source])
        cells.neuron_at[shared_slot] = last_twin

    tile = slot >> TILE_BITS
    cells.free_at[slot] = cells.free_at[shared_slot]
    if cells.free_at[slot] > tick:
        cells.refractory[tile * TILE + cells.n_refractory[tile, 0]] = slot
        cells.n_refractory[tile, 0] += 1

    # The edge goes into the source's last chunk if that has room and is of this tile, and else into a further one.
    chunk = wiring.spans[shard_index, twins.source, END] - 1
    place = 0
    while place < CHUNK and (wiring.chunks[chunk, place] >> TILE_BITS) != PADDING:
        place += 1
    if place == CHUNK or wiring.chunk_tiles[chunk] != tile:
        chunk = chunk + 1
        place = 0
        wiring.spans[shard_index, twins.source, END] += 1
        clear_chunk(wiring, chunk, tile)
    wiring.chunks[chunk, place] = (twins.code << TILE_BITS) | (slot % TILE)
    return slot


@inlined
def next_in_slot(cells: Cells, edges: Edges, slot: int, edge: int) -> tuple[int, int]:
    """A twin in `slot`, looked for among their source's edges from `edge` on, and where to look for the next."""
    while cells.slot_of[edges.targets[edge]] != slot + 1:
        edge += 1
    return edges.targets[edge], edge + 1
