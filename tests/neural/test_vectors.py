"""Published numbers, on both runtimes."""

import hashlib
import math
from pathlib import Path

import numpy as np
import pytest
from flyloop.neural import ContractLIF, GapJunction, OrderedLIF, ResonateAndFire, ShiuAPL, ShiuLIF
from scipy.linalg import expm

from flyloop import Connectome, DivergedError, Events, InputError, sealed
from flyloop.testing.verify import verify
from tests.helpers import RUNTIMES, state_digest

pytestmark = pytest.mark.parametrize("runtime", RUNTIMES)
VECTORS = sorted((Path(__file__).parent / "vectors").glob("*.npz"))
ONE_CELL = Connectome.from_edges([], [], [], n_neurons=1)


def model_of(name, vector):
    if name == "shiu_apl":
        return ShiuAPL(apl_cells=vector["apl_cells"], kenyon_cells=vector["kenyon_cells"])
    if name == "ordered_lif":
        return OrderedLIF(threshold_jump_mv=float(vector["threshold_jump_mv"]))
    return ShiuLIF() if name.startswith("shiu") else ContractLIF()


@pytest.mark.parametrize("cuts", ["none", "random", "every tick"])
@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.stem)
def test_vector(runtime, path, cuts):
    vector = dict(np.load(path))
    graph = Connectome.from_edges(vector["pre"], vector["post"], vector["synapses"], n_neurons=int(vector["n_neurons"]))
    brain = runtime(graph, model_of(path.stem, vector), driven=vector["driven"])
    end = int(vector["steps"])
    brain.schedule_inputs(Events(vector["input_ticks"], vector["input_neurons"], vector["input_amounts"]), end)
    stops = {"none": [], "random": np.random.default_rng(0).integers(0, end, 150), "every tick": range(1, end)}[cuts]
    parts = []
    trace = hashlib.sha256()
    for stop in sorted({*stops, int(vector["silenced_from"]), end}):
        parts.append(brain.advance_to(stop))
        if stop == vector["silenced_from"]:
            brain.silence(vector["silenced"])
        if stop and cuts == "every tick":
            state = brain.snapshot()
            trace.update(state["v"].tobytes() + state["g"].tobytes())
    assert Events.join(parts) == Events(vector["spike_ticks"], vector["spike_neurons"])
    for name, values in brain.snapshot().items():
        assert values.tobytes() == vector[name].tobytes(), name
    if cuts == "every tick":
        assert trace.hexdigest() == vector["trace_sha256"]


def test_real_graph_against_brian2(runtime, halves, data):
    vector = np.load(data.parent / "vectors" / "shiu_lif_flywire_halves.npz")
    brain = runtime(halves, ShiuLIF(), driven=vector["driven"])
    brain.schedule_inputs(Events(vector["input_ticks"], vector["input_neurons"]), 3000)
    spikes = Events.join([brain.advance_to(stop) for stop in (7, 1234, 3000)])
    assert spikes == Events(vector["spike_ticks"], vector["spike_neurons"])
    for name, values in brain.snapshot().items():
        assert hashlib.sha256(values).hexdigest() == vector[f"{name}_sha256"]


@pytest.mark.parametrize(
    ("steps", "parameters", "current", "n_spikes", "sha256"),
    [
        (
            256,
            {},
            lambda k: 0.35 + 0.2 * math.sin(0.037 * k),
            0,
            "d91c7ef4a469f7b50498943419288b12329b17ba8380bcc876d4963480ae7130",
        ),
        (
            50_000,
            {"x0": 0.13, "y0": -0.27, "b": -0.8, "omega": 7.5, "threshold": 0.9, "dt": 0.006},
            lambda k: (4.5 + 1.4 * math.sin(0.037 * k)) + 0.3 * math.cos(0.011 * k),
            295,
            "0fec5ca1ed5a3ab21f3f839799b6f8ef4be9a5140247b3f7b7daac1da0221e18",
        ),
    ],
)
def test_resonate_and_fire_digests(runtime, steps, parameters, current, n_spikes, sha256):
    brain = runtime(ONE_CELL, ResonateAndFire(**parameters), driven=[0])
    brain.schedule_inputs(Events(range(steps), [0] * steps, [current(k) for k in range(steps)]), steps + 1)
    trace = brain.trace(["x", "y"], [0])
    spiked = np.isin(np.arange(steps), brain.advance_to(steps + 1).ticks)
    assert spiked.sum() == n_spikes
    assert hashlib.sha256(np.column_stack([trace["x"][1:], trace["y"][1:], spiked])).hexdigest() == sha256


