"""The timing rule, on the point mass and on the fly, over random periods and latencies.

A probe encoder and a probe decoder pass on any difference at once, so that it shows at the earliest tick possible.
"""

import re
import zlib

import numpy as np
import pytest
from flyloop.neural import ReferenceRuntime
from hypothesis import given, settings
from hypothesis import strategies as st

from flyloop import Connectome, DecoderSpec, EncoderSpec, Events, Experiment, Loop, Run, Stateless, description
from flyloop.loop.channels import Readout, Sense
from flyloop.testing import ContractError, audit_causality
from tests.helpers import mock_experiment, play, state_digest, ticks

N, END = 33, 1200
GRAPH = Connectome.from_edges([], [], [], n_neurons=N)
BODIES = {"mock": ("position", "force", [5.0]), "fly": ("x_mm", "drive_left", [5.0, 0, 0])}


@description
class Spell(EncoderSpec):
    """Spells a checksum of the signal, one cell to a bit, on the first tick of its window."""

    signal: str

    def build(self, context):
        part = Stateless()
        part.targets = np.arange(32)

        def encode(observe, start, stop):
            cells = np.flatnonzero(zlib.crc32(np.float64(observe(self.signal)).tobytes()) >> np.arange(32) & 1)
            return Events(np.full(len(cells), start), cells)

        part.encode = encode
        return part


@description
class Listen(DecoderSpec):
    """Its command is a checksum of the spikes that it was given."""

    command: str

    def build(self, context):
        part = Stateless()
        part.commands, part.sources = [self.command], np.arange(N)
        part.decode = lambda spikes, tick: [zlib.crc32(spikes.ticks.tobytes() + spikes.neurons.tobytes()) / 2**32]
        return part


@st.composite
def probes(draw):
    body, step = draw(st.sampled_from([("mock", 2), ("mock", 3), ("mock", 10), ("fly", 10), ("fly", 20)]))
    timings = [
        {"period": ticks(step * draw(st.integers(1, 5))), "latency": ticks(draw(st.integers(0, 70)))} for _ in range(2)
    ]
    return Experiment(
        connectome=GRAPH,
        body={"kind": body, "period": ticks(step)},
        encoders={"sense": Spell(signal=BODIES[body][0], **timings[0])},
        decoders={"motor": Listen(command=BODIES[body][1], **timings[1])},
        stimulable=[[N - 1]],
        model={"kind": draw(st.sampled_from(["shiu-lif", "shiu-apl"])), "refractory": "0ms"},
        seed=draw(st.integers(0, 99)),
    )


def with_cells(experiment):
    """ShiuAPL, whose input takes no tick, needs some cells named."""
    is_apl = experiment.model.input_kind == "request"
    return experiment.with_settings({"model.apl_cells": [0], "model.kenyon_cells": [1]} if is_apl else {})


experiments = probes().map(with_cells)
quick = settings(max_examples=25)


def body_kind(experiment):
    return "fly" if hasattr(experiment.body, "arena") else "mock"


def first_differences(experiment, intervention):
    """When spikes and the body first differ, from two whole runs that are advanced in single calls or by periods."""
    step, changed = int(experiment.body.period), experiment.with_settings({"interventions": [intervention]})
    spikes = [each.build().advance_to(END) for each in (experiment, changed)]
    rows = [play(each.build(), END, step)[1] for each in (experiment, changed)]
    return spikes[0].diverges_from(spikes[1]), (np.flatnonzero((rows[0] != rows[1]).any(axis=1))[0] + 1) * step


def check_push(experiment, period_number):
    step, schedule = int(experiment.body.period), experiment.schedule
    at = period_number * step
    push = {"kind": "push", "at": ticks(at), "duration": ticks(step), "force": BODIES[body_kind(experiment)][2]}
    assert first_differences(experiment, push) == (schedule.first_spike("sense", at + step), at + step)


def check_spike(experiment, at):
    schedule = experiment.schedule
    spike_at = at + schedule.input_phase
    pulse = {"kind": "activate", "at": ticks(at), "duration": "1 tick", "cells": [N - 1], "rate_hz": 10_000}
    assert first_differences(experiment, pulse) == (
        spike_at,
        schedule.first_command("motor", spike_at) + schedule.body_period,
    )


