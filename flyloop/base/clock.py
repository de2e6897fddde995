"""Time is a count of ticks. A duration is text with a unit, which is converted to ticks once and exactly."""

import math
import operator
import re
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, Self, TypeAlias

import attrs

from .errors import InputError
from .values import Value

LAST_TICK = 2**36 - 1  # 79 days of 0.1 ms ticks. It leaves room for a tick and a neuron in one int64.

_US_PER_S = 1_000_000
_US_PER_UNIT = {
    **dict.fromkeys(["us", "µs", "μs"], 1),
    "ms": 1000,
    "s": _US_PER_S,
    "min": 60 * _US_PER_S,
    "h": 3600 * _US_PER_S,
}
_SHORTEST_TICK_US = 10
_LONGEST_TICK_US = 1000
_DURATION = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*([^\d\s]+)\s*", re.IGNORECASE)

TimeLike: TypeAlias = "int | str | Duration"


class OffTickError(InputError):
    """A time is no whole number of ticks."""


@attrs.frozen(slots=False)
class Clock(Value):
    """The length of a tick, which converts between ticks and time. `Clock.of("0.05ms")` makes one.

    Args:
        tick_us: The length of a tick in microseconds.
    """

    tick_us: int

    @classmethod
    def of(cls, value: "str | Clock") -> "Clock":
        """The clock whose tick lasts as long as `value` says, from `"10us"` to `"1ms"`."""
        if isinstance(value, Clock):
            return value
        tick_us = _microseconds(str(value) if isinstance(value, Duration) else value, tick_us=None)
        if tick_us.denominator != 1 or not _SHORTEST_TICK_US <= tick_us <= _LONGEST_TICK_US:
            raise InputError(f"a tick is a whole number of microseconds from 10us to 1ms, not {value!r}.")
        return cls(int(tick_us))

    def to_plain(self) -> str:
        """The length of a tick as text."""
        return self.format(1)

    __str__ = to_plain

    @cached_property
    def tick_s(self) -> float:
        """The length of a tick in seconds."""
        return self.tick_us / _US_PER_S

    @property
    def tick_ms(self) -> float:
        """The length of a tick in milliseconds."""
        return self.tick_us / 1000

    @property
    def ticks_per_s(self) -> Fraction:
        """How many ticks a second has, exactly."""
        return Fraction(_US_PER_S, self.tick_us)

    @cached_property
    def max_rate_hz(self) -> float:
        """The rate of one event on every tick."""
        return _US_PER_S / self.tick_us

    def ticks(self, time: TimeLike) -> int:
        """`time` in ticks. It is a whole number of ticks already, or a duration such as `"1.5s"`."""
        if type(time) is int:
            return time
        if isinstance(time, Duration):
            return int(time.on(self))
        if isinstance(time, str):
            return int(Duration(time, self))
        try:
            return operator.index(time)
        except TypeError:
            raise InputError(f"a time is a whole number of ticks or text such as '1.5s', not {time!r}.") from None

    def at_least(self, time: str) -> int:
        """The fewest ticks that last as long as `time`, such as `"10ms"`."""
        return math.ceil(_microseconds(time, self.tick_us) / self.tick_us)

    def duration(self, ticks: int) -> "Duration":
        """That many `ticks` as a duration."""
        return Duration(self.format(ticks), self)

    def format(self, ticks: int) -> str:
        """That many `ticks` as text, which `Duration` reads back exactly."""
        microseconds = int(ticks) * self.tick_us
        unit = "s" if microseconds >= _US_PER_S else "ms"
        return f"{Decimal(microseconds) / _US_PER_UNIT[unit]:f}{unit}"


DEFAULT_CLOCK = Clock(100)
# For a part that is described before its experiment is, with times that the default tick cannot hold.
UNDECIDED_CLOCK = Clock(1)

# These hold for the default tick only. `Clock` has the same for any.
TICK_S = DEFAULT_CLOCK.tick_s
TICKS_PER_S = int(DEFAULT_CLOCK.ticks_per_s)
MAX_RATE_HZ = DEFAULT_CLOCK.max_rate_hz
format_ticks = DEFAULT_CLOCK.format


