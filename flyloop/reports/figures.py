"""Figures as Plotly's JSON, thinned so that a page stays small whatever the run's size."""

import base64
import html
from collections.abc import Mapping
from typing import Any

import numpy as np

MAX_POINTS = 1500
_MAX_LINES = 24
Figure = dict[str, Any]


def divided_up(total: int, size: int) -> int:
    """The quotient of `total` and `size`, rounded up."""
    return (total + size - 1) // size


def text(value: object) -> str:
    """`value` as a label. Plotly reads tags in its labels, and users' names must stay text."""
    return html.escape(str(value), quote=False)


def packed(values: np.ndarray, dtype: str = "f4") -> dict[str, str]:
    """`values` in Plotly's binary form, as numbers of the NumPy type `dtype`."""
    with np.errstate(over="ignore"):  # a run that diverged has values that no plot can show
        array = np.ascontiguousarray(values, f"<{dtype}")
    return {"dtype": dtype, "bdata": base64.b64encode(array.data).decode(), "shape": ",".join(map(str, array.shape))}


def figure(
    title: str, traces: list[dict], x_label: str, y_label: str, *, timed: bool = False, note: str = "", **layout: Any
) -> Figure:
    """A figure as the page's script takes it.

    Args:
        title: Its heading.
        traces: Plotly's traces.
        x_label: The title of the horizontal axis.
        y_label: The title of the vertical axis.
        timed: Whether x is the run's time in seconds. The figure then gets the slider's cursor.
        note: Its caption.
        layout: Further keys of Plotly's layout.
    """
    axes = {
        "xaxis": {"title": {"text": text(x_label)}} | layout.pop("xaxis", {}),
        "yaxis": {"title": {"text": text(y_label)}} | layout.pop("yaxis", {}),
    }
    return {"title": title, "note": note, "timed": timed, "data": traces, "layout": axes | layout}


def extremes(values: np.ndarray, most: int = MAX_POINTS) -> np.ndarray:
    """Up to `most` indices into `values`: the ends, and each stretch's lowest and highest, so that no peak is lost."""
    if len(values) <= most:
        return np.arange(len(values))
    last = len(values) - 1
    size = divided_up(len(values), most // 2 - 1)
    n_missing = -len(values) % size
    stretches = np.pad(values, (0, n_missing), "edge").reshape(-1, size)
    starts = np.arange(len(stretches)) * size
    lowest = starts + stretches.argmin(axis=1)
    highest = starts + stretches.argmax(axis=1)
    return np.unique(np.r_[0, lowest, highest, last].clip(max=last))


def lines(
    title: str,
    times_s: np.ndarray,
    series: Mapping[str, np.ndarray],
    y_label: str,
    *,
    steps: bool = False,
    n_rows: int = 0,
) -> Figure:
    """A figure of lines over time.

    Args:
        title: Its heading.
        times_s: The time of each row.
        series: The values of each line, by name.
        y_label: The title of the vertical axis.
        steps: Whether each value holds until the next.
        n_rows: How many rows were recorded, if they have been thinned already.
    """
    traces = []
    for name, values in list(series.items())[:_MAX_LINES]:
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
    notes = []
    if len(times_s) > MAX_POINTS:
        notes.append(f"Thinned from {n_rows or len(times_s):,} rows to the extremes of each stretch.")
    if len(series) > _MAX_LINES:
        notes.append(f"The first {_MAX_LINES} of {len(series):,} columns.")
    return figure(title, traces, "time (s)", y_label, timed=True, note=" ".join(notes), showlegend=True)
