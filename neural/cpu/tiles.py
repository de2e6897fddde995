"""One tick of one tile, in the order of the models' phases."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..kernels import CURRENT, KICK, REQUEST
from .lanes import LANES, bits_of, load_cell, load_lanes, store_cell, store_lanes
from .layout import BUCKETS, CHUNK, MAX_BLOCK, TILE, TILE_BITS, Engine
from .machine import inlined, pointer
from .wiring import next_in_slot


@inlined
def add_arrivals(inbox: Any, weights: Any, records: Any, start: int, end: int) -> None:
    for record in range(start, end):
        for k in range(CHUNK):
            word = records[record * CHUNK + k]
            inbox[word & TILE - 1] += weights[word >> TILE_BITS]


@inlined
def run_tile(engine: Engine, s: int, tile: int, first_tick: int, end_tick: int) -> None:
    """Run these ticks of the block.

    The sweep and the arrivals treat every cell as free, which keeps them free of branches. The few
    refractory cells are stepped aside, and written back over what those made of them.
    """
    kernel, like, rules, cells, mail = engine.kernel, engine.like, engine.rules, engine.cells, engine.mail
    shard, state, start = engine.shards[s], cells.state, engine.block[0].start
    first, end = tile * TILE, min((tile + 1) * TILE, shard.first_slot + shard.n_awake)
    inbox, weights = pointer(state[rules.inbox_row], first), pointer(mail.weights, 0)
    records, amounts = pointer(mail.records, shard.first_record * CHUNK), pointer(mail.input_amounts, 0)
    inputs, next_input = mail.inputs[s], np.uint32(mail.next_input[tile, 0])
    held, n_held, free_at = pointer(cells.held, first), cells.n_held[tile, 0], pointer(cells.free_at, 0)
    fired, n_fired = pointer(engine.spikes.fired, shard.first_slot * MAX_BLOCK), shard.n_fired
    end_of_vectors = end - end % LANES if end % LANES <= 3 else end  # so few cells are quicker one by one

    for k in range(first_tick, end_tick):
        tick, ends = start + k, pointer(mail.ends, tile * BUCKETS + k)
        while rules.input_kind == CURRENT and inputs[next_input].tick == k:
            given = inputs[next_input]
            inbox[given.slot - first], next_input = amounts[given.number], given.next
        if rules.arrivals_first:
            add_arrivals(inbox, weights, records, int(ends[0]), int(ends[1]))

        n_before, n_held = n_held, 0
        for h in range(n_before):
            if free_at[held[h]] > tick:
                cell = load_cell(state, held[h], like)
                store_cell(cells.stash, s * TILE + n_held, cell)
                store_cell(cells.stash, s * TILE + n_held, kernel.hold(cell))
                held[n_held] = held[h]
                n_held += 1

        # Cells that spike join the held ones, behind those in the stash.
        n_stashed = n_held
        for slot in range(end_of_vectors, end):
            fields, crossed = kernel.drift(load_cell(state, slot, like))
            store_cell(state, slot, fields)
            if crossed and free_at[slot] <= tick:
                free_at[slot], held[n_held] = tick + 1, slot
                n_held += 1
        for vector in range(first // LANES, (end_of_vectors + LANES - 1) // LANES):
            vectors, mask = kernel.drift(load_lanes(state, vector * LANES, like))
            store_lanes(state, vector * LANES, vectors)
            lanes = bits_of(mask)
            while lanes:
                slot = vector * LANES + trailing_zeros(lanes)
                lanes &= lanes - 1
                if slot < end and free_at[slot] <= tick:
                    free_at[slot], held[n_held] = tick + 1, slot
                    n_held += 1

        if not rules.arrivals_first:
            add_arrivals(inbox, weights, records, int(ends[0]), int(ends[1]))
        while rules.input_kind != CURRENT and inputs[next_input].tick == k:
            given = inputs[next_input]
            slot, amount, next_input = int(given.slot), amounts[given.number], given.next
            if free_at[slot] <= tick and rules.input_kind == KICK:
                store_cell(state, slot, kernel.kick(load_cell(state, slot, like), amount))
            elif free_at[slot] <= tick and rules.input_kind == REQUEST and amount > 0:
                held[n_held] = slot
                n_held += 1

        for h in range(n_stashed):
            store_cell(state, held[h], load_cell(cells.stash, s * TILE + h, like))
        for h in range(n_stashed, n_held):
            slot, neuron = held[h], cells.neuron_at[held[h]]
            store_cell(state, slot, kernel.reset(load_cell(state, slot, like)))
            free_at[slot] = tick + (rules.driven_refractory if cells.is_driven[neuron] else rules.refractory)
            twins = cells.twins[slot]
            edge = engine.edges.offsets[twins.source] if twins.others else 0
            for _ in range(1 + twins.others):
                if twins.others:
                    neuron, edge = next_in_slot(cells, engine.edges, np.int64(slot), edge)
                fired[n_fired] = k << rules.neuron_bits | neuron
                n_fired += 1
    cells.n_held[tile, 0], mail.next_input[tile, 0], shard.n_fired = n_held, next_input, n_fired
