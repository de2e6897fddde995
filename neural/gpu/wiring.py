"""The graph as the GPU reads it.

Each cell's incoming edges have a place each, sources ascending, padded to whole 32-bit words. A spike sets its
edges' bits, and the cell's own thread then adds the weights of the set bits in order. Cells go by *column*:
the plan's coupled cells first, and then the rest.
"""

from typing import Any, NamedTuple

import numpy as np

from flyloop.ports import Connectome

from ..model import Plan, weights

WORD = 32


class Wiring(NamedTuple):
    offsets: Any  # per source neuron, into the next two
    edge_columns: Any
    edge_places: Any
    first_words: Any  # per column, and one more
    weights: Any  # per place
    neuron_at: Any  # per column


def make_wiring(graph: Connectome, plan: Plan, dtype: np.dtype) -> Wiring:
    neuron_at = np.r_[plan.coupled, np.setdiff1d(np.arange(graph.n_neurons), plan.coupled)]
    columns, degrees = np.argsort(neuron_at).astype(np.int32)[graph.targets], graph.in_degrees[neuron_at]
    first_words = np.r_[0, np.cumsum(-(-degrees // WORD))]
    padding = first_words[:-1] * WORD - (np.cumsum(degrees) - degrees)
    places = np.empty(graph.n_edges, np.uint32)
    places[np.argsort(columns, kind="stable")] = np.arange(graph.n_edges) + np.repeat(padding, degrees)
    by_place = np.zeros(first_words[-1] * WORD + 1, dtype)
    by_place[places] = weights(graph.synapses, plan.weight_per_synapse, dtype)
    for source in plan.mute:
        by_place[places[graph.offsets[source] : graph.offsets[source + 1]]] = 0
    return Wiring(graph.offsets.copy(), columns, places, first_words, by_place, neuron_at.astype(np.int32))
