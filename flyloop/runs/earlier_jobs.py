"""Takes over the jobs of a sweep that flyloop 0.1.0 began, which it named in another way."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from flyloop.base.errors import FlyloopError
from flyloop.base.identity import contents, dependencies, fingerprint
from flyloop.loop.interventions import Silence
from flyloop.studies.experiment import Experiment
from flyloop.studies.migrations import is_from_0_1_0
from flyloop.studies.study import Study

from .durable import study_of
from .folder import MANIFEST, read_manifest
from .sweep_jobs import SweepJob


def adopt_earlier_jobs(jobs: list[SweepJob], folder: Path) -> None:
    """Give each run in `folder` that 0.1.0 made the name of the one of `jobs` whose results it has, if there is one."""
    earlier = dict(_earlier_runs(folder, taken={job.folder for job in jobs}))
    for job in jobs if earlier else ():
        # Nothing says whether the user's code was the same then, so such jobs are run again.
        if not job.folder.exists() and not job.inputs["code"]:
            study = job.study
            if (path := earlier.get(_settings_key(study))) and _holds(path, job, study):
                path.rename(job.folder)


def _earlier_runs(folder: Path, taken: set[Path]) -> Iterator[tuple[str, Path]]:
    for file in folder.glob(f"*/{MANIFEST}"):
        if file.parent not in taken:
            with suppress(FlyloopError, KeyError):
                manifest = read_manifest(file.parent)
                if is_from_0_1_0(manifest["identity"]):
                    yield _settings_key(study_of(manifest)), file.parent


def _settings_key(study: Study) -> str:
    return fingerprint(dependencies(study)["experiment"])


def _holds(path: Path, job: SweepJob, study: Study) -> bool:
    """Whether the run in `path` had today's inputs, and none of its results has been corrected since."""
    with suppress(FlyloopError):
        manifest = read_manifest(path)
        if path.name != _name_in_0_1_0(manifest, job, study):
            return False
        is_unfinished = manifest["status"] != "completed"  # its measures are still to be worked out
        if not isinstance(study, Experiment):
            is_lesioned = bool(getattr(study, "silence", ()))
            spike_measures = [measure for measure in study.measures.values() if measure.cells]
            is_corrected = any(is_lesioned or measure.statistic == "first" for measure in spike_measures)
            return manifest["graph"]["hash"] == study.graph.digest and (is_unfinished or not is_corrected)
        loop = study.build()
        saved = {key: value for key, value in manifest["identity"].items() if key not in ("recording", "traced cells")}
        loop.check_identity(saved)
        is_lesioned = any(isinstance(each, Silence) for each in study.interventions)
        is_corrected = study.control == "shuffled" or any(
            loop.body.signals[measure.signal].full_turn(measure.signal) and measure.statistic in ("mean", "final")
            if measure.signal
            else is_lesioned
            for measure in study.measures.values()
        )
        return is_unfinished or not is_corrected
    return False


def _name_in_0_1_0(manifest: dict[str, Any], job: SweepJob, study: Study) -> str:
    """It vouches for the graph's annotations and the content of files, of which the manifest says nothing."""
    settings = {
        key: value for key, value in manifest["experiment"].items() if key not in ("connectome", "backend", "seed")
    }
    files = {key: value for key, value, _ in contents(study) if isinstance(value, Path)}
    inputs = [job.inputs["graph"], job.inputs["annotations"], settings]
    inputs += [hashlib.sha256(file.read_bytes()).hexdigest() for file in files.values() if file.is_file()]
    if any(key.startswith("body.") for key in files):
        inputs.append(manifest["identity"].get("body", ""))
    inputs_digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    condition = json.dumps({key: value for key, value in job.point.items() if key != "seed"}, sort_keys=True)
    return hashlib.sha256(f"{condition} {inputs_digest} {study.seed}".encode()).hexdigest()[:12]
