"""The CUDA kernels. Atomics only mark and queue, in integers, and each float has one thread that owns it.

That is why the results do not depend on the order in which threads run. A *block* here is a run of ticks no longer
than the delay, so that all that arrives in it is known before it starts; CUDA's own are called *thread blocks*. A
*step* is a tick counted from its block's start. For each block, `mark` sets a bit for each edge on which a spike
arrives, and `run_block` then takes each cell through all the ticks. After many blocks, `list_spikes` collects what was
fired. `wiring` explains a cell's *column* and *words*, and an edge's *place*.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from ..kernels import CURRENT, KICK, Rules, methods_of
from .target import ThreadBlock, leading, put, teach
from .wiring import WORD, Wiring

MAX_BLOCK = 18  # ticks
N_FIRED, N_LISTED = range(2)  # the items of `Fired.counts`


class Marks(NamedTuple):
    """What arrives in this block, in three levels so that nobody scans what is empty. Who reads a mark clears it.

    A cell's words are dealt to at most 32 *groups* of consecutive ones.
    """

    ticks: Any  # [trial, column]: a bit for each step on which anything arrives
    groups: Any  # [trial, step, column]: a bit for each group in which anything does
    words: Any  # [trial, step, word]: a bit for each edge


class Flight(NamedTuple):
    """The transmitted spikes of recent ticks, in no order. A row has room for every cell."""

    sources: Any  # [tick modulo the rows, trial, spike]
    counts: Any  # [tick modulo the rows, trial]


class Cells(NamedTuple):
    """The state of the cells."""

    state: Any  # [trial, field, column]
    free_at: Any  # [trial, column]: the first tick on which it is not refractory
    input_index: Any  # per column: its index among the cells that take input, or -1
    is_driven: Any  # per column
    is_silenced: Any  # per neuron


class Inputs(NamedTuple):
    """The input events, by (trial, cell, tick)."""

    next: Any  # [trial, input index]: the cell's first event that is still to come
    ends: Any  # [trial, input index]: where its events end
    ticks: Any  # per event
    amounts: Any  # per event


class Fired(NamedTuple):
    """The spikes that the host has not yet fetched."""

    ticks: Any  # [block, trial, column]: a bit for each step on which it fired
    counts: Any  # [N_FIRED/N_LISTED]: how many bits are set, and how many of them have been listed


@cuda.jit(device=True)
def _words_per_group(first_words: Any, column: int) -> int:
    return (first_words[column + 1] - first_words[column] + WORD - 1) // WORD


@cuda.jit(device=True)
def _lowest_bit(bits: int) -> Any:
    """The index of the lowest bit that is set. `bits &= bits - 1` clears it."""
    return np.int64(cuda.ffs(bits)) - 1


@cuda.jit
def mark(wiring: Wiring, flight: Flight, marks: Marks, fired_at: int) -> None:
    """Mark the edges of the spikes that were fired from the tick `fired_at` on, which is one delay before the block.

    The grid is (spikes, steps, trials), and the threads of a thread block share one spike's edges.
    """
    step = cuda.blockIdx.y
    trial = cuda.blockIdx.z
    row = (fired_at + step) % len(flight.counts)
    for spike in range(cuda.blockIdx.x, flight.counts[row, trial], cuda.gridDim.x):
        source = flight.sources[row, trial, spike]
        for edge in range(wiring.offsets[source] + cuda.threadIdx.x, wiring.offsets[source + 1], cuda.blockDim.x):
            column = wiring.edge_columns[edge]
            place = np.int64(wiring.edge_places[edge])
            word = place // WORD
            group = (word - wiring.first_words[column]) // _words_per_group(wiring.first_words, column)
            cuda.atomic.or_(marks.words, (trial, step, word), np.uint32(1 << (place % WORD)))
            cuda.atomic.or_(marks.groups, (trial, step, column), np.uint32(1 << group))
            cuda.atomic.or_(marks.ticks, (trial, column), np.uint32(1 << step))


@cuda.jit(device=True)
def _add_arrivals(total: Any, wiring: Wiring, marks: Marks, trial: int, step: int, column: int) -> Any:
    """`total` with the weights of the cell's marked edges added, sources ascending."""
    groups = np.int64(marks.groups[trial, step, column])
    group_size = _words_per_group(wiring.first_words, column)
    marks.groups[trial, step, column] = 0
    while groups:
        first_word = wiring.first_words[column] + _lowest_bit(groups) * group_size
        groups &= groups - 1
        for word in range(first_word, min(first_word + group_size, wiring.first_words[column + 1])):
            edges = np.int64(marks.words[trial, step, word])
            marks.words[trial, step, word] = 0
            while edges:
                total += wiring.weights[word * WORD + _lowest_bit(edges)]
                edges &= edges - 1
    return total


@cuda.jit
def list_spikes(fired: Fired, n_blocks: int, keys: Any) -> None:
    """Write to `keys`, in any order, the flat index of each spike in an array [trial, block, step, column].

    The grid is (columns, trials).
    """
    n_columns = fired.ticks.shape[2]
    trial = cuda.blockIdx.y
    for column in range(cuda.grid(1), n_columns, cuda.gridsize(1)):
        for block in range(n_blocks):
            steps = np.int64(fired.ticks[block, trial, column])
            while steps:
                key = ((trial * n_blocks + block) * MAX_BLOCK + _lowest_bit(steps)) * n_columns + column
                keys[cuda.atomic.add(fired.counts, N_LISTED, 1)] = key
                steps &= steps - 1


