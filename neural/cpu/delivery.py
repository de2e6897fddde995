"""Sorts a block's arriving spikes and input by tile and tick, keeping sources in ascending order."""

from typing import Any

import numpy as np

from .layout import BUCKETS, CHUNK, HEARD, NEURON, TICK, TILE, TILE_BITS, Engine
from .machine import inlined, pointer, prefetch
from .wiring import new_slot, wire


@inlined
def wake_targets(engine: Engine, s: int) -> None:
    """Give a slot to every cell of shard `s` that this block's spikes and input reach."""
    cells, wiring, log = engine.cells, engine.wiring, engine.spikes.log
    shard, block, spans = engine.shards[s], engine.block[0], wiring.spans[s]
    for due in range(block.first_due, block.end_due):
        source = log[NEURON, due]
        if spans[source, 1]:
            prefetch(wiring.chunk_tiles, spans[source, 0])
        elif log[HEARD, due]:
            wire(cells, engine.edges, wiring, engine.mail.ends, shard, s, source, block.start)
    slot_of, shard_of = pointer(cells.slot_of, 0), pointer(engine.edges.shard_of, 0)
    for key in engine.mail.input_keys[: block.n_inputs]:
        neuron = key & (1 << engine.rules.neuron_bits) - 1
        if not slot_of[neuron] and shard_of[neuron] == s:
            new_slot(cells, shard, neuron, cells.parked, neuron)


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
    keys, slot_of, shard_of = pointer(mail.input_keys, 0), pointer(cells.slot_of, 0), pointer(engine.edges.shard_of, 0)
    n_ticks, last_due, n_inputs, full_at = block.ticks, block.end_due, block.n_inputs, shard.full_at
    for tile in tiles_of(shard):
        for bucket in range(BUCKETS):
            mail.ends[tile, bucket] = 0

    # Count.
    tick, end_due, end_input, total = first_tick, first_due, first_input, np.int64(0)
    while tick < n_ticks and total < full_at:
        counts = pointer(mail.ends, 2 * tick + 1)
        while end_due < last_due and log[TICK, end_due] == fired_at + tick:
            source = log[NEURON, end_due]
            if log[HEARD, end_due]:
                for chunk in range(np.int64(spans[source, 0]), np.int64(spans[source, 1])):
                    counts[chunk_tiles[chunk] * BUCKETS] += 1
                    prefetch(wiring.chunks, chunk * CHUNK)
                total += np.int64(spans[source, 1]) - np.int64(spans[source, 0])
            end_due += 1
        while end_input < n_inputs and np.int64(keys[end_input]) >> bits == tick:
            neuron = keys[end_input] & (1 << bits) - 1
            if shard_of[neuron] == s:
                counts[(slot_of[neuron] - 1 >> TILE_BITS) * BUCKETS + 1] += 1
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
        key = keys[number]
        if shard_of[key & (1 << bits) - 1] == s:
            slot = slot_of[key & (1 << bits) - 1] - 1
            ends = pointer(mail.ends, (slot >> TILE_BITS) * BUCKETS + 2 * (key >> bits) + 2)
            to = np.int64(ends[0]) * CHUNK
            ends[0] += 1
            records[to], records[to + 1] = slot, number
    return tick, end_due, end_input
