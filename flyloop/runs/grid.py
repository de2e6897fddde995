"""A sweep's grid: its axes, its baseline, and the study at each of its points."""

import itertools
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from flyloop.base.conversion import as_stated
from flyloop.base.errors import InputError, unknown
from flyloop.connectomes.selection import Selection, SelectionLike
from flyloop.studies.study import Study

MAX_JOBS = 100_000
SILENCED = "silenced"  # a key of the grid that is no key of the study: a selection to silence throughout
Point = dict[str, Any]


def axes_of(study: Study, grid: Mapping[str, Iterable[Any]], silence_each: "SelectionLike | None") -> dict[str, list]:
    """The values of each key of `grid` as plain data, with one more axis for the cells in `silence_each`."""
    if wrong := [key for key, values in grid.items() if isinstance(values, str) or not isinstance(values, Iterable)]:
        raise InputError(f"{wrong[0]}: needs a list of values.")
    axes = {key: list(itertools.islice(values, MAX_JOBS + 1)) for key, values in grid.items()}
    if silence_each is not None:
        if SILENCED in axes:
            raise InputError(f"silence-each makes the axis {SILENCED!r}, which the grid has already. Give only one.")
        graph = study.graph
        axes[SILENCED] = [None, *map(str, graph.ids[graph.select(silence_each)])]
    n_jobs = math.prod(map(len, axes.values())) if axes else 0
    if not 0 < n_jobs <= MAX_JOBS:
        hours = n_jobs * study.duration.seconds / 3600
        extent = f"{n_jobs:,} jobs or more, with {hours:,.0f} simulated hours" if n_jobs else "no jobs"
        raise InputError(f"the grid has {extent}. It must have from 1 to {MAX_JOBS:,}.")
    if taken := axes.keys() & study.measures.keys():
        raise InputError(f"measures: {min(taken)} is also a key of the grid, and each needs a column. Rename it.")
    axes = json.loads(json.dumps(as_stated(axes), default=lambda number: number.item()))
    for key, values in axes.items():
        if len(set(map(json.dumps, values))) < len(values):
            raise InputError(f"{key}: a value is listed twice.")
    return axes


def points_of(axes: Mapping[str, list]) -> list[Point]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def baseline_of(given: Mapping[str, Any], axes: dict[str, list]) -> Point:
    """The `given` baseline, with each value as the grid spells it, which may be 0.0 for 0."""
    if not isinstance(given, Mapping):
        raise InputError('baseline: must map keys to values, as in {"control": None}.')
    for key, value in given.items():
        if key not in axes or key == "seed":
            raise InputError(f"baseline: {unknown('key of the grid', key, axes.keys() - {'seed'})}")
        if as_stated(value) not in axes[key]:
            raise InputError(f"baseline: {key} never is {value!r} in the grid.")
    return {key: axes[key][axes[key].index(as_stated(value))] for key, value in given.items()}


def study_at(point: Point, study: Study, silence: list[Selection]) -> Study:
    """`study` with the settings of `point`. The cells in `silence` are silenced afterwards, so no key can undo that."""
    study = study.with_settings({key: value for key, value in point.items() if key != SILENCED})
    if silence:
        study = study.with_silenced(silence)
    if point.get(SILENCED) is None:
        return study
    cells = Selection.of(point[SILENCED])
    study.cells_graph.select(cells)  # a wrong selection shows now, and not in a job
    return study.with_silenced(cells, throughout=True)
