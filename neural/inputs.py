"""Checks input, and sums what falls on one cell and tick."""

import numpy as np

from flyloop.ports import Events, InputError, cached_jit

MAX_AMOUNT = 1e6
_LARGEST = float(np.finfo(np.float64).max)


def admitted(
    events: Events, start: int, stop: int, takes_input: np.ndarray, *, signed: bool, summed: bool = False
) -> Events:
    """A copy of `events` by (tick, neuron) with one amount each, or an error that names the first bad one."""
    if not isinstance(events, Events):
        raise InputError(f"input must be Events(ticks, neurons), not {type(events).__name__}.")
    ticks, neurons = events.ticks.copy(), events.neurons.copy()
    amounts = np.ones(len(ticks)) if events.amounts is None else events.amounts + 0.0
    low, high = -_LARGEST if signed else 0.0, _LARGEST if signed or summed else MAX_AMOUNT
    bad, in_order = _inspect(ticks, neurons, amounts, start, stop, takes_input, low, high)
    if bad >= 0:
        event = f"the event (tick {ticks[bad]}, neuron {neurons[bad]}, amount {amounts[bad]})"
        if not start <= ticks[bad] < stop:
            raise InputError(f"{event} is outside the ticks [{start}, {stop}).")
        if not low <= amounts[bad] <= high:
            raise InputError(f"{event} needs a finite amount{'' if signed else ' from 0 to 1e6'}.")
        raise InputError(f"{event} goes to a cell that is not driven. Declare it as driven or stimulable.")
    if in_order:
        return Events(ticks, neurons, amounts)
    n = len(takes_input)
    keys, places = np.unique(ticks * n + neurons, return_inverse=True)
    return Events(keys // n, keys % n, np.bincount(places, amounts))  # adds from +0, in the order given


@cached_jit
def _inspect(
    ticks: np.ndarray,
    neurons: np.ndarray,
    amounts: np.ndarray,
    start: int,
    stop: int,
    takes_input: np.ndarray,
    low: float,
    high: float,
) -> tuple[int, bool]:
    in_order, last = True, -1
    for k in range(len(ticks)):
        driven = 0 <= neurons[k] < len(takes_input) and takes_input[neurons[k]]
        if not (driven and start <= ticks[k] < stop and low <= amounts[k] <= high):
            return k, False
        key = ticks[k] * len(takes_input) + neurons[k]
        in_order, last = in_order and key > last, key
    return -1, in_order
