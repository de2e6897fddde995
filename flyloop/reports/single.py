"""The page of one run."""

import base64
import json
from typing import Any

import numpy as np

from ..clock import TICK_S
from ..errors import FlyloopError
from ..runs.replay import Replay
from ..runs.results import Run
from .activity import Activity
from .figures import MAX_POINTS, Figure, extremes, figure, lines, packed, text

MAX_EYE_FRAMES = 200


def run_page(run: Run) -> dict[str, Any]:
    manifest, activity = run.manifest, Activity(run)
    graph, study = manifest["graph"], manifest["experiment"]
    facts = {
        "status": manifest["status"],
        "connectome": f"{graph['name']}{' (synthetic)' * graph['synthetic']}: {graph['neurons']:,} neurons, "
        f"{graph['edges']:,} edges",
        "graph hash": graph["hash"],
        "model": manifest["semantics"],
        **{
            key: study[key]
            for key in ("backend", "seed", "duration", "control", "trials")
            if study.get(key) is not None
        },
        "results digest": manifest["results_digest"],
        **manifest["versions"],
    }
    page = {
        "title": f"{study['name']} on {graph['name']}",
        "alerts": alerts(manifest),
        "summary": manifest["summary"],
        "figures": [activity.raster(), activity.rates_by_type()],
        "tables": [activity.most_active_types(), {"title": "Provenance", "rows": list(facts.items())}],
        "lists": {title: manifest.get(title.lower()) for title in ("Wiring", "Engineered", "Notes")},
        "blocks": {
            "Schedule": manifest.get("schedule"),
            "Experiment": json.dumps(study, indent=1, ensure_ascii=False)[:200_000],
        },
        "duration_s": manifest["tick"] * TICK_S,
    }
    if manifest["kind"] != "loop":
        return page | {"figures": [activity.ranked_cells(), *page["figures"]], "duration_s": None}
    signals, (commands, n_changes) = run.arrays("signals"), _commands(run)
    times_s = signals.pop("tick") * TICK_S
    page["figures"].append(lines("Commands", commands.pop("tick") * TICK_S, commands, "", steps=True, n_rows=n_changes))
    if {"x_mm", "y_mm", "heading_rad"} <= signals.keys():
        page |= {"arena": arena([(run, "fly")]), "poses": _poses(times_s, signals), "eyes": _eyes(run)}
        signals = {name: values for name, values in signals.items() if not name.endswith(("x_mm", "y_mm"))}
    for unit in dict.fromkeys(map(_unit, signals)):
        group = {name: values for name, values in signals.items() if _unit(name) == unit}
        page["figures"].append(lines(f"Signals in {unit}" if unit else "Signals", times_s, group, unit))
    return page


def _commands(run: Run) -> tuple[dict[str, np.ndarray], int]:
    """Thinned as they are read, since there may be a row for every millisecond; and how many rows there were."""
    pieces, n_rows = [], 0
    for batch in run.batches("commands"):
        rows = np.unique(np.concatenate([extremes(values) for values in batch.values()]))
        pieces.append({name: values[rows] for name, values in batch.items()})
        n_rows += len(batch["tick"])
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}, n_rows


def _unit(signal: str) -> str:
    return next((unit for unit in ("mm", "rad") if signal.endswith(f"_{unit}")), "")


def alerts(manifest: dict[str, Any]) -> list[str]:
    """What a user must not miss."""
    found = [f"The run failed: {manifest['error']}"] if manifest.get("error") else []
    if manifest["summary"].get("ignited"):
        after = manifest["afterglow"]
        trials = f" in {after['trials']} of {manifest['experiment']['trials']} trials" if "trials" in after else ""
        found.append(
            f"Activity has ignited{trials}: from 150 to 200 ms after all input ended, {after['cells']:,} cells "
            f"still fired {after['spikes']:,} spikes. Rates then say little about the stimulus."
        )
    return found + ([manifest["no_checkpoint"]] if "no_checkpoint" in manifest else [])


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


def _poses(times_s: np.ndarray, signals: dict[str, np.ndarray]) -> dict[str, list]:
    rows, prefixes = _even_rows(len(times_s)), ["", *(f"{thing}_" for thing in _things(signals))]
    places = {axis: np.column_stack([signals[f"{prefix}{axis}_mm"][rows] for prefix in prefixes]) for axis in "xy"}
    columns = places | {"times": times_s[rows], "heading": np.degrees(signals["heading_rad"][rows])}
    return {name: np.nan_to_num(values).round(3).tolist() for name, values in columns.items()}


def _eyes(run: Run) -> dict[str, Any] | None:
    try:
        replay = Replay(run)
    except FlyloopError as error:
        return {"note": f"Not shown: {error}"}
    eyes = {
        name: signal.directions_rad for name, signal in replay.body.signals.items() if signal.directions_rad is not None
    }
    if not eyes:
        return None
    step = max(100, -(-run.manifest["tick"] // MAX_EYE_FRAMES))
    frames = [[replay.body.observe(name) for name in eyes] for _ in replay.at(range(0, run.manifest["tick"] + 1, step))]
    return {
        "angles": [np.degrees(angles).round(1).tolist() for angles in eyes.values()],
        "frames": base64.b64encode((np.array(frames) * 255).astype(np.uint8).tobytes()).decode(),
        "step_s": step * TICK_S,
        "note": f"Left and right eye, one frame every {step * TICK_S * 1e3:g} ms. Straight ahead is in the middle.",
    }
