"""The engine's outer loop: open a block, run its shards on any threads at hand, log its spikes."""

from typing import Any, NamedTuple

import numpy as np

from ..kernels import AMONG_THEMSELVES, TO_ALL, UNCOUPLED
from .delivery import list_inputs, sort_mail, tiles_of, wake_targets
from .layout import COUPLED, LINE, MAX_BLOCK, TICK, Engine
from .machine import atomic_read, atomic_replace, atomic_write, inlined, pointer, yield_core
from .spike_log import drop_delivered, first_at, gather, list_spikes, log_spikes
from .tiles import run_tile

# `flags` holds the number of the open block and a request to quit, then each shard's last claimed and last
# finished block.
OPEN, QUIT, CLAIMED, FINISHED = 0, 1, 2 * LINE, 3 * LINE
OPENER, LEADER = -1, 0
SPINS, PATIENCE = 10_000, 300  # looks before a waiting thread yields its core; yields before a helper leaves


class Alone(NamedTuple):
    """The team that runs a kernel's `before_tick` and `after_tick`: one thread."""

    size: int

    def share(self, n: int) -> range:
        return range(np.uint64(n))  # unsigned indices need no test for a negative one, so loops vectorise

    def wait(self) -> None:
        pass


def work(
    engine: Engine, thread: int, tick: int, stop: int, ticks: np.ndarray, neurons: np.ndarray, amounts: np.ndarray
) -> tuple[int, Any, int]:
    """The `LEADER` runs from `tick` towards `stop` on the given input, until the log is full.

    It returns the tick that it reached, and where the new spikes start and end in the log. Threads from 1 on
    help for as long as blocks keep coming. The leader never waits for them to arrive: it takes any shard that
    nobody has claimed, so a helper that gets no core costs nothing. As `OPENER` it only opens the first
    block, which the helpers then start on while it does something else.
    """
    flags, block = engine.flags, engine.block[0]
    first_shard = COUPLED if engine.rules.coupling == AMONG_THEMSELVES else COUPLED + 1
    n_shards = len(engine.shards) - first_shard
    leads, number, first_new = thread <= LEADER, np.int64(0), np.int64(0)
    if leads:
        if not block.is_open:
            drop_delivered(engine.spikes.log, block)
            block.next_input = first_at(ticks, tick)
        first_new = block.end_log
    room = engine.spikes.log.shape[1] - len(engine.cells.slot_of) * MAX_BLOCK
    while not leads or (tick < stop and block.end_log <= room):
        if leads and not block.is_open:
            open_block(engine, tick, stop, ticks, neurons, amounts)
            atomic_write(flags, OPEN, flags[OPEN] + 1)
        number = flags[OPEN] if leads else next_block(flags, number)
        if thread == OPENER or number < 0:
            break
        for turn in range(n_shards):  # its own first, whose cells are in its cache
            s = first_shard + (thread + turn) % n_shards
            claim = CLAIMED + 2 * LINE * s
            if atomic_read(flags, claim) < number and atomic_replace(flags, claim, number - 1, number):
                run_shard(engine, s)
                atomic_write(flags, FINISHED + 2 * LINE * s, number)
        if leads:
            for s in range(first_shard, len(engine.shards)):
                while not reaches(flags, FINISHED + 2 * LINE * s, number):
                    yield_core()
            gather(engine.spikes, engine.shards[first_shard:], block, engine.rules.neuron_bits)
            if engine.rules.coupling == TO_ALL:  # last, since they hear the others without a delay
                run_shard(engine, np.int64(COUPLED))
                gather(engine.spikes, engine.shards[:1], block, engine.rules.neuron_bits)
            log_spikes(engine.spikes, engine.cells.is_silenced, block, engine.rules.neuron_bits)
            tick, block.is_open = tick + block.ticks, False
    return tick, first_new, block.end_log


@inlined
def reaches(flags: np.ndarray, flag: int, number: int) -> bool:
    for _ in range(SPINS):  # noqa: SIM110  (numba compiles no generator)
        if atomic_read(flags, flag) >= number:
            return True
    return False


@inlined
def next_block(flags: np.ndarray, last: int) -> int:
    for _ in range(PATIENCE):
        if reaches(flags, OPEN, last + 1):
            return atomic_read(flags, OPEN)
        if atomic_read(flags, QUIT):
            break
        yield_core()
    return -1


@inlined
def open_block(
    engine: Engine, tick: int, stop: int, ticks: np.ndarray, neurons: np.ndarray, amounts: np.ndarray
) -> None:
    """Say which ticks, arriving spikes and input the block holds."""
    block, rules, mail = engine.block[0], engine.rules, engine.mail
    end = min(stop, tick + min(rules.delay, MAX_BLOCK))
    end_due, first, n_inputs = block.end_due, block.next_input, np.uint64(0)
    while end_due < block.end_log and engine.spikes.log[TICK, end_due] < end - rules.delay:
        end_due += 1
    for at in ticks[first:]:
        if at >= end:
            break
        mail.input_keys[n_inputs] = (at - tick) << rules.neuron_bits | pointer(neurons, first)[n_inputs]
        mail.input_amounts[n_inputs] = pointer(amounts, first)[n_inputs]
        n_inputs += np.uint64(1)
    block.start, block.ticks, block.n_inputs, block.n_sorted = tick, end - tick, n_inputs, 0
    block.first_due, block.end_due = block.end_due, end_due
    block.next_input, block.is_open = first + block.n_inputs, True


@inlined
def run_shard(engine: Engine, s: int) -> None:
    shard, block, cells = engine.shards[s], engine.block[0], engine.cells
    is_coupled, shard.n_fired = engine.rules.coupling != UNCOUPLED and s == COUPLED, 0
    wake_targets(engine, s)
    list_inputs(engine, s)
    tick, due = np.int64(0), block.first_due  # a plain 0 would compile all twice
    while tick < block.ticks and shard.n_awake:
        sorted_to, due = sort_mail(engine, s, tick, due)
        while tick < sorted_to:
            end, n_fired = tick + 1 if is_coupled else sorted_to, shard.n_fired
            if is_coupled:
                engine.kernel.before_tick(Alone(1), cells.state, cells.free_at, cells.is_silenced, block.start + tick)
            for tile in tiles_of(shard):
                run_tile(engine, s, tile, tick, end)
            if is_coupled:
                n_spikes = list_spikes(engine.spikes, block, engine.rules.neuron_bits, tick, n_fired, shard.n_fired)
                spikes = engine.spikes.sorting[2, :n_spikes]
                engine.kernel.after_tick(Alone(1), cells.state, cells.is_silenced, spikes)
            tick = end
