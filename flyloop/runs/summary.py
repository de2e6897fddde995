"""From recorded parts to each neuron's rates and the run's measures, a part at a time."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from ..clock import LAST_TICK, TICK_S
from ..connectomes.graph import Connectome
from ..measures import Window
from ..state import replacing
from ..study import Study
from .parts import Parts, as_table


class Tally:
    """Spike counts per neuron in one window. A trial is a part, or else all parts are one trial."""

    def __init__(self, window: Window, end: int, n_neurons: int):
        self.start, self.stop = window.within(end)
        self.counts, self.squares = np.zeros((2, n_neurons), np.int64)
        self.first_ticks = np.full(n_neurons, LAST_TICK)

    def add(self, ticks: np.ndarray, neurons: np.ndarray) -> None:
        inside = slice(*np.searchsorted(ticks, [self.start, self.stop]))
        cells, firsts, counts = np.unique(neurons[inside], return_index=True, return_counts=True)
        self.counts[cells] += counts
        self.squares[cells] += counts**2
        self.first_ticks[cells] = np.minimum(self.first_ticks[cells], ticks[inside][firsts])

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

    cells = (
        np.arange(graph.n_neurons)
        if every_neuron
        else np.unique(np.concatenate([np.flatnonzero(whole.counts), *roles.values()]))
    )
    columns = {"neuron_id": graph.ids[cells]} | whole.rates(cells, trials)
    for name, tally in windowed.items():
        columns |= {f"{name}_{column}": values for column, values in tally.rates(cells, trials).items()}
    table = as_table(columns)
    for role, members in roles.items():
        table = table.append_column(role, as_table({role: np.isin(cells, members).view(np.uint8)})[0].cast(pa.bool_()))
    return summary, _annotated(table, graph, cells)


def _annotated(table: pa.Table, graph: Connectome, cells: np.ndarray) -> pa.Table:
    rows = as_table({"row": cells})[0]
    for name in graph.annotations.column_names:
        table = table.append_column(
            f"annotation_{name}" if name in table.column_names else name, graph.annotations[name].take(rows)
        )
    return table


def write_parquet(path: Path, table: pa.Table) -> None:
    with replacing(path) as draft:
        parquet.write_table(table, draft, compression="zstd")


def write_csv(path: Path, table: pa.Table) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        csv.writer(file).writerows(map(inert, row) for row in (table.column_names, *rows))
