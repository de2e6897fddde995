"""The loop's two kinds of channel: an encoder with its input in flight, and a decoder with its unread spikes."""

import math
from collections.abc import Sequence

import numpy as np

from flyloop.base.clock import next_multiple
from flyloop.base.errors import DivergedError, FlyloopError, InputError, unknown
from flyloop.base.events import Events
from flyloop.base.state import State, nested, unnested
from flyloop.ports.parts import Body, Decoder, Encoder, Observe

from .schedule import Timing

NO_EVENTS = Events()


class Channel:
    def __init__(self, name: str, part: Encoder | Decoder, timing: Timing):
        self.name, self.part = name, part
        self.period, self.latency = timing
        self.due_at = 0
        self.waiting: list[Events] = []

    def get_state(self) -> State:
        return nested("own", self.part.get_state()) | nested("waiting", Events.join(self.waiting).to_arrays())

    def set_state(self, state: State, tick: int) -> None:
        self.part.set_state(unnested("own", state))
        self.waiting = [Events(**{name: array.copy() for name, array in unnested("waiting", state).items()})]
        self.due_at = next_multiple(tick, self.period)


class Sense(Channel):
    """Input is known up to `due_at + latency`."""

    part: Encoder

    def __init__(self, name: str, part: Encoder, timing: Timing):
        super().__init__(name, part, timing)
        self.latest = NO_EVENTS

    def observe(self, observe: Observe, *, is_cut: bool) -> None:
        tick, start = self.due_at, self.due_at + self.latency
        try:
            events = self.part.encode(observe, start, start + self.period)
        except FlyloopError as error:
            raise type(error)(f"encoders: {self.name}: at tick {tick}: {error}") from None
        if len(events) and not start <= events.ticks.min() <= events.ticks.max() < start + self.period:
            raise InputError(f"encoders: {self.name}: gave input outside the ticks [{start}, {start + self.period}).")
        self.due_at, self.latest = tick + self.period, events
        if self.latency:  # some of the earlier input is still on its way, and this must not change meanwhile
            earlier = Events.join(self.waiting)
            self.waiting = [earlier[earlier.ticks >= tick], Events(**events.to_arrays())]
        else:
            self.waiting = [events]
        if is_cut:
            self.waiting = []

    def input_between(self, start: int, stop: int) -> Events:
        if not self.latency and stop - start == self.period:
            return Events.join(self.waiting)
        return Events.join(self.waiting).between(start, stop)


class Readout(Channel):
    part: Decoder

    def __init__(self, name: str, part: Decoder, timing: Timing, body: Body):
        super().__init__(name, part, timing)
        for command in part.commands:
            if command not in body.commands:
                raise unknown("command", command, body.commands)
        self.places = [list(body.commands).index(command) for command in part.commands]

    def decide(self, commands: np.ndarray) -> None:
        tick = self.due_at
        spikes = Events.join(self.waiting) if self.waiting else NO_EVENTS
        if self.latency:
            readable = int(spikes.ticks.searchsorted(tick - self.latency))
            spikes, self.waiting = spikes[:readable], [spikes[readable:]]
        else:
            self.waiting = []
        values: Sequence[float] = self.part.decode(spikes, tick)
        if len(values) != len(self.places):
            raise InputError(f"decoders: {self.name}: gave {len(values)} values for {len(self.places)} commands.")
        for place, value in zip(self.places, values, strict=False):
            if not math.isfinite(value):
                raise DivergedError(f"decoders: {self.name}: gave the command {value} at tick {tick}.")
            commands[place] = value
        self.due_at = tick + self.period
