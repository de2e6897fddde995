"""Whether activity goes on without input."""

import numpy as np

from .events import Events
from .ports import Trials

SETTLE_TICKS, LOOK_TICKS, LEAST_SPIKES = 1500, 500, 10


def afterglow(brains: Trials, count: int = 1) -> list[dict[str, int | bool]]:
    """Run finished brains on for 200 ms without input. One has ignited if its last 50 ms hold 10 spikes or more."""
    look_from = brains.tick + SETTLE_TICKS
    brains.schedule_inputs([Events()] * count, look_from + LOOK_TICKS)
    brains.advance_to(look_from)
    return [
        {"ignited": len(spikes) >= LEAST_SPIKES, "spikes": len(spikes), "cells": len(np.unique(spikes.neurons))}
        for spikes in brains.advance_to(look_from + LOOK_TICKS)
    ]
