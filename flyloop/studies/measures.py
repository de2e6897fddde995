"""Numbers that sum up a run. They are printed, kept in the manifest, and gathered by sweeps."""

import math
from typing import Any, Literal

import numpy as np

from flyloop.base.clock import Duration
from flyloop.base.descriptions import description
from flyloop.base.errors import InputError
from flyloop.connectomes.selection import Selection

NO_SPIKE = "_trials_without_spike"  # ends the name of the count that goes with a `first` over trials


@description
class Window:
    """[start, stop), or the `last` part of the run. By default all of it."""

    start: Duration = Duration("0s")
    stop: Duration | None = None
    last: Duration | None = None

    def __attrs_post_init__(self) -> None:
        if self.last == 0 or (self.stop is not None and self.stop <= self.start):
            raise InputError("the window is empty.")
        if self.last and (self.start or self.stop):
            raise InputError("give last, or start and stop, not both.")

    def within(self, end: int) -> tuple[int, int]:
        start = max(end - self.last, 0) if self.last else min(self.start, end)
        return int(start), int(min(self.stop or end, end))


@description
class Measure(Window):
    """A statistic of a `signal`, or of the spikes of `cells`: their mean rate in Hz, or when the `first` fell in s."""

    signal: str | None = None
    cells: Selection | None = None
    statistic: Literal["mean", "mean_abs", "min", "max", "final", "first"] = "mean"
    scale: float = 1.0

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if (self.signal is None) == (self.cells is None):
            raise InputError("give either a signal or cells.")
        if self.statistic not in ("mean", "first") if self.cells else self.statistic == "first":
            raise InputError("statistic: cells take mean or first, and a signal any but first.")

    def of_signal(self, ticks: np.ndarray, values: np.ndarray, end: int, full_turn: float | None) -> float | None:
        """Its value from a signal's recorded rows. A row shows what the ticks before it led to.

        Args:
            ticks: Of the rows. Those in (start, stop] count.
            values: The signal in each row.
            end: The run's last tick.
            full_turn: 2π or 360 if the signal is an angle that wraps round.
        """
        start, stop = self.within(end)
        values = values[(ticks > start) & (ticks <= stop)]
        if not len(values):
            return None
        if self.statistic == "mean" and full_turn:
            return circular_mean(values, full_turn) * self.scale
        statistics = {"mean_abs": lambda x: np.abs(x).mean(), "final": lambda x: x[-1]}
        statistic = statistics.get(self.statistic) or getattr(np, self.statistic)
        return float(statistic(values)) * self.scale

    def of_spikes(self, counts: np.ndarray, first_ticks: np.ndarray, n_cells: int, end: int) -> float | None:
        """Its value from the spikes that its cells transmitted within its window.

        Args:
            counts: The number of those spikes in each trial. A closed loop is one trial.
            first_ticks: When the first of them fell, in each trial that had any.
            n_cells: How many cells it selects.
            end: The run's last tick.
        """
        start, stop = self.within(end)
        tick_s = self.start.clock.tick_s
        if self.statistic == "first":
            return float(first_ticks.mean()) * tick_s * self.scale if len(first_ticks) else None
        if stop <= start:
            return None
        return float(counts.sum() / n_cells) / ((stop - start) * tick_s * len(counts)) * self.scale


def wrapped(angles: Any, full_turn: float) -> Any:
    """The same `angles`, within half of a `full_turn` of zero."""
    return angles - full_turn * np.round(angles / full_turn)


def circular_mean(angles: np.ndarray, full_turn: float) -> float:
    """The direction of the mean unit vector, for `angles` that wrap round after a `full_turn`."""
    radians = angles * (math.tau / full_turn)
    direction = math.atan2(np.sin(radians).mean(), np.cos(radians).mean()) * (full_turn / math.tau)
    if angles.max() > full_turn / 2 * (1 + 1e-6):  # these run from zero to a full turn
        return direction % full_turn
    return direction


def gathered(angles: np.ndarray, full_turn: float) -> np.ndarray:
    """The same `angles`, each within half of a `full_turn` of their circular mean, so that plain statistics apply."""
    centre = circular_mean(angles, full_turn)
    return centre + wrapped(angles - centre, full_turn)
