"""The tick as a setting, and times as durations."""

import pickle

import numpy as np
import pytest
from flyloop.bodies import MockBody
from flyloop.encoders import RateEncoder
from flyloop.neural import CpuRuntime, ReferenceRuntime, ShiuLIF
from hypothesis import given
from hypothesis import strategies as st

from flyloop import (
    Activation,
    Clock,
    Duration,
    Events,
    Experiment,
    InputError,
    Run,
    Silence,
    activate,
    load_connectome,
    resume,
    write_report,
)
from flyloop.cli import app
from flyloop.runs.replay import Replay
from flyloop.testing import audit_causality
from tests.helpers import mock_experiment, state_digest, suspended

other_ticks = pytest.mark.parametrize("tick", ["0.05ms", "0.2ms"])


@given(st.integers(10, 1000), st.integers(0, 10**9))
def test_durations_print_and_pickle_exactly_on_any_clock(tick_us, ticks):
    duration = pickle.loads(pickle.dumps(Clock(tick_us).duration(ticks)))
    assert Duration(str(duration), Clock(tick_us)) == duration == ticks
    assert duration.seconds == pytest.approx(ticks * tick_us * 1e-6)


@other_ticks
def test_track_works(tmp_path, tick):
    run = Experiment.load("track", tick=tick).run(tmp_path)
    assert run.summary["bearing_error_deg"] < 8
    assert run.summary["readout_left_hz"] == pytest.approx(21, abs=5)
    assert run.manifest["tick"] * run.manifest["tick_s"] == pytest.approx(3)
    signals = run.arrays("signals")
    assert np.diff(signals["tick"]).tolist() == [run.clock.ticks("10ms")] * 300
    replay = Replay(run)
    assert [replay.body.observe("y_mm") for _ in replay.at(signals["tick"][:30])] == signals["y_mm"][:30].tolist()
    assert tick in write_report([tmp_path]).read_text()


@other_ticks
def test_song_keeps_its_28_hz(tmp_path, tick):
    song = Experiment.load("song", tick=tick)
    errors = [
        song.with_settings({"body.arena.objects.0.pulse_hz": hz})
        .run(tmp_path / str(hz), report=False)
        .summary["bearing_error_deg"]
        for hz in (14, 28, 56)
    ]
    assert errors[1] < 10 < 60 < min(errors[0], errors[2])


@other_ticks
@pytest.mark.parametrize("model", ["shiu-lif", "ordered-lif", "shiu-apl"])
def test_models_are_alike_on_both_runtimes_and_fire_as_at_the_default(tick, model):
    loops = [mock_experiment(model=model, tick=tick, backend=backend).build() for backend in ("cpu", "reference")]
    spikes = loops[0].advance_to("0.1s")
    assert spikes == loops[1].advance_to("0.1s")
    assert state_digest(loops[0].fork()) == state_digest(loops[1])
    assert len(spikes) == pytest.approx(len(mock_experiment(model=model).build().advance_to("0.1s")), rel=0.15)


@other_ticks
def test_studies_resumes_controls_and_the_audit(tmp_path, tick):
    rates = activate("demo", "cell_type=LC4", rate_hz=50, trials=4, tick=tick).to_pandas()
    assert rates.rate_hz[rates.driven].mean() == pytest.approx(50, rel=0.04)
    reflex = Experiment.load("reflex", tick=tick, duration="0.6s", checkpoint_every="0.52s", control="replay")
    resumed = resume(suspended(reflex, tmp_path / "a"), report=False)
    assert resumed.table("spikes") == reflex.run(tmp_path / "b", report=False).table("spikes")
    assert len(audit_causality(mock_experiment(tick=tick), duration="20ms")) == 6


