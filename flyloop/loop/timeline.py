"""What a list of interventions adds up to at each tick. Loops, trials and replays of a body all ask here."""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np

from flyloop.base.clock import require_multiple
from flyloop.base.errors import InputError, blame
from flyloop.base.events import Events
from flyloop.ports.abilities import Force
from flyloop.ports.intervention import Effects, Intervention, Rig, Stage


@attrs.frozen(kw_only=True)
class Timeline:
    """The interventions of one run or trial.

    Args:
        interventions: In any order. Of two that start at one tick, the later in this list comes last.
        stage: What they act on.
        always_cut: The names of encoders that are cut throughout.
        always_silenced: The indices of cells that are silenced throughout.
    """

    interventions: tuple[Intervention, ...]
    stage: Stage
    always_cut: frozenset[str] = frozenset()
    always_silenced: np.ndarray = attrs.field(factory=lambda: np.zeros(0, np.int64))

    @property
    def changes(self) -> list[int]:
        """The ticks at which an intervention starts or ends, ascending."""
        return sorted({int(tick) for each in self.interventions for tick in each.ticks})

    def effects_at(self, tick: int) -> Effects:
        """What the interventions that hold at `tick` do to the brain."""
        effects = self._no_effects()
        for intervention in _holding_at(tick, self.interventions):
            intervention.add_to(effects, self.stage)
        effects.silenced[self.always_silenced] = True
        return effects

    def _no_effects(self) -> Effects:
        return Effects(np.zeros(self.stage.graph.n_neurons, bool), cut=set(self.always_cut))

    def try_out(self, intervention: Intervention) -> Effects:
        """What `intervention` does by itself. Whatever is wrong with it shows here, and not in mid-run."""
        effects = self._no_effects()
        intervention.add_to(effects, self.stage)
        return effects

    def is_transmitted(self, spikes: Events) -> np.ndarray:
        """For each of `spikes`, which are in order of time, whether its cell was not silenced when it fired."""
        transmitted = np.ones(len(spikes), bool)
        if not len(spikes):
            return transmitted
        first = int(spikes.ticks[0])
        last = int(spikes.ticks[-1])
        changes = [tick for tick in self.changes if first < tick <= last]
        for start, stop in itertools.pairwise([first, *changes, last + 1]):
            rows = slice(*np.searchsorted(spikes.ticks, [start, stop]))
            transmitted[rows] = ~self.effects_at(start).silenced[spikes.neurons[rows]]
        return transmitted


def force_changes(interventions: Sequence[Intervention]) -> dict[int, list[Force]]:
    """The ticks, ascending, at which `interventions` change the forces on the body, and all forces from then on."""
    pushes = [each for each in interventions if each.forces]
    ticks = sorted({int(tick) for push in pushes for tick in push.ticks})
    return {tick: [force for push in _holding_at(tick, pushes) for force in push.forces] for tick in ticks}


def check_interventions(interventions: Sequence[Intervention], rig: Rig) -> None:
    """Refuse those of `interventions` that cannot work on `rig`."""
    for number, intervention in enumerate(interventions, 1):
        with blame(f"interventions: item {number}"):
            intervention.check(rig)
            if intervention.forces:
                _check_push(intervention, rig)


def _check_push(push: Intervention, rig: Rig) -> None:
    if rig.body_period is None:
        raise InputError("there is no body to push.")
    with blame("at"):
        require_multiple(push.at, rig.body_period, "the body's period", may_be_zero=True)
    if push.duration is not None:
        with blame("duration"):
            require_multiple(push.duration, rig.body_period, "the body's period")


def _holding_at(tick: int, interventions: Sequence[Intervention]) -> list[Intervention]:
    return sorted((each for each in interventions if each.holds_at(tick)), key=lambda each: each.at)
