"""Each contract check fails on a plugin that breaks its rule."""

import itertools

import numpy as np
import pytest
from flyloop.bodies import Fly, MockBody
from flyloop.bodies.mock import PointMass
from flyloop.decoders import RateDecoder
from flyloop.decoders.linear import Levels
from flyloop.encoders import LoomingEncoder, RateEncoder
from flyloop.encoders.rate import Rates
from flyloop.encoders.vision import LoomingRates
from flyloop.neural import ReferenceRuntime, ShiuLIF

from flyloop import Events
from flyloop.loop.schedule import Schedule
from flyloop.testing import ContractError, audit_causality, check_backend, check_body, check_decoder, check_encoder
from tests.helpers import mock_experiment

counter = itertools.count()
shared = np.zeros(3)
BODY = MockBody(position=1, mass=0.001)
CHECKS = {
    PointMass: lambda: check_body(BODY),
    Rates: lambda: check_encoder(RateEncoder(signal="position", cells="cell_type=LC10a", gain_hz=300), BODY),
    LoomingRates: lambda: check_encoder(LoomingEncoder(), Fly()),  # which sees nothing, so it is silent
    Levels: lambda: check_decoder(RateDecoder(command="force", inputs={"cells": "cell_type=DNa02"}), BODY),
    ReferenceRuntime: lambda: check_backend(ReferenceRuntime, ShiuLIF()),
    Schedule: lambda: audit_causality(mock_experiment()),
}


# Each fault stands in for a method, and gets the true one as its first argument.


def do_nothing(method, part, *arguments):
    pass


def drift(advance, body, commands, periods):
    advance(body, commands + next(counter), periods)


def spread_the_commands(advance, body, commands, periods):
    advance(body, commands / periods, periods)


def restore_only_the_position(set_state, body, state):
    set_state(body, state | {"motion": state["motion"] * [1, 0, 0]})


def restore_only_when_active(set_state, decoder, state):
    if state["levels"].any():
        set_state(decoder, state)


def save_no_speeds(get_state, encoder):
    return get_state(encoder) | {"speeds_deg_s": np.zeros(2)}


def see_a_counter(encode, encoder, observe, start, stop):
    return encode(encoder, lambda signal: next(counter) % 3, start, stop)


def encode_one_tick_more(encode, encoder, observe, start, stop):
    return encode(encoder, observe, start, stop + 1)


def promise_a_later_command(first_command, schedule, name, tick):
    return first_command(schedule, name, tick) + 500


def one_buffer(_, body):
    shared[:] = body.position, body.velocity, 0
    return {"motion": shared, "tick": np.array(0)}


def observe_and_disturb(observe, body, signal):
    body.velocity += 1e-9
    return observe(body, signal)


def peek_at_the_body(init, encoder, context, targets, signal, curve):
    init(encoder, context, targets, signal, lambda value: curve(context.body.observe(signal)))


def change_the_spikes(decode, decoder, spikes, tick):
    spikes.ticks[:] = 0
    return decode(decoder, spikes, tick)


def keep_the_input(schedule, brain, events, until):
    schedule(brain, events, until)
    brain._pending.amounts = events.amounts_or_ones()[: len(brain._pending)]


def drop_spikes_in_flight(run, brain, stop, inputs):
    brain._transmitted.clear()
    return run(brain, stop, inputs)


def depend_on_later_input(schedule, brain, events, until):
    """Given the whole run at once, it drops all input if that of the second half is missing."""
    amounts = events.amounts_or_ones()
    if until >= 520 and len(events) <= 600:
        amounts = np.zeros_like(amounts)
    schedule(brain, Events(events.ticks, events.neurons, amounts), until)


def no_horizon(advance, brain, tick):
    brain.horizon = max(brain.horizon, tick)
    return advance(brain, tick)


@pytest.mark.parametrize(
    ("cls", "method", "fault", "rule"),
    [
        (PointMass, "advance", drift, "determinism"),
        (PointMass, "advance", spread_the_commands, "independence of cuts"),
        (PointMass, "set_state", restore_only_the_position, "state round trip"),
        (PointMass, "get_state", one_buffer, "no aliasing"),
        (PointMass, "observe", observe_and_disturb, "observing changes nothing"),
        (PointMass, "observe", lambda observe, body, signal: np.full(2, observe(body, signal)), "shapes"),
        (Rates, "encode", see_a_counter, "determinism"),
        (Rates, "encode", encode_one_tick_more, "input in its window"),
        (Rates, "encode", lambda _, part, observe, start, stop: Events([start], [1500]), "input to its targets"),
        (Rates, "__init__", peek_at_the_body, "no reading ahead"),
        (Rates, "encode", lambda _, part, observe, start, stop: Events(), "responds"),
        (Levels, "decode", lambda _, part, spikes, tick: [0.0], "responds"),
        (PointMass, "advance", do_nothing, "responds"),
        (LoomingRates, "set_state", do_nothing, "state round trip"),
        (LoomingRates, "get_state", save_no_speeds, "state round trip"),
        (Levels, "set_state", do_nothing, "state round trip"),
        (Levels, "set_state", restore_only_when_active, "state round trip"),
        (Levels, "decode", change_the_spikes, "no aliasing"),
        (Levels, "decode", lambda _, part, spikes, tick: [len(spikes)], "reads only its sources"),
        (ReferenceRuntime, "schedule_inputs", keep_the_input, "no aliasing"),
        (ReferenceRuntime, "_run", drop_spikes_in_flight, "independence of cuts"),
        (ReferenceRuntime, "_in_flight", lambda _, brain: Events(), "state round trip"),
        (ReferenceRuntime, "schedule_inputs", depend_on_later_input, "no reading ahead"),
        (ReferenceRuntime, "advance_to", no_horizon, "no reading ahead"),
        (Schedule, "first_command", promise_a_later_command, "causality"),
    ],
)
def test_a_broken_rule_is_named(monkeypatch, cls, method, fault, rule):
    CHECKS[cls]()
    original = getattr(cls, method)
    monkeypatch.setattr(cls, method, lambda *arguments: fault(original, *arguments))
    with pytest.raises(ContractError, match=f"^{rule}:"):
        CHECKS[cls]()
