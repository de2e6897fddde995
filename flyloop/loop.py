"""The scheduler. It batches up to each boundary and never past one."""

import itertools
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from . import controls
from .assembly import Assembly
from .channels import NO_EVENTS, Channel, Readout, Sense
from .clock import LAST_TICK, as_tick, next_multiple
from .connectomes.graph import Connectome
from .connectomes.selection import Selection
from .errors import FlyloopError, InputError, UnavailableError, blame, unknown
from .events import Events, all_of
from .experiment import Experiment
from .identity import INCIDENTAL, code_and_files, contents, provenance_of
from .interventions import Effects, Intervention, Push
from .migrations import check_identity
from .ports import Backend, Context, Stateful
from .relay import Relay
from .settings import check_same, settings_of
from .state import State, check_checksum, check_schema, digest, nested, read_archive, sealed, unnested, write_archive

SCHEMA = "flyloop.loop_checkpoint/v1"
# They say what is kept of a loop and what may be done to it, and change nothing of what it does.
_NO_EFFECT_ON_STATE = (*INCIDENTAL, "duration", "record", "measures", "stimulable")
_LONGEST_BATCH = 1000  # ticks; bounds the input that is made ahead


class Loop:
    """A running experiment. `Experiment.build()` makes one at tick 0."""

    def __init__(self, experiment: Experiment, graph: Connectome | None = None):
        self.experiment = experiment
        self.schedule = experiment.schedule
        self.graph = graph or experiment.graph
        self._code_and_files = code_and_files(experiment)  # as they are now, when the parts read them
        self.tick = self._boundary = self._horizon = 0
        self._body_period = self.schedule.body_period
        self._changes: list[int] = []  # when interventions start or end

        assembly = Assembly(experiment, self.graph)
        self.body = assembly.body
        self.draws_noise = assembly.draws_noise
        self.notes = [*controls.check(experiment, self.graph, assembly.requests), *getattr(self.body, "notes", ())]
        self._assembly = assembly
        self._commands = np.array(list(self.body.commands.values()), float)
        self._senses = [Sense(name, part, self.schedule.encoders[name]) for name, part in assembly.encoders.items()]
        self._readouts: list[Readout] = []
        for name, decoder in assembly.decoders.items():
            with blame(f"decoders: {name}"):
                self._readouts.append(Readout(name, decoder, self.schedule.decoders[name], self.body))

        with blame("stimulable"):
            stimulable = [self.graph.select(cells) for cells in experiment.stimulable]
        self.targets = all_of(encoder.targets for encoder in self.encoders.values())
        self.driven = all_of([self.targets, *stimulable])  # all that can be given input
        self.wiring = controls.wiring(experiment, self.graph)
        self.brain = self._make_brain()
        self.donor = self._make_donor() if experiment.control == "replay" else None
        self.heard = NO_EVENTS  # the last call's spikes, less those fired while silenced
        self.command_log: list[tuple[int, bytes]] | None = None  # set it to [] to collect each change
        self._check_interventions(experiment.interventions)
        self._resume_at(0)

    def context(self, name: str) -> Context:
        return Context(name=name, graph=self.graph, body=self.body, seed=self.experiment.seed)

    def _make_brain(self) -> Backend:
        if self.experiment.control == "bypass":
            with blame("control bypass"):
                return Relay(self)
        return self.experiment.make_brain(self.wiring, self.targets, np.setdiff1d(self.driven, self.targets))

    def _make_donor(self) -> "Loop":
        donor = Loop(controls.donor_of(self.experiment, draws_noise=self.draws_noise), self.graph)
        for name in controls.senses_of(self.experiment):
            self.senses[name].part = controls.Donated(donor, donor.senses[name])
        return donor

    def advance_to(self, tick: int) -> Events:
        """Run [self.tick, tick) and return its spikes. What is due at `tick` itself is left for the next call."""
        tick = self._checked(tick)
        spikes, heard = [], []
        # Between boundaries brain and body are independent, so a backend may run them at the same time.
        advance_beside = getattr(self.brain, "advance_beside", self._advance_in_turn)
        self._is_whole = False
        while self.tick < tick:
            if self.tick == self._boundary:
                self._exchange()
            stop = min(tick, self._boundary)
            fired = advance_beside(stop, partial(self._move_body, stop))
            if len(fired.ticks):
                spikes.append(fired)
                heard.append(fired if self._silenced is None else fired[~self._silenced[fired.neurons]])
                for readout in self._readouts:
                    readout.waiting.append(heard[-1])
            self.tick = stop
        self._is_whole = True
        # Decoders may still hold a lone part, so the caller gets a copy.
        result = Events.join([*spikes, NO_EVENTS] if len(spikes) == 1 else spikes)
        self.heard = Events.join(heard) if self.experiment.interventions else result
        return result

    def _advance_in_turn(self, tick: int, move_body: Callable[[], None]) -> Events:
        move_body()
        return self.brain.advance_to(tick)

    def _move_body(self, stop: int) -> None:
        if periods := stop // self._body_period - self.tick // self._body_period:
            self.body.advance(self._commands, periods)

    def _exchange(self) -> None:
        """Steps 1 to 3 of the timing rule."""
        tick = self.tick
        new_input = tick == self._horizon
        if self._changes and self._changes[0] == tick:
            self._changes.pop(0)
            self._take_effect(self._effects_at(tick), push=True)
            new_input = True
        boundary = self._changes[0] if self._changes else LAST_TICK
        for readout in self._readouts:
            if readout.due_at == tick:
                readout.decide(self._commands)
            boundary = min(boundary, readout.due_at)
        for sense in self._senses:
            if sense.due_at == tick:
                sense.observe(self.body.observe, is_cut=sense.name in self._effects.cut)
                new_input = True
            boundary = min(boundary, sense.due_at)
        if new_input:
            self._schedule_input()
        if self.command_log is not None:
            self.command_log.append((tick, self._commands.tobytes()))
        self._boundary = min(boundary, self._horizon)

    def _schedule_input(self) -> None:
        tick, horizon = self.tick, next_multiple(self.tick + 1, _LONGEST_BATCH)
        for sense in self._senses:
            horizon = min(horizon, sense.due_at + sense.latency)
        parts = [sense.input_between(tick, horizon) for sense in self._senses]
        parts += [source.events(rate_hz, tick, horizon) for source, rate_hz in self._effects.stimuli]
        self.brain.schedule_inputs(Events.join(parts), horizon)
        self._horizon = horizon

    def _checked(self, tick: int) -> int:
        self._require_whole()
        tick = as_tick(tick)
        if not self.tick <= tick <= LAST_TICK:
            raise InputError(f"the tick must be from the current one, {self.tick}, to {LAST_TICK}; not {tick}.")
        return tick

    def _require_whole(self) -> None:
        if not self._is_whole:
            raise UnavailableError(f"the loop broke off after tick {self.tick}. Restore a checkpoint or build it anew.")

    @property
    def commands(self) -> dict[str, float]:
        """The commands that the body is holding."""
        return dict(zip(self.body.commands, self._commands.tolist(), strict=True))

    @property
    def senses(self) -> dict[str, Sense]:
        return {sense.name: sense for sense in self._senses}

    @property
    def encoders(self) -> dict[str, Any]:
        return {sense.name: sense.part for sense in self._senses}

    @property
    def decoders(self) -> dict[str, Any]:
        return {readout.name: readout.part for readout in self._readouts}

    def observe(self, signal: str) -> Any:
        """A signal of the body, as of its last whole period."""
        if signal not in self.body.signals:
            raise unknown("signal", signal, self.body.signals)
        return self.body.observe(signal)

    # Interventions

    def intervene(self, *interventions: Intervention | dict) -> None:
        """Add interventions at this tick or later ones."""
        known = len(self.experiment.interventions)
        changed = self.experiment.with_settings({"interventions": (*self.experiment.interventions, *interventions)})
        added = changed.interventions[known:]
        if late := [each.at for each in added if each.at < self.tick]:
            raise InputError(f"an intervention at tick {int(late[0])} is too late: the loop is at {self.tick}.")
        self._require_whole()
        self._check_interventions(added)
        if self.donor:
            self.donor.intervene(*added)
        self.experiment = changed
        self._code_and_files["code"] = code_and_files(changed)["code"] | self._code_and_files["code"]
        self._resume_at(self.tick)

    @property
    def is_pushed(self) -> bool:
        return any(isinstance(each, Push) for each in self.experiment.interventions)

    def is_transmitted(self, spikes: Events) -> np.ndarray:
        """For each of some `spikes` of this loop, in order of time, whether its cell was not silenced."""
        transmitted = np.ones(len(spikes), bool)
        if len(spikes):
            first, last = int(spikes.ticks[0]), int(spikes.ticks[-1])
            changes = {tick for each in self.experiment.interventions for tick in each.ticks if first < tick <= last}
            for start, stop in itertools.pairwise([first, *sorted(changes), last + 1]):
                rows = slice(*np.searchsorted(spikes.ticks, [start, stop]))
                transmitted[rows] = ~self._effects_at(start).silenced[spikes.neurons[rows]]
        return transmitted

    def _check_interventions(self, interventions: tuple[Intervention, ...]) -> None:
        for number, intervention in enumerate(interventions, 1):
            with blame(f"interventions: item {number}"):
                effects = Effects(np.zeros(self.graph.n_neurons, bool))
                intervention.add_to(effects, self)
                if effects.forces:
                    self.body.apply_forces(effects.forces, only_check=True)  # type: ignore[attr-defined]

    def _effects_at(self, tick: int) -> Effects:
        effects = Effects(np.zeros(self.graph.n_neurons, bool), cut=controls.cut_senses(self.experiment))
        for intervention in sorted(self.experiment.interventions, key=lambda each: each.at):
            if intervention.holds_at(tick):
                intervention.add_to(effects, self)
        return effects

    def _take_effect(self, effects: Effects, *, push: bool) -> None:
        self._effects, self._silenced = effects, effects.silenced if effects.silenced.any() else None
        self.brain.silence(np.flatnonzero(effects.silenced))
        for sense in self._senses:
            if sense.name in effects.cut:
                sense.waiting = []
        if push and any(isinstance(each, Push) and self.tick in each.ticks for each in self.experiment.interventions):
            self.body.apply_forces(effects.forces)  # type: ignore[attr-defined]

    def _resume_at(self, tick: int) -> None:
        """Work out all that follows from the tick. Treating it as a boundary is harmless if it is none."""
        self.tick = self._boundary = self._horizon = tick
        self._is_whole = True
        self._changes = sorted({int(t) for each in self.experiment.interventions for t in each.ticks if t >= tick})
        self._take_effect(self._effects_at(tick - 1), push=False)

    # State

    @property
    def identity(self) -> dict[str, Any]:
        """All that its results depend on, so that a checkpoint of anything else is refused with what changed."""
        cells = {f"to {name}": encoder.targets for name, encoder in self.encoders.items()}
        cells |= {f"from {name}": decoder.sources for name, decoder in self.decoders.items()}
        acted_on = [each for _, each, _ in contents(self.experiment.interventions) if isinstance(each, Selection)]
        return {
            "graph": self.graph.digest,
            "experiment": settings_of(self.experiment, without=_NO_EFFECT_ON_STATE),
            "selected cells": digest(cells),
            "cells of the interventions": digest({str(k): self.graph.select(each) for k, each in enumerate(acted_on)}),
            **self._code_and_files,
            **provenance_of(self._assembly.parts),
        }

    def _parts(self) -> dict[str, Stateful]:
        return {"brain": self.brain, "body": self.body} | ({"donor": self.donor} if self.donor else {})

    def _channels(self) -> dict[str, Channel]:
        quoted = json.dumps  # so that no name is the start of another
        senses = {f"encoders/{quoted(sense.name)}": sense for sense in self._senses}
        return {**senses, **{f"decoders/{quoted(readout.name)}": readout for readout in self._readouts}}

    def get_state(self) -> State:
        """Everything that changes as the loop runs. A part that cannot save its state is an error."""
        self._require_whole()
        state = {"tick": np.array(self.tick), "commands": self._commands.copy()}
        for name, part in (self._parts() | self._channels()).items():
            own = getattr(part, "part", part)
            with blame(name):
                if not (hasattr(own, "get_state") and hasattr(own, "set_state")):
                    raise UnavailableError("cannot save its state: it needs get_state and set_state.")
                state |= (arrays := nested(name, part.get_state()))
                if any(array.dtype.hasobject for array in arrays.values()):
                    raise UnavailableError("cannot save its state, which must be plain arrays.")
        return state

    def set_state(self, state: State) -> None:
        self._is_whole = False
        for name, part in self._parts().items():
            with blame(name):
                part.set_state(unnested(name, state))
        for name, channel in self._channels().items():
            channel.set_state(unnested(name, state), int(state["tick"]))
        self._commands[:] = state["commands"]
        self._resume_at(int(state["tick"]))

    def checkpoint(self, path: str | Path, *, extra: State | None = None) -> None:
        """Save the whole loop. The neural checkpoint is in it unchanged, under `brain/`."""
        fields = self.get_state() | {"identity": np.array(json.dumps(self.identity))}
        write_archive(path, sealed(SCHEMA, fields | nested("extra", extra or {})))

    def restore(self, path: str | Path) -> State:
        """Go on from a checkpoint of the same experiment, and return its `extra`. A refusal changes nothing."""
        state = read_archive(path)
        with blame(f"cannot restore {path}"):
            check_schema(SCHEMA, state)
            check_checksum(state)
            check_identity(json.loads(str(state["identity"])), self.identity, self)
            before = self.get_state() if self._is_whole else None
            try:
                self.set_state(state)
            except FlyloopError:
                if before:
                    self.set_state(before)
                raise
        return unnested("extra", state)

    def fork(self, *interventions: Intervention | dict) -> "Loop":
        """An independent copy at this instant, with `interventions` added. It shares the graph."""
        copy = _revived(*self._essence())
        copy.intervene(*interventions)
        return copy

    def counterfactual(self, *interventions: Intervention | dict, until: int) -> "Counterfactual":
        """Run two forks to `until`, one with `interventions`, and say where they part. This loop stays put."""
        original, fork = self.fork(), self.fork(*interventions)
        signals = [name for name, signal in self.body.signals.items() if signal.shape == ()]
        spikes_at = body_at = None
        while original.tick < self._checked(until) and None in (spikes_at, body_at):
            stop = min(until, next_multiple(original.tick + 1, self._body_period))
            parted_at = original.advance_to(stop).parts_from(fork.advance_to(stop))
            spikes_at = parted_at if spikes_at is None else spikes_at
            if body_at is None and any(original.body.observe(name) != fork.body.observe(name) for name in signals):
                body_at = stop
        original.advance_to(until)
        fork.advance_to(until)
        return Counterfactual(original, fork, spikes_at, body_at)

    def __deepcopy__(self, memo: dict) -> "Loop":
        return self.fork()

    def __reduce__(self) -> tuple:
        return _revived, self._essence()

    def _essence(self) -> tuple[Experiment, Connectome, State, dict[str, Any]]:
        return self.experiment, self.graph, self.get_state(), self._what_was_read()

    def _what_was_read(self) -> dict[str, Any]:
        return {"files": self._code_and_files["files"], **provenance_of(self._assembly.parts)}


@attrs.frozen
class Counterfactual:
    """The two loops, and the first ticks at which their spikes and their bodies' signals differ, if they do."""

    original: Loop
    fork: Loop
    spikes_part_at: int | None
    body_parts_at: int | None


def _revived(experiment: Experiment, graph: Connectome, state: State, what_was_read: dict[str, Any]) -> Loop:
    loop = Loop(experiment, graph)
    with blame("cannot copy the loop"):  # its parts are built anew, from their files as they are now
        check_same(what_was_read, loop._what_was_read())
    loop.set_state(state)
    return loop
