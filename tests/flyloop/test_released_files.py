"""What flyloop 0.1.0 wrote still opens and goes on. Never write the files in runs_v1 again."""

import json
import shutil
import zipfile
from pathlib import Path

import mujoco
import numpy as np
import pytest
from flyloop.bodies.flies import fly, staging
from flyloop.neural import ShiuLIF

import flyloop
from flyloop import Experiment, InputError, Run, Sweep, description, resume, sweep
from flyloop.runs.replay import Replay
from flyloop.studies.migrations import check_identity, relocated
from tests.helpers import mock_experiment

FIXTURES = Path(__file__).parent / "runs_v1"
UNBROKEN = json.loads((FIXTURES / "built_in" / "unbroken.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return lambda name: shutil.copytree(FIXTURES / name, tmp_path / name)


def check_resumes(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["status"] == "suspended"
    if manifest["versions"]["mujoco"] != mujoco.__version__:
        with pytest.raises(InputError, match=r"checkpoint.npz: body.MuJoCo version has changed from \S+ to"):
            resume(folder)
        return
    run = resume(folder, report=False)
    assert run.manifest["results_digest"] == UNBROKEN[folder.name]["results_digest"]
    assert Replay(run).body


@pytest.mark.parametrize("name", UNBROKEN)
def test_each_built_in_resumes_to_its_unbroken_results(stored, name):
    check_resumes(stored(f"built_in/{name}"))


def test_a_new_parameter_with_a_default_and_a_new_light_refuse_nothing(stored, monkeypatch):
    @description
    class Later(ShiuLIF):
        noise_mv: float = 0.0

        def constants(self, graph):
            return super().constants(graph) | {"noise": np.array(self.noise_mv)}

    Later.__module__, Later.__name__ = ShiuLIF.__module__, "ShiuLIF"
    monkeypatch.setattr("flyloop.neural.ShiuLIF", Later)

    def dress_and_light(spec, thorax, arena):
        staging.dress(spec, thorax, arena)
        spec.worldbody.add_light(pos=(0, 0, 9))

    monkeypatch.setattr(fly, "dress", dress_and_light)
    monkeypatch.setattr(fly, "_compiled", fly._compiled.__wrapped__)
    loop = Experiment.load("track", **{"model.noise_mv": 1}).build()
    assert loop.body.model.nlight == 2
    with pytest.raises(InputError, match=r"model.noise_mv has changed from 0.0 to 1.0"):
        loop.restore(FIXTURES / "built_in/track/checkpoint.npz")
    check_resumes(stored("built_in/track"))


def test_a_new_version_of_a_parts_semantics_refuses_them(stored, monkeypatch):
    monkeypatch.setattr(fly.Fly, "semantics_version", 2)
    with pytest.raises(InputError, match=r"semantics.body is new"):
        resume(stored("built_in/track"))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"stimulable": ["cell_type=DNa02"]}, "gave stimulable cells no refractory time"),
        ({"control": "replay", "interventions": {"kind": "silence", "at": "1s", "cells": [10000]}}, "left the interv"),
    ],
)
def test_a_run_whose_results_were_corrected_is_refused_with_the_reason(settings, reason):
    with pytest.raises(InputError, match=f"flyloop 0.1.0 began it, and {reason}"):
        Experiment.load("track", **settings).build().restore(FIXTURES / "built_in/track/checkpoint.npz")


def test_released_run_folders_still_open(stored):
    completed = Run(stored("completed"))
    assert "Spike raster" in flyloop.write_report([completed.folder]).read_text()
    assert json.loads((FIXTURES / "suspended" / "manifest.json").read_text())["tick"] > 0
    resumed = resume(stored("suspended"))
    assert all(resumed.table(name) == completed.table(name) for name in ("spikes", "signals", "commands", "rates"))
    assert resumed.manifest["results_digest"] == completed.manifest["results_digest"]
    assert len(Run(stored("activation")).table("rates")) > 0


def test_a_released_sweep_opens_and_keeps_the_jobs_that_still_hold(stored):
    old = Sweep(stored("sweep"))
    before = old.to_pandas()
    assert "Paired differences" in flyloop.write_report([old.folder]).read_text()
    study = mock_experiment(duration="50ms", measures={"hz": {"cells": "cell_type=DNa02"}})
    again = sweep(study, old.index["grid"], old.folder, baseline={"silenced": None})
    after = again.to_pandas()
    assert after.results_digest.tolist() == before.results_digest.tolist()
    # The two lesioned jobs had counted spikes that nobody received.
    assert (again.reused, after.hz.tolist()) == (2, [*before.hz[:2], 0, 0])
    assert before.hz.min() > 0
    assert not list(old.folder.glob("*yours*"))


def test_a_checkpoint_written_under_numpy_2_0(tmp_path):
    loop = mock_experiment().build()
    loop.advance_to(100)
    loop.checkpoint(path := tmp_path / "loop.npz")
    with zipfile.ZipFile(path, "a") as archive, archive.open("allow_pickle.npy", "w") as file:
        np.save(file, False)
    (other := mock_experiment().build()).restore(path)
    assert other.tick == 100


def test_silences_that_0_1_0_put_first_and_classes_that_have_moved():
    experiment = Experiment.load("reflex").with_silenced("cell_type=DNa02")
    current = experiment.build().identity
    saved = json.loads(json.dumps({key: value for key, value in current.items() if key != "code"}))
    *pushes, silence = saved["experiment"]["interventions"]
    saved["experiment"]["interventions"] = [silence, *pushes]
    check_identity(saved, current)
    with pytest.raises(InputError, match="interventions"):
        check_identity(saved, experiment.with_settings({"interventions.2.at": "1ms"}).build().identity)
    agent = {"kind": "flyloop.agent:AgentInput", "groups": {"a": "cell_type=LC4"}, "max_rate_hz": 5}
    assert Experiment.of(relocated({"body": "mock", "encoders": {"agent": agent}})).build().driven.size == 50
