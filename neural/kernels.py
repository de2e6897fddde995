"""What the CPU and the GPU share in running a model's kernel."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types

from .model import Model, Plan

KICK, REQUEST, CURRENT = range(3)
UNCOUPLED, AMONG_THEMSELVES, TO_ALL = range(3)  # whose spikes coupled cells hear without a delay

# Phases that a kernel may leave out.
_DEFAULTS: dict[str, Callable] = {
    "hold": lambda self, cell: (),
    "kick": lambda self, cell, amount: (),
    "before_tick": lambda self, team, cells, free_at, silenced, tick: None,
    "after_tick": lambda self, team, cells, silenced, spikes: None,
}


class Rules(NamedTuple):
    delay: int
    refractory: int
    driven_refractory: int
    neuron_bits: int
    # The rest is the model's form, which the CPU compiles in.
    input_kind: int
    inbox_row: int
    arrivals_first: int
    coupling: int


FORM = Rules._fields[Rules._fields.index("input_kind") :]


def rules_of(model: Model, plan: Plan, n_neurons: int) -> Rules:
    fields = plan.cell._fields
    return Rules(
        delay=model.delay_ticks,
        refractory=model.refractory_ticks,
        driven_refractory=model.refractory_ticks if model.driven_cells_rest else 0,
        neuron_bits=n_neurons.bit_length(),
        input_kind=("kick", "request", "current").index(model.input_kind),
        inbox_row=fields.index("inbox" if "inbox" in fields else "g"),
        arrivals_first=int("inbox" in fields),
        coupling=UNCOUPLED if not len(plan.coupled) else TO_ALL if plan.coupled_hear_all else AMONG_THEMSELVES,
    )


def initial_table(plan: Plan, n_neurons: int) -> np.ndarray:
    """[field, neuron] at tick 0, as for cells that are not driven."""
    return np.stack([np.broadcast_to(value, n_neurons) for value in plan.cell])


def table_with(plan: Plan, initial: np.ndarray, driven: np.ndarray, leading: Sequence[np.ndarray] = ()) -> np.ndarray:
    """`initial` with the driven cells' constants and these leading rows. It is copied only if that changes it."""
    table = initial.copy() if plan.when_driven or leading else initial
    for row, values in enumerate(leading):
        table[row] = values
    for name, value in plan.when_driven.items():
        table[plan.cell._fields.index(name), driven] = value
    return table


def methods_of(cls: type) -> dict[str, Callable]:
    return _DEFAULTS | {name: item for name, item in vars(cls).items() if inspect.isfunction(item) and name[0] != "_"}


def expose_methods(cls: type, overload_method: Callable) -> None:
    """Let compiled code call the methods of the NamedTuple `cls`, through one target's `overload_method`."""
    for name, method in methods_of(cls).items():
        _expose(name, tuple(inspect.signature(method).parameters), overload_method)


@functools.cache
def _expose(name: str, parameters: tuple[str, ...], overload_method: Callable) -> None:
    def find(self: Any, *arguments: Any) -> Callable | None:
        return methods_of(self.instance_class).get(name)

    positional = [inspect.Parameter(each, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in parameters]
    vars(find)["__signature__"] = inspect.Signature(positional)
    overload_method(types.BaseNamedTuple, name, strict=False)(find)
