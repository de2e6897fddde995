"""Encoders that turn a signal into Poisson rates through a fixed curve."""

from collections.abc import Callable
from typing import Any

import numpy as np

from flyloop.ports import (
    Context,
    DivergedError,
    EncoderSpec,
    Events,
    InputError,
    Observe,
    Positive,
    RateHz,
    Selection,
    Stateless,
    description,
)


class Rates(Stateless):
    """Poisson input at `curve(signal)` Hz: one rate, or one for each target."""

    def __init__(self, context: Context, targets: np.ndarray, signal: str, curve: Callable[[Any], Any]):
        self.targets, self._signal, self._curve = targets, signal, curve
        self._source = context.poisson(targets)

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        return self._source.events(self._curve(finite(observe, self._signal)), start, stop)


def finite(observe: Observe, signal: str) -> Any:
    value = observe(signal)
    if not (value - value == 0 if isinstance(value, float) else np.isfinite(value).all()):
        raise DivergedError(f"the signal {signal} is not finite.")
    return value


def cells_for(context: Context, signal: str, cells: Selection, *, order_matters: bool = False) -> np.ndarray:
    """The cells that a signal drives: all alike if it is one number, and else one item each, as they are listed.

    Args:
        context: The encoder's.
        signal: Its name.
        cells: Their selection.
        order_matters: Whether to keep the listed order for a signal of one number too.
    """
    shape = context.signal(signal).shape
    is_one_number = shape in ((), (1,))
    indices = context.select(cells, as_listed=order_matters or not is_one_number)
    if not is_one_number and shape != indices.shape:
        raise InputError(
            f"signal: {signal} has shape {shape}. It must be one number, or one for each of the {len(indices)} cells."
        )
    return indices


@description
class RateEncoder(EncoderSpec):
    """Poisson input at offset_hz + gain_hz × signal, kept between 0 and max_hz."""

    signal: str
    cells: Selection
    gain_hz: float = 100.0
    offset_hz: float = 0.0
    max_hz: RateHz = 500.0

    def build(self, context: Context) -> Rates:
        cells = cells_for(context, self.signal, self.cells)
        return Rates(context, cells, self.signal, self._rates_hz)

    def _rates_hz(self, value: Any) -> Any:
        rates_hz = self.offset_hz + self.gain_hz * value
        return (
            min(max(rates_hz, 0.0), self.max_hz) if isinstance(rates_hz, float) else np.clip(rates_hz, 0, self.max_hz)
        )


@description
class TasteEncoder(EncoderSpec):
    """Poisson input that saturates with concentration c: max_hz × c / (c + half_at)."""

    signal: str
    cells: Selection
    max_hz: RateHz = 200.0
    half_at: Positive = 0.3

    def build(self, context: Context) -> Rates:
        cells = cells_for(context, self.signal, self.cells)
        return Rates(context, cells, self.signal, lambda c: self.max_hz * (c + abs(c)) / 2 / (abs(c) + self.half_at))


@description
class ProprioceptionEncoder(EncoderSpec):
    """Deals the cells out among the signal's items, and gives each a bell-shaped tuning between low and high."""

    cells: Selection
    signal: str = "joint_angles_rad"
    low: float = -2.0
    high: float = 2.0
    max_hz: RateHz = 150.0

    def build(self, context: Context) -> Rates:
        cells = context.select(self.cells, as_listed=True)
        n_items = int(np.prod(context.signal(self.signal).shape))
        if len(cells) < n_items or self.low >= self.high:
            raise InputError(f"needs low under high, and a cell or more for each of the signal's {n_items} items.")
        rank, item = np.divmod(np.arange(len(cells)), n_items)
        width = (self.high - self.low) / np.bincount(item)[item]
        preferred = self.low + (rank + 0.5) * width
        return Rates(
            context,
            cells,
            self.signal,
            lambda value: self.max_hz * np.exp(-(((np.take(value, item) - preferred) / width) ** 2)),
        )