class Duration(int):
    """A whole number of ticks, made from text with a unit: `Duration("1.5ms") == 15`.

    An experiment converts every duration in it to its own tick. So `spec.period` is always a count of the running
    loop's ticks, and `spec.period.seconds` is its length.

    Args:
        text: A number and one of the units `us`, `ms`, `s`, `min`, `h` and `ticks`.
        clock: Whose ticks to count. By default they last 0.1 ms.
    """

    clock: Clock
    _text: str

    def __new__(cls, text: "str | Duration", clock: Clock | None = None) -> Self:
        if isinstance(text, Duration):
            return cls(str(text), clock or text.clock)
        clock = clock or DEFAULT_CLOCK
        ticks = cls._whole(_microseconds(text, clock.tick_us) / clock.tick_us, text, clock)
        if ticks > LAST_TICK:
            days = LAST_TICK * clock.tick_s / 86_400
            raise InputError(f"{text!r} is over the limit of {int(days)} simulated days.")
        return _made(cls, ticks, clock, text)

    @staticmethod
    def _whole(ticks: Fraction, text: str, clock: Clock) -> int:
        if ticks.denominator != 1:
            nearest = clock.format(max(round(ticks), 1))
            raise OffTickError(f"{text!r} is no whole number of {clock} ticks. The nearest is {nearest}.")
        return int(ticks)

    def on(self, clock: Clock) -> Self:
        """The same duration, counted in the ticks of `clock`."""
        return self if clock == self.clock else type(self)(self._text, clock)

    @property
    def seconds(self) -> float:
        """Its length in seconds."""
        return int(self) * self.clock.tick_s

    def __reduce__(self) -> tuple:
        return _made, (type(self), int(self), self.clock, self._text)

    def __str__(self) -> str:
        return self.clock.format(self)

    def __repr__(self) -> str:
        return repr(str(self))


class UsualPeriod(Duration):
    """A part's default period. Since the user did not state it, it may be lengthened to fit a tick or a timestep.

    Args:
        text: As for `Duration`.
        clock: As for `Duration`.
    """

    @staticmethod
    def _whole(ticks: Fraction, text: str, clock: Clock) -> int:
        return math.ceil(ticks)

    @property
    def unfitted(self) -> int:
        """How many ticks it had before it was lengthened."""
        return self.clock.at_least(self._text)

    def fitted(self, ticks: int) -> "UsualPeriod":
        """The same period, lengthened to that many `ticks`."""
        return _made(UsualPeriod, ticks, self.clock, self._text)


def _made(cls: Any, ticks: int, clock: Clock, text: str) -> Any:
    duration: Any = int.__new__(cls, ticks)
    duration.clock = clock
    duration._text = text
    return duration


def _microseconds(text: Any, tick_us: int | None) -> Fraction:
    units = _US_PER_UNIT if tick_us is None else _US_PER_UNIT | {"tick": tick_us, "ticks": tick_us}
    match = _DURATION.fullmatch(text) if isinstance(text, str) else None
    if not match or match[2].lower() not in units:
        raise InputError(
            f"{text!r} is not a duration. Write a number of zero or more and a unit "
            "(us, ms, s, min, h or ticks), such as '10ms'."
        )
    return Fraction(match[1]) * units[match[2].lower()]


def next_multiple(tick: int, period: int) -> int:
    """The first multiple of `period` at or after `tick`."""
    return -(-tick // period) * period


def require_multiple(time: Duration, base_ticks: int, base_name: str, *, may_be_zero: bool = False) -> None:
    """Refuse a time that is no whole multiple of another, and name the nearest that is.

    Args:
        time: What to check.
        base_ticks: Of what it must be a multiple.
        base_name: What the error calls that, such as "the body's period".
        may_be_zero: Whether no time at all will do.
    """
    least = 0 if may_be_zero else 1
    if time % base_ticks or time < least * base_ticks:
        nearest = max(least, round(time / base_ticks)) * base_ticks
        raise InputError(
            f"{time} is no {'' if may_be_zero else 'positive '}multiple of {base_name}, "
            f"{time.clock.format(base_ticks)}. The nearest that would do is {time.clock.format(nearest)}."
        )
