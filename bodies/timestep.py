"""Fits a body's period to its MuJoCo model's timestep."""

import math
from fractions import Fraction

import mujoco

from flyloop import TICKS_PER_S, Duration, InputError, format_ticks

# A period that nobody stated may grow to this, or to a few timesteps, so that it fits.
_LONGEST_FITTED, _FEW_STEPS = Duration("50ms"), 3
_TICKS_PER_MS = TICKS_PER_S // 1000


def timestep_ticks(model: mujoco.MjModel) -> Fraction:
    """The model's timestep in ticks. Its numerator is the shortest time that is whole in both."""
    timestep = Fraction(model.opt.timestep).limit_denominator(10**9) * TICKS_PER_S
    if timestep <= 0:
        raise InputError(f"the model's timestep must be positive, not {model.opt.timestep}.")
    return timestep


def fitted_period(timestep: Fraction, usual: int) -> int | None:
    """The shortest multiple of the `usual` period that holds whole timesteps, unless that is too long for a loop."""
    period = math.lcm(usual, timestep.numerator)
    return period if period <= _LONGEST_FITTED or period <= _FEW_STEPS * timestep else None


def steps_per_period(model: mujoco.MjModel, period: int) -> int:
    """How many of the model's timesteps make up `period`, which must be a whole number of them."""
    timestep = timestep_ticks(model)
    steps = period / timestep
    if steps.denominator == 1:
        return int(steps)
    if fitted_period(timestep, _TICKS_PER_MS) is None:
        raise InputError(
            f"the model's timestep, {model.opt.timestep:g} s, fits no short period of whole milliseconds, so the loop "
            f"could be closed only rarely. In the model's <option>, write {_better_timesteps(timestep, period)}."
        )
    nearest = max(1, round(period / timestep.numerator)) * timestep.numerator
    raise InputError(
        f"period: {format_ticks(period)} is no multiple of the model's timestep, {model.opt.timestep * 1e3:g}ms. "
        f"The nearest that would do is {format_ticks(nearest)}."
    )


def _better_timesteps(timestep: Fraction, period: int) -> str:
    if period > timestep and period > _TICKS_PER_MS:  # the user's own, so the timestep should fit it
        return f'timestep="{period / round(period / timestep) / TICKS_PER_S:.17g}"'
    milliseconds = timestep / _TICKS_PER_MS
    rounded_s = (round(milliseconds) if milliseconds >= 1 else 1 / round(1 / milliseconds)) / 1000
    advice = f'timestep="{rounded_s!r}"'
    steps_per_s = round(TICKS_PER_S / timestep)
    is_rounded_fraction = steps_per_s and math.isclose(steps_per_s * timestep, TICKS_PER_S, rel_tol=2e-3)
    if is_rounded_fraction and fitted_period(Fraction(TICKS_PER_S, steps_per_s), _TICKS_PER_MS):
        advice += f', or 1/{steps_per_s} s in full: timestep="{1 / steps_per_s!r}"'
    return advice
