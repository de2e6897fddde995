"""From recorded parts to each neuron's rates and the run's measures, a part at a time."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from flyloop.base.arrow import as_table
from flyloop.base.clock import LAST_TICK
from flyloop.base.events import Events, all_of
from flyloop.connectomes.graph import Connectome
from flyloop.studies.measures import NO_SPIKE, Measure, Window

from .parts import Parts


class Tally:
    """Spike counts per neuron in one window. A trial is a part, or else all parts are one trial."""

    def __init__(self, window: Window, end: int, n_neurons: int, tick_s: float):
        self.start, self.stop = window.within(end)
        self._tick_s = tick_s
        self.counts, self.squares = np.zeros((2, n_neurons), np.int64)

    def add(self, spikes: Events) -> None:
        inside = slice(*np.searchsorted(spikes.ticks, [self.start, self.stop]))
        counts = np.bincount(spikes.neurons[inside], minlength=len(self.counts))
        self.counts += counts
        self.squares += counts**2

    def rates(self, cells: np.ndarray, trials: int | None) -> dict[str, np.ndarray]:
        counts, n, length_s = self.counts[cells], trials or 1, max(self.stop - self.start, 1) * self._tick_s
        columns = {"rate_hz": counts / (n * length_s)}
        if trials:  # the sample's standard deviation, which one trial does not have
            spread = (n * self.squares[cells] - counts**2) / (n * (n - 1)) if n > 1 else np.full(len(cells), np.nan)
            columns["rate_sd_hz"] = np.sqrt(spread) / length_s
        return columns


class SpikeMeasure:
    """Gathers, for each trial, what a measure needs to know of its cells' spikes."""

    def __init__(self, measure: Measure, cells: np.ndarray, end: int, n_trials: int):
        self._measure = measure
        self._cells = cells
        self._end = end
        self._counts = np.zeros(n_trials, np.int64)
        self._first_ticks = np.full(n_trials, LAST_TICK)

    def add(self, transmitted: Events, trial: int) -> None:
        inside = transmitted[slice(*np.searchsorted(transmitted.ticks, self._measure.within(self._end)))]
        ticks = inside.ticks[np.isin(inside.neurons, self._cells)]
        self._counts[trial] += len(ticks)
        self._first_ticks[trial] = ticks.min(initial=self._first_ticks[trial])

    @property
    def value(self) -> float | None:
        return self._measure.of_spikes(self._counts, self._first_ticks[self._counts > 0], len(self._cells), self._end)

    @property
    def trials_without_spike(self) -> int:
        return int(np.count_nonzero(self._counts == 0))


def summarise(
    parts: Parts,
    graph: Connectome,
    measures: Mapping[str, Measure],
    end: int,
    *,
    tick_s: float,
    roles: Mapping[str, np.ndarray],
    is_transmitted: Callable[[Events], np.ndarray],
    full_turns: Mapping[str, float | None] = {},
    trials: int | None = None,
    windows: Mapping[str, Window] = {},
) -> tuple[dict[str, Any], pa.Table]:
    """A run's summary, and its table of rates.

    Args:
        parts: What it recorded.
        graph: What it ran on.
        measures: By name.
        end: Its last tick.
        tick_s: The length of a tick.
        roles: The cells to mark in each further column, such as `driven`.
        is_transmitted: Tells which of some spikes were not fired while silenced.
        full_turns: By signal, for those that are angles.
        trials: Their number, for an activation study. Its table has every neuron, and a closed loop's only those
            that fired or have a role.
        windows: Stretches of time that get columns of their own.
    """
    whole = Tally(Window(), end, graph.n_neurons, tick_s)
    windowed = {name: Tally(window, end, graph.n_neurons, tick_s) for name, window in windows.items()}
    of_spikes = {
        name: SpikeMeasure(measure, graph.select(measure.cells), end, trials or 1)
        for name, measure in measures.items()
        if measure.cells
    }
    signals = [measure.signal for measure in measures.values() if measure.signal]
    series: dict[str, list[np.ndarray]] = {name: [] for name in ("tick", *signals)} if signals else {}
    for number in parts.numbers():
        recorded = parts.read(number, "spikes")
        spikes = Events(recorded["tick"], graph.indices_of(recorded["neuron_id"]))
        for tally in (whole, *windowed.values()):
            tally.add(spikes)
        transmitted = spikes[is_transmitted(spikes)] if of_spikes else spikes
        for gathered in of_spikes.values():
            gathered.add(transmitted, trial=number if trials else 0)
        rows = parts.read(number, "signals") if series else {}
        for name, pieces in series.items():
            pieces.append(rows[name])

    summary: dict[str, Any] = {"spikes": int(whole.counts.sum()), "active_cells": int(np.count_nonzero(whole.counts))}
    for name, measure in measures.items():
        if measure.signal:
            ticks, values = np.concatenate(series["tick"]), np.concatenate(series[measure.signal])
            value = measure.of_signal(ticks, values, end, full_turns.get(measure.signal))
        else:
            value = of_spikes[name].value
        summary[name] = value if value is not None and np.isfinite(value) else None
        if trials and measure.statistic == "first":
            summary[name + NO_SPIKE] = of_spikes[name].trials_without_spike

    cells = np.arange(graph.n_neurons) if trials else all_of([np.flatnonzero(whole.counts), *roles.values()])
    columns = {"neuron_id": graph.ids[cells]} | whole.rates(cells, trials)
    for name, tally in windowed.items():
        columns |= {f"{name}_{column}": values for column, values in tally.rates(cells, trials).items()}
    table = as_table(columns | {role: np.isin(cells, members) for role, members in roles.items()})
    return summary, graph.annotated(table, None if trials else cells)