def check_batching(experiment):
    whole, stepped = experiment.build(), experiment.build()
    assert whole.advance_to(END // 2) == Events.join([stepped.advance_to(tick) for tick in range(END // 2 + 1)])
    assert state_digest(whole) == state_digest(stepped)


@quick
@given(experiments, st.integers(0, 25))
def test_a_push_reaches_the_brain_exactly_when_the_schedule_says(experiment, period_number):
    check_push(experiment, period_number)


@quick
@given(experiments, st.integers(0, 500))
def test_a_spike_reaches_the_body_exactly_when_the_schedule_says(experiment, at):
    check_spike(experiment, at)


@quick
@given(experiments)
def test_the_printed_delays_are_the_least_and_the_greatest(experiment):
    schedule, step = experiment.schedule, int(experiment.body.period)
    delays = [
        schedule.first_command("motor", schedule.first_spike("sense", t)) - t for t in range(step, 61 * step, step)
    ]
    assert schedule.loop_delay("sense", "motor") == (min(delays), max(delays))
    assert f"sense → motor: {min(delays) / 10:g}ms to {max(delays) / 10:g}ms" in str(schedule)


@quick
@given(experiments)
def test_batching_equals_stepping_tick_by_tick(experiment):
    check_batching(experiment)


class Watched(ReferenceRuntime):
    """Keeps its own account of what it has been told, and trusts no horizon that it is given."""

    def schedule_inputs(self, events, until):
        self.known_until = until
        super().schedule_inputs(events, until)

    def advance_to(self, tick):
        vars(self).setdefault("calls", []).append((self.tick, tick, self.known_until))
        return super().advance_to(tick)


@quick
@given(experiments)
def test_the_brain_is_batched_up_to_each_boundary_and_never_past_its_horizon(experiment):
    loop = experiment.with_settings({"backend": f"{__name__}:Watched"}).build()
    loop.advance_to(END // 2)
    (look, latency), (read, _) = experiment.schedule.encoders["sense"], experiment.schedule.decoders["motor"]
    assert [start for start, _, _ in loop.brain.calls] == [t for t in range(END // 2) if t % look == 0 or t % read == 0]
    assert all(stop <= horizon <= (start // look + 1) * look + latency for start, stop, horizon in loop.brain.calls)


@settings(max_examples=8)
@given(
    body=st.sampled_from(["mock", "fly"]),
    period=st.integers(1, 10),
    latency=st.integers(0, 60),
    seed=st.integers(0, 999),
)
def test_feedback_matters_and_one_seed_gives_one_result(body, period, latency, seed):
    experiment, encoder = (mock_experiment(), "left") if body == "mock" else (Experiment.load("track"), "vision")
    experiment = experiment.with_settings(
        {"seed": seed, f"encoders.{encoder}.period": f"{period}ms", f"encoders.{encoder}.latency": ticks(latency)}
    )
    spikes, rows = play(experiment.build(), 7000)
    again_spikes, again_rows = play(experiment.build(), 7000)
    assert spikes == again_spikes
    assert rows.tobytes() == again_rows.tobytes()
    for cut in ({"control": "open-loop"}, {"decoders": {}}, {"seed": seed + 2}):
        other_spikes, other_rows = play(experiment.with_settings(cut).build(), 7000)
        assert other_spikes != spikes
        assert other_rows[-1, 0] != rows[-1, 0]


@settings(max_examples=8)
@given(experiments, st.integers(1, 9))
def test_recording_changes_nothing(tmp_path_factory, experiment, every):
    loop = experiment.build()
    spikes = loop.advance_to(period := int(experiment.body.period) * every * 12)
    record = {
        "period": ticks(period // 12),
        "signals": list(loop.body.signals),
        "traces": {"cells": [0, 5], "period": "0.3ms"},
    }
    recorded = experiment.with_settings({"duration": ticks(period), "record": record, "checkpoint_every": "7.7ms"})
    run = Run(recorded.run(tmp_path_factory.mktemp("run"), report=False).folder)
    assert Events(*run.arrays("spikes").values()) == spikes
    signal = BODIES[body_kind(experiment)][0]
    assert run.arrays("signals")[signal][-1] == loop.observe(signal)


@pytest.mark.parametrize("name", ["track", "escape", "feed", "reflex", "song"])
def test_built_in_experiments_pass_the_audit(name):
    lines = audit_causality(Experiment.load(name), duration="100ms")
    assert len(lines) >= 4
    assert all(re.search(r"first changed at \d+;", line) for line in lines)


@pytest.mark.parametrize("name", ["track", "escape", "feed", "reflex", "song"])
@pytest.mark.parametrize(("parts", "channel"), [("encoders", Sense), ("decoders", Readout)])
def test_the_audit_catches_a_scheduler_that_ignores_a_latency(monkeypatch, name, parts, channel):
    experiment = Experiment.load(name)
    experiment = experiment.with_settings({f"{parts}.{min(getattr(experiment, parts))}.latency": "20ms"})
    audit_causality(experiment, duration="40ms")
    initialise = channel.__init__
    monkeypatch.setattr(
        channel, "__init__", lambda self, name, part, timing, *rest: initialise(self, name, part, (timing[0], 0), *rest)
    )
    with pytest.raises(ContractError, match=r"^causality"):
        audit_causality(experiment, duration="40ms")


def test_the_audit_needs_a_response():
    with pytest.raises(ContractError, match=r"^responds: no spikes made the decoder motor move the body"):
        audit_causality(mock_experiment(**{"decoders.motor.low": 0, "decoders.motor.high": 0}), duration="20ms")


def batch_one_boundary_too_far(monkeypatch):
    """The decoders' next turn is skipped, unless the caller happens to stop there."""
    exchange = Loop._exchange

    def late(loop):
        for readout in loop._readouts:
            readout.due_at = max(readout.due_at, loop.tick)
        exchange(loop)
        loop._boundary = min(
            loop._horizon, loop._senses[0].due_at, *loop._changes[:1], loop._boundary + loop._readouts[0].period
        )

    monkeypatch.setattr(Loop, "_exchange", late)


def apply_commands_one_period_early(monkeypatch):
    """The body is moved after the brain, under the command that answers the spikes of the same period."""

    def early(loop, tick, move_body):
        spikes, readout = loop.brain.advance_to(tick), loop._readouts[0]
        peek = Readout(readout.name, readout.part, (readout.period, 0), loop.body)
        peek.waiting, peek.due_at = [spikes], tick
        peek.decide(loop._commands)
        move_body()
        return spikes

    monkeypatch.setattr(Loop, "_advance_in_turn", early)


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("fault", [None, batch_one_boundary_too_far, apply_commands_one_period_early])
def test_these_checks_catch_a_broken_scheduler(monkeypatch, body, fault):
    encoders, decoders = (
        {"sense": Spell(signal=BODIES[body][0], period="4ms")},
        {"motor": Listen(command=BODIES[body][1])},
    )
    experiment = Experiment(
        connectome=GRAPH, body=body, encoders=encoders, decoders=decoders, stimulable=[[N - 1]], backend="reference"
    )
    if not fault:
        check_spike(experiment, 83)
        return
    fault(monkeypatch)
    with pytest.raises(AssertionError):
        check_spike(experiment, 83)