def test_resonate_and_fire_overflow_is_undone(runtime):
    brain = runtime(ONE_CELL, ResonateAndFire(b=300, dt=1, threshold=1e300, x0=0.25))
    brain.schedule_inputs(Events(), 10)
    before = state_digest(brain)
    with pytest.raises(FloatingPointError) as error:
        brain.advance_to(10)
    assert isinstance(error.value, DivergedError)
    assert state_digest(brain) == before


@pytest.mark.parametrize(
    ("seed", "n_spikes", "first_tick"), [(0, 5, 235), (1, 3, 807), (2, 5, 1010), (3, 6, 354), (4, 4, 277)]
)
def test_three_cells(runtime, seed, n_spikes, first_tick):
    amounts = np.random.default_rng(seed).poisson(0.01, (3000, 2))
    brain = runtime(Connectome.from_edges([0], [2], [70]), OrderedLIF(), driven=[0, 1])
    brain.schedule_inputs(Events(*np.nonzero(amounts), amounts[amounts > 0]), 3000)
    spikes = brain.advance_to(3000)
    third = spikes.ticks[spikes.neurons == 2]
    assert len(third) == n_spikes
    assert third[0] == first_tick


def one_joined_tick(runtime, n, model, **state):
    """The v of `n` cells without edges, one tick after their state was set to these values."""
    brain = runtime(Connectome.from_edges([], [], [], n_neurons=n), model)
    brain.schedule_inputs(Events(), 1)
    fields = {name: array for name, array in brain.get_state().items() if name != "checksum"}
    for name, values in state.items():
        fields[name if name in fields else f"state/{name}"][:] = values
    brain.set_state(sealed(str(fields["schema"]), fields))
    brain.advance_to(1)
    return brain.snapshot()["v"]


def test_a_refractory_partner_drains(runtime):
    model = OrderedLIF(gap_junctions=GapJunction(first=[0], second=[1], coupling=5))
    v = one_joined_tick(runtime, 2, model, v=[-47, -52], refractory_ticks=[0, 5])
    assert v.tolist() == [np.float32(-52 + 5 * math.exp(-0.03)), -52]


def test_gap_junctions_match_the_matrix_exponential(runtime):
    coupling = np.array([[0, 5, 0], [2, 0, 30], [0, 7, 0]])
    junctions = [
        GapJunction(first=[i], second=[i + 1], coupling=coupling[i, i + 1], reverse_coupling=coupling[i + 1, i])
        for i in (0, 1)
    ]
    model = OrderedLIF(gap_junctions=junctions, spikelet_mv=3, spikelet="1ms")
    u = np.array([4, -2, 1.5])
    g = np.array([30, -12, 5])
    spikelets = np.array([0, 0, 3])

    # The linear system for the vector (u, g, 1).
    u_rows = slice(0, 3)
    g_rows = slice(3, 6)
    system = np.zeros((7, 7))
    leak = np.diag(1 + coupling.sum(axis=1))
    system[u_rows] = np.column_stack([coupling - leak, np.eye(3), coupling @ spikelets]) / 20
    system[g_rows, g_rows] = -np.eye(3) / 5
    after_a_tick = expm(system * 0.1) @ np.r_[u, g, 1]

    v = one_joined_tick(runtime, 3, model, v=u - 52, g=g, spikelet_ticks_left=[0, 0, 4])
    assert v.tolist() == np.float32(after_a_tick[u_rows] - 52).tolist()
    with pytest.raises(InputError, match="sum to 100"):
        runtime(
            Connectome.from_edges([0], [1], [1]),
            OrderedLIF(gap_junctions=GapJunction(first=[0], second=[1], coupling=100)),
        )


def test_verify_passes(runtime):
    record = verify(runtime.__name__.removesuffix("Runtime").lower())
    assert record["passed"]
    assert len({case["model"] for case in record["cases"] if case["equals_pinned"] and case["spikes"] > 100}) >= 5
