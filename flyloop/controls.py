"""The five controls. Each changes one link of the loop, and one that would change nothing is refused."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from .channels import Sense
from .clock import next_multiple
from .connectomes.edits import Shuffle
from .connectomes.graph import Connectome
from .connectomes.selection import Selection
from .errors import InputError, blame
from .events import Events
from .experiment import Experiment
from .interventions import CutSense
from .poisson import derive_seed
from .ports import Observe, Requests, Stateless

if TYPE_CHECKING:
    from .loop import Loop

_SIDES = {"left", "right"}


def senses_of(experiment: Experiment) -> list[str]:
    """The names of the encoders that the controls act on."""
    return sorted(name for name, encoder in experiment.encoders.items() if encoder.is_sense)


def cut_senses(experiment: Experiment) -> set[str]:
    return set(senses_of(experiment)) if experiment.control == "open-loop" else set()


def check(experiment: Experiment, graph: Connectome, requests: dict[str, Requests]) -> list[str]:
    """Refuse a control that cannot do what it says, and return notes on what it leaves as it is.

    Args:
        experiment: With or without a control.
        graph: Its graph.
        requests: What each of its encoders asked for when it was built.
    """
    control, senses = experiment.control, senses_of(experiment)
    with blame(f"control {control}"):
        if control in ("open-loop", "mirrored", "replay"):
            _require_a_sense(experiment, senses)
        if control == "shuffled" and not experiment.model.uses_edges:
            raise InputError("the model's cells are not coupled, so other wiring would change nothing.")
        if control != "mirrored":
            return []
        unchanged = [name for name in senses if not _is_mirrored(name, requests[name].selections, graph)]
        if unchanged == senses:
            raise InputError("no encoder selects its cells by side, so there is nothing to swap.")
    return [f"The encoder {name} drives both sides alike, so mirroring leaves it as it is." for name in unchanged]


def _require_a_sense(experiment: Experiment, senses: list[str]) -> None:
    cuts = [each for each in experiment.interventions if isinstance(each, CutSense)]
    always_cut = {cut.encoder for cut in cuts if cut.at == 0 and cut.duration is None}
    if always_cut >= set(senses):
        raise InputError("the experiment has no sensory input, so this would equal the closed loop.")


def _is_mirrored(encoder: str, selections: list[Selection], graph: Connectome) -> bool:
    """Whether the encoder's cells change sides. Those that should, but cannot, are refused."""
    with blame(f"encoders: {encoder}"):
        if not selections:
            raise InputError("it does not choose its cells through context.select, where the sides are swapped.")
        swapped = [_changes_side(selection, graph) for selection in selections]
    return any(swapped)


def _changes_side(selection: Selection, graph: Connectome) -> bool:
    named_sides = [set(values) & _SIDES for column, values in selection.conditions if column == "side"]
    if any(len(sides) == 1 for sides in named_sides):
        return True
    advice = "Select each side's cells by an annotation and side=left or side=right."
    if any(named_sides):
        raise InputError(f"{selection} names both sides, so swapping them changes nothing. {advice}")
    if any(column == "ids" and values != ("*",) for column, values in selection.conditions):
        raise InputError(f"it selects cells by id, and which cells mirror them is not known. {advice}")
    if "side" in graph.annotations.column_names:
        names, places = graph.labels("side")
        if len({names[place] for place in np.unique(places[graph.select(selection)])} & _SIDES) == 1:
            raise InputError(f"the cells of {selection} lie on one side, but it does not name that side. {advice}")
    return False


def wiring(experiment: Experiment, graph: Connectome) -> Connectome:
    """The graph that the brain runs on: `graph`, rewired if the control is `shuffled`."""
    if experiment.control != "shuffled":
        return graph
    shuffled = _shuffled(graph, experiment.seed)
    if np.array_equal(shuffled.targets, graph.targets) and np.array_equal(shuffled.synapses, graph.synapses):
        raise InputError("control shuffled: the graph has too few edges to move, and came out as it was.")
    return shuffled


@functools.lru_cache(1)  # forks would otherwise shuffle again
def _shuffled(graph: Connectome, seed: int) -> Connectome:
    return Shuffle(seed=seed).apply(graph)


def donor_of(experiment: Experiment, *, draws_noise: bool) -> Experiment:
    """The closed loop whose input `replay` gives. It has another seed and the same interventions.

    Args:
        experiment: The one under the control.
        draws_noise: Whether its senses draw random input. If not, only the arena can make the two differ.
    """
    seed = derive_seed("replay", experiment.seed)
    if not draws_noise and seed % 2 == experiment.seed % 2:  # even and odd seeds put things on opposite sides
        seed ^= 1
    return experiment.with_settings({"control": None, "seed": seed})


class Donated(Stateless):
    """Gives the input that one `sense` of the `donor`, which runs alongside, gets at the same time."""

    def __init__(self, donor: "Loop", sense: Sense):
        self.targets = sense.part.targets
        self._donor = donor
        self._sense = sense

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        self._donor.advance_to(start - self._sense.latency + 1)
        return self._sense.latest


def require_other_input(loop: "Loop") -> None:
    """Refuse `mirrored` or `replay` if it gives a loop without noise the very input of the closed loop.

    Only running both can show that. They stop at the first difference, which usually comes at once.
    """
    experiment = loop.experiment
    if experiment.control not in ("mirrored", "replay") or loop.draws_noise:
        return
    closed = experiment.with_settings({"control": None})
    pair = [type(loop)(each, loop.graph) for each in (experiment, closed)]
    periods = [experiment.encoders[name].period for name in senses_of(experiment)]
    tick = 0
    while tick < experiment.duration:
        controlled_input, closed_input = (_input_given_at(tick, each) for each in pair)
        if not np.array_equal(controlled_input, closed_input):
            return
        tick = min(next_multiple(tick + 1, period) for period in periods)
    raise InputError(
        f"control {experiment.control}: for all of {experiment.duration} it gives the same input as the closed loop."
    )


def _input_given_at(tick: int, loop: "Loop") -> np.ndarray:
    loop.advance_to(tick + 1)
    events = Events.join([sense.latest for sense in loop.senses.values()])
    rows = np.stack([events.amounts_or_ones(), events.neurons, events.ticks])
    return rows[:, np.lexsort(rows)]
