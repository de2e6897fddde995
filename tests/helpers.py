"""What several test files share."""

import importlib.util
import signal
from unittest import mock

import numpy as np
import pytest
from flyloop.neural import CpuRuntime, GpuRuntime, ReferenceRuntime

from flyloop import Connectome, Events, Experiment, Suspended, digest
from flyloop.runs import closed_loop

HAS_GPU = bool(importlib.util.find_spec("numba_cuda")) and importlib.import_module("numba.cuda").is_available()
RUNTIMES = [ReferenceRuntime, CpuRuntime, *[GpuRuntime] * HAS_GPU]


def ticks(count):
    return f"{count} ticks"


def mock_experiment(**settings):
    """A point mass that the demo circuit pushes back towards the origin."""
    encoders = {
        side: {"kind": "rate", "signal": "position", "cells": f"cell_type=LC10a,side={side}", "gain_hz": gain}
        for side, gain in (("left", 150), ("right", -150))
    }
    inputs = [{"cells": f"cell_type=DNa02,side={side}", "weight": w} for side, w in (("left", -0.2), ("right", 0.2))]
    decoders = {"motor": {"kind": "rate", "command": "force", "inputs": inputs}}
    keys = {
        "duration": "0.5s",
        "body": {"kind": "mock", "position": 1, "damping": 3},
        "encoders": encoders,
        "decoders": decoders,
    }
    return Experiment.of(keys).with_settings(settings)


def random_graph(random, n, n_edges, low=-40, high=60):
    ends = random.integers(0, n, (2, n_edges))
    return Connectome.from_edges(*ends, random.integers(low, high, n_edges), n_neurons=n)


def random_inputs(random, driven, start, stop, count):
    return Events(random.integers(start, stop, count), random.choice(driven, count), random.integers(0, 6, count) / 2)


def state_digest(part):
    return digest(part.get_state())


def play(loop, until, step=100):
    """The spikes, and every number that the body shows at each step."""
    parts, rows = [], []
    for stop in range((loop.tick // step + 1) * step, until + 1, step):
        parts.append(loop.advance_to(stop))
        rows.append([loop.observe(name) for name, each in loop.body.signals.items() if not each.shape])
    return Events.join(parts), np.array(rows)


def suspended(study, folder):
    """Runs `study` until its first checkpoint or trial, and stops it there as Ctrl-C would."""
    checkpoint = closed_loop.ClosedLoopJob._checkpoint

    def checkpoint_and_stop(job):
        checkpoint(job)
        job._options.stop_asked = True

    def stop_after_a_trial(done, total):
        if done == 1 and not isinstance(study, Experiment):
            signal.raise_signal(signal.SIGTERM)

    with mock.patch.object(closed_loop.ClosedLoopJob, "_checkpoint", checkpoint_and_stop), pytest.raises(Suspended):
        study.run(folder, progress=stop_after_a_trial, report=False)
    return folder
