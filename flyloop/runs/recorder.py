"""Drives a loop from row to row, and collects what it does."""

import numpy as np

from flyloop.base.clock import next_multiple
from flyloop.base.errors import InputError, blame, unknown
from flyloop.base.events import Events
from flyloop.ports.abilities import Traceable
from flyloop.studies.running import Loop

from .parts import Columns

_USUAL_PERIOD = "10ms"  # between rows
_LONGEST_STEP = 200  # ticks
_FULL = 200_000  # values in memory, at which a part is written


class Recorder:
    def __init__(self, loop: Loop):
        self._loop, experiment = loop, loop.experiment
        record, signals = experiment.record, loop.body.signals
        self.period = int(record.period or next_multiple(loop.clock.at_least(_USUAL_PERIOD), experiment.body.period))
        measured = [measure.signal for measure in experiment.measures.values() if measure.signal]
        for field, names in (("record: signals", record.signals), ("measures", measured)):
            for name in names:
                if name not in signals:
                    raise InputError(f"{field}: {unknown('signal', name, signals)}")
        if vectors := [name for name in measured if signals[name].shape]:
            raise InputError(f"measures: {vectors[0]} is more than one number.")
        usual = [name for name, signal in signals.items() if signal.recorded and not signal.shape]
        wanted = list(dict.fromkeys([*usual, *measured, *record.signals]))
        self._numbers = [name for name in wanted if not signals[name].shape]
        self._vectors = [name for name in wanted if signals[name].shape]
        self._columns = self._numbers + [f"{v}[{k}]" for v in self._vectors for k in range(np.prod(signals[v].shape))]
        if "tick" in (*self._columns, *loop.body.commands):
            raise InputError("body: a signal or command is named tick, as the time column is. Rename it.")
        self._trace = None
        if record.traces:
            with blame("record: traces"):
                if not isinstance(loop.brain, Traceable):
                    raise InputError("this backend or control has no state to trace.")
                cells = loop.graph.select(record.traces.cells)
                self._trace = loop.brain.trace(record.traces.variables, cells, record.traces.period or self.period)
        self._longest_step = _LONGEST_STEP
        if self._trace:
            samples_in_a_part = _FULL // len(self._trace.cells) + 1
            self._longest_step = min(self._longest_step, samples_in_a_part * self._trace.period)
        self.streams = ("spikes", "signals", "commands", *(["traces"] if self._trace else []))
        self._spikes: list[Events] = []
        self._rows: list[list[float]] = []
        self._size = 0

    def start(self) -> None:
        """Call once, when the loop is where the recording goes on."""
        self._loop.command_log = []
        self._held = np.array(list(self._loop.commands.values())).tobytes() if self._loop.tick else None
        if self._loop.tick == 0:
            self._add_row()

    def stop(self) -> None:
        """Record no more, whatever the brain is used for afterwards."""
        if self._trace:
            self._trace.stop()

    def advance(self, limit: int) -> None:
        """Run towards the next row, at most to `limit`. Steps are short, so that rare rows do not fill the memory."""
        loop = self._loop
        row_at = min(next_multiple(loop.tick + 1, self.period), loop.experiment.duration)
        ticks = min(row_at, limit, loop.tick + self._longest_step) - loop.tick
        self._spikes.append(loop.advance_to(loop.tick + ticks))
        self._size += len(self._spikes[-1].ticks) + ticks // 2
        if loop.tick == row_at:
            self._add_row()

    def _add_row(self) -> None:
        observe = self._loop.body.observe
        row = [self._loop.tick, *map(observe, self._numbers)]
        for name in self._vectors:
            row += np.ravel(observe(name)).tolist()
        self._rows.append(row)
        self._size += len(row)

    @property
    def is_full(self) -> bool:
        return self._size + (len(self._trace.samples) * (len(self._trace.cells) + 20) if self._trace else 0) >= _FULL

    def take(self) -> dict[str, Columns]:
        """All that was collected since the last time, by stream."""
        loop, spikes = self._loop, Events.join(self._spikes)
        rows = np.array(self._rows, float).reshape(-1, 1 + len(self._columns))
        changes = []
        for tick, held in loop.command_log or ():
            if held != self._held:
                changes.append((tick, held))
            self._held = held
        commands = np.frombuffer(b"".join(held for _, held in changes)).reshape(len(changes), len(loop.commands))
        streams: dict[str, Columns] = {
            "spikes": {"tick": spikes.ticks, "neuron_id": loop.graph.ids[spikes.neurons]},
            "signals": {
                "tick": rows[:, 0].astype(np.int64),
                **dict(zip(self._columns, rows.T[1:].copy(), strict=True)),
            },
            "commands": {
                "tick": np.array([tick for tick, _ in changes], np.int64),
                **dict(zip(loop.commands, commands.T.copy(), strict=True)),
            },
        }
        if trace := self._trace:
            ticks = np.array(list(trace.samples), np.int64)
            where = {
                "tick": ticks.repeat(len(trace.cells)),
                "neuron_id": np.tile(loop.graph.ids[trace.cells], len(ticks)),
            }
            values = {name: [sample[name] for sample in trace.samples.values()] for name in trace.variables}
            streams["traces"] = where | {name: np.array(rows, float).ravel() for name, rows in values.items()}
            trace.samples.clear()
        self._spikes, self._rows, self._size, loop.command_log = [], [], 0, []
        return streams
