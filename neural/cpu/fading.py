"""Keeps subnormal numbers, on which many processors slow down badly, out of the sweep.

A field such as g decays towards a subnormal and sticks there. Long before, it is so small that rounding
drops it from every sum. From then on its value and the tick are put aside, and the sweep gets a *stand-in*
that is just as harmless but is topped up to stay normal. New input overwrites the stand-in exactly as it would
the true value. Where the stand-in is still there when the state is read, the true value is worked out.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import njit

from flyloop.ports import cached_jit

from .layout import COUPLED, Layout
from .machine import multiply_add

# By how many powers of two a value may fall between two top-ups, by the size of a float.
_FALL_BITS = {4: 16, 8: 64}
_ORDINARY = (2.0**-18, 2.0**18)  # beside magnitudes in this range, a faded value is lost in rounding
_LONGEST_PERIOD = 8192
_BATCH = 64


class Fading:
    """The true values of one runtime's faded fields. Does nothing where it could change a bit."""

    def __init__(self, layout: Layout):
        plan, weights, initial = layout.plan, layout.weights, layout.initial
        self._shard_of = layout.edges.shard_of  # what coupled cells add up is not known, so they are left out
        fall_bits, self._n = _FALL_BITS[initial.itemsize], initial.shape[1]
        self.stand_in = np.finfo(initial.dtype).tiny * initial.dtype.type(2.0 ** (20 + fall_bits))
        self._faded_below = self.stand_in * initial.dtype.type(2.0 ** (4 + fall_bits))
        sizes = np.abs(np.r_[plan.fading_beside, weights[weights != 0]])
        self.factors: dict[int, Any] = {}
        self.period = _LONGEST_PERIOD
        if np.all((_ORDINARY[0] <= sizes) & (sizes <= _ORDINARY[1])):
            for name, factor in plan.fading.items():
                if np.min(factor) > 0.6 and np.max(factor) < 0.9999:
                    self.factors[plan.cell._fields.index(name)] = factor
                    self.period = min(self.period, int(fall_bits / -math.log2(np.min(factor))))
        # By row: each neuron's true value, and the tick at which it had that.
        self._aside = {row: (np.zeros(self._n, initial.dtype), np.zeros(self._n, np.int64)) for row in self.factors}

    def is_stand_in(self, values: np.ndarray) -> np.ndarray:
        return (values > 0) & (values <= self.stand_in)

    def put_aside(self, table: np.ndarray, tick: int) -> None:
        """Give stand-ins to the faded values of `table[field, neuron]`, which are all true ones."""
        for row, (kept, since) in self._aside.items():
            values = table[row]
            faded = np.flatnonzero((np.abs(values) < self._faded_below) & (values != 0) & (self._shard_of != COUPLED))
            kept[faded], since[faded], values[faded] = values[faded], tick, self.stand_in

    def top_up(self, state: np.ndarray, shards: np.ndarray, slot_of: np.ndarray, tick: int) -> None:
        """In these shards of the engine's state, put newly faded values aside, and renew all stand-ins."""
        for row, (kept, since) in self._aside.items():
            _top_up(state[row], shards, slot_of, kept, since, tick, self.stand_in, self._faded_below)

    def reveal(self, row: int, values: np.ndarray, neurons: np.ndarray | None, tick: int) -> None:
        """Replace the stand-ins among `values`, which are of `neurons` or of all, by the truth at `tick`."""
        if row in self._aside and len(places := np.flatnonzero(self.is_stand_in(values))):
            cells = places if neurons is None else neurons[places]
            uncoupled = self._shard_of[cells] != COUPLED
            (kept, since), places, cells = self._aside[row], places[uncoupled], cells[uncoupled]
            factors = np.broadcast_to(self.factors[row], self._n)[cells]
            for factor in np.unique(factors) if np.ndim(self.factors[row]) else factors[:1]:
                some = cells[factors == factor]
                kept[some] = decayed(kept[some], factor, tick - since[some], self._faded_below)
            since[cells], values[places] = tick, kept[cells]


@functools.partial(cached_jit, nogil=True)
def _top_up(
    values: np.ndarray,
    shards: np.ndarray,
    slot_of: np.ndarray,
    kept: np.ndarray,
    since: np.ndarray,
    tick: int,
    stand_in: Any,
    faded_below: Any,
) -> None:
    has_just_faded, n_new = np.zeros(len(values) + 1, np.bool_), 0  # by slot + 1, like `slot_of`
    for shard in shards:
        own, marks = values[shard.first_slot :][: shard.n_awake], has_just_faded[shard.first_slot + 1 :]
        for k in range(len(own)):
            marks[k] = (-faded_below < own[k]) & (own[k] < 0) | (stand_in < own[k]) & (own[k] < faded_below)
            n_new += marks[k]
    for neuron in range(len(slot_of) if n_new else 0):  # twins share a slot, so go by neuron
        if has_just_faded[np.uint32(slot_of[neuron])]:
            kept[neuron], since[neuron] = values[slot_of[neuron] - 1], tick
    for shard in shards:
        own = values[shard.first_slot :][: shard.n_awake]
        for k in range(len(own)):
            own[k] = stand_in if 0 < abs(own[k]) < faded_below else own[k]


def decayed(values: np.ndarray, factor: Any, steps: np.ndarray, bound: Any) -> np.ndarray:
    """Each value, at most `bound` in size, after that many multiplications by `factor`."""
    shift = 2 * np.finfo(values.dtype).nmant  # lifts every subnormal into the normal range
    sizes, smallest_normal = np.ldexp(np.abs(values), shift), np.ldexp(np.finfo(values.dtype).tiny, shift)
    longest, stuck_at = _settle(np.ldexp(bound, shift), factor, smallest_normal)
    # Rounding is monotonic, so by the time the bound is stuck, every smaller value is.
    sizes[steps >= longest] = np.minimum(sizes[steps >= longest], stuck_at)
    moving = np.flatnonzero((steps < longest) & (sizes > stuck_at))
    moving = moving[np.argsort(steps[moving])]
    sizes[moving] = _decay(sizes[moving], factor, steps[moving].astype(values.dtype), smallest_normal)
    return np.copysign(np.ldexp(sizes, -shift), values)


@njit(inline="always")
def _times(size: Any, factor: Any, smallest_normal: Any) -> Any:
    """The lifted product. Adding the smallest normal first rounds it, once, to the subnormals' spacing."""
    product = size * factor
    return product if product >= smallest_normal else multiply_add(size, factor, smallest_normal) - smallest_normal


@functools.lru_cache(64, typed=True)
def _settle(size: Any, factor: Any, smallest_normal: Any) -> tuple[int, float]:
    return _steps_until_stuck(size, factor, smallest_normal)


@cached_jit
def _steps_until_stuck(size: Any, factor: Any, smallest_normal: Any) -> tuple[int, float]:
    steps = 0
    while _times(size, factor, smallest_normal) != size:
        size, steps = _times(size, factor, smallest_normal), steps + 1
    return steps, size


@cached_jit
def _decay(sizes: np.ndarray, factor: Any, steps: np.ndarray, smallest_normal: Any) -> np.ndarray:
    for first in range(0, len(sizes), _BATCH):
        batch, its_steps = sizes[first : first + _BATCH], steps[first : first + _BATCH]
        for step in range(int(its_steps[-1])):
            for k in range(len(batch)):
                smaller = _times(batch[k], factor, smallest_normal)
                batch[k] = smaller if step < its_steps[k] else batch[k]
    return sizes
