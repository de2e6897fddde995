"""The checks that keep a backend from running into time whose input is not yet known.

A backend's *horizon* is the tick up to which all its input has been scheduled.
"""

from flyloop.base.clock import LAST_TICK
from flyloop.base.errors import InputError


def check_horizon(until: int, *, now: int) -> None:
    """Refuse the new horizon `until` if it lies before the tick `now`, or past the last one."""
    if not now <= until <= LAST_TICK:
        raise InputError(f"until must be from the current tick, {now}, to {LAST_TICK}; not {until}.")


def check_advance(tick: int, *, now: int, horizon: int) -> None:
    """Refuse to go from the tick `now` to `tick`, if that is backwards or past the `horizon`."""
    if tick < now:
        raise InputError(f"cannot go back to tick {tick} from {now}. Restore a checkpoint instead.")
    if tick > horizon:
        raise InputError(f"tick {tick} is past the horizon, {horizon}. Call schedule_inputs with a later until.")
