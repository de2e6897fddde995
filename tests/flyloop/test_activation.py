"""The activate-and-silence study."""

import signal

import numpy as np
import pytest

from flyloop import Activation, Connectome, InputError, Suspended, activate, resume

LEFT = "cell_type=LC10a,side=left"


def test_rates_follow_from_the_spikes_on_any_number_of_cores(tmp_path):
    keys = {
        "rate_hz": 80,
        "trials": 5,
        "duration": "0.4s",
        "windows": {"late": {"last": "0.1s"}},
        "silence": "cell_type=AOTU019",
    }
    one = activate("demo", LEFT, workers=1, **keys)
    two = activate("demo", LEFT, workers=2, out=tmp_path, shiu_columns=True, **keys)
    assert one.table("spikes") == two.table("spikes")
    spikes = two.to_pandas("spikes")
    rates = two.to_pandas().set_index("neuron_id")
    for prefix, start, length_s in (("", 0, 0.4), ("late_", 3000, 0.1)):
        per_trial = spikes[spikes.tick >= start].groupby(["neuron_id", "trial"]).size().unstack(fill_value=0) / length_s
        assert np.allclose(rates.loc[per_trial.index, f"{prefix}rate_hz"], per_trial.mean(axis=1))
        assert np.allclose(rates.loc[per_trial.index, f"{prefix}rate_sd_hz"], per_trial.std(axis=1))
    assert len(rates) == 1518
    assert rates.driven.sum() == 60
    assert set(rates.cell_type[rates.silenced]) == {"AOTU019"}
    assert rates.rate_hz[rates.driven].mean() == pytest.approx(80, rel=0.04)
    assert one.table("rates") == two.table("rates")
    shiu = two.to_pandas("shiu")
    assert list(shiu) == ["t", "trial", "flywire_id", "exp_name"]
    assert np.allclose(shiu.t * 1e4, spikes.tick)


def test_silenced_cells_fire_but_transmit_nothing():
    measures = {name: {"cells": f"cell_type={name},side=left"} for name in ("AOTU025", "DNa02")}
    intact = activate("demo", LEFT, trials=2, measures=measures)
    silenced = activate("demo", LEFT, silence="cell_type=AOTU025", trials=2, measures=measures)

    def fired_hz(run):
        return run.to_pandas().query("cell_type == 'AOTU025'").rate_hz.mean()

    assert fired_hz(intact) == fired_hz(silenced) > 0
    assert all(intact.summary[name] > silenced.summary[name] == 0 for name in measures)


def test_groups_onsets_and_pulses():
    drives = {
        "train": {
            "cells": [0],
            "rate_hz": 10_000,
            "onset": "10ms",
            "offset": "31ms",
            "pulse": "0.1ms",
            "pulse_every": "10ms",
        },
        "slow": {"cells": [1], "rate_hz": 50},
    }
    unconnected = Connectome.from_edges([], [], [], n_neurons=2)
    spikes = activate(unconnected, drives=drives, trials=1, duration="4s").to_pandas("spikes")
    assert spikes.tick[spikes.neuron_id == 0].tolist() == [101, 201, 301]
    assert (spikes.neuron_id == 1).sum() == pytest.approx(200, abs=45)


@pytest.mark.parametrize(("synapses", "ignited"), [(400, True), (20, False)])
def test_ignition(synapses, ignited):
    ring = Connectome.from_edges([0, 1, 2, 3], [1, 2, 3, 1], [400, synapses, synapses, synapses])
    result = activate(ring, [0], trials=2, duration="0.1s")
    assert result.summary["ignited"] is ignited
    assert result.arrays("spikes")["tick"].max() < 1000


def test_a_study_resumes(tmp_path):
    study = Activation.of({"drives": {"a": {"cells": LEFT}}, "trials": 12, "duration": "0.2s"})

    def interrupt_after_three(done, total):
        if done == 3:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Suspended):
        study.run(tmp_path / "a", progress=interrupt_after_three)
    assert resume(tmp_path / "a").table("spikes") == study.run(tmp_path / "b").table("spikes")


@pytest.mark.parametrize(
    "keys",
    [
        {"trials": 0},
        {"rate_hz": 1e5},
        {"windows": {"w": {"stop": "2s"}}},
        {"duration": "900h"},
        {"silence": "cell_type=no"},
    ],
)
def test_bad_input(keys):
    with pytest.raises(InputError):
        activate("demo", LEFT, **keys)


@pytest.mark.parametrize(
    ("silence", "count"),
    [([], 0), (np.zeros(0, int), 0), ([10000, 10001], 2), (["cell_type=DNa01", "cell_type=DNa02", [10000]], 5)],
)
def test_what_can_be_silenced(silence, count, tmp_path):
    run = activate("demo", LEFT, silence=silence, trials=1, duration="10ms", shiu_columns=True, out=tmp_path / "mine")
    assert run.arrays("rates")["silenced"].sum() == count
    assert set(run.arrays("shiu")["exp_name"]) == {"mine"}
