"""The CPU runtime equals the reference in every byte, whatever the graph, the parameters and the cuts."""

import functools
import itertools

import attrs
import numpy as np
import pytest
from flyloop.neural import ContractLIF, CpuRuntime, OrderedLIF, ReferenceRuntime, ResonateAndFire, ShiuAPL, ShiuLIF
from flyloop.neural.cases import random_case
from flyloop.neural.cpu import fading, helpers
from hypothesis import given, settings
from hypothesis import strategies as st

from flyloop import Connectome, Events, digest
from tests.helpers import random_graph, random_inputs, state_digest, ticks

MODELS = ["shiu", "contract", "ordered", "options", "apl", "resonate"]


def random_model(kind, random, n):
    """A model of one of the `MODELS`, with random parameters, for a graph of `n` cells."""

    def some():
        return np.flatnonzero(random.random(n) < 0.3) if n > 20 else [0]

    timing = {"delay": ticks(random.choice([1, 2, 18, 19, 45])), "refractory": ticks(random.choice([0, 1, 2, 22, 60]))}
    # Rest is no fixed point for many of these, and some cells fire with no input at all.
    membrane = timing | {
        "rest_mv": random.choice([-52, -52, -70.3, 0, -44]),
        "threshold_mv": random.choice([-45, -45, -50.5, 1]),
        "tau_m_ms": random.choice([20, 3.3, 1.1]),
        "tau_s_ms": random.choice([5, 0.9, 0.25, 0.12]),
    }
    adaptive = {"threshold_jump_mv": random.choice([0, 1.5]), "tau_theta_ms": random.choice([100, 1.3])}
    if kind == "options":
        cells = random.permutation(n)
        joined = [{"first": [a], "second": [b], "coupling": 1.5} for a, b in itertools.pairwise(cells[: n // 4 + 1])]
        options = {
            "blocked": some(),
            "membranes": [
                {"cells": cells[n // 2 :], "tau_m_ms": 7, "tau_s_ms": 1.7, "rest_mv": -49, "threshold_mv": -46}
            ],
            "graded": [{"cells": some(), "v_lo_mv": -52.5, "span_mv": 4, "rate_hz": 300}],
            "gap_junctions": joined,
        }
        chosen = {name: value for name, value in options.items() if random.random() < 0.6} or {"blocked": [0]}
        return OrderedLIF(**membrane, **adaptive, **chosen, spikelet_mv=9, spikelet="0.4ms")
    if kind == "shiu":
        return ShiuLIF(**membrane)
    if kind == "contract":
        return ContractLIF()
    if kind == "ordered":
        return OrderedLIF(**membrane, **adaptive)
    if kind == "apl":
        return ShiuAPL(**membrane, apl_cells=random.choice(n, 3), kenyon_cells=some())
    assert kind == "resonate"
    return ResonateAndFire(
        delay=timing["delay"], coupling=random.choice([0, 0.3]), threshold=0.05, y0=random.choice([0, 0.02])
    )


def reference_and_cpu(graph, model, driven=(), threads=None):
    return ReferenceRuntime(graph, model, driven=driven), CpuRuntime(graph, model, driven=driven, threads=threads)


def assert_same(one, other):
    """Compare the states of two runtimes, and name the first field that differs."""
    others = other.get_state()
    for name, array in one.get_state().items():
        if name != "checksum":
            assert array.tobytes() == others[name].tobytes(), name


def is_subnormal(values):
    return (values != 0) & (abs(values) < np.finfo(values.dtype).tiny)


@pytest.mark.parametrize("kind", MODELS)
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), size=st.sampled_from([(1, 0), (3, 9), (40, 0), (33, 1500), (150, 3000)]))
def test_random_networks(kind, seed, size):
    on_some_threads = functools.partial(CpuRuntime, threads=seed % 3 + 1)
    check_random_network(kind, seed, size, ReferenceRuntime, on_some_threads, lengths=[0, 1, 17, 18, 19, 23, 150, 400])


def check_random_network(kind, seed, size, trusted, tested, lengths):
    """Run two runtimes side by side on a graph of `size`, (cells, edges), in calls of some of these `lengths`."""
    random = np.random.default_rng(seed)
    n_neurons, n_edges = size
    graph = random_graph(random, n_neurons, n_edges)
    driven = np.arange(0, n_neurons, 4)
    model = random_model(kind, random, n_neurons)
    reference = trusted(graph, model, driven=driven)
    fast = tested(graph, model, driven=driven)
    for stop in np.cumsum(random.choice(lengths, 7)):
        inputs = random_inputs(random, driven, fast.tick, stop + 30, random.choice([0, 20, 400]))
        silenced = np.flatnonzero(random.random(n_neurons) < random.choice([0, 0.3]))
        for brain in (reference, fast):
            brain.schedule_inputs(inputs, stop + 30)
            brain.silence(silenced)
        assert fast.advance_to(stop) == reference.advance_to(stop)
        assert state_digest(fast) == state_digest(reference), assert_same(fast, reference)
        if random.random() < 0.3:  # each goes on from the other's checkpoint
            references_state = reference.get_state()
            fasts_state = fast.get_state()
            if random.random() >= 0.5:
                fast = tested(graph, model, driven=driven)
            fast.set_state(references_state)
            reference.set_state(fasts_state)


@pytest.mark.parametrize(
    "model",
    [ShiuLIF(tau_s_ms=0.5, tau_m_ms=2), ContractLIF(), OrderedLIF(threshold_jump_mv=1, tau_theta_ms=6)],
    ids=["shiu", "contract", "ordered"],
)
def test_fading_into_subnormals_parking_and_waking(model):
    random = np.random.default_rng(1)
    graph = random_graph(random, 300, 1500, high=50)
    driven = np.arange(40)
    bursts = [
        random_inputs(random, cells, start, start + 200, 150)
        for cells, start in ((driven, 0), (driven[:3], 3300), (driven, 18_000))
    ]
    reference, fast = reference_and_cpu(graph, model, driven)
    subnormals = 0
    awake = []
    for brain in (reference, fast):
        brain.schedule_inputs(Events.join(bursts), 19_000)
    for stop in [*range(700, 19_000, 700), 19_000]:
        assert fast.advance_to(stop) == reference.advance_to(stop)
        assert state_digest(fast) == state_digest(reference)
        for slots in fast._awake():
            assert not is_subnormal(fast._engine.cells.state[:, slots]).any()
        subnormals += np.count_nonzero(is_subnormal(fast.snapshot()["g"]))
        awake.append(fast._n_awake.sum())
    assert subnormals > 1000
    assert min(awake) == 0 < awake[-1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(seed=st.integers(0, 2**32), factor=st.sampled_from([0.61, 0.75, 0.9, 0.98]))
@settings(max_examples=10)
def test_decay_without_subnormals_rounds_like_the_hardware(dtype, seed, factor):
    random = np.random.default_rng(seed)
    bound = np.finfo(dtype).tiny * dtype(2**10)
    values = (bound * random.choice([-1, 1], 200) * 2.0 ** -random.uniform(0, 33, 200)).astype(dtype)
    steps = random.integers(0, 4000, 200)
    expected = values.copy()
    for step in range(4000):
        expected[step < steps] *= dtype(factor)
    assert fading.decayed(values, dtype(factor), steps, bound).tobytes() == expected.tobytes()


@pytest.mark.parametrize("kind", ["shiu", "apl", "options"])
def test_many_tiles_on_any_number_of_threads(kind, monkeypatch):
    monkeypatch.setattr(helpers, "_WORTH_A_START", 1)
    random = np.random.default_rng(2)
    n = 9000
    graph = random_graph(random, n, 150_000, -50, 70)
    driven = np.arange(0, n, 7)
    model = {
        "shiu": ShiuLIF(),
        "apl": ShiuAPL(apl_cells=[1, 2], kenyon_cells=range(3000, 8000)),
        "options": OrderedLIF(graded={"cells": range(200), "v_lo_mv": -53, "span_mv": 5, "rate_hz": 50}),
    }[kind]
    inputs = random_inputs(random, driven, 0, 600, 9000)

    def advance(brain, stop):
        if isinstance(brain, CpuRuntime):
            return brain.advance_beside(stop, other_work=lambda: sum(range(3000)))
        return brain.advance_to(stop)

    brains = [ReferenceRuntime(graph, model, driven=driven)]
    brains += [CpuRuntime(graph, model, driven=driven, threads=threads) for threads in (1, 2, 5)]
    results = set()
    for brain in brains:
        brain.schedule_inputs(inputs, 600)
        spikes = Events.join([advance(brain, stop) for stop in (*range(10, 300, 10), 600)])
        results.add((len(spikes), digest(spikes.to_arrays()), state_digest(brain)))
    assert len(results) == 1
    assert len(spikes) > 5000


@pytest.mark.parametrize("delay", ["0.3ms", "20ms"])
def test_every_cell_firing_on_every_tick(delay):
    n = 700
    graph = Connectome.from_edges(
        np.repeat(np.arange(n), 12), np.arange(12 * n) * 37 % n, np.full(12 * n, 3), n_neurons=n
    )
    brains = reference_and_cpu(graph, ShiuLIF(rest_mv=-40, refractory="0ms", delay=delay))
    for brain in brains:
        brain.schedule_inputs(Events(), 260)
    expected, found = (brain.advance_to(260) for brain in brains)
    assert len(expected) == 260 * n
    assert found == expected
    assert_same(*brains)


@pytest.mark.parametrize("kind", MODELS)
def test_a_runtime_that_takes_over_an_earlier_ones_memory_starts_clean(kind):
    random = np.random.default_rng(5)
    graph = random_graph(random, 150, 3000)
    driven = np.arange(0, 150, 4)
    model = random_model(kind, random, 150)
    memories = []
    for stop in (301, 40, 150):
        inputs = random_inputs(random, driven, 0, stop + 30, 600)
        reference, fast = reference_and_cpu(graph, model, driven)
        reference.schedule_inputs(inputs, stop + 30)
        fast.schedule_inputs(inputs, stop + 30)
        assert fast.advance_to(stop) == reference.advance_to(stop)
        assert state_digest(fast) == state_digest(reference)
        fast.silence(driven)
        memories.append(fast._engine.cells.state)
        del fast
    assert memories[0] is memories[1] is memories[2]


def test_going_back_to_when_fewer_tiles_were_awake():
    random = np.random.default_rng(4)
    brain = CpuRuntime(random_graph(random, 7000, 200_000, -50, 70), ShiuLIF(), driven=range(300))
    brain.schedule_inputs(random_inputs(random, np.arange(300), 0, 400, 3000), 400)
    start = brain.get_state()
    spikes = brain.advance_to(400)
    end = state_digest(brain)
    brain.set_state(start)
    assert brain.advance_to(400) == spikes
    assert state_digest(brain) == end


@pytest.mark.parametrize("kind", MODELS)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_twins_that_fire_fade_and_diverge(kind, seed):
    """Few weights on a sparse graph, whose sources start one by one, so that many cells share a slot for a while."""
    random = np.random.default_rng(seed)
    n = 400
    pre = np.r_[random.integers(0, 12, 700), random.integers(0, n, 150)]
    graph = Connectome.from_edges(pre, random.integers(0, n, 850), random.choice([-2, 1, 65, 400], 850), n_neurons=n)
    model = random_model(kind, random, n)
    starts = random.integers(0, 1500, 12)
    inputs = Events.join([random_inputs(random, [k], start, start + 80, 12) for k, start in enumerate(starts)])
    reference, fast = reference_and_cpu(graph, model, driven=range(12), threads=2)
    for brain in (reference, fast):
        brain.schedule_inputs(inputs, 1600)
    for stop in (*sorted(random.integers(0, 1600, 5)), 1600):
        assert fast.advance_to(stop) == reference.advance_to(stop)
        assert state_digest(fast) == state_digest(reference)


def test_twins_share_a_slot_and_diverge_while_refractory():
    """Cell 0 makes the cells 2 to 51 fire as one. Cell 1 then reaches all of them but the first."""
    graph = Connectome.from_edges([0] * 50 + [1] * 49, [*range(2, 52), *range(3, 52)], [3000] * 50 + [7] * 49)
    reference, fast = reference_and_cpu(graph, ShiuLIF(), driven=[0, 1])
    for brain in (reference, fast):
        brain.schedule_inputs(Events([0, 12, 40], [0, 1, 1]), 200)
    early = fast.advance_to(30)
    assert early == reference.advance_to(30)
    assert len(early) == 52
    assert fast._n_awake.sum() == 3
    assert fast.advance_to(200) == reference.advance_to(200)
    assert_same(reference, fast)


@pytest.mark.slow
def test_coupled_cells_run_even_if_the_kernel_has_no_phase_for_them():
    class Coupled(ShiuLIF):
        def plan(self, graph, constants):
            return attrs.evolve(super().plan(graph, constants), coupled=np.arange(20, 60))

    case = random_case("coupled", Coupled(), seed=1)
    assert case.run(CpuRuntime) == case.run(ReferenceRuntime)


def test_scaled_weights():
    random = np.random.default_rng(3)
    graph = random_graph(random, 100, 2000).edited({"kind": "scale", "sources": range(50), "factor": 0.37})
    brains = reference_and_cpu(graph, ShiuLIF(), driven=range(20))
    inputs = random_inputs(random, np.arange(20), 0, 500, 600)
    for brain in brains:
        brain.schedule_inputs(inputs, 500)
        assert len(brain.advance_to(500)) > 300
    assert_same(*brains)
