"""Reads the responses of olfactory receptors from DoOR 2.0 (Münch and Galizia 2016)."""

import csv
import functools
from pathlib import Path

from flyloop.ports import DOOR, InputError, MissingFileError, content_digest, unknown

_ROW_NAME = ""  # the heading that is given to R's column of row names
_NOT_MEASURED = "NA"
_SPONTANEOUS = "SFR"  # the row of spontaneous firing rates


def odour_responses(odour: str, folder: Path | None = None) -> dict[str, float]:
    """Each measured glomerulus's response above its spontaneous rate, from 0 to 1.

    Where several receptors belong to one glomerulus, the strongest response counts.

    Args:
        odour: Its name in DoOR, in upper or lower case.
        folder: Holds DoOR's three files. With None, they are downloaded.
    """
    folder = Path(folder) if folder else DOOR.fetch(verify=False)
    key_of_name = {row["Name"].casefold(): row["InChIKey"] for row in _rows(folder / "odor.csv")}
    matrix = {row[_ROW_NAME]: row for row in _rows(folder / "door_response_matrix.csv")}
    measured = {name: matrix[key] for name, key in key_of_name.items() if key in matrix}
    if odour.casefold() not in measured:
        raise unknown("odour", odour, measured)
    evoked = measured[odour.casefold()]
    spontaneous = matrix[_SPONTANEOUS]

    responses: dict[str, float] = {}
    for row in _rows(folder / "door_mappings.csv"):
        receptor, glomerulus = row["receptor"], row["glomerulus"]
        is_one_glomerulus = glomerulus.isalnum()
        if is_one_glomerulus and evoked.get(receptor, _NOT_MEASURED) != _NOT_MEASURED:
            baseline = 0.0 if spontaneous[receptor] == _NOT_MEASURED else float(spontaneous[receptor])
            responses[glomerulus] = max(responses.get(glomerulus, 0.0), float(evoked[receptor]) - baseline)
    return responses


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
    return [dict(zip([_ROW_NAME, *header], row, strict=True)) for row in rows]
