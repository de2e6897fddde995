"""An activation study as a durable job. Each trial is a part."""

import itertools
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from flyloop.base.arrow import as_table
from flyloop.base.errors import InputError, blame
from flyloop.base.events import BYTES_PER_EVENT, Events, all_of
from flyloop.base.identity import dependencies
from flyloop.base.state import digest, replacing
from flyloop.loop.interventions import Activate
from flyloop.loop.timeline import Timeline
from flyloop.ports.abilities import Closable, RunsTrials, Trials
from flyloop.ports.intervention import Stage
from flyloop.studies.activation import Activation
from flyloop.studies.migrations import check_identity, check_model

from .folder import Folder
from .ignition import OneTrial, afterglow
from .job import Options
from .parts import Parts
from .provenance import provenance
from .summary import summarise
from .tables import write_csv, write_parquet
from .workers import run_jobs

MAX_EVENTS_PER_TRIAL = 10**8
_EVENTS_AT_ONCE = 10**6
_LONGEST_BATCH = 10_000  # ticks


def _too_many(what: str, count: float) -> InputError:
    return InputError(
        f"a trial would have about {count:.2g} {what}, and need {count * BYTES_PER_EVENT / 1e9:.0f} GB. "
        f"The limit is {MAX_EVENTS_PER_TRIAL:.0e}: shorten it."
    )


def _close(brain: Any) -> None:
    if isinstance(brain, Closable):
        brain.close()


