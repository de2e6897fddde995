"""Figures as Plotly's JSON, thinned so that a page stays small whatever the run's size."""

import base64
import html
from collections.abc import Mapping
from typing import Any

import numpy as np

MAX_POINTS = 1500
Figure = dict[str, Any]


def text(value: object) -> str:
    """Plotly reads tags in its labels, and users' names must stay text."""
    return html.escape(str(value), quote=False)


def packed(values: np.ndarray, dtype: str = "f4") -> dict[str, str]:
    with np.errstate(over="ignore"):  # a run that diverged has values that no plot can show
        array = np.ascontiguousarray(values, f"<{dtype}")
    return {"dtype": dtype, "bdata": base64.b64encode(array.data).decode(), "shape": ",".join(map(str, array.shape))}


def figure(
    title: str, traces: list[dict], x: str, y: str, *, timed: bool = False, note: str = "", **layout: Any
) -> Figure:
    """`timed` figures have seconds along x, and get the slider's cursor."""
    axes = {
        "xaxis": {"title": {"text": text(x)}} | layout.pop("xaxis", {}),
        "yaxis": {"title": {"text": text(y)}} | layout.pop("yaxis", {}),
    }
    return {"title": title, "note": note, "timed": timed, "data": traces, "layout": axes | layout}


def extremes(values: np.ndarray, most: int = MAX_POINTS) -> np.ndarray:
    """At most that many rows: the lowest and the highest of each stretch, so that no peak is lost."""
    if len(values) <= most:
        return np.arange(len(values))
    size = -(-len(values) // (most // 2 - 1))
    stretches = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    picked = np.r_[stretches.argmin(1), stretches.argmax(1)] + np.tile(np.arange(len(stretches)) * size, 2)
    return np.unique(np.r_[0, picked, len(values) - 1].clip(max=len(values) - 1))


def lines(
    title: str,
    times_s: np.ndarray,
    series: Mapping[str, np.ndarray],
    y: str,
    *,
    steps: bool = False,
    most: int = 24,
    n_rows: int = 0,
) -> Figure:
    traces = []
    for name, values in list(series.items())[:most]:
        rows = extremes(values)
        traces.append(
            {
                "name": text(name),
                "x": packed(times_s[rows]),
                "y": packed(values[rows]),
                "mode": "lines",
                "line": {"shape": "hv" if steps else "linear", "width": 1.5},
            }
        )
    notes = [f"Thinned from {n_rows or len(times_s):,} rows to the extremes of each stretch."] * (
        len(times_s) > MAX_POINTS
    )
    notes += [f"The first {most} of {len(series):,} columns."] * (len(series) > most)
    return figure(title, traces, "time (s)", y, timed=True, note=" ".join(notes), showlegend=True)
