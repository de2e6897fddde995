"""Sorts a block's arriving spikes and input by tile and tick, keeping sources in ascending order."""

from typing import Any

import numpy as np

from .layout import BUCKETS, CHUNK, HEARD, LINE, NEURON, TICK, TILE, TILE_BITS, Engine
from .machine import inlined, pointer, prefetch
from .wiring import new_slot, wire


@inlined
def wake_targets(engine: Engine, s: int) -> None:
    """Give a slot to every cell of shard `s` that this block's spikes reach."""
    cells, wiring, log = engine.cells, engine.wiring, engine.spikes.log
    shard, block, spans = engine.shards[s], engine.block[0], wiring.spans[s]
    for due in range(block.first_due, block.end_due):
        source = log[NEURON, due]
        if spans[source, 1]:
            prefetch(wiring.chunk_tiles, spans[source, 0])
        elif log[HEARD, due]:
            wire(cells, engine.edges, wiring, engine.mail.ends, shard, s, source, block.start)


@inlined
def list_inputs(engine: Engine, s: int) -> None:
    """Put the block's input to shard `s` in its tiles' lists, last first, and wake the cells that it goes to."""
    cells, mail, bits = engine.cells, engine.mail, engine.rules.neuron_bits
    keys, slot_of, shard_of = pointer(mail.input_keys, 0), pointer(cells.slot_of, 0), pointer(engine.edges.shard_of, 0)
    links, heads, n_links = mail.inputs[s], pointer(mail.next_input, 0), np.uint64(0)
    for number in range(engine.block[0].n_inputs - 1, -1, -1):
        key = np.int64(keys[number])
        neuron = key & (1 << bits) - 1
        if shard_of[neuron] == s:
            slot = slot_of[neuron] - 1
            if slot < 0:
                slot = new_slot(cells, engine.shards[s], neuron, cells.parked, neuron)
            n_links += np.uint64(1)
            link, head = links[n_links], (slot >> TILE_BITS) * LINE
            link.tick, link.slot, link.next, link.number = key >> bits, slot, heads[head], number
            heads[head] = n_links


@inlined
def tiles_of(shard: Any) -> range:
    return range(shard.first_slot >> TILE_BITS, (shard.first_slot + shard.n_awake + TILE - 1) >> TILE_BITS)


@inlined
def sort_mail(engine: Engine, s: int, first_tick: int, first_due: int) -> tuple[int, int]:
    """Fill the buckets of shard `s` from `first_tick` of the block on, as far as they have room.

    Returns the two arguments with which to go on. Bucket k + 1 of a tile has its arrivals of tick k, and its
    records start where bucket k's end.
    """
    wiring, mail, log = engine.wiring, engine.mail, engine.spikes.log
    shard, block = engine.shards[s], engine.block[0]
    fired_at, spans, chunk_tiles = block.start - engine.rules.delay, wiring.spans[s], pointer(wiring.chunk_tiles, 0)
    for tile in tiles_of(shard):
        for bucket in range(BUCKETS):
            mail.ends[tile, bucket] = 0
    if first_due == block.end_due:
        return block.ticks, first_due

    # Count.
    tick, end_due, total = first_tick, first_due, np.int64(0)
    while tick < block.ticks and total < shard.full_at:
        counts = pointer(mail.ends, tick + 1)
        while end_due < block.end_due and log[TICK, end_due] == fired_at + tick:
            source = log[NEURON, end_due]
            if log[HEARD, end_due]:
                for chunk in range(np.int64(spans[source, 0]), np.int64(spans[source, 1])):
                    counts[chunk_tiles[chunk] * BUCKETS] += 1
                    prefetch(wiring.chunks, chunk * CHUNK)
                total += np.int64(spans[source, 1]) - np.int64(spans[source, 0])
            end_due += 1
        tick += 1

    # Turn the counts into starts. Filling then moves each to its bucket's end.
    start = 0
    for tile in tiles_of(shard):
        ends = pointer(mail.ends, tile * BUCKETS)
        for bucket in range(first_tick, tick + 1):
            ends[bucket], start = start, start + ends[bucket]

    records, words = pointer(mail.records, shard.first_record * CHUNK), pointer(wiring.chunks, 0)
    for due in range(first_due, end_due):
        if log[HEARD, due]:
            source, ends = log[NEURON, due], pointer(mail.ends, log[TICK, due] - fired_at + 1)
            for chunk in range(np.int64(spans[source, 0]), np.int64(spans[source, 1])):
                bucket, at = chunk_tiles[chunk] * BUCKETS, chunk * CHUNK
                to = np.int64(ends[bucket]) * CHUNK
                ends[bucket] += 1
                four = words[at], words[at + 1], words[at + 2], words[at + 3]
                records[to], records[to + 1], records[to + 2], records[to + 3] = four
    return tick, end_due
