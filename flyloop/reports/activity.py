"""What the neurons did: a raster, rates by cell type, and the most active types."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from flyloop.base.arrow import as_numpy, distinct
from flyloop.runs.results import Run

from .figures import Figure, figure, lines, packed, text

MAX_ROWS, MAX_BINS, RATE_BINS, MAX_TYPES = 400, 1000, 100, 12


class Activity:
    """Reads the spikes once, a batch at a time."""

    def __init__(self, run: Run):
        self._clock = run.clock
        rates = run.table("rates")
        self._rates = rates = rates.filter(rates["rate_hz"].cast(pa.bool_())).sort_by("neuron_id")
        self._ids, self._hz = as_numpy(rates["neuron_id"]), as_numpy(rates["rate_hz"])
        labels = [rates[name].to_pylist() for name in ("cell_type", "side") if name in rates.column_names]
        by_cell = zip(*labels, strict=True) if labels else [()] * len(rates)
        self._types = [" ".join(filter(None, words)) or "untyped" for words in by_cell]
        self._is_driven = as_numpy(rates["driven"])
        self._is_readout = as_numpy(rates["readout"]) if run.manifest["kind"] == "loop" else np.zeros(len(rates), bool)
        self._trials, self._end = run.manifest["experiment"].get("trials", 1), max(run.manifest["tick"], 1)

        totals, self._sizes = defaultdict[str, float](float), Counter(self._types)
        for name, rate_hz in zip(self._types, self._hz.tolist(), strict=True):
            totals[name] += rate_hz
        self._ranked = sorted(totals.items(), key=lambda item: -item[1])
        read = [self._types[k] for k in np.flatnonzero(self._is_readout)[: MAX_TYPES // 2]]
        self._shown_types = list(dict.fromkeys([*sorted(read), *(name for name, _ in self._ranked)]))[:MAX_TYPES]

        # Cells that are read come first, and driven ones take at most half of the rows.
        by_rate = np.argsort(-self._hz, kind="stable")
        surplus = by_rate[self._is_driven[by_rate]][MAX_ROWS // 2 :]
        chosen = np.lexsort((-self._hz, np.isin(np.arange(len(rates)), surplus), ~self._is_readout))[:MAX_ROWS]
        self._rows = sorted(chosen, key=lambda k: (bool(self._is_readout[k]), not self._is_driven[k], self._types[k]))
        self._bin, self._rate_bin = -(-self._end // MAX_BINS), -(-self._end // RATE_BINS)
        self._count(run)

    def _count(self, run: Run) -> None:
        row_of = np.full(len(self._ids), len(self._rows))
        row_of[self._rows] = np.arange(len(self._rows))
        places = {name: k for k, name in enumerate(self._shown_types)}
        type_of = np.array([places.get(name, len(places)) for name in self._types], int)
        self._raster = np.zeros((len(self._rows) + 1, -(-self._end // self._bin)), np.int64)
        self._by_type = np.zeros((len(places) + 1, -(-self._end // self._rate_bin)), np.int64)
        for batch in run.batches("spikes"):
            ids, which = distinct(batch["neuron_id"])
            cells = np.searchsorted(self._ids, ids)[which]
            for counts, rows, width in ((self._raster, row_of, self._bin), (self._by_type, type_of, self._rate_bin)):
                np.add.at(counts.ravel(), rows[cells] * counts.shape[1] + batch["tick"] // width, 1)

    def raster(self) -> Figure:
        names, bin_s = [self._types[k] for k in self._rows], self._bin * self._clock.tick_s
        largest = [name for name, _ in Counter(names).most_common(14)]
        middles = sorted(
            (float(np.median([k for k, each in enumerate(names) if each == name])), name)
            for name in largest
            if names.count(name) > len(names) / 40
        )
        counts = self._raster[:-1].clip(max=65535)
        heatmap = {
            "type": "heatmap",
            "z": packed(counts, "u2"),
            "x0": bin_s / 2,
            "dx": bin_s,
            "y": [text(f"{name} {self._ids[k]}") for name, k in zip(names, self._rows, strict=True)],
            "zmax": max(float(np.quantile(counts[counts > 0], 0.9)), 1) if counts.any() else 1,
            "zmin": 0,
            "colorscale": [[0, "#fff"], [1, "#14213d"]],
            "showscale": False,
            "hovertemplate": "%{y}<br>%{x:.3f} s: %{z} spikes<extra></extra>",
        }
        thinned = f"Thinned to {len(names)} of the {len(self._ids):,} cells that fired, the most active first. " * (
            len(names) < len(self._ids)
        )
        over = f" over {self._trials} trials" if self._trials > 1 else ""
        note = f"{thinned}Spikes are counted in bins of {self._clock.format(self._bin)}{over}."
        ticks = {
            "type": "category",
            "tickvals": [row for row, _ in middles],
            "ticktext": [text(name) for _, name in middles],
            "autorange": "reversed",
        }
        return figure(
            "Spike raster", [heatmap] if names else [], "time (s)", "", timed=True, note=note, height=460, yaxis=ticks
        )

    def rates_by_type(self) -> Figure:
        edges = np.minimum(np.arange(self._by_type.shape[1] + 1) * self._rate_bin, self._end) * self._clock.tick_s
        series = {
            name: self._by_type[k] / (np.diff(edges) * self._sizes[name] * self._trials)
            for k, name in enumerate(self._shown_types)
        }
        return lines("Rates by cell type", (edges[:-1] + edges[1:]) / 2, series, "Hz per cell that fired")

    def ranked_cells(self) -> Figure:
        top = [k for k in np.argsort(-self._hz, kind="stable") if not self._is_driven[k]][:40]
        bars = {
            "type": "bar",
            "x": [text(f"{self._types[k]} {self._ids[k]}") for k in top],
            "y": self._hz[top].tolist(),
            "error_y": {"array": np.nan_to_num(as_numpy(self._rates["rate_sd_hz"])[top]).tolist(), "thickness": 1},
        }
        note = "The most active cells that were not driven, with the standard deviation over trials."
        return figure(
            "Ranked rates", [bars], "", "Hz", note=note, height=480, xaxis={"type": "category", "automargin": True}
        )

    def most_active_types(self) -> dict[str, Any]:
        rows = [(name, self._sizes[name], total / self._sizes[name], total) for name, total in self._ranked[:20]]
        return {
            "title": "Most active cell types",
            "header": ("type", "cells that fired", "Hz each", "spikes/s"),
            "rows": rows,
        }
