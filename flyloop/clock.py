"""Time is a count of 0.1 ms ticks. Durations are converted to it once, exactly."""

import operator
import re
from decimal import Decimal
from fractions import Fraction
from typing import Self

from .errors import InputError

TICKS_PER_S = 10_000
TICK_S = 1e-4
MAX_RATE_HZ = float(TICKS_PER_S)  # one event a tick
LAST_TICK = 2**36 - 1  # 79 simulated days; leaves room for a tick and a neuron in one int64

_TICKS_PER_UNIT: dict[str, Fraction | int] = {
    **dict.fromkeys(["us", "µs", "μs"], Fraction(1, 100)),
    **dict.fromkeys(["tick", "ticks"], 1),
    "ms": 10,
    "s": TICKS_PER_S,
    "min": 60 * TICKS_PER_S,
    "h": 3600 * TICKS_PER_S,
}
_DURATION = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*([^\d\s]+)\s*", re.IGNORECASE)


class Duration(int):
    """A whole number of ticks, made from text with a unit: `Duration("1.5 ms") == 15`."""

    def __new__(cls, text: "str | Duration") -> Self:
        if isinstance(text, Duration):
            return super().__new__(cls, text)
        match = _DURATION.fullmatch(text) if isinstance(text, str) else None
        if not match or match[2].lower() not in _TICKS_PER_UNIT:
            raise InputError(
                f"{text!r} is not a duration. Write a number of zero or more and a unit "
                "(us, ms, s, min, h or ticks), such as '10ms'."
            )
        ticks = Fraction(match[1]) * _TICKS_PER_UNIT[match[2].lower()]
        if ticks.denominator != 1:
            raise InputError(
                f"{text!r} is no whole number of 0.1ms ticks. The nearest is {format_ticks(round(ticks))}."
            )
        if ticks > LAST_TICK:
            raise InputError(f"{text!r} is over the limit of 79 simulated days.")
        return super().__new__(cls, int(ticks))

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (str(self),)

    def __str__(self) -> str:
        return format_ticks(self)

    def __repr__(self) -> str:
        return repr(str(self))


class UsualPeriod(Duration):
    """A period that the user did not state, and which may so be lengthened to fit a physics timestep."""

    @property
    def unfitted(self) -> int:
        return vars(self).get("_unfitted", int(self))

    def fitted(self, ticks: int) -> "UsualPeriod":
        """That long, but still knowing how long it was at first."""
        period = UsualPeriod(format_ticks(ticks))
        vars(period)["_unfitted"] = self.unfitted
        return period


def as_tick(tick: int) -> int:
    try:
        return operator.index(tick)
    except TypeError:
        raise InputError(f"a tick is a whole number, not {tick!r}. Duration('1s') converts text.") from None


def format_ticks(ticks: int) -> str:
    """Text that `Duration` reads back to the same count."""
    unit = "s" if ticks >= TICKS_PER_S else "ms"
    return f"{Decimal(int(ticks)) / int(_TICKS_PER_UNIT[unit]):f}{unit}"


def next_multiple(tick: int, period: int) -> int:
    """The first multiple of `period` at or after `tick`."""
    return -(-tick // period) * period


def require_multiple(ticks: int, base_ticks: int, base_name: str, *, least: int = 1) -> None:
    """Refuse a time that is not `least` or more whole `base_ticks`, naming the nearest that is."""
    if ticks % base_ticks or ticks < least * base_ticks:
        nearest = max(least, round(ticks / base_ticks)) * base_ticks
        raise InputError(
            f"{format_ticks(ticks)} is no {'positive ' if least else ''}multiple of {base_name}, "
            f"{format_ticks(base_ticks)}. The nearest that would do is {format_ticks(nearest)}."
        )
