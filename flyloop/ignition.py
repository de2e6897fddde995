"""Whether activity goes on without input."""

import numpy as np

from .events import Events
from .ports import Backend

SETTLE_TICKS, LOOK_TICKS, LEAST_SPIKES = 1500, 500, 10


def afterglow(brain: Backend) -> dict[str, int | bool]:
    """Run a finished brain on for 200 ms without input. It has ignited if the last 50 ms hold 10 spikes or more."""
    look_from = brain.tick + SETTLE_TICKS
    brain.schedule_inputs(Events(), look_from + LOOK_TICKS)
    brain.advance_to(look_from)
    spikes = brain.advance_to(look_from + LOOK_TICKS)
    return {"ignited": len(spikes) >= LEAST_SPIKES, "spikes": len(spikes), "cells": len(np.unique(spikes.neurons))}
