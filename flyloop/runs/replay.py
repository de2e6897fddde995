"""Plays a run's recorded commands into its body again, which gives back every pose without the brain."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..errors import UnavailableError, blame
from ..fields import structure
from ..identity import check_same
from ..interventions import Intervention, Push
from ..ports import Body, BodySpec
from .results import Run


class Replay:
    def __init__(self, run: Run):
        if run.manifest["kind"] != "loop":
            raise UnavailableError(f"{run.folder} has no body to replay.")
        self._run, experiment = run, run.manifest["experiment"]
        spec = structure(experiment["body"], BodySpec)
        self.body: Body = spec.build(experiment["seed"])
        self.period = int(spec.period)
        with blame("cannot replay the body"):
            check_same(run.manifest["identity"].get("body", {}), getattr(self.body, "provenance", {}))
        pushes = [structure(each, Intervention) for each in experiment["interventions"] if each["kind"] == "push"]
        self._pushes: list[Push] = sorted(pushes, key=lambda push: push.at)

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
