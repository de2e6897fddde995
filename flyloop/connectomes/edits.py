"""Ways to make one graph from another. Each changes the graph's hash."""

from typing import Any

import numpy as np

from flyloop.base.descriptions import Count, NonNegative, Seed, description
from flyloop.base.errors import blame

from .graph import Connectome, Edit
from .selection import Selection
from .signs import sign_rule, signs_of


@description
class Subgraph(Edit):
    """Keep the cells of any of these selections, and the edges among them."""

    cells: tuple[Selection, ...]

    def apply(self, graph: Connectome) -> Connectome:
        kept = np.zeros(graph.n_neurons, bool)
        for selection in self.cells:
            kept[graph.select(selection)] = True
        inner, cells = _keep_edges(graph, kept[graph.sources()] & kept[graph.targets]), np.flatnonzero(kept)
        return inner.derived(
            ids=graph.ids[cells],
            offsets=np.r_[inner.offsets[cells], inner.n_edges],
            targets=(np.cumsum(kept, dtype=np.int32) - 1)[inner.targets],
            annotations=graph.annotations.take(cells) if graph.annotations.num_columns else graph.annotations,
        )


@description
class Threshold(Edit):
    """Keep the edges with at least this many synapses."""

    keeps_cells = True

    min_synapses: Count

    def apply(self, graph: Connectome) -> Connectome:
        return _keep_edges(graph, graph.counts >= self.min_synapses)


@description
class Shuffle(Edit):
    """Rewire at random, keeping each cell's in-degree, out-degree and outgoing weights."""

    keeps_cells = True

    seed: Seed = 0

    def apply(self, graph: Connectome) -> Connectome:
        from flyloop.base.poisson import derive_seed

        from .shuffling import shuffled

        targets, order = shuffled(graph.offsets, graph.sources(), graph.targets, derive_seed("shuffle", self.seed))
        return graph.derived(targets=targets, counts=graph.counts[order], synapses=graph.synapses[order])


@description
class Cut(Edit):
    """Remove the edges from `sources` to `targets`. One that is left out stands for all cells."""

    keeps_cells = True

    sources: Selection = Selection.of("ids=*")
    targets: Selection = Selection.of("ids=*")

    def between(self, graph: Connectome) -> np.ndarray:
        is_source, is_target = np.zeros((2, graph.n_neurons), bool)
        is_source[graph.select(self.sources)] = is_target[graph.select(self.targets)] = True
        return np.repeat(is_source, np.diff(graph.offsets)) & is_target[graph.targets]

    def apply(self, graph: Connectome) -> Connectome:
        return _keep_edges(graph, ~self.between(graph))


@description
class Scale(Cut):
    """Multiply the weights of the edges from `sources` to `targets`. Raw counts stay as they are."""

    factor: NonNegative

    def apply(self, graph: Connectome) -> Connectome:
        return graph.derived(synapses=graph.synapses * np.where(self.between(graph), self.factor, 1.0) + 0.0)


@description
class Signs(Edit):
    """Give each cell the sign of its transmitter by another rule. This undoes any earlier scaling."""

    keeps_cells = True

    rule: Any

    def __attrs_post_init__(self) -> None:
        with blame("rule"):
            sign_rule(self.rule)

    def apply(self, graph: Connectome) -> Connectome:
        signs, note = signs_of(graph.annotation("transmitter"), sign_rule(self.rule))
        notes = (note, *(old for old in graph.notes if not old.startswith("Signs ")))
        return graph.derived(synapses=graph.counts * np.repeat(signs, np.diff(graph.offsets)), notes=notes)


def _keep_edges(graph: Connectome, kept: np.ndarray) -> Connectome:
    edges = np.flatnonzero(kept)
    columns = {name: getattr(graph, name)[edges] for name in ("targets", "counts", "synapses")}
    return graph.derived(offsets=np.searchsorted(edges, graph.offsets), **columns)
