"""Backends as descriptions, one way to stimulate, and plugins of every family from outside."""

import numpy as np
import pytest
from flyloop.bodies import Pillar

from flyloop import Activation, Experiment, InputError, UnavailableError, activate
from flyloop.ports import Edit, Intervention, description
from flyloop.runs.replay import Replay
from tests.helpers import mock_experiment


def test_a_backend_takes_options_and_can_be_closed(tmp_path):
    experiment = mock_experiment(backend={"kind": "cpu", "threads": 2}, duration="0.1s")
    with experiment.build() as loop:
        assert loop.brain._threads == 2
        assert loop.advance_to("0.1s") == experiment.with_settings({"backend.threads": 1}).build().advance_to(1000)
    for use in (loop.brain.snapshot, loop.fork, lambda: loop.advance_to("1s")):
        with pytest.raises(UnavailableError, match="has been closed"):
            use()
    manifest = experiment.run(tmp_path, report=False).manifest
    assert (manifest["backend"], manifest["experiment"]["backend"]) == ("cpu", {"kind": "cpu", "threads": 2})
    with pytest.raises(InputError, match="backend: unknown key 'threads'"):
        experiment.with_settings({"backend.kind": "reference"})
    bare = mock_experiment(backend="flyloop.neural:ReferenceRuntime", tick="0.2ms")
    assert Experiment.of(bare.to_dict()) == bare


def test_loops_and_trials_are_stimulated_alike():
    pulses = {"cells": "cell_type=LC4", "rate_hz": 300, "pulse": "5ms", "pulse_every": "20ms"}
    interventions = [
        {"kind": "activate", "at": "13ms", "duration": "70ms", "name": "light"} | pulses,
        {"kind": "silence", "at": "40ms", "cells": "cell_type=LC4"},
    ]
    keys = {"model": "contract-lif", "duration": "0.1s"}
    loop = Experiment(body="mock", stimulable="cell_type=LC4", interventions=interventions, **keys).build()
    spikes = loop.advance_to("0.1s")
    driven = spikes.ticks[np.isin(spikes.neurons, loop.driven)]
    assert set(driven // 10) == {start + k for start in (13, 33, 53, 73) for k in range(5)}
    drives = {"light": pulses | {"onset": "13ms", "offset": "83ms"}}
    for study in ({"interventions": interventions}, {"drives": drives, "interventions": interventions[1:]}):
        trial = activate("demo", trials=1, **study, **keys).arrays("spikes")
        assert (trial["tick"].tolist(), trial["neuron_id"].tolist()) == (
            spikes.ticks.tolist(),
            loop.graph.ids[spikes.neurons].tolist(),
        )
    with pytest.raises(InputError, match="no body to push"):
        Activation(interventions={"kind": "push", "at": "0s", "duration": "1ms", "force": [1]})


@description
class Doubled(Edit):
    def apply(self, graph):
        return graph.derived(synapses=graph.synapses * 2)


@description
class Gust(Intervention):
    @property
    def forces(self):
        return [(None, (0, 9, 0))]

    def add_to(self, effects, stage):
        effects.silenced[stage.graph.select("cell_type=DNa02")] = True


@description
class Post(Pillar):
    position_mm: tuple[float, float] = (5.0, 5.0)


def test_edits_interventions_and_arena_objects_from_outside(tmp_path):
    experiment = Experiment.load(
        "track",
        duration="0.1s",
        edits=[f"{__name__}:Doubled"],
        interventions=[{"kind": f"{__name__}:Gust", "at": "10ms"}],
        measures={"hz": {"cells": "cell_type=DNa02", "start": "10ms"}},
        **{"body.arena.objects": ["target", {"kind": f"{__name__}:Post", "name": "post"}]},
    )
    run = experiment.run(tmp_path, report=False)
    signals, replay = run.arrays("signals"), Replay(run)
    assert (run.summary["hz"], signals["post_x_mm"][0]) == (0, 5)
    assert experiment.graph.synapses.sum() == 2 * experiment.unedited_graph.synapses.sum()
    assert [replay.body.observe("y_mm") for _ in replay.at(signals["tick"])] == signals["y_mm"].tolist()
