"""Tests a whole experiment against the timing rule."""

from typing import Any

from ..clock import Duration, format_ticks, next_multiple
from ..events import Events
from ..experiment import Experiment
from ..state import digest
from .contracts import require


def _play(
    experiment: Experiment, stops: range, *added: dict, observe_all: bool = False
) -> tuple[Events, dict[int, str]]:
    """The spikes, and a digest of the body's numbers at each stop."""
    loop = experiment.with_settings({"interventions": (*experiment.interventions, *added)}).build()
    names = [name for name, signal in loop.body.signals.items() if not signal.shape]
    parts, poses = [], {}
    for stop in stops:
        parts.append(loop.advance_to(stop))
        poses[stop] = digest({name: loop.observe(name) for name in names})
        for name in loop.body.signals if observe_all else ():
            loop.observe(name)
    return Events.join(parts), poses


def audit_causality(experiment: Experiment, *, duration: str = "200ms") -> list[str]:
    """Check that results follow from the seed alone, and that no disturbance shows before it can have arrived.

    Half-way, each sense is cut and each decoder's cells are silenced in turn. Returns a line for each,
    with the tick at which it first showed and the earliest that the schedule allows.
    """
    schedule, step = experiment.schedule, int(experiment.body.period)
    end = next_multiple(Duration(duration), 2 * step)
    at, periods, once = end // 2, range(0, end + 1, step), range(end, end + 1)
    spikes, poses = _play(experiment, once)
    require(_play(experiment, once) == (spikes, poses), "determinism", "one seed gave two results.")
    for stops, observe_all, rule in (
        (range(end + 1), False, "independence of cuts"),
        (periods, True, "observing changes nothing"),
    ):
        other_spikes, other_poses = _play(experiment, stops, observe_all=observe_all)
        require(
            other_spikes == spikes and other_poses[end] == poses[end], rule, "the result differs from that of one call."
        )
    poses, loop = other_poses, experiment.build()

    def body_can_show(spike_at: int) -> int:
        return min((schedule.first_command(name, spike_at) for name in schedule.decoders), default=end) + step

    disturbances: dict[str, tuple[dict[str, Any], int]] = {
        f"cutting {name}": ({"kind": "cut", "encoder": name}, at + schedule.input_phase) for name in schedule.encoders
    }
    for name, decoder in loop.decoders.items():
        if len(decoder.sources):
            disturbances[f"silencing {name}"] = {"kind": "silence", "cells": loop.graph.ids[decoder.sources]}, at
    lines = []
    for name, (intervention, spikes_from) in disturbances.items():
        changed, changed_poses = _play(experiment, periods, intervention | {"at": format_ticks(at)})
        spikes_at = spikes.parts_from(changed)
        body_at = next((stop for stop in periods if changed_poses[stop] != poses[stop]), None)
        for side, seen, earliest in (("spikes", spikes_at, spikes_from), ("body", body_at, body_can_show(spikes_from))):
            lines.append(f"{name} at tick {at}: {side} first changed at {seen}; the earliest allowed is {earliest}.")
            require(seen is None or seen >= earliest, "causality", lines[-1])
    return lines
