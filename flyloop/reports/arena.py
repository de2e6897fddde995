"""A fly's path and poses from above, and what its eyes saw."""

import base64
from typing import Any

import numpy as np

from flyloop.base.errors import FlyloopError
from flyloop.runs.replay import Replay
from flyloop.runs.results import Run

from .figures import MAX_POINTS, Figure, figure, packed, text

MAX_EYE_FRAMES = 200


def _even_rows(n: int) -> np.ndarray:
    return np.unique(np.linspace(0, n - 1, min(n, MAX_POINTS)).round().astype(int))


def _things(signals: dict[str, np.ndarray]) -> list[str]:
    return [
        name.removesuffix("_x_mm")
        for name in signals
        if name.endswith("_x_mm") and name.replace("_x_mm", "_y_mm") in signals
    ]


def arena(runs: list[tuple[Run, str]]) -> Figure:
    """Paths from above. The last trace is left for the slider to move."""
    traces, shapes = [], []
    for run, label in runs:
        signals = run.arrays("signals")
        rows = _even_rows(len(signals["tick"]))
        for prefix, name in [("", label), *((f"{thing}_", thing) for thing in _things(signals))]:
            path = {axis: packed(signals[f"{prefix}{axis}_mm"][rows]) for axis in "xy"}
            style = {"line": {"color": "#999", "dash": "dot"}, "showlegend": run is runs[0][0]} if prefix else {}
            traces.append({"name": text(name), "mode": "lines", **path, **style})
    for outline in runs[0][0].manifest["scene"] or ():
        if "line" in outline:
            shapes.append({"type": "line", **dict(zip(("x0", "y0", "x1", "y1"), outline["line"], strict=True))})
        else:
            x, y, r = outline["circle"]
            shapes.append(
                {
                    "type": "circle",
                    "x0": x - r,
                    "y0": y - r,
                    "x1": x + r,
                    "y1": y + r,
                    "fillcolor": "#0002",
                    "line": {"width": 0},
                }
            )
    traces.append({"mode": "markers", "x": [], "y": [], "showlegend": False, "hoverinfo": "skip"})
    return figure(
        "The arena from above", traces, "x (mm)", "y (mm)", height=440, shapes=shapes, yaxis={"scaleanchor": "x"}
    )


def poses(times_s: np.ndarray, signals: dict[str, np.ndarray]) -> dict[str, list]:
    rows, prefixes = _even_rows(len(times_s)), ["", *(f"{thing}_" for thing in _things(signals))]
    places = {axis: np.column_stack([signals[f"{prefix}{axis}_mm"][rows] for prefix in prefixes]) for axis in "xy"}
    columns = places | {"times": times_s[rows], "heading": np.degrees(signals["heading_rad"][rows])}
    return {name: np.nan_to_num(values).round(3).tolist() for name, values in columns.items()}


def eye_frames(run: Run) -> dict[str, Any] | None:
    try:
        replay = Replay(run)
    except FlyloopError as error:
        return {"note": f"Not shown: {error}"}
    eyes = {
        name: signal.directions_rad for name, signal in replay.body.signals.items() if signal.directions_rad is not None
    }
    if not eyes:
        return None
    step = max(run.clock.at_least("10ms"), -(-run.manifest["tick"] // MAX_EYE_FRAMES))
    frames = [[replay.body.observe(name) for name in eyes] for _ in replay.at(range(0, run.manifest["tick"] + 1, step))]
    return {
        "angles": [np.degrees(angles).round(1).tolist() for angles in eyes.values()],
        "frames": base64.b64encode((np.array(frames) * 255).astype(np.uint8).tobytes()).decode(),
        "step_s": step * run.clock.tick_s,
        "note": f"Left and right eye, one frame every {run.clock.format(step)}. Straight ahead is in the middle.",
    }
