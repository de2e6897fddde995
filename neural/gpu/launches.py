"""The CUDA kernels. Atomics only mark and queue, in integers; every float has one thread that owns it."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from ..kernels import CURRENT, KICK, Rules, methods_of
from .target import Block, leading, put, teach
from .wiring import WORD, Wiring

MAX_BLOCK = 18


class Marks(NamedTuple):
    """What arrives in this block, in three levels so that nobody scans what is empty. Readers clear it."""

    ticks: Any  # [trial, column]: bit k if anything arrives on tick k
    groups: Any  # [trial, k, column]: bit j if anything is in the cell's j-th group of words
    words: Any  # [trial, k, word]: a bit per edge


class Flight(NamedTuple):
    """The heard spikes of recent ticks, in no order. A row has room for every cell."""

    sources: Any  # [tick modulo the rows, trial, spike]
    counts: Any  # [tick modulo the rows, trial]


class Cells(NamedTuple):
    state: Any  # [trial, field, column]
    free_at: Any  # [trial, column]
    input_place: Any  # per column: its place among the cells that take input, or -1
    is_driven: Any  # per column
    is_silenced: Any  # per neuron


class Inputs(NamedTuple):
    """By (trial, driven cell, tick)."""

    next: Any  # [trial, driven cell]
    ends: Any
    ticks: Any
    amounts: Any


class Fired(NamedTuple):
    ticks: Any  # [block, trial, column]: bit k if it fired on tick k of that block
    counts: Any  # how many bits are set, and how many have been listed


@cuda.jit(device=True)
def _words_per_group(first_words: Any, column: int) -> int:
    return (first_words[column + 1] - first_words[column] + WORD - 1) // WORD


@cuda.jit(device=True)
def _lowest(bits: int) -> Any:
    return np.int64(cuda.ffs(bits)) - 1


@cuda.jit
def mark(wiring: Wiring, flight: Flight, marks: Marks, fired_at: int) -> None:
    """The grid is (spikes, ticks, trials), and a block's threads share one spike's edges."""
    k, trial = cuda.blockIdx.y, cuda.blockIdx.z
    row = (fired_at + k) % len(flight.counts)
    for spike in range(cuda.blockIdx.x, flight.counts[row, trial], cuda.gridDim.x):
        source = flight.sources[row, trial, spike]
        for edge in range(wiring.offsets[source] + cuda.threadIdx.x, wiring.offsets[source + 1], cuda.blockDim.x):
            column, place = wiring.edge_columns[edge], np.int64(wiring.edge_places[edge])
            group = (place // WORD - wiring.first_words[column]) // _words_per_group(wiring.first_words, column)
            cuda.atomic.or_(marks.words, (trial, k, place // WORD), np.uint32(1 << place % WORD))
            cuda.atomic.or_(marks.groups, (trial, k, column), np.uint32(1 << group))
            cuda.atomic.or_(marks.ticks, (trial, column), np.uint32(1 << k))


@cuda.jit(device=True)
def _add_arrivals(total: Any, wiring: Wiring, marks: Marks, trial: int, k: int, column: int) -> Any:
    groups, size = np.int64(marks.groups[trial, k, column]), _words_per_group(wiring.first_words, column)
    marks.groups[trial, k, column] = 0
    while groups:
        first = wiring.first_words[column] + _lowest(groups) * size
        groups &= groups - 1
        for word in range(first, min(first + size, wiring.first_words[column + 1])):
            edges = np.int64(marks.words[trial, k, word])
            marks.words[trial, k, word] = 0
            while edges:
                total += wiring.weights[word * WORD + _lowest(edges)]
                edges &= edges - 1
    return total


@cuda.jit
def list_spikes(fired: Fired, n_blocks: int, keys: Any) -> None:
    """Write a key for each set bit. The grid is (columns, trials)."""
    n, trial = fired.ticks.shape[2], cuda.blockIdx.y
    for column in range(cuda.grid(1), n, cuda.gridsize(1)):
        for block in range(n_blocks):
            bits = np.int64(fired.ticks[block, trial, column])
            while bits:
                keys[cuda.atomic.add(fired.counts, 1, 1)] = (
                    (trial * n_blocks + block) * MAX_BLOCK + _lowest(bits)
                ) * n + column
                bits &= bits - 1


class Launches(NamedTuple):
    step: Any
    before_tick: Any
    after_tick: Any


@functools.cache
def launches_for(kernel_class: type, cell_class: Any, dtype: type, inbox_row: int) -> Launches:
    """The kernels that hold a model's own arithmetic."""
    teach(kernel_class)
    phases, n_fields = methods_of(kernel_class), len(cell_class._fields)
    drift, hold, kick, reset, before, after = (
        cuda.jit(device=True)(phases[name]) for name in ("drift", "hold", "kick", "reset", "before_tick", "after_tick")
    )
    like = tuple(range(n_fields))

    @cuda.jit(device=True)
    def run_tick(
        kernel: Any, rules: Rules, values: Any, inbox: Any, is_held: bool, has_input: bool, amount: float
    ) -> bool:
        """One cell's tick, but for arrivals that come after `drift`. Returns whether it fired."""
        if rules.arrivals_first:
            values[inbox_row] = inbox
        if is_held:
            put(values, hold(kernel, cell_class(*leading(values, like))))
            return False
        fields, fired = drift(kernel, cell_class(*leading(values, like)))
        put(values, fields)
        if has_input and rules.input_kind == KICK:
            put(values, kick(kernel, cell_class(*leading(values, like)), amount))
        elif has_input and rules.input_kind != CURRENT and amount > 0:
            fired = True
        if fired:
            put(values, reset(kernel, cell_class(*leading(values, like))))
        return fired

    @cuda.jit
    def step(
        kernel: Any,
        rules: Rules,
        wiring: Wiring,
        cells: Cells,
        inputs: Inputs,
        marks: Marks,
        flight: Flight,
        fired: Fired,
        block: int,
        start: int,
        n_ticks: int,
    ) -> None:
        """Each thread takes a cell through the block. The grid is (columns, trials)."""
        trial, rows, values = cuda.blockIdx.y, len(flight.counts), cuda.local.array(n_fields, dtype)
        if cuda.grid(1) == 0:  # `mark` is done with these rows, and this block writes to others
            for k in range(n_ticks):
                flight.counts[(start - rules.delay + k) % rows, trial] = 0
        for column in range(cuda.grid(1), len(wiring.neuron_at), cuda.gridsize(1)):
            for field in range(n_fields):
                values[field] = cells.state[trial, field, column]
            free_at, arriving, place = (
                cells.free_at[trial, column],
                np.int64(marks.ticks[trial, column]),
                cells.input_place[column],
            )
            event = inputs.next[trial, place] if place >= 0 else 0
            end_event, spikes = inputs.ends[trial, place] if place >= 0 else 0, 0
            for k in range(n_ticks):
                tick = start + k
                has_input = event < end_event and inputs.ticks[event] == tick
                amount = inputs.amounts[event] if has_input else 0.0
                event += 1 if has_input else 0
                inbox = dtype(amount) if has_input and rules.input_kind == CURRENT else values[inbox_row]
                if rules.arrivals_first and arriving >> k & 1:
                    inbox = _add_arrivals(inbox, wiring, marks, trial, k, column)
                has_fired = run_tick(kernel, rules, values, inbox, free_at > tick, has_input, amount)
                if not rules.arrivals_first and arriving >> k & 1:
                    inbox = _add_arrivals(values[inbox_row], wiring, marks, trial, k, column)
                    if not has_fired and free_at <= tick:
                        values[inbox_row] = inbox
                if has_fired:
                    free_at, spikes = (
                        tick + (rules.driven_refractory if cells.is_driven[column] else rules.refractory),
                        spikes | 1 << k,
                    )
                    cuda.atomic.add(fired.counts, 0, 1)
                    if not cells.is_silenced[wiring.neuron_at[column]]:
                        at = cuda.atomic.add(flight.counts, (tick % rows, trial), 1)
                        flight.sources[tick % rows, trial, at] = wiring.neuron_at[column]
            for field in range(n_fields):
                cells.state[trial, field, column] = values[field]
            cells.free_at[trial, column], marks.ticks[trial, column], fired.ticks[block, trial, column] = (
                free_at,
                0,
                spikes,
            )
            if place >= 0:
                inputs.next[trial, place] = event

    # Coupled cells: one block of threads, and one trial.
    @cuda.jit
    def before_tick(kernel: Any, cells: Cells, tick: int) -> None:
        team = Block(np.int64(cuda.threadIdx.x), np.int64(cuda.blockDim.x))
        before(kernel, team, cells.state[0], cells.free_at[0], cells.is_silenced, tick)

    @cuda.jit
    def after_tick(kernel: Any, cells: Cells, flight: Flight, ascending: Any, tick: int) -> None:
        team, row = Block(np.int64(cuda.threadIdx.x), np.int64(cuda.blockDim.x)), tick % len(flight.counts)
        count, sources = flight.counts[row, 0], flight.sources[row, 0]
        for spike in team.share(count):
            rank = 0
            for other in range(count):
                rank += 1 if sources[other] < sources[spike] else 0
            ascending[rank] = sources[spike]
        team.wait()
        after(kernel, team, cells.state[0], cells.is_silenced, ascending[:count])

    return Launches(step, before_tick, after_tick)
