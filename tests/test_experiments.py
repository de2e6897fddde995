"""Each built-in experiment has its effect, and lacks it under its controls."""

import itertools

import pytest

from flyloop import Experiment

THING = "body.arena.objects.0"


@pytest.fixture
def summary(tmp_path):
    folders = (tmp_path / str(k) for k in itertools.count())
    return lambda name, settings: Experiment.load(name).with_settings(settings).run(next(folders), report=False).summary


def check_escape(summary, graph, seeds):
    def jumps(settings):
        return summary("escape", settings)["height_before_contact_mm"] > 1.3

    for ratio_ms, drive, seed in itertools.product((10, 20, 40, 80), (0, 1), seeds):
        settings = {
            "connectome": graph,
            "seed": seed,
            f"{THING}.radius_over_speed_ms": ratio_ms,
            "body.drive": (drive, drive),
        }
        assert jumps(settings), settings
        assert summary("escape", settings | {f"{THING}.receding": True})["giant_fibre_first_s"] is None, settings
        assert not jumps(settings | {"interventions": {"kind": "silence", "at": "0s", "cells": "cell_type=DNp01"}})
    assert not jumps(settings | {"control": "open-loop"})


def test_escape_on_demo(summary):
    check_escape(summary, "demo", range(2))


@pytest.mark.slow
def test_escape_on_the_real_halves(summary, halves):
    check_escape(summary, halves, range(8))


@pytest.mark.parametrize(("seed", "y_mm"), [(0, 2), (1, -2), (2, 0)])
def test_feed(summary, seed, y_mm):
    settings = {"seed": seed, f"{THING}.position_mm": (12, y_mm)}
    fed = summary("feed", settings)
    assert fed["proboscis_extension"] > 0.9
    assert 6 < fed["walked_mm"] < 12
    for control in ({f"{THING}.bitter": 1}, {f"{THING}.sugar": 0}, {"control": "open-loop"}, {"control": "shuffled"}):
        unfed = summary("feed", settings | control)
        assert unfed["proboscis_extension"] < 0.2
        assert unfed["walked_mm"] > 25


@pytest.mark.parametrize("seed", range(2))
def test_reflex(summary, seed):
    errors = [
        summary("reflex", {"seed": seed, "decoders.muscle.latency": f"{ms}ms"})["lean_deg"] for ms in (0, 80, 160)
    ]
    assert errors[0] < 2 < errors[1] < errors[2] > 15
    assert all(
        summary("reflex", {"seed": seed, "control": control})["lean_deg"] > 30 for control in ("open-loop", "mirrored")
    )


@pytest.mark.parametrize("seed", range(2))
def test_song(summary, seed):
    assert summary("song", {"seed": seed})["bearing_error_deg"] < 10
    for control in (
        {"control": "open-loop"},
        {"control": "mirrored"},
        *({f"{THING}.pulse_hz": hz} for hz in (14, 20, 40, 56)),
    ):
        assert summary("song", {"seed": seed} | control)["bearing_error_deg"] > 60
