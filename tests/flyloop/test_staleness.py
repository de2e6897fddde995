"""A result is reused or continued only while all that it depends on is the same, and then always."""

import shutil
import subprocess
import sys
import types
from typing import Any

import attrs
import pytest
from flyloop.decoders import RateDecoder

from flyloop import Activation, Experiment, InputError, code_digests, description, resume, sweep
from tests.helpers import mock_experiment, suspended

PLUGIN = """
import numpy as np
from flyloop import DecoderSpec, Stateless, description
import gains
from gains import scaled

CALLS, COUNTER = [], __import__('itertools').count()
TABLE = {"offset": 1.0}


@description
class Pusher(DecoderSpec):
    \"""Pushes.\"""

    def build(self, context):
        CALLS.append(1)
        return Pushing()


class Pushing(Stateless):
    commands, sources, factor = ["force"], np.zeros(0, int), 1.0

    def decode(self, spikes, tick):
        from late import LATE

        next(COUNTER), TABLE.setdefault('unused', 0)
        return [scaled(self.factor) + TABLE["offset"] + gains.Shift().by + gains.Trim().by + LATE + 0.5]


def unrelated():
    return "a"
"""
GAINS = """
import time, attrs

STARTED = time.time()
GAIN = 2.0

def scaled(value, power=1):
    return (GAIN * value) ** power

class Shift:
    by = 0.25

@attrs.define
class Trim:
    by: float = 0.0625
"""
MODULES = {"pusher": PLUGIN, "gains": GAINS, "late": "LATE = 0.125"}
EDITS = {
    "a method": ("pusher", "+ 0.5]", "+ 1.5]"),
    "a class attribute": ("pusher", "int), 1.0", "int), 3.0"),
    "a dict": ("pusher", '"offset": 1.0', '"offset": 2.0'),
    "an imported constant": ("gains", "GAIN = 2.0", "GAIN = 3.0"),
    "a default argument": ("gains", "power=1", "power=2"),
    "a class in an imported module": ("gains", "0.25", "0.75"),
    "a field's default": ("gains", "0.0625", "0.5"),
    "an import inside a function": ("late", "0.125", "0.375"),
}
FINAL = {"x": {"signal": "position", "statistic": "final"}}
ARM = """<mujoco><option timestep="0.001"/><worldbody><body><joint name="j" axis="0 1 0"/>
<geom size="0.1" pos="1 0 0" mass="1"/></body></worldbody></mujoco>"""


def pushed(decoder="pusher:Pusher"):
    return Experiment(body="mock", decoders={"push": decoder}, duration="20ms", checkpoint_every="10ms", measures=FINAL)


@pytest.fixture
def edit(write_module):
    for name, source in MODULES.items():
        write_module(name, source)

    def replace(name, old, new):
        assert MODULES[name].count(old) == 1
        write_module(name, MODULES[name].replace(old, new))

    return replace


@pytest.mark.parametrize("change", EDITS)
def test_edited_code_is_not_resumed_until_the_edit_is_undone(edit, write_module, tmp_path, change):
    unbroken = pushed().run(tmp_path / "whole", report=False)
    folder = suspended(pushed(), tmp_path / "run")
    edit(*EDITS[change])
    assert pushed().run(tmp_path / "edited", report=False).summary != unbroken.summary
    with pytest.raises(InputError, match=r"code\.\S+ has changed"):
        resume(folder)
    write_module(EDITS[change][0], MODULES[EDITS[change][0]])
    assert resume(folder, report=False).manifest["results_digest"] == unbroken.manifest["results_digest"]


def test_what_cannot_change_a_result_refuses_nothing(edit, tmp_path):
    folder = suspended(pushed(), tmp_path / "run")
    edit("pusher", "        return Pushing()\n", "        # A remark.\n\n        return Pushing()\n")
    assert resume(folder, report=False).summary["x"] > 0


def test_a_sweep_after_an_edit(edit, tmp_path):
    def swept(seeds):
        result = sweep(pushed(), {"seed": range(seeds)}, tmp_path / "out", workers=1, report=False)
        return result.reused, set(result.results["x"].to_pylist())

    reused, before = swept(2)
    assert (reused, swept(3)) == (0, (2, before))
    edit(*EDITS["an imported constant"])
    assert swept(3) == (0, {pushed().run(tmp_path / "alone", report=False).summary["x"]}) != (0, before)


