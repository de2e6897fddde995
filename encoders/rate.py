"""Encoders that turn a signal into Poisson rates through a fixed curve."""

from collections.abc import Callable
from typing import Any

import numpy as np

from flyloop.ports import (
    Context,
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

from .signals import cells_for, finite


class Rates(Stateless):
    """Poisson input whose rate depends only on the present value of a signal.

    Args:
        context: The encoder's.
        targets: The indices of the cells that it drives.
        signal: The signal's name.
        curve: From the signal's value to Hz: one rate, or one for each target.
    """

    def __init__(self, context: Context, targets: np.ndarray, signal: str, curve: Callable[[Any], Any]):
        self.targets = targets
        self._signal = signal
        self._curve = curve
        self._source = context.poisson(targets)

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        """The input for the ticks from `start` up to `stop`, for what `observe` gives now."""
        rates_hz = self._curve(finite(observe, self._signal))
        return self._source.events(rates_hz, start, stop)


@description
class RateEncoder(EncoderSpec):
    """Poisson input at offset_hz + gain_hz × signal, kept between 0 and max_hz.

    Args:
        signal: The body's signal. It is one number for all cells, or one for each cell in the order they are listed.
        cells: The cells to drive.
        gain_hz: The rate that each unit of the signal adds.
        offset_hz: The rate when the signal is 0.
        max_hz: The highest rate.
    """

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
        if isinstance(rates_hz, float):  # numpy is slow for one number
            return min(max(rates_hz, 0.0), self.max_hz)
        return np.clip(rates_hz, 0, self.max_hz)


@description
class TasteEncoder(EncoderSpec):
    """Poisson input that saturates with concentration c: max_hz × c / (c + half_at).

    Args:
        signal: The concentration, such as `taste_sugar`. It is one number for all cells, or one for each cell in the
            order they are listed. A negative one counts as 0.
        cells: The cells to drive, such as gustatory receptor neurons.
        max_hz: The rate that a high concentration approaches.
        half_at: The concentration that gives half of that rate.
    """

    signal: str
    cells: Selection
    max_hz: RateHz = 200.0
    half_at: Positive = 0.3

    def build(self, context: Context) -> Rates:
        cells = cells_for(context, self.signal, self.cells)
        return Rates(context, cells, self.signal, self._rates_hz)

    def _rates_hz(self, concentration: Any) -> Any:
        # (c + |c|) / 2 is max(c, 0), for a number as for an array, and without numpy's cost for the number.
        magnitude = abs(concentration)
        return self.max_hz * (concentration + magnitude) / 2 / (magnitude + self.half_at)


@description
class ProprioceptionEncoder(EncoderSpec):
    """Deals the cells out among the signal's items, and gives each a bell-shaped tuning between low and high.

    Args:
        cells: The cells to drive, at least one for each item. They go to the items in turn, in the order they are
            listed, and the tunings of one item's cells tile the range.
        signal: The body's signal, such as the angles of its joints.
        low: The lower end of the range, in the signal's unit.
        high: Its upper end.
        max_hz: The Poisson rate of a cell at its preferred value.
    """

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
        rank_in_item, item_of_cell = np.divmod(np.arange(len(cells)), n_items)
        cells_per_item = np.bincount(item_of_cell)
        widths = (self.high - self.low) / cells_per_item[item_of_cell]
        preferred = self.low + (rank_in_item + 0.5) * widths

        def rates_hz(value: Any) -> np.ndarray:
            mismatch = (np.take(value, item_of_cell) - preferred) / widths
            return self.max_hz * np.exp(-(mismatch**2))

        return Rates(context, cells, self.signal, rates_hz)
