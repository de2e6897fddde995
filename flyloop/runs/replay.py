"""Plays a run's recorded commands into its body again, which gives back every pose without the brain."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..errors import UnavailableError, blame
from ..fields import structure
from ..identity import code_and_files, provenance_of
from ..interventions import Intervention, Push
from ..migrations import body_provenance, is_from_0_1_0, relocated
from ..ports import Body, BodySpec
from ..settings import check_same
from .results import Run


class Replay:
    def __init__(self, run: Run):
        if run.manifest["kind"] != "loop":
            raise UnavailableError(f"{run.folder} has no body to replay.")
        self._run, experiment = run, relocated(run.manifest["experiment"])
        spec = structure(experiment["body"], BodySpec)
        self.body: Body = spec.build(experiment["seed"])
        self.period = int(spec.period)
        pushes = [structure(each, Intervention) for each in experiment["interventions"] if each["kind"] == "push"]
        self._pushes: list[Push] = sorted(pushes, key=lambda push: push.at)
        with blame("cannot replay the body"):
            self._require_same_body(spec, run.manifest["identity"])

    def _require_same_body(self, spec: BodySpec, identity: dict[str, Any]) -> None:
        saved = identity.get("body", {})
        if is_from_0_1_0(identity):
            saved = body_provenance(saved, self.body, is_pushed=bool(self._pushes))
        else:
            # The run's identity has the other parts' code and files too.
            for section, current in code_and_files({"body": spec}).items():
                check_same({key: value for key, value in identity[section].items() if key in current}, current)
        check_same(saved, provenance_of({"body": self.body}).get("body", {}))

    def at(self, ticks: Iterable[int]) -> Iterator[int]:
        """Bring the body to each of these ascending ticks in turn, or to its last whole period before."""
        changes, now, held = self._changes(), 0, np.zeros(0)
        pushed_at = sorted({int(tick) for push in self._pushes for tick in push.ticks})
        change_at, upcoming = next(changes)
        for tick in ticks:
            while now < (goal := tick // self.period * self.period):
                if now == change_at:
                    held, (change_at, upcoming) = upcoming, next(changes)
                if pushed_at and pushed_at[0] == now:
                    pushed_at.pop(0)
                    self.body.apply_forces([(p.part, p.force) for p in self._pushes if p.holds_at(now)])  # type: ignore[attr-defined]
                stop = min(goal, change_at, *pushed_at[:1])
                self.body.advance(held, (stop - now) // self.period)
                now = stop
            yield tick

    def _changes(self) -> Iterator[tuple[int, np.ndarray]]:
        for batch in self._run.batches("commands"):
            ticks = batch.pop("tick")
            yield from zip(ticks.tolist(), np.column_stack([np.zeros((len(ticks), 0)), *batch.values()]), strict=True)
        yield 2**62, np.zeros(0)
