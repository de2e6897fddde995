"""The calls that every runtime takes and refuses, and its checkpoints."""

import copy
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from flyloop.neural import ContractLIF, CpuRuntime, OrderedLIF, ReferenceRuntime, ResonateAndFire, ShiuAPL, ShiuLIF

from flyloop import Connectome, Events, FlyloopError, InputError, digest, read_archive, sealed, write_archive
from flyloop.testing import check_backend
from tests.helpers import RUNTIMES, random_graph, random_inputs, state_digest

MODELS = [ShiuLIF, ContractLIF, OrderedLIF, ShiuAPL, ResonateAndFire]
GRAPH = random_graph(np.random.default_rng(0), 60, 900)


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture
def brain(runtime):
    brain = runtime(GRAPH, ShiuLIF(), driven=range(10))
    brain.schedule_inputs(random_inputs(np.random.default_rng(1), np.arange(10), 0, 400, 500), 400)
    brain.advance_to(150)
    brain.silence([3, 40])
    return brain


@pytest.mark.parametrize("model", MODELS)
def test_contract(runtime, model):
    check_backend(runtime, model())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.advance_to(149), "cannot go back"),
        (lambda b: b.advance_to(401), "past the horizon"),
        (lambda b: b.advance_to(200.5), "whole number"),
        (lambda b: b.schedule_inputs(Events([149], [0]), 200), "outside the ticks"),
        (lambda b: b.schedule_inputs(Events([200], [0]), 200), "outside the ticks"),
        (lambda b: b.schedule_inputs(Events([160], [11]), 200), "not driven"),
        (lambda b: b.schedule_inputs(Events([160], [-1]), 200), "not driven"),
        (lambda b: b.schedule_inputs(Events([160], [0], [np.nan]), 200), "finite"),
        (lambda b: b.schedule_inputs(Events([160], [0], [-1]), 200), "from 0 to 1e6"),
        (lambda b: b.schedule_inputs(Events([160.5], [0]), 200), "whole numbers"),
        (lambda b: b.schedule_inputs(Events([160], [0, 1]), 200), "one length"),
        (lambda b: b.schedule_inputs(Events(), 100), "until"),
        (lambda b: b.silence([60]), "no index"),
        (lambda b: b.silence(np.ones(60, bool)), "whole numbers"),
        (lambda b: b.trace("u", [0]), "unknown state variable"),
    ],
)
def test_a_refused_call_changes_nothing(brain, call, message):
    before = state_digest(brain)
    with pytest.raises(InputError, match=message):
        call(brain)
    assert state_digest(brain) == before


@pytest.mark.parametrize(
    "make",
    [
        lambda: ShiuLIF(delay="0ms"),
        lambda: ShiuLIF(delay="0.15ms"),
        lambda: ShiuLIF(refractory="-1ms"),
        lambda: ShiuLIF(tau_m_ms=5),
        lambda: OrderedLIF(tau_s_ms=0),
        lambda: OrderedLIF(threshold_jump_mv=-1),
        lambda: OrderedLIF(membranes={"cells": [0], "rest_mv": -40}),
        lambda: OrderedLIF(membranes=[{"cells": [0, 1]}, {"cells": [1]}]).constants(GRAPH),
        lambda: OrderedLIF(
            membranes={"cells": [0]}, gap_junctions={"first": [0], "second": [1], "coupling": 1}
        ).constants(GRAPH),
        lambda: ResonateAndFire(b=1e5, dt=1),
        lambda: ResonateAndFire(omega=float("nan")),
        lambda: ShiuAPL(apl_cells=[0], kenyon_cells=[1], apl_input=[[1.0]]).constants(GRAPH),
    ],
)
def test_wrong_parameters(make):
    with pytest.raises(InputError):
        make()


@pytest.mark.parametrize("step", ["_run", "_load"])
def test_a_call_that_was_interrupted_is_never_gone_on_from(brain, monkeypatch, step):
    start = brain.get_state()
    run = getattr(type(brain), step)

    def interrupted(*arguments):
        run(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(brain), step, interrupted)
        brain.set_state(start)
        brain.advance_to(200)
    with pytest.raises(FlyloopError, match="broke off"):
        brain.advance_to(300)
    brain.set_state(start)
    assert len(brain.advance_to(300))


def test_an_interrupt_while_threads_start_can_be_restored_from(monkeypatch):
    def interrupt(thread):
        raise KeyboardInterrupt

    monkeypatch.setattr("threading.Thread.start", interrupt)
    brain = CpuRuntime(Connectome.from_edges([], [], [], n_neurons=20_000), ShiuLIF(rest_mv=-44), threads=2)
    brain.schedule_inputs(Events(), 1000)
    start = brain.get_state()
    with pytest.raises(KeyboardInterrupt):
        brain.advance_to(1000)
    brain.set_state(start)
    assert len(brain.advance_to(1)) == 20_000


def test_traces_equal_snapshots(brain):
    untraced = copy.deepcopy(brain)
    trace = brain.trace(["v", "g"], [50, 2, 17], period=7)
    spikes = brain.advance_to(400)
    assert trace.ticks.tolist() == list(range(154, 400, 7))
    parts = []
    for k, tick in enumerate(trace.ticks):
        parts.append(untraced.advance_to(tick))
        for name in ("v", "g"):
            assert np.array_equal(trace[name][k], untraced.snapshot()[name][[2, 17, 50]])
    assert Events.join([*parts, untraced.advance_to(400)]) == spikes


