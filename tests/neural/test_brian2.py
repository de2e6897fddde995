"""Against live Brian2, on networks that no test has seen before. A failure prints its seed."""

import os
import secrets

import numpy as np
import pytest
from flyloop.neural import CpuRuntime, ShiuAPL, ShiuLIF

from benchmarks.common import brian2, poisson
from flyloop import Events
from tests.helpers import random_graph

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("FLYLOOP_BRIAN2_PYTHON" not in os.environ, reason="needs Brian2's environment"),
]


APL = {"apl_cells": np.array([50, 51]), "kenyon_cells": np.arange(100, 250)}


@pytest.mark.parametrize(("cells", "tick_ms"), [({}, 0.1), ({}, 0.1), (APL, 0.1), ({}, 0.05), ({}, 0.2)])
def test_spikes_and_state_agree_to_the_last_bit(cells, tick_ms):
    seed = secrets.randbits(32)
    print("seed", seed)
    graph = random_graph(np.random.default_rng(seed), 300, 9000, -45, 45)
    driven = np.arange(40)
    inputs = poisson(graph, driven, 200, 0, 2000, seed)
    expected = brian2(
        "exact", graph, driven=driven, ticks=inputs.ticks, neurons=inputs.neurons, steps=2000, tick_ms=tick_ms, **cells
    )
    model = ShiuAPL(**cells) if cells else ShiuLIF()
    brain = CpuRuntime(graph, model, driven=driven, tick=f"{tick_ms}ms")
    brain.schedule_inputs(inputs, 2000)
    assert brain.advance_to(2000) == Events(expected["ticks"], expected["neurons"])
    assert np.count_nonzero(expected["neurons"] >= 40) > 100
    for name in ("v", "g"):
        assert brain.snapshot()[name].tobytes() == expected[name].tobytes()
