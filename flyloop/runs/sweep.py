"""Sweeps: a grid of runs, gathered into one table, with paired differences from a baseline."""

import hashlib
import itertools
import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa
from pyarrow import parquet

from ..activation import Activation
from ..arrow import as_pandas
from ..clock import TICK_S
from ..connectomes.selection import Selection, SelectionLike
from ..errors import FlyloopError, InputError, blame, unknown
from ..experiment import Experiment
from ..fields import Seed, as_stated, structure
from ..identity import check_same, inputs_digest
from ..jobs import run_jobs
from ..state import replacing
from ..study import Study, find_toml, read_toml
from .differences import paired_differences
from .durable import resume, run
from .folder import MANIFEST, held, read_manifest, require_empty
from .tables import write_csv, write_parquet

SCHEMA, INDEX = "flyloop.sweep/v1", "sweep.json"
MAX_JOBS = 100_000
SILENCED = "silenced"  # a key of the grid that is no key of the study: a selection to silence throughout


@attrs.frozen
class Sweep:
    """A sweep's folder. `results` has a row for each job, and `differences` one for each condition and measure."""

    folder: Path = attrs.field(converter=Path)

    @property
    def results(self) -> pa.Table:
        return parquet.ParquetFile(self.folder / "results.parquet").read()

    @property
    def differences(self) -> pa.Table:
        if not (self.folder / "differences.parquet").exists():
            raise InputError(f"the sweep in {self.folder} has no baseline.")
        return parquet.ParquetFile(self.folder / "differences.parquet").read()

    def to_pandas(self, name: str = "results") -> Any:
        if name not in ("results", "differences"):
            raise unknown("table", name, ("results", "differences"))
        return as_pandas(getattr(self, name))