def test_workers_do_not_run_other_code_than_the_callers(edit, tmp_path):
    study = pushed()
    (tmp_path / "code" / "gains.py").write_text(GAINS.replace("GAIN * value", "GAIN / value"))  # and not reloaded
    (row,) = sweep(study, {"seed": [0]}, tmp_path / "out", report=False).results.to_pylist()
    assert row["status"] == "failed"
    assert "pusher.scaled is not what this worker has imported" in row["error"]


def test_workers_take_the_callers_values_and_a_plugins_own_state_is_no_edit(edit, tmp_path):
    def swept():
        result = sweep(pushed(), {"seed": [0, 1]}, tmp_path / "out", workers=1, report=False)
        return result.reused, set(result.results["x"].to_pylist())

    before = {pushed().run(tmp_path / "before", report=False).summary["x"]}
    assert swept() == (0, before)
    pushed().run(tmp_path / "again", report=False)
    assert swept() == (2, before)
    sys.modules["pusher"].TABLE["offset"] = 5.0
    assert swept() == (0, {pushed().run(tmp_path / "after", report=False).summary["x"]}) != (0, before)

    (loop := pushed().build()).advance_to("10ms")
    loop.checkpoint(tmp_path / "loop.npz")
    loop.advance_to("20ms")
    pushed().build().restore(tmp_path / "loop.npz")


NOTEBOOK = """
import sys, numpy as np, pandas as pd, flyloop

weights = pd.DataFrame({"gain": [float(sys.argv[1])]})

@flyloop.description
class Pusher(flyloop.DecoderSpec):
    def build(self, context):
        part = flyloop.Stateless()
        part.commands, part.sources = ["force"], np.zeros(0, int)
        part.decode = lambda spikes, tick: [weights.gain[0]]
        return part

study = flyloop.Experiment(body="mock", decoders={"p": Pusher()}, duration="20ms", measures=%r)
for _ in range(2):
    result = flyloop.sweep(study, {"seed": [0, 1]}, "out", workers=1, report=False)
    assert result.results["error"].to_pylist() == [None] * 2, result.results["error"]
    print(result.reused, round(result.results["x"][1].as_py() / 210e-6))
    weights.loc[0, "gain"] += 1
"""


def test_a_sweep_from_a_script_or_a_notebook(tmp_path):
    def printed(gain):
        command = [sys.executable, "-c", NOTEBOOK % FINAL, gain]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split("\n")

    assert printed("1") == ["0 1", "0 2", ""]
    assert printed("2") == ["2 2", "0 3", ""]


def test_digests_survive_cycles_locks_and_the_order_of_sets():
    source = (
        "import threading, functools\nLOCK, NAMES, RING = threading.Lock(), {%s}, []\nRING.insert(0, RING)\n"
        "@functools.cache\ndef root(n):\n    return LOCK, NAMES, RING, root(n - 1)"
    )

    def digests(names):
        module = types.ModuleType("cell")
        exec(source % names, vars(module))
        return code_digests({"root": module.root})

    assert digests("'a', 'b', 8, 0") == digests("0, 8, 'b', 'a'") != digests("'a', 'c', 8, 0")


@description
class WithTable(RateDecoder):
    table: dict[str, float] = attrs.field(factory=dict)
    folder: Any = None
    curve: Any = None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": {"a": 1, "b": 2}}, "table.b is new"),
        ({"table": {}}, "table.a is gone"),
        ({"curve": lambda x: 2 * x}, "code.decoders.motor.curve has changed"),
    ],
)
def test_a_plugins_dicts_and_functions_count(tmp_path, change, message):
    def loop(**keys):
        keys = {"table": {"a": 1}, "curve": lambda x: 3 * x} | keys
        decoder = WithTable(command="force", inputs={"cells": "cell_type=DNa02"}, **keys)
        return mock_experiment(decoders={"motor": decoder}).build()

    loop().checkpoint(tmp_path / "loop.npz")
    loop().restore(tmp_path / "loop.npz")
    with pytest.raises(InputError, match=message):
        loop(**change).restore(tmp_path / "loop.npz")


def test_a_plugins_files_count_by_their_content_and_not_their_place(tmp_path):
    def loop(folder):
        decoder = WithTable(command="force", inputs={"cells": "cell_type=DNa02"}, folder=folder)
        return mock_experiment(decoders={"motor": decoder}).build()

    (tmp_path / "a" / "deep").mkdir(parents=True)
    (tmp_path / "a" / "deep" / "weights.txt").write_text("1")
    (first := loop(tmp_path / "a")).checkpoint(tmp_path / "loop.npz")
    loop(shutil.copytree(tmp_path / "a", tmp_path / "b")).restore(tmp_path / "loop.npz")
    (tmp_path / "a" / "deep" / "weights.txt").write_text("22")
    with pytest.raises(InputError, match=r"files.decoders.motor.folder has changed"):
        loop(tmp_path / "a").restore(tmp_path / "loop.npz")
    with pytest.raises(InputError, match="cannot copy the loop"):
        first.fork()


