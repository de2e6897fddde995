"""When each part of a loop is due, and how long a signal takes to go round."""

import math
from typing import TYPE_CHECKING, NamedTuple

import attrs

from .clock import format_ticks, next_multiple
from .text import aligned

if TYPE_CHECKING:
    from .experiment import Experiment


class Timing(NamedTuple):
    period: int
    latency: int


@attrs.frozen
class Schedule:
    """All in ticks. Delays leave out the brain's own: each synapse on the way adds at least its delay."""

    body_period: int
    encoders: dict[str, Timing]
    decoders: dict[str, Timing]
    input_phase: int  # from an input event to the first spike that it can cause

    @classmethod
    def of(cls, experiment: "Experiment") -> "Schedule":
        encoders, decoders = (
            {name: Timing(int(specs[name].period), int(specs[name].latency)) for name in sorted(specs)}
            for specs in (experiment.encoders, experiment.decoders)
        )
        phase = experiment.model.input_kind == "kick" and experiment.control != "bypass"
        return cls(int(experiment.body.period), encoders, decoders, int(phase))

    def first_spike(self, encoder: str, changed_at: int) -> int:
        """The first tick on which spikes can differ, if the body's state differs from `changed_at` on."""
        period, latency = self.encoders[encoder]
        return next_multiple(changed_at, period) + latency + self.input_phase

    def first_command(self, decoder: str, spike_at: int) -> int:
        """The tick from which a command can answer a spike. The body shows it one of its periods later."""
        period, latency = self.decoders[decoder]
        return next_multiple(spike_at + 1 + latency, period)

    def loop_delay(self, encoder: str, decoder: str) -> tuple[int, int]:
        """The least and the greatest time from a change in the body's state to the command that answers it."""
        period = self.encoders[encoder].period
        looks = range(0, math.lcm(period, self.decoders[decoder].period), period)
        delays = [self.first_command(decoder, self.first_spike(encoder, tick)) - tick for tick in looks]
        return min(delays), max(delays) + period - self.body_period

    def __str__(self) -> str:
        rows: list[tuple[str, ...]] = [("step", "part", "period", "latency")]
        for step, kind, timings in (("2", "decoder", self.decoders), ("3", "encoder", self.encoders)):
            rows += [(step, f"{kind} {name}", *map(format_ticks, timing)) for name, timing in timings.items()]
        rows += [
            ("4", "brain", format_ticks(1), format_ticks(self.input_phase)),
            ("4", "body", format_ticks(self.body_period), ""),
        ]
        lines = [aligned(rows)]
        for encoder in self.encoders:
            for decoder in self.decoders:
                least, greatest = map(format_ticks, self.loop_delay(encoder, decoder))
                lines.append(f"delay around {encoder} → {decoder}: {least} to {greatest}, plus the brain's own")
        return "\n".join(lines)
