"""The GPU runtime: on a device, under numba-cuda's simulator (NUMBA_ENABLE_CUDASIM=1), and as PTX."""

import importlib.util
import os
import pickle
import re
import subprocess
import sys
import weakref

import numpy as np
import pytest
from flyloop.neural import ContractLIF, CpuRuntime, GpuRuntime, OrderedLIF, ResonateAndFire, ShiuAPL, ShiuLIF
from flyloop.neural.gpu import runtime as gpu

from flyloop import Connectome, Events, Experiment, UnavailableError, activate, resume
from flyloop.testing import check_backend
from tests.helpers import HAS_GPU, random_graph, random_inputs, state_digest
from tests.neural.test_equivalence import MODELS, check_random_network

on_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU or the simulator")
SMALL = random_graph(np.random.default_rng(0), 34, 300)


def test_asking_for_a_missing_gpu_says_what_is_missing():
    command = [sys.executable, "-m", "flyloop", "verify", "--backend", "gpu"]
    done = subprocess.run(
        command,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "NUMBA_ENABLE_CUDASIM": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert ("no GPU can be used" if importlib.util.find_spec("numba_cuda") else "'gpu' extra") in done.stderr


@on_gpu
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(("seed", "size"), [(0, (1, 0)), (1, (3, 9)), (2, (24, 500)), (5, (40, 1500)), (8, (24, 200))])
def test_random_networks_and_checkpoints_both_ways(kind, seed, size):
    check_random_network(kind, seed, size, CpuRuntime, GpuRuntime, lengths=[0, 1, 17, 18, 19, 23, 50])


@on_gpu
@pytest.mark.parametrize(
    "model",
    [
        ShiuLIF(),
        ContractLIF(),
        OrderedLIF(),
        ShiuAPL(apl_cells=[31], kenyon_cells=[3, 32, 33]),
        ResonateAndFire(threshold=0.1),
    ],
    ids=lambda m: type(m).__name__,
)
def test_contract(model):
    check_backend(GpuRuntime, model, graph=SMALL, step_ticks=1 if isinstance(model, ShiuAPL) else 2)


@on_gpu
@pytest.mark.parametrize(
    ("graph", "model", "ticks"),
    [
        (SMALL, ShiuLIF(rest_mv=-40, refractory="0ms"), 45),
        (
            Connectome.from_edges(range(1100), [0] * 1100, np.arange(1100) % 7 - 3),
            ShiuLIF(rest_mv=-44, refractory="0.3ms", delay="0.4ms"),
            8,
        ),
        (SMALL, OrderedLIF(tau_s_ms=0.2), 260),
    ],
    ids=["every cell fires on every tick", "high fan-in", "subnormals"],
)
def test_extremes(graph, model, ticks):
    driven = [0, 1, 2] if graph is SMALL else [0]
    on_cpu, on_device = (runtime(graph, model, driven=driven) for runtime in (CpuRuntime, GpuRuntime))
    for brain in (on_cpu, on_device):
        brain.schedule_inputs(Events([0] * len(driven), driven), ticks)
    assert on_device.advance_to(ticks) == on_cpu.advance_to(ticks)
    assert state_digest(on_device) == state_digest(on_cpu)


@on_gpu
@pytest.mark.parametrize("tick", ["0.1ms", "0.05ms"])
@pytest.mark.parametrize(
    "model",
    [ShiuLIF(), OrderedLIF(threshold_jump_mv=2), ShiuAPL(apl_cells=[31], kenyon_cells=[3, 32, 33])],
    ids=lambda model: type(model).__name__,
)
def test_stimulable_cells_and_other_ticks_give_the_cpus_results(model, tick):
    driven = [2, 5]
    stimulable = [0, 3, 5]  # before, between and among the driven ones
    inputs = random_inputs(np.random.default_rng(3), [0, 2, 3, 5], 0, 100, 120)
    on_cpu, on_device = (
        runtime(SMALL, model, driven=driven, stimulable=stimulable, tick=tick) for runtime in (CpuRuntime, GpuRuntime)
    )
    assert str(on_device.clock) == tick
    for brain in (on_cpu, on_device):
        brain.schedule_inputs(inputs, 100)
    early = on_cpu.advance_to(45)
    assert on_device.advance_to(45) == early
    assert state_digest(on_device) == state_digest(on_cpu)
    assert {0, 3} <= set(early.neurons)
    assert on_cpu.get_state()["refractory_ticks"][[0, 3]].any()

    unpickled = pickle.loads(pickle.dumps(on_device))
    assert unpickled.advance_to(100) == on_cpu.advance_to(100)
    assert state_digest(unpickled) == state_digest(on_cpu)


@on_gpu
def test_a_closed_runtime_frees_its_state_and_refuses_calls():
    with GpuRuntime(SMALL, ShiuLIF()) as brain:
        brain.schedule_inputs(Events(), 10)
        state = brain.get_state()
        device = weakref.ref(brain._device)
    assert device() is None
    for call in (lambda: brain.advance_to(5), brain.snapshot, brain.get_state, lambda: brain.set_state(state)):
        with pytest.raises(UnavailableError, match="has been closed"):
            call()
    brain.close()  # Closing twice is harmless.


@on_gpu
def test_many_trials_at_once():
    keys = {"rate_hz": 900, "trials": 3, "duration": "6ms", "silence": [2]}
    graph = random_graph(np.random.default_rng(1), 8, 30, -100, 400)
    assert GpuRuntime.trials_at_once(graph, ShiuLIF()) >= 3
    on_cpu, on_device = (activate(graph, [0, 1, 2], backend=backend, **keys) for backend in ("cpu", "gpu"))
    assert on_device.table("spikes") == on_cpu.table("spikes")
    assert on_device.manifest["afterglow"] == on_cpu.manifest["afterglow"]


@on_gpu
def test_a_device_that_rounds_otherwise_is_refused(monkeypatch):
    snapshot = GpuRuntime.snapshot

    def one_bit_off(brain):
        return {name: np.nextafter(values, 0) for name, values in snapshot(brain).items()}

    monkeypatch.setattr(gpu, "_trusted", set())
    monkeypatch.setattr(GpuRuntime, "snapshot", one_bit_off)
    with pytest.raises(UnavailableError, match="does not give the CPU's bits"):
        GpuRuntime(SMALL, ShiuLIF())


@on_gpu
def test_a_lost_device_fails_the_run_and_leaves_its_checkpoint(monkeypatch, tmp_path):
    from flyloop.neural.gpu.device import Device
    from numba.cuda.cudadrv.driver import CudaAPIError

    sense = {"kind": "rate", "signal": "position", "cells": [0, 1], "offset_hz": 500}
    motor = {"kind": "count", "command": "force", "inputs": {"cells": [1, 2]}}
    keys = {
        "connectome": random_graph(np.random.default_rng(2), 4, 6),
        "body": "mock",
        "duration": "20ms",
        "checkpoint_every": "5ms",
    }
    experiment = Experiment.of(keys | {"encoders": {"in": sense}, "decoders": {"out": motor}})
    run = Device.run

    def fail_midway(device, start, stop):
        if start >= 120:
            raise CudaAPIError(719, "CUDA_ERROR_LAUNCH_FAILED")
        return run(device, start, stop)

    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="the GPU failed"):
        patch.setattr(Device, "run", fail_midway)
        experiment.with_settings({"backend": "gpu"}).run(tmp_path / "gpu")
    expected = experiment.run(tmp_path / "cpu").manifest["results_digest"]
    assert (tmp_path / "gpu" / "checkpoint.npz").exists()
    assert resume(tmp_path / "gpu").manifest["results_digest"] == expected