class TrialsJob:
    """Runs the missing trials of `study` into `folder`, under these `options`. It is a `Job`."""

    def __init__(self, study: Activation, folder: Folder, options: Options):
        self._study = study
        self._folder = folder
        self._options = options
        self._parts = Parts(folder.path)
        self._graph = graph = study.graph
        groups = {}
        for name, drive in sorted(study.drives.items()):
            with blame(f"drives: {name}"):
                groups[name] = graph.select(drive.cells)
        with blame("silence"):
            always_silenced = all_of(map(graph.select, study.silence))
        study.check_measures(graph)

        drives = [study.drives[name].as_intervention(name) for name in groups]
        # A study drives whichever cells its interventions activate.
        stage = Stage(graph=graph, input_cells=np.arange(graph.n_neurons), seed=study.seed, clock=study.tick)
        interventions = (*study.interventions, *drives)
        self._timeline = Timeline(interventions=interventions, stage=stage, always_silenced=always_silenced)
        self._driven, self._silenced = self._cells_acted_on()
        self._batch_ticks = self._fitting_batch()

        _close(study.backend.build(graph, study.model, driven=self._driven))  # refuses a wrong model, and compiles
        runtime = study.backend.runtime_class()
        self._many_at_once = runtime if isinstance(runtime, RunsTrials) else None
        self.identity = dependencies(study) | {
            "graph": graph.digest,
            "selected cells": digest(groups | {"/silenced": always_silenced}),
            "cells of the interventions": study.intervention_cells_digest(graph),
        }

    def _cells_acted_on(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells that are ever driven, and those that are ever silenced."""
        driven = []
        silenced = [self._timeline.always_silenced]
        for number, intervention in enumerate(self._timeline.interventions, 1):
            with blame(f"interventions: item {number}"):
                effects = self._timeline.try_out(intervention)
            driven += [stimulation.source.cells for stimulation in effects.stimulations]
            silenced.append(np.flatnonzero(effects.silenced))
        return all_of(driven), all_of(silenced)

    def _fitting_batch(self) -> int:
        """How many ticks' input to make at a time. A trial that would have too much in all is refused."""
        study = self._study
        activations = [each for each in self._timeline.interventions if isinstance(each, Activate)]
        events_per_s = sum(len(self._graph.select(each.cells)) * each.rate_hz for each in activations)
        n_events = events_per_s * study.duration.seconds
        if n_events > MAX_EVENTS_PER_TRIAL:
            raise _too_many("input events", n_events)
        events_per_tick = events_per_s * study.tick.tick_s
        return int(min(_EVENTS_AT_ONCE / (events_per_tick + 1), _LONGEST_BATCH)) + 1

    def check_identity(self, saved: dict[str, Any]) -> None:
        """Refuse to go on with a run that `saved` another identity."""
        check_model(saved, self._study, self._graph)
        check_identity(saved, self.identity)

    def describe(self) -> dict[str, Any]:
        """The manifest's account of what is run."""
        return provenance(self._study, self._graph) | {"tick": int(self._study.duration)}

    def close(self) -> None:
        """Do nothing, since each trial has closed its own backend."""

    def simulate(self) -> bool:
        """Run the trials that have no part yet, until a stop is asked for. Return whether all are done."""
        n_trials = self._study.trials
        missing = sorted(set(range(n_trials)) - set(self._parts.numbers()))
        n_done = n_trials - len(missing)
        self._options.progress(n_done, n_trials)
        if self._many_at_once:
            at_once = self._many_at_once.trials_at_once(self._graph, self._study.model)
            workers: int | None = 1  # it has one device to run them on
        else:
            at_once = 1
            workers = self._options.workers
        groups = [missing[first : first + at_once] for first in range(0, len(missing), at_once)]
        for group, outcome in run_jobs(self._run_trials, groups, workers=workers):
            if isinstance(outcome, BaseException):
                raise outcome
            if self._options.stop_asked:
                return False
            n_done += len(group)
            self._options.progress(n_done, n_trials)
        return True

    def _run_trials(self, trials: list[int]) -> None:
        study = self._study
        graph = self._graph
        if self._many_at_once:
            self._run(trials, self._many_at_once.trials(graph, study.model, driven=self._driven, count=len(trials)))
            return
        brain = study.backend.build(graph, study.model, driven=self._driven)
        try:
            self._run(trials, OneTrial(brain))
        finally:
            _close(brain)

    def _run(self, trials: list[int], brains: Trials) -> None:
        """Run these `trials`, each on its own copy among the `brains`, and write their parts."""
        end = int(self._study.duration)
        stages = [attrs.evolve(self._timeline.stage, trial=trial) for trial in trials]
        timelines = [attrs.evolve(self._timeline, stage=stage) for stage in stages]
        changes = [tick for tick in self._timeline.changes if tick < end]
        starts = sorted({*range(0, end, self._batch_ticks), *changes})
        batches = []
        n_spikes = 0
        for start, stop in itertools.pairwise([*starts, end]):
            if self._options.stop_asked:
                return
            effects = [timeline.effects_at(start) for timeline in timelines]
            inputs = []
            for own in effects:
                inputs.append(Events.join([stimulation.events(start, stop) for stimulation in own.stimulations]))
            brains.silence(np.flatnonzero(effects[0].silenced))  # it is the same in every trial
            brains.schedule_inputs(inputs, stop)
            spikes_by_trial = brains.advance_to(stop)
            batches.append(spikes_by_trial)
            n_spikes += max(map(len, spikes_by_trial))
            if n_spikes > MAX_EVENTS_PER_TRIAL:
                raise _too_many("spikes", n_spikes * end / stop)
        afterglows = afterglow(brains, self._study.tick, len(trials))
        for place, trial in enumerate(trials):
            self._write(trial, Events.join([batch[place] for batch in batches]), afterglows[place])

    def _write(self, trial: int, spikes: Events, after: dict[str, Any]) -> None:
        columns = {
            "tick": spikes.ticks,
            "neuron_id": self._graph.ids[spikes.neurons],
            "trial": np.full(len(spikes), trial, np.int32),
        }
        self._parts.write(trial, {"spikes": columns, "afterglow": {name: np.array(after[name]) for name in after}})

    def finish(self, status: str) -> dict[str, Any]:
        """Write the result files, which are the same for any `status`, and return fields for the manifest."""
        study = self._study
        parts = self._parts
        folder = self._folder.path
        results_digest = parts.merge(("spikes",))
        roles = {"driven": self._driven, "silenced": self._silenced}
        summary, rates = summarise(
            parts,
            self._graph,
            study.measures,
            study.duration,
            roles=roles,
            tick_s=study.tick.tick_s,
            is_transmitted=self._timeline.is_transmitted,
            trials=study.trials,
            windows=study.windows,
        )
        write_parquet(folder / "rates.parquet", rates)
        has_fired = rates["rate_hz"].cast(pa.bool_())
        has_role = pc.or_(rates["driven"], rates["silenced"])
        of_note = rates.filter(pc.or_(has_fired, has_role))
        write_csv(folder / "rates.csv", of_note.sort_by([("rate_hz", "descending")]))
        if study.shiu_columns:
            self._write_shiu()
        afterglows = [parts.read(trial, "afterglow") for trial in parts.numbers()]
        n_ignited = sum(1 for after in afterglows if after["ignited"])
        return {
            "results_digest": results_digest,
            "summary": summary | {"ignited": n_ignited > 0},
            "afterglow": {
                "spikes": max(int(after["spikes"]) for after in afterglows),
                "cells": max(int(after["cells"]) for after in afterglows),
                "trials": n_ignited,
            },
        }

    def _write_shiu(self) -> None:
        """Write the spikes once more, in the columns that the code of Shiu et al. gives them."""
        is_named = self._study.name != Activation().name
        name = self._study.name if is_named else self._folder.path.resolve().name
        schema = pa.schema({"t": pa.float64(), "trial": pa.int64(), "flywire_id": pa.int64(), "exp_name": pa.string()})
        with replacing(self._folder.path / "shiu.parquet") as draft, parquet.ParquetWriter(draft, schema) as writer:
            for trial in self._parts.numbers():
                part = self._parts.read(trial, "spikes")
                times_s = part["tick"] * self._study.tick.tick_s
                table = as_table({"t": times_s, "trial": part["trial"], "flywire_id": part["neuron_id"]})
                writer.write_table(table.append_column("exp_name", pa.repeat(name, len(table))).cast(schema))
