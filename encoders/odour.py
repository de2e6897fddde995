"""Odours as input, through the responses in DoOR 2.0 (Münch and Galizia 2016)."""

from pathlib import Path

import numpy as np

from flyloop.ports import Context, EncoderSpec, InputError, RateHz, Selection, description, digest

from .door import odour_responses
from .rate import Rates
from .signals import cells_for


@description
class OdourEncoder(EncoderSpec):
    """Drives each cell by its glomerulus's response to the odour, times the concentration up to 1.

    The response is that above the spontaneous rate in DoOR, from 0 to 1.

    Args:
        signal: The concentration, such as `odour_left`. It is one number for all cells, or one for each cell in the
            order they are listed.
        odour: The odour's name in DoOR, such as `geosmin`.
        cells: The cells to drive. Their types name their glomeruli, as `ORN_DM1` and `DM1_lPN` do. Cells of a
            glomerulus that was not measured get no input.
        max_hz: The Poisson rate at a response of 1 and a concentration of 1.
        door: The folder with DoOR's files. With None, they are downloaded.
    """

    signal: str
    odour: str
    cells: Selection = Selection.of("cell_type=ORN_*")
    max_hz: RateHz = 150.0
    door: Path | None = None

    def build(self, context: Context) -> "OdourRates":
        responses = odour_responses(self.odour, self.door)
        cells = cells_for(context, self.signal, self.cells)
        glomeruli = [_glomerulus_of(cell_type) for cell_type in context.graph.annotation("cell_type")[cells]]
        if responses.keys().isdisjoint(glomeruli):
            raise InputError(f"cells: none is named after a glomerulus for which {self.odour} was measured.")
        peak_hz = self.max_hz * np.array([responses.get(name, 0.0) for name in glomeruli])
        return OdourRates(context, cells, self.signal, peak_hz)


class OdourRates(Rates):
    """Rates that rise with the concentration to each target's `peak_hz`, which rests on DoOR's files."""

    def __init__(self, context: Context, targets: np.ndarray, signal: str, peak_hz: np.ndarray):
        super().__init__(context, targets, signal, lambda concentration: peak_hz * np.clip(concentration, 0, 1))
        self.provenance = {"odour responses": digest({"peak_hz": peak_hz})}


def _glomerulus_of(cell_type: str) -> str:
    """Receptor neurons are named ORN_DM1, and projection neurons DM1_lPN."""
    glomerulus, _, _ = cell_type.removeprefix("ORN_").partition("_")
    return glomerulus
