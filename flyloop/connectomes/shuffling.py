"""Rewiring that keeps every degree. Counter-based draws make it the same on every machine and NumPy version."""

import numpy as np
from numba import njit, uint64

from flyloop.base.compiling import cached_jit
from flyloop.base.poisson import GOLDEN, mix

_TRIES, _FEW_TRIES = 1000, 10  # partners that a repeated edge asks for a swap, and that any edge does
_ROUNDS = 3  # of swapping every edge


def shuffled(offsets: np.ndarray, sources: np.ndarray, targets: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """New targets, ascending for each source, and for each new edge an old one of that source to give its weight.

    The targets are dealt out anew, and pairs that were dealt twice swap theirs away. A graph that is too dense
    for that instead swaps every edge from the start, which is slower but never joins a pair twice.
    """
    keys, n = np.random.PCG64(seed).random_raw(3 + _ROUNDS), len(offsets) - 1
    dealt = _permuted(targets.copy(), np.array([0, len(targets)]), keys[0])
    if not _swap(offsets, sources, dealt, keys[1], False):
        dealt = targets.copy()
        for key in keys[3:]:
            _swap(offsets, sources, dealt, key, True)
    firsts = sources.astype(np.int64) * n
    ordered = (np.sort(firsts + dealt) - firsts).astype(np.int32)
    return ordered, _permuted(np.arange(len(targets), dtype=np.int32), offsets.copy(), keys[2])


@njit(inline="always")
def _below(limit: int, key: int, draw: int) -> np.int64:
    return np.int64(mix(key + uint64(draw) * GOLDEN) % uint64(limit))


@cached_jit
def _permuted(values: np.ndarray, offsets: np.ndarray, key: int) -> np.ndarray:
    """Fisher-Yates in place, within each stretch."""
    for stretch in range(len(offsets) - 1):
        for k in range(offsets[stretch], offsets[stretch + 1]):
            other = k + _below(offsets[stretch + 1] - k, key, k)
            values[k], values[other] = values[other], values[k]
    return values


@cached_jit
def _swap(offsets: np.ndarray, sources: np.ndarray, targets: np.ndarray, key: int, every_edge: bool) -> bool:
    """Swap the target of each repeated edge, or of every edge, with another's. Returns whether no repeat is left."""
    times_reached = np.zeros(len(offsets), np.int32)
    for source in range(len(offsets) - 1):
        own = range(offsets[source], offsets[source + 1])
        for edge in own:
            times_reached[targets[edge]] += 1
        for edge in own:
            mine = targets[edge]
            for attempt in range(_TRIES if times_reached[mine] > 1 else _FEW_TRIES * every_edge):
                other = _below(len(targets), key, edge * _TRIES + attempt)
                theirs = targets[other]
                if not times_reached[theirs] and not _reaches(offsets, targets, sources[other], mine):
                    targets[edge], targets[other] = theirs, mine
                    times_reached[mine] -= 1
                    times_reached[theirs] = 1
                    break
        for edge in own:
            if times_reached[targets[edge]] > 1:
                return False
            times_reached[targets[edge]] = 0
    return True


@njit(inline="always")
def _reaches(offsets: np.ndarray, targets: np.ndarray, source: int, target: int) -> bool:
    found = False
    for edge in range(uint64(offsets[source]), uint64(offsets[source + 1])):  # unsigned, so that it vectorises
        found |= targets[edge] == target
    return found
