"""Measures, and what sweeps make of them."""

import base64
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flyloop import Activation, Connectome, Experiment, Measure, Release, Silence, activate, sweep
from flyloop.reports.compared import sweep_page
from tests.helpers import mock_experiment

DNA02 = "cell_type=DNa02"


@given(st.floats(-3.1, 3.1), st.floats(0, 1.5))
def test_the_mean_of_an_angle_lies_between_its_values(centre, spread):
    angles = np.array([math.remainder(centre + side * spread, math.tau) for side in (1, -1)])
    assert Measure(signal="a").of_signal(np.array([1, 2]), angles, 2, math.tau) == pytest.approx(centre, abs=1e-9)


def test_a_thing_behind_the_fly_is_at_180_degrees_in_runs_and_differences(tmp_path):
    place = "body.arena.objects.0.position_mm"
    behind = Experiment(
        body={"kind": "fly", "arena": {"objects": {"kind": "pillar", "name": "p", "position_mm": [-50, -1]}}},
        measures={"bearing": {"signal": "p_bearing_rad", "scale": math.degrees(1)}},
    )
    crossing = behind.with_settings({"body.arena.objects.0.velocity_mm_s": [0, 2]}).run(tmp_path / "run", report=False)
    assert abs(crossing.arrays("signals")["p_bearing_rad"].mean()) < 1
    assert abs(crossing.summary["bearing"]) == pytest.approx(180, abs=0.5)
    result = sweep(behind, {place: [[-50, -1], [-50, 1]]}, tmp_path / "sweep", baseline={place: [-50, -1]})
    difference = result.to_pandas("differences").set_index("measure").difference["bearing"]
    assert difference == pytest.approx(-2 * math.degrees(1 / 50), abs=0.1)


def test_first_is_the_mean_of_the_trials_own():
    measures = {"onset": {"cells": [10000, 10001], "statistic": "first", "start": "10ms"}}
    run = activate("demo", [10000, 10001], rate_hz=8, trials=40, duration="0.1s", measures=measures)
    firsts = run.to_pandas("spikes").query("tick >= 100 and neuron_id < 10002").groupby("trial").tick.min()
    assert run.summary["onset"] == pytest.approx(firsts.mean() * 1e-4)
    assert run.summary["onset_trials_without_spike"] == 40 - len(firsts) > 0


@pytest.mark.parametrize("every", [None, "70ms"])
def test_only_transmitted_spikes_count(tmp_path, every):
    lesion = [Silence(at="0s", cells=DNA02), Release(at="0.2s"), Silence(at="0.3s", duration="0.1s", cells=DNA02)]
    measures = {"hz": {"cells": DNA02}, "first_s": {"cells": DNA02, "statistic": "first"}}
    experiment = mock_experiment(interventions=lesion, measures=measures, checkpoint_every=every)
    (loop := experiment.build()).advance_to(5000)
    ticks = loop.transmitted.ticks[np.isin(loop.transmitted.neurons, loop.graph.select(DNA02))]
    run = experiment.run(tmp_path, report=False)
    assert (run.summary["hz"], run.summary["first_s"]) == pytest.approx((len(ticks), ticks[0] * 1e-4))
    assert run.to_pandas().query("cell_type == 'DNa02'").rate_hz.mean() > 1.5 * run.summary["hz"] > 0


def test_error_bars_are_the_samples_standard_deviation(tmp_path):
    gain, study = "encoders.left.gain_hz", mock_experiment(duration="0.1s", measures={"hz": {"cells": DNA02}})
    table = sweep(study, {gain: [50, 100, 200], "seed": range(3)}, tmp_path, report=False).to_pandas()
    bars = sweep_page(tmp_path)["figures"][0]["data"][0]["error_y"]["array"]["bdata"]
    assert np.frombuffer(base64.b64decode(bars), "f4") == pytest.approx(table.groupby(gain).hz.std().to_numpy())
    assert table.groupby(gain).hz.std().max() > 0


def test_a_sweep_says_that_jobs_ignited(tmp_path):
    ring = Connectome.from_edges([0, 1, 2, 3], [1, 2, 3, 1], [400] * 4)
    study = Activation(connectome=ring, drives={"a": {"cells": [0]}}, trials=1, duration="0.1s")
    assert "ignited in 1 of 2 jobs" in sweep(study, {"drives.a.rate_hz": [0, 150]}, tmp_path).notes[-1]
    assert "ignited in 1 of 2 jobs" in (tmp_path / "report.html").read_text()
