"""The page of one run."""

import json
from typing import Any

import numpy as np

from flyloop.runs.results import Run

from .activity import Activity
from .arena import arena, eye_frames, poses
from .figures import extremes, lines


def run_page(run: Run) -> dict[str, Any]:
    manifest, activity = run.manifest, Activity(run)
    graph, study = manifest["graph"], manifest["experiment"]
    facts = {
        "status": manifest["status"],
        "connectome": f"{graph['name']}{' (synthetic)' * graph['synthetic']}: {graph['neurons']:,} neurons, "
        f"{graph['edges']:,} edges",
        "graph hash": graph["hash"],
        "model": manifest["semantics"],
        "backend": manifest["backend"],
        **{key: study[key] for key in ("tick", "seed", "duration", "control", "trials") if study.get(key) is not None},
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
        "duration_s": manifest["tick"] * run.clock.tick_s,
    }
    if manifest["kind"] != "loop":
        return page | {"figures": [activity.ranked_cells(), *page["figures"]], "duration_s": None}
    signals, (commands, n_changes) = run.arrays("signals"), _commands(run)
    times_s = signals.pop("tick") * run.clock.tick_s
    page["figures"].append(
        lines("Commands", commands.pop("tick") * run.clock.tick_s, commands, "", steps=True, n_rows=n_changes)
    )
    if {"x_mm", "y_mm", "heading_rad"} <= signals.keys():
        page |= {"arena": arena([(run, "fly")]), "poses": poses(times_s, signals), "eyes": eye_frames(run)}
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
