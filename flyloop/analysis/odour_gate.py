"""The odour representation gate: whether Kenyon cells code odours sparsely, reliably and distinctly."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flyloop.base.errors import InputError

N_ODOURS = 6
N_SEEDS = 5


class Criterion(NamedTuple):
    """One of the gate's rules in words, what was measured for it as text, and whether that meets it."""

    rule: str
    measured: str
    passed: bool


def odour_gate(counts: ArrayLike, repeats: ArrayLike) -> list[Criterion]:
    """Judge the runs of one mode of stimulation by six criteria.

    *Within* compares the seeds of one odour, and *between* compares odours under one seed.

    Args:
        counts: The Kenyon cells' spike counts, by odour, seed and cell. A run that is missing is NaN.
        repeats: The same, by odour and cell, from each odour's first seed run again.
    """
    counts = np.asarray(counts, float)
    repeats = np.asarray(repeats, float)
    if counts.ndim != 3 or counts.shape[:2] != (N_ODOURS, N_SEEDS) or repeats.shape != counts[:, 0].shape:
        raise InputError(f"needs {N_ODOURS} odours × {N_SEEDS} seeds × cells, and a repeat of each odour.")
    active = (counts > 0).mean(axis=2)  # the share of the cells that fire, by odour and seed

    odour_pairs = _pairs(N_ODOURS)
    one_odour, other_odour = odour_pairs.T
    one_seed, other_seed = _pairs(N_SEEDS).T
    within = _compare(counts[:, one_seed], counts[:, other_seed])  # by odour and pair of seeds
    between = _compare(counts[one_odour], counts[other_odour])  # by pair of odours and seed

    # For each pair of odours:
    distance_between = between.distance.mean(axis=1)
    distance_within = within.distance[odour_pairs].mean(axis=(1, 2))
    n_distinct_pairs = int(np.count_nonzero(distance_between > distance_within))

    is_sound = bool(np.isfinite(counts).all() and np.array_equal(counts[:, 0], repeats))
    return [
        Criterion(
            rule="3% to 9% of the cells fire, on average",
            measured=f"{active.mean():.1%}",
            passed=bool(0.03 <= active.mean() <= 0.09),
        ),
        Criterion(
            rule="over 0% and under 50% in each run",
            measured=f"{active.min():.1%} to {active.max():.1%}",
            passed=bool(active.min() > 0 and active.max() < 0.5),
        ),
        Criterion(
            rule="Jaccard within > between",
            measured=f"{within.jaccard.mean():.3f}, {between.jaccard.mean():.3f}",
            passed=bool(within.jaccard.mean() > between.jaccard.mean()),
        ),
        Criterion(
            rule="distance between > within",
            measured=f"{between.distance.mean():.1f}, {within.distance.mean():.1f}",
            passed=bool(between.distance.mean() > within.distance.mean()),
        ),
        Criterion(
            rule="so for 3 or more of the 15 odour pairs",
            measured=str(n_distinct_pairs),
            passed=n_distinct_pairs >= 3,
        ),
        Criterion(
            rule="every run is there, and repeats are exact",
            measured="yes" if is_sound else "no",
            passed=is_sound,
        ),
    ]


def _pairs(count: int) -> np.ndarray:
    """A row for each pair of different numbers below `count`."""
    return np.array(list(combinations(range(count), 2)))


class _Comparison(NamedTuple):
    jaccard: np.ndarray  # the Jaccard index of the cells that fired, or 0 if none did
    distance: np.ndarray  # Euclidean, between the spike counts


def _compare(one: np.ndarray, other: np.ndarray) -> _Comparison:
    n_in_both = ((one > 0) & (other > 0)).sum(axis=-1)
    n_in_either = ((one > 0) | (other > 0)).sum(axis=-1)
    return _Comparison(jaccard=n_in_both / np.maximum(n_in_either, 1), distance=np.linalg.norm(one - other, axis=-1))
