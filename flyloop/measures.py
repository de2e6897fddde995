"""Numbers that sum up a run. They are printed, kept in the manifest, and gathered by sweeps."""

from typing import Literal

import numpy as np

from .clock import TICK_S, Duration
from .connectomes.selection import Selection
from .errors import InputError
from .fields import description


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

    def of_signal(self, ticks: np.ndarray, values: np.ndarray, end: int) -> float | None:
        """A row shows what the ticks before it led to, so rows in (start, stop] count."""
        start, stop = self.within(end)
        values = values[(ticks > start) & (ticks <= stop)]
        statistics = {"mean_abs": lambda x: np.abs(x).mean(), "final": lambda x: x[-1]}
        statistic = statistics.get(self.statistic) or getattr(np, self.statistic)
        return float(statistic(values)) * self.scale if len(values) else None

    def of_spikes(self, counts: np.ndarray, first_ticks: np.ndarray, end: int, trials: int) -> float | None:
        """From each cell's number of spikes in the window, and the tick of its first."""
        start, stop = self.within(end)
        if self.statistic == "first":
            return float(first_ticks[counts > 0].min()) * TICK_S * self.scale if counts.any() else None
        return float(counts.mean()) / ((stop - start) * TICK_S * trials) * self.scale if stop > start else None
