"""Checks input, and sums what falls on one cell and tick."""

import numpy as np

from flyloop.ports import Events, InputError, cached_jit

MAX_AMOUNT = 1e6
_LARGEST = float(np.finfo(np.float64).max)


def admitted(
    events: Events, start: int, stop: int, takes_input: np.ndarray, *, signed: bool, summed: bool = False
) -> Events:
    """A copy of `events` by (tick, neuron) with one amount each, or an error that names the first bad one.

    Args:
        events: In any order.
        start: The first tick on which one may fall.
        stop: The tick before which all must fall.
        takes_input: For each neuron, whether one may go to it.
        signed: Whether the amounts are currents, which may have any finite value.
        summed: Whether they have been admitted before, so that their sums may exceed `MAX_AMOUNT`.
    """
    if not isinstance(events, Events):
        raise InputError(f"input must be Events(ticks, neurons), not {type(events).__name__}.")
    ticks = events.ticks.copy()
    neurons = events.neurons.copy()
    # Adding zero makes a copy, and turns -0.0 into +0 as a sum would.
    amounts = np.ones(len(ticks)) if events.amounts is None else events.amounts + 0.0
    low = -_LARGEST if signed else 0.0
    high = _LARGEST if signed or summed else MAX_AMOUNT

    bad, is_in_order = _inspect(ticks, neurons, amounts, start, stop, takes_input, low, high)
    if bad >= 0:
        event = f"the event (tick {ticks[bad]}, neuron {neurons[bad]}, amount {amounts[bad]})"
        if not start <= ticks[bad] < stop:
            raise InputError(f"{event} is outside the ticks [{start}, {stop}).")
        if not low <= amounts[bad] <= high:
            raise InputError(f"{event} needs a finite amount{'' if signed else ' from 0 to 1e6'}.")
        raise InputError(f"{event} goes to a cell that is not driven. Declare it as driven or stimulable.")
    if is_in_order:
        return Events(ticks, neurons, amounts)

    n_neurons = len(takes_input)
    keys, key_of_event = np.unique(ticks * n_neurons + neurons, return_inverse=True)
    sums = np.bincount(key_of_event, amounts)  # adds from +0, in the order given
    return Events(keys // n_neurons, keys % n_neurons, sums)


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
    """The index of the first bad event, or -1, and whether all strictly ascend by (tick, neuron)."""
    is_in_order = True
    last_key = -1
    for k in range(len(ticks)):
        may_take_it = 0 <= neurons[k] < len(takes_input) and takes_input[neurons[k]]
        if not (may_take_it and start <= ticks[k] < stop and low <= amounts[k] <= high):
            return k, False
        key = ticks[k] * len(takes_input) + neurons[k]
        is_in_order = is_in_order and key > last_key
        last_key = key
    return -1, is_in_order
