"""A closed loop as a durable job."""

import inspect
import time
from contextlib import nullcontext
from typing import Any

import numpy as np

from flyloop.base.clock import next_multiple
from flyloop.base.errors import InputError, UnavailableError, blame
from flyloop.base.events import all_of
from flyloop.base.settings import settings_of
from flyloop.base.state import digest
from flyloop.loop.interventions import Activate, Silence
from flyloop.ports.abilities import HasEvidence, HasScene, Watchable
from flyloop.studies.experiment import Experiment

from .folder import CHECKPOINT, Folder, provenance
from .ignition import OneTrial, afterglow
from .job import Options
from .parts import Parts
from .recorder import Recorder
from .summary import summarise
from .tables import write_parquet

CHECKPOINT_EVERY_S = 60.0  # of wall time, unless the experiment states a period


class ClosedLoopJob:
    def __init__(self, experiment: Experiment, folder: Folder, options: Options):
        self._experiment, self._folder, self._options = experiment, folder, options
        self._loop = loop = experiment.build()
        self._recorder, self._parts, self._n_parts = Recorder(loop), Parts(folder.path), 0
        self._recording = {"recording": settings_of({"record": experiment.record, "measures": experiment.measures})}
        if traces := experiment.record.traces:
            self._recording["traced cells"] = digest({"cells": loop.graph.select(traces.cells)})
        self.identity = loop.identity | self._recording
        experiment.check_measures(loop.graph)
        if experiment.checkpoint_every:
            with blame("checkpoint_every"):
                loop.get_state()
        if options.watch and not isinstance(loop.body, Watchable):
            raise InputError("only a MuJoCo body can be watched.")
        if (folder.path / CHECKPOINT).exists():
            self._n_parts = int(loop.restore(folder.path / CHECKPOINT)["parts"])
            if self._parts.numbers()[: self._n_parts] != list(range(self._n_parts)):
                raise InputError(f"{self._parts.path} has lost files. Delete {CHECKPOINT} to start again from tick 0.")

    def check_identity(self, saved: dict[str, Any]) -> None:
        self._loop.check_identity(saved, besides=self._recording)

    def describe(self) -> dict[str, Any]:
        experiment, loop = self._experiment, self._loop
        parts = {"body": experiment.body}
        parts |= {
            f"{kind[:-1]} {name}": spec
            for kind in ("encoders", "decoders")
            for name, spec in getattr(experiment, kind).items()
        }
        links = [
            link for decoder in loop.decoders.values() if isinstance(decoder, HasEvidence) for link in decoder.evidence
        ]
        n_inputs, n_outputs = (len(self._roles()[role]) for role in ("driven", "readout"))
        wiring = [
            f"What lies between the {n_inputs:,} driven cells and the {n_outputs:,} that are read: {loop.graph.name}."
        ]
        is_wiring = not loop.graph.synthetic and experiment.control not in ("bypass", "shuffled")
        engineered = [
            f"{name}: {(inspect.getdoc(spec) or type(spec).__name__).splitlines()[0]}" for name, spec in parts.items()
        ]
        return provenance(experiment, loop.graph, wiring=loop.wiring, notes=loop.notes) | {
            "tick": loop.tick,
            "schedule": str(loop.schedule),
            "wiring": wiring * is_wiring + [text for kind, text in links if kind == "measured"],
            "engineered": engineered
            + ["The network itself."] * (not is_wiring)
            + [text for kind, text in links if kind != "measured"],
            "scene": loop.body.scene() if isinstance(loop.body, HasScene) else None,
        }

    def simulate(self) -> bool:
        loop, recorder, options = self._loop, self._recorder, self._options
        end, every = int(self._experiment.duration), self._experiment.checkpoint_every
        self._parts.drop_from(self._n_parts)
        recorder.start()
        started = saved = shown = time.perf_counter()
        first_tick = loop.tick
        options.progress(loop.tick, end)
        with loop.body.viewer() if options.watch else nullcontext() as show:  # type: ignore[attr-defined]
            while loop.tick < end and not options.stop_asked:
                save_at = next_multiple(loop.tick + 1, every) if every else end
                recorder.advance(min(save_at, end))
                now = time.perf_counter()
                if loop.tick < end and (loop.tick == save_at or (not every and now - saved > CHECKPOINT_EVERY_S)):
                    self._checkpoint()
                    saved = now
                elif recorder.is_full:
                    self._write_part()
                if now - shown > 0.1:
                    options.progress(loop.tick, end)
                    shown = now
                if show:
                    show()
        self._speed = (loop.tick - first_tick) * loop.clock.tick_s / (time.perf_counter() - started)
        options.progress(loop.tick, end)
        if 0 < loop.tick < end:
            self._checkpoint()
        return loop.tick >= end

    def close(self) -> None:
        self._loop.close()

    def _write_part(self) -> None:
        self._parts.write(self._n_parts, self._recorder.take())
        self._n_parts += 1

    def _checkpoint(self) -> None:
        """The parts come first, and the checkpoint counts them, so a kill in between doubles no row."""
        self._folder.update("checkpointing")
        self._write_part()
        try:
            self._loop.checkpoint(self._folder.path / CHECKPOINT, extra={"parts": np.array(self._n_parts)})
            self._folder.update("running", tick=self._loop.tick)
        except UnavailableError as error:  # nobody asked for this one, so the run goes on
            self._folder.update("running", no_checkpoint=f"{error} A resume starts again from tick 0.")

    def _roles(self) -> dict[str, np.ndarray]:
        loop, interventions = self._loop, self._experiment.interventions
        silenced = all_of(loop.graph.select(each.cells) for each in interventions if isinstance(each, Silence))
        readout = all_of(decoder.sources for decoder in loop.decoders.values())
        activated = [loop.graph.select(each.cells) for each in interventions if isinstance(each, Activate)]
        return {"driven": all_of([loop.assembly.targets, *activated]), "readout": readout, "silenced": silenced}

    def finish(self, status: str) -> dict[str, Any]:
        self._write_part()
        loop, results_digest = self._loop, self._parts.merge(self._recorder.streams)
        measures = self._experiment.measures
        full_turns = {name: signal.full_turn(name) for name, signal in loop.body.signals.items()}
        summary, rates = summarise(
            self._parts,
            loop.graph,
            measures,
            loop.tick,
            roles=self._roles(),
            tick_s=loop.clock.tick_s,
            is_transmitted=loop.timeline.is_transmitted,
            full_turns=full_turns,
        )
        # Sweeps need to know which measures are themselves angles, to average and subtract them.
        angles = {
            name: full_turn * abs(measure.scale)
            for name, measure in measures.items()
            if measure.statistic in ("mean", "final")
            and measure.scale
            and (full_turn := full_turns.get(measure.signal or ""))
        }
        write_parquet(self._folder.path / "rates.parquet", rates)
        fields = {"tick": loop.tick, "results_digest": results_digest, "summary": summary, "angles": angles}
        if status == "completed":
            self._recorder.stop()
            fields |= {
                "afterglow": (after := afterglow(OneTrial(loop.brain), loop.clock)[0]),
                "times_real_time": self._speed,
            }
            summary["ignited"] = after["ignited"]
        return fields
