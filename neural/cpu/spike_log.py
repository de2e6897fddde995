"""Gathers the spikes of a block, sorts them by (tick, neuron), and keeps them in the *log* until they have arrived.

Each *shard*, one thread's share of the cells, lists its spikes in the order in which it finds them, over a *block* of
ticks. Sorting them makes the results the same on any number of threads. Until it is logged, a spike is a *key*: its
tick in the block and its neuron as one number, `tick << neuron_bits | neuron`.
"""

from typing import Any

import numpy as np

from .layout import FIRED_NOW, LOG_ROWS, MAX_BLOCK, NEURON, SORTED, SORTING_ROOM, TICK, TRANSMITTED, Spikes
from .machine import compiled, inlined, pointer

MAX_BLOCK_BITS = MAX_BLOCK.bit_length()
_FEW_KEYS = 48  # Fewer are sorted faster by insertion.


@inlined
def gather(spikes: Spikes, shards: np.ndarray, block: Any, neuron_bits: int) -> None:
    """Add the spikes of these `shards` to the block's sorted ones."""
    count = block.n_sorted
    for shard in shards:
        fired = pointer(spikes.fired, shard.first_slot * MAX_BLOCK)
        for k in range(shard.n_fired):
            spikes.sorting[SORTED, count] = fired[k]
            count += 1
    if count > block.n_sorted:
        sort(spikes.sorting[SORTED, :count], spikes.sorting[SORTING_ROOM], spikes.radix, neuron_bits + MAX_BLOCK_BITS)
    block.n_sorted = count


@inlined
def log_spikes(spikes: Spikes, is_silenced: np.ndarray, block: Any, neuron_bits: int) -> None:
    """Add the block's sorted spikes to the log. Whether a spike is transmitted is settled here, as it is fired."""
    log = spikes.log
    end = block.end_log
    for key in spikes.sorting[SORTED, : block.n_sorted]:
        neuron = key & ((1 << neuron_bits) - 1)
        log[TICK, end] = block.start + (key >> neuron_bits)
        log[NEURON, end] = neuron
        log[TRANSMITTED, end] = not is_silenced[neuron]
        end += 1
    block.end_log = end


@inlined
def drop_delivered(log: np.ndarray, block: Any) -> None:
    """Move the spikes in flight to the start of the `log`, once as many or more have arrived. So few are copied."""
    n_in_flight = block.end_log - block.end_due
    if block.end_due >= n_in_flight:
        for row in range(LOG_ROWS):
            for k in range(n_in_flight):
                log[row, k] = log[row, block.end_due + k]
        block.end_due = 0
        block.end_log = n_in_flight


@inlined
def list_spikes(spikes: Spikes, block: Any, neuron_bits: int, step: int, first_coupled: int, end_coupled: int) -> int:
    """List in the row FIRED_NOW, ascending, the neurons that fired on the block's tick `step`. Return how many.

    They are those among the spikes gathered so far, and the coupled shard's from `first_coupled` to `end_coupled`.
    """
    gathered = spikes.sorting[SORTED, : block.n_sorted]
    neurons = spikes.sorting[FIRED_NOW]
    first = first_at(gathered, step << neuron_bits)
    end = first_at(gathered, (step + 1) << neuron_bits)
    count = 0
    for key in gathered[first:end]:
        neurons[count] = key & ((1 << neuron_bits) - 1)
        count += 1
    n_gathered = count
    for key in spikes.fired[first_coupled:end_coupled]:
        neurons[count] = key & ((1 << neuron_bits) - 1)
        count += 1
    if count > n_gathered:
        sort(neurons[:count], spikes.sorting[SORTING_ROOM], spikes.radix, neuron_bits)
    return count


@inlined
def first_at(ascending: np.ndarray, value: int) -> int:
    """The index of the first item of `ascending` that is at least `value`."""
    low = 0
    high = len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def sort(keys: np.ndarray, room: np.ndarray, starts: np.ndarray, key_bits: int) -> None:
    """Sort `keys` in place: by insertion if they are few, and else by radix, a byte at a time.

    The engine cannot allocate, so it is given `room` for as many keys again, and `starts` for each value of a byte.
    """
    n_keys = len(keys)
    source = pointer(keys, 0)
    target = pointer(room, 0)
    if n_keys < _FEW_KEYS:
        for k in range(1, n_keys):
            key = source[k]
            at = k
            while at and source[at - 1] > key:
                source[at] = source[at - 1]
                at -= 1
            source[at] = key
        return
    for shift in range(0, key_bits, 8):
        for byte in range(256):
            starts[byte] = 0
        for k in range(n_keys):
            starts[(source[k] >> shift) & 255] += 1
        total = 0
        for byte in range(256):
            count = starts[byte]
            starts[byte] = total
            total = total + count
        for k in range(n_keys):
            byte = (source[k] >> shift) & 255
            target[starts[byte]] = source[k]
            starts[byte] += 1
        source, target = target, source
    for k in range(n_keys):
        keys[k] = source[k]
