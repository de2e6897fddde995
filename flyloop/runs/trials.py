"""An activation study as a durable job. Each trial is a part."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ..activation import Activation
from ..arrow import as_table
from ..clock import TICK_S, TICKS_PER_S
from ..errors import InputError, blame
from ..events import BYTES_PER_EVENT, Events, all_of
from ..fields import keys_of
from ..identity import dependencies
from ..ignition import afterglow
from ..jobs import run_jobs
from ..migrations import check_identity
from ..poisson import PoissonSource
from ..ports import OneTrial
from ..state import digest, replacing
from .durable import Options
from .folder import Folder, provenance
from .parts import Parts
from .summary import summarise
from .tables import write_csv, write_parquet

MAX_EVENTS_PER_TRIAL = 10**8
_EVENTS_AT_ONCE = 10**6


def _too_many(what: str, count: float) -> InputError:
    return InputError(
        f"a trial would have about {count:.2g} {what}, and need {count * BYTES_PER_EVENT / 1e9:.0f} GB. "
        f"The limit is {MAX_EVENTS_PER_TRIAL:.0e}: shorten it."
    )


class TrialsJob:
    def __init__(self, study: Activation, folder: Folder, options: Options):
        self._study, self._folder, self._options, self._parts = study, folder, options, Parts(folder.path)
        self._graph = graph = study.graph
        self._groups = {}
        for name, drive in sorted(study.drives.items()):
            with blame(f"drives: {name}"):
                self._groups[name] = graph.select(drive.cells)
        with blame("silence"):
            self._silenced = all_of(map(graph.select, study.silence))
        self._driven = all_of(self._groups.values())
        study.check_measures(graph)
        per_tick = sum(len(cells) * study.drives[name].rate_hz * TICK_S for name, cells in self._groups.items())
        if per_tick * study.duration > MAX_EVENTS_PER_TRIAL:
            raise _too_many("input events", per_tick * study.duration)
        self._batch_ticks = int(min(_EVENTS_AT_ONCE / (per_tick + 1), TICKS_PER_S)) + 1
        study.make_brain(graph, self._driven)  # refuses a wrong model or backend now, and compiles once
        self._runs_many = hasattr(study.backend_class, "trials")
        cells = digest(self._groups | {"/silenced": self._silenced})
        self.identity = {"graph": graph.digest, "selected cells": cells} | dependencies(study)

    def check_identity(self, saved: dict[str, Any]) -> None:
        check_identity(saved, self.identity)

    def describe(self) -> dict[str, Any]:
        return provenance(self._study, self._graph) | {"tick": int(self._study.duration)}

    def simulate(self) -> bool:
        trials = self._study.trials
        missing = sorted(set(range(trials)) - set(self._parts.numbers()))
        self._options.progress(done := trials - len(missing), trials)
        # A backend that runs many trials at once has one device to do it on.
        at_once = self._study.backend_class.trials_at_once(self._graph, self._study.model) if self._runs_many else 1
        groups = [missing[first : first + at_once] for first in range(0, len(missing), at_once)]
        for group, outcome in run_jobs(
            self._run_trials, groups, workers=1 if self._runs_many else self._options.workers
        ):
            if isinstance(outcome, BaseException):
                raise outcome
            if self._options.stop_asked:
                return False
            self._options.progress(done := done + len(group), trials)
        return True

    def _run_trials(self, trials: list[int]) -> None:
        study, graph = self._study, self._graph
        if self._runs_many:
            brains = study.backend_class.trials(graph, study.model, driven=self._driven, count=len(trials))
        else:
            brains = OneTrial(study.make_brain(graph, self._driven))
        brains.silence(self._silenced)
        batches, n_spikes = [], 0
        for start in range(0, study.duration, self._batch_ticks):
            if self._options.stop_asked:
                return
            stop = min(start + self._batch_ticks, study.duration)
            brains.schedule_inputs([self._input(trial, start, stop) for trial in trials], stop)
            batches.append(brains.advance_to(stop))
            if (n_spikes := n_spikes + max(map(len, batches[-1]))) > MAX_EVENTS_PER_TRIAL:
                raise _too_many("spikes", n_spikes * study.duration / stop)
        for k, after in enumerate(afterglow(brains, len(trials))):
            spikes = Events.join([batch[k] for batch in batches])
            columns = {
                "tick": spikes.ticks,
                "neuron_id": graph.ids[spikes.neurons],
                "trial": np.full(len(spikes), trials[k], np.int32),
            }
            self._parts.write(
                trials[k], {"spikes": columns, "afterglow": {name: np.array(value) for name, value in after.items()}}
            )

    def _input(self, trial: int, start: int, stop: int) -> Events:
        study, parts = self._study, []
        for name, cells in self._groups.items():
            source = PoissonSource(cells, self._graph.ids, seed=study.seed, name=name, trial=trial)
            events = source.events(study.drives[name].rate_hz, start, stop)
            parts.append(events[study.drives[name].is_on(events.ticks)])
        return Events.join(parts)

    def finish(self, status: str) -> dict[str, Any]:
        study, parts, folder = self._study, self._parts, self._folder.path
        results_digest = parts.merge(("spikes",))
        roles = {"driven": self._driven, "silenced": self._silenced}
        summary, rates = summarise(
            parts,
            self._graph,
            study.measures,
            study.duration,
            roles=roles,
            is_transmitted=lambda spikes: ~np.isin(spikes.neurons, self._silenced),
            trials=study.trials,
            windows=study.windows,
        )
        write_parquet(folder / "rates.parquet", rates)
        of_note = pc.or_(rates["rate_hz"].cast(pa.bool_()), pc.or_(rates["driven"], rates["silenced"]))
        write_csv(folder / "rates.csv", rates.filter(of_note).sort_by([("rate_hz", "descending")]))
        if study.shiu_columns:
            self._write_shiu()
        after = [parts.read(trial, "afterglow") for trial in parts.numbers()]
        ignited = sum(bool(each["ignited"]) for each in after)
        most = {name: max(int(each[name]) for each in after) for name in ("spikes", "cells")}
        return {
            "results_digest": results_digest,
            "summary": summary | {"ignited": ignited > 0},
            "afterglow": most | {"trials": ignited},
        }

    def _write_shiu(self) -> None:
        is_named = self._study.name != keys_of(Activation)["name"].default
        name = self._study.name if is_named else self._folder.path.resolve().name
        schema = pa.schema({"t": pa.float64(), "trial": pa.int64(), "flywire_id": pa.int64(), "exp_name": pa.string()})
        with replacing(self._folder.path / "shiu.parquet") as draft, parquet.ParquetWriter(draft, schema) as writer:
            for trial in self._parts.numbers():
                part = self._parts.read(trial, "spikes")
                table = as_table({"t": part["tick"] * TICK_S, "trial": part["trial"], "flywire_id": part["neuron_id"]})
                writer.write_table(table.append_column("exp_name", pa.repeat(name, len(table))).cast(schema))
