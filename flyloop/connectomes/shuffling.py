"""Degree-preserving rewiring, by swapping the targets of pairs of edges."""

import numpy as np
from numba import njit

_ROUNDS = 3  # each edge starts this many swaps, and is picked for as many again


def shuffled(offsets: np.ndarray, sources: np.ndarray, targets: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """New targets, and the order that sorts the edges again."""
    targets, bits = targets.copy(), np.random.PCG64(seed)
    for _ in range(_ROUNDS if len(targets) else 0):
        _swap(offsets, sources, targets, bits.random_raw(len(targets)) % np.uint64(len(targets)))
    return targets, np.argsort(sources.astype(np.int64) * len(offsets) + targets)


@njit(cache=True)
def _swap(offsets: np.ndarray, sources: np.ndarray, targets: np.ndarray, partners: np.ndarray) -> None:
    """A swap that would join a pair twice is passed over, since merging the two would change the degrees."""
    reached_from = np.full(len(offsets), -1)
    for source in range(len(offsets) - 1):
        reached_from[targets[offsets[source] : offsets[source + 1]]] = source
        for edge in range(offsets[source], offsets[source + 1]):
            other = partners[edge]
            mine, theirs = targets[edge], targets[other]
            clashes = reached_from[theirs] == source
            for target in targets[offsets[sources[other]] : offsets[sources[other] + 1]]:
                clashes |= target == mine
            if not clashes:
                targets[edge], targets[other] = theirs, mine
                reached_from[mine], reached_from[theirs] = -1, source
