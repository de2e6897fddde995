"""Spikes and input, as parallel arrays."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

_INT64 = np.dtype(np.int64)
MAX_EVENTS_AT_ONCE = 20_000_000
BYTES_PER_EVENT = 50  # about, with the copies that are made on its way


class Events:
    """Things that happen to neurons at ticks: their spikes, or their input.

    Args:
        ticks: When each event happens.
        neurons: The index of the neuron that each happens to.
        amounts: The size of each, such as a current in the model's units. None means that every amount is 1.
    """

    __slots__ = ("amounts", "neurons", "ticks")

    def __init__(self, ticks: ArrayLike = (), neurons: ArrayLike = (), amounts: ArrayLike | None = None):
        self.ticks = as_integers(ticks, "ticks")
        self.neurons = as_integers(neurons, "neurons")
        self.amounts = None if amounts is None else np.asarray(amounts, np.float64)
        if len(self.ticks) != len(self.neurons) or (
            self.amounts is not None and self.amounts.shape != self.ticks.shape
        ):
            raise InputError("ticks, neurons and amounts must be flat and of one length.")

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, rows: slice | np.ndarray) -> "Events":
        amounts = None if self.amounts is None else self.amounts[rows]
        return Events(self.ticks[rows], self.neurons[rows], amounts)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Events)
            and np.array_equal(self.ticks, other.ticks)
            and np.array_equal(self.neurons, other.neurons)
            and np.array_equal(self.amounts_or_ones(), other.amounts_or_ones())
        )

    def __repr__(self) -> str:
        return f"Events(ticks={self.ticks!r}, neurons={self.neurons!r}, amounts={self.amounts!r})"

    def amounts_or_ones(self) -> np.ndarray:
        """The amount of each event, as an array even where `amounts` is None."""
        return np.ones(len(self)) if self.amounts is None else self.amounts

    def between(self, start: int, stop: int) -> "Events":
        """Those from the tick `start` up to, but not including, the tick `stop`, in the same order."""
        return self[(self.ticks >= start) & (self.ticks < stop)]

    def diverges_from(self, other: "Events") -> int | None:
        """The first tick on which these spikes and the `other` ones differ, or None if they are the same.

        Both must be in order of tick, and then of neuron.
        """
        n_shared = min(len(self), len(other))
        ticks_differ = self.ticks[:n_shared] != other.ticks[:n_shared]
        neurons_differ = self.neurons[:n_shared] != other.neurons[:n_shared]
        differing = np.flatnonzero(ticks_differ | neurons_differ)
        row = differing[0] if len(differing) else n_shared
        return min((int(spikes.ticks[row]) for spikes in (self, other) if row < len(spikes)), default=None)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Copies of its arrays, which `Events(**arrays)` reads back."""
        amounts = self.amounts_or_ones()
        return {"ticks": self.ticks.copy(), "neurons": self.neurons.copy(), "amounts": amounts.copy()}

    @staticmethod
    def join(parts: Sequence["Events"]) -> "Events":
        """The `parts` one after another. A single part is returned as it is, and not copied."""
        if len(parts) <= 1:
            return parts[0] if parts else Events()
        amounts = None
        if any(part.amounts is not None for part in parts):
            amounts = np.concatenate([part.amounts_or_ones() for part in parts])
        ticks = np.concatenate([part.ticks for part in parts])
        neurons = np.concatenate([part.neurons for part in parts])
        return Events(ticks, neurons, amounts)


def require_few_events(count: float) -> None:
    """Refuse to make input of `count` events in one piece if that would fill the memory."""
    if count > MAX_EVENTS_AT_ONCE:
        raise InputError(
            f"about {count:.2g} input events at once would need {count * BYTES_PER_EVENT / 1e9:.1f} GB. "
            f"The limit is {MAX_EVENTS_AT_ONCE:.0e}: choose a shorter period."
        )


def as_integers(values: ArrayLike, what: str) -> np.ndarray:
    """`values` as flat int64. Anything that a cast would change, or a mask, is refused under the name `what`."""
    if type(values) is np.ndarray and values.dtype is _INT64 and values.ndim == 1:
        return values
    array = np.asarray(values)
    if array.ndim != 1:
        raise InputError(f"{what} must be a flat list, not of shape {array.shape}.")
    are_whole_floats = array.dtype.kind == "f" and np.all((np.abs(array) < 2**53) & (array == np.floor(array)))
    if array.size and array.dtype.kind not in "iu" and not are_whole_floats:
        raise InputError(f"{what} must be whole numbers, not {array.dtype} such as {array[0]}.")
    return array.astype(_INT64)


def all_of(groups: Iterable[np.ndarray]) -> np.ndarray:
    """The cells of any of these `groups`, of which there may be none, without repeats and ascending."""
    cells = np.sort(np.concatenate([np.zeros(0, np.int64), *groups]))
    is_first = np.ones(len(cells), bool)  # np.unique takes several times as long
    is_first[1:] = cells[1:] != cells[:-1]
    return cells[is_first]


def as_cells(cells: ArrayLike, n_neurons: int, what: str) -> np.ndarray:
    """Check indices of neurons, and return them without repeats and ascending.

    Args:
        cells: The indices.
        n_neurons: How many neurons the graph has.
        what: What an error calls the indices.
    """
    indices = all_of([as_integers(cells, what)])
    if len(indices) and not 0 <= indices[0] <= indices[-1] < n_neurons:
        wrong = indices[0] if indices[0] < 0 else indices[-1]
        raise InputError(
            f"{what}: {wrong} is no index of the {n_neurons:,} neurons. graph.select(ids=...) converts ids."
        )
    return indices
