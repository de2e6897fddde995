"""Sorts the *mail*, the spikes and the input that reach a shard's cells in a block, by tile and then by tick.

A *shard* is one thread's share of the cells, a *tile* a part of it that fits the cache, and a *block* a run of ticks no
longer than the delay. Once the mail is sorted, a tile runs the whole block without looking anywhere else. An arriving
spike's edges come in *chunks* of four, each of which is copied as a *record* into the *bucket* of its tile and tick.
Sources stay in ascending order, since the order of a sum decides its last bit.
"""

from typing import Any

import numpy as np

from .layout import BUCKETS, CHUNK, END, FIRST, LINE, NEURON, TICK, TILE, TILE_BITS, TRANSMITTED, Engine
from .machine import inlined, pointer, prefetch
from .wiring import new_slot, wire


@inlined
def tiles_of(shard: Any) -> range:
    """The tiles in which `shard` has awake cells."""
    return range(shard.first_slot >> TILE_BITS, (shard.first_slot + shard.n_awake + TILE - 1) >> TILE_BITS)


@inlined
def wake_targets(engine: Engine, shard_index: int) -> None:
    """Give a slot to every cell of the shard that this block's spikes reach."""
    cells = engine.cells
    wiring = engine.wiring
    log = engine.spikes.log
    shard = engine.shards[shard_index]
    block = engine.block[0]
    spans = wiring.spans[shard_index]
    for due in range(block.first_due, block.end_due):
        source = log[NEURON, due]
        is_wired = spans[source, END] != 0
        if is_wired:
            prefetch(wiring.chunk_tiles, spans[source, FIRST])
        elif log[TRANSMITTED, due]:
            wire(cells, engine.edges, wiring, engine.mail.ends, shard, shard_index, source, block.start)


@inlined
def list_inputs(engine: Engine, shard_index: int) -> None:
    """Put the block's input to the shard in a linked list for each tile, and wake the cells that it goes to."""
    cells = engine.cells
    mail = engine.mail
    neuron_bits = engine.rules.neuron_bits
    keys = pointer(mail.input_keys, 0)
    slot_of = pointer(cells.slot_of, 0)
    shard_of = pointer(engine.edges.shard_of, 0)
    links = mail.inputs[shard_index]
    heads = pointer(mail.next_input, 0)
    n_links = np.uint64(0)
    for number in range(engine.block[0].n_inputs - 1, -1, -1):  # Last first, since a list grows at its head.
        key = np.int64(keys[number])
        neuron = key & ((1 << neuron_bits) - 1)
        if shard_of[neuron] == shard_index:
            slot = slot_of[neuron] - 1
            if slot < 0:
                slot = new_slot(cells, engine.shards[shard_index], neuron, cells.parked, neuron)
            n_links += np.uint64(1)
            link = links[n_links]
            head = (slot >> TILE_BITS) * LINE
            link.next = heads[head]
            link.tick = key >> neuron_bits
            link.slot = slot
            link.number = number
            heads[head] = n_links


@inlined
def sort_mail(engine: Engine, shard_index: int, first_step: int, first_due: int) -> tuple[int, int]:
    """Fill the shard's buckets for as many ticks as they have room for, by a counting sort.

    Bucket k + 1 of a tile has its arrivals of the block's tick k, and its records start where those of bucket k end.

    Args:
        engine: Its block must be open, and the sources that are due must be wired.
        shard_index: The shard.
        first_step: The first tick to sort, counted from the block's start.
        first_due: The first spike in the log that arrives on that tick or later.

    Returns:
        The `first_step` and the `first_due` with which to go on.
    """
    wiring = engine.wiring
    mail = engine.mail
    log = engine.spikes.log
    shard = engine.shards[shard_index]
    block = engine.block[0]
    fired_at = block.start - engine.rules.delay  # of the spikes that arrive on the block's first tick
    spans = wiring.spans[shard_index]
    chunk_tiles = pointer(wiring.chunk_tiles, 0)
    for tile in tiles_of(shard):
        for bucket in range(BUCKETS):
            mail.ends[tile, bucket] = 0
    if first_due == block.end_due:
        return block.ticks, first_due

    # Count the records of each bucket.
    step = first_step
    end_due = first_due
    n_records = np.int64(0)
    while step < block.ticks and n_records < shard.full_at:
        counts = pointer(mail.ends, step + 1)
        while end_due < block.end_due and log[TICK, end_due] == fired_at + step:
            source = log[NEURON, end_due]
            if log[TRANSMITTED, end_due]:
                for chunk in range(np.int64(spans[source, FIRST]), np.int64(spans[source, END])):
                    counts[chunk_tiles[chunk] * BUCKETS] += 1
                    prefetch(wiring.chunks, chunk * CHUNK)
                n_records += np.int64(spans[source, END]) - np.int64(spans[source, FIRST])
            end_due += 1
        step += 1

    # Turn the counts into starts. Filling then moves each to its bucket's end.
    start = 0
    for tile in tiles_of(shard):
        ends = pointer(mail.ends, tile * BUCKETS)
        for bucket in range(first_step, step + 1):
            count = ends[bucket]
            ends[bucket] = start
            start = start + count

    # Fill the buckets.
    records = pointer(mail.records, shard.first_record * CHUNK)
    words = pointer(wiring.chunks, 0)
    for due in range(first_due, end_due):
        if log[TRANSMITTED, due]:
            source = log[NEURON, due]
            ends = pointer(mail.ends, log[TICK, due] - fired_at + 1)
            for chunk in range(np.int64(spans[source, FIRST]), np.int64(spans[source, END])):
                bucket = chunk_tiles[chunk] * BUCKETS
                at = chunk * CHUNK
                to = np.int64(ends[bucket]) * CHUNK
                ends[bucket] += 1
                # All four are read before any is written, so that the copy becomes one instruction each way.
                four_words = words[at], words[at + 1], words[at + 2], words[at + 3]
                records[to], records[to + 1], records[to + 2], records[to + 3] = four_words
    return step, end_due
