"""The pages that compare: several runs side by side, and a sweep."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from flyloop.base.errors import UnavailableError
from flyloop.runs.differences import measures_of
from flyloop.runs.results import Run
from flyloop.runs.sweep import Sweep
from flyloop.studies.measures import gathered

from .activity import Activity
from .arena import arena
from .figures import Figure, extremes, figure, packed, text
from .single import alerts

MAX_TABLE_ROWS, MAX_CONDITIONS, MAX_RASTERS = 500, 200, 4


def side_by_side_page(runs: list[Run]) -> dict[str, Any]:
    names = [run.folder.name for run in runs]
    labelled = list(
        zip(runs, names if len(set(names)) == len(names) else (str(run.folder) for run in runs), strict=True)
    )
    rows = [
        {
            "run": name,
            "graph": run.manifest["graph"]["name"] + (" (synthetic)" if run.manifest["graph"]["synthetic"] else ""),
            "seed": run.manifest["seed"],
            "control": run.manifest["experiment"].get("control"),
        }
        | run.summary
        for run, name in labelled
    ]
    series = {name: run.arrays("signals") for run, name in labelled if run.manifest["kind"] == "loop"}
    tick_s = {name: run.clock.tick_s for run, name in labelled}
    shared = [
        signal
        for signal in next(iter(series.values()), ())
        if signal != "tick" and all(signal in each for each in series.values())
    ]
    figures = (
        [arena([(run, name) for run, name in labelled if name in series])] if {"x_mm", "y_mm"} <= set(shared) else []
    )
    for signal in [name for name in shared if not name.endswith(("x_mm", "y_mm"))][:12]:
        traces = []
        for name, columns in series.items():
            picked = extremes(columns[signal], max(20_000 // len(series), 8) if len(series) > 13 else 1500)
            traces.append(
                {
                    "name": text(name),
                    "mode": "lines",
                    "x": packed(columns["tick"][picked] * tick_s[name]),
                    "y": packed(columns[signal][picked]),
                }
            )
        figures.append(figure(signal, traces, "time (s)", signal, note="Long series are thinned to their extremes."))
    figures += [Activity(run).raster() | {"title": f"Spike raster of {name}"} for run, name in labelled[:MAX_RASTERS]]
    found = [f"{name}: {alert}" for run, name in labelled for alert in alerts(run.manifest)]
    return {
        "title": f"{len(runs)} runs side by side",
        "alerts": found,
        "figures": figures,
        "tables": [_table("Summaries", rows)],
    }


def sweep_page(folder: Path) -> dict[str, Any]:
    if not (folder / "results.parquet").exists():
        raise UnavailableError(f"the sweep in {folder} is not finished. Start it again to do what is missing.")
    index, rows = Sweep(folder).index, Sweep(folder).results.to_pylist()
    keys = [key for key in index["grid"] if key != "seed"]
    done = [row for row in rows if row["status"] == "completed"]
    dose = next(
        (
            key
            for key in keys
            if len(index["grid"][key]) > 2 and all(type(v) in (int, float) for v in index["grid"][key])
        ),
        None,
    )
    figures = [
        _by_condition(done, measure, keys, dose, full_turn=index.get("angles", {}).get(measure))
        for measure in measures_of(done, index["grid"])
        if measure != "ignited"
    ]
    tables = (
        [_table("Paired differences from the baseline, with 95% intervals", Sweep(folder).differences.to_pylist())]
        if index["baseline"]
        else []
    )
    found = [f"{len(rows) - len(done)} of {len(rows)} jobs failed."] * (len(done) < len(rows))
    return {
        "title": f"Sweep of {index['name']}",
        "alerts": found + [note for note in Sweep(folder).notes if "SHA-256" not in note],
        "figures": figures[2:] + figures[:2],  # the study's own measures first
        "tables": [*tables, _table("Jobs", [{k: v for k, v in row.items() if k != "results_digest"} for row in rows])],
        "blocks": {"Grid and experiment": json.dumps(index, indent=1)[:200_000]},
    }


def _by_condition(rows: list[dict], measure: str, keys: list[str], dose: str | None, full_turn: float | None) -> Figure:
    """A dose-response curve for each condition where one key is numeric, and else the conditions side by side."""
    groups: dict[str, list[dict]] = defaultdict(list)
    for row in rows:
        if row.get(measure) is not None:
            groups[
                ", ".join(f"{key}={'none' if row[key] is None else row[key]}" for key in keys if key != dose) or "all"
            ].append(row)
    traces: list[dict] = []
    for name, members in list(groups.items())[:MAX_CONDITIONS]:
        values = np.array([row[measure] for row in members], float)
        if dose:
            doses, places = np.unique([row[dose] for row in members], return_inverse=True)
            mean, spread = np.array([_mean_and_sd(values[places == k], full_turn) for k in range(len(doses))]).T
            traces.append(
                {"name": text(name), "x": packed(doses), "y": packed(mean), "error_y": {"array": packed(spread)}}
            )
        else:
            traces.append(
                {
                    "type": "box",
                    "name": text(name),
                    "y": packed(gathered(values, full_turn) if full_turn else values),
                    "boxpoints": "all" if len(rows) < 2000 else False,
                    "pointpos": 0,
                }
            )
    note = "The mean and the sample's standard deviation over seeds." if dose else "One point for each seed."
    note += f" The first {MAX_CONDITIONS} of {len(groups):,} conditions." * (len(groups) > MAX_CONDITIONS)
    return figure(
        measure,
        traces,
        dose or "",
        measure,
        note=note,
        showlegend=bool(dose) and len(groups) > 1,
        xaxis={"automargin": True},
    )


def _mean_and_sd(values: np.ndarray, full_turn: float | None) -> tuple[float, float]:
    """A single value has no standard deviation."""
    values = gathered(values, full_turn) if full_turn else values
    return values.mean(), values.std(ddof=1) if len(values) > 1 else np.nan


def _table(title: str, rows: list[dict]) -> dict[str, Any]:
    header = list(dict.fromkeys(name for row in rows for name in row))
    title += f" (the first {MAX_TABLE_ROWS} of {len(rows):,})" * (len(rows) > MAX_TABLE_ROWS)
    return {
        "title": title,
        "header": header,
        "rows": [[row.get(name) for name in header] for row in rows[:MAX_TABLE_ROWS]],
    }
