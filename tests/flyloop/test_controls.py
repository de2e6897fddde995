"""A control changes what it says, and one that cannot is refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flyloop import Activate, Connectome, CutSense, Experiment, InputError, Push, Shuffle, Silence, load_connectome
from tests.helpers import RUNTIMES, mock_experiment, play, state_digest

DEMO = load_connectome()
LEFT = DEMO.ids[DEMO.select("cell_type=LC10a,side=left")]
SONG = Experiment.load("song", duration="0.3s")


@pytest.mark.parametrize(
    ("experiment", "control", "message"),
    [
        (mock_experiment(**{"encoders.left.cells": LEFT}), "mirrored", "left: it selects cells by id"),
        (mock_experiment(**{"encoders.left.cells": "cell_type=LC10a,side=left|right"}), "mirrored", "both sides"),
        (mock_experiment(**{"encoders.left.cells": "cell_type=LC10a,side=l*"}), "mirrored", "lie on one side"),
        (Experiment.load("feed"), "mirrored", "nothing to swap"),
        *((mock_experiment(encoders={}), control, "no sensory input") for control in ("open-loop", "replay")),
        (Experiment.load("track", **{"encoders.vision.latency": "3s"}), "replay", "no sensory input"),
        (
            Experiment.load("track", interventions=CutSense(at="0s", duration="3s", encoder="vision")),
            "open-loop",
            "no sensory",
        ),
        (SONG, "shuffled", "not coupled"),
        (Experiment(connectome=Connectome.from_edges([0], [1], [5]), body="mock"), "shuffled", "too few edges"),
        (SONG.with_settings({"body.arena.objects.0.side": "left"}), "replay", "same input as the closed loop"),
        (SONG.with_settings({"encoders.right.signal": "vibration_left"}), "mirrored", "same input as the closed loop"),
    ],
)
def test_a_control_that_cannot_work_is_refused(experiment, control, message):
    experiment.build()
    with pytest.raises(InputError, match=f"control {control}: .*{message}"):
        experiment.with_settings({"control": control}).build()


def test_mirrored_is_the_experiment_with_the_sides_swapped():
    def one_sided(side, **keys):
        sense = {"kind": "rate", "signal": "position", "cells": f"cell_type=LC10a,side={side}"}
        both = {"kind": "rate", "signal": "position", "cells": "cell_type=LB3"}
        return mock_experiment(encoders={"eye": sense, "tongue": both}, **keys).build()

    mirrored = one_sided("left", control="mirrored")
    assert mirrored.advance_to(3000) == one_sided("right").advance_to(3000)
    assert "tongue selects its cells on both sides" in mirrored.notes[0]


@pytest.mark.parametrize("seed", range(6))
def test_replay_differs_from_the_closed_loop_without_noise_too(seed):
    closed, replayed = (SONG.with_settings({"seed": seed, "control": control}).build() for control in (None, "replay"))
    assert closed.advance_to(3000) != replayed.advance_to(3000)


def test_replays_donor_has_the_interventions_also_those_of_a_fork(tmp_path):
    push = Push(at="0.1s", duration="50ms", force=[40])
    calm = mock_experiment(control="replay", **{"body.position": 0})
    pushed, fork = calm.with_settings({"interventions": [push]}).build(), calm.build()
    assert len(fork.advance_to(1000)) == 0
    fork = fork.fork(push)
    assert len(spikes := pushed.advance_to(3000)) > 100
    assert spikes == fork.advance_to(3000)
    fork.checkpoint(tmp_path / "fork.npz")
    pushed.restore(tmp_path / "fork.npz")


def test_a_shuffled_run_names_the_graph_that_it_ran_on(tmp_path):
    graph = mock_experiment(control="shuffled", seed=3, duration="10ms").run(tmp_path, report=False).manifest["graph"]
    assert (graph["hash"], graph["intact_hash"]) == (DEMO.edited(Shuffle(seed=3)).digest, DEMO.digest)


@pytest.mark.parametrize("model", ["shiu-lif", {"kind": "ordered-lif", "threshold_jump_mv": 1}, "contract-lif"])
def test_listing_cells_as_stimulable_changes_nothing(tmp_path, model):
    plain, listed = (mock_experiment(model=model, stimulable=cells) for cells in ([], ["ids=*"]))
    runs = [each.run(tmp_path / str(k), report=False) for k, each in enumerate((plain, listed))]
    assert all(runs[0].table(name) == runs[1].table(name) for name in ("spikes", "rates"))
    (loop := plain.build()).advance_to(500)
    loop.checkpoint(tmp_path / "loop.npz")
    listed.build().restore(tmp_path / "loop.npz")


@settings(max_examples=10)
@given(st.sampled_from(["shiu-lif", "ordered-lif", "contract-lif", "shiu-apl"]), st.integers(0, 999))
def test_activated_cells_are_refractory_and_alike_on_every_runtime(model, seed):
    cells = "cell_type=background_E|AOTU025"
    later = [Activate(at="30ms", cells=cells, rate_hz=2000), Silence(at="50ms", cells="cell_type=AOTU025")]
    experiment = mock_experiment(model=model, seed=seed, stimulable=[cells], interventions=later)
    loops = [experiment.with_settings({"backend": f"flyloop.neural:{each.__name__}"}).build() for each in RUNTIMES[:2]]
    spikes = [play(loop, 700)[0] for loop in loops]
    assert spikes[0] == spikes[1]
    assert state_digest(loops[0]) == state_digest(loops[1].fork())
    own = spikes[0].ticks[spikes[0].neurons == DEMO.select(cells)[0]]
    assert 22 <= np.diff(own).min() < 30
