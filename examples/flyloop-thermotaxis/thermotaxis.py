"""One plugin of each kind. Each is a description, whose `build` makes the running part."""

import numpy as np

from flyloop.ports import BodySpec, DecoderSpec, EncoderSpec, Positive, Selection, Signal, Stateless, description


@description
class Crawler(BodySpec):
    """Crawls along a strip that gets one degree warmer with each millimetre."""

    start_c: float = 18.0

    def build(self, seed):
        return Crawling(self)


class Crawling:
    def __init__(self, spec):
        self.commands, self.signals = {"speed_mm_s": 0.0}, {"temperature_c": Signal()}
        self._period_s, self._temperature_c = spec.period.seconds, spec.start_c

    def observe(self, signal):
        return self._temperature_c

    def advance(self, commands, periods):
        for _ in range(periods):  # one by one, so that the sum rounds alike however the calls are cut
            self._temperature_c += float(commands[0]) * self._period_s

    def get_state(self):
        return {"temperature_c": np.array(self._temperature_c)}

    def set_state(self, state):
        self._temperature_c = float(state["temperature_c"])


@description
class Thermostat(EncoderSpec):
    """Drives the left cells while it is too cold, and the right ones while it is too warm."""

    cells: Selection
    preferred_c: float = 25.0
    rate_hz: Positive = 100.0

    def build(self, context):
        return Sensing(self, context)


class Sensing(Stateless):
    def __init__(self, spec, context):
        context.signal("temperature_c")  # refuses a body that lacks it
        left, right = (context.select(spec.cells, side=side) for side in ("left", "right"))
        self.targets, self._spec = np.r_[left, right], spec
        self._is_left, self._source = np.isin(self.targets, left), context.poisson(self.targets)

    def encode(self, observe, start, stop):
        is_cold = observe("temperature_c") < self._spec.preferred_c
        return self._source.events(self._spec.rate_hz * (self._is_left == is_cold), start, stop)


@description
class Vote(DecoderSpec):
    """Goes forward if the left cells fired more in this period, and back if the right ones did."""

    cells: Selection
    speed_mm_s: Positive = 10.0

    def build(self, context):
        return Voting(self, context)


class Voting(Stateless):
    def __init__(self, spec, context):
        self._sides = [context.select(spec.cells, side=side) for side in ("left", "right")]
        self.commands, self.sources, self._speed_mm_s = ["speed_mm_s"], np.concatenate(self._sides), spec.speed_mm_s

    def decode(self, spikes, tick):
        left, right = (np.isin(spikes.neurons, cells).sum() for cells in self._sides)
        return [self._speed_mm_s * np.sign(left - right)]
