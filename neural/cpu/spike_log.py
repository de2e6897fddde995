"""Gathers the shards' spikes, sorts them by (tick, neuron), and keeps them until they have arrived."""

from typing import Any

import numpy as np

from .layout import HEARD, MAX_BLOCK, NEURON, TICK, Spikes
from .machine import compiled, inlined, pointer

MAX_BLOCK_BITS = MAX_BLOCK.bit_length()


@inlined
def first_at(ticks: np.ndarray, tick: int) -> int:
    low, high = 0, len(ticks)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ticks[middle] < tick else (low, middle)
    return low


@inlined
def drop_delivered(log: np.ndarray, block: Any) -> None:
    in_flight = block.end_log - block.end_due
    if block.end_due >= in_flight:
        for row in range(3):
            for k in range(in_flight):
                log[row, k] = log[row, block.end_due + k]
        block.end_due, block.end_log = 0, in_flight


@inlined
def list_spikes(spikes: Spikes, block: Any, bits: int, tick: int, first_coupled: int, end_coupled: int) -> int:
    """Put in `sorting[2]` who fired on this tick, in the coupled shard and in those gathered so far. Count them."""
    count = 0
    others, found = spikes.sorting[0, : block.n_sorted], spikes.sorting[2]
    for key in others[first_at(others, tick << bits) : first_at(others, tick + 1 << bits)]:
        found[count] = key & (1 << bits) - 1
        count += 1
    n_others = count
    for key in spikes.fired[first_coupled:end_coupled]:
        found[count] = key & (1 << bits) - 1
        count += 1
    if count > n_others:
        sort(found[:count], spikes.sorting[1], spikes.radix, bits)
    return count


@inlined
def log_spikes(spikes: Spikes, is_silenced: np.ndarray, block: Any, bits: int) -> None:
    log, end = spikes.log, block.end_log
    for key in spikes.sorting[0, : block.n_sorted]:
        neuron = key & (1 << bits) - 1
        log[TICK, end], log[NEURON, end] = block.start + (key >> bits), neuron
        log[HEARD, end] = not is_silenced[neuron]
        end += 1
    block.end_log = end


@inlined
def gather(spikes: Spikes, shards: np.ndarray, block: Any, neuron_bits: int) -> None:
    """Add these shards' spikes to the block's sorted ones."""
    count = block.n_sorted
    for shard in shards:
        fired = pointer(spikes.fired, shard.first_slot * MAX_BLOCK)
        for k in range(shard.n_fired):
            spikes.sorting[0, count] = fired[k]
            count += 1
    if count > block.n_sorted:
        sort(spikes.sorting[0, :count], spikes.sorting[1], spikes.radix, neuron_bits + MAX_BLOCK_BITS)
    block.n_sorted = count


@compiled
def sort(keys: np.ndarray, spare: np.ndarray, starts: np.ndarray, bits: int) -> None:
    """In place: by insertion if there are few keys, else a byte at a time."""
    n, source, target = len(keys), pointer(keys, 0), pointer(spare, 0)
    if n < 48:
        for k in range(1, n):
            key, at = source[k], k
            while at and source[at - 1] > key:
                source[at] = source[at - 1]
                at -= 1
            source[at] = key
        return
    for shift in range(0, bits, 8):
        for byte in range(256):
            starts[byte] = 0
        for k in range(n):
            starts[source[k] >> shift & 255] += 1
        total = 0
        for byte in range(256):
            starts[byte], total = total, total + starts[byte]
        for k in range(n):
            byte = source[k] >> shift & 255
            target[starts[byte]] = source[k]
            starts[byte] += 1
        source, target = target, source
    for k in range(n):
        keys[k] = source[k]