def test_an_mjcf_file_counts_by_its_physics(tmp_path):
    (model := tmp_path / "arm.xml").write_text(ARM)
    experiment = Experiment(body={"kind": "mujoco", "model": model}, duration="20ms", checkpoint_every="10ms")
    folder, loop = suspended(experiment, tmp_path / "run"), experiment.build()
    model.write_text(ARM.replace('mass="1"', 'mass="2"'))
    for attempt in (lambda: resume(folder), loop.fork):
        with pytest.raises(InputError, match="compiled model has changed"):
            attempt()
    model.write_text(ARM.replace("<body>", "<light/><camera/><body>").replace("<geom", '<geom rgba="1 0 0 1"'))
    assert resume(folder, report=False).manifest["status"] == "completed"


def test_an_mjcf_file_that_is_edited_in_mid_sweep(tmp_path):
    (model := tmp_path / "arm.xml").write_text(ARM)
    measures = {"angle": {"signal": "j.position", "statistic": "final"}}
    study = Experiment(body={"kind": "mujoco", "model": model}, duration="50ms", measures=measures)

    def edit_once(done, total):
        if done == 1:
            model.write_text(ARM.replace('pos="1 0 0"', 'pos="2 0 0"'))

    rows = sweep(study, {"seed": range(6)}, tmp_path / "out", workers=1, progress=edit_once).to_pandas()
    assert rows.angle.nunique() == 1
    assert "changed since the sweep began" in rows.error.iloc[-1]
    again = sweep(study, {"seed": range(6)}, tmp_path / "out", workers=1)
    assert (again.reused, set(again.to_pandas().angle)) == (0, {study.run(tmp_path / "alone").summary["angle"]})


def test_a_changed_door_folder_makes_new_jobs(door, tmp_path):
    smell = {"kind": "odour", "signal": "position", "odour": "pear ester", "door": door}
    study = mock_experiment(encoders={"smell": smell}, duration="0.2s")

    def spikes():
        return sweep(study, {"seed": [0]}, tmp_path / "out", report=False).results["spikes"][0].as_py()

    before, matrix = spikes(), door / "door_response_matrix.csv"
    matrix.write_text(matrix.read_text().replace("0.6", "0.9"))
    assert before < spikes() == study.run(tmp_path / "alone", report=False).summary["spikes"]


@pytest.mark.parametrize("edits", [[], [{"kind": "threshold", "min_synapses": 2}]])
def test_a_study_follows_its_edge_list_and_a_running_loop_keeps_its_own(tmp_path, edits):
    (edges := tmp_path / "edges.csv").write_text("pre,post,synapses\n1,2,5\n")
    experiment = Experiment(connectome=edges, body="mock", edits=edits)
    study = Activation(connectome=edges, drives={"a": {"cells": [1]}}, trials=1, edits=edits)
    loop = experiment.build()
    assert study.run(tmp_path / "a", report=False).summary["active_cells"] == 1
    edges.write_text("pre,post,synapses\n1,2,500\n")
    assert study.run(tmp_path / "b", report=False).summary["active_cells"] == 2
    assert experiment.with_settings({"seed": 1}).build().graph.n_synapses == experiment.graph.n_synapses == 500
    assert loop.fork().graph.n_synapses == 5


ENV = """
import gymnasium, numpy as np

class Still(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Box(-9, 9, (1,))

    def reset(self, seed=None, options=None):
        return np.float32([0]), {}

    def step(self, action):
        return np.float32([0]), %s, False, False, {}

gymnasium.registry.pop("Still-v0", None)
gymnasium.register("Still-v0", "still:Still")
"""


def test_the_code_of_a_users_gymnasium_env_counts(write_module, tmp_path):
    for reward in (1.0, 2.0):
        write_module("still", ENV % reward)
        body = {"kind": "gymnasium", "env": "still:Still-v0"}
        study = Experiment(body=body, duration="0.1s", measures={"r": {"signal": "reward"}})
        assert sweep(study, {"seed": [0]}, tmp_path / "out", report=False).results["r"].to_pylist() == [reward]
