"""Muscle-like twitches from motor neurons, by a motor map that says what each link rests on."""

from pathlib import Path

import numpy as np

from flyloop.ports import Context, DecoderSpec, Events, Positive, State, Table, description, digest, unknown

from .links import read_links, summed

EVIDENCE = ("measured", "engineered", "unmapped")


@description
class TwitchDecoder(DecoderSpec):
    """Each spike adds gain × (t/τ)·exp(1 − t/τ) to its actuator, which peaks at gain after tau_ms."""

    motor_map: Path  # a table of neuron, actuator, gain, evidence and, for what was measured, citation
    tau_ms: Positive = 10.0

    def build(self, context: Context) -> "Twitches":
        return Twitches(self, context)


def _evidence(table: Table) -> list[tuple[str, str]]:
    """What each link rests on, and the link in words."""
    kinds, links = [kind.casefold() for kind in table.text("evidence")], []
    citations = table.text("citation") if "citation" in table.headings else [""] * len(kinds)
    for k, (cell, actuator) in enumerate(zip(table.integers("neuron"), table.text("actuator"), strict=True)):
        if kinds[k] not in EVIDENCE:
            raise table.error(k, str(unknown("evidence", kinds[k], EVIDENCE)))
        if kinds[k] == "unmapped":
            raise table.error(k, f"the neuron {cell} is unmapped, so it drives nothing. Map it or remove the row.")
        if kinds[k] == "measured" and not citations[k]:
            raise table.error(k, f"the link from {cell} to {actuator} is measured, so it needs a citation.")
        links.append((kinds[k], f"{cell} → {actuator} {citations[k]}".strip()))
    return links


class Twitches:
    def __init__(self, spec: TwitchDecoder, context: Context):
        columns = {name: (name,) for name in ("actuator", "gain", "evidence", "citation")}
        table = read_links(spec.motor_map, columns, optional=("citation",))
        self.evidence = _evidence(table)
        actuators, self.sources, gains = summed(table, context.graph, table.text("actuator"), table.numbers("gain"))
        self.commands, self._gains = actuators.tolist(), gains.T.copy()
        self._place_of = np.full(context.graph.n_neurons, -1)
        self._place_of[self.sources] = np.arange(len(self.sources))
        self.provenance = {"motor map": digest({"gains": self._gains, "actuators": actuators})}
        self._tau_ticks, self._latency = spec.tau_ms * 1e-3 / spec.clock.tick_s, spec.latency
        self._step = spec.period / self._tau_ticks
        self._keep, (self._rising, self._force) = np.exp(-self._step), np.zeros((2, len(actuators)))

    def decode(self, spikes: Events, tick: int) -> list[float]:
        """The exact solution, so a twitch is timed from its spike and not from the end of the period."""
        self._force, self._rising = (self._force + self._step * self._rising) * self._keep, self._rising * self._keep
        places = self._place_of.take(spikes.neurons)
        if len(own := (places >= 0).nonzero()[0]):
            ages = (tick - self._latency - spikes.ticks.take(own)[:, None]) / self._tau_ticks
            added = self._gains.take(places.take(own), 0) * np.exp(1 - ages)
            self._rising += np.add.reduce(added)
            self._force += np.add.reduce(ages * added)
        return self._force.tolist()

    def get_state(self) -> State:
        return {"rising": self._rising.copy(), "force": self._force.copy()}

    def set_state(self, state: State) -> None:
        self._rising, self._force = state["rising"].copy(), state["force"].copy()