def faults_in(ptx):
    """The instructions that would not round as the CPU does."""
    patterns = [
        r"\b(?:fma|mad)\.[\w.]*f(?:32|64)",  # fused
        r"\.ftz",  # flushes subnormals to zero
        r"\b(?:atom|red)\.[\w.]*f(?:32|64)",  # adds in any order
        r"\bmul\.f(?:32|64)",  # states no rounding, so it may yet be fused
        r"\.approx",
        r"div\.full",  # approximate too
    ]
    return set(re.findall("|".join(patterns), ptx))


@pytest.fixture
def compile_ptx(monkeypatch):
    """Compiles for sm_90 with no driver."""
    pytest.importorskip("numba_cuda")
    from flyloop.neural.gpu.target import SIMULATED
    from numba import cuda

    if SIMULATED:
        pytest.skip("the simulator compiles nothing")
    h100 = type("Device", (), {"compute_capability": (9, 0)})
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: h100)

    def compiled(function, arguments):
        signature = tuple(map(cuda.typing.typeof.typeof, arguments))
        ptx, _ = cuda.compile_ptx(function, signature, cc=h100.compute_capability)
        return ptx

    return compiled


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [case for model in (ShiuLIF, ContractLIF, OrderedLIF, ShiuAPL, ResonateAndFire) for case in model.cases()],
    ids=lambda case: f"{type(case.model).__name__}-{case.name}",
)
def test_ptx_neither_fuses_nor_flushes_nor_has_float_atomics(compile_ptx, monkeypatch, case):
    """Host arrays stand in for the device's, and each launch is compiled with the arguments that it gets."""
    from flyloop.neural.gpu import device

    class HostArray(np.ndarray):
        def copy_to_host(self):
            return np.ones_like(self, subok=False)

        def copy_to_device(self, values):
            pass

    programs = []

    def compile_launch(kernel, grid):
        return lambda *arguments: programs.append(compile_ptx(kernel.py_func, arguments))

    monkeypatch.setattr(device.cuda, "to_device", lambda array: array.view(HostArray))
    monkeypatch.setattr(device.cuda, "device_array", lambda shape, dtype: np.zeros(shape, dtype).view(HostArray))
    monkeypatch.setattr(type(device.mark), "__getitem__", compile_launch)
    constants = case.model.constants(case.graph)
    state = case.model.initial_state(case.graph, constants)
    network = device.Network(case.graph, case.model, case.model.plan(case.graph, constants), state)
    trials = device.Device(network, case.driven, 1)
    trials.load(0, state, case.model.variables, np.zeros(case.graph.n_neurons, int), Events())
    trials.set_inputs([random_inputs(np.random.default_rng(0), case.driven, 0, 1, 3)])
    trials.run(0, 1)
    assert len(programs) == (5 if network.is_coupled else 3)
    assert all(".target sm_90" in ptx for ptx in programs)
    assert re.search(r"mul\.rn\.f(32|64)", "".join(programs))
    assert faults_in("".join(programs)) == set()


@pytest.mark.slow
def test_the_ptx_check_can_fail(compile_ptx):
    from numba import cuda

    def careless(x):
        cuda.atomic.add(x, 0, x[1] * x[2] + x[3])

    assert len(faults_in(compile_ptx(careless, [np.zeros(4)]))) == 2