class Launches(NamedTuple):
    """The CUDA kernels that hold a model's own arithmetic."""

    run_block: Any
    before_tick: Any
    after_tick: Any


@functools.cache
def launches_for(kernel_class: type, cell_class: Any, dtype: type, inbox_row: int) -> Launches:
    """The launches for a model's kernel and cell, in the precision `dtype`. Weights go to the field `inbox_row`."""
    teach(kernel_class)
    phases = methods_of(kernel_class)
    device_function = cuda.jit(device=True)
    drift = device_function(phases["drift"])
    hold = device_function(phases["hold"])
    kick = device_function(phases["kick"])
    reset = device_function(phases["reset"])
    before = device_function(phases["before_tick"])
    after = device_function(phases["after_tick"])
    n_fields = len(cell_class._fields)
    like = tuple(range(n_fields))  # as long as a cell

    @cuda.jit(device=True)
    def run_tick(
        kernel: Any, rules: Rules, values: Any, inbox: Any, is_refractory: bool, has_input: bool, amount: float
    ) -> bool:
        """Give a cell's `values` a tick, but for arrivals that come after `drift`. Return whether it fired."""
        if rules.arrivals_first:
            values[inbox_row] = inbox
        if is_refractory:
            put(values, hold(kernel, cell_class(*leading(values, like))))
            return False
        fields, has_fired = drift(kernel, cell_class(*leading(values, like)))
        put(values, fields)
        if has_input and rules.input_kind == KICK:
            put(values, kick(kernel, cell_class(*leading(values, like)), amount))
        elif has_input and rules.input_kind != CURRENT and amount > 0:  # a request
            has_fired = True
        if has_fired:
            put(values, reset(kernel, cell_class(*leading(values, like))))
        return has_fired

    @cuda.jit
    def run_block(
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
        """Each thread takes a cell through the block, with its state in registers. The grid is (columns, trials)."""
        trial = cuda.blockIdx.y
        n_rows = len(flight.counts)
        values = cuda.local.array(n_fields, dtype)
        if cuda.grid(1) == 0:  # `mark` is done with these rows, and this block writes to others.
            for step in range(n_ticks):
                flight.counts[(start - rules.delay + step) % n_rows, trial] = 0

        for column in range(cuda.grid(1), len(wiring.neuron_at), cuda.gridsize(1)):
            for field in range(n_fields):
                values[field] = cells.state[trial, field, column]
            free_at = cells.free_at[trial, column]
            arrival_steps = np.int64(marks.ticks[trial, column])
            input_index = cells.input_index[column]
            event = inputs.next[trial, input_index] if input_index >= 0 else 0
            end_event = inputs.ends[trial, input_index] if input_index >= 0 else 0
            fired_steps = 0

            for step in range(n_ticks):
                tick = start + step
                has_input = event < end_event and inputs.ticks[event] == tick
                amount = inputs.amounts[event] if has_input else 0.0
                event += 1 if has_input else 0
                has_arrivals = (arrival_steps >> step) & 1

                inbox = dtype(amount) if has_input and rules.input_kind == CURRENT else values[inbox_row]
                if rules.arrivals_first and has_arrivals:
                    inbox = _add_arrivals(inbox, wiring, marks, trial, step, column)
                has_fired = run_tick(kernel, rules, values, inbox, free_at > tick, has_input, amount)
                if not rules.arrivals_first and has_arrivals:
                    # The sum is made even for a cell that loses it, since that clears the marks.
                    inbox = _add_arrivals(values[inbox_row], wiring, marks, trial, step, column)
                    if not has_fired and free_at <= tick:
                        values[inbox_row] = inbox

                if has_fired:
                    free_at = tick + (rules.driven_refractory if cells.is_driven[column] else rules.refractory)
                    fired_steps = fired_steps | (1 << step)
                    cuda.atomic.add(fired.counts, N_FIRED, 1)
                    if not cells.is_silenced[wiring.neuron_at[column]]:
                        spike = cuda.atomic.add(flight.counts, (tick % n_rows, trial), 1)
                        flight.sources[tick % n_rows, trial, spike] = wiring.neuron_at[column]

            for field in range(n_fields):
                cells.state[trial, field, column] = values[field]
            cells.free_at[trial, column] = free_at
            marks.ticks[trial, column] = 0
            fired.ticks[block, trial, column] = fired_steps
            if input_index >= 0:
                inputs.next[trial, input_index] = event

    # These two are for coupled cells. They run as one thread block, whose threads can wait for each other, and there
    # is only trial 0.

    @cuda.jit
    def before_tick(kernel: Any, cells: Cells, tick: int) -> None:
        team = ThreadBlock(np.int64(cuda.threadIdx.x), np.int64(cuda.blockDim.x))
        before(kernel, team, cells.state[0], cells.free_at[0], cells.is_silenced, tick)

    @cuda.jit
    def after_tick(kernel: Any, cells: Cells, flight: Flight, ascending: Any, tick: int) -> None:
        team = ThreadBlock(np.int64(cuda.threadIdx.x), np.int64(cuda.blockDim.x))
        row = tick % len(flight.counts)
        n_spikes = flight.counts[row, 0]
        sources = flight.sources[row, 0]
        for spike in team.share(n_spikes):  # A spike's rank is the number of lower sources.
            rank = 0
            for other in range(n_spikes):
                rank += 1 if sources[other] < sources[spike] else 0
            ascending[rank] = sources[spike]
        team.wait()
        after(kernel, team, cells.state[0], cells.is_silenced, ascending[:n_spikes])

    return Launches(run_block, before_tick, after_tick)
