"""From recorded parts to each neuron's rates and the run's measures, a part at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrow import as_table
from ..clock import LAST_TICK, TICK_S
from ..events import all_of
from ..measures import Window
from ..study import Study
from .parts import Parts


class Tally:
    """Spike counts per neuron in one window. A trial is a part, or else all parts are one trial."""

    def __init__(self, window: Window, end: int, n_neurons: int):
        self.start, self.stop = window.within(end)
        self.counts, self.squares = np.zeros((2, n_neurons), np.int64)
        self.first_ticks = np.full(n_neurons, LAST_TICK)

    def add(self, ticks: np.ndarray, neurons: np.ndarray) -> None:
        inside = slice(*np.searchsorted(ticks, [self.start, self.stop]))
        counts = np.bincount(neurons[inside], minlength=len(self.counts))
        self.counts += counts
        self.squares += counts**2
        np.minimum.at(self.first_ticks, neurons[inside], ticks[inside])

    def rates(self, cells: np.ndarray, trials: int | None) -> dict[str, np.ndarray]:
        counts, n, length_s = self.counts[cells], trials or 1, max(self.stop - self.start, 1) * TICK_S
        columns = {"rate_hz": counts / (n * length_s)}
        if trials:  # the sample's standard deviation, which one trial does not have
            spread = (n * self.squares[cells] - counts**2) / (n * (n - 1)) if n > 1 else np.full(len(cells), np.nan)
            columns["rate_sd_hz"] = np.sqrt(spread) / length_s
        return columns


def summarise(
    study: Study,
    parts: Parts,
    end: int,
    *,
    roles: Mapping[str, np.ndarray],
    trials: int | None = None,
    windows: Mapping[str, Window] = {},
    every_neuron: bool = False,
) -> tuple[dict[str, Any], pa.Table]:
    """The summary, and a table of rates: of all neurons, or of those that fired or have one of the `roles`."""
    graph = study.graph
    whole = Tally(Window(), end, graph.n_neurons)
    windowed = {name: Tally(window, end, graph.n_neurons) for name, window in windows.items()}
    measured = {name: Tally(measure, end, graph.n_neurons) for name, measure in study.measures.items() if measure.cells}
    series: dict[str, list[np.ndarray]] = {m.signal: [] for m in study.measures.values() if m.signal}
    series |= {"tick": []} if series else {}
    for number in parts.numbers():
        spikes, signals = parts.read(number, "spikes"), parts.read(number, "signals") if series else {}
        neurons = graph.indices_of(spikes["neuron_id"])
        for tally in (whole, *windowed.values(), *measured.values()):
            tally.add(spikes["tick"], neurons)
        for name, pieces in series.items():
            pieces.append(signals[name])

    summary: dict[str, Any] = {"spikes": int(whole.counts.sum()), "active_cells": int(np.count_nonzero(whole.counts))}
    for name, measure in study.measures.items():
        if measure.cells:
            cells, tally = graph.select(measure.cells), measured[name]
            value = measure.of_spikes(tally.counts[cells], tally.first_ticks[cells], end, trials or 1)
        else:
            value = measure.of_signal(np.concatenate(series["tick"]), np.concatenate(series[str(measure.signal)]), end)
        summary[name] = value if value is not None and np.isfinite(value) else None

    cells = np.arange(graph.n_neurons) if every_neuron else all_of([np.flatnonzero(whole.counts), *roles.values()])
    columns = {"neuron_id": graph.ids[cells]} | whole.rates(cells, trials)
    for name, tally in windowed.items():
        columns |= {f"{name}_{column}": values for column, values in tally.rates(cells, trials).items()}
    table = as_table(columns | {role: np.isin(cells, members) for role, members in roles.items()})
    return summary, graph.annotated(table, None if every_neuron else cells)
