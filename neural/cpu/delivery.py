"""Sorts a block's arriving spikes and input by tile and tick, keeping sources in ascending order."""

from typing import Any

import numpy as np

from .lanes import LANES
from .layout import BUCKETS, CHUNK, HEARD, MUTE, NEURON, PADDING, TICK, TILE, TILE_BITS, Cells, Edges, Engine, Wiring
from .machine import compiled, inlined, pointer, prefetch

SPARE = BUCKETS - 1  # a bucket that no tick uses; `wire` counts in it


@inlined
def slot_for(cells: Cells, shard: Any, neuron: int) -> int:
    """The neuron's slot, waking it if it is parked."""
    slot = cells.slot_of[neuron] - 1
    if slot < 0:
        slot = shard.first_slot + shard.n_awake
        shard.n_awake += 1
        cells.slot_of[neuron], cells.neuron_at[slot], cells.free_at[slot] = slot + 1, neuron, 0
        for field in range(len(cells.state)):
            cells.state[field, slot] = value = cells.parked[field, neuron]
            if slot % LANES == 0:  # the sweep reads the whole vector, so its other lanes must be at rest too
                for spare in range(slot + 1, slot + LANES):
                    cells.state[field, spare] = value
    return slot


@compiled
def wire(cells: Cells, edges: Edges, wiring: Wiring, ends: np.ndarray, shard: Any, s: int, source: int) -> None:
    """Translate a source's edges into shard `s` to chunks, each within one tile."""
    own, tiles = pointer(wiring.scratch[0], shard.first_slot), pointer(wiring.scratch[1], shard.first_slot)
    targets, shard_of = pointer(edges.targets, 0), pointer(edges.shard_of, 0)
    n_own = n_tiles = 0
    for edge in range(edges.offsets[source], edges.offsets[source + 1]):
        own[n_own] = edge
        n_own += shard_of[targets[edge]] == s
    for k in range(n_own):
        tile = slot_for(cells, shard, targets[own[k]]) >> TILE_BITS
        tiles[n_tiles] = tile
        n_tiles += ends[tile, SPARE] == 0
        ends[tile, SPARE] += 1

    wiring.spans[s, source, 0] = shard.end_chunk
    words = pointer(wiring.chunks, 0)
    for k in range(n_tiles):
        tile, first = tiles[k], shard.end_chunk
        shard.end_chunk += (ends[tile, SPARE] + CHUNK - 1) // CHUNK
        for chunk in range(first, shard.end_chunk):
            wiring.chunk_tiles[chunk] = tile
        for word in range((shard.end_chunk - 1) * CHUNK, shard.end_chunk * CHUNK):
            words[word] = PADDING << TILE_BITS | word % LANES  # spread, so that the additions do not queue
        ends[tile, SPARE] = (first - wiring.spans[s, source, 0]) * CHUNK
    wiring.spans[s, source, 1] = shard.end_chunk

    words = pointer(wiring.chunks, np.int64(wiring.spans[s, source, 0]) * CHUNK)
    for k in range(n_own):
        slot = cells.slot_of[targets[own[k]]] - 1
        code = MUTE if edges.is_mute[source] else edges.codes[own[k]] + edges.code_shift
        words[ends[slot >> TILE_BITS, SPARE]] = code << TILE_BITS | slot % TILE
        ends[slot >> TILE_BITS, SPARE] += 1
    for k in range(n_tiles):
        ends[tiles[k], SPARE] = 0


@inlined
def tiles_of(shard: Any) -> range:
    return range(shard.first_slot >> TILE_BITS, (shard.first_slot + shard.n_awake + TILE - 1) >> TILE_BITS)


@inlined
def sort_mail(engine: Engine, s: int, first_tick: int, first_due: int, first_input: int) -> tuple[int, int, int]:
    """Fill the buckets of shard `s` from `first_tick` of the block on, as far as they have room.

    Returns the three arguments with which to go on. Bucket 2k + 1 of a tile has its arrivals of tick k, and
    2k + 2 its input; bucket b's records start where b - 1's end.
    """
    cells, wiring, mail, log = engine.cells, engine.wiring, engine.mail, engine.spikes.log
    shard, block, bits = engine.shards[s], engine.block[0], engine.rules.neuron_bits
    fired_at = block.start - engine.rules.delay
    spans, chunk_tiles = wiring.spans[s], pointer(wiring.chunk_tiles, 0)
    for tile in tiles_of(shard):
        for bucket in range(BUCKETS):
            mail.ends[tile, bucket] = 0

    # Count.
    tick, end_due, end_input, total = first_tick, first_due, first_input, np.int64(0)
    while tick < block.ticks and total < shard.full_at:
        counts = pointer(mail.ends, 2 * tick + 1)
        while end_due < block.end_due and log[TICK, end_due] == fired_at + tick:
            source = log[NEURON, end_due]
            if end_due + 8 < block.end_due:
                prefetch(spans, 2 * log[NEURON, end_due + 8])
                prefetch(wiring.chunk_tiles, spans[log[NEURON, end_due + 4], 0])
            if log[HEARD, end_due]:
                if spans[source, 1] == 0:
                    wire(cells, engine.edges, wiring, mail.ends, shard, s, source)
                for chunk in range(np.int64(spans[source, 0]), np.int64(spans[source, 1])):
                    counts[chunk_tiles[chunk] * BUCKETS] += 1
                    prefetch(wiring.chunks, chunk * CHUNK)
                total += np.int64(spans[source, 1]) - np.int64(spans[source, 0])
            end_due += 1
        while end_input < block.n_inputs and mail.input_keys[end_input] >> bits == tick:
            neuron = mail.input_keys[end_input] & (1 << bits) - 1
            if engine.edges.shard_of[neuron] == s:
                counts[(slot_for(cells, shard, neuron) >> TILE_BITS) * BUCKETS + 1] += 1
                total += 1
            end_input += 1
        tick += 1

    # Turn the counts into starts. Filling then moves each to its bucket's end.
    start = 0
    for tile in tiles_of(shard):
        ends = pointer(mail.ends, tile * BUCKETS)
        for bucket in range(2 * first_tick, 2 * tick + 1):
            ends[bucket], start = start, start + ends[bucket]

    records, words = pointer(mail.records, shard.first_record * CHUNK), pointer(wiring.chunks, 0)
    for due in range(first_due, end_due):
        if log[HEARD, due]:
            source, ends = log[NEURON, due], pointer(mail.ends, 2 * (log[TICK, due] - fired_at) + 1)
            for chunk in range(np.int64(spans[source, 0]), np.int64(spans[source, 1])):
                bucket, at = chunk_tiles[chunk] * BUCKETS, chunk * CHUNK
                to = np.int64(ends[bucket]) * CHUNK
                ends[bucket] += 1
                four = words[at], words[at + 1], words[at + 2], words[at + 3]
                records[to], records[to + 1], records[to + 2], records[to + 3] = four
    for number in range(first_input, end_input):
        key = mail.input_keys[number]
        if engine.edges.shard_of[key & (1 << bits) - 1] == s:
            slot = cells.slot_of[key & (1 << bits) - 1] - 1
            ends = pointer(mail.ends, (slot >> TILE_BITS) * BUCKETS + 2 * (key >> bits) + 2)
            to = np.int64(ends[0]) * CHUNK
            ends[0] += 1
            records[to], records[to + 1] = slot, number
    return tick, end_due, end_input
