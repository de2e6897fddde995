"""Odours as input, through the responses in DoOR 2.0 (Münch and Galizia 2016)."""

import csv
import functools
from collections import defaultdict
from pathlib import Path

import numpy as np

from flyloop.ports import (
    DOOR,
    Context,
    EncoderSpec,
    InputError,
    MissingFileError,
    RateHz,
    Selection,
    content_digest,
    description,
    digest,
    unknown,
)

from .rate import Rates, cells_for


def odour_responses(odour: str, folder: Path | None = None) -> dict[str, float]:
    """Each measured glomerulus's response above its spontaneous rate, from 0 to 1.

    `folder` holds DoOR's three files, which are otherwise downloaded.
    """
    folder = Path(folder) if folder else DOOR.fetch(verify=False)
    keys = {row["Name"].casefold(): row["InChIKey"] for row in _rows(folder / "odor.csv")}
    matrix = {row[""]: row for row in _rows(folder / "door_response_matrix.csv")}
    if keys.get(odour.casefold()) not in matrix:
        raise unknown("odour", odour, (name for name, key in keys.items() if key in matrix))
    response, spontaneous, found = matrix[keys[odour.casefold()]], matrix["SFR"], defaultdict(list)
    for row in _rows(folder / "door_mappings.csv"):
        receptor = row["receptor"]
        if response.get(receptor, "NA") != "NA" and row["glomerulus"].isalnum():
            baseline = 0.0 if spontaneous[receptor] == "NA" else float(spontaneous[receptor])
            found[row["glomerulus"]].append(max(float(response[receptor]) - baseline, 0.0))
    return {glomerulus: max(values) for glomerulus, values in found.items()}


def _rows(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        raise MissingFileError(f"there is no file {path}.")
    return _parsed(path, content_digest(path))


@functools.lru_cache(6)
def _parsed(path: Path, content: str) -> list[dict[str, str]]:
    """R's tables, whose header leaves out the column of row names. `content` makes a changed file be read again."""
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter=";")
    if any(len(row) != len(header) + 1 for row in rows):
        raise InputError(f"{path} is not as DoOR publishes it.")
    return [dict(zip(["", *header], row, strict=True)) for row in rows]


@description
class OdourEncoder(EncoderSpec):
    """Drives each cell by its glomerulus's response to the odour, times the concentration up to 1."""

    signal: str
    odour: str
    cells: Selection = Selection.of("cell_type=ORN_*")
    max_hz: RateHz = 150.0
    door: Path | None = None

    def build(self, context: Context) -> Rates:
        responses = odour_responses(self.odour, self.door)
        cells = cells_for(context, self.signal, self.cells)
        # Receptor neurons are named ORN_DM1, and projection neurons DM1_lPN.
        glomeruli = [
            name.removeprefix("ORN_").partition("_")[0] for name in context.graph.annotation("cell_type")[cells]
        ]
        if not responses.keys() & set(glomeruli):
            raise InputError(f"cells: none is named after a glomerulus for which {self.odour} was measured.")
        peak_hz = self.max_hz * np.array([responses.get(name, 0.0) for name in glomeruli])
        encoder = Rates(context, cells, self.signal, lambda concentration: peak_hz * np.clip(concentration, 0, 1))
        vars(encoder)["provenance"] = {"odour responses": digest({"peak_hz": peak_hz})}
        return encoder
