"""The graph as the GPU reads it, laid out so that arriving weights are added in the same order as on the CPU.

Each cell's incoming edges have a *place* each, with sources ascending, and are padded to whole *words* of 32 places.
A spike sets the bits of its edges' places, and the cell's own thread then adds the weights of the set bits in order.
Cells go by *column*: the plan's coupled cells come first, and then the rest.
"""

from typing import Any, NamedTuple

import numpy as np

from flyloop.ports import Connectome

from ..model import Plan, starts_of, weights

WORD = 32  # bits


class Wiring(NamedTuple):
    """The graph's arrays, on the host or on the device."""

    offsets: Any  # per source neuron, and one more: where its edges start in the next two
    edge_columns: Any  # per edge: its target's column
    edge_places: Any  # per edge
    first_words: Any  # per column, and one more: where its words start
    weights: Any  # per place
    neuron_at: Any  # per column


def make_wiring(graph: Connectome, plan: Plan, dtype: np.dtype) -> Wiring:
    """The wiring of `graph` for a model's `plan`, with weights of this `dtype`."""
    uncoupled = np.setdiff1d(np.arange(graph.n_neurons), plan.coupled)
    neuron_at = np.r_[plan.coupled, uncoupled]
    column_of = np.argsort(neuron_at).astype(np.int32)
    edge_columns = column_of[graph.targets]

    in_degrees = graph.in_degrees[neuron_at]
    n_words = (in_degrees + WORD - 1) // WORD
    first_words = np.r_[0, np.cumsum(n_words)]
    padding_before = first_words[:-1] * WORD - starts_of(in_degrees)
    by_column = np.argsort(edge_columns, kind="stable")  # so sources stay ascending
    edge_places = np.empty(graph.n_edges, np.uint32)
    edge_places[by_column] = np.arange(graph.n_edges) + np.repeat(padding_before, in_degrees)

    place_weights = np.zeros(first_words[-1] * WORD + 1, dtype)  # One is spare: nothing on the device may be empty.
    place_weights[edge_places] = weights(graph.synapses, plan.weight_per_synapse, dtype)
    for source in plan.mute:
        its_edges = slice(graph.offsets[source], graph.offsets[source + 1])
        place_weights[edge_places[its_edges]] = 0
    return Wiring(
        offsets=graph.offsets.copy(),
        edge_columns=edge_columns,
        edge_places=edge_places,
        first_words=first_words,
        weights=place_weights,
        neuron_at=neuron_at.astype(np.int32),
    )