def test_times_follow_the_experiments_tick_whenever_they_were_made():
    sense = RateEncoder(signal="position", cells="cell_type=LC4", period="0.25ms", latency="1ms")
    experiment = Experiment(tick="0.05ms", body=MockBody(period="0.25ms"), encoders={"e": sense})
    assert experiment.schedule.encoders["e"] == (5, 20)
    assert experiment.with_settings({"tick": "25us"}).schedule.encoders["e"] == (10, 40)
    assert Experiment.of(experiment.to_dict()) == pickle.loads(pickle.dumps(experiment)) == experiment
    (loop := experiment.build()).advance_to(Duration("2ms"))
    assert (loop.tick, loop.counterfactual(Silence(at="2.05ms", cells=[10000]), until="3ms").fork.tick) == (40, 60)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tick": "0.25ms"}, "model: delay: '1.8ms' is no whole number of 0.25ms ticks. The nearest is 1.75ms"),
        ({"tick": "0.3ms"}, "refractory: '2.2ms' .* The nearest is 2.1ms"),
        ({"tick": "0.2ms", "encoders.left.latency": "0.5ms"}, "encoders: left: latency: .* The nearest is 0.4ms"),
        (
            {"encoders.left": RateEncoder(signal="x", cells="a=b", latency="0.05ms")},
            "0.1ms ticks. The nearest is 0.1ms",
        ),
        ({"tick": "0.05ms", "model": "contract-lif"}, "defined only for a tick of 0.1ms"),
        ({"tick": 0.1}, "tick: 0.1 is not a duration"),
        ({"tick": "5ms"}, "from 10us to 1ms"),
    ],
)
def test_what_does_not_fit_the_tick_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        mock_experiment(**settings)


def test_a_checkpoint_of_another_tick_is_refused(tmp_path):
    mock_experiment().build().checkpoint(tmp_path / "loop.npz")
    with pytest.raises(InputError, match=r"tick has changed from 0.1ms to 0.05ms"):
        mock_experiment(tick="0.05ms").build().restore(tmp_path / "loop.npz")
    brain = CpuRuntime(load_connectome(), ShiuLIF(), tick="0.05ms")
    brain.schedule_inputs(Events(), until="2ms")
    brain.advance_to("1ms")
    assert (brain.tick, brain.horizon, brain.model.delay_ticks) == (20, 40, 36)
    with pytest.raises(InputError, match=r"tick has changed from 0.05ms to 0.1ms"):
        ReferenceRuntime(load_connectome(), ShiuLIF()).set_state(brain.get_state())


@pytest.mark.parametrize("spelling", ["TICK_S", "flyloop.TICK_S"])
def test_a_plugin_that_assumes_the_default_tick_is_refused_at_another(write_module, spelling):
    write_module(
        "timed",
        "import flyloop\nfrom flyloop import TICK_S, description\nfrom flyloop.bodies import MockBody\n"
        f"@description\nclass Timed(MockBody):\n    def step_s(self):\n        return self.period * {spelling}\n",
    )
    Experiment(body="timed:Timed").build()
    with pytest.raises(InputError, match=r"TICK_S, which holds only for ticks of 0.1ms"):
        Experiment(body="timed:Timed", tick="0.2ms").build()


def test_the_tick_is_changed_together_with_the_times_that_must_fit_it(tmp_path):
    coarse = {"tick": "0.25ms", "model.delay": "2ms", "model.refractory": "2ms"}
    assert Experiment.load("track", **coarse) == Experiment.load("track").with_settings(coarse)
    # This file fits neither the default tick nor, without the model's changes, the new one.
    (file := tmp_path / "fine.toml").write_text('body = "mock"\nduration = "10.25ms"')
    assert Experiment.load(file, **coarse).duration == 41
    with pytest.raises(InputError, match=r"fine\.toml: duration: '10\.25ms' is no whole number of 0\.1ms"):
        Experiment.load(file, seed=1)


def test_the_options_of_activate_count_in_the_tick_that_is_set(tmp_path):
    arguments = "--neurons cell_type=LB3 --pulse 0.25ms/5ms --window early=0.25ms:10ms --trials 1 --duration 20ms"
    settings = "--set tick=0.05ms --set drives.neurons.onset=0.15ms"
    app(["activate", *arguments.split(), *settings.split(), "--out", str(tmp_path)], standalone_mode=False)
    study = Activation.of(Run(tmp_path).manifest["experiment"])
    assert (study.drives["neurons"].pulse, study.drives["neurons"].onset, study.windows["early"].start) == (5, 3, 5)
