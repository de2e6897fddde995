"""The odour representation gate: whether Kenyon cells code odours sparsely, reliably and distinctly."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flyloop.base.errors import InputError

N_ODOURS, N_SEEDS = 6, 5


class Criterion(NamedTuple):
    rule: str
    measured: str
    passed: bool


def odour_gate(counts: ArrayLike, repeats: ArrayLike) -> list[Criterion]:
    """Judge one mode's runs.

    `counts[odour, seed, cell]` are the Kenyon cells' spike counts, and `repeats[odour, cell]` those of each
    odour's first seed run again. A run that is missing is NaN.
    """
    counts, repeats = np.asarray(counts, float), np.asarray(repeats, float)
    if counts.ndim != 3 or counts.shape[:2] != (N_ODOURS, N_SEEDS) or repeats.shape != counts[:, 0].shape:
        raise InputError(f"needs {N_ODOURS} odours × {N_SEEDS} seeds × cells, and a repeat of each odour.")
    odour_pairs, seed_pairs = (np.array(list(combinations(range(n), 2))) for n in (N_ODOURS, N_SEEDS))
    within_jaccard, within_distance = _compare(counts[:, seed_pairs[:, 0]], counts[:, seed_pairs[:, 1]])
    between_jaccard, between_distance = _compare(counts[odour_pairs[:, 0]], counts[odour_pairs[:, 1]])
    active = (counts > 0).mean(axis=2)
    n_apart = np.count_nonzero(between_distance.mean(axis=1) > within_distance[odour_pairs].mean(axis=(1, 2)))
    is_sound = bool(np.isfinite(counts).all() and np.array_equal(counts[:, 0], repeats))
    jaccards, distances = (
        (within_jaccard.mean(), between_jaccard.mean()),
        (between_distance.mean(), within_distance.mean()),
    )
    rows = [
        ("3% to 9% of the cells fire, on average", f"{active.mean():.1%}", 0.03 <= active.mean() <= 0.09),
        (
            "over 0% and under 50% in each run",
            f"{active.min():.1%} to {active.max():.1%}",
            active.min() > 0 and active.max() < 0.5,
        ),
        ("Jaccard within > between", "{:.3f}, {:.3f}".format(*jaccards), jaccards[0] > jaccards[1]),
        ("distance between > within", "{:.1f}, {:.1f}".format(*distances), distances[0] > distances[1]),
        ("so for 3 or more of the 15 odour pairs", str(n_apart), n_apart >= 3),
        ("every run is there, and repeats are exact", "yes" if is_sound else "no", is_sound),
    ]
    return [Criterion(rule, measured, bool(passed)) for rule, measured, passed in rows]


def _compare(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Jaccard index of the cells that fired, 0 if none did, and the Euclidean distance."""
    both, either = ((one > 0) & (other > 0)).sum(axis=-1), ((one > 0) | (other > 0)).sum(axis=-1)
    return both / np.maximum(either, 1), np.linalg.norm(one - other, axis=-1)
