"""Numbers that sum up a run. They are printed, kept in the manifest, and gathered by sweeps."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from flyloop.base.clock import Duration
from flyloop.base.descriptions import description
from flyloop.base.errors import InputError
from flyloop.connectomes.selection import Selection

NO_SPIKE = "_trials_without_spike"  # ends the name of the count that goes with a `first` over trials
_STATISTICS: dict[str, Callable[[np.ndarray], Any]] = {
    "mean": np.mean,
    "mean_abs": lambda values: np.abs(values).mean(),
    "min": np.min,
    "max": np.max,
    "final": lambda values: values[-1],
}


@description
class Window:
    """A stretch of a run, which is cut to the run's length. By default it is all of it.

    Args:
        start: When it starts, from the start of the run.
        stop: When it ends. None stands for the end of the run.
        last: In place of `start` and `stop`, this much time at the end of the run. With None, those two count.
    """

    start: Duration = Duration("0s")
    stop: Duration | None = None
    last: Duration | None = None

    def __attrs_post_init__(self) -> None:
        if self.last == 0 or (self.stop is not None and self.stop <= self.start):
            raise InputError("the window is empty.")
        if self.last and (self.start or self.stop):
            raise InputError("give last, or start and stop, not both.")

    def within(self, end: int) -> tuple[int, int]:
        """The ticks at which it starts and stops, in a run that ends at the tick `end`."""
        start = max(end - self.last, 0) if self.last else min(self.start, end)
        stop = min(self.stop or end, end)
        return int(start), int(stop)


@description
class Measure(Window):
    """A number that sums up a signal, or the spikes of some cells, within a window of the run.

    It is printed, kept in the manifest and gathered by sweeps.

    Args:
        signal: The name of one of the body's signals, or None to measure `cells`.
        cells: The cells whose transmitted spikes count, or None to measure a `signal`.
        statistic: Of a signal: its `mean`, `mean_abs`, `min`, `max` or `final` value, over the recorded rows. The
            `mean` of an angle that wraps round is the circular one. Of cells: `mean`, their rate in Hz, or `first`,
            the time of their first spike in s.
        scale: A factor for the result, such as 57.3 to turn radians into degrees.
    """

    signal: str | None = None
    cells: Selection | None = None
    statistic: Literal["mean", "mean_abs", "min", "max", "final", "first"] = "mean"
    scale: float = 1.0

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if (self.signal is None) == (self.cells is None):
            raise InputError("give either a signal or cells.")
        allowed = ("mean", "first") if self.cells else _STATISTICS
        if self.statistic not in allowed:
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
        statistic = _STATISTICS[self.statistic]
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
        spikes_per_cell = float(counts.sum() / n_cells)
        all_trials_s = (stop - start) * tick_s * len(counts)
        return spikes_per_cell / all_trials_s * self.scale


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
