"""Rewiring that keeps every degree. Counter-based draws make it the same on every machine and NumPy version."""

import numpy as np
from numba import njit, uint64

from flyloop.base.compiling import cached_jit
from flyloop.base.poisson import GOLDEN, mix

_TRIES = 1000  # the partners that a repeated edge asks for a swap
_FEW_TRIES = 10  # those that any other edge asks, where every edge is swapped
_ROUNDS = 3  # of swapping every edge


def shuffled(offsets: np.ndarray, sources: np.ndarray, targets: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """New targets, ascending for each source, and for each new edge an old one of that source to give its weight.

    The targets are dealt out anew, and pairs that were dealt twice swap theirs away. A graph that is too dense
    for that instead swaps every edge from the start, which is slower but never joins a pair twice.

    Args:
        offsets: Where the edges of each source start, as in a `Connectome`.
        sources: The index of each edge's source.
        targets: The index of each edge's target.
        seed: Picks the new wiring.
    """
    n_neurons = len(offsets) - 1
    n_edges = len(targets)
    deal_key, repair_key, weight_key, *round_keys = np.random.PCG64(seed).random_raw(3 + _ROUNDS)

    dealt = _permuted(targets.copy(), np.array([0, n_edges]), deal_key)
    is_repaired = _swap(offsets, sources, dealt, repair_key, every_edge=False)
    if not is_repaired:
        dealt = targets.copy()
        for key in round_keys:
            _swap(offsets, sources, dealt, key, every_edge=True)

    by_source = sources.astype(np.int64) * n_neurons  # added to the targets, it keeps each source's together
    new_targets = (np.sort(by_source + dealt) - by_source).astype(np.int32)
    old_edges = _permuted(np.arange(n_edges, dtype=np.int32), offsets.copy(), weight_key)
    return new_targets, old_edges


@njit(inline="always")
def _below(limit: int, key: int, draw: int) -> np.int64:
    """The random number from 0 to `limit - 1` that is the `draw`th of the stream `key`."""
    return np.int64(mix(key + uint64(draw) * GOLDEN) % uint64(limit))


@cached_jit
def _permuted(values: np.ndarray, offsets: np.ndarray, key: int) -> np.ndarray:
    """Shuffle `values` in place by Fisher and Yates's method, within each stretch between two `offsets`."""
    for stretch in range(len(offsets) - 1):
        for k in range(offsets[stretch], offsets[stretch + 1]):
            other = k + _below(offsets[stretch + 1] - k, key, k)
            values[k], values[other] = values[other], values[k]
    return values


@cached_jit
def _swap(offsets: np.ndarray, sources: np.ndarray, targets: np.ndarray, key: int, every_edge: bool) -> bool:
    """Swap the target of each repeated edge, or of every edge, with another's. Returns whether no repeat is left."""
    times_reached = np.zeros(len(offsets), np.int32)  # for each cell, by the edges of the source at hand
    tries_if_single = _FEW_TRIES if every_edge else 0
    for source in range(len(offsets) - 1):
        own = range(offsets[source], offsets[source + 1])
        for edge in own:
            times_reached[targets[edge]] += 1
        for edge in own:
            mine = targets[edge]
            tries = _TRIES if times_reached[mine] > 1 else tries_if_single
            for attempt in range(tries):
                other = _below(len(targets), key, edge * _TRIES + attempt)
                theirs = targets[other]
                if not times_reached[theirs] and not _reaches(offsets, targets, sources[other], mine):
                    targets[edge] = theirs
                    targets[other] = mine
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
    # With unsigned indices and no early return, the loop vectorises.
    for edge in range(uint64(offsets[source]), uint64(offsets[source + 1])):
        found |= targets[edge] == target
    return found
