"""Sweeps: a grid of runs, gathered into one table, with paired differences from a baseline."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa
from pyarrow import parquet

from flyloop.base import upward
from flyloop.base.arrow import as_pandas
from flyloop.base.errors import FlyloopError, InputError, MissingFileError, blame, unknown
from flyloop.base.settings import check_same, settings_of
from flyloop.base.state import replacing
from flyloop.connectomes.selection import Selection, SelectionLike, each_selection
from flyloop.studies.activation import Activation
from flyloop.studies.experiment import Experiment
from flyloop.studies.files import find_toml, read_toml
from flyloop.studies.migrations import relocated, with_silences_last
from flyloop.studies.study import Study

from .differences import paired_differences
from .earlier_jobs import adopt_earlier_jobs
from .folder import MANIFEST, held, read_manifest, require_empty
from .grid import SILENCED, axes_of, baseline_of, points_of
from .own_files import clear_results
from .sweep_jobs import SweepJob, plan_jobs
from .tables import write_csv, write_parquet
from .workers import run_jobs

SCHEMA, INDEX = "flyloop.sweep/v1", "sweep.json"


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

    @property
    def index(self) -> dict[str, Any]:
        """The content of its sweep.json."""
        try:
            return json.loads((self.folder / INDEX).read_text("utf-8"))
        except FileNotFoundError:
            raise MissingFileError(f"{self.folder} is no sweep: it has no {INDEX}.") from None

    @property
    def reused(self) -> int:
        """How many of its jobs were already there when it was last started."""
        return self.index.get("reused", 0)

    @property
    def notes(self) -> list[str]:
        """What its jobs have to tell, such as that the graph is synthetic, and in how many activity ignited."""
        rows = self.results.to_pylist()
        notes = self.index.get("notes", [])
        if ignited := sum(bool(row.get("ignited")) for row in rows):
            notes.append(
                f"Activity ignited in {ignited} of {len(rows)} jobs, whose rates say little about the stimulus."
            )
        return notes


def sweep(
    study: Study | str | Path,
    grid: Mapping[str, Iterable[Any]],
    out: str | Path,
    *,
    silence: Any = None,
    silence_each: "SelectionLike | None" = None,
    baseline: Mapping[str, Any] | None = None,
    workers: int | None = None,
    dask: Any = None,
    report: bool = True,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Sweep:
    """Run a study for every combination of a grid's values. Started again, it does only what is missing.

    Args:
        study: An experiment or an activation study, or its TOML file or built-in name.
        grid: A list of values for each of some dotted keys, such as `{"seed": range(8)}`.
        out: A new or empty folder, or that of an earlier sweep of the same study.
        silence: A selection, or a list of them, to silence from the start in every job.
        silence_each: Adds the key `silenced`: nobody, and then each of these cells alone.
        baseline: Values of some keys. Each job is compared with the one that has those and is otherwise the same.
        workers: How many processes to use. By default, one for each core.
        dask: A `distributed.Client` or a scheduler's address, to use in place of local processes.
        report: Whether to write report.html.
        progress: Called with the number of finished jobs and the number of all.
    """
    study = study if isinstance(study, Study) else load_study(study)
    result, graph = Sweep(Path(out).absolute()), study.graph
    axes = axes_of(study, grid, silence_each)
    if baseline is None:
        baseline = {} if silence_each is None else {SILENCED: None}
    baseline = baseline_of(baseline, axes)
    silence = [Selection.of(cells) for cells in each_selection(silence)]
    jobs = plan_jobs(study, points_of(axes), silence, result.folder / "jobs")
    settings = settings_of(study.with_silenced(silence), without=("connectome", "backend"))
    index = {"schema": SCHEMA, "name": study.name, "grid": axes, "baseline": baseline}
    index["identity"] = {"graph": graph.digest, "experiment": settings}

    if not (result.folder / INDEX).exists():
        require_empty(result.folder)
    with held(result.folder):
        notes = []
        if (result.folder / INDEX).exists():
            with blame(f"{result.folder} holds another sweep"):
                saved = relocated(result.index["identity"])
                saved["experiment"] = with_silences_last(saved["experiment"], settings)
                check_same(saved, index["identity"])
            notes = clear_results(result.folder, had_baseline=bool(result.index["baseline"]))
            adopt_earlier_jobs(jobs, result.folder / "jobs")
        _write_index(result.folder, index)
        if not graph.source:
            _ = graph.stored_in  # workers then map it, and do not each get a copy
        rows, findings = _run_missing(jobs, progress, workers=workers, dask=dask)
        _write_index(result.folder, index | findings | {"notes": findings["notes"] + notes})
        tables = {"results": rows}
        if baseline:
            tables["differences"] = paired_differences(rows, list(axes), baseline, findings["angles"])
        for name, content in tables.items():
            table = _table(content, axes)
            write_parquet(result.folder / f"{name}.parquet", table)
            write_csv(result.folder / f"{name}.csv", table)
    if report:
        upward.write_report(result.folder)
    return result


def load_study(source: str | Path) -> Study:
    """The study in the file or the built-in `source`: an experiment, unless it activates cells and has no body."""
    keys = read_toml(find_toml(source))
    is_activation = "drives" in keys or ("interventions" in keys and "body" not in keys)
    return (Activation if is_activation else Experiment).load(source)


def _write_index(folder: Path, index: dict[str, Any]) -> None:
    with replacing(folder / INDEX) as draft:
        draft.write_text(json.dumps(index, indent=1), "utf-8")


class _Outcomes:
    """Reads the manifests of a sweep's jobs, and keeps what its tables and its index need."""

    def __init__(self) -> None:
        self.columns: dict[Path, dict[str, Any]] = {}
        self.angles: dict[str, float] = {}
        self.notes: dict[str, None] = {}  # an ordered set

    def read(self, folder: Path) -> bool:
        """Take in the job in `folder`, and say whether it is completed."""
        if not (folder / MANIFEST).exists() or (manifest := read_manifest(folder))["status"] != "completed":
            return False
        ending = {"results_digest": manifest["results_digest"], "error": None}
        self.columns[folder] = {"status": "completed", **manifest["summary"], **ending}
        self.angles |= manifest.get("angles", {})
        self.notes |= dict.fromkeys(manifest["notes"])
        return True


def _run_missing(
    jobs: list[SweepJob], progress: Callable[[int, int], None], **where: Any
) -> tuple[list[dict], dict[str, Any]]:
    """A row for each job, and the index's fields about them all."""
    outcomes = _Outcomes()
    by_folder = {job.folder: job for job in jobs}
    missing = [job for folder, job in by_folder.items() if not outcomes.read(folder)]
    reused = sum(job.folder in outcomes.columns for job in jobs)
    progress(len(outcomes.columns), len(by_folder))
    for job, error in run_jobs(SweepJob.run, missing, processes=True, **where):
        if isinstance(error, KeyboardInterrupt):
            raise KeyboardInterrupt
        if not outcomes.read(job.folder):
            message = str(error) if isinstance(error, FlyloopError) else repr(error)
            outcomes.columns[job.folder] = {"status": "failed", "error": message}
        progress(len(outcomes.columns), len(by_folder))
    rows = [job.point | outcomes.columns[job.folder] | {"job": job.folder.name} for job in jobs]
    return rows, {"reused": reused, "angles": outcomes.angles, "notes": sorted(outcomes.notes)}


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