def test_a_checkpoint_can_be_used_twice_and_by_any_runtime(brain, tmp_path):
    brain.checkpoint(tmp_path / "neural.npz")
    pickled = pickle.dumps(brain)
    expected = brain.advance_to(400)
    for other in (brain, brain, *(runtime(GRAPH, ShiuLIF(), driven=range(10)) for runtime in RUNTIMES)):
        other.restore(tmp_path / "neural.npz")
        assert other.advance_to(400) == expected
    assert pickle.loads(pickled).advance_to(400) == expected


def resealed(state, **changes):
    """`state` with these `changes` and a right checksum. None removes a field."""
    fields = {name: array for name, array in (state | changes).items() if name != "checksum" and array is not None}
    return sealed(str(fields["schema"]), fields)


def test_a_restore_goes_on_with_the_checkpoints_constants(brain):
    state = brain.get_state()
    results = set()
    for runtime in RUNTIMES:
        other = runtime(GRAPH, ShiuLIF(), driven=range(10))
        other.set_state(resealed(state, **{"constants/c_d": np.nextafter(state["constants/c_d"], 0)}))
        other.advance_to(400)
        results.add(digest(other.snapshot()))
    brain.advance_to(400)
    assert len(results) == 1
    assert digest(brain.snapshot()) not in results


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: s | {"state/v": np.nextafter(s["state/v"], 0)}, "checksum"),
        (lambda s: s | {"constants/c_v": s["constants/c_v"] / 2}, "checksum"),
        (lambda s: resealed(s, schema="flyloop.neural_checkpoint/v2"), "schema"),
        (lambda s: resealed(s, silenced=None), "lacks the fields silenced"),
        (lambda s: resealed(s, **{"state/g": s["state/g"][1:]}), "shape"),
        (lambda s: resealed(s, **{"state/g": np.float32(s["state/g"])}), "dtype"),
        (lambda s: resealed(s, **{"state/g": s["state/g"] * np.nan}), "not finite"),
        (lambda s: resealed(s, refractory_ticks=s["refractory_ticks"] + 22), "range"),
        (lambda s: resealed(s, **{"in_flight/neurons": s["in_flight/neurons"] + 60}), "range"),
        (lambda s: resealed(s, horizon=3), "range"),
        (lambda s: ReferenceRuntime(GRAPH, ContractLIF(), driven=range(10)).get_state(), "semantics"),
        (lambda s: ReferenceRuntime(GRAPH, ShiuLIF(tau_m_ms=19), driven=range(10)).get_state(), "tau_m_ms"),
        (lambda s: ReferenceRuntime(GRAPH, ShiuLIF(), driven=range(9)).get_state(), "driven"),
        (
            lambda s: ReferenceRuntime(Connectome.from_edges([0], [59], [1]), ShiuLIF(), driven=range(10)).get_state(),
            "another graph",
        ),
    ],
)
def test_a_wrong_checkpoint_is_refused_with_its_cause(brain, tmp_path, damage, message):
    write_archive(tmp_path / "wrong.npz", damage(brain.get_state()))
    brain.advance_to(200)
    before = state_digest(brain)
    with pytest.raises(InputError, match=message):
        brain.restore(tmp_path / "wrong.npz")
    assert state_digest(brain) == before


def test_damaged_bytes_never_restore_as_something_else(brain, tmp_path):
    path = tmp_path / "neural.npz"
    brain.checkpoint(path)
    whole = path.read_bytes()
    before = state_digest(brain)
    refused = 0
    for place in range(0, len(whole), 97):
        cut_short = whole[:place]
        with_a_wrong_byte = bytearray(whole)
        with_a_wrong_byte[place] ^= 0x55
        for damaged in (cut_short, with_a_wrong_byte):
            path.write_bytes(damaged)
            try:
                brain.restore(path)  # ZIP ignores some of its own bytes
            except FlyloopError:
                refused += 1
            assert state_digest(brain) == before
    assert refused > 1.7 * len(whole) / 97


def test_killing_a_writer_leaves_a_whole_checkpoint(tmp_path):
    path = tmp_path / "neural.npz"
    writer = (
        "import sys, numpy, flyloop\nfor k in range(9999):\n"
        "    flyloop.write_archive(sys.argv[1], flyloop.sealed('s', {'a': numpy.full(10**6, k)}))"
    )
    for delay_s in (0.01, 0.023, 0.041):
        path.unlink(missing_ok=True)
        with subprocess.Popen([sys.executable, "-c", writer, path]) as process:
            while not path.exists() and process.poll() is None:
                time.sleep(0.005)
            time.sleep(delay_s)
            process.send_signal(signal.SIGKILL)
        state = read_archive(path)
        assert str(state.pop("checksum")) == digest(state)


@pytest.mark.parametrize(
    "case",
    [case for model in MODELS for case in model.cases()],
    ids=lambda case: f"{type(case.model).__name__}-{case.name}",
)
def test_released_checkpoints_still_open(runtime, case):
    """Each was written at tick 333 of its case. Never write these files again."""
    fresh, restored = (runtime(case.graph, case.model, driven=case.driven) for _ in range(2))
    first_word = case.name.split()[0].strip(",")
    restored.restore(Path(__file__).parent / "checkpoints" / f"{type(case.model).__name__}-{first_word}.v1.npz")
    fresh.schedule_inputs(case.inputs, case.ticks)
    fresh.advance_to(333)
    assert restored.advance_to(700) == fresh.advance_to(700)
    assert digest(restored.snapshot()) == digest(fresh.snapshot())
