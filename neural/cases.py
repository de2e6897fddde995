"""Seeded cases, on which `flyloop verify` holds a backend to the reference and to pinned digests."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from flyloop.ports import Connectome, Events, derive_seed, digest


@attrs.frozen(kw_only=True)
class Case:
    name: str
    model: Any
    graph: Connectome
    driven: np.ndarray
    inputs: Events
    ticks: int
    silenced: np.ndarray  # from half-way on
    sha256: str | None = None

    def run(self, backend: Callable[..., Any]) -> tuple[int, str]:
        """The number of spikes, and a digest of them and of the final state."""
        brain = backend(self.graph, self.model, driven=self.driven)
        brain.schedule_inputs(self.inputs, until=self.ticks)
        parts = [brain.advance_to(tick) for tick in (1, 40, self.ticks // 2)]
        brain.silence(self.silenced)
        spikes = Events.join([*parts, brain.advance_to(self.ticks)])
        return len(spikes), digest(brain.snapshot() | {"ticks": spikes.ticks, "neurons": spikes.neurons})


def random_case(
    name: str, model: Any, *, seed: int, ticks: int = 1200, input_ticks: int = 1200, sha256: str | None = None
) -> Case:
    """A network of 200 cells, the first 30 driven."""
    # NumPy promises the same raw bits for ever, but not the same distributions.
    bits = np.random.PCG64(derive_seed("case", seed))

    def below(limit: int, size: int) -> np.ndarray:
        return (bits.random_raw(size) % np.uint64(limit)).astype(np.int64)

    graph = Connectome.from_edges(below(200, 4000), below(200, 4000), below(90, 4000) - 50, n_neurons=200)
    size = 30 if model.input_kind == "current" else 1
    inputs = Events(below(input_ticks, input_ticks), below(30, input_ticks), below(8, input_ticks) * size / 4)
    return Case(
        name=name,
        model=model,
        graph=graph,
        driven=np.arange(30),
        inputs=inputs,
        ticks=ticks,
        silenced=np.arange(0, 200, 10),
        sha256=sha256,
    )
