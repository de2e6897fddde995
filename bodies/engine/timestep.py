"""Fits a body's period to its MuJoCo model's timestep. Times are exact fractions of a second here."""

import math
from fractions import Fraction

import mujoco

from flyloop.ports import Clock, Duration, InputError

# A period that nobody stated may grow to this, or to a few timesteps, so that it fits.
_LONGEST_FITTED_S = Fraction(50, 1000)
_FEW_STEPS = 3
_MILLISECOND = Fraction(1, 1000)


def timestep_of(model: mujoco.MjModel) -> Fraction:
    """The timestep of `model`, in seconds."""
    timestep_s = Fraction(model.opt.timestep).limit_denominator(10**9)
    if timestep_s <= 0:
        raise InputError(f"the model's timestep must be positive, not {model.opt.timestep}.")
    return timestep_s


def timestep_within(period: Duration, longest_us: int) -> float:
    """The longest timestep, in seconds, that divides both `period` and `longest_us` microseconds."""
    tick_us = period.clock.tick_us
    return math.gcd(period * tick_us, longest_us) / tick_us * period.clock.tick_s


def fitted_period(timestep_s: Fraction, usual: int, clock: Clock) -> int | None:
    """The shortest multiple of the `usual` period that holds whole timesteps, unless that is too long for a loop.

    Args:
        timestep_s: The model's.
        usual: In ticks, as the result is.
        clock: Says how long a tick is.
    """
    period = math.lcm(usual, _fewest_ticks(timestep_s, clock))
    period_s = period / clock.ticks_per_s
    return period if period_s <= max(_LONGEST_FITTED_S, _FEW_STEPS * timestep_s) else None


def _fewest_ticks(timestep_s: Fraction, clock: Clock) -> int:
    """The shortest time that is whole in both ticks and timesteps."""
    return (timestep_s * clock.ticks_per_s).numerator


def steps_per_period(model: mujoco.MjModel, period: Duration) -> int:
    """How many timesteps of `model` make up `period`, which must be a whole number of them."""
    clock = period.clock
    timestep_s = timestep_of(model)
    period_s = int(period) / clock.ticks_per_s
    steps = period_s / timestep_s
    if steps.denominator == 1:
        return int(steps)
    if not _fits(timestep_s, clock):
        raise InputError(
            f"the model's timestep, {model.opt.timestep:g} s, fits no short period of whole milliseconds, so the loop "
            f"could be closed only rarely. In the model's <option>, write {_advice(timestep_s, period_s, clock)}."
        )
    fewest = _fewest_ticks(timestep_s, clock)
    nearest = max(1, round(period / fewest)) * fewest
    raise InputError(
        f"period: {period} is no multiple of the model's timestep, {model.opt.timestep * 1e3:g}ms. "
        f"The nearest that would do is {clock.format(nearest)}."
    )


def _fits(timestep_s: Fraction, clock: Clock) -> bool:
    return fitted_period(timestep_s, clock.at_least("1ms"), clock) is not None


def _advice(timestep_s: Fraction, period_s: Fraction, clock: Clock) -> str:
    """Timesteps near this one that would work."""
    is_period_stated = period_s > max(timestep_s, _MILLISECOND)
    if is_period_stated:
        return f'timestep="{float(period_s / round(period_s / timestep_s))!r}"'
    if timestep_s >= _MILLISECOND:
        rounded_s = round(timestep_s / _MILLISECOND) * _MILLISECOND
    else:
        rounded_s = _MILLISECOND / round(_MILLISECOND / timestep_s)
    advice = f'timestep="{float(rounded_s)!r}"'
    steps_per_s = round(1 / timestep_s)
    is_rounded_fraction = steps_per_s and math.isclose(steps_per_s * timestep_s, 1, rel_tol=2e-3)
    if is_rounded_fraction and _fits(Fraction(1, steps_per_s), clock):
        advice += f', or 1/{steps_per_s} s in full: timestep="{1 / steps_per_s!r}"'
    return advice