def sweep(
    study: Study | str | Path,
    grid: Mapping[str, Iterable[Any]],
    out: str | Path,
    *,
    silence_each: "SelectionLike | None" = None,
    baseline: Mapping[str, Any] | None = None,
    workers: int | None = None,
    dask: Any = None,
    report: bool = True,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Sweep:
    """Run `study` for every combination of `grid`'s values. Started again, it does only what is missing.

    `silence_each` adds the key `silenced`: nobody, and then each of those cells alone. `baseline` gives
    values of some keys; each job is compared with the one that has those and is otherwise the same.
    """
    study = study if isinstance(study, Study) else load_study(study)
    out, axes = Path(out).absolute(), _axes(study, grid, silence_each)
    baseline = _baseline({SILENCED: None} if silence_each is not None and baseline is None else baseline or {}, axes)
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    names = _job_names(study, points)
    identity = {"graph": study.graph.digest, "experiment": study.to_dict(without=("connectome", "backend"))}
    if not (out / INDEX).exists():
        require_empty(out)
    with held(out):
        if (out / INDEX).exists():
            with blame(f"{out} holds another sweep"):
                check_same(json.loads((out / INDEX).read_text("utf-8"))["identity"], identity)
        for stale in (*out.glob("results.*"), *out.glob("differences.*"), *out.glob("report.html")):
            stale.unlink()
        with replacing(out / INDEX) as draft:
            index = {
                "schema": SCHEMA,
                "name": study.name,
                "grid": axes,
                "baseline": baseline,
                "identity": identity,
            }
            draft.write_text(json.dumps(index, indent=1), "utf-8")
        try:
            rows = _run_missing(study, points, names, out, progress, workers=workers, dask=dask)
        except KeyboardInterrupt:
            print(f"Stopped. The same sweep, with the folder {out}, does what is missing.", file=sys.stderr)
            raise
        tables = {"results": rows} | (
            {"differences": paired_differences(rows, list(axes), baseline)} if baseline else {}
        )
        for name, content in tables.items():
            write_parquet(out / f"{name}.parquet", table := _table(content, axes))
            write_csv(out / f"{name}.csv", table)
    if report:
        from ..reports.pages import write_report

        write_report([out])
    return Sweep(out)


def load_study(source: str | Path) -> Study:
    """An activation study if the file has drives, and else an experiment."""
    return (Activation if "drives" in read_toml(find_toml(source)) else Experiment).load(source)


def _axes(study: Study, grid: Mapping[str, Iterable[Any]], silence_each: "SelectionLike | None") -> dict[str, list]:
    if wrong := [key for key, values in grid.items() if isinstance(values, str) or not isinstance(values, Iterable)]:
        raise InputError(f"{wrong[0]}: needs a list of values.")
    axes = {key: list(itertools.islice(values, MAX_JOBS + 1)) for key, values in grid.items()}
    if silence_each is not None:
        axes[SILENCED] = [None, *map(str, study.graph.ids[study.graph.select(silence_each)])]
    if not axes or not 0 < (size := math.prod(map(len, axes.values()))) <= MAX_JOBS:
        size = size if axes else 0
        extent = (
            f"{size:,} jobs or more, with {size * study.duration * TICK_S / 3600:,.0f} simulated hours"
            if size
            else "no jobs"
        )
        raise InputError(f"the grid has {extent}. It must have from 1 to {MAX_JOBS:,}.")
    if taken := axes.keys() & study.measures.keys():
        raise InputError(f"measures: {min(taken)} is also a key of the grid, and each needs a column. Rename it.")
    axes = json.loads(json.dumps(as_stated(axes), default=lambda number: number.item()))
    for key, values in axes.items():
        if len(set(map(json.dumps, values))) < len(values):
            raise InputError(f"{key}: a value is listed twice.")
    return axes


def _configured(study: Study, point: Mapping[str, Any]) -> Study:
    study = study.with_settings({key: value for key, value in point.items() if key != SILENCED})
    if point.get(SILENCED) is None:
        return study
    study.graph.select(cells := Selection.of(point[SILENCED]))
    return study.with_silenced(cells)


def _baseline(given: Mapping[str, Any], axes: dict[str, list]) -> dict[str, Any]:
    """With each value as the grid spells it, which may be 0.0 for 0."""
    if not isinstance(given, Mapping):
        raise InputError('baseline: must map keys to values, as in {"control": None}.')
    for key, value in given.items():
        if key not in axes or key == "seed":
            raise InputError(f"baseline: {unknown('key of the grid', key, axes.keys() - {'seed'})}")
        if as_stated(value) not in axes[key]:
            raise InputError(f"baseline: {key} never is {value!r} in the grid.")
    return {key: axes[key][axes[key].index(as_stated(value))] for key, value in given.items()}


def _job_names(study: Study, points: list[dict]) -> list[str]:
    """A name stands for all that goes into the job, so a changed file makes new jobs. Wrong values show here."""
    inputs: dict[str, str] = {}
    names = []
    for point in points:
        condition = json.dumps({key: value for key, value in point.items() if key != "seed"}, sort_keys=True)
        with blame(", ".join(f"{key}={value}" for key, value in point.items())):
            seed = structure(point.get("seed", study.seed), Seed)
            if condition not in inputs:
                inputs[condition] = inputs_digest(_configured(study, point))
        names.append(hashlib.sha256(f"{condition} {inputs[condition]} {seed}".encode()).hexdigest()[:12])
    return names


def _run_missing(
    study: Study, points: list[dict], names: list[str], out: Path, progress: Callable[[int, int], None], **where: Any
) -> list[dict]:
    outcomes = {name: _outcome(out / "jobs" / name) for name in names}
    missing = [
        (study, point, out / "jobs" / name) for point, name in zip(points, names, strict=True) if not outcomes[name]
    ]
    if missing and not study.graph.source:
        _ = study.graph.stored_in  # workers then map it, and do not each get a copy
    progress(done := len(points) - len(missing), len(points))
    for (_, _, folder), error in run_jobs(_run_job, missing, processes=True, **where):
        message = str(error) if isinstance(error, FlyloopError) else repr(error)
        outcomes[folder.name] = _outcome(folder) or {"status": "failed", "error": message}
        progress(done := done + 1, len(points))
    return [point | outcomes[name] | {"job": name} for point, name in zip(points, names, strict=True)]


def _run_job(job: tuple[Study, dict, Path]) -> None:
    study, folder = _configured(job[0], job[1]), job[2]
    if (folder / MANIFEST).exists():
        resume(folder, study=study, report=False)
    else:
        run(study, folder, report=False)


def _outcome(folder: Path) -> dict[str, Any]:
    """The table's columns for a completed job, else nothing."""
    if not (folder / MANIFEST).exists() or (manifest := read_manifest(folder))["status"] != "completed":
        return {}
    return {"status": "completed", **manifest["summary"], "results_digest": manifest["results_digest"], "error": None}


def _table(rows: list[dict], keys: Iterable[str]) -> pa.Table:
    """A column whose values are not all numbers, or all text, becomes JSON text."""
    columns = {}
    for name in dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row):
        values = [row.get(name) for row in rows]
        kinds = {type(value) for value in values} - {type(None)}
        if name in keys and kinds <= {str}:  # pandas would leave out a condition that has no value
            values = ["none" if value is None else value for value in values]
        is_plain = kinds <= {int, float} or kinds in ({str}, {bool})
        columns[name] = (
            values if is_plain else [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
        )
    return pa.table(columns)
