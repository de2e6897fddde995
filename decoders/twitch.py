"""Muscle-like twitches from motor neurons, by a motor map that says what each link rests on."""

from pathlib import Path

import numpy as np

from flyloop import (
    ID_COLUMNS,
    TICK_S,
    Context,
    DecoderSpec,
    Events,
    InputError,
    Positive,
    State,
    blame,
    description,
    digest,
    read_table,
    unknown,
)

EVIDENCE = ("measured", "engineered", "unmapped")


@description
class TwitchDecoder(DecoderSpec):
    """Each spike adds gain × (t/τ)·exp(1 − t/τ) to its actuator, which peaks at gain after tau_ms."""

    motor_map: Path  # a table of neuron, actuator, gain, evidence and, for what was measured, citation
    tau_ms: Positive = 10.0

    def build(self, context: Context) -> "Twitches":
        return Twitches(self, context)


class Twitches:
    def __init__(self, spec: TwitchDecoder, context: Context):
        columns = {"neuron": ID_COLUMNS} | {name: (name,) for name in ("actuator", "gain", "evidence", "citation")}
        table = read_table(spec.motor_map, columns, optional=("citation",))
        ids, actuators, evidence = (
            table.integers("neuron"),
            table.text("actuator"),
            list(map(str.casefold, table.text("evidence"))),
        )
        if not len(ids):
            raise InputError(f"{spec.motor_map} has no rows.")
        citations = table.text("citation") if "citation" in table.headings else [""] * len(ids)
        for k, kind in enumerate(evidence):
            if kind not in EVIDENCE:
                raise table.error(k, str(unknown("evidence", kind, EVIDENCE)))
            if kind == "unmapped":
                raise table.error(
                    k, f"the neuron {ids[k]} is unmapped, so it drives nothing. Map it or remove the row."
                )
            if kind == "measured" and not citations[k]:
                raise table.error(k, f"the link from {ids[k]} to {actuators[k]} is measured, so it needs a citation.")
        with blame(str(spec.motor_map)):
            cells = context.graph.indices_of(ids, table.rows)
        names, rows = np.unique(actuators, return_inverse=True)
        self.commands, (self.sources, places) = names.tolist(), np.unique(cells, return_inverse=True)
        self._gains = np.zeros((len(self.sources), len(names)))
        np.add.at(self._gains, (places, rows), table.numbers("gain"))
        self._place_of = np.full(context.graph.n_neurons, -1)
        self._place_of[self.sources] = np.arange(len(self.sources))
        self.provenance = {"motor map": digest({"gains": self._gains, "actuators": names})}
        self.evidence = [(evidence[k], f"{ids[k]} → {actuators[k]} {citations[k]}".strip()) for k in range(len(ids))]
        self._tau_ticks, self._period, self._latency = spec.tau_ms * 1e-3 / TICK_S, spec.period, spec.latency
        self._rising, self._force = np.zeros((2, len(names)))

    def decode(self, spikes: Events, tick: int) -> list[float]:
        """The exact solution, so a twitch is timed from its spike and not from the end of the period."""
        step = self._period / self._tau_ticks
        self._force = (self._force + step * self._rising) * np.exp(-step)
        self._rising = self._rising * np.exp(-step)
        places = self._place_of[spikes.neurons]
        for k in np.flatnonzero(places >= 0):
            age = (tick - self._latency - spikes.ticks[k]) / self._tau_ticks
            added = self._gains[places[k]] * np.exp(1 - age)
            self._rising, self._force = self._rising + added, self._force + age * added
        return self._force.tolist()

    def get_state(self) -> State:
        return {"rising": self._rising.copy(), "force": self._force.copy()}

    def set_state(self, state: State) -> None:
        self._rising, self._force = state["rising"].copy(), state["force"].copy()
