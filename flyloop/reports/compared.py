"""The pages that compare: several runs side by side, and a sweep."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from flyloop.base.errors import UnavailableError
from flyloop.runs.differences import measures_of
from flyloop.runs.results import Run
from flyloop.runs.sweep_results import Sweep
from flyloop.studies.measures import gathered

from .activity import Activity
from .arena import arena, is_position
from .figures import MAX_POINTS, Figure, extremes, figure, packed, text
from .single import MAX_BLOCK_CHARACTERS, alerts, graph_name

_MAX_TABLE_ROWS = 500
_MAX_CONDITIONS = 200
_MAX_RASTERS = 4
_MAX_SIGNALS = 12
_MAX_POINTS_IN_A_FIGURE = 20_000
_MAX_JOBS_WITH_POINTS = 2000
_N_COMMON_MEASURES = 2  # every summary starts with spikes and active_cells


def side_by_side_page(runs: list[Run]) -> dict[str, Any]:
    """The content of the page that compares `runs`."""
    labels = [run.folder.name for run in runs]
    if len(set(labels)) < len(labels):
        labels = [str(run.folder) for run in runs]
    labelled = list(zip(runs, labels, strict=True))
    figures = _signal_figures([(run, label) for run, label in labelled if run.manifest["kind"] == "loop"])
    for run, label in labelled[:_MAX_RASTERS]:
        figures.append(Activity(run).raster() | {"title": f"Spike raster of {label}"})
    return {
        "title": f"{len(runs)} runs side by side",
        "alerts": [f"{label}: {alert}" for run, label in labelled for alert in alerts(run.manifest)],
        "figures": figures,
        "tables": [_table("Summaries", [_summary_row(run, label) for run, label in labelled])],
    }


def _summary_row(run: Run, label: str) -> dict[str, Any]:
    return {
        "run": label,
        "graph": graph_name(run.manifest["graph"]),
        "seed": run.manifest["seed"],
        "control": run.manifest["experiment"].get("control"),
        **run.summary,
    }


def _signal_figures(loops: list[tuple[Run, str]]) -> list[Figure]:
    """The arena, and a figure for each other signal that all of the labelled closed `loops` have recorded."""
    if not loops:
        return []
    recorded = {label: run.arrays("signals") for run, label in loops}
    tick_s = {label: run.clock.tick_s for run, label in loops}
    first, *others = recorded.values()
    shared = [signal for signal in first if signal != "tick" and all(signal in other for other in others)]
    figures = []
    if "x_mm" in shared and "y_mm" in shared:
        figures.append(arena(loops))
    points_per_run = min(max(_MAX_POINTS_IN_A_FIGURE // len(recorded), 8), MAX_POINTS)
    plotted = [signal for signal in shared if not is_position(signal)]
    for signal in plotted[:_MAX_SIGNALS]:
        traces = []
        for label, columns in recorded.items():
            rows = extremes(columns[signal], points_per_run)
            times_s = columns["tick"][rows] * tick_s[label]
            values = columns[signal][rows]
            traces.append({"name": text(label), "mode": "lines", "x": packed(times_s), "y": packed(values)})
        figures.append(figure(signal, traces, "time (s)", signal, note="Long series are thinned to their extremes."))
    return figures


def sweep_page(folder: Path) -> dict[str, Any]:
    """The content of the page of the sweep in `folder`."""
    if not (folder / "results.parquet").exists():
        raise UnavailableError(f"the sweep in {folder} is not finished. Start it again to do what is missing.")
    sweep = Sweep(folder)
    index = sweep.index
    jobs = sweep.results.to_pylist()
    completed = [job for job in jobs if job["status"] == "completed"]

    keys = [key for key in index["grid"] if key != "seed"]
    dose = next((key for key in keys if _is_dose(index["grid"][key])), None)
    figures = [
        _by_condition(completed, measure, keys, dose, full_turn=index.get("angles", {}).get(measure))
        for measure in measures_of(completed, index["grid"])
        if measure != "ignited"
    ]

    tables = []
    if index["baseline"]:
        tables.append(_table("Paired differences from the baseline, with 95% intervals", sweep.differences.to_pylist()))
    for job in jobs:
        job.pop("results_digest", None)
    tables.append(_table("Jobs", jobs))

    found = []
    if len(completed) < len(jobs):
        found.append(f"{len(jobs) - len(completed)} of {len(jobs)} jobs failed.")
    found += [note for note in sweep.notes if "SHA-256" not in note]
    return {
        "title": f"Sweep of {index['name']}",
        "alerts": found,
        "figures": figures[_N_COMMON_MEASURES:] + figures[:_N_COMMON_MEASURES],  # the study's own measures first
        "tables": tables,
        "blocks": {"Grid and experiment": json.dumps(index, indent=1)[:MAX_BLOCK_CHARACTERS]},
    }


def _is_dose(values: list) -> bool:
    """Whether an axis of the grid with these `values` can be the x axis of a curve."""
    return len(values) > 2 and all(type(value) in (int, float) for value in values)


def _by_condition(jobs: list[dict], measure: str, keys: list[str], dose: str | None, full_turn: float | None) -> Figure:
    """A dose-response curve for each condition if one key is a `dose`, and else the conditions side by side."""
    other_keys = [key for key in keys if key != dose]
    conditions: dict[str, list[dict]] = defaultdict(list)
    for job in jobs:
        if job.get(measure) is not None:
            conditions[_condition_name(job, other_keys)].append(job)

    traces = []
    for name, members in list(conditions.items())[:_MAX_CONDITIONS]:
        values = np.array([job[measure] for job in members], float)
        if dose:
            traces.append(_curve(name, [job[dose] for job in members], values, full_turn))
        else:
            traces.append(_box(name, values, full_turn, shows_points=len(jobs) < _MAX_JOBS_WITH_POINTS))

    note = "The mean and the sample's standard deviation over seeds." if dose else "One point for each seed."
    if len(conditions) > _MAX_CONDITIONS:
        note += f" The first {_MAX_CONDITIONS} of {len(conditions):,} conditions."
    has_legend = bool(dose) and len(conditions) > 1
    return figure(measure, traces, dose or "", measure, note=note, showlegend=has_legend, xaxis={"automargin": True})


def _condition_name(job: dict, keys: list[str]) -> str:
    settings = []
    for key in keys:
        value = "none" if job[key] is None else job[key]
        settings.append(f"{key}={value}")
    return ", ".join(settings) or "all"


def _curve(name: str, dose_of_job: list[float], values: np.ndarray, full_turn: float | None) -> dict[str, Any]:
    doses, places = np.unique(dose_of_job, return_inverse=True)
    means, sds = np.array([_mean_and_sd(values[places == place], full_turn) for place in range(len(doses))]).T
    return {"name": text(name), "x": packed(doses), "y": packed(means), "error_y": {"array": packed(sds)}}


def _box(name: str, values: np.ndarray, full_turn: float | None, *, shows_points: bool) -> dict[str, Any]:
    if full_turn:
        values = gathered(values, full_turn)
    points = "all" if shows_points else False
    return {"type": "box", "name": text(name), "y": packed(values), "boxpoints": points, "pointpos": 0}


def _mean_and_sd(values: np.ndarray, full_turn: float | None) -> tuple[float, float]:
    if full_turn:
        values = gathered(values, full_turn)
    sd = values.std(ddof=1) if len(values) > 1 else np.nan
    return values.mean(), sd


def _table(title: str, rows: list[dict]) -> dict[str, Any]:
    header = list(dict.fromkeys(name for row in rows for name in row))
    if len(rows) > _MAX_TABLE_ROWS:
        title += f" (the first {_MAX_TABLE_ROWS} of {len(rows):,})"
    values = [[row.get(name) for name in header] for row in rows[:_MAX_TABLE_ROWS]]
    return {"title": title, "header": header, "rows": values}
