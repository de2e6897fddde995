"""A fly's path and poses from above, and what its eyes saw."""

import base64
from typing import Any

import numpy as np

from flyloop.base.errors import FlyloopError
from flyloop.runs.replay import Replay
from flyloop.runs.results import Run

from .figures import MAX_POINTS, Figure, divided_up, figure, packed, text

_MAX_EYE_FRAMES = 200


def is_position(signal: str) -> bool:
    """Whether `signal` is a coordinate, which the arena shows and so needs no figure of its own."""
    return signal.endswith(("x_mm", "y_mm"))


def _even_rows(n_rows: int) -> np.ndarray:
    return np.unique(np.linspace(0, n_rows - 1, min(n_rows, MAX_POINTS)).round().astype(int))


def _objects(signals: dict[str, np.ndarray]) -> list[str]:
    """The names of the objects whose positions are among the `signals`."""
    with_x = [name for name in signals if name.endswith("_x_mm")]
    return [name.removesuffix("_x_mm") for name in with_x if name.replace("_x_mm", "_y_mm") in signals]


def _path(name: str, x_mm: np.ndarray, y_mm: np.ndarray) -> dict[str, Any]:
    rows = _even_rows(len(x_mm))
    return {"name": text(name), "mode": "lines", "x": packed(x_mm[rows]), "y": packed(y_mm[rows])}


def _shape(outline: dict[str, Any]) -> dict[str, Any]:
    """An `outline` of a body's scene, as Plotly's shape."""
    if "line" in outline:
        x0, y0, x1, y1 = outline["line"]
        return {"type": "line", "x0": x0, "y0": y0, "x1": x1, "y1": y1}
    x, y, radius = outline["circle"]
    corners = {"x0": x - radius, "y0": y - radius, "x1": x + radius, "y1": y + radius}
    return {"type": "circle", **corners, "fillcolor": "#0002", "line": {"width": 0}}


def arena(runs: list[tuple[Run, str]]) -> Figure:
    """The paths of the flies and objects in `runs`, each of which comes with a label, in the scene of the first."""
    first_run, _ = runs[0]
    traces = []
    for run, label in runs:
        signals = run.arrays("signals")
        traces.append(_path(label, signals["x_mm"], signals["y_mm"]))
        dotted = {"line": {"color": "#999", "dash": "dot"}, "showlegend": run is first_run}
        for name in _objects(signals):
            traces.append(_path(name, signals[f"{name}_x_mm"], signals[f"{name}_y_mm"]) | dotted)
    # The page's slider moves the last trace.
    traces.append({"mode": "markers", "x": [], "y": [], "showlegend": False, "hoverinfo": "skip"})
    shapes = [_shape(outline) for outline in first_run.manifest["scene"] or ()]
    return figure(
        "The arena from above", traces, "x (mm)", "y (mm)", height=440, shapes=shapes, yaxis={"scaleanchor": "x"}
    )


def poses(times_s: np.ndarray, signals: dict[str, np.ndarray]) -> dict[str, list]:
    """For the slider: where `signals` put the fly, and then each object, at some of their `times_s`."""
    rows = _even_rows(len(times_s))
    prefixes = ["", *(f"{name}_" for name in _objects(signals))]
    columns = {
        "x": np.column_stack([signals[f"{prefix}x_mm"][rows] for prefix in prefixes]),
        "y": np.column_stack([signals[f"{prefix}y_mm"][rows] for prefix in prefixes]),
        "times": times_s[rows],
        "heading": np.degrees(signals["heading_rad"][rows]),
    }
    return {name: np.nan_to_num(values).round(3).tolist() for name, values in columns.items()}


def eye_frames(run: Run) -> dict[str, Any] | None:
    """What the eyes saw during `run`, from a replay of its body. It is None for a body without eyes."""
    try:
        replay = Replay(run)
    except FlyloopError as error:
        return {"note": f"Not shown: {error}"}
    signals = replay.body.signals
    eyes = {name: signal.directions_rad for name, signal in signals.items() if signal.directions_rad is not None}
    if not eyes:
        return None
    end = run.manifest["tick"]
    step = max(run.clock.at_least("10ms"), divided_up(end, _MAX_EYE_FRAMES))
    frames = []
    for _ in replay.at(range(0, end + 1, step)):
        frames.append([replay.body.observe(name) for name in eyes])
    grey_levels = (np.array(frames) * 255).astype(np.uint8)
    return {
        "angles": [np.degrees(directions_rad).round(1).tolist() for directions_rad in eyes.values()],
        "frames": base64.b64encode(grey_levels.tobytes()).decode(),
        "step_s": step * run.clock.tick_s,
        "note": f"Left and right eye, one frame every {run.clock.format(step)}. Straight ahead is in the middle.",
    }
